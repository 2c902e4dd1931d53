//! A symmetric band matrix, and the second stage of its tridiagonalisation: bulge chasing, as in
//! LAPACK's `dsytrd_sb2st`.
#![allow(clippy::inline_always, reason = "code takes its instruction set from its caller")]

use std::array::from_fn;

use fearless_simd::{dispatch, f64x8, prelude::*};

use super::tridiagonal::{TINY, Tridiagonal};
use crate::error::Result;
use crate::linalg::{self, MatMut, Reborrow, column, column_strips};
use crate::parallel::Context;
use crate::simd::SIMD;

/// The subdiagonals. With 16 the reduction gains what inverse iteration loses, at n = 4,000.
pub const B: usize = 8;

/// While bulges are chased, each column has B zeros above its diagonal, and room for a bulge below.
const STRIDE: usize = 3 * B - 1;

/// Its largest entries are near 1.
pub struct Band {
    pub diagonal: Vec<f64>,
    /// The entries below each of those; zeros beyond the last row.
    pub below: Vec<[f64; B]>,
}

/// I − v·vᵀ, with ‖v‖² = 2 or 0.
type Reflector<S> = f64x8<S>;

impl Band {
    pub fn zeros(n: usize) -> Self {
        Self { diagonal: vec![0.0; n], below: vec![[0.0; B]; n] }
    }

    /// From the column's entries, which begin on the diagonal.
    pub fn set_column(&mut self, j: usize, entries: &[f64]) {
        self.diagonal[j] = entries[0];
        self.below[j].iter_mut().zip(&entries[1..]).for_each(|(slot, &entry)| *slot = entry);
    }

    /// ‖A·vector − value·vector‖, with its own rounding.
    pub fn residual(&self, value: f64, vector: &[f64]) -> f64 {
        let mut residual: Vec<f64> =
            self.diagonal.iter().zip(vector).map(|(entry, x)| (entry - value) * x).collect();
        for (j, below) in self.below.iter().enumerate() {
            for (i, entry) in (j + 1..vector.len()).zip(below) {
                residual[i] += entry * vector[j];
                residual[j] += entry * vector[i];
            }
        }
        linalg::norm(&residual) + f64::EPSILON * value.abs() + TINY
    }

    /// Sweep s clears column s, and chases the bulge that this makes off the end. `keep` is shown
    /// each reflector, with its sweep and its first row.
    pub fn tridiagonalise(
        &self,
        context: &Context,
        mut keep: impl FnMut(usize, usize, &[f64; B]),
    ) -> Result<Tridiagonal> {
        let (n, place) = (self.diagonal.len(), |i: usize, j: usize| j * STRIDE + i + B);
        let mut values = vec![0.0; (n + 2 * B) * 3 * B];
        for (j, below) in self.below.iter().enumerate() {
            values[place(j, j)] = self.diagonal[j];
            values[place(j + 1, j)..][..B].copy_from_slice(below);
        }
        for sweep in 0..n.saturating_sub(2) {
            if sweep.is_multiple_of(64) {
                context.check()?;
            }
            dispatch!(*SIMD, simd => {
                let lower: [_; B] = from_fn(|j| f64x8::from_fn(simd, |i| f64::from(i >= j)));
                let first = &mut values[place(sweep + 1, sweep)..][..B];
                let (cleared, mut v) = clear(f64x8::from_slice(simd, first), lower[0] - lower[1]);
                cleared.store_slice(first);
                for row in (sweep + 1..n).step_by(B) {
                    keep(sweep, row, &v);
                    v = chase(simd, &mut values[place(row, row)..][..B * 3 * B], v, &lower);
                }
            });
        }
        Ok(Tridiagonal {
            diagonal: (0..n).map(|i| values[place(i, i)]).collect(),
            below: (0..n).map(|i| values[place(i + 1, i)]).collect(),
        })
    }

