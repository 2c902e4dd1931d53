//! Products of tiles and panels, read where they lie.
//!
//! A general matrix product repacks its operands on every call, and leaves registers idle when
//! one of them is thin. A kernel's tiles are made and used too quickly to pay for either.
#![allow(clippy::inline_always, reason = "code takes its instruction set from its caller")]

mod inner;
mod operands;
mod outer;
mod pairs;

pub use pairs::{PANEL_BYTES, Padded, pair_sums};

use fearless_simd::{Level, dispatch};

use super::{Accum, MatMut, MatRef, multiply};
use crate::real::Real;
use crate::simd::SIMD;
use operands::Product;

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

impl<T: Real> Product<'_, T> {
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
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linalg::Mat;
    use crate::simd::simd_levels;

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
