//! The algebraically largest eigenpairs of a symmetric operator. Nothing here knows of kernels.

pub mod davidson;
pub mod dense;
mod forecast;
pub mod lanczos;
mod orthogonal;
pub mod power;
mod request;
mod subspace;

pub use orthogonal::extend_basis;
pub use request::{Components, Request, Scale};

use crate::error::Result;
use crate::linalg::{Mat, MatRef};
use crate::parallel::Context;
use crate::tuning::PassCost;

/// A symmetric matrix A that is known through its products.
pub trait Operator {
    fn order(&self) -> usize;

    fn pass_cost(&self) -> PassCost;

    /// A·vectors.
    fn apply(&mut self, context: &Context, vectors: MatRef<'_, f64>) -> Result<Mat<f64>>;

    /// Known once [`Self::apply`] has run.
    fn scale(&self) -> Scale;
}

pub struct Eigenpairs {
    /// In descending order.
    pub values: Vec<f64>,
    /// Orthonormal columns.
    pub vectors: Mat<f64>,
    /// A·vectors, where that differs from values·vectors by more than rounding.
    pub images: Option<Mat<f64>>,
    /// The lowest eigenvalue that the request covers, even if its vector is left out.
    pub lowest: f64,
    /// The largest magnitude of any eigenvalue, as far as the solver saw.
    pub radius: f64,
}

impl Eigenpairs {
    /// The leading pairs of a descending `spectrum`, one for each column of `vectors`.
    pub fn new(spectrum: &[f64], vectors: Mat<f64>, images: Option<Mat<f64>>) -> Self {
        let values = spectrum[..vectors.ncols()].to_vec();
        let lowest = values.last().copied().unwrap_or(0.0);
        Self { values, vectors, images, lowest, radius: radius(spectrum) }
    }
}

fn radius(spectrum: &[f64]) -> f64 {
    spectrum.iter().fold(0.0, |largest, value| value.abs().max(largest))
}

#[cfg(test)]
mod tests;