    /// Turns eigenvectors of the tridiagonal matrix into those of the band.
    pub fn transform_back(&self, context: &Context, vectors: MatMut<'_, f64>) -> Result<()> {
        /// The vectors that one task holds row by row.
        const WIDTH: usize = 3 * B;
        let n = self.diagonal.len();
        // Sweep s in column s, from its first row on.
        let mut sweeps = linalg::zeros(n + B, n)?;
        self.tridiagonalise(context, |sweep, row, v| {
            sweeps.col_as_slice_mut(sweep)[row..][..B].copy_from_slice(v);
        })?;
        let flops = 4.0 * (n * n) as f64 * vectors.ncols() as f64;
        context.for_each(flops, column_strips(vectors, WIDTH).into_iter(), |mut strip| {
            let mut rows = vec![[[0.0; B]; WIDTH / B]; n + B];
            let by_row = linalg::matrix_mut(rows.as_flattened_mut().as_flattened_mut(), WIDTH, n);
            by_row.subrows_mut(0, strip.ncols()).copy_from(strip.rb().transpose());
            dispatch!(*SIMD, simd => for sweep in (0..n).rev() {
                let blocks = rows[sweep + 1..].as_chunks_mut::<B>().0;
                let reflectors = column(sweeps.as_ref(), sweep)[sweep + 1..].as_chunks::<B>().0;
                for (block, v) in blocks.iter_mut().zip(reflectors) {
                    for part in 0..WIDTH / B {
                        let mut overlap = f64x8::splat(simd, 0.0);
                        for (row, &v) in block.iter().zip(v) {
                            overlap = f64x8::load_array(simd, row[part]).mul_add(-v, overlap);
                        }
                        for (row, &v) in block.iter_mut().zip(v) {
                            row[part] = *overlap.mul_add(v, f64x8::load_array(simd, row[part]));
                        }
                    }
                }
            });
            let by_row = linalg::matrix_mut(rows.as_flattened_mut().as_flattened_mut(), WIDTH, n);
            strip.copy_from(by_row.subrows(0, strip.ncols()).transpose());
            Ok(())
        })
    }
}

/// Reflects `x` onto its first entry.
#[inline(always)]
fn clear<S: Simd>(x: f64x8<S>, unit: f64x8<S>) -> (f64x8<S>, Reflector<S>) {
    let square = (x * x).reduce_sum();
    let length = square.sqrt().copysign(x[0]);
    let factor = if square > TINY * TINY { (square + length * x[0]).sqrt().recip() } else { 0.0 };
    (unit * -length, unit.mul_add(length, x) * factor)
}

/// Applies `v` to both sides of the diagonal block at the start of `values`, and to the block
/// below. Clears that one's first column, and returns the reflector that did it.
/// `lower[j]` is 1 from entry j on, and 0 before.
#[inline(always)]
fn chase<S: Simd>(
    simd: S,
    values: &mut [f64],
    v: Reflector<S>,
    lower: &[f64x8<S>; B],
) -> Reflector<S> {
    let (mut w, mut image) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 0.0));
    let (mut own, mut below) = ([w; B], [w; B]);
    for j in 0..B {
        own[j] = f64x8::from_slice(simd, &values[j * STRIDE..][..B]);
        below[j] = f64x8::from_slice(simd, &values[j * STRIDE + B..][..B]);
        (w, image) = (own[j].mul_add(v[j], w), below[j].mul_add(v[j], image));
        if j + 1 < B {
            let mirrored = (own[j] * lower[j + 1] * v).reduce_sum();
            w = (lower[j] - lower[j + 1]).mul_add(mirrored, w);
        }
    }
    w -= v * (0.5 * (w * v).reduce_sum());
    let (cleared, next) = clear(image.mul_add(-v[0], below[0]), lower[0] - lower[1]);
    for j in 0..B {
        let own = v.mul_add(-w[j], w.mul_add(-v[j], own[j])) * lower[j];
        let below = image.mul_add(-v[j], below[j]);
        let below =
            if j == 0 { cleared } else { next.mul_add(-(below * next).reduce_sum(), below) };
        own.store_slice(&mut values[j * STRIDE..][..B]);
        below.store_slice(&mut values[j * STRIDE + B..][..B]);
    }
    next
}
