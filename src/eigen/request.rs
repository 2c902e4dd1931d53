//! How many eigenpairs are wanted, and how accurately.

use serde::{Deserialize, Serialize};

use crate::accuracy::{NULL_SHARE, RESOLVED_SHARE, Scale, radius};

/// How many components to keep.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Components {
    /// This many.
    Count(usize),
    /// The fewest that explain this share of the variance, which is between 0 and 1.
    VarianceShare(f64),
    /// All those with a positive eigenvalue.
    All,
}

impl Components {
    /// How many of the leading eigenvalues that is; `None` if it takes more than these.
    pub(crate) fn count(self, leading: &[f64], scale: Scale) -> Option<usize> {
        match self {
            Self::Count(count) => (count <= leading.len()).then_some(count),
            Self::All => None,
            Self::VarianceShare(share) => {
                let mut missing = share * scale.trace - scale.null_bound(leading);
                let last = leading.iter().position(|value| {
                    missing -= value;
                    missing <= 0.0
                });
                last.map(|index| index + 1)
            }
        }
    }

    /// [`Self::count`], when all the eigenvalues that are not null are known.
    pub(crate) fn count_of_all(self, spectrum: &[f64], scale: Scale) -> usize {
        let bound = scale.null_bound(spectrum);
        let positive = spectrum.iter().take_while(|&&value| value > bound).count();
        match self {
            Self::Count(count) => count,
            Self::All => positive,
            Self::VarianceShare(_) => {
                let trace = scale.trace.max(spectrum[..positive].iter().sum());
                self.count(spectrum, Scale { trace, ..scale }).unwrap_or(positive.max(1))
            }
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub wanted: Components,
    /// The most pairs that an iterative solver makes room for.
    pub max_pairs: usize,
    /// The relative residual; 0 for full accuracy.
    pub tolerance: f64,
    pub max_iterations: Option<usize>,
    pub seed: u64,
}

impl Request {
    /// The residual at which each of the first `count` Ritz values of an operator has converged.
    pub fn residual_bounds(
        &self,
        ritz_values: &[f64],
        count: usize,
        scale: Scale,
        order: usize,
    ) -> Vec<f64> {
        let relative = if self.tolerance > 0.0 { self.tolerance } else { scale.full_accuracy() };
        let (largest, noise) = (ritz_values[0].abs(), scale.noise(radius(ritz_values)));
        let first_unwanted = ritz_values.get(count).copied().unwrap_or(ritz_values[count - 1]);
        let bound = |&value: &f64| {
            // In a tight cluster a slightly larger eigenvalue can hide, showing in a residual
            // only by its 1/√n share of the start vectors.
            let is_clustered = value - first_unwanted < 1e3 * relative * value.abs();
            let margin = if is_clustered { (order as f64).sqrt() } else { 1.0 };
            let is_resolved = value.abs() > RESOLVED_SHARE * largest;
            let floor = if is_resolved { 0.0 } else { 0.1 * NULL_SHARE * largest };
            relative * value.abs() / margin + floor.max(noise / 4.0)
        };
        ritz_values[..count].iter().map(bound).collect()
    }
}

/// The passes still to come, if the residuals keep gaining digits at their rate so far.
pub fn passes_ahead(passes: usize, values: &[f64], residuals: &[f64], bounds: &[f64]) -> f64 {
    let digits = |from: &[f64], to: &[f64]| {
        from.iter()
            .zip(to)
            .map(|(a, b)| (a.abs() / b).log10().clamp(0.0, 16.0))
            .filter(|x| !x.is_nan())
            .sum::<f64>()
    };
    1.0 + passes as f64 * digits(residuals, bounds)
        / digits(values, residuals).max(residuals.len() as f64)
}
