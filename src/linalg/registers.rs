//! Products of tiles and panels, read where they lie.
//!
//! A general matrix product repacks its operands on every call, and leaves registers idle when
//! one of them is thin. A kernel's tiles are made and used too quickly to pay for either.
#![allow(clippy::inline_always, reason = "code takes its instruction set from its caller")]

use std::slice;

use fearless_simd::{Level, dispatch, prelude::*};

use super::{Accum, MatMut, MatRef, ReborrowMut, multiply};
use crate::real::Real;
use crate::tuning::SIMD;

/// [`multiply`], for a `lhs` and an `out` whose columns are contiguous and stay in the cache.
/// Meanwhile `ahead` is fetched from memory, so that the next product need not wait for it.
pub fn multiply_tile<T: Real>(
    out: MatMut<'_, T>,
    mode: Accum,
    lhs: MatRef<'_, T>,
    rhs: MatRef<'_, T>,
    ahead: &[T],
) {
    multiply_at(*SIMD, has_32_registers(*SIMD), out, mode, [lhs, rhs], ahead);
}

/// The values in one vector register. A product's rows are best a multiple of it.
pub fn lanes<T: Real>() -> usize {
    dispatch!(*SIMD, simd => lanes_of::<T, _>(simd))
}

fn lanes_of<T: Real, S: Simd>(_: S) -> usize {
    T::Native::<S>::LEN
}

fn has_32_registers(level: Level) -> bool {
    cfg!(target_arch = "aarch64") || dispatch!(level, simd => lanes_of::<f64, _>(simd)) == 8
}

fn multiply_at<T: Real>(
    level: Level,
    is_roomy: bool,
    mut out: MatMut<'_, T>,
    mode: Accum,
    [lhs, rhs]: [MatRef<'_, T>; 2],
    ahead: &[T],
) {
    assert_eq!((out.shape(), lhs.ncols()), ((lhs.nrows(), rhs.ncols()), rhs.nrows()));
    let mut done = 0;
    if out.row_stride() == 1 && lhs.row_stride() == 1 {
        let product = Product { out: out.rb_mut(), mode, lhs, rhs, ahead, row: 0, column: 0 };
        done = dispatch!(level, simd => product.run(simd, is_roomy));
    }
    if done < out.nrows() {
        multiply(out.get_mut(done.., ..), mode, lhs.get(done.., ..), rhs);
    }
}

/// Its shapes agree, and the rows of `out` and `lhs` have a stride of 1.
struct Product<'a, T> {
    out: MatMut<'a, T>,
    mode: Accum,
    lhs: MatRef<'a, T>,
    rhs: MatRef<'a, T>,
    ahead: &'a [T],
    /// Where the next block of `out` begins.
    row: usize,
    column: usize,
}

