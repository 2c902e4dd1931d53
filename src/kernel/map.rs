//! The scalar function f that turns a primitive s into a kernel value.
//!
//! Where f is nearly constant, tiles hold f(s) − f(0). That offset centres away, and taking it out
//! analytically keeps the digits that the subtraction would lose.

use std::f64::consts::{LN_2, LOG2_E};

use super::vectorised::{self, Argument};
use crate::error::{Error, Result};
use crate::linalg::scale;
use crate::real::Real;
use crate::simd::SIMD;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Map {
    Identity,
    /// (γ·s + coef0)^degree.
    Power {
        degree: f64,
        gamma: f64,
        coef0: f64,
    },
    /// tanh(γ·s + coef0).
    Tanh {
        gamma: f64,
        coef0: f64,
    },
    /// exp(−γ·s).
    Decay {
        gamma: f64,
    },
}

impl Map {
    pub fn validate(self) -> Result<()> {
        let finite = |name, value: f64| Error::check(name, value, value.is_finite(), "finite");
        let positive = |name, value| {
            Error::check(name, value, value > 0.0, "above 0").and(finite(name, value))
        };
        match self {
            Self::Identity => Ok(()),
            Self::Decay { gamma } => positive("gamma", gamma),
            Self::Tanh { gamma, coef0 } => finite("gamma", gamma).and(finite("coef0", coef0)),
            Self::Power { degree, gamma, coef0 } => {
                positive("degree", degree).and(positive("gamma", gamma)).and(finite("coef0", coef0))
            }
        }
    }

    pub fn of(self, s: f64) -> f64 {
        match self {
            Self::Identity => s,
            Self::Power { degree, gamma, coef0 } => (gamma * s + coef0).powf(degree),
            Self::Tanh { gamma, coef0 } => (gamma * s + coef0).tanh(),
            Self::Decay { gamma } => (-gamma * s).exp(),
        }
    }

    /// The factor on s.
    pub fn gamma(self) -> Option<f64> {
        match self {
            Self::Identity => None,
            Self::Power { gamma, .. } | Self::Tanh { gamma, .. } | Self::Decay { gamma } => {
                Some(gamma)
            }
        }
    }

    /// Whether the offset gains digits, where a typical distance between rows is `typical`.
    pub fn suits_offset(self, typical: f64) -> bool {
        match self {
            Self::Identity => false,
            Self::Power { degree, coef0, .. } => degree == f64::from(degree as u32) && coef0 > 0.0,
            // Nearer to saturation, the formula with the offset cancels in its turn.
            Self::Tanh { gamma, coef0 } => gamma > 0.0 && (0.0..=1.5).contains(&coef0),
            Self::Decay { gamma } => gamma * typical < LN_2,
        }
    }

    /// Replaces each s by f(s), less f(0) if it `has_offset`.
    pub fn apply<T: Real>(self, values: &mut [T], has_offset: bool) {
        let argument = |gamma, coef0| {
            let base = if has_offset { coef0 } else { 0.0 };
            Argument { gamma, offset: coef0 - base, base }
        };
        match self {
            Self::Identity => {}
            Self::Power { degree, gamma, coef0 } => {
                vectorised::poly(*SIMD, values, argument(gamma, coef0), degree);
            }
            Self::Tanh { gamma, coef0 } => {
                vectorised::sigmoid(*SIMD, values, argument(gamma, coef0));
            }
            Self::Decay { gamma } => {
                let [rate, minus] = [-gamma * LOG2_E, has_offset.into()].map(T::narrow);
                vectorised::exp2(*SIMD, values, rate, minus);
            }
        }
    }

    /// Replaces each s by f′(s).
    pub fn differentiate(self, values: &mut [f64]) {
        match self {
            Self::Identity => values.fill(1.0),
            Self::Power { degree, gamma, coef0 } => {
                Self::Power { degree: degree - 1.0, gamma, coef0 }.apply(values, false);
                scale(values, gamma * degree);
            }
            Self::Tanh { gamma, .. } => {
                self.apply(values, false);
                for value in values {
                    *value = gamma * (1.0 - value.powi(2));
                }
            }
            Self::Decay { gamma } => {
                self.apply(values, false);
                scale(values, -gamma);
            }
        }
    }
}
