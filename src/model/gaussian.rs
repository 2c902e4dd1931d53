//! A linear model as probabilistic PCA: the components' variances λ along the axes W, and their
//! leftover σ² across them. The inverse covariance is I/σ² + Wᵀ·diag(1/λ − 1/σ²)·W.

use super::state::Model;
use crate::accuracy::NULL_SHARE;
use crate::error::Result;
use crate::linalg::{self, Columns, Mat, as_column, product, select_columns};
use crate::parallel::Context;

pub struct Gaussian {
    mean: Vec<f64>,
    /// W, without null components.
    axes: Mat<f64>,
    /// 1/λ − 1/σ², and 1/σ², in units of the largest λ.
    along: Vec<f64>,
    across: f64,
}

impl Gaussian {
    pub fn new(model: &Model, input_axes: &Mat<f64>) -> Self {
        let d = model.n_features();
        let values: Vec<f64> = model.eigenvalues.iter().copied().filter(|&v| v > 0.0).collect();
        let (k, mean) = (values.len(), input_axes.col_as_slice(model.n_components()).to_vec());
        let across = match values[..] {
            [] => 1.0,
            _ if k >= d => 0.0,
            [largest, ..] => {
                let leftover = (model.trace - as_column(&values).sum()) / (d - k) as f64;
                (leftover.min(values[k - 1]) / largest).max(NULL_SHARE).recip()
            }
        };
        let along = values.iter().map(|value| values[0] / value - across).collect();
        Self { mean, axes: input_axes.subcols(0, k).transpose().to_owned(), along, across }
    }

    /// Replaces NaNs by their conditional mean. It solves for them, or for the scores if fewer.
    pub fn fill(&self, context: &Context, point: &mut [f64]) -> Result<()> {
        let gaps: Vec<usize> = (0..point.len()).filter(|&f| point[f].is_nan()).collect();
        let offset = |(x, mean): (&f64, &f64)| if x.is_nan() { 0.0 } else { x - mean };
        let known: Vec<f64> = point.iter().zip(&self.mean).map(offset).collect();
        let scores = product(context, self.axes.as_ref(), as_column(&known))?;
        // The inverse covariance is across·I + sign·Uᵀ·U, where U is the axes times these roots.
        let (k, axes) = (self.along.len(), select_columns(&self.axes, &gaps));
        let roots: Vec<f64> = self.along.iter().map(|along| along.abs().sqrt()).collect();
        let axes = Mat::from_fn(k, gaps.len(), |c, f| roots[c] * axes[(c, f)]);
        let mut scores = Mat::from_fn(k, 1, |c, _| roots[c] * scores[(c, 0)]);
        let sign = if self.across == 0.0 { 1.0 } else { -1.0 };
        let system = |rows: linalg::MatRef<'_, f64>| {
            let order = rows.ncols();
            let mut matrix = Columns::zeros(order, order)?;
            matrix.first_mut(order).diagonal_mut().column_vector_mut().fill(self.across);
            linalg::add_scatter(matrix.first_mut(order), sign, rows);
            Ok(matrix)
        };
        let offsets = if gaps.len() <= k {
            let mut offsets = product(context, axes.transpose(), scores.as_ref())?;
            linalg::solve_symmetric(context, || system(axes.as_ref()), offsets.as_mut())?;
            offsets
        } else {
            linalg::solve_symmetric(context, || system(axes.transpose()), scores.as_mut())?;
            product(context, axes.transpose(), scores.as_ref())?
        };
        for (&f, offset) in gaps.iter().zip(offsets.col_as_slice(0)) {
            point[f] = self.mean[f] - sign * offset;
        }
        Ok(())
    }
}
