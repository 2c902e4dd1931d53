//! Scores: k(X, B)·A − b, in the cheapest form that is accurate.

use std::borrow::Cow;
use std::ops::Range;

use ndarray::Array2;

use super::Model;
use super::batches::by_blocks;
use crate::data::Rows;
use crate::error::{Error, Result};
use crate::gram::Precomputed;
use crate::kernel::{Basis, Space};
use crate::linalg::{self, Mat, convert};
use crate::parallel::Context;
use crate::real::Real;
use crate::tuning::COPY_FLOPS;

/// float32 serves while its rounding stays below this share of each column's typical score.
const SINGLE_ERROR_SHARE: f64 = 1e-4;

/// A precomputed row's score is one sum, which float32 keeps to 1e-4 up to this many equal terms.
const SINGLE_COLUMNS: usize = 3000;

/// X ↦ k(X, B)·A − b.
pub struct Projector {
    map: Precision,
    pub offsets: Vec<f64>,
}

enum Precision {
    Single(Map<f32>),
    Double(Map<f64>),
}

enum Map<T> {
    Tiles(Basis<T>, Mat<T>),
    /// For a linear kernel, the rows of Aᵀ·B; for a precomputed one, those of Aᵀ.
    Collapsed(Space, Mat<T>),
}

impl<T: Real> Map<T> {
    fn row_flops(&self) -> f64 {
        T::FLOP_PRICE
            * match self {
                Self::Tiles(basis, weights) => {
                    basis.len() as f64 * (basis.entry_flops() + 2.0 * weights.ncols() as f64)
                }
                Self::Collapsed(space, axes) => {
                    space.frame.width().min(10_000) as f64
                        * (2.0 * COPY_FLOPS + 2.0 * axes.nrows() as f64)
                }
            }
    }

    fn apply(
        &self,
        context: &Context,
        rows: &Rows<'_>,
        range: Range<usize>,
        width: usize,
    ) -> Result<(Mat<f64>, Vec<f64>)> {
        let (Self::Tiles(Basis { space, .. }, _) | Self::Collapsed(space, _)) = self;
        let block = space.pack::<T>(rows, range)?;
        let values = match self {
            Self::Tiles(basis, weights) => {
                basis.expand(context, &block, weights.subcols(0, width))?
            }
            Self::Collapsed(_, axes) => convert(block.project(axes.subrows(0, width)).as_ref()),
        };
        Ok((values, block.squared_norms.iter().map(|norm| norm.widen()).collect()))
    }
}

impl Projector {
    pub fn new(basis: Basis<f64>, coefficients: Mat<f64>, offsets: Vec<f64>) -> Self {
        Self { map: Precision::Double(Map::Tiles(basis, coefficients)), offsets }
    }

    pub fn row_flops(&self) -> f64 {
        match &self.map {
            Precision::Single(map) => map.row_flops(),
            Precision::Double(map) => map.row_flops(),
        }
    }

    /// The rows of Aᵀ·B, if it has been collapsed to them.
    pub fn linear_axes(&self) -> Option<&Mat<f64>> {
        match &self.map {
            Precision::Double(Map::Collapsed(_, axes)) => Some(axes),
            _ => None,
        }
    }

    /// The first `width` columns for a range of rows, and the rows' squared norms in their frame.
    pub fn apply(
        &self,
        context: &Context,
        rows: &Rows<'_>,
        range: Range<usize>,
        width: usize,
    ) -> Result<(Mat<f64>, Vec<f64>)> {
        let (mut values, norms) = match &self.map {
            Precision::Single(map) => map.apply(context, rows, range, width)?,
            Precision::Double(map) => map.apply(context, rows, range, width)?,
        };
        for (j, offset) in self.offsets[..width].iter().enumerate() {
            values.col_as_slice_mut(j).iter_mut().for_each(|value| *value -= offset);
        }
        Ok((values, norms))
    }
}

impl Model {
    pub(super) fn projector(&self, context: &Context) -> Result<&Projector> {
        self.prepared.projector.get_or_make(|| self.double_projector(context, self.expansion()?))
    }

