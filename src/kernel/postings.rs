//! The sparse part of a block, sorted by column, so that two blocks meet in one merge.

use std::cmp::Ordering;

use crate::data::CsrMatrix;
use crate::linalg::{MatMut, MatRef, ReborrowMut, add_scaled, column, column_mut};
use crate::real::Real;
use crate::tuning::TILE;

const _: () = assert!(TILE <= 256, "a row of a block must fit in a byte");

pub struct Postings<T> {
    /// The columns in use, in order.
    columns: Vec<usize>,
    /// Where each column's entries begin, and where the last one's end.
    starts: Vec<usize>,
    /// The row within the block, and the value.
    entries: Vec<(u8, T)>,
}

impl<T: Real> Postings<T> {
    pub fn new(rows: &CsrMatrix) -> Self {
        let mut sorted = Vec::with_capacity(rows.values().len());
        for row in 0..rows.nrows() {
            sorted.extend(
                rows.row(row)
                    .map(|(column, value)| (column << 8 | row, T::narrow(value))),
            );
        }
        sorted.sort_unstable_by_key(|&(key, _)| key);
        let (mut columns, mut starts) = (Vec::new(), vec![0]);
        for run in sorted.chunk_by(|a, b| a.0 >> 8 == b.0 >> 8) {
            starts.push(starts[columns.len()] + run.len());
            columns.push(run[0].0 >> 8);
        }
        let entries = sorted
            .iter()
            .map(|&(key, value)| (key as u8, value))
            .collect();
        Self {
            columns,
            starts,
            entries,
        }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    fn list(&self, index: usize) -> &[(u8, T)] {
        &self.entries[self.starts[index]..self.starts[index + 1]]
    }

    fn lists(&self) -> impl Iterator<Item = (usize, &[(u8, T)])> {
        self.columns
            .iter()
            .enumerate()
            .map(|(index, &column)| (column, self.list(index)))
    }

    /// The steps that [`Self::add_dots`] takes between two blocks like this one.
    pub fn steps_per_tile(&self) -> usize {
        self.lists()
            .map(|(_, list)| list.len() * (list.len() - 1) + 4)
            .sum()
    }

    /// Adds the dot products with `other`'s rows to a column-major tile of `n_rows` rows.
    pub fn add_dots(&self, other: &Self, n_rows: usize, tile: &mut [T]) {
        let (mut mine, mut theirs) = (0, 0);
        while mine < self.columns.len() && theirs < other.columns.len() {
            let order = self.columns[mine].cmp(&other.columns[theirs]);
            if order == Ordering::Equal {
                for &(j, factor) in other.list(theirs) {
                    let target = &mut tile[usize::from(j) * n_rows..];
                    for &(i, value) in self.list(mine) {
                        target[usize::from(i)] += factor * value;
                    }
                }
            }
            mine += usize::from(order.is_le());
            theirs += usize::from(order.is_ge());
        }
    }

    /// `out += axes·rowsᵀ`, where `axes` has a column for each of the input's.
    pub fn add_projection(&self, axes: MatRef<'_, T>, mut out: MatMut<'_, T>) {
        for (feature, list) in self.lists() {
            let axis = column(axes, feature);
            for &(row, value) in list {
                add_scaled(column_mut(out.rb_mut(), row.into()), value, axis);
            }
        }
    }

    /// `out += weights·rows`, where `weights` has a column for each row.
    pub fn add_weighted(&self, weights: MatRef<'_, T>, mut out: MatMut<'_, T>) {
        for (feature, list) in self.lists() {
            let target = column_mut(out.rb_mut(), feature);
            for &(row, value) in list {
                add_scaled(target, value, column(weights, row.into()));
            }
        }
    }
}
