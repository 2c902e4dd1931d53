//! When Lanczos tests for convergence, and when it gives way to a direct route. Both follow from
//! a forecast of when its residuals will meet their bounds.

use crate::eigen::Components;
use crate::eigen::lanczos::Pace;
use crate::prices::{self, FLAT_SPECTRUM_RISK, PassCost};

pub struct PricedPace {
    n: usize,
    /// The pairs that are certainly wanted, and the most that may be.
    counts: (usize, usize),
    cost: PassCost,
    /// The price of another way to the answer.
    rival: f64,
    room: usize,
    spent: f64,
    run: Run,
}

#[derive(Default)]
struct Run {
    block: usize,
    capacity: usize,
    pass: usize,
    next_test: usize,
    /// The last test's pass, and the passes that a typical spectrum would have needed from there.
    last: Option<(usize, f64)>,
}

impl PricedPace {
    pub fn new(
        n: usize,
        wanted: Components,
        max_pairs: usize,
        cost: PassCost,
        rival: f64,
        room: usize,
    ) -> Self {
        let least = if let Components::Count(count) = wanted { count } else { 0 };
        Self { n, counts: (least, max_pairs), cost, rival, room, spent: 0.0, run: Run::default() }
    }

    /// Counting half of the work done bounds the loss where the forecasts are too hopeful.
    fn is_outdone(&self, ahead: f64) -> bool {
        self.spent / 2.0 + ahead > self.rival
    }

    fn test_in_passes(&self, size: usize) -> f64 {
        prices::dense_eigen(size, self.counts.0) / self.cost.step(self.n, size, self.run.block)
    }
}

impl Pace for PricedPace {
    fn sizes(&self) -> (usize, usize) {
        (self.cost.block(self.n, self.counts.1), self.room)
    }

    fn begins(&mut self, block: usize, capacity: usize) -> bool {
        // A test can cost many passes, so tests are put off until they are likely to succeed.
        let next_test = self.counts.0.div_ceil(block) + 4;
        self.run = Run { block, capacity, next_test, ..Run::default() };
        self.spent == 0.0 || !self.is_outdone(self.cost.lanczos_with(self.n, self.counts.1, block))
    }

    fn is_test_due(&mut self, size: usize) -> bool {
        self.run.pass += 1;
        self.spent += self.cost.step(self.n, size, self.run.block);
        self.run.pass >= self.run.next_test || self.test_in_passes(size) <= 0.02
    }

    fn goes_on(&mut self, size: usize, values: &[f64], residuals: &[f64], bounds: &[f64]) -> bool {
        let Run { block, capacity, pass, .. } = self.run;
        self.spent += prices::dense_eigen(size, self.counts.0);
        if values.is_empty() {
            self.run.next_test = pass + size / (2 * block);
            return size <= 2 * self.counts.1 + 4 * block;
        }
        let typical = typical_passes(residuals, bounds, block);
        let slowness = match self.run.last.replace((pass, typical)) {
            None => flatness(values),
            // Convergence quickens as the iteration goes on.
            Some((then, before)) => {
                ((pass - then) as f64 / (before - typical).max(0.0)).clamp(1.0, 16.0).powf(0.6)
            }
        };
        let (to_go, test) = (slowness * typical, self.test_in_passes(size));
        // The dearer a test, the better it is to come late.
        let wait = if test < 0.5 { 0.6 * to_go + 0.3 } else { to_go + 0.5 * test.sqrt() };
        self.run.next_test = pass + wait.ceil() as usize;
        let end = capacity.min(size + to_go as usize * block);
        let steps = to_go * self.cost.step(self.n, size.midpoint(end), block);
        // An early forecast is the least sure, and an early retreat the cheapest.
        !self.is_outdone(if 2 * size < end {
            FLAT_SPECTRUM_RISK * (steps + prices::ritz(end, values.len()))
        } else {
            steps + prices::dense_eigen(end, values.len())
        })
    }
}

/// On spectra of images and clusters, a vector of a block gains all residuals together about 3.6
/// digits, and the slowest one converges at 1.15 digits a pass.
fn typical_passes(residuals: &[f64], bounds: &[f64], block: usize) -> f64 {
    let lacking = residuals
        .iter()
        .zip(bounds)
        .map(|(residual, bound)| (residual / bound).log10().clamp(0.0, 16.0));
    let (all, worst) = lacking
        .filter(|digits| !digits.is_nan())
        .fold((0.0, 0.0), |(all, worst), digits| (all + digits, digits.max(worst)));
    (all - worst) / (3.6 * block as f64) + worst / 1.15
}

/// How many times longer than typical a spectrum takes. Typical eigenvalues halve as their index
/// doubles; those of noise and of text fall by a tenth, and take 2.4 times as long.
fn flatness(values: &[f64]) -> f64 {
    let (earlier, later) = (values[values.len() / 4], values[values.len() / 2]);
    if values.len() < 8 || later <= 0.0 {
        return 1.0;
    }
    1.0 + 4.0 * (later / earlier - 0.55).max(0.0)
}

/// The prices of the dense solver and of Lanczos on a covariance of this order.
fn covariance_prices(order: usize, wanted: Components) -> (f64, f64) {
    let Components::Count(count) = wanted else {
        return (prices::dense_eigen(order, order), f64::INFINITY);
    };
    let (pass, count) = (PassCost::tiles(order, 0.0, 1.0), count.min(order));
    (prices::dense_eigen(order, count), FLAT_SPECTRUM_RISK * pass.lanczos(order, count))
}

pub fn covariance_price(order: usize, wanted: Components) -> f64 {
    let (direct, iterative) = covariance_prices(order, wanted);
    direct.min(iterative)
}

/// The pace of Lanczos for `count` pairs of a covariance, if that is the cheaper solver.
pub fn covariance_pace(order: usize, count: usize) -> Option<PricedPace> {
    let wanted = Components::Count(count);
    let ((direct, iterative), pass) =
        (covariance_prices(order, wanted), PassCost::tiles(order, 0.0, 1.0));
    (iterative < direct).then(|| PricedPace::new(order, wanted, count, pass, direct, order))
}
