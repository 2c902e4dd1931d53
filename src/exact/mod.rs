//! Exact Kernel PCA: the leading eigenpairs of the whole centred kernel matrix.

mod finish;
mod job;
mod low_rank;
mod solve;
mod warm_start;

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use crate::data::Rows;
use crate::error::{Error, Result};
use crate::estimator::{Estimator, Fitted, Method, Settings};
use crate::gram::Precomputed;
use crate::kernel::{Frame, Kernel, KernelType, Origin, Space};
use crate::model::{LearnedInverse, Model, Weights};
use crate::parallel::Context;
use job::Job;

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

/// How the eigenpairs are found. It changes the time, not the answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum EigenSolver {
    /// The cheapest exact route for the job's size and kernel.
    #[default]
    Auto,
    /// Householder tridiagonalisation of the whole matrix: O(n³) time and O(n²) memory.
    Dense,
    /// Block Lanczos iteration with full reorthogonalisation.
    Lanczos,
    /// Shifted power iteration with deflation, one eigenpair at a time.
    PowerIteration,
}

/// The settings that only [`KernelPCA`] has.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Exact {
    pub(crate) solver: EigenSolver,
    pub(crate) tolerance: f64,
    pub(crate) max_iterations: Option<usize>,
    pub(crate) cache_megabytes: Option<f64>,
    pub(crate) remove_zero_eig: bool,
}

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
    pub fn get_eigenvectors(&self) -> Option<&Array2<f64>> {
        match &self.model().ok()?.weights {
            Weights::Eigenvectors { vectors, .. } => Some(vectors),
            Weights::Landmarks { .. } => None,
        }
    }
}

impl Method for Exact {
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
        matches!(model.weights, Weights::Eigenvectors { .. })
    }

    fn fit(&self, context: &Context, settings: &Settings, rows: &Rows<'_>) -> Result<Fitted> {
        let job = Job::new(context, settings, self, rows.len());
        if settings.kernel == KernelType::Precomputed {
            let solution =
                solve::matrix(&job, &Precomputed::new(context, rows)?, rows.is_single())?;
            let frame = Frame::shifted_by(solution.centring.row_means.clone());
            let space = Space { kernel: Kernel::Linear, frame, is_lowered: false };
            return finish::finish(&job, solution, space, None, rows.is_single());
        }
        let kernel = settings.kernel.resolve(context, rows)?;
        if settings.inverse_alpha.is_some() {
            LearnedInverse::require_memory(kernel, rows)?;
        }
        let space = Space::new(kernel, rows, Origin::Free);
        let solution = solve::rows(&job, &space, rows)?;
        let mut fitted =
            finish::finish(&job, solution, space, Some(rows.to_static()?), rows.is_single())?;
        if let (Some(alpha), Some(scores)) = (settings.inverse_alpha, &fitted.scores) {
            fitted.model.learned =
                Some(LearnedInverse::fit(context, kernel, alpha, scores.as_ref(), rows)?);
        }
        Ok(fitted)
    }
}
