//! The checks that make a model from outside safe to use: every shape agrees with every other.

use super::{Model, Weights};
use crate::kernel::Kernel;

impl Model {
    pub fn is_valid(&self) -> bool {
        let (k, d, space) = (self.n_components(), self.n_features(), &self.space);
        let n_basis = self.basis.as_ref().map_or(d, |rows| rows.len());
        let basis_fits = match &self.basis {
            Some(rows) => rows.width() == d && (rows.is_sparse() || !space.frame.has_sparse_part()),
            None => {
                space.kernel == Kernel::Linear
                    && !space.frame.has_sparse_part()
                    && self.learned.is_none()
            }
        };
        let weights_fit = match &self.weights {
            Weights::Eigenvectors { vectors, row_means } => {
                vectors.dim() == (n_basis, k)
                    && row_means.len() == n_basis
                    && self.n_samples == n_basis
            }
            Weights::Landmarks { coefficients, offsets, whitening, sums } => {
                coefficients.dim() == (n_basis, k + 1)
                    && offsets.len() == k + 1
                    && self.basis.is_some()
                    && whitening.fits(n_basis, sums)
                    && sums.moments.count == self.n_samples
                    && sums.diagonal.is_finite()
            }
        };
        basis_fits
            && weights_fit
            && space.frame.is_valid()
            && space.kernel.validate().is_ok()
            && self.trace.is_finite()
            && self.n_samples >= 1
            && self.learned.as_ref().is_none_or(|learned| learned.fits(n_basis, k, d))
    }
}
