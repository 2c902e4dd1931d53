//! Eigenpairs of a matrix that is held whole.

use super::operator::{Eigenpairs, Operator, positive_sum};
use super::request::Components;
use crate::accuracy::Scale;
use crate::error::Result;
use crate::linalg::{Mat, MatMut, MatRef, inner_products, symmetric_eigen};
use crate::parallel::Context;

/// Householder tridiagonalisation and a tridiagonal solve. It overwrites the lower triangle.
/// A count above the order gets as many pairs as there are.
pub fn solve(
    context: &Context,
    matrix: MatMut<'_, f64>,
    wanted: Components,
    scale: Scale,
) -> Result<Eigenpairs> {
    let count = |spectrum: &[f64]| wanted.count_of_all(spectrum, scale).min(spectrum.len());
    let (spectrum, vectors) = symmetric_eigen(context, matrix, count)?;
    let mut pairs = Eigenpairs::new(&spectrum, vectors, None);
    match wanted {
        Components::All => pairs.lowest = spectrum[spectrum.len() - 1],
        Components::VarianceShare(_) => pairs.positive_sum = positive_sum(&spectrum),
        Components::Count(_) => {}
    }
    Ok(pairs)
}

/// A full symmetric matrix as an operator.
pub struct Matrix<'a>(pub MatRef<'a, f64>, pub Scale);

impl Operator for Matrix<'_> {
    fn order(&self) -> usize {
        self.0.nrows()
    }

    fn apply(&mut self, context: &Context, vectors: MatRef<'_, f64>) -> Result<Mat<f64>> {
        // By symmetry; this way round, the matrix is read in its own order.
        Ok(inner_products(context, vectors, self.0)?.transpose().to_owned())
    }

    fn scale(&self) -> Scale {
        self.1
    }
}
