//! The rules that make components the same from every solver, and what a fit has to say of them.

use std::fmt;

use crate::linalg::as_column;

/// Entries this close to the largest magnitude tie, so that rounding cannot flip a sign.
const TIE_SHARE: f64 = 1e-6;

/// The factor, 1 or −1, that makes the first of the largest-magnitude entries positive.
pub fn sign(entries: &[f64]) -> f64 {
    let threshold = (1.0 - TIE_SHARE) * as_column(entries).norm_max();
    let leader = entries.iter().find(|entry| entry.abs() >= threshold);
    if leader.is_some_and(|&entry| entry < 0.0) { -1.0 } else { 1.0 }
}

pub fn zero_null_values(eigenvalues: &mut [f64], null_bound: f64) {
    for value in eigenvalues.iter_mut().filter(|value| value.abs() <= null_bound) {
        *value = 0.0;
    }
}

/// 1/√λ, or 0 for a null or negative component, whose scores are all zero.
pub fn inverse_root(eigenvalue: f64) -> f64 {
    if eigenvalue > 0.0 { eigenvalue.sqrt().recip() } else { 0.0 }
}

/// Something about a successful fit that its user should know. It displays as a full message.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Warning {
    /// The kernel is not positive semidefinite on this data; this is the lowest eigenvalue asked for.
    NegativeEigenvalue(f64),
    /// With this γ the rbf kernel matrix is the identity.
    GammaTooLarge(f64),
    /// This share of the latest batch's variance lies outside the landmarks' span.
    OutsideSpan(f64),
    /// The first batch had only this many rows to take landmarks from.
    FewLandmarks(usize),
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
                "gamma={gamma:.3e} is too large for the data's scale: each row is similar only to \
                 itself, so the components mean nothing; standardise the data or use gamma=\"median\""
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
