//! Back to input space: exactly, by the learned map, or by searching for a pre-image.

use std::ops::Range;

use ndarray::Array2;

use super::batches::by_blocks;
use super::learned::LearnedInverse;
use super::preimage::PreImager;
use super::search;
use super::state::{Expansion, Model};
use crate::data::Rows;
use crate::error::{Error, Result};
use crate::kernel::{Inverse, Kernel, PackedRows};
use crate::linalg::{Mat, product};
use crate::memory::{self, FEWER_ROWS};
use crate::parallel::Context;
use crate::real::Real;
use crate::source::Source;
use crate::tuning::TILE;

/// For each feature of a row at work: a search's history, and eight more float64 values.
const ROW_BYTES: f64 = (8 * (2 * search::MEMORY + 8)) as f64;

/// With less variance in feature space than this, kernel values near 1 round the scores away.
const NEARLY_CONSTANT: f64 = 1e-4;

pub(super) enum Way<'a> {
    /// The components and the mean, as columns.
    Linear(Mat<f64>),
    Learned(Kernel, &'a LearnedInverse),
    PreImage(&'a PreImager),
}

impl Way<'_> {
    fn invert(
        &self,
        context: &Context,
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
        match self {
            Self::Learned(kernel, learned) => learned.apply(context, *kernel, scores, range),
            Self::PreImage(pre_imager) => pre_imager.invert(context, &targets()),
            Self::Linear(axes) => product(context, targets().transpose(), axes.transpose()),
        }
    }
}

impl Model {
    /// The learned map if there is one that `is_preferred` or that has no rival.
    pub(super) fn way_back(&self, context: &Context, is_preferred: bool) -> Result<Way<'_>> {
        let Source::Rows(kernel, _) = &self.source else {
            return Err(Error::NoInverse);
        };
        let learned = self.learned.as_ref().map(|learned| Way::Learned(kernel.function, learned));
        match kernel.function.inverse {
            Inverse::Linear => self.input_axes(context)?.map(Way::Linear).ok_or(Error::NoInverse),
            Inverse::FixedPoint if learned.is_none() || !is_preferred => {
                self.pre_imager.get_or_make(|| self.make_pre_imager(context)).map(Way::PreImage)
            }
            Inverse::FixedPoint | Inverse::Learned | Inverse::None => {
                learned.ok_or(Error::NoInverse)
            }
        }
    }

    fn make_pre_imager(&self, context: &Context) -> Result<PreImager> {
        let (kernel, rows) = self.source.rows("a pre-image needs rows")?;
        let packed = PackedRows::new(context, &kernel.with_plain_rows(), rows)?;
        let ((coefficients, mut mean), k) = (self.coefficients()?, self.n_components());
        mean[k] += kernel.offset();
        let affinities = match &self.expansion {
            Expansion::Landmarks { .. } => packed.expand_own(context, coefficients.as_ref())?,
            Expansion::Eigenvectors { vectors, row_means } => {
                Mat::from_fn(rows.len(), k + 1, |i, j| match self.eigenvalues.get(j) {
                    Some(value) => vectors[(i, j)] * value.max(0.0).sqrt() + mean[j],
                    None => row_means[i] + kernel.offset(),
                })
            }
        };
        let is_flat = self.trace < NEARLY_CONSTANT * self.weights.total;
        let projector = is_flat.then(|| self.projector(context).cloned()).transpose()?;
        let (rows, gamma) = (rows.clone(), self.gamma().ok_or(Error::NoInverse)?);
        Ok(PreImager { rows, packed, gamma, coefficients, mean, affinities, projector })
    }

    /// An array of `n_rows` points in input space.
    pub(super) fn points<O: Real>(
        &self,
        context: &Context,
        inverse: &Way<'_>,
        n_rows: usize,
        compute: &(dyn Fn(Range<usize>) -> Result<Mat<f64>> + Sync),
    ) -> Result<Array2<O>> {
        let (d, k) = (self.n_features() as f64, self.n_components() as f64);
        memory::require(
            ROW_BYTES * n_rows.min(TILE * context.threads_for(f64::INFINITY)) as f64 * d,
            FEWER_ROWS,
        )?;
        let row_flops = match inverse {
            Way::Linear(_) => 2.0 * d * k,
            Way::Learned(kernel, learned) => learned.projector(context, *kernel)?.row_flops(),
            Way::PreImage(pre_imager) => pre_imager.row_flops(),
        };
        by_blocks(context, "inverse", (n_rows, self.n_features()), row_flops, compute)
    }

    pub fn inverse_transform<O: Real>(
        &self,
        context: &Context,
        scores: &Rows<'_>,
    ) -> Result<Array2<O>> {
        let inverse = self.way_back(context, true)?;
        scores.require_width(self.n_components())?;
        self.points(context, &inverse, scores.len(), &|range| {
            inverse.invert(context, scores, range)
        })
    }

    pub fn denoise<O: Real>(&self, context: &Context, rows: &Rows<'_>) -> Result<Array2<O>> {
        let inverse = self.way_back(context, false)?;
        self.source.check_queries(rows)?;
        self.points(context, &inverse, rows.len(), &|range| {
            self.denoise_range(context, &inverse, rows, range)
        })
    }

    pub(super) fn denoise_range(
        &self,
        context: &Context,
        inverse: &Way<'_>,
        rows: &Rows<'_>,
        range: Range<usize>,
    ) -> Result<Mat<f64>> {
        if let Way::PreImage(pre_imager) = inverse {
            return pre_imager.denoise(context, rows, range);
        }
        let scores = self.scores(context, rows, range.clone())?;
        let scores = Rows::Double(crate::linalg::to_array(scores.as_ref())?.into());
        inverse.invert(context, &scores, 0..range.len())
    }
}
