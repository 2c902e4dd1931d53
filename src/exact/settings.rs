//! An exact fit's own settings, and the job that they make of a source.

use std::sync::Arc;

use super::cluster::Cluster;
use crate::accuracy::Precision;
use crate::data::Rows;
use crate::eigen::Components;
use crate::error::Result;
use crate::kernel::Spectrum;
use crate::memory::{Memory, SMALL_JOB};
use crate::parallel::Context;
use crate::plan::{EigenSolver, Job, Linear, Route, Step, tile_bytes};
use crate::prices::{FETCHED_ENTRY, GIVEN_ENTRY, RowCost};
use crate::settings::Settings;
use crate::source::Source;

/// The share of memory that kernel values may take by default.
const CACHE_SHARE: f64 = 0.25;

/// The settings that only [`KernelPCA`](crate::KernelPCA) has.
#[derive(Clone, Debug, Default)]
pub struct Exact {
    pub(crate) solver: EigenSolver,
    pub(crate) tolerance: f64,
    pub(crate) max_iterations: Option<usize>,
    pub(crate) cache_megabytes: Option<f64>,
    pub(crate) remove_zero_eig: bool,
    /// The one route to take, for tests. Not saved.
    pub(crate) forced: Option<Step>,
    /// Set by Python for one fit. A precomputed matrix then lies there, and the input has only its shape.
    pub(crate) cluster: Option<Arc<dyn Cluster>>,
}

impl Exact {
    pub(super) fn job(
        &self,
        context: &Context,
        settings: &Settings,
        source: &Source<'_>,
        input: &Rows<'_>,
    ) -> Result<Job> {
        let n = source.shape().0;
        let (cost, linear, copy_bytes) = match source {
            Source::Rows(kernel, rows) => {
                let linear = Linear { n_features: rows.width(), width: kernel.input.width() };
                (kernel.cost(rows)?, kernel.function.is_linear().then_some(linear), rows.bytes())
            }
            Source::Matrix(..) => {
                let is_fetched = self.cluster.is_some() || self.cache_megabytes == Some(0.0);
                let entry = if is_fetched { FETCHED_ENTRY } else { GIVEN_ENTRY };
                (RowCost { entry, ..RowCost::default() }, None, 0.0)
            }
        };
        // Tall rows of a linear kernel need no tiles.
        let is_tall =
            self.solver == EigenSolver::Auto && linear.is_some_and(|linear| linear.width < n / 8);
        let is_small = SMALL_JOB
            >= if is_tall { n as f64 * cost.bytes } else { tile_bytes(n, Precision::Double) };
        let Memory { total, available } = if is_small {
            Memory { total: f64::INFINITY, available: f64::INFINITY }
        } else {
            Memory::measure()
        };
        let job = Job {
            n,
            wanted: settings.components,
            solver: self.solver,
            max_iterations: self.max_iterations,
            cost,
            linear,
            can_factor: source.kind().spectrum() == Spectrum::Semidefinite,
            // A share is then one of the positive eigenvalues' sum.
            needs_spectrum: source.kind().spectrum() != Spectrum::Semidefinite
                && matches!(settings.components, Components::VarianceShare(_)),
            is_single: input.is_single(),
            threads: context.threads_for(f64::INFINITY),
            copy_bytes,
            cache_bytes: self.cache_bytes(total),
            total_bytes: total,
            free_bytes: available,
            forced: self.forced,
            workers: None,
        };
        Ok(match (self.cluster.as_ref().map(|cluster| cluster.workers()), source) {
            (None, _) => job,
            (Some(workers), Source::Rows(..)) => job.on(workers),
            (Some(workers), Source::Matrix(..)) => {
                // The matrix is not here for a direct route, and the chunks' products are float64.
                let route = if self.solver == EigenSolver::PowerIteration {
                    Route::Power
                } else {
                    Route::Lanczos
                };
                Job { forced: Some(Step { route, precision: Precision::Double }), ..job }
                    .on(workers)
            }
        })
    }

    /// The bytes of kernel values to keep, on a machine of so many.
    pub(crate) fn cache_bytes(&self, total: f64) -> f64 {
        self.cache_megabytes.map_or(CACHE_SHARE * total, |size| size * f64::from(1 << 20))
    }

    /// How many of `wanted` bytes may hold kernel values now, beside `working` bytes yet to come.
    pub(crate) fn room(&self, working: f64, wanted: f64) -> f64 {
        /// Leaves a little for estimates that fall short.
        const MOST: f64 = 0.9;
        if working + wanted <= SMALL_JOB {
            return wanted;
        }
        let available = Memory::measure().available;
        let share = if self.cache_megabytes.is_some() { MOST } else { CACHE_SHARE };
        wanted.min(share * available).min(MOST * (available - 2.0 * working)).max(0.0)
    }
}
