//! What a fit has to say: how it ran, and its warnings.

use std::fmt;

use crate::accuracy::Precision;
use crate::kernel::{Gamma, KernelType, Map};
use crate::plan::Route;

/// How a fit found its components.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Report {
    /// The route that gave the answer.
    pub route: Route,
    /// Its arithmetic.
    pub precision: Precision,
    /// The passes over the kernel matrix, including those of routes that were given up.
    pub passes: usize,
    /// A bound on the largest ‖Kc·v − λv‖/λ, over the components that are not null.
    pub residual: f64,
}

/// Something about a successful fit that its user should know. It displays as a full message.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Warning {
    /// The kernel is not positive semidefinite on this data; this is the lowest eigenvalue asked for.
    NegativeEigenvalue(f64),
    /// With this γ, a typical row is similar only to itself.
    GammaTooLarge(f64),
    /// With this γ, the sigmoid kernel is nearly 1 for every pair of rows.
    Saturated(f64),
    /// This share of the variance, nearly all of it, lies outside the landmarks' span.
    PoorApproximation(f64),
    /// All the components together explain only this share, which is less than was asked for.
    ShareNotReached(f64),
    /// So many of the principal coordinates that were asked for have no positive eigenvalue.
    EmptyAxes(usize),
    /// This share of the latest batch's variance lies outside the landmarks' span.
    OutsideSpan(f64),
    /// The first batch had only this many rows to take landmarks from.
    FewLandmarks(usize),
}

impl Warning {
    /// Whether the kernel is of no use at the data's scale, from a typical row's mean value.
    pub(crate) fn of_scale(
        asked: KernelType,
        map: Map,
        mean_value: f64,
        n_samples: f64,
    ) -> Option<Self> {
        let least_neighbours = match asked.gamma() {
            // The default γ assumes standardised rows. A few of those have less than one neighbour.
            Some(Gamma::Auto) => (0.005 * n_samples).min(1.0),
            // Whoever chose γ may want a narrow kernel, but not the identity.
            _ => 1e-4,
        };
        match map {
            Map::Decay { gamma } | Map::Matern { gamma, .. } => (mean_value * n_samples
                < 1.0 + least_neighbours)
                .then_some(Self::GammaTooLarge(gamma)),
            // On centred rows, γ·x·y is about 0.
            Map::Tanh { gamma, coef0 } => {
                (mean_value > (coef0.max(0.0) + 3.0).tanh()).then_some(Self::Saturated(gamma))
            }
            Map::Identity | Map::Power { .. } | Map::HalfSquare { .. } => None,
        }
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NegativeEigenvalue(value) => write!(
                f,
                "the kernel is not positive semidefinite on this data: it has negative eigenvalues \
                 down to {value:.3e}, whose components are zero columns or left out"
            ),
            Self::GammaTooLarge(gamma) => write!(
                f,
                "gamma={gamma:.3e} is too large for the data's scale: most rows are similar only to \
                 themselves, so the components mean little; standardise the data or use gamma=\"median\""
            ),
            Self::Saturated(gamma) => write!(
                f,
                "gamma={gamma:.3e} is too large for the data's scale: the sigmoid is nearly 1 for \
                 every pair, so the components mean little; standardise the data or lower gamma"
            ),
            Self::PoorApproximation(share) => write!(
                f,
                "{:.0}% of the variance lies outside the landmarks' span, so the components mean \
                 little; standardise the data, lower gamma or raise n_landmarks",
                100.0 * share
            ),
            Self::ShareNotReached(share) => write!(
                f,
                "all the components within the landmarks' span explain a share of only {share:.3}; \
                 raise n_landmarks, or ask for less than that"
            ),
            Self::EmptyAxes(count) => write!(
                f,
                "{count} of the axes that were asked for have no positive eigenvalue, so their \
                 coordinates are zeros; ask for fewer"
            ),
            Self::OutsideSpan(share) => write!(
                f,
                "{:.0}% of this batch's variance lies outside the landmarks' span, far more than \
                 before; if the stream is sorted or drifts, shuffle it or give landmarks drawn from all of it",
                100.0 * share
            ),
            Self::FewLandmarks(count) => write!(
                f,
                "the first batch has only {count} rows, fewer than n_landmarks, and they stay the \
                 only landmarks; start with a larger batch or give landmarks"
            ),
        }
    }
}
