//! Products of tiles and panels, read where they lie.
//!
//! A general matrix product repacks its operands on every call, and leaves registers idle when
//! one of them is thin. A kernel's tiles are made and used too quickly to pay for either.
#![allow(clippy::inline_always, reason = "code takes its instruction set from its caller")]

mod inner;
mod outer;

use fearless_simd::{Level, dispatch, prelude::*};

use super::{Accum, MatMut, MatRef, multiply};
use crate::real::Real;
use crate::tuning::{SIMD, double_lanes};

/// [`multiply`], for operands that stay in the cache.
/// Meanwhile `ahead` is fetched from memory, so that the next product need not wait for it.
pub fn multiply_tile<T: Real>(
    out: MatMut<'_, T>,
    mode: Accum,
    lhs: MatRef<'_, T>,
    rhs: MatRef<'_, T>,
    ahead: &[T],
) {
    Product::new(out, mode, lhs, rhs, ahead).run(*SIMD);
}

/// Its shapes agree.
struct Product<'a, T> {
    out: MatMut<'a, T>,
    mode: Accum,
    lhs: MatRef<'a, T>,
    rhs: MatRef<'a, T>,
    has_32_registers: bool,
    /// The next address to fetch ahead, and the bytes to fetch for each 2¹⁶ multiplications.
    fetched: *const T,
    fetch_rate: usize,
}

impl<'a, T: Real> Product<'a, T> {
    fn new(
        out: MatMut<'a, T>,
        mode: Accum,
        lhs: MatRef<'a, T>,
        rhs: MatRef<'a, T>,
        ahead: &[T],
    ) -> Self {
        assert_eq!((out.shape(), lhs.ncols()), ((lhs.nrows(), rhs.ncols()), rhs.nrows()));
        let has_32_registers = cfg!(target_arch = "aarch64") || double_lanes() == 8;
        // Fetching from an invalid address is slow.
        let fetched = if ahead.is_empty() { lhs.as_ptr() } else { ahead.as_ptr() };
        let multiplications = (lhs.nrows() * lhs.ncols() * rhs.ncols()).max(1);
        let fetch_rate =
            if ahead.is_empty() { 0 } else { (size_of_val(ahead) << 16) / multiplications };
        Self { out, mode, lhs, rhs, has_32_registers, fetched, fetch_rate }
    }

    fn run(mut self, level: Level) {
        let Self { lhs, rhs, mode, .. } = self;
        let (rows, depth) =
            match (self.out.row_stride(), lhs.row_stride(), lhs.col_stride(), rhs.row_stride()) {
                (1, 1, ..) => {
                    (dispatch!(level, simd => outer::multiply(simd, &mut self)), lhs.ncols())
                }
                (1, _, 1, 1) => dispatch!(level, simd => inner::multiply(simd, &mut self)),
                _ => (0, lhs.ncols()),
            };
        // The ragged edges.
        let (upper, lower) = self.out.split_at_row_mut(rows);
        if depth < lhs.ncols() {
            multiply(upper, Accum::Add, lhs.get(..rows, depth..), rhs.get(depth.., ..));
        }
        if rows < lhs.nrows() {
            multiply(lower, mode, lhs.get(rows.., ..), rhs);
        }
    }

    /// The bytes to fetch at each step of this many multiplications.
    #[inline(always)]
    fn fetch_stride(&self, multiplications: usize) -> usize {
        (self.fetch_rate * multiplications).div_ceil(1 << 16)
    }
}

/// # Safety
/// A whole vector must be readable at `address`.
#[inline(always)]
unsafe fn load<T: Real, S: Simd>(simd: S, address: *const T) -> T::Native<S> {
    // SAFETY: the caller's promise.
    T::Native::<S>::from_slice(simd, unsafe {
        std::slice::from_raw_parts(address, T::Native::<S>::LEN)
    })
}

/// Asks for `address` to be cached, and returns the address `stride` bytes on.
#[inline(always)]
fn prefetch<T>(address: *const T, stride: usize) -> *const T {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint, and is harmless at any address.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(address.cast());
    }
    address.wrapping_byte_add(stride)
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
            let (m, depth, n) = (rng.usize(..110), rng.usize(..40), rng.usize(..30));
            let mut random = |rows, columns| {
                Mat::from_fn(rows, columns, |_, _| T::narrow(f64::from(rng.i8(-9..=9))))
            };
            let (lhs, flipped, rhs) = (random(m, depth), random(depth, m), random(40, 40));
            let mut out = random(m + 2, n + 2);
            let lhs = if rng.bool() { flipped.transpose() } else { lhs.as_ref() };
            let rhs = if rng.bool() { rhs.transpose() } else { rhs.as_ref() }.get(..depth, ..n);
            let mode = if rng.bool() { Accum::Add } else { Accum::Replace };
            let ahead = vec![T::default(); rng.usize(..3) * 100];
            let mut expected = out.clone();
            multiply(expected.submatrix_mut(1, 1, m, n), mode, lhs, rhs);
            let product = Product::new(out.submatrix_mut(1, 1, m, n), mode, lhs, rhs, &ahead);
            Product { has_32_registers: rng.bool(), ..product }.run(level);
            assert!(out == expected, "{m} x {depth} x {n}");
        }
    }

    #[test]
    fn every_block_shape_matches_the_general_product_and_stays_inside_its_output() {
        matches_the_general_product::<f64>();
        matches_the_general_product::<f32>();
    }
}
