//! The dense part of a block as floats, in column-major panels of a few rows each.
#![allow(clippy::inline_always, reason = "code takes its instruction set from its caller")]

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};

use super::input::DEPTH;
use super::primitive::Term;
use crate::error::Result;
use crate::linalg::{
    self, Accum, Mat, MatMut, MatRef, PANEL_BYTES, Padded, Reborrow, ReborrowMut, matrix_mut,
    multiply, multiply_tile, pair_sums,
};
use crate::memory::Buffer;
use crate::real::Real;
use crate::simd::SIMD;
use crate::tuning::pieces;

/// From this many columns, mirroring half of a diagonal tile is cheaper than computing it.
const MIRRORED_WIDTH: usize = 48;

pub struct Panels<T> {
    values: Buffer<T>,
    len: usize,
    width: usize,
    /// The rows that there is room for. [`Self::add_distances`] needs whole panels.
    room: usize,
}

impl<T: Real> Panels<T> {
    pub const HEIGHT: usize = PANEL_BYTES / size_of::<T>();

    pub fn zeros(len: usize, width: usize, is_padded: bool) -> Result<Self> {
        let room = if is_padded { len.next_multiple_of(Self::HEIGHT) } else { len };
        Ok(Self { values: Buffer::zeros(room * width)?, len, width, room })
    }

    pub fn width(&self) -> usize {
        self.width
    }

    /// The rows of one of the `pieces(len, HEIGHT)`.
    pub fn panel_mut(&mut self, rows: Range<usize>) -> MatMut<'_, T> {
        let height = Self::HEIGHT.min(self.room - rows.start);
        matrix_mut(&mut self.values[rows.start * self.width..], height, self.width)
            .subrows_mut(0, rows.len())
    }

    fn panels(&self) -> impl Iterator<Item = (Range<usize>, MatRef<'_, T>)> {
        pieces(self.len, Self::HEIGHT).map(|rows| {
            let height = Self::HEIGHT.min(self.room - rows.start);
            let values = &self.values[rows.start * self.width..][..height * self.width];
            (
                rows.clone(),
                MatRef::from_column_major_slice(values, height, self.width).subrows(0, rows.len()),
            )
        })
    }

    /// All the rows in one piece, if `partner` is too large to be read again for each panel.
    fn unpacked_for(&self, partner: MatRef<'_, T>) -> Option<Mat<T>> {
        /// With fewer rows it stays in registers, and with fewer values in the L1 or L2 cache.
        const LARGE: (usize, usize) = (16, 16_000);
        (partner.nrows() > LARGE.0 && partner.nrows() * partner.ncols() > LARGE.1).then(|| {
            let mut whole = Mat::zeros(self.len, self.width);
            self.panels().for_each(|(rows, panel)| whole.get_mut(rows, ..).copy_from(panel));
            whole
        })
    }

    /// Writes the dot products with `other`'s rows as a column-major tile.
    pub fn dots(&self, other: &Self, out: &mut [T]) {
        let mut tile = matrix_mut(out, self.len, other.len);
        let is_mirrored = std::ptr::eq(self, other) && self.width >= MIRRORED_WIDTH;
        // One round at least, which clears the tile of wholly sparse rows.
        for start in (0..self.width.max(1)).step_by(DEPTH) {
            let part = start..self.width.min(start + DEPTH);
            let mode = if start == 0 { Accum::Replace } else { Accum::Add };
            for (index, (columns, theirs)) in other.panels().enumerate() {
                let theirs = theirs.get(.., part.clone()).transpose();
                for (rows, mine) in self.panels().skip(if is_mirrored { index } else { 0 }) {
                    let out = tile.rb_mut().get_mut(rows, columns.clone());
                    multiply_tile(out, mode, mine.get(.., part.clone()), theirs, &[]);
                }
            }
        }
        if is_mirrored {
            linalg::mirror_lower(tile);
        }
    }

    /// Adds the sums of `term` with `other`'s rows to a column-major tile. Nothing in them cancels.
    pub fn add_distances<O: Real>(&self, other: &Self, term: Term, out: &mut [O]) {
        let operands = [self, other].map(|panels| Padded {
            values: &panels.values,
            len: panels.len,
            depth: panels.width,
        });
        dispatch!(*SIMD, simd => distances(simd, operands, term, #[inline(always)] |j, sums| {
            out[j * sums.len()..].iter_mut().zip(sums).for_each(|(out, sum)| *out += O::narrow(sum.widen()));
        }));
    }

    /// `out` = rows·axesᵀ.
    pub fn project(&self, axes: MatRef<'_, T>, mut out: MatMut<'_, T>) {
        if let Some(whole) = self.unpacked_for(axes) {
            return multiply(out, Accum::Replace, whole.as_ref(), axes.transpose());
        }
        for (rows, panel) in self.panels() {
            multiply_tile(
                out.rb_mut().get_mut(rows, ..),
                Accum::Replace,
                panel,
                axes.transpose(),
                &[],
            );
        }
    }

    /// `out += weights·rows`.
    pub fn add_weighted(&self, weights: MatRef<'_, T>, mut out: MatMut<'_, T>) {
        if let Some(whole) = self.unpacked_for(out.rb()) {
            return multiply(out, Accum::Add, weights, whole.as_ref());
        }
        for (rows, panel) in self.panels() {
            multiply_tile(out.rb_mut(), Accum::Add, weights.get(.., rows), panel, &[]);
        }
    }
}

#[inline(always)]
fn distances<T: Real, S: Simd>(
    simd: S,
    operands: [Padded<'_, T>; 2],
    term: Term,
    emit: impl FnMut(usize, &[T]),
) {
    // Keeps 0/0 at 0.
    let least = T::Native::<S>::splat(
        simd,
        T::narrow(if T::IS_SINGLE { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE }),
    );
    match term {
        Term::Square => pair_sums(
            simd,
            operands,
            #[inline(always)]
            |sum: T::Native<S>, a, b| (a - b).mul_add(a - b, sum),
            emit,
        ),
        Term::Absolute => pair_sums(
            simd,
            operands,
            #[inline(always)]
            |sum: T::Native<S>, a, b| sum + (a - b).abs(),
            emit,
        ),
        Term::ChiSquared => pair_sums(
            simd,
            operands,
            #[inline(always)]
            |sum: T::Native<S>, a, b| (a - b).mul_add((a - b) / (a + b).max(least), sum),
            emit,
        ),
    }
}
