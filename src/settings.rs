//! The settings that all the estimators have, and their checks.

use crate::eigen::Components;
use crate::error::{Error, Result};
use crate::kernel::{Inverse, KernelType};

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub kernel: KernelType,
    pub components: Components,
    pub seed: u64,
    /// The ridge of the learned inverse, if there is to be one.
    pub inverse_alpha: Option<f64>,
    /// Python takes a γ or a degree of 0, as scikit-learn does. Not saved.
    pub allows_constant: bool,
}

impl Settings {
    pub fn validate(&self) -> Result<()> {
        self.kernel
            .function()
            .map_or(Ok(()), |kernel| kernel.map.validate(self.allows_constant))?;
        if let Some(alpha) = self.inverse_alpha {
            Error::check(
                "alpha",
                alpha,
                alpha >= 0.0 && alpha.is_finite(),
                "finite and at least 0",
            )?;
            if self.kernel.function().is_none() {
                // Worded as in scikit-learn, because programs match on it.
                let reason = "Cannot fit_inverse_transform with a precomputed kernel";
                return Err(Error::parameter("fit_inverse_transform", reason));
            }
            if self.kernel.function().is_some_and(|kernel| kernel.inverse == Inverse::None) {
                let reason = format!(
                    "{} has no meaning on scores, which can be negative",
                    self.kernel.described().0
                );
                return Err(Error::parameter("fit_inverse_transform", reason));
            }
        }
        match self.components {
            Components::Count(count) => {
                Error::check("n_components", count as f64, count > 0, "at least 1")
            }
            Components::VarianceShare(share) => Error::check(
                "n_components",
                share,
                share > 0.0 && share < 1.0,
                "a share between 0 and 1",
            ),
            Components::All => Ok(()),
        }
    }

    /// Checks that there are enough rows to fit on.
    pub fn require_rows(&self, n_samples: usize) -> Result<()> {
        if n_samples < 2 {
            return Err(Error::InvalidInput(
                "a fit needs at least 2 rows, but got 1 sample".into(),
            ));
        }
        self.require_room("n_samples", n_samples)
    }

    /// Checks that no more components are wanted than `limit`.
    pub fn require_room(&self, name: &str, limit: usize) -> Result<()> {
        match self.components {
            Components::Count(count) if count > limit => Err(Error::parameter(
                "n_components",
                format!("n_components={count} must be at most {name}={limit}"),
            )),
            _ => Ok(()),
        }
    }
}
