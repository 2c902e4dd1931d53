//! Block Lanczos with full reorthogonalisation and thick restarts.

use super::krylov::Krylov;
use super::operator::{Operator, Outcome, Stop};
use super::request::{Request, passes_ahead};
use crate::error::Result;
use crate::linalg::Mat;
use crate::parallel::Context;

/// Far beyond what any spectrum has been seen to need.
const DEFAULT_ITERATIONS: usize = 1000;

/// The caller's say in an iteration. It changes only the time taken.
pub trait Pace {
    /// The width of the first block, and the most vectors that memory holds.
    fn sizes(&self) -> (usize, usize);

    /// Whether to begin a run with this block, and room for so many vectors.
    fn begins(&mut self, block: usize, capacity: usize) -> bool;

    /// Whether to test for convergence after the pass that brought the basis to this size.
    fn is_test_due(&mut self, size: usize) -> bool;

    /// Whether to go on after a failed test, given the wanted Ritz values, their residuals and the
    /// bounds on those. They are empty while too few values are known.
    fn goes_on(&mut self, size: usize, values: &[f64], residuals: &[f64], bounds: &[f64]) -> bool;
}

/// `guess` holds vectors that are near the wanted ones.
pub fn solve(
    context: &Context,
    operator: &mut dyn Operator,
    request: &Request,
    pace: &mut dyn Pace,
    mut guess: Option<Mat<f64>>,
) -> Result<Outcome> {
    let (n, count, (mut block, room)) = (operator.order(), request.max_pairs, pace.sizes());
    loop {
        // Enough that even flat spectra seldom restart, if memory allows.
        let capacity = (5 * count + 16 * block + 64).min(room).max(2 * count + 3 * block).min(n);
        if !pace.begins(block, capacity) {
            return Ok(Outcome::Stopped(Stop::CalledOff, guess));
        }
        let krylov = Krylov::new(context, n, capacity, block, request.seed, guess.as_ref())?;
        // One iteration is the passes that multiply as many vectors as there are pairs, plus one.
        let iterations = request.max_iterations.unwrap_or(DEFAULT_ITERATIONS);
        let passes = iterations.saturating_mul(count.div_ceil(block) + 1);
        match iterate(context, operator, request, pace, krylov, passes)? {
            Outcome::Converged(pairs)
                if may_miss_copies(operator, request, &pairs.values, block) =>
            {
                // These vectors would hide the missing copies again.
                (block, guess) = (pairs.values.len().min(4 * block), None);
            }
            outcome => return Ok(outcome),
        }
    }
}

fn iterate(
    context: &Context,
    operator: &mut dyn Operator,
    request: &Request,
    pace: &mut dyn Pace,
    mut krylov: Krylov,
    passes: usize,
) -> Result<Outcome> {
    for pass in 1..=passes {
        krylov.extend(context, operator)?;
        let (size, scale, is_full) = (krylov.size(), operator.scale(), krylov.is_full());
        if !(pace.is_test_due(size) || is_full || krylov.spans_everything() || pass == passes) {
            continue;
        }
        let (values, count, rotation) = krylov.ritz(context, request.wanted, scale)?;
        let Some(count) = count.filter(|&count| count <= request.max_pairs || !is_full) else {
            if is_full || !pace.goes_on(size, &[], &[], &[]) {
                return Ok(Outcome::Stopped(Stop::TooManyPairs, None));
            }
            continue;
        };
        let wanted = rotation.subcols(0, count);
        let residuals = krylov.residuals(context, wanted)?;
        let bounds = request.residual_bounds(&values, count, scale, operator.order());
        if residuals.iter().zip(&bounds).all(|(residual, bound)| residual <= bound) {
            return krylov.ritz_pairs(context, &values, wanted).map(Outcome::Converged);
        }
        context.foresee(passes_ahead(pass, &values, &residuals, &bounds));
        if !pace.goes_on(size, &values[..count], &residuals, &bounds) {
            return Ok(Outcome::Stopped(Stop::CalledOff, None));
        }
        if is_full {
            krylov.restart(context, &values, rotation.as_ref())?;
        }
    }
    Ok(Outcome::Stopped(Stop::OutOfIterations, None))
}

/// A block of b vectors finds at most b copies of a repeated eigenvalue, so b of them
/// followed by a smaller one may stand for more.
fn may_miss_copies(
    operator: &dyn Operator,
    request: &Request,
    values: &[f64],
    block: usize,
) -> bool {
    let (scale, last) = (operator.scale(), values[values.len() - 1]);
    // Distinct values often lie within a hundred float32 bounds of each other.
    let margin = if scale.is_single() { 10.0 } else { 100.0 };
    let mut runs =
        values.windows(block).zip(request.residual_bounds(values, values.len(), scale, 1));
    runs.any(|(run, bound)| {
        run[0] - run[block - 1] <= margin * bound && run[block - 1] - last > bound / 2.0
    })
}
