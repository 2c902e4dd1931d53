//! The landmarks' span: it turns rows into sums, and sums into a model.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Nystrom, landmarks};
use crate::data::Rows;
use crate::eigen::{Components, Scale, dense};
use crate::error::{Error, Result};
use crate::estimator::{Fitted, Settings};
use crate::features::{Sums, Whitening};
use crate::kernel::{Basis, Kernel, Origin, Space};
use crate::linalg::{self, Mat};
use crate::model::{LearnedInverse, Model, Prepared, Warning, Weights, sign, zero_null_values};
use crate::parallel::Context;

/// With more of the variance outside the span, even the first component is mostly lost.
const USELESS_SHARE: f64 = 0.98;

#[derive(Serialize, Deserialize)]
pub struct Span {
    space: Space,
    landmarks: Arc<Rows<'static>>,
    whitening: Arc<Whitening>,
    is_single: bool,
}

impl Span {
    /// The span of the given landmarks, or of ones chosen from `rows`.
    pub fn choose(
        context: &Context,
        settings: &Settings,
        method: &Nystrom,
        kernel: Kernel,
        rows: &Rows<'_>,
    ) -> Result<Self> {
        let count = method
            .landmarks
            .as_ref()
            .map_or(method.n_landmarks.min(rows.len()), |given| given.len());
        settings.require_room("n_landmarks", count)?;
        Whitening::require_memory(context, count)?;
        let landmarks = match &method.landmarks {
            Some(given) if given.width() != rows.width() => {
                let reason = format!(
                    "they have {} features, but the data has {}",
                    given.width(),
                    rows.width()
                );
                return Err(Error::parameter("landmarks", reason));
            }
            Some(given) => Arc::clone(given),
            None => Arc::new(landmarks::choose(context, kernel, rows, count, settings.seed)?),
        };
        // Moving the origin to the landmarks' mean turns their span into the flat through them.
        let space = Space::new(kernel, &landmarks, Origin::FixedIfNear);
        let whitening = Arc::new(Whitening::new(context, &space, &landmarks)?);
        Ok(Self { space, landmarks, whitening, is_single: rows.is_single() })
    }

    /// The span and the sums behind a Nyström model.
    pub fn of(model: &Model) -> Option<(Self, &Sums)> {
        let Weights::Landmarks { whitening, sums, .. } = &model.weights else {
            return None;
        };
        let (space, landmarks) = (model.space.clone(), model.basis.clone()?);
        Some((
            Self { space, landmarks, whitening: Arc::clone(whitening), is_single: model.is_single },
            sums,
        ))
    }

    pub fn sum(&self, context: &Context, rows: &Rows<'_>) -> Result<Sums> {
        rows.require_width(self.landmarks.width())?;
        Whitening::require_memory(context, self.whitening.rank())?;
        self.whitening.sum(context, &self.space, &self.landmarks, rows)
    }

    pub fn solve(&self, context: &Context, settings: &Settings, sums: Sums) -> Result<Fitted> {
        settings.require_room("n_landmarks", self.landmarks.len())?;
        if !sums.diagonal.is_finite() {
            return Err(Error::overflow());
        }
        let (mean, trace) = (&sums.moments.mean, sums.total_variance());
        let scale = Scale { trace, ..sums.moments.scale() };
        let axes = dense::solve_cheaply(
            context,
            sums.moments.scatter.clone(),
            settings.components,
            scale,
        )?;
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
        let basis = Basis::new(context, &self.space, &self.landmarks)?;
        let mut scores = basis.expand_own(context, coefficients.subcols(0, k))?;
        for (j, offset) in offsets[..k].iter_mut().enumerate() {
            scores.col_as_slice_mut(j).iter_mut().for_each(|score| *score -= *offset);
            let sign = sign(scores.col_as_slice(j));
            linalg::scale(scores.col_as_slice_mut(j), sign);
            linalg::scale(coefficients.col_as_slice_mut(j), sign);
            *offset *= sign;
        }
        let learn = |alpha| {
            LearnedInverse::fit(context, self.space.kernel, alpha, scores.as_ref(), &self.landmarks)
        };
        let model = Model {
            space: self.space.clone(),
            basis: Some(Arc::clone(&self.landmarks)),
            eigenvalues: eigenvalues.into(),
            trace,
            n_samples: sums.moments.count,
            is_single: self.is_single,
            learned: settings.inverse_alpha.map(learn).transpose()?,
            weights: Weights::Landmarks {
                coefficients: linalg::to_array(coefficients.as_ref())?,
                offsets,
                whitening: Arc::clone(&self.whitening),
                sums,
            },
            prepared: Prepared::default(),
        };
        Ok(Fitted { model, scores: None, warnings })
    }

    fn warnings(&self, settings: &Settings, sums: &Sums) -> Vec<Warning> {
        let (outside, n) = (sums.share_outside(), sums.moments.count as f64);
        let mean_value = linalg::dot(&sums.moments.mean, &sums.moments.mean);
        // The first rows of a stream say little about the kernel.
        let is_telling = sums.moments.count >= self.landmarks.len();
        let useless = Warning::of_scale(settings, self.space.kernel, mean_value, n)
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
