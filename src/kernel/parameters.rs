//! The numbers that kernels take.

use serde::{Deserialize, Serialize};

/// γ as a number, or as a rule that is applied anew at every fit.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Gamma {
    /// This number.
    Value(f64),
    /// 1 / (d · the population variance of all entries).
    Scale,
    /// 1 / d.
    Auto,
    /// 1 / the median of the non-zero distances between rows: squared Euclidean ones, unless the
    /// kernel has a distance of its own.
    /// Beyond 2,000 rows, it looks at 2,000 evenly spread ones.
    Median,
}

impl From<f64> for Gamma {
    fn from(value: f64) -> Self {
        Self::Value(value)
    }
}

/// Every kernel's parameters, as Python and model files give them beside the kernel's name.
#[derive(Clone, Copy, Debug)]
pub struct Parameters {
    pub gamma: Gamma,
    pub degree: f64,
    pub coef0: f64,
    pub nu: f64,
}

impl Default for Parameters {
    fn default() -> Self {
        Self { gamma: Gamma::Auto, degree: 3.0, coef0: 1.0, nu: 1.5 }
    }
}

/// A kernel's own field, which stands for one of the [`Parameters`] of type P.
pub trait Field<P>: Into<P> {
    fn narrowed(parameter: P) -> Option<Self>;
    fn number(self) -> f64;
}

impl Field<Self> for Gamma {
    fn narrowed(parameter: Self) -> Option<Self> {
        Some(parameter)
    }

    /// A rule stands as 1 until a fit resolves it.
    fn number(self) -> f64 {
        if let Self::Value(value) = self { value } else { 1.0 }
    }
}

impl Field<Self> for f64 {
    fn narrowed(parameter: Self) -> Option<Self> {
        Some(parameter)
    }

    fn number(self) -> f64 {
        self
    }
}

impl Field<f64> for u32 {
    fn narrowed(parameter: f64) -> Option<Self> {
        Some(parameter as Self).filter(|&whole| f64::from(whole) == parameter)
    }

    fn number(self) -> f64 {
        self.into()
    }
}
