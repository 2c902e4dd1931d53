//! Follows a fit's route from rows, or a kernel matrix, to eigenpairs.

use super::EigenSolver;
use super::job::{FEWER_COMPONENTS, Job, Route, Solution};
use super::low_rank;
use crate::data::Rows;
use crate::eigen::{Components, Request, dense, lanczos, power};
use crate::error::{Error, Result};
use crate::features::Explicit;
use crate::gram::{self, Gram, Precomputed, Products, TileSource, Tiled};
use crate::kernel::{Basis, Space};
use crate::memory;
use crate::real::Real;

pub fn rows(job: &Job<'_>, space: &Space, rows: &Rows<'_>) -> Result<Solution> {
    if rows.is_single()
        && job.may_use_single()
        && let Some(basis) = Basis::single(job.context, space, rows)?
        && let Some(solution) = iterate_on_rows(job, &basis, rows)?.filter(is_accurate)
    {
        return Ok(solution);
    }
    let basis = Basis::<f64>::new(job.context, space, rows)?;
    if let Some(solution) = iterate_on_rows(job, &basis, rows)? {
        return Ok(solution);
    }
    match route(job, &basis) {
        Route::Covariance => covariance(job, basis, rows),
        _ => decompose(job, &basis),
    }
}

pub fn matrix(job: &Job<'_>, source: &Precomputed<'_>, is_single: bool) -> Result<Solution> {
    let mut solution = None;
    if job.route::<f64>(source, None) == Route::Tiles {
        if is_single && job.may_use_single() {
            solution = iterate_on_tiles::<f32>(job, source)?.filter(is_accurate);
        }
        if solution.is_none() {
            solution = iterate_on_tiles::<f64>(job, source)?;
        }
    }
    let pairs = solution.map_or_else(|| decompose(job, source), Ok)?.pairs;
    // A negative trace is let through only where every wanted component is clearly real.
    if pairs.lowest <= 1e-5 * pairs.radius {
        source.require_positive_trace()?;
    }
    Ok(Solution { pairs, centring: source.centring.clone() })
}

/// Whether the arithmetic was fine enough. float32 is kept only if its noise is within half of
/// the promised 1e-4·λ₁, leaves no doubt that every component is real, and does not drown the
/// variance that the components leave for the reconstruction error.
fn is_accurate(Solution { pairs, centring }: &Solution) -> bool {
    let noise = centring.scale.noise(pairs.radius);
    let leftover = (centring.scale.trace - pairs.values.iter().sum::<f64>()).abs();
    centring.scale.epsilon == f64::EPSILON
        || (noise <= 5e-5 * pairs.values[0]
            && pairs.lowest > 10.0 * noise
            && leftover > 1e3 * noise)
}

fn route<T: Real>(job: &Job<'_>, basis: &Basis<T>) -> Route {
    job.route(basis, basis.space.kernel.is_linear().then_some(basis))
}

/// `None` where a direct route is the better one.
fn iterate_on_rows<T: Real>(
    job: &Job<'_>,
    basis: &Basis<T>,
    rows: &Rows<'_>,
) -> Result<Option<Solution>> {
    match route(job, basis) {
        Route::Dense | Route::Covariance => Ok(None),
        Route::Products => iterate(job, &mut Products::new(job.context, basis)?),
        Route::Tiles => match low_rank::solve(job, basis, rows)? {
            None => iterate_on_tiles(job, basis),
            solution => Ok(solution),
        },
    }
}

fn iterate_on_tiles<T: Real>(
    job: &Job<'_>,
    source: &dyn TileSource<T>,
) -> Result<Option<Solution>> {
    let room = job.room(job.lanczos_bytes(), Tiled::<T>::bytes(job.n))?;
    iterate(job, &mut Tiled::new(job.context, source, job.budget, room)?)
}

/// `None` if `auto` should turn to the dense solver after all.
fn iterate(job: &Job<'_>, operator: &mut dyn Gram) -> Result<Option<Solution>> {
    let pass = operator.pass_cost();
    let mut request = Request { most: job.most_pairs(pass), ..job.request };
    memory::require(lanczos::bytes(job.n, request.most), FEWER_COMPONENTS)?;
    let dense_flops = job.dense_flops(0.0);
    // Here scikit-learn's `auto` is dense, so programs set `max_iter` to no effect.
    let is_unbounded = request.max_iterations.is_none() || job.n <= 200 || job.request.most >= 10;
    let may_give_up = job.is_auto() && is_unbounded && dense_flops.is_finite();
    if may_give_up {
        let block = pass.block(job.n, request.most);
        let iteration = pass.of(block) * lanczos::passes_per_iteration(request.most, block) as f64;
        request.max_iterations = Some(((dense_flops / iteration) as usize).clamp(8, 1000));
    }
    let pairs = match job.method.solver {
        EigenSolver::PowerIteration => power::solve(job.context, operator, &request)?,
        _ => lanczos::solve(job.context, operator, &request)?,
    };
    // A share can also fail by needing more pairs than there was room for.
    let is_outgrown = !matches!(request.wanted, Components::Count(_))
        && request.most < job.n
        && job.request.max_iterations.is_none();
    match pairs {
        Some(pairs) => Ok(Some(Solution { pairs, centring: operator.centring().clone() })),
        None if may_give_up || is_outgrown => Ok(None),
        None => Err(Error::Computation(
            "the eigensolver did not converge; raise max_iter or tol, or use the dense solver"
                .into(),
        )),
    }
}

fn decompose(job: &Job<'_>, source: &dyn TileSource<f64>) -> Result<Solution> {
    memory::require(dense::bytes(job.n, job.request.most), FEWER_COMPONENTS)?;
    let mut matrix = gram::lower_triangle(job.context, source)?;
    let centring = gram::centre(job.context, &mut matrix, job.n)?;
    job.context.begin("dense eigensolver", 1);
    let pairs =
        dense::solve(job.context, matrix.first_mut(job.n), job.request.wanted, centring.scale)?;
    Ok(Solution { pairs, centring })
}

fn covariance(job: &Job<'_>, mut basis: Basis<f64>, rows: &Rows<'_>) -> Result<Solution> {
    let (context, wanted, d) = (job.context, job.request.wanted, rows.width());
    let count = if let Components::Count(count) = wanted { count } else { d };
    let copies = if basis.space.frame.has_sparse_part() { 2 } else { 1 };
    let bytes = 8.0 * job.n as f64 * (copies * d + 3 * count) as f64;
    memory::require(
        bytes + dense::bytes(d, context.threads_for(f64::INFINITY) * d),
        FEWER_COMPONENTS,
    )?;
    if basis.space.frame.has_sparse_part() {
        basis = Basis::new(
            context,
            &Space { frame: basis.space.frame.densified(), ..basis.space },
            rows,
        )?;
    }
    let features = Explicit::of_rows(context, &basis)?;
    drop(basis);
    let pairs = features.eigenpairs(context, &features.axes(context, wanted)?, wanted)?;
    Ok(Solution { pairs, centring: features.centring(context, 0.0)? })
}
