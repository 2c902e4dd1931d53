//! The sparse part of a block, sorted by column, so that two blocks meet in one merge.

use std::cmp::Ordering;

use fearless_simd::dispatch;

use crate::data::CsrMatrix;
use crate::error::Result;
use crate::linalg::{MatMut, MatRef, ReborrowMut, column, column_mut};
use crate::memory;
use crate::real::Real;
use crate::simd::SIMD;
use crate::tuning::TILE;

const _: () = assert!(TILE <= 256, "a row of a block must fit in a byte");

#[derive(Clone, Copy)]
struct Entry<T> {
    /// The column, and in the low byte the row within the block.
    key: usize,
    value: T,
}

impl<T> Entry<T> {
    fn row(&self) -> usize {
        self.key & 0xff
    }

    fn column(&self) -> usize {
        self.key >> 8
    }
}

pub struct Postings<T> {
    /// The columns in use, in order.
    columns: Vec<usize>,
    /// Where each column's entries begin, and where the last one's end.
    starts: Vec<usize>,
    entries: Vec<Entry<T>>,
}

impl<T: Real> Postings<T> {
    pub fn new(rows: &CsrMatrix) -> Result<Self> {
        let mut entries = memory::reserve(rows.values().len())?;
        for row in 0..rows.nrows() {
            let entry = |(column, value)| Entry { key: column << 8 | row, value: T::narrow(value) };
            entries.extend(rows.row(row).map(entry));
        }
        entries.sort_unstable_by_key(|entry: &Entry<T>| entry.key);
        let runs = || entries.chunk_by(|a, b| a.column() == b.column());
        let count = runs().count();
        let (mut columns, mut starts): (Vec<usize>, Vec<usize>) =
            (memory::reserve(count)?, memory::reserve(count + 1)?);
        starts.push(0);
        for run in runs() {
            starts.push(starts[columns.len()] + run.len());
            columns.push(run[0].column());
        }
        Ok(Self { columns, starts, entries })
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    fn list(&self, index: usize) -> &[Entry<T>] {
        &self.entries[self.starts[index]..self.starts[index + 1]]
    }

    /// The steps that [`Self::add_overlaps`] takes between two blocks like this one.
    pub fn steps_per_tile(&self) -> usize {
        let lengths = self.starts.windows(2).map(|bounds| bounds[1] - bounds[0]);
        lengths.map(|len| len * (len - 1) + 4).sum()
    }

    /// Adds `term` of the values in each column that a row shares with one of `other`'s, to a
    /// column-major tile of `n_rows` rows.
    pub fn add_overlaps(
        &self,
        other: &Self,
        n_rows: usize,
        tile: &mut [T],
        term: impl Fn(T, T) -> T,
    ) {
        let (mut mine, mut theirs) = (0, 0);
        while mine < self.columns.len() && theirs < other.columns.len() {
            let order = self.columns[mine].cmp(&other.columns[theirs]);
            if order == Ordering::Equal {
                let list = self.list(mine);
                for factor in other.list(theirs) {
                    let target = &mut tile[factor.row() * n_rows..];
                    for entry in list {
                        target[entry.row()] += term(factor.value, entry.value);
                    }
                }
            }
            mine += usize::from(order.is_le());
            theirs += usize::from(order.is_ge());
        }
    }

    /// `out += axes·rowsᵀ`, where `axes` has a column for each of the input's.
    pub fn add_projection(&self, axes: MatRef<'_, T>, out: MatMut<'_, T>) {
        self.scatter(axes, out, |entry| (entry.column(), entry.row()));
    }

    /// `out += weights·rows`, where `weights` has a column for each row.
    pub fn add_weighted(&self, weights: MatRef<'_, T>, out: MatMut<'_, T>) {
        self.scatter(weights, out, |entry| (entry.row(), entry.column()));
    }

    /// For each entry, adds its multiple of one column of `source` to one column of `out`.
    fn scatter(
        &self,
        source: MatRef<'_, T>,
        mut out: MatMut<'_, T>,
        route: impl Fn(&Entry<T>) -> (usize, usize),
    ) {
        // Columns are a vector or two long, where a general loop is mostly overhead.
        let mut row = 0;
        dispatch!(*SIMD, _simd => while row < out.nrows() {
            let (source, out) = (source.get(row.., ..), out.rb_mut().get_mut(row.., ..));
            row += match out.nrows() {
                16.. => self.scatter_rows::<16>(source, out, &route),
                8.. => self.scatter_rows::<8>(source, out, &route),
                4.. => self.scatter_rows::<4>(source, out, &route),
                2.. => self.scatter_rows::<2>(source, out, &route),
                _ => self.scatter_rows::<1>(source, out, &route),
            };
        });
    }

    /// The same for the first N rows. Returns N.
    #[inline(always)]
    #[allow(clippy::inline_always, reason = "it takes its instruction set from its caller")]
    fn scatter_rows<const N: usize>(
        &self,
        source: MatRef<'_, T>,
        mut out: MatMut<'_, T>,
        route: impl Fn(&Entry<T>) -> (usize, usize),
    ) -> usize {
        for entry in &self.entries {
            let (from, to) = route(entry);
            let from: [T; N] = *column(source, from).first_chunk().expect("there are N rows");
            let to: &mut [T; N] =
                column_mut(out.rb_mut(), to).first_chunk_mut().expect("there are N rows");
            *to = std::array::from_fn(|i| to[i] + entry.value * from[i]);
        }
        N
    }
}
