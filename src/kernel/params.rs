//! A kernel as the user states it, and as a fit resolves it.

use serde::{Deserialize, Serialize};

use super::Gamma;
use crate::data::Rows;
use crate::error::{Error, Result};
use crate::parallel::Context;

/// The kernel function k(x, y).
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum KernelType {
    /// x·y, which gives ordinary PCA.
    Linear,
    /// (γ x·y + coef0)^degree.
    Poly {
        /// At least 1.
        degree: u32,
        /// Positive.
        gamma: Gamma,
        /// The constant term.
        coef0: f64,
    },
    /// exp(−γ ‖x − y‖²).
    RBF {
        /// Positive.
        gamma: Gamma,
    },
    /// tanh(γ x·y + coef0). It is not positive semidefinite.
    Sigmoid {
        /// Any finite value.
        gamma: Gamma,
        /// The constant term.
        coef0: f64,
    },
    /// x·y / (‖x‖ ‖y‖), and 0 for a zero row.
    Cosine,
    /// [`Poly`](Self::Poly) with any positive degree. γ x·y + coef0 must not be negative.
    FractionalPoly {
        /// Positive.
        degree: f64,
        /// Positive.
        gamma: Gamma,
        /// The constant term.
        coef0: f64,
    },
    /// The input is the kernel matrix: n x n to fit, and m x n to transform.
    Precomputed,
}

impl KernelType {
    pub(crate) fn gamma(self) -> Option<Gamma> {
        match self {
            Self::Poly { gamma, .. }
            | Self::RBF { gamma }
            | Self::Sigmoid { gamma, .. }
            | Self::FractionalPoly { gamma, .. } => Some(gamma),
            Self::Linear | Self::Cosine | Self::Precomputed => None,
        }
    }

    /// The function, with `gamma` standing in for a rule. A precomputed matrix is used linearly.
    pub(crate) fn with_gamma(self, gamma: f64) -> Kernel {
        match self {
            Self::Linear | Self::Precomputed => Kernel::Linear,
            Self::Cosine => Kernel::Cosine,
            Self::RBF { .. } => Kernel::Rbf { gamma },
            Self::Sigmoid { coef0, .. } => Kernel::Sigmoid { gamma, coef0 },
            Self::FractionalPoly { degree, coef0, .. } => Kernel::Poly { degree, gamma, coef0 },
            Self::Poly { degree, coef0, .. } => {
                Kernel::Poly { degree: degree.into(), gamma, coef0 }
            }
        }
    }

    pub(crate) fn validate(self) -> Result<()> {
        match self.gamma() {
            Some(Gamma::Value(gamma)) => self.with_gamma(gamma).validate(),
            _ => self.with_gamma(1.0).validate(),
        }
    }

    pub(crate) fn resolve(self, context: &Context, rows: &Rows<'_>) -> Result<Kernel> {
        let gamma = self.gamma().map(|rule| rule.resolve(context, rows));
        Ok(self.with_gamma(gamma.transpose()?.unwrap_or(1.0)))
    }
}

/// A kernel whose parameters are all numbers.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Kernel {
    Linear,
    Cosine,
    Poly { degree: f64, gamma: f64, coef0: f64 },
    Rbf { gamma: f64 },
    Sigmoid { gamma: f64, coef0: f64 },
}

impl Kernel {
    pub fn validate(self) -> Result<()> {
        let finite = |name, value: f64| Error::check(name, value, value.is_finite(), "finite");
        let positive = |name, value| {
            Error::check(name, value, value > 0.0, "above 0").and(finite(name, value))
        };
        match self {
            Self::Linear | Self::Cosine => Ok(()),
            Self::Rbf { gamma } => positive("gamma", gamma),
            Self::Sigmoid { gamma, coef0 } => finite("gamma", gamma).and(finite("coef0", coef0)),
            Self::Poly { degree, gamma, coef0 } => {
                positive("degree", degree).and(positive("gamma", gamma)).and(finite("coef0", coef0))
            }
        }
    }

    pub fn gamma(self) -> Option<f64> {
        match self {
            Self::Poly { gamma, .. } | Self::Rbf { gamma } | Self::Sigmoid { gamma, .. } => {
                Some(gamma)
            }
            Self::Linear | Self::Cosine => None,
        }
    }

    /// Whether the kernel is a dot product of the rows, once they are scaled.
    pub fn is_linear(self) -> bool {
        matches!(self, Self::Linear | Self::Cosine)
    }

    /// Whether it is positive semidefinite on any data.
    pub fn is_semidefinite(self) -> bool {
        match self {
            Self::Poly { degree, coef0, .. } => degree.fract() == 0.0 && coef0 >= 0.0,
            Self::Sigmoid { .. } => false,
            Self::Linear | Self::Cosine | Self::Rbf { .. } => true,
        }
    }

    /// k(x, x) of a row with this squared norm.
    pub fn of_itself(self, squared_norm: f64) -> f64 {
        match self {
            Self::Linear | Self::Cosine => squared_norm,
            Self::Rbf { .. } => 1.0,
            Self::Sigmoid { gamma, coef0 } => (gamma * squared_norm + coef0).tanh(),
            Self::Poly { degree, gamma, coef0 } => (gamma * squared_norm + coef0).powf(degree),
        }
    }

    /// The price of the function on one entry (`cargo bench -- tile`).
    pub fn finish_flops(self) -> f64 {
        match self {
            Self::Linear | Self::Cosine => 4.0,
            Self::Poly { degree, .. } if degree.fract() == 0.0 => 18.0,
            Self::Poly { .. } => 600.0,
            Self::Rbf { .. } => 40.0,
            Self::Sigmoid { .. } => 60.0,
        }
    }
}
