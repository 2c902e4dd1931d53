//! One exact fit's limits, and the prices of its routes.

use super::{EigenSolver, Exact};
use crate::eigen::{Components, Eigenpairs, Request, dense, lanczos};
use crate::error::Result;
use crate::estimator::Settings;
use crate::features::Explicit;
use crate::gram::{Centring, Products, TileSource, Tiled};
use crate::kernel::Basis;
use crate::memory::{self, Memory, SMALL_JOB};
use crate::parallel::Context;
use crate::real::Real;
use crate::tuning::{COPY_FLOPS, FLAT_SPECTRUM_RISK, PassCost, dense_eigen_flops};

pub const FEWER_COMPONENTS: &str = "set n_components to a smaller number and eigen_solver to \"auto\", \
                                    which needs no n x n matrix, or use NystromKernelPCA";
/// The share of memory that kernel values may take by default.
const CACHE_SHARE: f64 = 0.25;
/// The count by which routes are priced while a variance share leaves the real one open.
const TYPICAL_COUNT: usize = 32;

pub struct Solution {
    pub pairs: Eigenpairs,
    pub centring: Centring,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Route {
    /// Decompose the whole centred kernel matrix.
    Dense,
    /// Iterate over tiles of kernel values.
    Tiles,
    /// Iterate with X·(Xᵀ·V).
    Products,
    /// Decompose the d x d covariance.
    Covariance,
}

pub struct Job<'a> {
    pub context: &'a Context,
    pub settings: &'a Settings,
    pub method: &'a Exact,
    pub request: Request,
    pub n: usize,
    /// The bytes of kernel values to plan for.
    pub budget: f64,
    total_memory: f64,
}

impl<'a> Job<'a> {
    pub fn new(context: &'a Context, settings: &'a Settings, method: &'a Exact, n: usize) -> Self {
        let is_small = Tiled::<f64>::bytes(n) <= SMALL_JOB;
        let total_memory = if is_small { f64::INFINITY } else { Memory::measure().total };
        let most = match settings.components {
            Components::Count(count) => count,
            Components::VarianceShare(_) => TYPICAL_COUNT.min(n),
            Components::All => n,
        };
        let (tolerance, max_iterations) = (method.tolerance, method.max_iterations);
        let request = Request {
            wanted: settings.components,
            most,
            tolerance,
            max_iterations,
            rival_flops: f64::INFINITY,
            seed: settings.seed,
        };
        let budget = method
            .cache_megabytes
            .map_or(CACHE_SHARE * total_memory, |megabytes| megabytes * f64::from(1 << 20));
        Self { context, settings, method, request, n, budget, total_memory }
    }

    pub fn is_auto(&self) -> bool {
        self.method.solver == EigenSolver::Auto
    }

    /// Power iteration carries rounding errors through thousands of steps, so it needs float64.
    pub fn may_use_single(&self) -> bool {
        self.method.solver != EigenSolver::PowerIteration
    }

    /// Refuses `working` bytes that do not fit. Returns how many of `wanted` more bytes may
    /// hold kernel values.
    pub fn room(&self, working: f64, wanted: f64) -> Result<f64> {
        let wanted = wanted.min(self.budget);
        if working + wanted <= SMALL_JOB {
            return Ok(wanted);
        }
        let available = Memory::measure().available;
        if working > available {
            memory::require(working, FEWER_COMPONENTS)?;
        }
        let share = if self.method.cache_megabytes.is_some() { 0.9 } else { CACHE_SHARE };
        Ok(wanted.min(share * available).min(0.9 * (available - working)).max(0.0))
    }

    fn dense_flops(&self, entry_flops: f64) -> f64 {
        if dense::bytes(self.n, self.request.most) > self.total_memory {
            return f64::INFINITY;
        }
        (self.n as f64).powi(2) * (entry_flops / 2.0 + 2.0 * COPY_FLOPS)
            + dense_eigen_flops(self.n, self.request.most)
    }

    pub fn lanczos_bytes(&self) -> f64 {
        lanczos::bytes(self.n, self.request.most)
    }

    /// The price of Lanczos over tiles, for `count` pairs.
    pub fn tiles_flops<T: Real>(&self, entry_flops: f64, count: usize) -> f64 {
        let first_pass = (self.n as f64).powi(2) / 2.0 * (entry_flops + COPY_FLOPS);
        first_pass + Tiled::<T>::price(self.n, entry_flops, self.budget).lanczos(self.n, count)
    }

    /// The most pairs to iterate for: as many as are asked, or as many as memory holds
    /// and, under `auto`, as Lanczos finds for less than the dense solver would take.
    pub fn most_pairs(&self, pass: PassCost) -> usize {
        if let Components::Count(count) = self.request.wanted {
            return count;
        }
        let room = if self.total_memory.is_finite() {
            Memory::measure().available / 2.0
        } else {
            f64::INFINITY
        };
        let limit = if self.is_auto() { self.dense_flops(0.0) } else { f64::INFINITY };
        let counts =
            std::iter::successors(Some(self.n), |&count| (count > 1).then_some(4 * count / 5));
        let mut affordable = counts.filter(|&count| {
            lanczos::bytes(self.n, count) <= room && pass.lanczos(self.n, count) <= limit
        });
        affordable.next().unwrap_or(1)
    }

    /// The cheapest route that the chosen solver allows. `basis` is given for a linear kernel.
    pub fn route<T: Real>(&self, source: &dyn TileSource<T>, linear: Option<&Basis<T>>) -> Route {
        let (direct, count) = (self.direct_route(source, linear), self.request.most);
        if self.request.wanted == Components::All || self.method.solver == EigenSolver::Dense {
            return direct.0;
        }
        let mut routes = vec![(Route::Tiles, self.tiles_flops::<T>(source.entry_flops(), count))];
        routes.extend(
            linear.map(|basis| (Route::Products, Products::price(basis).lanczos(self.n, count))),
        );
        routes.extend(self.is_auto().then_some((direct.0, direct.1 / FLAT_SPECTRUM_RISK)));
        let cheapest = routes.into_iter().min_by(|a, b| a.1.total_cmp(&b.1));
        cheapest.map_or(direct.0, |(route, _)| route)
    }

    /// The cheapest route that needs no iteration over the rows, and its price.
    pub fn direct_route<T: Real>(
        &self,
        source: &dyn TileSource<T>,
        linear: Option<&Basis<T>>,
    ) -> (Route, f64) {
        let dense = (Route::Dense, self.dense_flops(source.entry_flops()));
        let is_free = self.is_auto() || self.request.wanted == Components::All;
        let Some(d) =
            linear.map(|basis| basis.space.frame.n_features).filter(|&d| is_free && d < self.n)
        else {
            return dense;
        };
        let flops = Explicit::flops(self.n, d)
            + dense::cheapest(d, self.request.wanted).0
            + 2.0 * self.n as f64 * d as f64 * self.request.most.min(d) as f64;
        if flops < dense.1 { (Route::Covariance, flops) } else { dense }
    }
}
