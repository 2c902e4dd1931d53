//! Eigenpairs of a symmetric tridiagonal matrix T, at O(n) each.
//!
//! A kernel's T is graded: its entries fall as its eigenvalues do. Each vector's residual is then
//! small beside its own eigenvalue, and all but close neighbours come out orthogonal by themselves.

use std::array::from_fn;

use super::{Mat, MatMut, ReborrowMut, add_scaled, column, column_mut, column_strips, dot, scale};
use crate::error::{Error, Result};
use crate::parallel::Context;

/// Eigenvalues that are worked on side by side, to hide the latency of division.
const BATCH: usize = 8;
/// Far below the rounding of T. It stands in for a pivot of zero.
const TINY: f64 = 1e-40;
/// Two vectors are orthogonalised unless their residuals prove an overlap below this.
const OVERLAP: f64 = 1e-12;

/// Its largest entries are near 1.
pub struct Tridiagonal {
    pub diagonal: Vec<f64>,
    /// Ends with a 0, to be as long as the diagonal.
    pub below: Vec<f64>,
}

impl Tridiagonal {
    /// In descending order, by QR iteration on the squares of the couplings, as in LAPACK's `dsterf`.
    pub fn eigenvalues(&self) -> Result<Vec<f64>> {
        let mut values = self.diagonal.clone();
        let mut squares: Vec<f64> = self.below.iter().map(|e| e * e).collect();
        let (mut last, mut sweeps) = (values.len() - 1, 0..30 * values.len());
        while last > 0 {
            let is_split = |&i: &usize| {
                squares[i]
                    <= (0.5 * f64::EPSILON).powi(2) * (values[i] * values[i + 1]).abs() + TINY
            };
            let first = (0..last).rfind(is_split).map_or(0, |i| i + 1);
            if first == last {
                last -= 1;
                continue;
            }
            sweeps.next().ok_or_else(no_convergence)?;
            qr_step(&mut values[first..=last], &mut squares[first..last]);
        }
        values.sort_unstable_by(|a, b| b.total_cmp(a));
        Ok(values)
    }

    /// The vectors of the first `count` of all the eigenvalues.
    /// `None` if they lie too close together to be told apart one by one.
    pub fn eigenvectors(
        &self,
        context: &Context,
        spectrum: &[f64],
        count: usize,
    ) -> Result<Option<Mat<f64>>> {
        const ENTRY_FLOPS: f64 = 200.0;
        let (n, mut values) = (spectrum.len(), spectrum[..count].to_vec());
        let mut vectors = super::zeros(n, count)?;
        let batches =
            column_strips(vectors.as_mut(), BATCH).into_iter().zip(values.chunks_mut(BATCH));
        let residuals =
            context.map(ENTRY_FLOPS * (n * count) as f64, batches, |(mut vectors, values)| {
                // The first round refines the eigenvalues.
                self.solve_twisted(values, vectors.rb_mut());
                self.solve_twisted(values, vectors.rb_mut());
                let residual = |(j, &value)| self.residual(value, column(vectors.as_ref(), j));
                Ok(values.iter().enumerate().map(residual).collect::<Vec<_>>())
            })?;
        let (residuals, radius) = (residuals.concat(), spectrum[0].max(-spectrum[n - 1]));
        let bound = residual_bound(n, radius);
        let is_accurate =
            |j: usize| residuals[j] <= bound && (values[j] - spectrum[j]).abs() <= bound;
        let is_done =
            (0..count).all(is_accurate) && separate(context, &mut vectors, &values, &residuals)?;
        Ok(is_done.then_some(vectors))
    }

    /// One step of Rayleigh quotient iteration from the best unit vector. T − λ is factored from
    /// both ends, which meet where the eigenvector is largest: MRRR's twisted factorisation.
    fn solve_twisted(&self, values: &mut [f64], mut vectors: MatMut<'_, f64>) {
        let n = self.diagonal.len();
        let shifts: [f64; BATCH] = from_fn(|j| values[j.min(values.len() - 1)]);
        // Eliminates row i, whose neighbour left `update`, towards the coupling `e`.
        let eliminate = |i: usize, e: f64, update: &mut [f64; BATCH]| {
            let ratios: [f64; BATCH] = from_fn(|j| {
                let pivot = self.diagonal[i] - shifts[j] + update[j];
                -e / (pivot + TINY.copysign(pivot))
            });
            *update = ratios.map(|ratio| ratio * e);
            ratios
        };
        let mut update = [0.0; BATCH];
        let downward: Vec<_> = (0..n).map(|i| eliminate(i, self.below[i], &mut update)).collect();
        let (mut upward, mut update) = (vec![[0.0; BATCH]; n], [0.0; BATCH]);
        let (mut twists, mut least) = ([0; BATCH], [f64::INFINITY; BATCH]);
        for i in (0..n).rev() {
            let (e, above) =
                i.checked_sub(1).map_or((0.0, [0.0; BATCH]), |i| (self.below[i], downward[i]));
            for j in 0..BATCH {
                let pivot = self.diagonal[i] - shifts[j] + update[j] + above[j] * e;
                if pivot.abs() < least[j].abs() {
                    (twists[j], least[j]) = (i, pivot);
                }
            }
            upward[i] = eliminate(i, e, &mut update);
        }
        for (j, value) in values.iter_mut().enumerate() {
            let (vector, twist) = (column_mut(vectors.rb_mut(), j), twists[j]);
            vector.fill(0.0);
            vector[twist] = 1.0;
            let (before, after) = vector.split_at_mut(twist);
            unwind(before.iter_mut().zip(&downward).rev(), j);
            unwind(after.iter_mut().zip(&upward[twist..]).skip(1), j);
            let square = dot(vector, vector);
            scale(vector, square.sqrt().recip());
            *value += least[j] / square;
        }
    }

