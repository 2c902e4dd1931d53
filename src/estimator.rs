//! What the estimators share: their builders, and every method of a fitted one.

use std::fmt;
use std::ops::ControlFlow;
use std::sync::Arc;

use ndarray::{Array1, Array2};

use crate::data::{Input, Rows, Weights};
use crate::eigen::Components;
use crate::error::{Error, Result};
use crate::gram::Square;
use crate::kernel::{Gamma, KernelType};
use crate::linalg::Mat;
use crate::model::{Model, narrow_matrix};
use crate::parallel::{Context, Monitor, Progress};
use crate::real::Real;
use crate::report::{Report, Warning};
use crate::settings::Settings;
use crate::source::Source;

/// A Kernel PCA estimator. Use it as [`KernelPCA`](crate::KernelPCA),
/// [`NystromKernelPCA`](crate::NystromKernelPCA) or [`PCoA`](crate::PCoA).
///
/// Results have the element type of their input, and `f64` for bytes. A clone shares the fitted model.
#[derive(Clone)]
pub struct Estimator<M> {
    pub(crate) state: State<M>,
    pub(crate) warnings: Vec<Warning>,
    report: Option<Report>,
    threads: Option<usize>,
    monitor: Option<Monitor>,
}

/// The part of an estimator that is saved.
#[derive(Clone)]
pub struct State<M> {
    pub settings: Settings,
    pub method: M,
    pub model: Option<Arc<Model>>,
    pub feature_names: Option<Vec<String>>,
    /// The Python estimator's own parameters, as JSON. Rust only carries them.
    pub python_params: Option<String>,
}

pub struct Fitted {
    pub model: Model,
    /// The training rows' scores, where the fit has them anyway.
    pub scores: Option<Mat<f64>>,
    pub warnings: Vec<Warning>,
    pub report: Report,
}

/// A way to fit. It cannot be named outside the crate.
pub trait Method: Clone + Default + fmt::Debug + Send + Sync {
    /// What its constructor takes.
    type Kernel: Into<KernelType>;
    /// The estimator's name, which also marks its files.
    const NAME: &'static str;

    fn validate(&self, settings: &Settings) -> Result<()>;

    /// Whether this method could have made the model.
    fn owns(model: &Model) -> bool;

    /// A precomputed matrix has not been checked yet. Other rows have, and none has weight 0.
    fn fit(
        &self,
        context: &Context,
        settings: &Settings,
        rows: &Rows<'_>,
        weights: &Weights,
    ) -> Result<Fitted>;
}

/// Settings. Those that [`new`](Self::new) does not take are checked by the next fit.
impl<M: Method> Estimator<M> {
    /// An unfitted estimator.
    ///
    /// # Errors
    /// [`Error::InvalidParameter`] for a bad kernel parameter, or no components.
    pub fn new(kernel: M::Kernel, n_components: usize) -> Result<Self> {
        let settings = Settings {
            kernel: kernel.into(),
            components: Components::Count(n_components),
            seed: 0,
            inverse_alpha: None,
            allows_constant: false,
        };
        Self::from_parts(settings, M::default())
    }

    pub(crate) fn from_parts(settings: Settings, method: M) -> Result<Self> {
        Self::from_state(State {
            settings,
            method,
            model: None,
            feature_names: None,
            python_params: None,
        })
        .validated()
    }

    pub(crate) fn from_state(state: State<M>) -> Self {
        Self { state, warnings: Vec::new(), report: None, threads: None, monitor: None }
    }

    fn validated(self) -> Result<Self> {
        self.validate().map(|()| self)
    }

    pub(crate) fn validate(&self) -> Result<()> {
        self.state.settings.validate()?;
        self.state.method.validate(&self.state.settings)
    }

    /// Changes a saved setting, which outdates Python's record of them.
    pub(crate) fn change(mut self, change: impl FnOnce(&mut Settings, &mut M)) -> Self {
        change(&mut self.state.settings, &mut self.state.method);
        self.state.python_params = None;
        self
    }

    /// Keeps a share of the variance, or all components, instead of a fixed number.
    #[must_use]
    pub fn with_components(self, components: Components) -> Self {
        self.change(|settings, _| settings.components = components)
    }

    /// Seeds the start vectors and the landmarks. The default is 0.
    #[must_use]
    pub fn with_seed(self, seed: u64) -> Self {
        self.change(|settings, _| settings.seed = seed)
    }

    /// Learns the inverse by kernel ridge regression with the penalty `alpha`.
    #[must_use]
    pub fn with_learned_inverse(self, alpha: f64) -> Self {
        self.change(|settings, _| settings.inverse_alpha = Some(alpha))
    }

    /// Uses at most this many threads. The default is all that the process is allowed. Not saved.
    #[must_use]
    pub fn with_threads(self, threads: usize) -> Self {
        Self { threads: Some(threads), ..self }
    }

