//! How far to grow a low-rank factor, and whether to start a Davidson iteration from it.

use super::job::{EigenSolver, Job, Route, tile_bytes};
use crate::accuracy::{Precision, SINGLE_SHARE};
use crate::eigen::Components;
use crate::prices;

/// The share of its rival's price that a factor gets where a warm start is likely to pay.
/// Times are flat from 0.035 to 0.07, and a fifth longer at 0.14.
const WARM_START_SHARE: f64 = 0.05;
/// The share that each digit of accuracy, after the first two, earns it in any case.
const SHARE_PER_DIGIT: f64 = 0.05;
/// The share of a direct route's price that it gets before it shows any digit.
const TRIAL_SHARE: f64 = 0.015;

#[derive(Clone, Copy)]
pub struct WarmStart {
    /// The number of start vectors.
    pub block: usize,
    pub precision: Precision,
    /// The bytes of tiles to keep.
    pub cache_bytes: f64,
    pub passes: f64,
}

/// A vector holds twice as many float32 values.
fn rate(precision: Precision) -> f64 {
    if precision == Precision::Double { 1.0 } else { 0.5 }
}

impl Job {
    fn first_precision(&self) -> Precision {
        if self.is_single { Precision::Single } else { Precision::Double }
    }

    pub(super) fn tries_factor(&self) -> bool {
        let is_free = self.solver == EigenSolver::Auto || self.wanted == Components::All;
        let suits = is_free && self.can_factor && self.linear.is_none();
        suits && self.factor_rank(5.0) >= self.least_rank()
    }

    /// Whether an iteration follows a factor that is not exact.
    pub fn starts_from_factor(&self) -> bool {
        self.forced.is_some() || self.iteration(self.first_precision()).is_some()
    }

    /// A factor of lower rank is of use only if it is exact.
    pub fn least_rank(&self) -> usize {
        if self.wanted == Components::All { 64 } else { 2 * self.count() + 64 }
    }

    /// The rank that a factor earns by holding so many digits of the trace.
    pub fn factor_rank(&self, digits: f64) -> usize {
        if let Some(forced) = self.forced {
            return self.n / if forced.route == Route::Factor { 1 } else { 4 };
        }
        let (precision, count) = (self.first_precision(), self.count());
        let price = |rank| {
            prices::cholesky(self.n, rank, self.cost.entry)
                + self.n as f64 * prices::scatter(rank)
                + prices::dense_eigen(rank, rank)
        };
        let (mut rival, mut share) = (self.direct().1, SHARE_PER_DIGIT * (digits - 2.0).max(0.0));
        if self.iteration(precision).is_none() {
            share = share.max(TRIAL_SHARE);
        } else {
            rival = rate(precision) * self.tiles_price(precision, count);
            let typical = WarmStart {
                block: count + 4,
                precision,
                cache_bytes: self.cache_bytes,
                passes: 6.0,
            };
            // On typical spectra, a lower rank than this is too rough to start from.
            let least = price(25 * count + 64) / rival;
            if least <= 3.0 * WARM_START_SHARE
                && self.cheapest(typical, count, true).1 < 0.7 * rival
            {
                share += least.max(WARM_START_SHARE);
            }
        }
        // The client grows the factor alone, while the workers wait.
        share /= self
            .workers
            .map_or(1.0, |workers| (workers.threads as f64 / self.threads as f64).max(3.0));
        // Where no other route is affordable, nothing suggests that this one is.
        let allowed = if rival.is_finite() { share * rival } else { 0.0 };
        (0..=self.n / 2).step_by(8).take_while(|&rank| price(rank) <= allowed).last().unwrap_or(0)
    }

    /// The iteration for `count` pairs from a factor with these eigenvalues, which fall short of the
    /// true ones by about `unit`. `None` where the factor is too rough, or Lanczos is cheaper.
    pub fn warm_start(
        &self,
        precision: Precision,
        values: &[f64],
        unit: f64,
        count: usize,
        trace: f64,
    ) -> Option<WarmStart> {
        let last = values[count - 1];
        // The start block takes all that may overtake the last wanted value, and some for speed.
        let needed = values.iter().position(|&value| value < last - 3.0 * unit)?;
        let leading = values.iter().take(count + 4 + count / 4);
        let block = needed.max(leading.take_while(|&&value| value > 0.6 * last).count());
        let block = block.next_multiple_of(4);
        if last < 8.0 * unit || block > 2 * count + 16 || block >= values.len() {
            return None;
        }
        // Measured: each pass shrinks the residual by about last/unit.
        let digits = if precision == Precision::Single { 5.7 } else { 9.0 };
        let passes = (digits / (1.3 * last / unit).log10() + 0.3).ceil();
        let spare = (self.cache_bytes - 8.0 * self.n as f64 * values.len() as f64).max(0.0);
        let start = WarmStart { block, precision, cache_bytes: spare, passes };
        if self.forced.is_some() {
            return Some(start);
        }
        // Float32 passes must resolve the last component well.
        let can_mix = f64::from(f32::EPSILON) * trace < SINGLE_SHARE * last;
        let (start, price) = self.cheapest(start, count, can_mix);
        (price <= rate(precision) * self.tiles_price(precision, count)).then_some(start)
    }

    /// The cheapest of `start`, the same with no tiles kept, and those in mixed precision.
    fn cheapest(&self, start: WarmStart, count: usize, can_mix: bool) -> (WarmStart, f64) {
        let is_mixed = can_mix && start.precision == Precision::Double;
        let precisions =
            [if is_mixed { Precision::Mixed } else { start.precision }, start.precision];
        let choices = precisions.into_iter().flat_map(|precision| {
            [0.0, start.cache_bytes].map(|cache_bytes| WarmStart {
                precision,
                cache_bytes,
                ..start
            })
        });
        let priced = choices.map(|start| (start, self.davidson_price(&start, count)));
        priced.min_by(|a, b| a.1.total_cmp(&b.1)).expect("there are four")
    }

    fn davidson_price(&self, start: &WarmStart, count: usize) -> f64 {
        let (precision, fresh) = (start.precision, self.tiles_pass(start.precision, 0.0));
        let kept = start.cache_bytes.min(tile_bytes(self.n, precision));
        let passes = start.passes - f64::from(precision == Precision::Mixed);
        let later =
            (passes - 1.0).max(0.0) * self.tiles_pass(precision, start.cache_bytes).of(count);
        let refinement = if precision == Precision::Mixed { fresh.of(count) } else { 0.0 };
        rate(precision) * (fresh.of(start.block) + later) + prices::keeping(kept) + refinement
    }
}