    /// ‖T·vector − value·vector‖, with its own rounding.
    fn residual(&self, value: f64, vector: &[f64]) -> f64 {
        let (mut square, mut from_above) = (0.0, 0.0);
        for (i, (&entry, &e)) in vector.iter().zip(&self.below).enumerate() {
            let from_below = vector.get(i + 1).map_or(0.0, |next| e * next);
            square += (from_above + (self.diagonal[i] - value) * entry + from_below).powi(2);
            from_above = e * entry;
        }
        square.sqrt() + f64::EPSILON * value.abs() + TINY
    }
}

/// The residual that rounding leaves in an eigenpair of a matrix of order n.
pub fn residual_bound(n: usize, radius: f64) -> f64 {
    (8.0 + 2.0 * (n as f64).sqrt()) * f64::EPSILON * radius
}

pub fn no_convergence() -> Error {
    Error::Computation("the dense solver did not converge; try lanczos".into())
}

/// One QR step with Wilkinson's shift, in the form of Pal, Walker and Kahan.
fn qr_step(diagonal: &mut [f64], squares: &mut [f64]) {
    let last = squares.len();
    let (half_gap, square) = ((diagonal[last - 1] - diagonal[last]) / 2.0, squares[last - 1]);
    let root = (half_gap * half_gap + square).sqrt();
    let shift = diagonal[last] - square / (half_gap + root.copysign(half_gap));
    // `cosine`, `sine` and `pivot` are all squared.
    let (mut cosine, mut sine, mut carried) = (1.0, 0.0, diagonal[0] - shift);
    let mut pivot = carried * carried;
    for i in 0..last {
        let (square, next, earlier) = (squares[i], diagonal[i + 1], (cosine, carried));
        let length = pivot + square;
        if i > 0 {
            squares[i - 1] = sine * length;
        }
        (cosine, sine) = (pivot / length, square / length);
        carried = cosine * (next - shift) - sine * carried;
        diagonal[i] = earlier.1 + (next - carried);
        pivot = if pivot > TINY * TINY {
            carried * carried * (length / pivot)
        } else {
            earlier.0 * square
        };
    }
    (squares[last - 1], diagonal[last]) = (sine * pivot, shift + carried);
}

/// Writes the running products of the `lane`th ratios, until they are lost to rounding for good.
fn unwind<'a>(entries: impl Iterator<Item = (&'a mut f64, &'a [f64; BATCH])>, lane: usize) {
    let mut product = 1.0;
    for (entry, ratios) in entries {
        product *= ratios[lane];
        if product.abs() < TINY * TINY {
            return;
        }
        *entry = product;
    }
}

/// Orthogonalises the neighbours whose overlap, at most their residuals over their gap, may be
/// too large. False if some are nearly parallel, or if so many are close that it would be slow.
fn separate(
    context: &Context,
    vectors: &mut Mat<f64>,
    values: &[f64],
    residuals: &[f64],
) -> Result<bool> {
    let close_to = |j: usize| {
        (0..j).filter(move |&i| residuals[i] + residuals[j] > OVERLAP * (values[i] - values[j]))
    };
    let n = vectors.nrows();
    if (0..values.len()).flat_map(close_to).count() > n * (n / 16 + 4) {
        return Ok(false);
    }
    for j in 0..values.len() {
        context.check()?;
        let (earlier, rest) = vectors.split_at_col_mut(j);
        let (vector, mut removed) = (column_mut(rest, 0), 0.0);
        for other in close_to(j).map(|i| column(earlier.as_ref(), i)) {
            let overlap = dot(other, vector);
            add_scaled(vector, -overlap, other);
            removed += overlap.abs();
        }
        if removed > 0.5 {
            return Ok(false);
        }
        scale(vector, dot(vector, vector).sqrt().recip());
    }
    Ok(true)
}