    /// Calls `monitor` on the calling thread about every 50 ms of any long method.
    /// [`ControlFlow::Break`] ends that method with [`Error::Cancelled`]. Not saved.
    #[must_use]
    pub fn with_monitor(
        self,
        monitor: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> Self {
        Self { monitor: Some(Arc::new(monitor)), ..self }
    }

    pub(crate) fn context(&self) -> Context {
        Context::new(self.threads, self.monitor.clone())
    }
}

/// Fitting and projecting.
///
/// Each method fails on empty or non-finite input, overflow, too little memory and cancellation.
/// All but the fits also fail before a fit, and on input of another width. See [`Error`].
#[allow(clippy::missing_errors_doc, reason = "listed once, above")]
impl<M: Method> Estimator<M> {
    /// Fits to the rows of `x`, replacing any earlier fit.
    pub fn fit<X: Input + ?Sized>(&mut self, x: &X) -> Result<&mut Self> {
        self.fit_rows(&self.context(), &x.unchecked_rows(), None).map(|()| self)
    }

    /// Fits to the rows of `x` and returns their scores, for less work than two calls.
    pub fn fit_transform<X: Input + ?Sized>(&mut self, x: &X) -> Result<Array2<X::Element>> {
        self.fit_transform_rows(&self.context(), &x.unchecked_rows(), None)
    }

    /// [`fit`](Self::fit) with a weight for each row. A whole number stands for that many copies
    /// of the row, and 0 leaves it out. None may be negative.
    pub fn fit_weighted<X: Input + ?Sized>(&mut self, x: &X, weights: &[f64]) -> Result<&mut Self> {
        self.fit_rows(&self.context(), &x.unchecked_rows(), Some(weights)).map(|()| self)
    }

    /// [`fit_transform`](Self::fit_transform) with the weights of [`fit_weighted`](Self::fit_weighted).
    pub fn fit_transform_weighted<X: Input + ?Sized>(
        &mut self,
        x: &X,
        weights: &[f64],
    ) -> Result<Array2<X::Element>> {
        self.fit_transform_rows(&self.context(), &x.unchecked_rows(), Some(weights))
    }

    /// The scores of the rows of `x`: one column for each component.
    pub fn transform<X: Input + ?Sized>(&self, x: &X) -> Result<Array2<X::Element>> {
        self.model()?.transform(&self.context(), &x.as_rows()?)
    }

    /// Rows in input space whose scores are near `z`. Linear and rbf kernels invert on their own;
    /// others give [`Error::NoInverse`] without [`with_learned_inverse`](Self::with_learned_inverse).
    pub fn inverse_transform<X: Input + ?Sized>(&self, z: &X) -> Result<Array2<X::Element>> {
        self.model()?.inverse_transform(&self.context(), &z.as_rows()?)
    }

    /// Projects the rows of `x` onto the components and brings them back to input space.
    pub fn denoise<X: Input + ?Sized>(&self, x: &X) -> Result<Array2<X::Element>> {
        self.model()?.denoise(&self.context(), &x.as_rows()?)
    }

    /// The rows of `x`, with each NaN replaced by the value that the model implies from the rest
    /// of its row. It needs what [`denoise`](Self::denoise) needs.
    pub fn impute<X: Input + ?Sized>(&self, x: &X) -> Result<Array2<X::Element>> {
        self.model()?.impute(&self.context(), &x.unchecked_rows().validated_with_gaps()?)
    }

    /// Each row's squared distance, in feature space, from its projection.
    pub fn reconstruction_error<X: Input + ?Sized>(&self, x: &X) -> Result<Array1<X::Element>> {
        self.model()?.reconstruction_error(&self.context(), &x.as_rows()?)
    }

    /// Each row's Σ score²/variance over the components that are not null.
    pub fn hotelling_t2<X: Input + ?Sized>(&self, x: &X) -> Result<Array1<X::Element>> {
        self.model()?.hotelling_t2(&self.context(), &x.as_rows()?)
    }

    /// For each component (row) and feature (column): the feature's variance times the mean
    /// squared slope of the score, over the rows of `x`.
    pub fn feature_sensitivity<X: Input + ?Sized>(&self, x: &X) -> Result<Array2<X::Element>> {
        self.model()?.feature_sensitivity(&self.context(), &x.as_rows()?)
    }

    fn fitted(
        &self,
        context: &Context,
        rows: &Rows<'_>,
        weights: Option<&[f64]>,
    ) -> Result<Fitted> {
        let State { settings, method, .. } = &self.state;
        self.validate()?;
        rows.require_entries()?;
        if settings.kernel.function().is_none() {
            let order = Square::new(settings.kernel, rows)?.order;
            settings.require_rows(order)?;
            return method.fit(context, settings, rows, &Weights::new(weights, order)?);
        }
        rows.require_finite_on(context).and_then(|()| settings.kernel.check(rows))?;
        let weights = Weights::new(weights, rows.len())?;
        let kept = weights.kept_rows();
        settings.require_rows(kept.as_ref().map_or(rows.len(), Vec::len))?;
        let Some(kept) = kept else {
            return method.fit(context, settings, rows, &weights);
        };
        let (rows, weights) =
            (rows.select(kept.iter().copied())?, weights.select(kept.into_iter()));
        Ok(Fitted { scores: None, ..method.fit(context, settings, &rows, &weights)? })
    }

