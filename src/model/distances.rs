//! How far rows lie from the components (the reconstruction error) and within them (T²).

use ndarray::{Array1, Axis};

use super::batches::by_blocks;
use super::projector::{Form, Projector};
use super::state::Model;
use crate::accuracy::inverse_root;
use crate::data::Rows;
use crate::error::Result;
use crate::kernel::Spectrum;
use crate::linalg::{self, Accum, Mat};
use crate::parallel::Context;
use crate::real::Real;

/// Below this share of k(x, x), a float32 reconstruction error has fewer than four digits.
const SINGLE_LEFTOVER_SHARE: f64 = 1e-2;

/// Below this share of ‖x‖², a difference of squares has lost half its digits.
const CANCELLED_SHARE: f64 = 1e-8;

impl Model {
    /// One figure for each row, from its index, its first `width` columns and its k(x, x).
    fn summarise<O: Real>(
        &self,
        context: &Context,
        projector: &Projector,
        rows: &Rows<'_>,
        width: usize,
        figure: &(dyn Fn(usize, &[f64], f64) -> f64 + Sync),
    ) -> Result<Array1<O>> {
        self.source.check_queries(rows)?;
        let figures =
            by_blocks(context, "scoring", (rows.len(), 1), projector.row_flops(), &|range| {
                let (values, diagonal) =
                    self.project(context, projector, rows, range.clone(), width)?;
                let by_row = values.transpose().to_owned();
                Ok(Mat::from_fn(range.len(), 1, |i, _| {
                    figure(
                        range.start + i,
                        by_row.col_as_slice(i),
                        diagonal.get(i).copied().unwrap_or(0.0),
                    )
                }))
            })?;
        Ok(figures.remove_axis(Axis(1)))
    }

    /// ‖φ(x) − μ‖² − ‖z‖².
    pub fn reconstruction_error<O: Real>(
        &self,
        context: &Context,
        rows: &Rows<'_>,
    ) -> Result<Array1<O>> {
        let (kernel, _) = self.source.rows("the reconstruction error needs k(x, x)")?;
        let (k, mut projector) = (self.n_components(), self.fast_projector(context)?);
        let mean_norm = projector.offsets[k];
        // The error is a difference, which float32 cannot take where little is left over.
        let whole = self.trace + self.weights.total * mean_norm.abs();
        if self.trace - self.eigenvalues.sum() < SINGLE_LEFTOVER_SHARE * whole {
            projector = self.projector(context)?;
        }
        let floor = if kernel.function.spectrum == Spectrum::Indefinite
            || kernel.function.spectrum == Spectrum::Distances
        {
            f64::NEG_INFINITY
        } else {
            0.0
        };
        self.summarise(context, projector, rows, k + 1, &|row, values, itself| {
            // The last value is ⟨φ(x), μ⟩ − ‖μ‖².
            let (scores, along_mean) = (&values[..k], values[k]);
            let error = itself - 2.0 * along_mean - mean_norm - linalg::dot(scores, scores);
            match &projector.form {
                Form::Collapsed(input, axes) if error < CANCELLED_SHARE * (itself + mean_norm) => {
                    // Under a linear kernel, the residual x − μ − Σ z·axis itself is at hand.
                    let weights: Vec<f64> = scores.iter().chain([&1.0]).map(|z| -z).collect();
                    let mut residual = input.coordinates(rows, row);
                    let out = linalg::matrix_mut(&mut residual, axes.ncols(), 1);
                    linalg::multiply(
                        out,
                        Accum::Add,
                        axes.transpose(),
                        linalg::as_column(&weights),
                    );
                    linalg::dot(&residual, &residual)
                }
                _ if error < floor => floor,
                _ => error,
            }
        })
    }

    /// Σ z²/variance over the components that are not null.
    pub fn hotelling_t2<O: Real>(&self, context: &Context, rows: &Rows<'_>) -> Result<Array1<O>> {
        let weights = self.explained_variance().mapv(inverse_root);
        self.summarise(
            context,
            self.fast_projector(context)?,
            rows,
            self.n_components(),
            &|_, scores, _| {
                scores.iter().zip(&weights).map(|(score, weight)| (score * weight).powi(2)).sum()
            },
        )
    }
}
