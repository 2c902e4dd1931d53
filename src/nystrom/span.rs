//! The landmarks' span: it turns rows into sums, and sums into a model.

use std::sync::Arc;

use crate::accuracy::{Precision, Scale, inverse_root, sign, zero_null_values};
use crate::data::{Rows, Weights};
use crate::eigen::Components;
use crate::error::{Error, Result};
use crate::estimator::Fitted;
use crate::features::{Sums, Whitening};
use crate::kernel::{Kernel, Origin, PackedRows, PreparedKernel};
use crate::linalg::{self, Mat};
use crate::model::{Expansion, LearnedInverse, Model};
use crate::parallel::Context;
use crate::plan::Route;
use crate::report::{Report, Warning};
use crate::settings::Settings;
use crate::source::Source;

/// With more of the variance outside the span, even the first component is mostly lost.
const USELESS_SHARE: f64 = 0.98;

pub struct Span {
    pub kernel: PreparedKernel,
    pub landmarks: Arc<Rows<'static>>,
    pub whitening: Arc<Whitening>,
    pub is_single: bool,
}

impl Span {
    pub fn new(
        context: &Context,
        function: Kernel,
        landmarks: Arc<Rows<'static>>,
        is_single: bool,
    ) -> Result<Self> {
        // Far from the origin, rounding would destroy a linear span. Moving the origin to the
        // landmarks' mean turns it into the flat through them.
        let kernel = PreparedKernel::new(function, &landmarks, Origin::FixedIfNear)?;
        let whitening = Arc::new(Whitening::new(context, &kernel, &landmarks)?);
        Ok(Self { kernel, landmarks, whitening, is_single })
    }

    /// The span and the sums behind a Nyström model.
    pub fn of(model: &Model) -> Option<(Self, &Sums)> {
        let (Source::Rows(kernel, landmarks), Expansion::Landmarks { whitening, sums, .. }) =
            (model.source.clone(), &model.expansion)
        else {
            return None;
        };
        Some((
            Self {
                kernel,
                landmarks,
                whitening: Arc::clone(whitening),
                is_single: model.is_single,
            },
            sums,
        ))
    }

    pub fn sum(&self, context: &Context, rows: &Rows<'_>, weights: &Weights) -> Result<Sums> {
        rows.require_width(self.landmarks.width())?;
        Whitening::require_memory(context, self.whitening.rank())?;
        self.whitening.sum(context, &self.kernel, &self.landmarks, rows, weights)
    }

    pub fn solve(&self, context: &Context, settings: &Settings, sums: Sums) -> Result<Fitted> {
        settings.require_room("n_landmarks", self.landmarks.len())?;
        if !sums.diagonal.is_finite() {
            return Err(Error::overflow());
        }
        let (mean, trace) = (&sums.moments.mean, sums.total_variance());
        let scale = Scale { trace, ..sums.moments.scale() };
        let axes = sums.moments.axes(context, settings.components, scale)?;
        let k = settings.components.count_of_all(&axes.values, scale);
        // A scatter has no negative eigenvalues, beyond rounding.
        let mut eigenvalues: Vec<f64> = axes.values.iter().map(|value| value.max(0.0)).collect();
        zero_null_values(&mut eigenvalues, scale.null_bound(&axes.values));
        eigenvalues.resize(k, 0.0);
        let warnings = self.warnings(settings, &sums);

        let directions = Mat::from_fn(mean.len(), k + 1, |i, j| match eigenvalues.get(j) {
            Some(0.0) => 0.0,
            Some(_) => axes.vectors[(i, j)],
            None => mean[i],
        });
        let mut offsets: Vec<f64> =
            (0..=k).map(|j| linalg::dot(directions.col_as_slice(j), mean)).collect();
        let mut coefficients =
            self.whitening.landmark_weights(context, directions.as_ref(), self.landmarks.len())?;
        let packed = PackedRows::new(context, &self.kernel, &self.landmarks)?;
        let mut scores = packed.expand_own(context, coefficients.subcols(0, k))?;
        for (j, offset) in offsets[..k].iter_mut().enumerate() {
            linalg::add_constant(scores.col_as_slice_mut(j), -*offset);
            let sign = sign(scores.col_as_slice(j));
            linalg::scale(scores.col_as_slice_mut(j), sign);
            linalg::scale(coefficients.col_as_slice_mut(j), sign);
            *offset *= sign;
        }
        let learn = |alpha| {
            LearnedInverse::fit(
                context,
                self.kernel.function,
                alpha,
                scores.as_ref(),
                &self.landmarks,
                &Weights::equal(self.landmarks.len()),
            )
        };
        // What lies outside the span bounds the error of the whole matrix.
        let least =
            eigenvalues.iter().map(|&value| inverse_root(value).powi(2)).fold(0.0, f64::max);
        let residual = (sums.outside_span() + scale.noise(axes.radius)) * least;
        let report =
            Report { route: Route::Nystrom, precision: Precision::Double, passes: 1, residual };
        let (source, n_samples) =
            (Source::Rows(self.kernel.clone(), Arc::clone(&self.landmarks)), sums.moments.count);
        let (coefficients, whitening) =
            (linalg::to_array(coefficients.as_ref())?, Arc::clone(&self.whitening));
        let weights = Weights { each: None, total: sums.moments.weight, unit: sums.unit };
        let expansion = Expansion::Landmarks { coefficients, offsets, whitening, sums };
        let mut model =
            Model::new(source, expansion, eigenvalues, trace, n_samples, self.is_single);
        model.weights = weights;
        model.learned = settings.inverse_alpha.map(learn).transpose()?;
        Ok(Fitted { model, scores: None, warnings, report })
    }

    fn warnings(&self, settings: &Settings, sums: &Sums) -> Vec<Warning> {
        let (outside, n) = (sums.share_outside(), sums.moments.count as f64);
        let mean_value = linalg::dot(&sums.moments.mean, &sums.moments.mean);
        // The first rows of a stream say little about the kernel.
        let is_telling = sums.moments.count >= self.landmarks.len();
        let useless = Warning::of_scale(settings.kernel, self.kernel.function.map, mean_value, n)
            .or((outside > USELESS_SHARE).then_some(Warning::PoorApproximation(outside)));
        let is_short = matches!(settings.components, Components::VarianceShare(share) if share > 1.0 - outside);
        let short = is_short.then_some(Warning::ShareNotReached(1.0 - outside));
        short.into_iter().chain(useless.filter(|_| is_telling)).collect()
    }

    /// [`Self::solve`] when no more rows are to come, so that a share which is short stays so.
    pub fn finish(&self, context: &Context, settings: &Settings, sums: Sums) -> Result<Fitted> {
        let fitted = self.solve(context, settings, sums)?;
        match fitted.warnings.first() {
            Some(short @ Warning::ShareNotReached(_)) => {
                Err(Error::parameter("n_components", short.to_string()))
            }
            _ => Ok(fitted),
        }
    }
}
