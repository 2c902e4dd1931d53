//! `auto`'s short cut for positive semidefinite kernels: factor K ≈ F·Fᵀ first.
//!
//! On low-dimensional data the factor is exact to rounding, and K is never formed. Otherwise it
//! starts and steers a Davidson iteration, which needs a fraction of Lanczos's passes.

use std::any::Any;

use super::job::{Job, Solution};
use super::warm_start;
use crate::data::Rows;
use crate::eigen::{Components, Eigenpairs};
use crate::error::Result;
use crate::features::{Explicit, PivotedCholesky};
use crate::kernel::Basis;
use crate::real::Real;
use crate::tuning::dense_eigen_flops;

/// The share of Lanczos's price that a factor gets where a warm start is likely to pay.
/// Times are flat from 0.05 to 0.25.
const WARM_START_SHARE: f64 = 0.14;
/// The share that each digit of accuracy, after the first two, earns it in any case.
const SHARE_PER_DIGIT: f64 = 0.05;
/// All the digits that a factor can have.
const DIGITS: f64 = 14.0;

/// K ≈ F·Fᵀ, with the eigenpairs of the centred FᵀF.
pub struct Factor {
    pub features: Explicit,
    pub axes: Eigenpairs,
    /// The trace of the remainder K − F·Fᵀ, and its largest diagonal entry.
    pub error: (f64, f64),
}

/// `None` where plain Lanczos is cheaper or safer.
pub fn solve<T: Real>(
    job: &Job<'_>,
    basis: &Basis<T>,
    rows: &Rows<'_>,
) -> Result<Option<Solution>> {
    let kernel = basis.space.kernel;
    if !job.is_auto() || !kernel.is_semidefinite() || kernel.is_linear() {
        return Ok(None);
    }
    let Some(factor) = factorise(job, basis, rows)? else {
        return Ok(None);
    };
    let mut centring = factor.features.centring(job.context, basis.space.deficit())?;
    centring.scale.trace += factor.error.0;
    let count = job.request.wanted.count(&factor.axes.values, centring.scale);
    if factor.is_exact(count, job.n) {
        let wanted = count.map_or(job.request.wanted, Components::Count);
        let pairs = factor.features.eigenpairs(job.context, &factor.axes, wanted)?;
        return Ok(Some(Solution { pairs, centring }));
    }
    count.map_or(Ok(None), |count| warm_start::solve(job, basis, rows, &factor, count))
}

/// Grows a factor for as long as its accuracy earns it. `None` if no useful one is affordable.
fn factorise<T: Real>(job: &Job<'_>, basis: &Basis<T>, rows: &Rows<'_>) -> Result<Option<Factor>> {
    let (context, entry_flops) = (job.context, basis.entry_flops());
    let lanczos_flops = job.tiles_flops::<T>(entry_flops, job.request.most) * T::FLOP_PRICE;
    let flops = |rank| {
        PivotedCholesky::flops(job.n, rank, entry_flops)
            + Explicit::flops(job.n, rank)
            + dense_eigen_flops(rank, rank)
    };
    // On typical spectra, a lower rank than this is too rough to start from.
    let is_affordable = flops(25 * job.request.most + 64) <= WARM_START_SHARE * lanczos_flops;
    let is_promising = is_affordable && warm_start::is_promising::<T>(job, entry_flops);
    let base_share = if is_promising { WARM_START_SHARE } else { 0.0 };
    let rank_for = |digits: f64| {
        let allowed = (base_share + SHARE_PER_DIGIT * (digits - 2.0).max(0.0)) * lanczos_flops;
        let ranks = (0..=job.n / 2).step_by(8);
        ranks.take_while(|&rank| flops(rank) <= allowed).last().unwrap_or(0)
    };
    let least_rank = 2 * job.request.most + 64;
    if rank_for(5.0) < least_rank {
        return Ok(None);
    }
    let column_bytes = 8.0 * job.n as f64;
    let working = job.lanczos_bytes() + 8.0 * rows.stored_values() as f64;
    let capacity =
        (job.room(working, rank_for(DIGITS) as f64 * column_bytes)? / column_bytes) as usize;
    if capacity < least_rank {
        return Ok(None);
    }

    let double = match (basis as &dyn Any).downcast_ref() {
        Some(double) => double,
        None => &Basis::new(context, &basis.space, rows)?,
    };
    let mut cholesky = PivotedCholesky::new(double, rows, capacity, job.request.seed)?;
    context.begin("low-rank factor", capacity);
    let digits = |cholesky: &PivotedCholesky<'_>| (cholesky.trace() / cholesky.error().0).log10();
    let mut is_growing = cholesky.grow(context)?;
    while is_growing && cholesky.rank() < rank_for(digits(&cholesky)) {
        is_growing = cholesky.grow(context)?;
    }
    let (rank, error) = (cholesky.rank(), cholesky.error());
    if rank == 0 || is_growing && rank < least_rank {
        return Ok(None);
    }
    let features = Explicit::new(context, cholesky.into_factor(), rank)?;
    let axes = features.axes(context, Components::Count(rank))?;
    Ok(Some(Factor { features, axes, error }))
}

impl Factor {
    /// About how far its eigenvalues fall below the true ones.
    pub fn shortfall(&self) -> f64 {
        self.error.0 / self.axes.values.len() as f64
    }

    /// Whether the remainder E is too small to show in the first `count` components, or in any.
    /// No eigenvalue moves by more than trace(E), and no entry of E·v exceeds √(trace·largest).
    fn is_exact(&self, count: Option<usize>, n: usize) -> bool {
        let (values, (trace, largest)) = (&self.axes.values, self.error);
        let (first, last) = (values[0], count.map_or(0.0, |count| values[count - 1].max(0.0)));
        let resolved = values.iter().rfind(|&&value| value >= last.max(1e-6 * first));
        let score_error = (trace / resolved.unwrap_or(&first)).sqrt() * largest.sqrt();
        trace <= 1e-9 * last + 1e-12 * first && score_error <= 1e-10 * (first / n as f64).sqrt()
    }
}
