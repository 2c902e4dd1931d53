//! The approximate estimator.

use std::sync::Arc;

use ndarray::Array2;

use super::landmarks;
use super::span::Span;
use crate::data::{Input, Rows, Weights};
use crate::error::{Error, Result};
use crate::estimator::{Estimator, Fitted, Method};
use crate::features::{Sums, Whitening};
use crate::kernel::{KernelType, Spectrum};
use crate::model::{Expansion, Model};
use crate::parallel::Context;
use crate::report::Warning;
use crate::settings::Settings;

/// Approximate Kernel PCA, in O(n·m²) time and O(m²) memory for m landmarks.
/// Its methods are those of [`Estimator`].
///
/// ```
/// use kpca::{Gamma, KernelType, NystromKernelPCA};
/// use ndarray::{Array2, Axis};
///
/// let x = Array2::from_shape_fn((1000, 3), |(i, j)| ((i * (j + 2)) as f64).sin());
/// let mut model = NystromKernelPCA::new(KernelType::RBF { gamma: Gamma::Auto }, 2)?.with_n_landmarks(50);
/// for batch in x.axis_chunks_iter(Axis(0), 250) {
///     model.partial_fit(&batch)?;
/// }
/// assert!(model.get_approximation_error().unwrap() < 0.01);
/// # Ok::<(), kpca::Error>(())
/// ```
pub type NystromKernelPCA = Estimator<Nystrom>;

/// The settings that only [`NystromKernelPCA`] has.
#[derive(Clone, Debug)]
pub struct Nystrom {
    pub(crate) n_landmarks: usize,
    pub(crate) landmarks: Option<Arc<Rows<'static>>>,
}

impl Default for Nystrom {
    fn default() -> Self {
        Self { n_landmarks: 1000, landmarks: None }
    }
}

impl NystromKernelPCA {
    /// The number of landmarks to choose, 1,000 by default. With fewer rows, all are landmarks.
    #[must_use]
    pub fn with_n_landmarks(self, count: usize) -> Self {
        self.change(|_, nystrom| nystrom.n_landmarks = count)
    }

    /// Uses a copy of these rows as the landmarks.
    ///
    /// # Errors
    /// If they are empty or not finite.
    pub fn with_landmarks<X: Input + ?Sized>(self, landmarks: &X) -> Result<Self> {
        let landmarks = Arc::new(landmarks.as_rows()?.to_static()?);
        Ok(self.change(|_, nystrom| nystrom.landmarks = Some(landmarks)))
    }

    /// Adds a batch of rows to the fit. The first one sets γ and the landmarks.
    ///
    /// # Errors
    /// Those of [`fit`](Self::fit), and a batch of another width than the first.
    pub fn partial_fit<X: Input + ?Sized>(&mut self, x: &X) -> Result<&mut Self> {
        self.partial_fit_rows(&self.context(), &x.as_rows()?, None).map(|()| self)
    }

    /// [`partial_fit`](Self::partial_fit) with a weight for each row.
    ///
    /// # Errors
    /// Those of [`fit_weighted`](Self::fit_weighted) too.
    pub fn partial_fit_weighted<X: Input + ?Sized>(
        &mut self,
        x: &X,
        weights: &[f64],
    ) -> Result<&mut Self> {
        self.partial_fit_rows(&self.context(), &x.as_rows()?, Some(weights)).map(|()| self)
    }

    /// A dense copy of the fitted landmarks.
    pub fn get_landmarks(&self) -> Option<Array2<f64>> {
        let rows = Span::of(self.model().ok()?)?.0.landmarks;
        let mut dense = crate::memory::array(rows.len(), rows.width()).ok()?;
        (0..rows.len())
            .for_each(|row| rows.for_each_entry(row, |column, value| dense[(row, column)] = value));
        Some(dense)
    }

    /// The share of the variance in feature space that lies outside the landmarks' span.
    pub fn get_approximation_error(&self) -> Option<f64> {
        Span::of(self.model().ok()?).map(|(_, sums)| sums.share_outside())
    }

    pub(crate) fn partial_fit_rows(
        &mut self,
        context: &Context,
        rows: &Rows<'_>,
        weights: Option<&[f64]>,
    ) -> Result<()> {
        self.validate()?;
        self.state.settings.kernel.check(rows)?;
        let weights = &Weights::new(weights, rows.len())?;
        let (settings, method) = (&self.state.settings, &self.state.method);
        let Some((span, earlier)) = self.model().ok().and_then(Span::of) else {
            if method.landmarks.is_none() {
                settings.require_rows(rows.len())?;
            }
            let span = method.span_of(context, settings, rows, weights)?;
            let mut fitted = span.solve(context, settings, span.sum(context, rows, weights)?)?;
            if method.landmarks.is_none() && rows.len() < method.n_landmarks {
                fitted.warnings.push(Warning::FewLandmarks(rows.len()));
            }
            self.adopt(fitted, None);
            return Ok(());
        };
        let mut sums = span.sum(context, rows, weights)?;
        let warning = drift(earlier, &sums);
        sums.merge(earlier);
        let mut fitted = span.solve(context, &self.state.settings, sums)?;
        fitted.warnings.extend(warning);
        let feature_names = self.state.feature_names.take();
        self.adopt(fitted, feature_names);
        Ok(())
    }
}

