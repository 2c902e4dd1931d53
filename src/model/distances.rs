//! How far rows lie from the components (the reconstruction error) and within them (T²).

use ndarray::{Array1, Axis};

use super::Model;
use super::batches::by_blocks;
use super::projection::Projector;
use crate::data::Rows;
use crate::error::{Error, Result};
use crate::linalg::{self, Accum, Mat};
use crate::parallel::Context;
use crate::real::Real;

/// Below this share of k(x, x), a float32 reconstruction error has fewer than four digits.
const SINGLE_LEFTOVER_SHARE: f64 = 1e-2;

/// Below this share of ‖x‖², a difference of squares has lost half its digits.
const CANCELLED_SHARE: f64 = 1e-8;

impl Model {
    /// One figure for each row, from its index, its first `width` columns and its squared norm.
    fn summarise<O: Real>(
        &self,
        context: &Context,
        projector: &Projector,
        rows: &Rows<'_>,
        width: usize,
        figure: &(dyn Fn(usize, &[f64], f64) -> f64 + Sync),
    ) -> Result<Array1<O>> {
        self.check_queries(rows)?;
        let figures =
            by_blocks(context, "scoring", (rows.len(), 1), projector.row_flops(), &|range| {
                let (values, norms) =
                    self.project(context, projector, rows, range.clone(), width)?;
                let by_row = values.transpose().to_owned();
                Ok(Mat::from_fn(range.len(), 1, |i, _| {
                    figure(range.start + i, by_row.col_as_slice(i), norms[i])
                }))
            })?;
        Ok(figures.remove_axis(Axis(1)))
    }

    /// ‖φ(x) − μ‖² − ‖z‖². A precomputed kernel needs each row's k(x, x) as `diagonal`.
    pub fn reconstruction_error<O: Real>(
        &self,
        context: &Context,
        rows: &Rows<'_>,
        diagonal: Option<&[f64]>,
    ) -> Result<Array1<O>> {
        if self.basis.is_none() && diagonal.is_none_or(|diagonal| diagonal.len() != rows.len()) {
            return Err(Error::InvalidInput(
                "the reconstruction error needs k(x, x), which a precomputed kernel does not give; \
                 use a built-in or callable kernel".into(),
            ));
        }
        let k = self.n_components();
        let mut projector = self.fast_projector(context)?;
        let mean_norm = match self.basis {
            Some(_) => projector.offsets[k],
            None => linalg::as_column(&self.space.frame.shift).sum() / self.n_features() as f64,
        };
        // The error is a difference, which float32 cannot take where little is left over.
        let whole = self.trace + self.n_samples as f64 * mean_norm.abs();
        if self.trace - self.eigenvalues.sum() < SINGLE_LEFTOVER_SHARE * whole {
            projector = self.projector(context)?;
        }
        let floor = if self.space.kernel.is_semidefinite() { 0.0 } else { f64::NEG_INFINITY };
        let deficit = self.space.deficit();
        let collapsed = projector.linear_axes().filter(|_| self.basis.is_some());
        self.summarise(context, projector, rows, k + 1, &|row, values, squared_norm| {
            let own = || self.space.kernel.of_itself(squared_norm) - deficit;
            let itself = diagonal.map_or_else(own, |diagonal| diagonal[row]);
            // The last value is ⟨φ(x), μ⟩ − ‖μ‖².
            let error =
                itself - 2.0 * values[k] - mean_norm - linalg::dot(&values[..k], &values[..k]);
            match collapsed {
                Some(axes) if error < CANCELLED_SHARE * (itself + mean_norm) => {
                    self.squared_residual(axes, rows, row, &values[..k])
                }
                _ if error < floor => floor,
                _ => error,
            }
        })
    }

    /// ‖x − μ − Σ z·axis‖² under a linear kernel, where the difference of squares has cancelled.
    fn squared_residual(&self, axes: &Mat<f64>, rows: &Rows<'_>, row: usize, z: &[f64]) -> f64 {
        let weights: Vec<f64> = z.iter().chain([&1.0]).map(|weight| -weight).collect();
        let mut residual = self.space.frame.coordinates(rows, row);
        let out = linalg::matrix_mut(&mut residual, axes.ncols(), 1);
        linalg::multiply(out, Accum::Add, axes.transpose(), linalg::as_column(&weights));
        linalg::dot(&residual, &residual)
    }

    /// Σ z²/variance over the components that are not null.
    pub fn hotelling_t2<O: Real>(&self, context: &Context, rows: &Rows<'_>) -> Result<Array1<O>> {
        let weights = self.explained_variance().mapv(super::inverse_root);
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
