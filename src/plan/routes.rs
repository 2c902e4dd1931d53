//! Each route's price and memory, and the order in which a job tries them.

use super::job::{EigenSolver, Job, Route, Step, Workers, tile_bytes};
use super::pace::{PricedPace, covariance_price};
use crate::accuracy::Precision;
use crate::eigen::Components;
use crate::prices::{self, FLAT_SPECTRUM_PASSES, FLAT_SPECTRUM_RISK, PassCost};
use crate::tuning::COPY_FLOPS;

/// The count by which routes are priced while a variance share leaves the real one open.
const TYPICAL_COUNT: usize = 32;

impl Job {
    /// Each step is tried until one solves the job. The last is always a direct route.
    pub fn plan(&self) -> Vec<Step> {
        let step = |route, precision| Step { route, precision };
        let factor = step(Route::Factor, Precision::Double);
        if let Some(forced) = self.forced {
            return (forced.route == Route::Davidson)
                .then_some(factor)
                .into_iter()
                .chain([forced])
                .collect();
        }
        // Power iteration carries rounding errors through thousands of steps, so it needs float64.
        let single = self.is_single && self.solver != EigenSolver::PowerIteration;
        let mut steps = Vec::from_iter(self.tries_factor().then_some(factor));
        for precision in single.then_some(Precision::Single).into_iter().chain([Precision::Double])
        {
            let Some(route) = self.iteration(precision) else {
                break;
            };
            // A sparse column's sum takes its terms one by one, and gains no speed from float32.
            let is_sparse = self.linear.is_some_and(|linear| linear.width > linear.n_features);
            if !(route.is_on_rows() && is_sparse && precision == Precision::Single) {
                steps.extend(self.tries_factor().then_some(step(Route::Davidson, precision)));
                steps.push(step(route, precision));
            }
        }
        steps.push(step(self.direct().0, Precision::Double));
        steps
    }

    /// The number of pairs that prices assume.
    pub fn count(&self) -> usize {
        match self.wanted {
            Components::Count(count) => count,
            Components::VarianceShare(_) => TYPICAL_COUNT.min(self.n),
            Components::All => self.n,
        }
    }

    /// Whether an iteration may hand over to the direct route.
    pub fn may_retreat(&self) -> bool {
        // There scikit-learn's `auto` is dense, so programs set `max_iter` to no effect.
        let is_unbounded = self.max_iterations.is_none() || self.n <= 200 || self.count() >= 10;
        let is_free = self.solver == EigenSolver::Auto && self.forced.is_none();
        is_free && is_unbounded && self.direct().1.is_finite()
    }

    /// The cheapest route that needs no iteration over the rows, and its price.
    pub(super) fn direct(&self) -> (Route, f64) {
        let (n, count) = (self.n as f64, self.count());
        let mut dense = self.entries_price() + n * n * 2.0 * COPY_FLOPS;
        dense += prices::dense_eigen(self.n, count);
        if self.bytes(Step { route: Route::Dense, precision: Precision::Double }) > self.total_bytes
        {
            dense = f64::INFINITY;
        }
        let is_free = self.solver == EigenSolver::Auto || self.wanted == Components::All;
        let d = self.linear.map(|linear| linear.n_features).filter(|&d| is_free && d < self.n);
        let covariance = d.map_or(f64::INFINITY, |d| {
            let projection = self.cost.axis * count.min(d) as f64;
            n * (self.cost.scatter + projection) + covariance_price(d, self.wanted)
        });
        if covariance < dense { (Route::Covariance, covariance) } else { (Route::Dense, dense) }
    }

    /// The cheapest iteration that the solver allows; `None` if the direct route is better.
    pub(super) fn iteration(&self, precision: Precision) -> Option<Route> {
        let [on_tiles, on_rows] = match self.solver {
            _ if self.wanted == Components::All || self.needs_spectrum => return None,
            EigenSolver::Dense => return None,
            EigenSolver::Auto | EigenSolver::Lanczos => [Route::Lanczos, Route::LanczosOnRows],
            EigenSolver::PowerIteration => [Route::Power, Route::PowerOnRows],
        };
        let tiles = self.tiles_price(precision, self.count());
        let rows =
            self.rows_pass().map_or(f64::INFINITY, |pass| pass.lanczos(self.n, self.count()));
        // The first pass is at no risk from a flat spectrum.
        let at_risk = |price: f64, certain: f64| certain + FLAT_SPECTRUM_RISK * (price - certain);
        let is_outdone =
            at_risk(tiles, self.entries_price()).min(at_risk(rows, 0.0)) > self.direct().1;
        // Nearly all the price of passes over rows grows with their number; that of tiles does not.
        let route = if FLAT_SPECTRUM_PASSES * rows < tiles { on_rows } else { on_tiles };
        (self.solver != EigenSolver::Auto || !is_outdone).then_some(route)
    }