impl<T: Real> Product<'_, T> {
    /// Does the rows that fill whole vectors, and returns their number.
    /// Kept out of line, so that each block shape is compiled apart and spills no registers.
    #[inline(never)]
    fn run<S: Simd>(mut self, simd: S, is_roomy: bool) -> usize {
        // A block of sums takes at most three quarters of the registers.
        loop {
            match (self.out.nrows() - self.row) / T::Native::<S>::LEN {
                0 => return self.row,
                1 => self.band::<S, 1, 8>(simd),
                6.. if self.out.ncols() <= 2 => self.band::<S, 6, 2>(simd),
                3 | 5.. if is_roomy => self.band::<S, 3, 8>(simd),
                _ => self.band::<S, 2, 6>(simd),
            }
        }
    }

    /// The next V vectors of rows, in blocks of N columns and then in narrower ones.
    #[inline(always)]
    fn band<S: Simd, const V: usize, const N: usize>(&mut self, simd: S) {
        self.try_blocks::<S, V, N>(simd);
        if N > 4 {
            self.try_blocks::<S, V, 4>(simd);
        }
        self.try_blocks::<S, V, 2>(simd);
        self.try_blocks::<S, V, 1>(simd);
        (self.row, self.column) = (self.row + V * T::Native::<S>::LEN, 0);
    }

    #[inline(always)]
    fn try_blocks<S: Simd, const V: usize, const N: usize>(&mut self, simd: S) {
        if self.column + N <= self.out.ncols() {
            simd.vectorize(
                #[inline(always)]
                || self.blocks::<S, V, N>(simd),
            );
        }
    }

    #[inline(always)]
    fn blocks<S: Simd, const V: usize, const N: usize>(&mut self, simd: S) {
        let (lanes, depth) = (T::Native::<S>::LEN, self.lhs.ncols());
        let (left_step, right_step, across) =
            (self.lhs.col_stride(), self.rhs.row_stride(), self.rhs.col_stride());
        let zero = T::Native::<S>::splat(simd, T::default());
        // Each block fetches its share of `ahead`, evenly over its steps.
        let (mut fetched, stride) = match self.ahead {
            [] => (self.lhs.as_ptr(), 0),
            ahead => {
                let (before, all) = (
                    self.row * self.out.ncols() + self.column * V * lanes,
                    self.out.nrows() * self.out.ncols(),
                );
                let start = ahead.as_ptr().wrapping_add(ahead.len() * before / all.max(1));
                (start, (size_of_val(ahead) * V * lanes * N).div_ceil((all * depth).max(1)))
            }
        };
        let (is_added, out_step) = (self.mode == Accum::Add, self.out.col_stride());
        let mut out = self.out.rb_mut().ptr_at_mut(self.row, self.column);
        let (band, mut block) = (self.lhs.ptr_at(self.row, 0), self.rhs.ptr_at(0, self.column));
        let count = (self.out.ncols() - self.column) / N;
        self.column += count * N;
        for _ in 0..count {
            let (mut sums, mut left, mut right) = ([[zero; V]; N], band, block);
            for _ in 0..depth {
                prefetch(fetched);
                let mut vectors = [zero; V];
                for (v, vector) in vectors.iter_mut().enumerate() {
                    // SAFETY: `run` leaves V vectors of contiguous rows in this column of `lhs`.
                    let values = unsafe { slice::from_raw_parts(left.add(v * lanes), lanes) };
                    *vector = T::Native::<S>::from_slice(simd, values);
                }
                for (j, sums) in (0..).zip(&mut sums) {
                    // SAFETY: `rhs` has `depth` rows, and N more columns.
                    let factor = unsafe { *right.offset(j * across) };
                    for (sum, vector) in sums.iter_mut().zip(&vectors) {
                        *sum = vector.mul_add(factor, *sum);
                    }
                }
                left = left.wrapping_offset(left_step);
                right = right.wrapping_offset(right_step);
                fetched = fetched.wrapping_byte_add(stride);
            }
            for sums in sums {
                // SAFETY: these rows of `out` exist, are contiguous and are borrowed exclusively.
                let values = unsafe { slice::from_raw_parts_mut(out, V * lanes) };
                for (mut sum, values) in sums.into_iter().zip(values.chunks_exact_mut(lanes)) {
                    if is_added {
                        sum += T::Native::<S>::from_slice(simd, values);
                    }
                    sum.store_slice(values);
                }
                out = out.wrapping_offset(out_step);
                block = block.wrapping_offset(across);
            }
        }
    }
}

#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint, and is harmless at any address.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(address.cast());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linalg::Mat;
    use crate::tuning::simd_levels;

    /// Small whole numbers, whose sums are exact in any order.
    fn matches_the_general_product<T: Real>() {
        let mut rng = fastrand::Rng::with_seed(1);
        for (_, level) in simd_levels().into_iter().cycle().take(2000) {
            let (m, depth, n) = (rng.usize(..110), rng.usize(..9), rng.usize(..30));
            let mut random = |rows, columns| {
                Mat::from_fn(rows, columns, |_, _| T::narrow(f64::from(rng.i8(-9..=9))))
            };
            let (lhs, flipped, rhs) = (random(m, depth), random(depth, m), random(30, 30));
            let mut out = random(m + 2, n + 2);
            let lhs = if rng.u8(..8) == 0 { flipped.transpose() } else { lhs.as_ref() };
            let rhs = if rng.bool() { rhs.transpose() } else { rhs.as_ref() }.get(..depth, ..n);
            let mode = if rng.bool() { Accum::Add } else { Accum::Replace };
            let ahead = vec![T::default(); rng.usize(..3) * 100];
            let mut expected = out.clone();
            multiply(expected.submatrix_mut(1, 1, m, n), mode, lhs, rhs);
            multiply_at(level, rng.bool(), out.submatrix_mut(1, 1, m, n), mode, [lhs, rhs], &ahead);
            assert!(out == expected, "{m} x {depth} x {n}");
        }
    }

    #[test]
    fn every_block_shape_matches_the_general_product_and_stays_inside_its_output() {
        matches_the_general_product::<f64>();
        matches_the_general_product::<f32>();
    }
}
