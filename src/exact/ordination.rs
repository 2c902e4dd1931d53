//! Principal coordinates analysis, or classical MDS: Kernel PCA of −½·D².

use ndarray::Array2;

use super::settings::Exact;
use crate::data::{Rows, Weights};
use crate::error::Result;
use crate::estimator::{Estimator, Fitted, Method};
use crate::kernel::KernelType;
use crate::model::Model;
use crate::parallel::Context;
use crate::report::Warning;
use crate::settings::Settings;

/// Principal coordinates of a distance between rows. Its methods are those of [`Estimator`].
///
/// ```
/// use kpca::{Metric, PCoA};
///
/// let counts = ndarray::array![[9.0, 1.0, 0.0], [8.0, 2.0, 0.0], [0.0, 1.0, 9.0], [0.0, 3.0, 7.0]];
/// let coordinates = PCoA::new(Metric::BrayCurtis, 1)?.fit_transform(&counts)?;
/// assert!(coordinates[[0, 0]] * coordinates[[3, 0]] < 0.0);
/// # Ok::<(), kpca::Error>(())
/// ```
pub type PCoA = Estimator<Ordination>;

/// The distance between two rows. Two empty rows are at distance 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Metric {
    /// ‖x − y‖, which gives ordinary PCA.
    Euclidean,
    /// Σ |x − y|.
    Manhattan,
    /// 1 − x·y/(‖x‖ ‖y‖).
    Cosine,
    /// Σ |x − y|/Σ (x + y), on non-negative rows.
    BrayCurtis,
    /// Of the columns that either row fills, the share that only one fills; on non-negative rows.
    Jaccard,
    /// The input holds the distances: n x n to fit, or the rows of the triangle above the diagonal
    /// joined into a single row; and m x n to transform.
    Precomputed,
}

impl From<Metric> for KernelType {
    fn from(metric: Metric) -> Self {
        match metric {
            Metric::Euclidean => Self::Linear,
            Metric::Manhattan => Self::ManhattanDistance,
            Metric::Cosine => Self::CosineDistance,
            Metric::BrayCurtis => Self::BrayCurtisDistance,
            Metric::Jaccard => Self::JaccardDistance,
            Metric::Precomputed => Self::PrecomputedDistance,
        }
    }
}

/// The settings that only [`PCoA`] has.
#[derive(Clone, Debug, Default)]
pub struct Ordination(pub(crate) Exact);

impl PCoA {
    /// As [`KernelPCA::with_cache_size`](crate::KernelPCA::with_cache_size).
    #[must_use]
    pub fn with_cache_size(self, megabytes: f64) -> Self {
        self.change(|_, ordination| ordination.0.cache_megabytes = Some(megabytes))
    }

    /// As [`KernelPCA::get_eigenvectors`](crate::KernelPCA::get_eigenvectors).
    pub fn get_eigenvectors(&self) -> Option<&Array2<f64>> {
        self.model().ok()?.eigenvectors()
    }
}

impl Method for Ordination {
    type Kernel = Metric;
    const NAME: &'static str = "PCoA";

    fn validate(&self, settings: &Settings) -> Result<()> {
        self.0.validate(settings)
    }

    fn owns(model: &Model) -> bool {
        Exact::owns(model)
    }

    fn fit(
        &self,
        context: &Context,
        settings: &Settings,
        rows: &Rows<'_>,
        weights: &Weights,
    ) -> Result<Fitted> {
        let mut fitted = self.0.fit(context, settings, rows, weights)?;
        let empty = fitted.model.eigenvalues.iter().filter(|&&value| value <= 0.0).count();
        fitted.warnings.extend((empty > 0).then_some(Warning::EmptyAxes(empty)));
        Ok(fitted)
    }
}
