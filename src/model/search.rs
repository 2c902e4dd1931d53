//! Each row's climb to a fixed point, with Anderson acceleration and a guard against overshooting.

use std::collections::VecDeque;

use ndarray::ArrayView2;

use crate::data::Rows;
use crate::error::Result;
use crate::linalg::{add_scaled, dot, norm, scale};

/// A search ends within about this many widths of its fixed point.
const TOLERANCE: f64 = 1e-6;
/// Most searches take under 20 steps; this bounds those that creep along a ridge.
const MAX_STEPS: usize = 500;
/// The earlier steps that shape the next. More than three save nothing.
pub const MEMORY: usize = 3;
/// The longest extrapolation, in plain steps.
const REACH: f64 = 5.0;
/// Steps longer than this many kernel widths are still choosing among the maxima.
const NEAR: f64 = 0.1;

/// Iterates each search until it settles. `step` takes the open searches' indices and trial points,
/// and gives for each its objective and the point that the map takes it to.
/// A search whose objective is never positive stays at its start.
pub fn climb(
    mut searches: Vec<Search>,
    step: impl Fn(&[usize], &Rows<'_>) -> Result<Vec<(f64, Vec<f64>)>>,
) -> Result<Vec<Search>> {
    let mut open: Vec<usize> = (0..searches.len()).collect();
    for _ in 0..MAX_STEPS {
        if open.is_empty() {
            break;
        }
        let trials = open.iter().map(|&j| &searches[j].trial[..]).collect::<Vec<_>>().concat();
        let trials = ArrayView2::from_shape((open.len(), trials.len() / open.len()), &trials)
            .expect("each trial is a row");
        let steps = open.iter().zip(step(&open, &Rows::Double(trials.into()))?);
        open = steps.filter_map(|(&j, step)| searches[j].advance(step).then_some(j)).collect();
    }
    Ok(searches)
}

pub struct Search {
    /// The distance over which the objective changes, such as the kernel width 1/√γ.
    width: f64,
    /// The point to try next; the answer, once the search has settled.
    pub trial: Vec<f64>,
    /// The best point so far, and its objective.
    best: Vec<f64>,
    pub objective: f64,
    /// The length of the last step that succeeded.
    stride: f64,
    /// The newest first.
    history: VecDeque<Step>,
}

/// The fixed-point map's value at a point, and how far that is from the point.
struct Step {
    image: Vec<f64>,
    change: Vec<f64>,
}

fn difference(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a - b).collect()
}

impl Search {
    pub fn at(start: Vec<f64>, width: f64) -> Self {
        Self {
            width,
            trial: start.clone(),
            best: start,
            objective: 0.0,
            stride: 0.0,
            history: VecDeque::new(),
        }
    }

    /// Takes in the objective and the image of the trial point. False once it has settled.
    fn advance(&mut self, (objective, image): (f64, Vec<f64>)) -> bool {
        // Negative weights can make a step overshoot; it is then halved.
        let is_better = objective > self.objective * (1.0 - 1e-12) && norm(&image).is_finite();
        let distance = if is_better { self.accept(objective, image) } else { self.retreat() };
        distance > TOLERANCE
    }

    /// Moves to the trial point, which the map takes to `image`.
    /// Returns about how many widths the next trial is from the fixed point.
    fn accept(&mut self, objective: f64, image: Vec<f64>) -> f64 {
        let step = Step { change: difference(&image, &self.trial), image };
        let mut next = self.extrapolation(&step);
        // Extrapolation is drawn to saddles too. Near one, steps grow or the jump points back.
        let length = norm(&step.change);
        let is_growing = self.history.front().is_some_and(|last| norm(&last.change) < length);
        if is_growing
            || length > NEAR * self.width
            || dot(&next, &step.change) < -0.5 * length * length
        {
            next.fill(0.0);
            self.history.clear();
        }
        add_scaled(&mut next, 1.0, &step.image);
        self.history.push_front(step);
        self.history.truncate(MEMORY);
        (self.objective, self.best) = (objective, std::mem::replace(&mut self.trial, next));
        let earlier =
            std::mem::replace(&mut self.stride, norm(&difference(&self.trial, &self.best)));
        // Steps that shrink quickly leave less to go than the last one.
        self.stride / self.width * (2.0 * self.stride / earlier).min(1.0)
    }

    /// Halves a step that made things worse, and returns its length in widths.
    fn retreat(&mut self) -> f64 {
        self.history.clear();
        self.stride = 0.0;
        self.trial
            .iter_mut()
            .zip(&self.best)
            .for_each(|(trial, &best)| *trial = trial.midpoint(best));
        norm(&difference(&self.trial, &self.best)) / self.width
    }

    /// The way from `step.image` to the mix of recent images whose mixed change is least.
    fn extrapolation(&self, step: &Step) -> Vec<f64> {
        let mut jump = vec![0.0; step.image.len()];
        let mut secants: Vec<Step> = Vec::new();
        for earlier in &self.history {
            let mut change = difference(&earlier.change, &step.change);
            let (mut image, whole) = (difference(&earlier.image, &step.image), norm(&change));
            for secant in &secants {
                let overlap = dot(&secant.change, &change);
                add_scaled(&mut change, -overlap, &secant.change);
                add_scaled(&mut image, -overlap, &secant.image);
            }
            let length = norm(&change);
            if length > (1e-3 * whole).max(f64::MIN_POSITIVE) {
                scale(&mut change, length.recip());
                scale(&mut image, length.recip());
                add_scaled(&mut jump, -dot(&change, &step.change), &image);
                secants.push(Step { image, change });
            }
        }
        let share = REACH * norm(&step.change) / norm(&jump);
        scale(&mut jump, share.min(1.0));
        jump
    }
}
