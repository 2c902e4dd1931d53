//! The fitted state, and all that is computed from it.
//!
//! Every model is basis rows B, coefficients A and an offset b: transform(X) = k(X, B)·A − b.
//! Centring is folded into A and b. One more column of A holds the weights w of the feature-space
//! mean, μ = Σ wᵢ·φ(Bᵢ), and one more entry of b holds ‖μ‖².

mod batches;
mod components;
mod distances;
mod gaussian;
mod impute;
mod inverse;
mod learned;
mod neighbours;
mod preimage;
mod projection;
mod search;
mod sensitivity;
mod validate;

pub use batches::narrow_matrix;
pub use components::{Warning, inverse_root, sign, zero_null_values};
pub use learned::LearnedInverse;

use std::sync::{Arc, OnceLock};

use ndarray::{Array1, Array2};
use serde::{Deserialize, Serialize};

use crate::data::Rows;
use crate::error::Result;
use crate::features::{Sums, Whitening};
use crate::kernel::Space;
use crate::linalg::{self, Mat, centre_columns};
use crate::persist::arrays;

#[derive(Serialize, Deserialize)]
pub struct Model {
    pub space: Space,
    /// The training rows or the landmarks; `None` for a precomputed kernel.
    pub basis: Option<Arc<Rows<'static>>>,
    pub weights: Weights,
    #[serde(with = "arrays::vector")]
    pub eigenvalues: Array1<f64>,
    /// trace(Kc): n times the variance in feature space.
    pub trace: f64,
    pub n_samples: usize,
    /// Whether the training data was float32.
    pub is_single: bool,
    pub learned: Option<LearnedInverse>,
    #[serde(skip)]
    pub prepared: Prepared,
}

#[derive(Serialize, Deserialize)]
pub enum Weights {
    /// An exact fit: A = H·V/√λ and w = 1/n.
    Eigenvectors {
        #[serde(with = "arrays::matrix")]
        vectors: Array2<f64>,
        /// K·w.
        #[serde(with = "arrays::vector")]
        row_means: Vec<f64>,
    },
    /// A Nyström fit, with what it needs to take more rows.
    Landmarks {
        #[serde(with = "arrays::matrix")]
        coefficients: Array2<f64>,
        #[serde(with = "arrays::vector")]
        offsets: Vec<f64>,
        whitening: Arc<Whitening>,
        sums: Sums,
    },
}

/// Working forms of the state, each made at its first use.
#[derive(Default)]
pub struct Prepared {
    projector: Lazy<projection::Projector>,
    /// The same in float32, if that is accurate.
    single_projector: Lazy<Option<projection::Projector>>,
    pre_imager: Lazy<preimage::PreImager>,
}

/// A value that is made at most once successfully. Making it holds no lock, so it can be cancelled.
struct Lazy<T>(OnceLock<T>);

impl<T> Default for Lazy<T> {
    fn default() -> Self {
        Self(OnceLock::new())
    }
}

impl<T> Lazy<T> {
    fn get_or_make(&self, make: impl FnOnce() -> Result<T>) -> Result<&T> {
        match self.0.get() {
            Some(value) => Ok(value),
            None => make().map(|value| self.0.get_or_init(|| value)),
        }
    }
}

impl Model {
    pub fn n_components(&self) -> usize {
        self.eigenvalues.len()
    }

    pub fn n_features(&self) -> usize {
        self.space.frame.n_features
    }

    pub fn explained_variance(&self) -> Array1<f64> {
        &self.eigenvalues / (self.n_samples - 1).max(1) as f64
    }

    /// All zeros where there is no variance to explain.
    pub fn explained_variance_ratio(&self) -> Array1<f64> {
        self.eigenvalues.mapv(|value| if self.trace > 0.0 { value / self.trace } else { 0.0 })
    }

    /// A and b, each with its entry for the mean.
    fn expansion(&self) -> Result<(Mat<f64>, Vec<f64>)> {
        match &self.weights {
            Weights::Landmarks { coefficients, offsets, .. } => {
                Ok((linalg::view(coefficients).to_owned(), offsets.clone()))
            }
            Weights::Eigenvectors { vectors, row_means } => {
                let (n, k) = vectors.dim();
                crate::memory::require(16.0 * n as f64 * k as f64, "use fewer components")?;
                let mut coefficients = Mat::zeros(n, k + 1);
                coefficients.subcols_mut(0, k).copy_from(linalg::view(vectors));
                centre_columns(coefficients.as_mut());
                for (j, &value) in self.eigenvalues.iter().enumerate() {
                    linalg::scale(coefficients.col_as_slice_mut(j), inverse_root(value));
                }
                coefficients.col_as_slice_mut(k).fill(1.0 / n as f64);
                let offset = |j| match self.basis {
                    Some(_) => linalg::dot(coefficients.col_as_slice(j), row_means),
                    // A precomputed kernel's frame subtracts the means itself.
                    None => 0.0,
                };
                let offsets = (0..=k).map(offset).collect();
                Ok((coefficients, offsets))
            }
        }
    }
}
