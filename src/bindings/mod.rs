//! The extension module `kpca._kpca`: arrays in, arrays out, errors mapped.
//! Nothing outside this directory names PyO3.

mod arrays;
mod call;
mod cluster;
mod distributed;
mod formula;
mod migration;
mod model;
mod params;

use std::ffi::c_int;
use std::sync::atomic::Ordering;

use pyo3::prelude::*;

use crate::parallel::affinity::OPENMP_PLACES;
use crate::parallel::cores::{OBEYS_ENVIRONMENT, allowed_threads, limit_threads};

#[pymodule]
mod _kpca {
    #[pymodule_export]
    use super::cluster::{Share, check_sample, chunk_products};
    #[pymodule_export]
    use super::distributed::{
        choose_span, entry_moments, landmark_sample, median_gamma, median_sample, merge_sums,
        solve_sums, sum_rows,
    };
    #[pymodule_export]
    use super::model::{Model, from_bytes, load};
    #[pymodule_export]
    use super::{formula::formula, migration::with_training_rows, params::kernels};
    #[pymodule_export]
    use super::{obey_omp_num_threads, parallel_seconds, set_openmp_places, simd_levels};
}

#[pyfunction]
fn obey_omp_num_threads(obey: bool) {
    OBEYS_ENVIRONMENT.store(obey, Ordering::Relaxed);
}

#[pyfunction]
fn set_openmp_places(places: Vec<Vec<usize>>) {
    OPENMP_PLACES.get_or_init(|| places);
}

/// The time so far in parallel regions.
#[pyfunction]
fn parallel_seconds() -> f64 {
    crate::parallel::SHARED_NANOSECONDS.load(Ordering::Relaxed) as f64 / 1e9
}

/// The values of `KPCA_SIMD` that this CPU can run.
#[pyfunction]
fn simd_levels() -> Vec<&'static str> {
    crate::simd::simd_levels().into_iter().map(|(name, _)| name).collect()
}

/// For threadpoolctl, which finds it by name.
#[unsafe(no_mangle)]
extern "C" fn kpca_get_num_threads() -> c_int {
    allowed_threads().try_into().unwrap_or(c_int::MAX)
}

/// For threadpoolctl, which finds it by name.
#[unsafe(no_mangle)]
extern "C" fn kpca_set_num_threads(threads: c_int) {
    limit_threads(threads.try_into().unwrap_or(0));
}