    fn double_projector(
        &self,
        context: &Context,
        (coefficients, offsets): (Mat<f64>, Vec<f64>),
    ) -> Result<Projector> {
        let collapsed = |axes| Map::Collapsed(self.space.clone(), axes);
        // The axes of very wide sparse rows would outgrow the rows themselves.
        let is_collapsible = |rows: &Rows<'_>| {
            let size = (rows.stored_values() + rows.len() * offsets.len()) as f64;
            !rows.is_sparse()
                || self.space.frame.width() as f64 * offsets.len() as f64 <= 4.0 * size + 1e7
        };
        let map = match &self.basis {
            None => collapsed(coefficients.transpose().to_owned()),
            Some(rows) if self.space.kernel.is_linear() && is_collapsible(rows) => {
                collapsed(self.linear_axes(context, rows)?.into_owned())
            }
            Some(rows) => Map::Tiles(Basis::new(context, &self.space, rows)?, coefficients),
        };
        Ok(Projector { map: Precision::Double(map), offsets })
    }

    /// The float32 projector if the model has one, and the float64 one otherwise.
    pub(super) fn fast_projector(&self, context: &Context) -> Result<&Projector> {
        let single = self.prepared.single_projector.get_or_make(|| {
            if !self.is_single || self.space.kernel.is_linear() && self.basis.is_some() {
                return Ok(None);
            }
            let (coefficients, offsets) = self.expansion()?;
            let map = match &self.basis {
                _ if !self.tolerates_single(&coefficients, &offsets) => None,
                None if self.n_features() > SINGLE_COLUMNS => None,
                None => Some(Map::Collapsed(
                    self.space.clone(),
                    convert(coefficients.transpose().to_owned().as_ref()),
                )),
                Some(rows) => Basis::single(context, &self.space, rows)?
                    .map(|basis| Map::Tiles(basis, convert(coefficients.as_ref()))),
            };
            let Some(map) = map else {
                self.prepared
                    .projector
                    .get_or_make(|| self.double_projector(context, (coefficients, offsets)))?;
                return Ok(None);
            };
            Ok(Some(Projector { map: Precision::Single(map), offsets }))
        })?;
        single.as_ref().map_or_else(|| self.projector(context), Ok)
    }

    /// [`Projector::apply`], turning to float64 for rows that float32 cannot serve.
    pub(super) fn project(
        &self,
        context: &Context,
        projector: &Projector,
        rows: &Rows<'_>,
        range: Range<usize>,
        width: usize,
    ) -> Result<(Mat<f64>, Vec<f64>)> {
        let result = projector.apply(context, rows, range.clone(), width);
        let is_spoilt = || match &result {
            Ok((values, norms)) => {
                !linalg::is_finite(values.as_ref()) || self.has_large_offset(norms)
            }
            Err(error) => matches!(error, Error::Computation(_)),
        };
        if matches!(projector.map, Precision::Single(_)) && is_spoilt() {
            return self.projector(context)?.apply(context, rows, range, width);
        }
        result
    }

    /// Whether a precomputed row lies so far from the usual values that its own mean may hide them.
    fn has_large_offset(&self, squared_norms: &[f64]) -> bool {
        let usual = || linalg::norm(&self.eigenvalues.to_vec()).powi(2) / self.n_samples as f64;
        self.basis.is_none() && linalg::as_column(squared_norms).norm_max() > 400.0 * usual()
    }

    /// For a linear kernel: the components and then the mean, as rows in the frame's coordinates.
    pub(super) fn linear_axes(
        &self,
        context: &Context,
        rows: &Rows<'_>,
    ) -> Result<Cow<'_, Mat<f64>>> {
        if let Some(axes) = self.prepared.projector.0.get().and_then(Projector::linear_axes) {
            return Ok(Cow::Borrowed(axes));
        }
        let basis = Basis::new(context, &self.space, rows)?;
        basis.weighted_sums(context, self.expansion()?.0.as_ref()).map(Cow::Owned)
    }

    /// A score carries the kernel values' rounding errors times the norm of its coefficients.
    fn tolerates_single(&self, coefficients: &Mat<f64>, offsets: &[f64]) -> bool {
        let variances = self.explained_variance();
        let typical_value = offsets[offsets.len() - 1].hypot(linalg::norm(&variances.to_vec()));
        variances.iter().enumerate().all(|(j, variance)| {
            let error =
                <f32 as Real>::EPSILON * typical_value * linalg::norm(coefficients.col_as_slice(j));
            error <= SINGLE_ERROR_SHARE * variance.max(0.0).sqrt()
        })
    }

    pub(super) fn check_queries(&self, rows: &Rows<'_>) -> Result<()> {
        if self.basis.is_none() {
            Precomputed::require_dense(rows)?;
        }
        rows.require_width(self.n_features())
    }

    /// The scores of a range of rows.
    pub(super) fn scores(
        &self,
        context: &Context,
        rows: &Rows<'_>,
        range: Range<usize>,
    ) -> Result<Mat<f64>> {
        Ok(self
            .project(context, self.fast_projector(context)?, rows, range, self.n_components())?
            .0)
    }

    pub fn transform<O: Real>(&self, context: &Context, rows: &Rows<'_>) -> Result<Array2<O>> {
        self.check_queries(rows)?;
        let (shape, flops) =
            ((rows.len(), self.n_components()), self.fast_projector(context)?.row_flops());
        by_blocks(context, "transform", shape, flops, &|range| self.scores(context, rows, range))
    }
}
