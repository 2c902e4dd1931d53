//! Each primitive between the rows of two blocks, as a column-major tile.
#![allow(clippy::inline_always, reason = "code takes its instruction set from its caller")]

use fearless_simd::dispatch;

use super::block::{Raw, RowBlock};
use super::codes::Finish;
use super::primitive::{Primitive, Term};
use crate::error::Result;
use crate::real::Real;
use crate::simd::SIMD;

/// A distance from each row's own size, less their overlap, has lost three digits where it falls
/// below this share of those sizes.
const CANCELLED_SHARE: f64 = 1e-3;

impl<T: Real> RowBlock<T> {
    /// Any primitive but a callback, written to the start of `out`.
    pub fn primitives<'a>(
        &self,
        primitive: Primitive,
        other: &Self,
        out: &'a mut [T],
    ) -> Result<&'a mut [T]> {
        let (out, [zero, one]) = (&mut out[..self.len() * other.len()], [0.0, 1.0].map(T::narrow));
        let (norms, totals) =
            ([&self.squared_norms[..], &other.squared_norms], [&self.totals[..], &other.totals]);
        match primitive {
            Primitive::Dot | Primitive::Cosine | Primitive::Tanimoto => self.dots(other, out)?,
            Primitive::SquaredDistance => self.distances(Term::Square, other, out)?,
            Primitive::Manhattan | Primitive::MinMax | Primitive::BrayCurtis => {
                self.distances(Term::Absolute, other, out)?;
            }
            Primitive::ChiSquared => self.distances(Term::ChiSquared, other, out)?,
            Primitive::Callback => unreachable!("the context has the function"),
        }
        match primitive {
            Primitive::Cosine => combine(out, norms, |dot, own| if own > zero { dot } else { one }),
            Primitive::Tanimoto => {
                combine(out, norms, |dot, own| if own > zero { dot / (own - dot) } else { one });
            }
            Primitive::MinMax => {
                combine(out, totals, |s, own| if own > zero { (own - s) / (own + s) } else { one });
            }
            Primitive::BrayCurtis => {
                combine(out, totals, |s, own| if own > zero { s / own } else { zero });
            }
            Primitive::Dot
            | Primitive::SquaredDistance
            | Primitive::Manhattan
            | Primitive::ChiSquared
            | Primitive::Callback => {}
        }
        Ok(out)
    }

    /// Whether ‖x‖² + ‖y‖² − 2x·y is both the quickest way to their squared distances, and safe.
    pub fn suits_expansion(&self, other: &Self) -> bool {
        self.wild.is_none()
            && (self.raw.is_none() || other.raw.is_none())
            && (self.codes.is_none() || other.codes.is_none())
    }

    fn dots(&self, other: &Self, out: &mut [T]) -> Result<()> {
        if let (Some((mine, _)), Some((theirs, _))) = (&self.codes, &other.codes) {
            mine.distances(theirs, out, Finish::Dots([&self.dense_norms, &other.dense_norms]));
        } else {
            self.floats()?.dots(other.floats()?, out);
        }
        if let (Some(mine), Some(theirs)) = (&self.sparse, &other.sparse) {
            mine.add_overlaps(theirs, self.len(), out, |a, b| a * b);
        }
        Ok(())
    }

    fn distances(&self, term: Term, other: &Self, out: &mut [T]) -> Result<()> {
        let raw = self.raw.as_ref().zip(other.raw.as_ref());
        if let (Some((mine, _)), Some((theirs, _))) = (&self.codes, &other.codes) {
            let is_begun = self.sparse_distances(term, other, out);
            mine.distances(theirs, out, if is_begun { Finish::Add } else { Finish::Replace });
        } else if term == Term::Square {
            let norms = [&self.squared_norms[..], &other.squared_norms];
            self.dots(other, out)?;
            combine(out, norms, |dot, own| own - (dot + dot));
            raw.inspect(|(mine, theirs)| {
                mend(out, norms, |i, j| mine.squared_distance(i, theirs, j));
            });
        } else {
            if !self.sparse_distances(term, other, out) {
                out.fill(T::default());
            }
            self.floats()?.add_distances(other.floats()?, term, out);
        }
        if let (Some(mine), Some(theirs)) = (&self.wild, &other.wild) {
            mine.add_distances(theirs, term, out);
        }
        Ok(())
    }

    /// Writes the distances between the sparse parts, if there are any. Only the columns that both
    /// rows fill are visited.
    fn sparse_distances(&self, term: Term, other: &Self, out: &mut [T]) -> bool {
        let (Some(mine), Some(theirs)) = (&self.sparse, &other.sparse) else {
            return false;
        };
        let (sizes, len, [zero, two]) =
            ([&self.sparse_sizes[..], &other.sparse_sizes], self.len(), [0.0, 2.0].map(T::narrow));
        combine(out, sizes, |_, own| own);
        let size = |x: T| if x < zero { zero - x } else { x };
        match term {
            Term::Square => mine.add_overlaps(theirs, len, out, |a, b| zero - two * a * b),
            Term::Absolute => {
                mine.add_overlaps(theirs, len, out, |a, b| size(a - b) - (size(a) + size(b)));
            }
            Term::ChiSquared => {
                mine.add_overlaps(theirs, len, out, |a, b| zero - two * two * a * (b / (a + b)));
            }
        }
        if let (Some(mine), Some(theirs)) = (&self.raw, &other.raw) {
            mend(out, sizes, |i, j| {
                mine.sparse.distance(i, &theirs.sparse, j, |a, b| term.of(a, b))
            });
        }
        true
    }
}

/// Replaces each entry by `function(entry, its row's value + its column's value)`.
fn combine<T: Real>(tile: &mut [T], [rows, columns]: [&[T]; 2], function: impl Fn(T, T) -> T) {
    dispatch!(*SIMD, _simd => for (column, &theirs) in tile.chunks_exact_mut(rows.len()).zip(columns) {
        for (value, &mine) in column.iter_mut().zip(rows) {
            *value = function(*value, mine + theirs);
        }
    });
}

/// Replaces each distance that has cancelled by `exact(i, j)`.
fn mend<T: Real>(tile: &mut [T], [rows, columns]: [&[T]; 2], exact: impl Fn(usize, usize) -> f64) {
    let share = T::narrow(CANCELLED_SHARE);
    dispatch!(*SIMD, _simd => for (j, (column, &theirs)) in tile.chunks_exact_mut(rows.len()).zip(columns).enumerate() {
        if column.iter().zip(rows).fold(false, |any, (&value, &mine)| any | (value < share * (mine + theirs))) {
            for (i, (value, &mine)) in column.iter_mut().zip(rows).enumerate() {
                if *value < share * (mine + theirs) {
                    *value = T::narrow(exact(i, j));
                }
            }
        }
    });
}

impl Raw {
    fn squared_distance(&self, row: usize, other: &Self, other_row: usize) -> f64 {
        let dense = crate::linalg::squared_distance(
            self.dense.col_as_slice(row),
            other.dense.col_as_slice(other_row),
        );
        match self.sparse.nrows() {
            0 => dense,
            _ => {
                dense
                    + self
                        .sparse
                        .distance(row, &other.sparse, other_row, |a, b| Term::Square.of(a, b))
            }
        }
    }
}
