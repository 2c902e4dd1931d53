//! Follows a fit's route from rows, or a kernel matrix, to eigenpairs.

use super::EigenSolver;
use super::job::{FEWER_COMPONENTS, Job, Route, Solution};
use super::low_rank;
use crate::data::Rows;
use crate::eigen::{Components, Eigenpairs, Request, Scale, dense, lanczos, power};
use crate::error::{Error, Result};
use crate::features::Explicit;
use crate::gram::{self, Gram, Precomputed, Products, TileSource, Tiled};
use crate::kernel::{Basis, Space};
use crate::memory;
use crate::real::Real;

pub fn rows(job: &Job<'_>, space: &Space, rows: &Rows<'_>) -> Result<Solution> {
    let mut is_direct = false;
    if rows.is_single()
        && job.may_use_single()
        && let Some(basis) = Basis::single(job.context, space, rows)?
    {
        match iterate_on_rows(job, &basis, rows)? {
            Some(solution) if is_accurate(&solution) => return Ok(solution),
            rough => is_direct = rough.is_none(),
        }
    }
    let basis = Basis::<f64>::new(job.context, space, rows)?;
    if !is_direct && let Some(solution) = iterate_on_rows(job, &basis, rows)? {
        return Ok(solution);
    }
    match job.direct_route(&basis, if_linear(&basis)).0 {
        Route::Covariance => covariance(job, basis, rows),
        _ => decompose(job, &basis, None),
    }
}

pub fn matrix(job: &Job<'_>, source: &Precomputed<'_>, is_single: bool) -> Result<Solution> {
    let mut solution = None;
    if job.route::<f64>(source, None) == Route::Tiles {
        let tries_single = is_single && job.may_use_single();
        if tries_single {
            solution = iterate_on_tiles::<f32>(job, source, None)?;
        }
        if solution.as_ref().map_or(!tries_single, |rough| !is_accurate(rough)) {
            solution = iterate_on_tiles::<f64>(job, source, None)?;
        }
    }
    let pairs =
        solution.map_or_else(|| decompose(job, source, Some(source.centring.scale)), Ok)?.pairs;
    // A negative trace is let through only where every wanted component is clearly real.
    if pairs.lowest <= 1e-5 * pairs.radius {
        source.require_positive_trace()?;
    }
    Ok(Solution { pairs, centring: source.centring.clone() })
}

/// Whether the arithmetic was fine enough. float32 is kept only if its noise is within half of
/// the promised 1e-4·λ₁, leaves no doubt that every component is real or of its sign, and does
/// not drown the variance that the components leave for the reconstruction error.
fn is_accurate(Solution { pairs, centring }: &Solution) -> bool {
    let noise = centring.scale.noise(pairs.radius);
    let leftover = (centring.scale.trace - pairs.values.iter().sum::<f64>()).abs();
    centring.scale.epsilon == f64::EPSILON
        || (noise <= 5e-5 * pairs.values[0]
            && pairs.lowest > 10.0 * noise
            && leftover > 1e3 * noise
            && has_clear_signs(pairs))
}

/// Whether each vector's largest entries of either sign differ by more than float32's error,
/// which is about its residual over its gap. Symmetric data makes them equal.
fn has_clear_signs(pairs: &Eigenpairs) -> bool {
    let values = &pairs.values;
    (0..values.len()).all(|j| {
        let above = j.checked_sub(1).map_or(f64::INFINITY, |i| values[i] - values[j]);
        // The gap below the last one is not known, so it is taken as narrow.
        let gap = above.min(values.get(j + 1).map_or(0.01 * values[j], |next| values[j] - next));
        let error = (2e-6 * values[j] + 1e-7 * values[0]) / gap;
        let entries = pairs.vectors.col(j);
        let (high, low) = (entries.max().unwrap_or(0.0), -entries.min().unwrap_or(0.0));
        (high - low).abs() > (4.0 * error).min(2e-3) * high.max(low)
    })
}

fn if_linear<T>(basis: &Basis<T>) -> Option<&Basis<T>> {
    basis.space.kernel.is_linear().then_some(basis)
}

/// `None` where a direct route is the better one.
fn iterate_on_rows<T: Real>(
    job: &Job<'_>,
    basis: &Basis<T>,
    rows: &Rows<'_>,
) -> Result<Option<Solution>> {
    let linear = if_linear(basis);
    match job.route(basis, linear) {
        Route::Dense | Route::Covariance => Ok(None),
        // A sparse column's sum takes its terms one by one, and gains no speed from float32.
        Route::Products if T::IS_SINGLE && basis.space.frame.has_sparse_part() => {
            iterate_on_rows::<f64>(job, &Basis::new(job.context, &basis.space, rows)?, rows)
        }
        Route::Products => {
            iterate(job, &mut Products::new(job.context, basis)?, job.direct_route(basis, linear).1)
        }
        Route::Tiles => match low_rank::solve(job, basis, rows)? {
            None => iterate_on_tiles(job, basis, linear),
            solution => Ok(solution),
        },
    }
}

fn iterate_on_tiles<T: Real>(
    job: &Job<'_>,
    source: &dyn TileSource<T>,
    linear: Option<&Basis<T>>,
) -> Result<Option<Solution>> {
    let room = job.room(job.lanczos_bytes(), Tiled::<T>::bytes(job.n))?;
    iterate(
        job,
        &mut Tiled::new(job.context, source, job.budget, room)?,
        job.direct_route(source, linear).1,
    )
}

/// `None` if `auto` should turn to the direct route after all.
fn iterate(job: &Job<'_>, operator: &mut dyn Gram, direct_flops: f64) -> Result<Option<Solution>> {
    let mut request = Request { most: job.most_pairs(operator.pass_cost()), ..job.request };
    memory::require(lanczos::bytes(job.n, request.most), FEWER_COMPONENTS)?;
    // Here scikit-learn's `auto` is dense, so programs set `max_iter` to no effect.
    let is_unbounded = request.max_iterations.is_none() || job.n <= 200 || job.request.most >= 10;
    let may_give_up = job.is_auto() && is_unbounded && direct_flops.is_finite();
    if may_give_up {
        (request.max_iterations, request.rival_flops) = (None, direct_flops);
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

/// `scale` is given for a source that is centred already.
fn decompose(
    job: &Job<'_>,
    source: &dyn TileSource<f64>,
    scale: Option<Scale>,
) -> Result<Solution> {
    memory::require(dense::bytes(job.n, job.request.most), FEWER_COMPONENTS)?;
    let mut matrix = gram::lower_triangle(job.context, source)?;
    let centring = gram::centre(job.context, &mut matrix, job.n)?;
    job.context.begin("dense eigensolver", 1);
    let pairs = dense::solve(
        job.context,
        matrix.first_mut(job.n),
        job.request.wanted,
        scale.unwrap_or(centring.scale),
    )?;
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
