//! The dense part of a block as integer codes on a [`Grid`], and the exact distances between them.
#![allow(clippy::inline_always, reason = "code takes its instruction set from its caller")]

use fearless_simd::{Level, dispatch, prelude::*};

use super::grid::{Grid, Width};
use super::primitive::Term;
use crate::error::Result;
use crate::linalg::{PANEL_BYTES, Padded, pair_sums};
use crate::memory::Buffer;
use crate::real::Real;
use crate::simd::SIMD;

const HEIGHT: usize = PANEL_BYTES / size_of::<i32>();

pub struct Codes {
    grid: Grid,
    term: Term,
    /// Padded panels of 32-bit words.
    words: Buffer<i32>,
    depth: usize,
    /// For each row: Σ code, and its distance's own part, which is Σ code² or the same.
    sums: Vec<f64>,
    own: Vec<f64>,
    /// One row's codes, while it is pushed.
    staged: Vec<i16>,
}

impl Codes {
    pub fn with_room(grid: Grid, term: Term, len: usize, width: usize) -> Result<Self> {
        let depth = width.div_ceil(grid.width.per_word());
        let words = Buffer::zeros(len.next_multiple_of(HEIGHT) * depth)?;
        let staged = vec![0; depth * grid.width.per_word()];
        Ok(Self { grid, term, words, depth, sums: Vec::new(), own: Vec::new(), staged })
    }

    /// Appends the row `values` + `shift`. False if it is off the grid, or its sums outgrow 32 bits.
    pub fn push(&mut self, values: &[f64], shift: &[f64]) -> bool {
        let (grid, row, staged) = (self.grid, self.sums.len(), &mut self.staged);
        let words = self.words[row / HEIGHT * HEIGHT * self.depth..]
            .iter_mut()
            .skip(row % HEIGHT)
            .step_by(HEIGHT);
        let Some([sum, sizes, squares]) =
            dispatch!(*SIMD, _simd => encode(grid, values, shift, staged, words))
        else {
            return false;
        };
        let (own, reach) =
            if self.term == Term::Square { (squares, squares) } else { (sum, sizes) };
        self.sums.push(sum as f64);
        self.own.push(own as f64);
        i32::try_from(reach).is_ok()
    }

    pub fn value(&self, row: usize, column: usize) -> f64 {
        let per_word = self.grid.width.per_word();
        let word =
            self.words[(row / HEIGHT * self.depth + column / per_word) * HEIGHT + row % HEIGHT];
        let bits = word >> (column % per_word * (32 / per_word));
        let code = match self.grid.width {
            Width::Bit => bits & 1,
            Width::Byte => (bits as i8).into(),
            Width::Short => (bits as i16).into(),
        };
        self.grid.origin + self.grid.step * f64::from(code)
    }

    /// Finishes column `j` of a tile. Each overlap is too high by `bias` times that row's Σ code.
    #[inline(always)]
    fn emit<T: Real>(
        &self,
        other: &Self,
        bias: f64,
        j: usize,
        overlaps: &[i32],
        out: &mut [T],
        finish: &Finish<'_>,
    ) {
        let unit = if self.term == Term::Square { self.grid.step.powi(2) } else { self.grid.step };
        let (theirs, out) =
            (other.own[j] + 2.0 * bias * other.sums[j], &mut out[j * overlaps.len()..]);
        let distances = overlaps
            .iter()
            .zip(&self.own)
            .map(|(&overlap, own)| unit * (own + theirs - 2.0 * f64::from(overlap)));
        match *finish {
            Finish::Replace => {
                out.iter_mut().zip(distances).for_each(|(out, s)| *out = T::narrow(s));
            }
            Finish::Add => out.iter_mut().zip(distances).for_each(|(out, s)| *out += T::narrow(s)),
            Finish::Dots([mine, theirs]) => {
                let dots = distances.zip(mine).map(|(s, norm)| 0.5 * (norm + theirs[j] - s));
                out.iter_mut().zip(dots).for_each(|(out, dot)| *out = T::narrow(dot));
            }
        }
    }

