//! `auto`'s short cut for positive semidefinite kernels: factor K ≈ F·Fᵀ first.
//!
//! On low-dimensional data the factor is exact to rounding, and K is never formed. Otherwise it
//! starts and steers a Davidson iteration, which needs a fraction of Lanczos's passes.

use super::job::{Job, Solution};
use crate::data::Rows;
use crate::eigen::davidson::{self, Approximation};
use crate::eigen::{Components, Eigenpairs};
use crate::error::Result;
use crate::features::{Explicit, PivotedCholesky};
use crate::gram::{Gram, Tiled};
use crate::kernel::Basis;
use crate::real::Real;
use crate::tuning::{COPY_FLOPS, dense_eigen_flops};

/// The share of Lanczos's price that is spent on any factor…
const BASE_SHARE: f64 = 0.04;
/// …and the further share that each digit of accuracy earns it.
const SHARE_PER_DIGIT: f64 = 0.05;
/// All the digits that a factor can have.
const DIGITS: f64 = 14.0;

/// `None` where plain Lanczos is cheaper or safer.
pub fn solve<T: Real>(
    job: &Job<'_>,
    basis: &Basis<T>,
    rows: &Rows<'_>,
) -> Result<Option<Solution>> {
    let (context, space, entry_flops) = (job.context, &basis.space, basis.entry_flops());
    if !job.is_auto() || !space.kernel.is_semidefinite() || space.kernel.is_linear() {
        return Ok(None);
    }
    // float32 tiles are twice as fast, but the factor is float64 either way.
    let lanczos_flops =
        job.tiles_flops::<T>(entry_flops, job.request.most) * size_of::<T>() as f64 / 8.0;
    let rank_for = |digits: f64| {
        let flops = |rank| {
            PivotedCholesky::flops(job.n, rank, entry_flops)
                + Explicit::flops(job.n, rank)
                + dense_eigen_flops(rank, rank)
        };
        let allowed = (BASE_SHARE + SHARE_PER_DIGIT * digits) * lanczos_flops;
        (1..)
            .map(|step| 8 * step)
            .take_while(|&rank| flops(rank) <= allowed && rank <= job.n / 2)
            .last()
            .unwrap_or(0)
    };
    let column_bytes = 8.0 * job.n as f64;
    let capacity = rank_for(DIGITS).min((job.budget / column_bytes) as usize);
    let least_rank = 3 * job.request.most + 24;
    let working = davidson::bytes(job.n, least_rank / 2);
    if rank_for(2.0).min(capacity) < least_rank {
        return Ok(None);
    }
    let capacity =
        capacity.min((job.room(0.0, f64::INFINITY)?.min(job.budget) / column_bytes) as usize);
    if capacity < least_rank
        || crate::memory::require(working + capacity as f64 * column_bytes, "").is_err()
    {
        return Ok(None);
    }

    let mut cholesky = PivotedCholesky::new(context, space, rows, capacity, job.request.seed)?;
    context.begin("low-rank factor", capacity);
    let digits = |cholesky: &PivotedCholesky<'_>| (cholesky.trace() / cholesky.error().0).log10();
    while cholesky.rank() < rank_for(digits(&cholesky)).max(least_rank) && cholesky.grow(context)? {
    }
    let (rank, error) = (cholesky.rank(), cholesky.error());
    if rank == 0 {
        return Ok(None);
    }
    let features = Explicit::new(context, cholesky.into_factor(), rank)?;
    let mut centring = features.centring(context, space.deficit())?;
    centring.scale.trace += error.0;
    let axes = features.axes(context, Components::Count(rank))?;
    let count = job.request.wanted.count(&axes.values, centring.scale);
    let wanted = count.map_or(job.request.wanted, Components::Count);
    if proves_exact(&axes, count, error, job.n) {
        return Ok(Some(Solution {
            pairs: features.eigenpairs(context, &axes, wanted)?,
            centring,
        }));
    }

    let plan = count.and_then(|count| Plan::new(&axes.values, count, error.0, T::IS_SINGLE));
    let Some(plan) = plan else { return Ok(None) };
    let room = job.room(davidson::bytes(job.n, plan.block), Tiled::<T>::bytes(job.n))?;
    let spent = rank as f64 * column_bytes;
    let (budget, room) = if plan.passes < 2.5 {
        (0.0, 0.0)
    } else {
        ((job.budget - spent).max(0.0), room.min(job.budget - spent))
    };
    let (pass, entries) = (
        Tiled::<T>::price(job.n, entry_flops, budget),
        (job.n as f64).powi(2) / 2.0,
    );
    let flops = entries * (entry_flops + COPY_FLOPS + 4.0 * plan.block as f64)
        + (plan.passes - 1.0) * pass.of(plan.count);
    if std::env::var("KPCA_DEBUG").is_ok() {
        eprintln!(
            "rank {rank} err {error:?} lk {} block {} passes {} flops {flops:e} lanczos {:e}",
            axes.values[plan.count - 1],
            plan.block,
            plan.passes,
            job.tiles_flops::<T>(entry_flops, plan.count)
        );
    }
    if flops > job.tiles_flops::<T>(entry_flops, plan.count) {
        return Ok(None);
    }
    let guess = Approximation {
        factor: features.features(),
        axes: axes.vectors.as_ref(),
        values: &axes.values,
        block: plan.block,
    };
    let mut operator = Tiled::new(context, basis, budget, room)?;
    let pairs = davidson::solve(context, &mut operator, &job.request, &guess)?;
    Ok(pairs.map(|pairs| Solution {
        pairs,
        centring: operator.centring().clone(),
    }))
}

/// Whether a remainder E = K − F·Fᵀ with this trace and largest diagonal entry is too small to show.
/// No eigenvalue moves by more than trace(E), and no entry of E·v exceeds √(trace·largest).
fn proves_exact(
    axes: &Eigenpairs,
    count: Option<usize>,
    (trace, largest): (f64, f64),
    n: usize,
) -> bool {
    let first = axes.values[0];
    let last = count.map_or(0.0, |count| axes.values[count - 1].max(0.0));
    let resolved = axes
        .values
        .iter()
        .copied()
        .rfind(|&value| value >= last.max(1e-6 * first))
        .unwrap_or(first);
    let score_error = (trace / resolved).sqrt() * largest.sqrt();
    trace <= 1e-9 * last + 1e-12 * first && score_error <= 1e-10 * (first / n as f64).sqrt()
}

/// How a Davidson iteration from the factor would go.
struct Plan {
    count: usize,
    block: usize,
    passes: f64,
}

impl Plan {
    /// `None` if the factor may have missed a wanted eigenvector.
    fn new(values: &[f64], count: usize, error_trace: f64, is_single: bool) -> Option<Self> {
        // A direction that holds this much of the remainder escapes every pivot with probability
        // e⁻¹, and one that holds m times as much with e⁻ᵐ.
        let unit = error_trace / values.len() as f64;
        let last = values[count - 1];
        // The start block takes all that may overtake the last wanted value, and some for speed.
        let needed = values
            .iter()
            .position(|&value| value < last - 20.0 * unit)?;
        let helpful = values
            .iter()
            .take(count + 4 + count / 4)
            .take_while(|&&value| value > 0.6 * last)
            .count();
        let block = needed.max(helpful).next_multiple_of(4);
        let gain = (last - values.get(block)?) / (2.0 * unit);
        let digits = if is_single { 5.7 } else { 9.0 };
        (block <= 2 * count + 16).then(|| Self {
            count,
            block,
            passes: (digits / gain.log10()).ceil(),
        })
    }
}
