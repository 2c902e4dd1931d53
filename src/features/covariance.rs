//! A linear kernel's rows as its features. They are read a batch at a time, and never copied whole.

use super::moments::Moments;
use crate::data::{Rows, Weights};
use crate::error::{Error, Result};
use crate::kernel::{Batch, PreparedKernel};
use crate::linalg::{
    self, Accum, Mat, MatMut, MatRef, add_scaled, add_scatter, as_column, matrix_mut, multiply,
};
use crate::parallel::Context;
use crate::tuning::{TILE, pieces};

/// Enough rows for the product to run at full speed.
const BATCH: usize = 2 * TILE;

/// Sums of products about the shift, which lies so near the mean that they do not cancel.
struct Sums {
    /// Of the transformed coordinates.
    total: Vec<f64>,
    /// Dense with dense and sparse with sparse, as lower triangles; and dense with sparse.
    dense: Mat<f64>,
    sparse: Mat<f64>,
    mixed: Mat<f64>,
}

impl Sums {
    fn add(&mut self, mut batch: Batch, weights: &Weights) {
        let (dense_total, sparse_total) = self.total.split_at_mut(batch.dense.nrows());
        let each = Mat::from_fn(batch.dense.ncols(), 1, |row, _| weights.of(row));
        multiply(
            matrix_mut(dense_total, batch.dense.nrows(), 1),
            Accum::Add,
            batch.dense.as_ref(),
            each.as_ref(),
        );
        for row in 0..batch.sparse.nrows() {
            for (at, (feature, value)) in batch.sparse_row(row).enumerate() {
                let value = weights.of(row) * value;
                sparse_total[feature] += value;
                add_scaled(
                    self.mixed.col_as_slice_mut(feature),
                    value,
                    batch.dense.col_as_slice(row),
                );
                let column = self.sparse.col_as_slice_mut(feature);
                batch
                    .sparse
                    .row(row)
                    .skip(at)
                    .for_each(|(later, other)| column[later] += value * other);
            }
        }
        for (row, weight) in weights.each.iter().flat_map(|each| each.iter()).enumerate() {
            linalg::scale(batch.dense.col_as_slice_mut(row), weight.sqrt());
        }
        add_scatter(self.dense.as_mut(), 1.0, batch.dense.transpose());
    }
}

/// The moments of the transformed rows, in the input's columns.
pub fn moments(
    context: &Context,
    kernel: &PreparedKernel,
    rows: &Rows<'_>,
    weights: &Weights,
) -> Result<Moments> {
    let (input, count, d) = (&kernel.input, rows.len(), rows.width());
    let (dense, sparse) = (input.dense_width(), input.width() - input.dense_width());
    let batches: Vec<_> = pieces(count, BATCH).collect();
    context.begin("covariance", batches.len());
    let start = || {
        let (sparse, mixed) = (linalg::zeros(sparse, sparse)?, linalg::zeros(dense, sparse)?);
        Ok(Sums {
            total: vec![0.0; input.width()],
            dense: linalg::zeros(dense, dense)?,
            sparse,
            mixed,
        })
    };
    let flops = count as f64 * kernel.cost(rows)?.scatter;
    let parts = context.fold(flops, batches.len(), start, |sums, index| {
        sums.add(
            input.read(rows, batches[index].clone())?,
            &weights.select(batches[index].clone()),
        );
        context.advance(1);
        Ok(())
    })?;
    let (mut mean, mut scatter) = (vec![0.0; d], linalg::zeros(d, d)?);
    let features = input.dense_columns.clone().unwrap_or_else(|| (0..d).collect());
    for part in parts {
        input.add_to_input(&part.total, &mut mean);
        let mut corner = scatter.get_mut(..sparse, ..sparse);
        corner += &part.sparse;
        for (j, &feature) in features.iter().enumerate() {
            (j..dense).for_each(|i| scatter[(features[i], feature)] += part.dense[(i, j)]);
            (0..sparse)
                .for_each(|f| scatter[(f.max(feature), f.min(feature))] += part.mixed[(j, f)]);
        }
    }
    linalg::scale(&mut mean, weights.total.recip());
    add_scatter(scatter.as_mut(), -weights.total, as_column(&mean).transpose());
    if !scatter.diagonal().column_vector().sum().is_finite() {
        return Err(Error::overflow());
    }
    Ok(Moments { count, weight: weights.total, mean, scatter })
}

/// `out` = the transformed rows, times `vectors` in the input's columns.
pub fn project(
    context: &Context,
    kernel: &PreparedKernel,
    rows: &Rows<'_>,
    vectors: MatRef<'_, f64>,
    out: MatMut<'_, f64>,
) -> Result<()> {
    let axes = kernel.input.to_coordinates(vectors);
    let flops =
        rows.len() as f64 * (kernel.cost(rows)?.axis + 10.0) * (vectors.ncols() + 10) as f64;
    let strips = linalg::column_strips(out.transpose_mut(), BATCH).into_iter();
    context.for_each(flops, strips.zip(pieces(rows.len(), BATCH)), |(strip, range)| {
        kernel.input.read(rows, range)?.project(axes.as_ref(), strip.transpose_mut());
        Ok(())
    })
}
