//! The extension module `kpca._kpca`: arrays in, arrays out, errors mapped.
//! Nothing outside this directory names PyO3.

mod arrays;
mod call;
mod distributed;
mod model;
mod params;

use std::ffi::c_int;
use std::sync::atomic::Ordering;

use pyo3::prelude::*;

use crate::parallel::{THREAD_LIMIT, allowed_threads};

#[pymodule]
mod _kpca {
    #[pymodule_export]
    use super::distributed::{
        choose_span, landmark_sample, median_gamma, median_sample, merge_sums, solve_sums, sum_rows,
    };
    #[pymodule_export]
    use super::model::{Model, from_bytes, load};
}

/// For threadpoolctl, which finds it by name.
#[unsafe(no_mangle)]
extern "C" fn kpca_get_num_threads() -> c_int {
    allowed_threads().try_into().unwrap_or(c_int::MAX)
}

/// For threadpoolctl, which finds it by name.
#[unsafe(no_mangle)]
extern "C" fn kpca_set_num_threads(threads: c_int) {
    THREAD_LIMIT.store(threads.try_into().unwrap_or(0), Ordering::Relaxed);
}
