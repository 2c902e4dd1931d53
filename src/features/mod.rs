//! PCA of explicit features: the rows themselves, a low-rank factor of K, or landmark features.

mod cholesky;
mod covariance;
mod explicit;
mod moments;
mod sketch;

pub use cholesky::PivotedCholesky;
pub use explicit::Explicit;
pub use moments::Moments;
pub use sketch::{Sums, Whitening};
