//! Block Davidson iteration from a low-rank approximation Ã of the operator.
//!
//! It starts from Ã's eigenvectors, and corrects each Ritz pair (θ, v) along (θ − Ã)⁻¹·(A·v − θ·v).
//! A pass then gains a factor of about ‖A − Ã‖/θ, far more than a Lanczos step does.

use super::operator::{Eigenpairs, Operator, Outcome, Stop};
use super::request::Request;
use super::subspace::{Subspace, residuals};
use crate::error::Result;
use crate::linalg::{self, Accum, Mat, MatRef, inner_products, par_multiply, product};
use crate::parallel::Context;

/// The basis holds this many start blocks before it restarts.
const BLOCKS: usize = 5;
/// By now Lanczos would have finished.
const PASSES: usize = 18;

/// Ã = F·Fᵀ, with FᵀF = axes·diag(values)·axesᵀ.
pub struct Approximation<'a> {
    pub factor: MatRef<'a, f64>,
    pub axes: MatRef<'a, f64>,
    pub values: &'a [f64],
    /// How many of its eigenvectors to start from; more than are wanted.
    pub block: usize,
    /// The relative error of the last of them.
    pub roughness: f64,
}

/// The memory that [`solve`] needs.
pub fn bytes(order: usize, block: usize) -> f64 {
    8.0 * order as f64 * ((2 * BLOCKS + 8) * block) as f64
}

/// With `rough`, the operator in cheaper arithmetic, this is mixed-precision refinement: `exact` is
/// applied only to the nearly converged vectors, and later corrections are too small for rough
/// errors in them to matter.
pub fn solve(
    context: &Context,
    exact: &mut dyn Operator,
    mut rough: Option<&mut dyn Operator>,
    request: &Request,
    guess: &Approximation<'_>,
) -> Result<Outcome> {
    let n = exact.order();
    let capacity = n.min(BLOCKS * guess.block);
    let mut subspace = Subspace::new(n, capacity, request.seed)?;
    let mut directions = guess.start(context, request.seed)?;
    // The leading basis vectors whose products were remade exactly.
    let (mut refined, mut latest) = (0, None);
    // Each residual before the last pass.
    let mut before = guess.values.to_vec();
    for _ in 0..request.max_iterations.map_or(PASSES, |limit| limit.min(PASSES)) {
        match &mut rough {
            _ if directions.ncols() == 0 => subspace.renew_products(context, exact, refined)?,
            Some(rough) => subspace.grow(context, *rough, directions.as_ref())?,
            None => subspace.grow(context, exact, directions.as_ref())?,
        }
        let (values, rotation) = subspace.ritz(context, 0)?;
        let scale =
            rough.as_ref().filter(|_| refined == 0).map_or(exact.scale(), |rough| rough.scale());
        let Some(count) = request.wanted.count(&values[..guess.block], scale) else {
            return Ok(Outcome::Stopped(Stop::TooManyPairs, latest));
        };
        let pairs = subspace.combine(context, rotation.subcols(0, count))?;
        let residuals = residuals(&pairs, &values);
        let bounds = request.residual_bounds(&values, count, scale, 1);
        let norms: Vec<f64> = (0..count).map(|j| linalg::norm(residuals.col_as_slice(j))).collect();
        let mut open: Vec<usize> = (0..count).filter(|&j| norms[j] > bounds[j]).collect();
        // A tenth of the noise bounds the norm of the rough operator's error.
        let rough_error = rough.as_ref().map_or(0.0, |rough| rough.scale().noise(values[0]) / 10.0);
        let is_within_bound =
            |j: usize| rotation.get(refined.., j).norm_l2() * rough_error <= bounds[j];
        let [vectors, products] = pairs;
        if open.is_empty() && (rough.is_none() || refined > 0 && (0..count).all(is_within_bound)) {
            return Ok(Outcome::Converged(Eigenpairs::new(&values, vectors, Some(products))));
        }
        latest = Some(vectors);
        // The last rough step needs no pass of its own, since the exact one follows.
        let is_last_step = |j: usize| norms[j] * (norms[j] / before[j]).min(1.0) <= bounds[j];
        let goes_exact =
            open.is_empty() || rough.is_some() && refined == 0 && (0..count).all(is_last_step);
        before[..count].copy_from_slice(&norms);
        if goes_exact {
            open = (0..count).collect();
        }
        directions = linalg::select_columns(&residuals, &open);
        guess.precondition(
            context,
            &mut directions,
            &open.iter().map(|&j| values[j]).collect::<Vec<_>>(),
        )?;
        if goes_exact || subspace.size() + open.len() > capacity {
            subspace.shrink(context, rotation.subcols(0, subspace.size().min(2 * guess.block)))?;
            refined = if goes_exact { count } else { 0 };
        }
        if goes_exact {
            subspace.move_first(context, std::mem::replace(&mut directions, Mat::new()))?;
        }
    }
    Ok(Outcome::Stopped(Stop::OutOfIterations, latest))
}

impl Approximation<'_> {
    /// Ã's leading eigenvectors, plus noise below their own error. Without it they could be
    /// exactly orthogonal to an eigenvector that Ã lacks, such as that of an isolated cluster.
    fn start(&self, context: &Context, seed: u64) -> Result<Mat<f64>> {
        let mut vectors = product(context, self.factor, self.axes.subcols(0, self.block))?;
        let mut rng = fastrand::Rng::with_seed(seed);
        for j in 0..self.block {
            let vector = vectors.col_as_slice_mut(j);
            let roughness = self.roughness * self.values[self.block - 1] / self.values[j];
            let size = roughness * linalg::norm(vector) / (vector.len() as f64).sqrt();
            for entry in vector {
                *entry += size * (rng.f64() - 0.5);
            }
        }
        Ok(vectors)
    }

    /// Davidson's preconditioner (θ − Ã)⁻¹, outside the start block: inside it the inverse
    /// is near singular, and the Ritz step has done its work.
    fn precondition(
        &self,
        context: &Context,
        residuals: &mut Mat<f64>,
        shifts: &[f64],
    ) -> Result<()> {
        let (axes, values) = (self.axes.get(.., self.block..), &self.values[self.block..]);
        for (j, shift) in shifts.iter().enumerate() {
            linalg::scale(
                residuals.col_as_slice_mut(j),
                shift.abs().max(f64::MIN_POSITIVE).recip(),
            );
        }
        let overlap = inner_products(context, residuals.as_ref(), self.factor)?;
        let overlap = product(context, overlap.as_ref(), axes)?;
        let gap = |i: usize, j: usize| {
            (shifts[j] - values[i]).max(1e-2 * shifts[j].abs()).max(f64::MIN_POSITIVE)
        };
        let weights = Mat::from_fn(values.len(), shifts.len(), |i, j| overlap[(j, i)] / gap(i, j));
        let weights = product(context, axes, weights.as_ref())?;
        par_multiply(context, residuals.as_mut(), Accum::Add, 1.0, self.factor, weights.as_ref())
    }
}