    /// Making each entry of the lower triangle once.
    fn entries_price(&self) -> f64 {
        (self.n as f64).powi(2) / 2.0 * self.cost.entry
    }

    /// The direct route's price after this step, whose kept tiles the dense route takes over.
    fn rival(&self, step: Step) -> f64 {
        let (route, price) = self.direct();
        let is_heir = route == Route::Dense
            && !step.route.is_on_rows()
            && step.precision == Precision::Double
            && self.workers.is_none();
        let kept = (self.cache_bytes / tile_bytes(self.n, step.precision)).min(1.0);
        if is_heir { price - kept * self.entries_price() } else { price }
    }

    fn rows_pass(&self) -> Option<PassCost> {
        self.linear.map(|linear| PassCost::rows(self.n, linear.width, self.cost))
    }

    /// A pass after the first, when so many bytes of tiles are kept.
    pub(super) fn tiles_pass(&self, precision: Precision, cache_bytes: f64) -> PassCost {
        let kept = (cache_bytes / tile_bytes(self.n, precision)).min(1.0);
        let pass = PassCost::tiles(self.n, self.cost.entry, kept);
        self.workers.map_or(pass, |workers| pass.shared_out(self.n, workers.count, workers.threads))
    }

    /// The same job on these workers, if its passes outweigh the cost of sending them there.
    pub fn on(self, workers: Workers) -> Self {
        let shared = Self { workers: Some(workers), cache_bytes: workers.cache_bytes, ..self };
        let [local, remote] =
            [self, shared].map(|job| job.tiles_pass(Precision::Double, 0.0).of(self.count()));
        if self.forced.is_some() || remote < 1.5 * local { shared } else { self }
    }

    /// Lanczos over tiles, for `count` pairs.
    pub(super) fn tiles_price(&self, precision: Precision, count: usize) -> f64 {
        let kept = self.cache_bytes.min(tile_bytes(self.n, precision));
        self.entries_price()
            + prices::keeping(kept)
            + self.tiles_pass(precision, self.cache_bytes).lanczos(self.n, count)
    }

    fn pass(&self, step: Step) -> PassCost {
        let on_rows = self.rows_pass().filter(|_| step.route.is_on_rows());
        on_rows.unwrap_or_else(|| self.tiles_pass(step.precision, self.cache_bytes))
    }

    /// The most pairs to iterate for: as many as are asked, or as many as memory holds
    /// and, under `auto`, as Lanczos finds for less than the direct route would take.
    pub fn max_pairs(&self, step: Step) -> usize {
        if let Components::Count(count) = self.wanted {
            return count;
        }
        let (pass, n) = (self.pass(step), self.n);
        let limit = if self.solver == EigenSolver::Auto { self.rival(step) } else { f64::INFINITY };
        let mut counts =
            std::iter::successors(Some(n), |&count| (count > 1).then_some(4 * count / 5));
        let is_affordable = |&count: &usize| {
            self.basis_bytes(n.min(8 * count)) <= self.free_bytes / 2.0
                && pass.lanczos(n, count) <= limit
        };
        counts.find(is_affordable).unwrap_or(1)
    }

    pub fn pace(&self, step: Step) -> PricedPace {
        let rival = if self.may_retreat() { self.rival(step) } else { f64::INFINITY };
        let room = (self.free_bytes / 3.0 / self.basis_bytes(1)) as usize;
        PricedPace::new(self.n, self.wanted, self.max_pairs(step), self.pass(step), rival, room)
    }

    /// A basis of so many vectors, with the matrices of its Rayleigh-Ritz step.
    fn basis_bytes(&self, vectors: usize) -> f64 {
        8.0 * vectors as f64 * (self.n as f64 + 2.0 * vectors as f64)
    }

    /// The memory that a step takes at its peak, apart from tiles and factors, which fit themselves
    /// to what is left.
    pub fn bytes(&self, step: Step) -> f64 {
        let (n, d) = (self.n as f64, self.linear.map_or(usize::MAX, |linear| linear.n_features));
        let count = if self.wanted == Components::All { self.n.min(d) } else { self.count() };
        let packed =
            n * self.cost.bytes * if step.precision == Precision::Single { 0.5 } else { 1.0 };
        let solving = match step.route {
            Route::Covariance => 8.0 * (self.threads + 2) as f64 * (d as f64).powi(2),
            Route::Dense => packed + 8.0 * n * (n + count as f64),
            // Their rank is not known yet.
            Route::Factor | Route::Nystrom if self.wanted == Components::All => return packed,
            _ => {
                let block = self.pass(step).block(self.n, count);
                let vectors = prices::lanczos_vectors(self.n, count, block);
                let working = 2 * count + (self.threads + 4) * block;
                packed + self.basis_bytes(vectors) + 8.0 * n * working as f64
            }
        };
        // The vectors, the model's copy of them, and the scores.
        solving.max(self.copy_bytes + 8.0 * n * (2 * count + 2) as f64)
    }
}