    pub(crate) fn fit_rows(
        &mut self,
        context: &Context,
        rows: &Rows<'_>,
        weights: Option<&[f64]>,
    ) -> Result<()> {
        let fitted = self.fitted(context, rows, weights)?;
        self.adopt(fitted, None);
        Ok(())
    }

    pub(crate) fn fit_transform_rows<O: Real>(
        &mut self,
        context: &Context,
        rows: &Rows<'_>,
        weights: Option<&[f64]>,
    ) -> Result<Array2<O>> {
        let fitted = self.fitted(context, rows, weights)?;
        let scores = match (&fitted.scores, &fitted.model.source) {
            (Some(scores), _) => narrow_matrix(context, scores.as_ref())?,
            (None, Source::Rows(..)) => fitted.model.transform(context, rows)?,
            (None, &Source::Matrix(kind, _)) => {
                fitted.model.transform_square(context, Square::new(kind, rows)?)?
            }
        };
        self.adopt(fitted, None);
        Ok(scores)
    }

    pub(crate) fn adopt(&mut self, fitted: Fitted, feature_names: Option<Vec<String>>) {
        self.state.model = Some(Arc::new(fitted.model));
        (self.state.feature_names, self.warnings) = (feature_names, fitted.warnings);
        self.report = Some(fitted.report);
    }

    pub(crate) fn model(&self) -> Result<&Model> {
        self.state.model.as_deref().ok_or(Error::NotFitted)
    }
}

/// Settings and results. The results are `None` before a fit.
impl<M: Method> Estimator<M> {
    /// The kernel as it was given, with any γ rule.
    pub fn get_kernel(&self) -> KernelType {
        self.state.settings.kernel
    }

    /// The number of components: the one asked for, or else the one fitted (0 before a fit).
    pub fn get_n_components(&self) -> usize {
        match self.state.settings.components {
            Components::Count(count) => count,
            _ => self.model().map_or(0, Model::n_components),
        }
    }

    /// The γ that the fit used, if its kernel has one.
    pub fn get_gamma(&self) -> Option<f64> {
        self.model().ok()?.gamma()
    }

    /// The number of training rows.
    pub fn get_n_samples(&self) -> Option<usize> {
        Some(self.model().ok()?.n_samples)
    }

    /// The number of columns of the training rows.
    pub fn get_n_features(&self) -> Option<usize> {
        Some(self.model().ok()?.n_features())
    }

    /// The names of those columns, for a model that Python fitted on a data frame.
    pub fn get_feature_names(&self) -> Option<&[String]> {
        self.state.feature_names.as_deref()
    }

    /// The eigenvalues λ of the centred kernel matrix, in descending order.
    pub fn get_eigenvalues(&self) -> Option<&Array1<f64>> {
        Some(&self.model().ok()?.eigenvalues)
    }

    /// λ/(n − 1), where n is the total weight.
    pub fn get_explained_variance(&self) -> Option<Array1<f64>> {
        self.model().ok().map(Model::explained_variance)
    }

    /// λ over the trace of the centred kernel matrix, or over the sum of the positive eigenvalues
    /// found if that is larger.
    pub fn get_explained_variance_ratio(&self) -> Option<Array1<f64>> {
        self.model().ok().map(Model::explained_variance_ratio)
    }

    /// The unit axes of the linear kernel, as `n_components` x `n_features`; zeros for a null one.
    pub fn get_components(&self) -> Option<Array2<f64>> {
        let (model, context) = (self.model().ok()?, self.context());
        let axes = model.input_axes(&context).ok()??;
        Some(crate::linalg::to_array(axes.subcols(0, model.n_components())).ok()?.reversed_axes())
    }

    /// How the latest fit ran. Not saved.
    pub fn get_report(&self) -> Option<Report> {
        self.report
    }

    /// What the latest fit had to say. Not saved.
    pub fn get_warnings(&self) -> &[Warning] {
        &self.warnings
    }
}

/// An rbf kernel with γ = 0.1, and 2 components.
impl<M: Method<Kernel = KernelType>> Default for Estimator<M> {
    fn default() -> Self {
        Self::new(KernelType::RBF { gamma: Gamma::Value(0.1) }, 2).expect("the defaults are valid")
    }
}

impl<M: Method> fmt::Debug for Estimator<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct(M::NAME)
            .field("settings", &self.state.settings)
            .field("method", &self.state.method)
            .field("eigenvalues", &self.get_eigenvalues())
            .finish_non_exhaustive()
    }
}
