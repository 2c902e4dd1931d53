//! Power iteration with a three-term Rayleigh-Ritz step and deflation: single-vector LOBPCG.
//!
//! A step is x ← (A − σ)·x + β·x_previous, where A has the pairs found so far deflated to zero.
//! The shift σ and the momentum β are the ones that maximise xᵀA·x. So an indefinite operator
//! is shifted as far as it needs, and close eigenvalues take thousands of steps, not millions.

use fastrand::Rng;

use super::operator::{Eigenpairs, Operator, Outcome, Stop};
use super::orthogonal::extend_basis;
use super::request::{Components, Request, passes_ahead};
use super::subspace::{Subspace, residuals};
use crate::accuracy::{POWER_RESIDUAL, radius};
use crate::error::Result;
use crate::linalg::{self, Mat};
use crate::parallel::Context;

/// For each eigenpair. Eigenvalues a millionth apart take a few thousand.
const DEFAULT_ITERATIONS: usize = 20_000;

pub fn solve(context: &Context, operator: &mut dyn Operator, request: &Request) -> Result<Outcome> {
    let n = operator.order();
    let mut subspace = Subspace::new(n, request.max_pairs + 2, request.seed)?;
    let mut found = Vec::new();
    let mut spread = 0.0;
    while found.len() < request.max_pairs {
        let Some(value) =
            next_pair(context, operator, request, &mut subspace, &found, &mut spread)?
        else {
            return Ok(Outcome::Stopped(Stop::OutOfIterations, None));
        };
        found.push(value);
        if found.len() == n || request.wanted.count(&found, operator.scale()).is_some() {
            // Rotating the vectors together undoes the error that deflation hands on.
            let (values, rotation) = subspace.ritz(context, 0)?;
            let [vectors, products] = subspace.combine(context, rotation.as_ref())?;
            return Ok(Outcome::Converged(Eigenpairs {
                radius: spread,
                ..Eigenpairs::new(&values, vectors, Some(products))
            }));
        }
    }
    Ok(Outcome::Stopped(Stop::TooManyPairs, None))
}

/// Appends the next eigenvector to `subspace`. `spread` tracks the largest magnitude seen.
fn next_pair(
    context: &Context,
    operator: &mut dyn Operator,
    request: &Request,
    subspace: &mut Subspace,
    found: &[f64],
    spread: &mut f64,
) -> Result<Option<f64>> {
    let (n, first) = (operator.order(), found.len());
    let tolerance = if request.tolerance > 0.0 { request.tolerance } else { POWER_RESIDUAL };
    // A zero direction is replaced by a random one.
    let mut direction = Mat::zeros(n, 1);
    for pass in 0..request.max_iterations.unwrap_or(DEFAULT_ITERATIONS) {
        subspace.grow(context, operator, direction.as_ref())?;
        let (values, rotation) = subspace.ritz(context, first)?;
        *spread = spread.max(radius(&values));
        direction = residuals(&subspace.combine(context, rotation.subcols(0, 1))?, &values);
        subspace.deflate(first, direction.col_as_slice_mut(0));

        let bound = tolerance * values[0].abs() + operator.scale().noise(*spread);
        let residual = linalg::norm(direction.col_as_slice(0));
        let ahead = passes_ahead(pass + 1, &values, &[residual], &[bound]);
        let later_pairs = if let Components::Count(count) = request.wanted {
            count - first - 1
        } else {
            first + 1
        };
        context.foresee(ahead + later_pairs as f64 * (ahead + pass as f64));
        if subspace.size() == n || residual <= bound {
            subspace.shrink(context, rotation.subcols(0, 1))?;
            return Ok(Some(values[0]));
        }
        // Keep the new x and the step that led to it from the old one, the first column.
        let mut kept = Mat::identity(values.len(), 1);
        if values.len() > 1 {
            kept =
                Mat::from_fn(
                    values.len(),
                    2,
                    |i, j| {
                        if j == 0 || i > 0 { rotation[(i, 0)] } else { 0.0 }
                    },
                );
            extend_basis(context, kept.as_mut(), 0, &mut Rng::with_seed(request.seed))?;
        }
        subspace.shrink(context, kept.as_ref())?;
    }
    Ok(None)
}
