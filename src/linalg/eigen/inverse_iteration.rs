//! Eigenvectors of a band matrix A from its eigenvalues, by residual inverse iteration.
//!
//! A − σ is factored as L·D·Lᵀ without pivoting, so that each vector lane can take another σ.
//! That loses digits, which the steps x ← x − (A − σ)⁻¹·(A·x − ρ·x) win back, since their residual
//! is that of A itself.
//!
//! A kernel's band is graded: its entries fall as its eigenvalues do. Each vector's residual is then
//! small beside its own eigenvalue, and all but close neighbours come out orthogonal by themselves.
#![allow(clippy::inline_always, reason = "code takes its instruction set from its caller")]

use fearless_simd::{dispatch, prelude::*};

use super::band::{B, Band};
use super::tridiagonal::TINY;
use crate::error::Result;
use crate::linalg::{
    self, Accum, Mat, MatMut, Reborrow, ReborrowMut, add_scaled, column, column_mut, dot,
    inner_products, par_multiply, scale,
};
use crate::memory;
use crate::parallel::Context;
use crate::simd::SIMD;
use crate::tuning::pieces;

/// Two vectors are orthogonalised unless their residuals prove an overlap below this.
const OVERLAP: f64 = 1e-12;
/// The shift lies this share above its eigenvalue. Any nearer, the rounding in a residual would be
/// magnified to the size of the vector.
const OFFSET: f64 = 64.0 * f64::EPSILON;
/// A residual of this share of the eigenvalue is mostly rounding.
const SETTLED: f64 = 16.0 * f64::EPSILON;
/// One or two are usual.
const MOST_STEPS: usize = 6;
/// The columns of one task, which share its scratch memory.
const STRIP: usize = 64;

/// The residual that rounding leaves in an eigenpair of a matrix of order n.
pub fn residual_bound(n: usize, radius: f64) -> f64 {
    16.0 * (4.0 + (n as f64).sqrt()) * f64::EPSILON * radius
}

/// The vectors of the first `count` of all the eigenvalues.
/// `None` if too many lie close together to be told apart one by one.
pub fn eigenvectors(
    context: &Context,
    band: &Band,
    spectrum: &[f64],
    count: usize,
) -> Result<Option<Mat<f64>>> {
    let (n, values) = (spectrum.len(), &spectrum[..count]);
    let mut vectors = linalg::zeros(n, count)?;
    let strips = linalg::column_strips(vectors.as_mut(), STRIP).into_iter();
    let flops = (n * count * 100 * B) as f64;
    // Each thread's factors and two vectors, at up to 64 bytes a row.
    let scratch = 64 * (B + 3) * n * context.threads_for(flops);
    memory::require(scratch as f64, "lower n_jobs")?;
    let residuals = context.map(flops, strips.zip(pieces(count, STRIP)), |(mut vectors, at)| {
        let mut rng = fastrand::Rng::with_seed(at.start as u64);
        for j in 0..at.len() {
            column_mut(vectors.rb_mut(), j).fill_with(|| rng.f64() - 0.5);
        }
        Ok(iterate(band, &values[at], vectors))
    })?;
    let radius = spectrum[0].max(-spectrum[n - 1]);
    let is_done = separate(context, band, &mut vectors, values, residuals.concat(), radius)?;
    Ok(is_done.then_some(vectors))
}

/// Turns start vectors into those of these eigenvalues, and returns their residuals.
fn iterate(band: &Band, values: &[f64], vectors: MatMut<'_, f64>) -> Vec<f64> {
    dispatch!(*SIMD, simd => iterate_in_lanes(simd, band, values, vectors))
}

