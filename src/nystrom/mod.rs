//! Approximate Kernel PCA: PCA within the span of m landmarks in feature space.
//!
//! A fit is a sum over rows followed by an m x m eigenproblem. Sums merge, so one mechanism
//! serves a whole array, a stream of batches and the workers of a cluster.

mod landmarks;
mod method;
mod span;

pub use method::{Nystrom, NystromKernelPCA};
#[cfg(feature = "python")]
pub use span::Span;
