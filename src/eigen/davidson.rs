//! Block Davidson iteration from a low-rank approximation Ã of the operator.
//!
//! It starts from Ã's eigenvectors, and corrects each Ritz pair (θ, v) along (θ − Ã)⁻¹·(A·v − θ·v).
//! A pass then gains a factor of about ‖A − Ã‖/θ, far more than a Lanczos step does.

use super::subspace::{Subspace, residuals};
use super::{Eigenpairs, Operator, Request};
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

/// `rough` is the operator in cheaper arithmetic. With one, `exact` is applied only to the
/// nearly converged vectors; later corrections are too small for rough errors in them to matter.
/// `None` if it does not converge in a few passes.
pub fn solve(
    context: &Context,
    exact: &mut dyn Operator,
    mut rough: Option<&mut dyn Operator>,
    request: &Request,
    guess: &Approximation<'_>,
) -> Result<Option<Eigenpairs>> {
    let n = exact.order();
    let capacity = n.min(BLOCKS * guess.block);
    let mut subspace = Subspace::new(n, capacity, request.seed)?;
    let mut directions = guess.start(context, request.seed)?;
    // The leading basis vectors whose images were remade exactly.
    let mut anchored = 0;
    for _ in 0..request.max_iterations.map_or(PASSES, |limit| limit.min(PASSES)) {
        match &mut rough {
            _ if directions.ncols() == 0 => subspace.renew_images(context, exact, anchored)?,
            Some(rough) => subspace.grow(context, *rough, directions.as_ref())?,
            None => subspace.grow(context, exact, directions.as_ref())?,
        }
        let (values, rotation) = subspace.ritz(context, 0)?;
        let scale =
            rough.as_ref().filter(|_| anchored == 0).map_or(exact.scale(), |rough| rough.scale());
        let Some(count) = request.wanted.count(&values[..guess.block], scale) else {
            break;
        };
        let pairs = subspace.combine(context, rotation.subcols(0, count))?;
        let residuals = residuals(&pairs, &values);
        let bounds = request.residual_bounds(&values, count, scale, 1);
        let open: Vec<usize> =
            (0..count).filter(|&j| linalg::norm(residuals.col_as_slice(j)) > bounds[j]).collect();
        // A tenth of the noise bounds the norm of the rough operator's error.
        let rough_error = rough.as_ref().map_or(0.0, |rough| rough.scale().noise(values[0]) / 10.0);
        let is_trusted =
            |j: usize| rotation.get(anchored.., j).norm_l2() * rough_error <= bounds[j];
        if open.is_empty() && (rough.is_none() || anchored > 0 && (0..count).all(is_trusted)) {
            let [vectors, images] = pairs;
            return Ok(Some(Eigenpairs::new(&values, vectors, Some(images))));
        }
        directions = linalg::select_columns(&residuals, &open);
        guess.correct(
            context,
            &mut directions,
            &open.iter().map(|&j| values[j]).collect::<Vec<_>>(),
        )?;
        if open.is_empty() || subspace.size() + open.len() > capacity {
            subspace.shrink(context, rotation.subcols(0, subspace.size().min(2 * guess.block)))?;
            anchored = if open.is_empty() { count } else { 0 };
        }
    }
    Ok(None)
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

    /// Multiplies each residual by θ·(θ − Ã)⁻¹, outside the start block: inside it the inverse
    /// is near singular, and the Ritz step has done its work.
    fn correct(&self, context: &Context, residuals: &mut Mat<f64>, shifts: &[f64]) -> Result<()> {
        let (axes, values) = (self.axes.get(.., self.block..), &self.values[self.block..]);
        for j in 0..residuals.ncols() {
            let length = linalg::norm(residuals.col_as_slice(j));
            linalg::scale(residuals.col_as_slice_mut(j), length.recip());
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
