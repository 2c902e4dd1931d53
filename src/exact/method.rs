//! The exact estimator.

use std::sync::Arc;

use ndarray::Array2;

use super::components::components;
use super::settings::Exact;
use super::solve::solve;
use crate::data::{Rows, Weights};
use crate::error::{Error, Result};
use crate::estimator::{Estimator, Fitted, Method};
use crate::kernel::KernelType;
use crate::linalg::Mat;
use crate::model::{Expansion, LearnedInverse, Model};
use crate::parallel::Context;
use crate::plan::EigenSolver;
use crate::settings::Settings;
use crate::source::Source;

/// Exact Kernel PCA, at any number of rows. Its methods are those of [`Estimator`].
///
/// ```
/// use kpca::{Gamma, KernelPCA, KernelType};
///
/// let x = ndarray::array![[0.0, 0.1], [0.2, 0.0], [3.0, 3.1], [3.2, 3.0]];
/// let mut model = KernelPCA::new(KernelType::RBF { gamma: Gamma::Median }, 2)?;
/// let scores = model.fit_transform(&x)?;
/// assert!(scores[[0, 0]] * scores[[3, 0]] < 0.0);
/// # Ok::<(), kpca::Error>(())
/// ```
pub type KernelPCA = Estimator<Exact>;

impl KernelPCA {
    /// Chooses the eigensolver.
    #[must_use]
    pub fn with_eigen_solver(self, solver: EigenSolver) -> Self {
        self.change(|_, exact| exact.solver = solver)
    }

    /// The relative residual at which iteration stops. The default, 0, means full accuracy.
    #[must_use]
    pub fn with_tol(self, tolerance: f64) -> Self {
        self.change(|_, exact| exact.tolerance = tolerance)
    }

    /// Bounds the iterations; a fit that needs more fails.
    #[must_use]
    pub fn with_max_iter(self, iterations: usize) -> Self {
        self.change(|_, exact| exact.max_iterations = Some(iterations))
    }

    /// Keeps at most this many megabytes of kernel values, and recomputes the rest.
    /// The default is a quarter of the available memory.
    #[must_use]
    pub fn with_cache_size(self, megabytes: f64) -> Self {
        self.change(|_, exact| exact.cache_megabytes = Some(megabytes))
    }

    /// Leaves out null and negative components, instead of giving zero columns for them.
    #[must_use]
    pub fn with_remove_zero_eig(self, remove: bool) -> Self {
        self.change(|_, exact| exact.remove_zero_eig = remove)
    }

    /// The eigensolver that was asked for.
    pub fn get_eigen_solver(&self) -> EigenSolver {
        self.state.method.solver
    }

    /// The unit eigenvectors of the centred kernel matrix, as `n_samples` x `n_components`.
    /// With weights, each has Σ w·v² = 1.
    pub fn get_eigenvectors(&self) -> Option<&Array2<f64>> {
        self.model().ok()?.eigenvectors()
    }
}

impl Method for Exact {
    type Kernel = KernelType;
    const NAME: &'static str = "KernelPCA";

    fn validate(&self, _: &Settings) -> Result<()> {
        let at_least_zero = |name, value| Error::check(name, value, value >= 0.0, "at least 0");
        if self.max_iterations == Some(0) {
            return Err(Error::parameter("max_iter", "it must be at least 1"));
        }
        at_least_zero("tol", self.tolerance)
            .and(at_least_zero("cache_size", self.cache_megabytes.unwrap_or(0.0)))
    }

    fn owns(model: &Model) -> bool {
        matches!(model.expansion, Expansion::Eigenvectors { .. })
    }

    fn fit(
        &self,
        context: &Context,
        settings: &Settings,
        rows: &Rows<'_>,
        weights: &Weights,
    ) -> Result<Fitted> {
        // The model needs a copy in any case, and strided rows are slow to read more than once.
        let is_early = settings.kernel.function().is_some() && rows.is_strided();
        let copy = is_early.then(|| rows.copy(context).map(Arc::new)).transpose()?;
        let rows = &copy.as_deref().map_or(rows.view(), Rows::view);
        let source = Source::new(context, settings.kernel, rows, weights)?;
        let learns = settings.inverse_alpha.zip(source.kind().function());
        if let Some((_, function)) = learns {
            LearnedInverse::require_memory(function, rows)?;
        }
        let solution = solve(context, settings, self, &source, rows, weights)?;
        let mut fitted = components(
            context,
            settings,
            self.remove_zero_eig,
            source.to_static(context, copy.clone())?,
            weights,
            solution,
            rows.is_single(),
        )?;
        if let Some((alpha, function)) = learns {
            let scores = if let Some(scores) = fitted.scores.take() {
                scores
            } else {
                let scores = fitted.model.transform(context, rows)?;
                Mat::from_fn(scores.nrows(), scores.ncols(), |i, j| scores[(i, j)])
            };
            fitted.model.learned = Some(LearnedInverse::fit(
                context,
                function,
                alpha,
                scores.as_ref(),
                rows,
                weights,
            )?);
            fitted.scores = Some(scores);
        }
        Ok(fitted)
    }
}
