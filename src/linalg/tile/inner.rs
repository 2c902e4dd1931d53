//! Blocks of inner products: vectors from the rows of `lhs`, times vectors from the columns of `rhs`.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::operands::{Product, load, prefetch};
use crate::linalg::{Accum, ReborrowMut};
use crate::real::Real;

/// The rows of a block.
const HEIGHT: usize = 4;

/// Computes the rows that fill whole blocks, to the depth that fills whole vectors. Returns both.
/// Kept out of line, so that each block shape is compiled apart and spills no registers.
#[inline(never)]
pub fn multiply<T: Real, S: Simd>(simd: S, product: &mut Product<'_, T>) -> (usize, usize) {
    assert!(product.lhs.col_stride() == 1 && product.rhs.row_stride() == 1);
    assert!(product.out.row_stride() == 1);
    let ((height, width), lanes) = (product.out.shape(), T::Native::<S>::LEN);
    let fours = if product.has_32_registers { width / 4 * 4 } else { 0 };
    blocks::<T, S, 4>(simd, product, 0..fours);
    blocks::<T, S, 2>(simd, product, fours..width / 2 * 2);
    blocks::<T, S, 1>(simd, product, width / 2 * 2..width);
    (height / HEIGHT * HEIGHT, product.lhs.ncols() / lanes * lanes)
}

/// The blocks in `columns`, whose number is a multiple of N.
#[inline(always)]
fn blocks<T: Real, S: Simd, const N: usize>(
    simd: S,
    product: &mut Product<'_, T>,
    columns: Range<usize>,
) {
    if columns.is_empty() {
        return;
    }
    simd.vectorize(
        #[inline(always)]
        || {
            let Product { lhs, rhs, mode, mut fetched, .. } = *product;
            let (zero, lanes) = (T::Native::<S>::splat(simd, T::default()), T::Native::<S>::LEN);
            let (stride, out_step) =
                (product.fetch_stride(HEIGHT * N * lanes), product.out.col_stride());
            for row in (0..lhs.nrows() / HEIGHT).map(|band| band * HEIGHT) {
                let left: [_; HEIGHT] = std::array::from_fn(|i| lhs.ptr_at(row + i, 0));
                let mut out = product.out.rb_mut().ptr_at_mut(row, columns.start);
                let mut next = rhs.ptr_at(0, columns.start);
                for _ in 0..columns.len() / N {
                    let (mut sums, mut right) = ([[zero; HEIGHT]; N], [next; N]);
                    for column in &mut right {
                        (*column, next) = (next, next.wrapping_offset(rhs.col_stride()));
                    }
                    for step in 0..lhs.ncols() / lanes {
                        fetched = prefetch(fetched, stride);
                        let mut factors = [zero; N];
                        for (factor, right) in factors.iter_mut().zip(right) {
                            // SAFETY: these columns of `rhs` exist, are contiguous and go this deep.
                            *factor = unsafe { load(simd, right.add(step * lanes)) };
                        }
                        for (i, left) in left.into_iter().enumerate() {
                            // SAFETY: so do these rows of `lhs`.
                            let vector = unsafe { load(simd, left.add(step * lanes)) };
                            for (sums, &factor) in sums.iter_mut().zip(&factors) {
                                sums[i] = vector.mul_add(factor, sums[i]);
                            }
                        }
                    }
                    for sums in sums {
                        // SAFETY: these rows of `out` exist, are contiguous and are borrowed exclusively.
                        let values = unsafe { &mut *out.cast::<[T; HEIGHT]>() };
                        let mut totals =
                            if mode == Accum::Add { *values } else { [T::default(); HEIGHT] };
                        for (total, sum) in totals.iter_mut().zip(sums) {
                            *total += sum.reduce_sum();
                        }
                        (*values, out) = (totals, out.wrapping_offset(out_step));
                    }
                }
            }
            product.fetched = fetched;
        },
    );
}
