//! How strongly each score responds to each feature: Var(x_f)·mean((∂z_c/∂x_f)²).
//!
//! With sᵢ the slope of the kernel's map at Bᵢ, the gradient of z_c is Σ A_ic·sᵢ·Bᵢ for a dot product,
//! and −2·Σ A_ic·sᵢ·(Bᵢ − x) for a distance. For unit rows the chain rule passes it through x/‖x‖.

use std::ops::Range;

use ndarray::Array2;

use super::batches::narrow_matrix;
use super::state::Model;
use crate::data::Rows;
use crate::error::{Error, Result};
use crate::kernel::{Gradient, PackedRows, PreparedKernel, Scaling};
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
        let (kernel, basis) = self.source.rows("the sensitivity needs a gradient")?;
        if kernel.function.primitive.gradient().is_none() {
            let name = kernel.function.kind.described().0;
            return Err(Error::InvalidInput(format!(
                "the sensitivity needs a gradient, which the {name} kernel does not have"
            )));
        }
        self.source.check_queries(rows)?;
        let (d, k, input) = (self.n_features(), self.n_components(), &kernel.input);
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
        let height = (WORKING_VALUES / (input.width() * k.max(1))).clamp(1, TILE / 2);
        let (coefficients, _) = self.coefficients()?;
        let axes = kernel.function.is_linear().then(|| self.linear_axes(context)).transpose()?;
        let packed = PackedRows::new(context, &kernel.with_plain_rows(), basis)?;

        let batches: Vec<_> = pieces(rows.len(), height).collect();
        let row_flops = k as f64
            * if axes.is_some() {
                20.0 * d as f64
            } else {
                2.0 * packed.len() as f64 * packed.cost.axis
            };
        context.begin("sensitivity", rows.len());
        let parts = context.fold(
            rows.len() as f64 * row_flops,
            batches.len(),
            || Ok(Mat::zeros(d, k)),
            |squares, index| {
                let batch = batches[index].clone();
                let own;
                let sums = if let Some(axes) = &axes {
                    axes
                } else {
                    own = slope_sums(
                        context,
                        &packed,
                        coefficients.subcols(0, k),
                        rows,
                        batch.clone(),
                    )?;
                    &own
                };
                for (at, row) in batch.clone().enumerate() {
                    let first = if axes.is_some() { 0 } else { at * k };
                    add_squared_gradients(kernel, rows, row, sums.subcols(first, k), squares);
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
}

/// Finishes one row's gradients from its columns of [`slope_sums`], and adds their squares.
fn add_squared_gradients(
    kernel: &PreparedKernel,
    rows: &Rows<'_>,
    row: usize,
    sums: MatRef<'_, f64>,
    squares: &mut Mat<f64>,
) {
    let (input, mut x) = (&kernel.input, vec![0.0; rows.width()]);
    rows.read_row(row, &mut x);
    let mut gradient = vec![0.0; x.len()];
    input.add_to_input(&input.shift, &mut gradient);
    let (origin, length) = (gradient.clone(), linalg::norm(&x));
    for c in 0..sums.ncols() {
        let (weighted_rows, total_weight) = column(sums, c).split_at(input.width());
        gradient.fill(0.0);
        input.add_to_input(weighted_rows, &mut gradient);
        if kernel.function.primitive.gradient() == Some(Gradient::AlongDifference) {
            for ((slope, x), origin) in gradient.iter_mut().zip(&x).zip(&origin) {
                *slope = 2.0 * (total_weight[0] * (x - origin) - *slope);
            }
        }
        match input.scaling {
            Scaling::AsGiven | Scaling::Presence | Scaling::HalfSquare => {}
            Scaling::UnitLength if length == 0.0 => continue,
            Scaling::UnitLength => {
                let along = linalg::dot(&gradient, &x) / length;
                add_scaled(&mut gradient, -along / length, &x);
                linalg::scale(&mut gradient, length.recip());
            }
        }
        squares
            .col_as_slice_mut(c)
            .iter_mut()
            .zip(&gradient)
            .for_each(|(sum, slope)| *sum += slope * slope);
    }
}

/// A column for each row and, within it, each component: Σ A_ic·sᵢ·Bᵢ, followed by Σ A_ic·sᵢ.
fn slope_sums(
    context: &Context,
    packed: &PackedRows<f64>,
    coefficients: MatRef<'_, f64>,
    rows: &Rows<'_>,
    range: Range<usize>,
) -> Result<Mat<f64>> {
    let (k, width) = (coefficients.ncols(), packed.kernel.input.width());
    let queries = packed.kernel.pack(rows, range)?;
    let mut sums = Mat::zeros(queries.len() * k, width + 1);
    let (mut slopes, mut weights) = (packed.scratch(queries.len())?, packed.scratch(TILE)?);
    for (index, block) in packed.blocks.iter().enumerate() {
        context.check()?;
        let slopes = packed.kernel.primitives(context, block, &queries, &mut slopes)?;
        packed.kernel.function.map.differentiate(slopes);
        let coefficients = coefficients.get(tile_range(index, packed.len()), ..);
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
            block.add_weighted(weights.as_ref().transpose(), sums.get_mut(group, ..width))?;
        }
    }
    Ok(sums.transpose().to_owned())
}
