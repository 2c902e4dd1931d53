//! Blocks of outer products: vectors from a column of `lhs`, times single values of `rhs`.

use fearless_simd::prelude::*;

use super::operands::{Product, load, prefetch};
use crate::linalg::{Accum, ReborrowMut};
use crate::real::Real;

/// Computes the rows that fill whole vectors, and returns their number.
/// Kept out of line, so that each block shape is compiled apart and spills no registers.
#[inline(never)]
pub fn multiply<T: Real, S: Simd>(simd: S, product: &mut Product<'_, T>) -> usize {
    assert!(product.out.row_stride() == 1 && product.lhs.row_stride() == 1);
    let mut row = 0;
    loop {
        // The sums take at most three quarters of the registers.
        row += match (product.out.nrows() - row) / T::Native::<S>::LEN {
            0 => return row,
            1 => band::<T, S, 1, 8>(simd, product, row),
            3 | 5.. if product.has_32_registers => band::<T, S, 3, 8>(simd, product, row),
            4.. if product.out.ncols() < 4 => band::<T, S, 4, 2>(simd, product, row),
            _ => band::<T, S, 2, 6>(simd, product, row),
        };
    }
}

/// V vectors of rows, in blocks of N columns and then in narrower ones. Returns their height.
#[inline(always)]
fn band<T: Real, S: Simd, const V: usize, const N: usize>(
    simd: S,
    product: &mut Product<'_, T>,
    row: usize,
) -> usize {
    let mut column = blocks::<T, S, V, N>(simd, product, row, 0);
    if N > 4 {
        column = blocks::<T, S, V, 4>(simd, product, row, column);
    }
    column = blocks::<T, S, V, 2>(simd, product, row, column);
    blocks::<T, S, V, 1>(simd, product, row, column);
    V * T::Native::<S>::LEN
}

/// As many blocks as fit from `column` on. Returns the column after them.
#[inline(always)]
fn blocks<T: Real, S: Simd, const V: usize, const N: usize>(
    simd: S,
    product: &mut Product<'_, T>,
    row: usize,
    column: usize,
) -> usize {
    let (lanes, count) = (T::Native::<S>::LEN, (product.out.ncols() - column) / N);
    if count == 0 {
        return column;
    }
    simd.vectorize(
        #[inline(always)]
        || {
            let Product { lhs, rhs, mode, mut fetched, .. } = *product;
            let stride = product.fetch_stride(V * lanes * N);
            let (zero, out_step) =
                (T::Native::<S>::splat(simd, T::default()), product.out.col_stride());
            let mut out = product.out.rb_mut().ptr_at_mut(row, column);
            let (band, mut block) = (lhs.ptr_at(row, 0), rhs.ptr_at(0, column));
            for _ in 0..count {
                let (mut sums, mut left, mut right) = ([[zero; V]; N], band, block);
                for _ in 0..lhs.ncols() {
                    fetched = prefetch(fetched, stride);
                    let mut vectors = [zero; V];
                    for (v, vector) in vectors.iter_mut().enumerate() {
                        // SAFETY: `multiply` leaves V vectors of contiguous rows in each column of `lhs`.
                        *vector = unsafe { load(simd, left.add(v * lanes)) };
                    }
                    for (j, sums) in (0..).zip(&mut sums) {
                        // SAFETY: `rhs` has this row, and N more columns.
                        let factor = unsafe { *right.offset(j * rhs.col_stride()) };
                        for (sum, vector) in sums.iter_mut().zip(&vectors) {
                            *sum = vector.mul_add(factor, *sum);
                        }
                    }
                    left = left.wrapping_offset(lhs.col_stride());
                    right = right.wrapping_offset(rhs.row_stride());
                }
                for sums in sums {
                    // SAFETY: these rows of `out` exist, are contiguous and are borrowed exclusively.
                    let values = unsafe { std::slice::from_raw_parts_mut(out, V * lanes) };
                    for (mut sum, values) in sums.into_iter().zip(values.chunks_exact_mut(lanes)) {
                        if mode == Accum::Add {
                            sum += T::Native::<S>::from_slice(simd, values);
                        }
                        sum.store_slice(values);
                    }
                    out = out.wrapping_offset(out_step);
                    block = block.wrapping_offset(rhs.col_stride());
                }
            }
            product.fetched = fetched;
        },
    );
    column + count * N
}
