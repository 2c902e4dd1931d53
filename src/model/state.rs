//! The fitted state.
//!
//! Every model is basis rows B, coefficients A and an offset b: transform(X) = k(X, B)·A − b.
//! Centring is folded into A and b. One more column of A holds the weights w of the feature-space
//! mean, μ = Σ wᵢ·φ(Bᵢ), and one more entry of b holds ‖μ‖².

use std::sync::Arc;

use ndarray::{Array1, Array2};

use super::lazy::Lazy;
use super::learned::LearnedInverse;
use super::preimage::PreImager;
use super::projector::Projector;
use crate::accuracy::inverse_root;
use crate::data::Weights;
use crate::eigen::positive_sum;
use crate::error::Result;
use crate::features::{Sums, Whitening};
use crate::linalg::{self, Mat};
use crate::source::Source;

pub struct Model {
    pub source: Source<'static>,
    pub expansion: Expansion,
    pub eigenvalues: Array1<f64>,
    /// trace(Kc): n times the variance in feature space.
    pub trace: f64,
    /// The sum of the positive eigenvalues that the fit found.
    pub positive_sum: f64,
    pub n_samples: usize,
    /// A Nyström model keeps only their total and unit.
    pub weights: Weights,
    /// Whether the training data was float32.
    pub is_single: bool,
    pub learned: Option<LearnedInverse>,
    pub(super) projector: Lazy<Arc<Projector>>,
    /// The same in float32, if that is accurate.
    pub(super) single_projector: Lazy<Option<Projector>>,
    pub(super) pre_imager: Lazy<PreImager>,
}

/// What A and b follow from.
pub enum Expansion {
    /// An exact fit: A = W·H·V/√λ, where W holds the rows' weights.
    Eigenvectors {
        vectors: Array2<f64>,
        /// K·w.
        row_means: Vec<f64>,
    },
    /// A Nyström fit, with what it needs to take more rows.
    Landmarks {
        coefficients: Array2<f64>,
        offsets: Vec<f64>,
        whitening: Arc<Whitening>,
        sums: Sums,
    },
}

impl Model {
    pub fn new(
        source: Source<'static>,
        expansion: Expansion,
        eigenvalues: Vec<f64>,
        trace: f64,
        n_samples: usize,
        is_single: bool,
    ) -> Self {
        Self {
            source,
            expansion,
            positive_sum: positive_sum(&eigenvalues),
            weights: Weights::equal(n_samples),
            eigenvalues: eigenvalues.into(),
            trace,
            n_samples,
            is_single,
            learned: None,
            projector: Lazy::default(),
            single_projector: Lazy::default(),
            pre_imager: Lazy::default(),
        }
    }

    pub fn n_components(&self) -> usize {
        self.eigenvalues.len()
    }

    pub fn n_features(&self) -> usize {
        self.source.shape().1
    }

    pub fn gamma(&self) -> Option<f64> {
        self.source.kind().function()?.map.gamma()
    }

    pub fn eigenvectors(&self) -> Option<&Array2<f64>> {
        match &self.expansion {
            Expansion::Eigenvectors { vectors, .. } => Some(vectors),
            Expansion::Landmarks { .. } => None,
        }
    }

    pub fn explained_variance(&self) -> Array1<f64> {
        let Weights { total, unit, .. } = self.weights;
        &self.eigenvalues / (total - unit).max(unit)
    }

    /// All zeros where there is no variance to explain.
    pub fn explained_variance_ratio(&self) -> Array1<f64> {
        // The two differ only where negative eigenvalues have lowered the trace.
        let whole = self.trace.max(self.positive_sum);
        self.eigenvalues.mapv(|value| if whole > 0.0 { value / whole } else { 0.0 })
    }

    /// A and b, each with its entry for the mean.
    pub fn coefficients(&self) -> Result<(Mat<f64>, Vec<f64>)> {
        let (n, k) = (self.source.shape().0, self.n_components());
        let mut matrix = linalg::zeros(n, k + 1)?;
        let offsets = match &self.expansion {
            Expansion::Landmarks { coefficients, offsets, .. } => {
                matrix.copy_from(linalg::view(coefficients));
                offsets.clone()
            }
            Expansion::Eigenvectors { vectors, row_means } => {
                matrix.subcols_mut(0, k).copy_from(linalg::view(vectors));
                self.weights.centre(matrix.as_mut());
                self.weights.scale_rows(matrix.as_mut(), 1.0);
                for (j, &value) in self.eigenvalues.iter().enumerate() {
                    linalg::scale(matrix.col_as_slice_mut(j), inverse_root(value));
                }
                self.weights.write_shares(matrix.col_as_slice_mut(k));
                (0..=k).map(|j| linalg::dot(matrix.col_as_slice(j), row_means)).collect()
            }
        };
        Ok((matrix, offsets))
    }

    /// Whether a model from outside is safe to use: every shape agrees with every other.
    pub fn is_valid(&self) -> bool {
        let (k, (n, d)) = (self.n_components(), self.source.shape());
        let source_fits = match &self.source {
            Source::Rows(kernel, rows) => {
                kernel.function.map.validate(true).is_ok()
                    && kernel.function.kind.check(rows).is_ok()
            }
            Source::Matrix(..) => {
                n > 0
                    && self.learned.is_none()
                    && matches!(self.expansion, Expansion::Eigenvectors { .. })
            }
        };
        let expansion_fits = match &self.expansion {
            Expansion::Eigenvectors { vectors, row_means } => {
                vectors.dim() == (n, k) && row_means.len() == n && self.n_samples == n
            }
            Expansion::Landmarks { coefficients, offsets, whitening, sums } => {
                coefficients.dim() == (n, k + 1)
                    && offsets.len() == k + 1
                    && whitening.fits(n, sums)
                    && sums.moments.count == self.n_samples
                    && sums.diagonal.is_finite()
            }
        };
        source_fits
            && expansion_fits
            && (self.trace + self.positive_sum + self.weights.total).is_finite()
            && self.weights.total.min(self.weights.unit) > 0.0
            && self.weights.each.as_ref().is_none_or(|each| each.len() == n)
            && self.n_samples >= 1
            && self.learned.as_ref().is_none_or(|learned| learned.fits(n, k, d))
    }
}