    /// The distances to `other`'s rows, from their own parts less twice their overlap:
    /// Σ a·b for squares, and Σ min(a, b) for absolute differences. On bits the two are one.
    pub fn distances<T: Real>(&self, other: &Self, out: &mut [T], finish: Finish<'_>) {
        let operands = [self, other].map(|codes| Padded {
            values: &codes.words,
            len: codes.own.len(),
            depth: codes.depth,
        });
        match (self.grid.width, *SIMD) {
            #[cfg(target_arch = "x86_64")]
            (Width::Byte, Level::Avx512(simd)) => simd.vectorize(
                #[inline(always)]
                || {
                    // The instruction takes one side unsigned, so that side is raised by 128.
                    pair_sums(
                        simd,
                        operands,
                        #[inline(always)]
                        |sum, a, b| byte_products(simd, sum, a, b),
                        #[inline(always)]
                        |j, sums| self.emit(other, 128.0, j, sums, out, &finish),
                    );
                },
            ),
            (width, level) => dispatch!(level, simd => {
                overlaps(simd, width, self.term, operands, #[inline(always)] |j, sums| self.emit(other, 0.0, j, sums, out, &finish));
            }),
        }
    }
}

/// What becomes of the distances.
#[derive(Clone, Copy)]
pub enum Finish<'a> {
    Replace,
    Add,
    /// The dot products of rows with these squared norms.
    Dots([&'a [f64]; 2]),
}

#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    #[inline(always)]
    fn byte_products(
        simd: Avx512,
        sum: fearless_simd::i32x16<fearless_simd::Avx512>,
        a: fearless_simd::i32x16<fearless_simd::Avx512>,
        b: fearless_simd::i32x16<fearless_simd::Avx512>,
    ) -> fearless_simd::i32x16<fearless_simd::Avx512> {
        let raised = a ^ 0x8080_8080_u32.cast_signed();
        std::arch::x86_64::_mm512_dpbusd_epi32(sum.into(), raised.into(), b.into()).simd_into(simd)
    }
);

#[inline(always)]
fn overlaps<S: Simd>(
    simd: S,
    width: Width,
    term: Term,
    operands: [Padded<'_, i32>; 2],
    emit: impl FnMut(usize, &[i32]),
) {
    let ones = S::i16s::splat(simd, 1);
    match (width, term) {
        (Width::Bit, _) => pair_sums(
            simd,
            operands,
            #[inline(always)]
            |sum: S::i32s, a, b| sum + (a & b).count_ones(),
            emit,
        ),
        (Width::Short, Term::Square) => pair_sums(
            simd,
            operands,
            #[inline(always)]
            |sum: S::i32s, a, b| {
                sum + a.bitcast::<S::i16s>().pairwise_dot_product(b.bitcast::<S::i16s>())
            },
            emit,
        ),
        (Width::Short, Term::Absolute) => pair_sums(
            simd,
            operands,
            #[inline(always)]
            |sum: S::i32s, a, b| {
                sum + a.bitcast::<S::i16s>().min(b.bitcast::<S::i16s>()).pairwise_dot_product(ones)
            },
            emit,
        ),
        (Width::Byte, _) | (_, Term::ChiSquared) => unreachable!("no such grid is found"),
    }
}

/// Writes one row's words. Returns Σ code, Σ |code| and Σ code², or `None` if it is off the grid.
#[inline(always)]
#[allow(clippy::needless_bitwise_bool, reason = "with no early exit, the loop vectorises")]
fn encode<'a>(
    grid: Grid,
    values: &[f64],
    shift: &[f64],
    codes: &mut [i16],
    words: impl Iterator<Item = &'a mut i32>,
) -> Option<[i64; 3]> {
    /// Adding it rounds to a whole number, and leaves that in the low bits.
    const ROUNDER: f64 = (3_u64 << 51) as f64;
    let ((low, high), scale, mut is_on_grid) = (grid.width.range(), grid.step.recip(), true);
    for ((code, value), shift) in codes.iter_mut().zip(values).zip(shift) {
        let level = (value + (shift - grid.origin)) * scale;
        let whole = level + ROUNDER - ROUNDER;
        is_on_grid &= ((level - whole).abs() <= grid.tolerance) & (whole >= low) & (whole <= high);
        *code = (level + ROUNDER).to_bits() as i16;
    }
    match grid.width {
        Width::Bit => words.zip(codes.as_chunks::<32>().0).for_each(|(word, bits)| {
            *word = (0..32).fold(0, |word, at| word | i32::from(bits[at] & 1) << at);
        }),
        Width::Byte => words.zip(codes.as_chunks::<4>().0).for_each(|(word, four)| {
            *word = i32::from_le_bytes(four.map(|code| code as u8));
        }),
        Width::Short => {
            words
                .zip(codes.as_chunks::<2>().0)
                .for_each(|(word, &two)| *word = bytemuck::cast(two));
        }
    }
    let sums =
        codes.iter().map(|&code| i64::from(code)).fold([0; 3], |[sum, sizes, squares], code| {
            [sum + code, sizes + code.abs(), squares + code * code]
        });
    is_on_grid.then_some(sums)
}
