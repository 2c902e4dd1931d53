//! The algebraically largest eigenpairs of a symmetric operator.
//! Nothing here knows of kernels or of prices.

pub mod davidson;
pub mod dense;
mod krylov;
pub mod lanczos;
mod operator;
mod orthogonal;
pub mod power;
mod request;
mod subspace;
#[cfg(test)]
mod tests;

pub use operator::{Eigenpairs, Operator, Outcome, Stop, positive_sum};
pub use orthogonal::extend_basis;
pub use request::{Components, Request};
