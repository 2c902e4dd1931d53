//! How strongly each score responds to each feature: Var(x_f)·mean((∂z_c/∂x_f)²).
//!
//! With sᵢ = ∂k(x, Bᵢ)/∂(x·Bᵢ), the gradient of z_c is Σ A_ic·sᵢ·Bᵢ. For rbf each Bᵢ becomes
//! Bᵢ − x, and for cosine the chain rule passes it through x/‖x‖.

use std::ops::Range;

use ndarray::Array2;

use super::{Model, narrow_matrix};
use crate::data::Rows;
use crate::error::{Error, Result};
use crate::kernel::{Basis, Kernel};
use crate::linalg::{self, Mat, MatRef, add_scaled, column, matrix_mut, sum_in_order};
use crate::memory;
use crate::parallel::Context;
use crate::real::Real;
use crate::tuning::{TILE, pieces, tile_range};

/// The gradients that one thread holds at a time, as a count of values.
const WORKING_VALUES: usize = 1 << 20;

impl Model {
    pub fn feature_sensitivity<O: Real>(
        &self,
        context: &Context,
        rows: &Rows<'_>,
    ) -> Result<Array2<O>> {
        let basis_rows = self.basis.as_deref().ok_or_else(|| {
            Error::InvalidInput(
                "a precomputed or callable kernel has no gradient; use a built-in kernel".into(),
            )
        })?;
        self.check_queries(rows)?;
        let (d, k, frame) = (self.n_features(), self.n_components(), &self.space.frame);
        let threads = context.threads_for(f64::INFINITY) as f64;
        memory::require(
            8.0 * threads * (k + 8) as f64 * 3.0 * d as f64,
            "use fewer components or columns",
        )?;
        let variances = rows.column_variances();
        if variances.iter().all(|&variance| variance == 0.0) {
            return Err(Error::InvalidInput(
                "the sensitivity is scaled by each feature's variance, and these rows have none; \
                 pass several different rows"
                    .into(),
            ));
        }
        let height = (WORKING_VALUES / (frame.width() * k.max(1))).clamp(1, TILE / 2);
        let (coefficients, _) = self.expansion()?;
        let axes = self
            .space
            .kernel
            .is_linear()
            .then(|| self.linear_axes(context, basis_rows))
            .transpose()?;
        let basis = Basis::new(context, &self.space, basis_rows)?;

        let batches: Vec<_> = pieces(rows.len(), height).collect();
        let row_flops =
            k as f64 * if axes.is_some() { 20.0 * d as f64 } else { 2.0 * basis.axis_flops() };
        context.begin("sensitivity", rows.len());
        let parts = context.fold(
            rows.len() as f64 * row_flops,
            batches.len(),
            || Ok(Mat::zeros(d, k)),
            |squares, index| {
                let batch = batches[index].clone();
                let sums = match &axes {
                    Some(axes) => axes.transpose().to_owned(),
                    None => slope_sums(
                        context,
                        &basis,
                        coefficients.subcols(0, k),
                        rows,
                        batch.clone(),
                    )?,
                };
                for (at, row) in batch.clone().enumerate() {
                    let first = if axes.is_some() { 0 } else { at * k };
                    self.add_squared_gradients(rows, row, sums.subcols(first, k), squares);
                }
                context.advance(batch.len());
                Ok(())
            },
        )?;
        let squares = sum_in_order(parts);
        let sensitivity =
            Mat::from_fn(k, d, |c, f| variances[f] * squares[(f, c)] / rows.len() as f64);
        narrow_matrix(context, sensitivity.as_ref())
    }

    /// Finishes one row's gradients from its columns of [`slope_sums`], and adds their squares.
    fn add_squared_gradients(
        &self,
        rows: &Rows<'_>,
        row: usize,
        sums: MatRef<'_, f64>,
        squares: &mut Mat<f64>,
    ) {
        let (frame, mut x) = (&self.space.frame, vec![0.0; self.n_features()]);
        rows.read_row(row, &mut x);
        let mut gradient = vec![0.0; x.len()];
        frame.add_to_input(&frame.shift, &mut gradient);
        let (origin, length) = (gradient.clone(), linalg::norm(&x));
        for c in 0..sums.ncols() {
            let (weighted_rows, total_weight) = column(sums, c).split_at(frame.width());
            gradient.fill(0.0);
            frame.add_to_input(weighted_rows, &mut gradient);
            match self.space.kernel {
                Kernel::Rbf { .. } => {
                    for ((slope, x), origin) in gradient.iter_mut().zip(&x).zip(&origin) {
                        *slope -= total_weight[0] * (x - origin);
                    }
                }
                Kernel::Cosine if length == 0.0 => continue,
                Kernel::Cosine => {
                    let along = linalg::dot(&gradient, &x) / length;
                    add_scaled(&mut gradient, -along / length, &x);
                    linalg::scale(&mut gradient, length.recip());
                }
                _ => {}
            }
            squares
                .col_as_slice_mut(c)
                .iter_mut()
                .zip(&gradient)
                .for_each(|(sum, slope)| *sum += slope * slope);
        }
    }
}

/// A column for each row and, within it, each component: Σ A_ic·sᵢ·Bᵢ, followed by Σ A_ic·sᵢ.
fn slope_sums(
    context: &Context,
    basis: &Basis<f64>,
    coefficients: MatRef<'_, f64>,
    rows: &Rows<'_>,
    range: Range<usize>,
) -> Result<Mat<f64>> {
    let (k, width) = (coefficients.ncols(), basis.space.frame.width());
    let queries = basis.space.pack(rows, range)?;
    let mut sums = Mat::zeros(queries.len() * k, width + 1);
    let (mut slopes, mut weights) = (basis.scratch(queries.len())?, basis.scratch(TILE)?);
    for (index, block) in basis.blocks.iter().enumerate() {
        context.check()?;
        let slopes = basis.space.slopes(block, &queries, &mut slopes);
        let coefficients = coefficients.get(tile_range(index, basis.len()), ..);
        for group in pieces(queries.len() * k, TILE) {
            for (at, out) in group.clone().zip(weights.chunks_exact_mut(block.len())) {
                let factors =
                    slopes[at / k * block.len()..].iter().zip(column(coefficients, at % k));
                out.iter_mut()
                    .zip(factors)
                    .for_each(|(weight, (slope, coefficient))| *weight = slope * coefficient);
                sums[(at, width)] += linalg::as_column(out).sum();
            }
            let weights = matrix_mut(&mut weights, block.len(), group.len());
            block.add_weighted(weights.as_ref().transpose(), sums.get_mut(group, ..width));
        }
    }
    Ok(sums.transpose().to_owned())
}