impl Nystrom {
    /// The landmarks of a fit on so many rows.
    fn count(&self, n_rows: usize) -> usize {
        self.landmarks.as_ref().map_or(self.n_landmarks.min(n_rows), |given| given.len())
    }

    /// The rows that landmarks are chosen from.
    pub(crate) fn sample(&self, n_rows: usize, weights: &Weights, seed: u64) -> Vec<usize> {
        landmarks::sample(
            n_rows,
            weights,
            if self.landmarks.is_some() { 1 } else { self.n_landmarks },
            seed,
        )
    }

    fn span_of(
        &self,
        context: &Context,
        settings: &Settings,
        rows: &Rows<'_>,
        weights: &Weights,
    ) -> Result<Span> {
        Whitening::require_memory(context, self.count(rows.len()))?;
        let sample = rows.select(self.sample(rows.len(), weights, settings.seed).into_iter())?;
        self.span(context, settings, settings.kernel.resolve(context, rows, weights)?, sample)
    }

    /// The span of the given landmarks, or of ones chosen from a sample. γ must be a number.
    pub(crate) fn span(
        &self,
        context: &Context,
        settings: &Settings,
        kernel: KernelType,
        rows: Rows<'static>,
    ) -> Result<Span> {
        let is_single = rows.is_single();
        let function = kernel.function().expect("the settings were validated");
        let count = self.count(rows.len());
        settings.require_room("n_landmarks", count)?;
        let landmarks = match &self.landmarks {
            Some(given) if given.width() != rows.width() => {
                let reason = format!(
                    "they have {} features, but the data has {}",
                    given.width(),
                    rows.width()
                );
                return Err(Error::parameter("landmarks", reason));
            }
            Some(given) => Arc::clone(given),
            None => Arc::new(landmarks::choose(context, function, rows, count, settings.seed)?),
        };
        kernel.check(&landmarks)?;
        Span::new(context, function, landmarks, is_single)
    }
}

/// Warns of a batch that lies much further outside the span than the rows before it.
fn drift(earlier: &Sums, batch: &Sums) -> Option<Warning> {
    let (count, few) =
        (batch.moments.weight, 10.0 * batch.moments.weight / batch.moments.count.max(1) as f64);
    let variance = earlier.total_variance() / earlier.moments.weight;
    // The rows that gave the landmarks lie within the span, and a few rows are a noisy sample.
    let (seen, rank) = (earlier.moments.count as f64, earlier.moments.mean.len() as f64);
    let flattery = if seen > rank { seen / (seen - rank) } else { 1.0 };
    let expected = (0.05 + 2.0 * flattery * earlier.share_outside()) * (count + few) * variance;
    let share = batch.outside_span() / (count * variance).max(batch.total_variance());
    let is_telling = earlier.moments.count >= earlier.moments.mean.len().min(30);
    (is_telling && batch.outside_span() > expected).then_some(Warning::OutsideSpan(share.min(1.0)))
}

impl Method for Nystrom {
    type Kernel = KernelType;
    const NAME: &'static str = "NystromKernelPCA";

    fn validate(&self, settings: &Settings) -> Result<()> {
        if self.n_landmarks == 0 {
            return Err(Error::parameter("n_landmarks", "it must be at least 1"));
        }
        if settings.kernel.function().is_none()
            || matches!(settings.kernel.spectrum(), Spectrum::Indefinite | Spectrum::Distances)
        {
            return Err(Error::parameter(
                "kernel",
                "the Nyström method needs a positive semidefinite kernel function, which rules out sigmoid, \
                 precomputed, and poly with a fractional degree or coef0 < 0; KernelPCA takes those",
            ));
        }
        Ok(())
    }

    fn owns(model: &Model) -> bool {
        matches!(model.expansion, Expansion::Landmarks { .. })
    }

    fn fit(
        &self,
        context: &Context,
        settings: &Settings,
        rows: &Rows<'_>,
        weights: &Weights,
    ) -> Result<Fitted> {
        let span = self.span_of(context, settings, rows, weights)?;
        span.finish(context, settings, span.sum(context, rows, weights)?)
    }
}
