//! Sums of any term over all pairs of rows from two sets of panels, in register blocks.

use fearless_simd::prelude::*;

use crate::tuning::TILE;

/// A column of a panel is three cache lines: a whole number of register blocks on any CPU.
pub const PANEL_BYTES: usize = 192;
/// The vectors in a column of a register block.
const VECTORS: usize = 3;

/// Rows in whole column-major panels of `depth` columns, padded with zeros.
#[derive(Clone, Copy)]
pub struct Padded<'a, E> {
    pub values: &'a [E],
    pub len: usize,
    pub depth: usize,
}

/// For each row j of `columns`, calls `emit(j, sums)` with one sum for each of `rows`.
/// A sum is a fold of `step(sum, a, b)` over the two rows' values.
#[inline(always)]
pub fn pair_sums<S: Simd, V: SimdBase<S>>(
    simd: S,
    [rows, columns]: [Padded<'_, V::Element>; 2],
    step: impl Fn(V, V, V) -> V + Copy,
    mut emit: impl FnMut(usize, &[V::Element]),
) {
    // The sums take three quarters of 32 registers, or just over half of 16.
    let mut first = 0;
    if size_of::<V>() == 64 || cfg!(target_arch = "aarch64") {
        first = groups::<S, V, 8>(simd, [rows, columns], first, step, &mut emit);
    } else {
        first = groups::<S, V, 3>(simd, [rows, columns], first, step, &mut emit);
    }
    groups::<S, V, 1>(simd, [rows, columns], first, step, &mut emit);
}

/// As many groups of N columns as fit from `first` on. Returns the column after them.
#[inline(always)]
fn groups<S: Simd, V: SimdBase<S>, const N: usize>(
    simd: S,
    [rows, columns]: [Padded<'_, V::Element>; 2],
    mut first: usize,
    step: impl Fn(V, V, V) -> V,
    emit: &mut impl FnMut(usize, &[V::Element]),
) -> usize {
    let (height, zero) = (PANEL_BYTES / size_of::<V::Element>(), V::Element::default());
    let panel =
        |values: &'_ Padded<'_, V::Element>, row: usize| row / height * height * values.depth;
    let mut totals = [[zero; TILE]; N];
    while first + N <= columns.len {
        let theirs = &columns.values[panel(&columns, first)..][..height * rows.depth];
        for row in (0..rows.len).step_by(VECTORS * V::LEN) {
            let mine = &rows.values[panel(&rows, row)..][..height * rows.depth];
            let (down, across) =
                ((row % height).min(height - VECTORS * V::LEN), (first % height).min(height - N));
            let mut sums = [[V::splat(simd, zero); VECTORS]; N];
            for (mine, theirs) in mine.chunks_exact(height).zip(theirs.chunks_exact(height)) {
                let mut vectors = [V::splat(simd, zero); VECTORS];
                for (v, vector) in vectors.iter_mut().enumerate() {
                    *vector = V::from_slice(simd, &mine[down + v * V::LEN..][..V::LEN]);
                }
                for (j, sums) in sums.iter_mut().enumerate() {
                    let value = V::splat(simd, theirs[across + j]);
                    for (sum, &vector) in sums.iter_mut().zip(&vectors) {
                        *sum = step(*sum, vector, value);
                    }
                }
            }
            for (totals, sums) in totals.iter_mut().zip(sums) {
                for (v, sum) in sums.into_iter().enumerate() {
                    sum.store_slice(&mut totals[row + v * V::LEN..][..V::LEN]);
                }
            }
        }
        for (j, totals) in totals.iter().enumerate() {
            emit(first + j, &totals[..rows.len]);
        }
        first += N;
    }
    first
}
