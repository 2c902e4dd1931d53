//! The planner on jobs whose best route is plain.

use super::*;
use crate::accuracy::Precision::{Double, Single};
use crate::eigen::Components;
use crate::kernel::{Map, Term};
use crate::prices::row_cost;

fn rbf(n: usize, d: usize, count: usize) -> Job {
    Job {
        n,
        wanted: Components::Count(count),
        solver: EigenSolver::Auto,
        max_iterations: None,
        cost: row_cost(Some(Term::Square), None, Map::Decay { gamma: 1.0 }, d, (0.0, 0.0)),
        linear: None,
        can_factor: true,
        needs_spectrum: false,
        is_single: false,
        threads: 2,
        copy_bytes: 8.0 * (n * d) as f64,
        cache_bytes: 4e9,
        total_bytes: 16e9,
        free_bytes: 16e9,
        workers: None,
        forced: None,
    }
}

fn linear(n: usize, d: usize, count: usize) -> Job {
    let cost = row_cost(Some(Term::Square), None, Map::Identity, d, (0.0, 0.0));
    Job { cost, linear: Some(Linear { n_features: d, width: d }), ..rbf(n, d, count) }
}

fn routes(job: Job) -> Vec<Route> {
    job.plan().iter().map(|step| step.route).collect()
}

#[test]
fn small_jobs_and_many_components_are_dense() {
    assert_eq!(routes(rbf(40, 5, 10)), [Route::Dense]);
    assert_eq!(routes(rbf(2000, 50, 1500)), [Route::Dense]);
}

#[test]
fn dear_entries_are_no_reason_for_the_dense_route() {
    let cost = row_cost(None, None, Map::Identity, 30, (0.0, 0.0));
    let called = Job { cost, can_factor: false, ..rbf(5000, 30, 10) };
    assert_eq!(routes(called), [Route::Lanczos, Route::Dense]);
    assert!(routes(rbf(3000, 50_000, 10)).contains(&Route::Lanczos));
}

#[test]
fn a_large_semidefinite_job_tries_a_factor_and_ends_with_a_direct_route() {
    assert_eq!(
        routes(rbf(20_000, 16, 5)),
        [Route::Factor, Route::Davidson, Route::Lanczos, Route::Dense]
    );
    assert_eq!(
        routes(Job { can_factor: false, ..rbf(20_000, 16, 5) }),
        [Route::Lanczos, Route::Dense]
    );
    assert_eq!(
        routes(Job { wanted: Components::All, ..rbf(4000, 2, 1) }),
        [Route::Factor, Route::Dense]
    );
}

#[test]
fn a_linear_kernel_needs_no_tiles() {
    assert_eq!(routes(linear(1_000_000, 20, 2)), [Route::Covariance]);
    assert_eq!(routes(linear(50_000, 20_000, 5))[0], Route::LanczosOnRows);
}

#[test]
fn float32_is_tried_first_except_by_power_iteration() {
    let job = Job { is_single: true, solver: EigenSolver::Lanczos, ..rbf(5000, 16, 5) };
    let precisions = |job: Job| job.plan().iter().map(|step| step.precision).collect::<Vec<_>>();
    assert_eq!(precisions(job), [Single, Double, Double]);
    assert_eq!(precisions(Job { solver: EigenSolver::PowerIteration, ..job }), [Double, Double]);
}

#[test]
fn only_auto_retreats_and_only_to_a_route_that_fits() {
    assert!(rbf(5000, 16, 5).may_retreat());
    assert!(!Job { solver: EigenSolver::Lanczos, ..rbf(5000, 16, 5) }.may_retreat());
    assert!(!Job { max_iterations: Some(3), ..rbf(5000, 16, 5) }.may_retreat());
    assert!(!rbf(100_000, 16, 5).may_retreat());
}

#[test]
fn free_memory_changes_no_route() {
    for job in [rbf(300, 5, 3), rbf(20_000, 16, 5), linear(5000, 3000, 10)] {
        assert_eq!(job.plan(), Job { free_bytes: 1e8, ..job }.plan());
    }
}

#[test]
fn each_route_has_its_own_name() {
    assert!(Route::NAMES.iter().all(|&(name, route)| route.name() == name));
}

#[test]
fn a_small_job_stays_off_the_cluster() {
    let workers = Workers { count: 2, threads: 2, cache_bytes: 1e9 };
    assert!(rbf(3000, 20, 5).on(workers).workers.is_none());
    assert!(rbf(50_000, 60, 8).on(workers).workers.is_some());
}