#[inline(always)]
fn iterate_in_lanes<S: Simd>(
    simd: S,
    band: &Band,
    values: &[f64],
    mut vectors: MatMut<'_, f64>,
) -> Vec<f64> {
    let (n, zero) = (band.diagonal.len(), S::f64s::splat(simd, 0.0));
    // B rows of zeros at either end spare the loops their edge cases.
    let mut factors = Factors::<S> { pivots: vec![zero; n + B], lower: vec![[zero; B]; n + B] };
    let (mut x, mut r) = (vec![zero; n + 2 * B], vec![zero; n + 2 * B]);
    let mut residuals = Vec::new();
    for batch in pieces(values.len(), S::f64s::LEN) {
        let value = S::f64s::from_fn(simd, |j| values[(batch.start + j).min(batch.end - 1)]);
        factors.factor(band, value + value.abs() * OFFSET);
        for lane in 0..S::f64s::LEN {
            let start = column(vectors.rb(), (batch.start + lane).min(batch.end - 1));
            x[B..].iter_mut().zip(start).for_each(|(x, &entry)| x[lane] = entry);
        }
        factors.solve(&mut x);
        factors.solve(&mut x);
        let mut errors = residual(band, value, &mut x, &mut r);
        for _ in 0..MOST_STEPS {
            if (0..batch.len()).all(|j| errors[j] <= SETTLED * value[j].abs()) {
                break;
            }
            factors.solve(&mut r);
            for (x, &r) in x.iter_mut().zip(&r) {
                *x -= r;
            }
            let before = std::mem::replace(&mut errors, residual(band, value, &mut x, &mut r));
            if (0..batch.len())
                .all(|j| errors[j] <= SETTLED * value[j].abs() || errors[j] > before[j] / 4.0)
            {
                break;
            }
        }
        for (lane, j) in batch.enumerate() {
            let vector = column_mut(vectors.rb_mut(), j);
            vector.iter_mut().zip(&x[B..]).for_each(|(entry, x)| *entry = x[lane]);
            residuals.push(errors[lane] + f64::EPSILON * value[lane].abs() + TINY);
        }
    }
    residuals
}

/// D and the entries below L's diagonal, column by column, after B columns of zeros.
struct Factors<S: Simd> {
    pivots: Vec<S::f64s>,
    lower: Vec<[S::f64s; B]>,
}

impl<S: Simd> Factors<S> {
    #[inline(always)]
    fn factor(&mut self, band: &Band, shift: S::f64s) {
        let zero = self.pivots[0];
        for (i, (&diagonal, below)) in band.diagonal.iter().zip(&band.below).enumerate() {
            let (mut pivot, mut column) = (zero + diagonal - shift, [zero; B]);
            for d in 0..B {
                column[d] += below[d];
            }
            let (lower, pivots) = (&self.lower[i..][..B], &self.pivots[i..][..B]);
            for p in 0..B {
                // Row i is the (B − p)th below this earlier column's diagonal.
                let (earlier, own) = (&lower[p], B - 1 - p);
                let factor = -(earlier[own] * pivots[p]);
                pivot = earlier[own].mul_add(factor, pivot);
                for d in 0..B {
                    if d < p {
                        column[d] = earlier[own + 1 + d].mul_add(factor, column[d]);
                    }
                }
            }
            pivot += (shift.abs() * f64::EPSILON + TINY).copysign(pivot);
            let inverse = (zero + 1.0) / pivot;
            self.pivots[i + B] = pivot;
            for (slot, entry) in self.lower[i + B].iter_mut().zip(column) {
                *slot = entry * inverse;
            }
        }
    }

    #[inline(always)]
    fn solve(&self, x: &mut [S::f64s]) {
        for i in B..self.pivots.len() {
            let (mut sum, lower, known) = (x[i], &self.lower[i - B..][..B], &x[i - B..][..B]);
            for p in 0..B {
                sum = lower[p][B - 1 - p].mul_add(-known[p], sum);
            }
            x[i] = sum;
        }
        for i in (B..self.pivots.len()).rev() {
            let (mut sum, known) = (x[i] / self.pivots[i], &x[i + 1..][..B]);
            for d in (0..B).rev() {
                sum = self.lower[i][d].mul_add(-known[d], sum);
            }
            x[i] = sum;
        }
    }
}

