//! What a solver is given, and what it gives back.

use crate::accuracy::{Scale, radius};
use crate::error::Result;
use crate::linalg::{self, Mat, MatRef};
use crate::parallel::Context;

/// A symmetric matrix A that is known through its products.
pub trait Operator {
    fn order(&self) -> usize;

    /// A·vectors.
    fn apply(&mut self, context: &Context, vectors: MatRef<'_, f64>) -> Result<Mat<f64>>;

    /// Known once [`Self::apply`] has run.
    fn scale(&self) -> Scale;
}

pub enum Outcome {
    Converged(Eigenpairs),
    /// With the Ritz vectors so far, if there are any, for another solver to start from.
    Stopped(Stop, Option<Mat<f64>>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stop {
    OutOfIterations,
    /// A share of the variance takes more pairs than there is room for.
    TooManyPairs,
    /// The caller has a cheaper way.
    CalledOff,
}

pub struct Eigenpairs {
    /// In descending order.
    pub values: Vec<f64>,
    /// Orthonormal columns.
    pub vectors: Mat<f64>,
    /// A·vectors, where that differs from values·vectors by more than rounding.
    pub products: Option<Mat<f64>>,
    /// The lowest eigenvalue that the request covers, even if its vector is left out.
    pub lowest: f64,
    /// The largest magnitude of any eigenvalue, as far as the solver saw.
    pub radius: f64,
    /// The sum of the positive eigenvalues that the request covers.
    pub positive_sum: f64,
    /// A bound on the part of each residual that the products do not show.
    pub error: f64,
}

impl Eigenpairs {
    /// The leading pairs of a descending `spectrum`, one for each column of `vectors`.
    pub fn new(spectrum: &[f64], vectors: Mat<f64>, products: Option<Mat<f64>>) -> Self {
        let (values, radius) = (spectrum[..vectors.ncols()].to_vec(), radius(spectrum));
        let lowest = values.last().copied().unwrap_or(0.0);
        let error = linalg::residual_bound(vectors.nrows(), radius);
        Self {
            positive_sum: positive_sum(&values),
            values,
            vectors,
            products,
            lowest,
            radius,
            error,
        }
    }

    /// A bound on the largest ‖A·v − λv‖/λ of the positive λ, beside this much rounding `noise`.
    pub fn residual(&self, noise: f64) -> f64 {
        let residual = |(j, &value): (usize, &f64)| {
            let shown = self.products.as_ref().map_or(0.0, |products| {
                let mut residual = products.col_as_slice(j).to_vec();
                linalg::add_scaled(&mut residual, -value, self.vectors.col_as_slice(j));
                linalg::norm(&residual)
            });
            (shown + self.error + noise) / value
        };
        self.values
            .iter()
            .take_while(|&&value| value > 0.0)
            .enumerate()
            .map(residual)
            .fold(0.0, f64::max)
    }
}

pub fn positive_sum(values: &[f64]) -> f64 {
    values.iter().map(|value| value.max(0.0)).sum()
}
