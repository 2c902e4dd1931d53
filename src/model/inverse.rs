//! Back to input space: exactly, by the learned map, or by searching for a pre-image.

use std::borrow::Cow;
use std::ops::Range;

use ndarray::Array2;

use super::batches::by_blocks;
use super::preimage::PreImager;
use super::{LearnedInverse, Model, search};
use crate::data::Rows;
use crate::error::{Error, Result};
use crate::kernel::Kernel;
use crate::linalg::{Mat, product};
use crate::memory::{self, FEWER_ROWS};
use crate::parallel::Context;
use crate::real::Real;
use crate::tuning::TILE;

/// For each feature of a row at work: a search's history, and eight more float64 values.
const ROW_BYTES: f64 = (8 * (2 * search::MEMORY + 8)) as f64;

pub(super) enum Inverse<'a> {
    /// The components and the mean, as rows in the frame's coordinates.
    Linear(Cow<'a, Mat<f64>>),
    Learned(&'a LearnedInverse),
    PreImage(&'a PreImager),
}

impl Model {
    #[cfg(feature = "python")]
    pub fn can_denoise(&self) -> bool {
        let has_own = matches!(self.space.kernel, Kernel::Linear | Kernel::Rbf { .. });
        self.learned.is_some() || has_own && self.basis.is_some()
    }

    /// The kernel's own way back, or else the learned one.
    pub(super) fn inverse(&self, context: &Context) -> Result<Inverse<'_>> {
        let rows = self.basis.as_deref().ok_or(Error::NoInverse)?;
        match (self.space.kernel, &self.learned) {
            (Kernel::Linear, _) => {
                // Keeps the axes for later calls.
                self.projector(context)?;
                self.linear_axes(context, rows).map(Inverse::Linear)
            }
            (Kernel::Rbf { gamma }, _) => {
                let make = || PreImager::new(context, self, gamma);
                self.prepared.pre_imager.get_or_make(make).map(Inverse::PreImage)
            }
            (_, learned) => learned.as_ref().map(Inverse::Learned).ok_or(Error::NoInverse),
        }
    }

    /// An array of `n_rows` points in input space.
    pub(super) fn points<O: Real>(
        &self,
        context: &Context,
        inverse: &Inverse<'_>,
        n_rows: usize,
        compute: &(dyn Fn(Range<usize>) -> Result<Mat<f64>> + Sync),
    ) -> Result<Array2<O>> {
        let (d, k) = (self.n_features() as f64, self.n_components() as f64);
        memory::require(
            ROW_BYTES * n_rows.min(TILE * context.threads_for(f64::INFINITY)) as f64 * d,
            FEWER_ROWS,
        )?;
        let row_flops = match inverse {
            Inverse::Linear(_) => 2.0 * d * k,
            Inverse::Learned(learned) => learned.projector(context, self.space.kernel)?.row_flops(),
            Inverse::PreImage(pre_imager) => pre_imager.row_flops(),
        };
        by_blocks(context, "inverse", (n_rows, self.n_features()), row_flops, compute)
    }

    fn invert(
        &self,
        context: &Context,
        inverse: &Inverse<'_>,
        scores: &Rows<'_>,
        range: Range<usize>,
    ) -> Result<Mat<f64>> {
        // Each column weighs the components, and then the mean.
        let targets = || {
            let mut targets = Mat::full(scores.width() + 1, range.len(), 1.0);
            for (j, row) in range.clone().enumerate() {
                scores.read_row(row, &mut targets.col_as_slice_mut(j)[..scores.width()]);
            }
            targets
        };
        match inverse {
            Inverse::Learned(learned) => learned.apply(context, self.space.kernel, scores, range),
            Inverse::PreImage(pre_imager) => pre_imager.invert(context, &targets()),
            Inverse::Linear(axes) => {
                let coordinates = product(context, axes.transpose(), targets().as_ref())?;
                let mut points = Mat::zeros(self.n_features(), range.len());
                for j in 0..range.len() {
                    self.space
                        .frame
                        .write_point(coordinates.col_as_slice(j), points.col_as_slice_mut(j));
                }
                Ok(points.transpose().to_owned())
            }
        }
    }

    pub fn inverse_transform<O: Real>(
        &self,
        context: &Context,
        scores: &Rows<'_>,
    ) -> Result<Array2<O>> {
        let inverse = match &self.learned {
            Some(learned) if self.space.kernel != Kernel::Linear => Inverse::Learned(learned),
            _ => self.inverse(context)?,
        };
        scores.require_width(self.n_components())?;
        self.points(context, &inverse, scores.len(), &|range| {
            self.invert(context, &inverse, scores, range)
        })
    }

    pub fn denoise<O: Real>(&self, context: &Context, rows: &Rows<'_>) -> Result<Array2<O>> {
        let inverse = self.inverse(context)?;
        self.check_queries(rows)?;
        self.points(context, &inverse, rows.len(), &|range| {
            self.denoise_range(context, &inverse, rows, range)
        })
    }

    pub(super) fn denoise_range(
        &self,
        context: &Context,
        inverse: &Inverse<'_>,
        rows: &Rows<'_>,
        range: Range<usize>,
    ) -> Result<Mat<f64>> {
        if let Inverse::PreImage(pre_imager) = inverse {
            return pre_imager.denoise(context, self, rows, range);
        }
        let scores = self.scores(context, rows, range.clone())?;
        let scores = Rows::Double(crate::linalg::to_array(scores.as_ref())?.into());
        self.invert(context, inverse, &scores, 0..range.len())
    }
}