/// Normalises x, writes A·x − ρ·x with the Rayleigh quotient ρ, and returns its norm.
#[inline(always)]
fn residual<S: Simd, V: SimdFloat<S, Element = f64>>(
    band: &Band,
    value: V,
    x: &mut [V],
    r: &mut [V],
) -> V {
    let zero = x[0];
    let (mut square, mut excess, mut error) = (zero, zero, zero);
    for (i, below) in band.below.iter().enumerate() {
        let (near, own) = (&x[i..][..=2 * B], x[i + B]);
        let (mut sum, mut mirrored) = (own * (zero + band.diagonal[i] - value), zero);
        for d in 0..B {
            sum = near[B + 1 + d].mul_add(below[d], sum);
            mirrored = near[B - 1 - d]
                .mul_add(i.checked_sub(d + 1).map_or(0.0, |j| band.below[j][d]), mirrored);
        }
        r[i + B] = sum + mirrored;
        (square, excess) = (own.mul_add(own, square), own.mul_add(r[i + B], excess));
    }
    let (factor, excess) = ((zero + 1.0) / square.sqrt(), excess / square);
    for (x, r) in x.iter_mut().zip(r) {
        (*x, *r) = (*x * factor, (*r - *x * excess) * factor);
        error = r.mul_add(*r, error);
    }
    error.sqrt()
}

/// The first vector whose overlap with the jth, at most their residuals over their gap, may be
/// above `overlap`.
fn first_neighbour(values: &[f64], residuals: &[f64], j: usize, overlap: f64) -> usize {
    let is_close = |&i: &usize| residuals[i] + residuals[j] > overlap * (values[i] - values[j]);
    (0..j).find(is_close).unwrap_or(j)
}

/// Block Gram-Schmidt among close neighbours. False if that leaves a residual too large, or would
/// take longer than divide and conquer.
fn separate(
    context: &Context,
    band: &Band,
    vectors: &mut Mat<f64>,
    values: &[f64],
    mut residuals: Vec<f64>,
    radius: f64,
) -> Result<bool> {
    /// Taking out less than this magnifies no errors, so one round is enough.
    const SLIGHT: f64 = 0.03;
    /// Twice is enough for Gram-Schmidt, before and after one more iteration.
    const MOST_ROUNDS: usize = 4;
    let (n, bound) = (vectors.nrows(), residual_bound(vectors.nrows(), radius));
    // A score is off by its residual over √λ, so a small eigenvalue is allowed less.
    let allowed = |j: usize| (1e-11 * (values[j].abs() * radius).sqrt()).clamp(bound / 8.0, bound);
    if (0..values.len()).map(|j| j - first_neighbour(values, &residuals, j, SLIGHT)).sum::<usize>()
        > n * (n / 8 + 4)
    {
        return Ok(false);
    }
    for block in pieces(values.len(), 16) {
        for round in 1.. {
            let (earlier, mut own) = vectors.get_mut(.., ..block.end).split_at_col_mut(block.start);
            let firsts: Vec<_> =
                block.clone().map(|j| first_neighbour(values, &residuals, j, OVERLAP)).collect();
            let (first, mut removed) = (firsts.iter().fold(block.start, |a, &b| a.min(b)), 0.0);
            if first < block.start {
                let neighbours = earlier.rb().get(.., first..);
                let overlaps = inner_products(context, own.rb(), neighbours)?;
                par_multiply(
                    context,
                    own.rb_mut(),
                    Accum::Add,
                    -1.0,
                    neighbours,
                    overlaps.transpose(),
                )?;
                removed = overlaps.norm_l2();
            }
            for (at, first) in firsts.into_iter().enumerate() {
                let (earlier, rest) = own.rb_mut().split_at_col_mut(at);
                let vector = column_mut(rest, 0);
                for i in first.saturating_sub(block.start)..at {
                    let overlap = dot(column(earlier.rb(), i), vector);
                    add_scaled(vector, -overlap, column(earlier.rb(), i));
                    removed += overlap.abs();
                }
                scale(vector, dot(vector, vector).sqrt().recip());
                if removed > SLIGHT {
                    residuals[block.start + at] = band.residual(values[block.start + at], vector);
                }
            }
            let is_accurate = block.clone().all(|j| residuals[j] <= allowed(j));
            match round {
                _ if is_accurate && removed <= SLIGHT => break,
                MOST_ROUNDS => return Ok(false),
                // Nearly parallel vectors have left mostly their errors, and make better starts.
                _ if !is_accurate => {
                    residuals[block.clone()].copy_from_slice(&iterate(
                        band,
                        &values[block.clone()],
                        own,
                    ));
                }
                _ => {}
            }
        }
    }
    Ok(true)
}
