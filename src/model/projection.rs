//! Scores, in the cheapest form that is accurate.

use std::ops::Range;
use std::sync::Arc;

use ndarray::Array2;

use super::batches::by_blocks;
use super::projector::{Form, Projector};
use super::state::{Expansion, Model};
use crate::accuracy::SINGLE_SHARE;
use crate::data::Rows;
use crate::error::{Error, Result};
use crate::gram::Square;
use crate::kernel::{InputTransform, Inverse, Kernel, PackedRows, PreparedKernel};
use crate::linalg::{self, Mat, convert};
use crate::parallel::Context;
use crate::real::Real;
use crate::source::Source;

/// A linear model keeps its axes if they are at most so many values, or four times its own size.
/// Those of very wide sparse rows would outgrow the rows themselves.
const SMALL_AXES: f64 = 1e7;

impl Model {
    pub(super) fn projector(&self, context: &Context) -> Result<&Arc<Projector>> {
        self.projector.get_or_make(|| self.double_projector(context, self.coefficients()?))
    }

    fn double_projector(
        &self,
        context: &Context,
        (weights, mut offsets): (Mat<f64>, Vec<f64>),
    ) -> Result<Arc<Projector>> {
        let form = match (&self.source, &self.expansion) {
            (Source::Rows(kernel, rows), _) => {
                let plain = kernel.function.is_linear().then(|| kernel.with_plain_rows());
                let packed = PackedRows::new(context, plain.as_ref().unwrap_or(kernel), rows)?;
                let size = (rows.stored_values() + rows.len() * offsets.len()) as f64;
                let axes_size = kernel.input.width() as f64 * offsets.len() as f64;
                if kernel.function.is_linear()
                    && (!rows.is_sparse() || axes_size <= 4.0 * size + SMALL_AXES)
                {
                    Form::Collapsed(
                        kernel.input.clone(),
                        packed.weighted_sums(context, weights.as_ref())?,
                    )
                } else {
                    Form::Double(packed, weights)
                }
            }
            // Subtracting the means first keeps an offset out of the sums.
            (Source::Matrix(kind, _), Expansion::Eigenvectors { row_means, .. }) => {
                offsets.fill(0.0);
                Form::Collapsed(
                    InputTransform::shifted_by(row_means.clone(), kind.scaling()),
                    weights.transpose().to_owned(),
                )
            }
            (Source::Matrix(..), Expansion::Landmarks { .. }) => unreachable!("landmarks are rows"),
        };
        Ok(Arc::new(Projector { form, offsets }))
    }

    /// The float32 projector if the model has one, and the float64 one otherwise.
    pub(super) fn fast_projector(&self, context: &Context) -> Result<&Projector> {
        let single = self.single_projector.get_or_make(|| match &self.source {
            Source::Rows(kernel, rows) if self.is_single && !kernel.function.is_linear() => {
                let (weights, offsets) = self.coefficients()?;
                if self.tolerates_single(&weights, &offsets)
                    && let Some(packed) = PackedRows::if_accurate(context, kernel, rows)?
                {
                    return Ok(Some(Projector {
                        form: Form::Single(packed, convert(weights.as_ref())),
                        offsets,
                    }));
                }
                self.projector
                    .get_or_make(|| self.double_projector(context, (weights, offsets)))?;
                Ok(None)
            }
            _ => Ok(None),
        })?;
        single.as_ref().map_or_else(|| self.projector(context).map(Arc::as_ref), Ok)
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
            Ok((values, _)) => !linalg::is_finite(values.as_ref()),
            Err(error) => matches!(error, Error::Computation(_)),
        };
        if matches!(projector.form, Form::Single(..)) && is_spoilt() {
            return self.projector(context)?.apply(context, rows, range, width);
        }
        result
    }

    /// For a linear kernel: the components and then the mean, as columns in the transformed coordinates.
    pub fn linear_axes(&self, context: &Context) -> Result<Mat<f64>> {
        Ok(match &self.projector(context)?.form {
            Form::Collapsed(_, axes) => axes.transpose().to_owned(),
            Form::Double(packed, weights) => {
                packed.weighted_sums(context, weights.as_ref())?.transpose().to_owned()
            }
            Form::Single(..) => unreachable!("this projector is the float64 one"),
        })
    }

    /// The same in the input's own coordinates. `None` unless the model is ordinary PCA.
    pub fn input_axes(&self, context: &Context) -> Result<Option<Mat<f64>>> {
        let Source::Rows(
            PreparedKernel { function: Kernel { inverse: Inverse::Linear, .. }, input, .. },
            _,
        ) = &self.source
        else {
            return Ok(None);
        };
        let mut columns = input.to_input(&self.linear_axes(context)?)?;
        input.add_to_input(&input.shift, columns.col_as_slice_mut(self.n_components()));
        Ok(Some(columns))
    }

    /// A score carries the kernel values' rounding errors times the norm of its coefficients.
    fn tolerates_single(&self, coefficients: &Mat<f64>, offsets: &[f64]) -> bool {
        let variances = self.explained_variance();
        let typical_value = offsets[offsets.len() - 1].hypot(linalg::norm(&variances.to_vec()));
        variances.iter().enumerate().all(|(j, variance)| {
            let error =
                <f32 as Real>::EPSILON * typical_value * linalg::norm(coefficients.col_as_slice(j));
            error <= SINGLE_SHARE * variance.max(0.0).sqrt()
        })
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

    /// The true kernel values between all the basis rows.
    #[cfg(feature = "python")]
    pub fn kernel_matrix(&self, context: &Context) -> Result<Array2<f64>> {
        let (kernel, rows) = self.source.rows("the matrix needs rows")?;
        let (packed, n) = (PackedRows::new(context, &kernel.with_true_values(), rows)?, rows.len());
        crate::memory::require(16.0 * (n as f64).powi(2), "compute a part of it at a time")?;
        let mut matrix = crate::gram::lower_triangle(context, &packed)?;
        linalg::mirror_lower(matrix.first_mut(n));
        linalg::to_array(matrix.first(n))
    }

    /// The scores of the training rows of a precomputed matrix, which may be condensed.
    pub fn transform_square<O: Real>(
        &self,
        context: &Context,
        matrix: Square<'_>,
    ) -> Result<Array2<O>> {
        let (n, flops) = (matrix.order, self.projector(context)?.row_flops());
        by_blocks(context, "transform", (n, self.n_components()), flops, &|range| {
            let rows =
                Array2::from_shape_fn((range.len(), n), |(i, j)| matrix.entry(range.start + i, j));
            self.scores(context, &Rows::Double(rows.into()), 0..range.len())
        })
    }

    pub fn transform<O: Real>(&self, context: &Context, rows: &Rows<'_>) -> Result<Array2<O>> {
        self.source.check_queries(rows)?;
        let (shape, flops) =
            ((rows.len(), self.n_components()), self.fast_projector(context)?.row_flops());
        by_blocks(context, "transform", shape, flops, &|range| self.scores(context, rows, range))
    }
}
