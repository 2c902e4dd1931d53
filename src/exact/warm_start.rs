//! Planning and running a Davidson iteration from a low-rank factor.

use super::job::{Job, Solution};
use super::low_rank::Factor;
use crate::data::Rows;
use crate::eigen::davidson::{self, Approximation};
use crate::error::Result;
use crate::gram::{Gram, Tiled};
use crate::kernel::Basis;
use crate::real::Real;
use crate::tuning::COPY_FLOPS;

/// What a Davidson iteration's price depends on.
struct Plan<'a> {
    job: &'a Job<'a>,
    count: usize,
    /// The start vectors.
    block: usize,
    passes: f64,
    entry_flops: f64,
    /// The bytes of tiles to keep.
    budget: f64,
}

/// Whether a warm start would clearly beat Lanczos, on a typical spectrum.
pub fn is_promising<T: Real>(job: &Job<'_>, entry_flops: f64) -> bool {
    let count = job.request.most;
    let plan = Plan { job, count, block: count + 4, passes: 6.0, entry_flops, budget: job.budget };
    plan.flops::<T>() < 0.7 * job.tiles_flops::<T>(entry_flops, count) * T::FLOP_PRICE
}

/// `None` where plain Lanczos is cheaper or safer.
pub fn solve<T: Real>(
    job: &Job<'_>,
    basis: &Basis<T>,
    rows: &Rows<'_>,
    factor: &Factor,
    count: usize,
) -> Result<Option<Solution>> {
    let Some(plan) = Plan::new(job, basis, factor, count) else {
        return Ok(None);
    };
    let (context, values) = (job.context, &factor.axes.values);
    let (plain_flops, mixed_flops) =
        (plan.flops::<T>(), plan.flops::<f32>() + plan.fresh_pass(count));
    // Rough passes must resolve the last component well.
    let is_resolved = <f32 as Real>::EPSILON
        * basis.diagonal().map(|k| k + basis.space.deficit()).sum::<f64>()
        < 1e-4 * values[count - 1];
    let rough_basis = if !T::IS_SINGLE && is_resolved && mixed_flops < plain_flops {
        Basis::single(context, &basis.space, rows)?
    } else {
        None
    };
    let flops = if rough_basis.is_some() { mixed_flops } else { plain_flops };
    if flops > job.tiles_flops::<T>(plan.entry_flops, count) * T::FLOP_PRICE {
        return Ok(None);
    }

    let mut rough = rough_basis.as_ref().map(|basis| plan.operator(basis)).transpose()?;
    let mut exact =
        if rough.is_some() { Tiled::new(context, basis, 0.0, 0.0)? } else { plan.operator(basis)? };
    let guess = Approximation {
        factor: factor.features.features(),
        axes: factor.axes.vectors.as_ref(),
        values,
        block: plan.block,
        roughness: factor.shortfall() / values[count - 1],
    };
    let pairs = davidson::solve(
        context,
        &mut exact,
        rough.as_mut().map(|rough| rough as _),
        &job.request,
        &guess,
    )?;
    Ok(pairs.map(|pairs| Solution { pairs, centring: exact.centring().clone() }))
}

impl<'a> Plan<'a> {
    /// `None` if the factor is too rough to start from.
    fn new<T: Real>(
        job: &'a Job<'a>,
        basis: &Basis<T>,
        factor: &Factor,
        count: usize,
    ) -> Option<Self> {
        let values = &factor.axes.values;
        let (unit, last) = (factor.shortfall(), values[count - 1]);
        // The start block takes all that may overtake the last wanted value, and some for speed.
        let needed = values.iter().position(|&value| value < last - 3.0 * unit)?;
        let helpful = values
            .iter()
            .take(count + 4 + count / 4)
            .take_while(|&&value| value > 0.6 * last)
            .count();
        let block = needed.max(helpful).next_multiple_of(4);
        if last < 8.0 * unit || block > 2 * count + 16 || block >= values.len() {
            return None;
        }
        // Measured: each pass shrinks the residual by about last/unit.
        let digits = if T::IS_SINGLE { 5.7 } else { 9.0 };
        let passes = (digits / (1.3 * last / unit).log10() + 0.3).ceil();
        let spare = (job.budget - 8.0 * job.n as f64 * values.len() as f64).max(0.0);
        let budget = if passes > 1.0 { spare } else { 0.0 };
        Some(Self { job, count, block, passes, entry_flops: basis.entry_flops(), budget })
    }

    /// The price of a pass that makes every tile.
    fn fresh_pass(&self, vectors: usize) -> f64 {
        (self.job.n as f64).powi(2) / 2.0 * (self.entry_flops + 4.0 * vectors as f64)
    }

    /// The price of all the passes in the precision T.
    fn flops<T: Real>(&self) -> f64 {
        let kept = self.budget.min(Tiled::<T>::bytes(self.job.n)) / size_of::<T>() as f64;
        let later = Tiled::<T>::price(self.job.n, self.entry_flops, self.budget).of(self.count);
        T::FLOP_PRICE
            * (self.fresh_pass(self.block) + COPY_FLOPS * kept + (self.passes - 1.0) * later)
    }

    fn operator<'b, T: Real>(&self, basis: &'b Basis<T>) -> Result<Tiled<'b, T>> {
        let wanted = self.budget.min(Tiled::<T>::bytes(self.job.n));
        let room = self.job.room(davidson::bytes(self.job.n, self.block), wanted)?;
        Tiled::new(self.job.context, basis, self.budget, room)
    }
}
