//! Eigenpairs of a matrix that is held whole.

use super::{Components, Eigenpairs, Operator, Request, Scale, lanczos};
use crate::error::Result;
use crate::linalg::{Mat, MatMut, MatRef, inner_products, mirror_lower, symmetric_eigen};
use crate::parallel::Context;
use crate::tuning::{FLAT_SPECTRUM_RISK, PassCost, dense_eigen_flops};

/// The most memory that [`solve`] needs, the matrix included. Repeated eigenvalues take the most.
pub fn bytes(order: usize, count: usize) -> f64 {
    8.0 * order as f64 * (5.0 * order as f64 + count as f64)
}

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
    if wanted == Components::All {
        pairs.lowest = spectrum[spectrum.len() - 1];
    }
    Ok(pairs)
}

/// The price of [`solve_cheaply`], and whether it iterates.
pub fn cheapest(order: usize, wanted: Components) -> (f64, bool) {
    let Components::Count(count) = wanted else {
        return (dense_eigen_flops(order, order), false);
    };
    let (pass, count) = (matrix_pass(order), count.min(order));
    let iterative = FLAT_SPECTRUM_RISK * pass.lanczos(order, count);
    let direct = dense_eigen_flops(order, count);
    (iterative.min(direct), iterative < direct)
}

/// The result of [`solve`], by Lanczos iteration where that is cheaper.
pub fn solve_cheaply(
    context: &Context,
    mut lower: Mat<f64>,
    wanted: Components,
    scale: Scale,
) -> Result<Eigenpairs> {
    if let (Components::Count(most), (_, true)) = (wanted, cheapest(lower.nrows(), wanted)) {
        mirror_lower(lower.as_mut());
        let rival_flops = dense_eigen_flops(lower.nrows(), most);
        // Tight enough that A·v and λ·v need not be told apart.
        let request =
            Request { wanted, most, tolerance: 1e-13, max_iterations: None, rival_flops, seed: 0 };
        if let Some(pairs) = lanczos::solve(context, &mut Matrix(lower.as_ref(), scale), &request)?
        {
            return Ok(pairs);
        }
    }
    solve(context, lower.as_mut(), wanted, scale)
}

fn matrix_pass(order: usize) -> PassCost {
    PassCost::stored((order * order) as f64 / 2.0)
}

/// A full symmetric matrix as an operator.
pub struct Matrix<'a>(pub MatRef<'a, f64>, pub Scale);

impl Operator for Matrix<'_> {
    fn order(&self) -> usize {
        self.0.nrows()
    }

    fn pass_cost(&self) -> PassCost {
        matrix_pass(self.order())
    }

    fn apply(&mut self, context: &Context, vectors: MatRef<'_, f64>) -> Result<Mat<f64>> {
        // By symmetry; this way round, the matrix is read in its own order.
        Ok(inner_products(context, vectors, self.0)?.transpose().to_owned())
    }

    fn scale(&self) -> Scale {
        self.1
    }
}
