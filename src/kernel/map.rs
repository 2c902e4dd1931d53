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
    /// With t = √(2ν·γ·s): e^−t, times 1, 1 + t or 1 + t + t²/3 for ν = ½, 1½ or 2½.
    Matern {
        gamma: f64,
        nu: f64,
    },
    /// −½·(s − from)², which makes Kernel PCA of a distance its principal coordinates.
    HalfSquare {
        from: f64,
    },
}

impl Map {
    /// A γ or a degree of 0 makes the kernel constant.
    pub fn validate(self, allows_constant: bool) -> Result<()> {
        let finite = |name, value: f64| Error::check(name, value, value.is_finite(), "finite");
        let positive = |name, value| {
            Error::check(name, value, value > 0.0 || allows_constant && value == 0.0, "above 0")
                .and(finite(name, value))
        };
        match self {
            Self::Identity | Self::HalfSquare { .. } => Ok(()),
            Self::Matern { gamma, nu } => positive("gamma", gamma).and(Error::check(
                "nu",
                nu,
                [0.5, 1.5, 2.5].contains(&nu),
                "0.5, 1.5 or 2.5",
            )),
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
            Self::Matern { gamma, nu } => {
                let (t, [constant, linear, square]) =
                    ((2.0 * nu * gamma * s).sqrt(), matern_polynomial(nu));
                (constant + t * (linear + t * square)) * (-t).exp()
            }
            Self::HalfSquare { from } => -0.5 * (s - from).powi(2),
        }
    }

    /// The factor on s.
    pub fn gamma(self) -> Option<f64> {
        match self {
            Self::Identity | Self::HalfSquare { .. } => None,
            Self::Power { gamma, .. }
            | Self::Tanh { gamma, .. }
            | Self::Decay { gamma }
            | Self::Matern { gamma, .. } => Some(gamma),
        }
    }

    /// Whether the offset gains digits, where a typical distance between rows is `typical`.
    pub fn suits_offset(self, typical: f64) -> bool {
        match self {
            Self::Identity | Self::Matern { .. } | Self::HalfSquare { .. } => false,
            Self::Power { degree, coef0, .. } => {
                degree == f64::from((degree as u32).max(1)) && coef0 > 0.0
            }
            // Nearer to saturation, the formula with the offset cancels in its turn.
            Self::Tanh { gamma, coef0 } => gamma > 0.0 && (0.0..=1.5).contains(&coef0),
            Self::Decay { gamma } => gamma * typical < LN_2,
        }
    }

    /// Whether its slope at 0 is infinite, so that it magnifies the rounding of close pairs.
    pub fn is_steep_at_zero(self) -> bool {
        match self {
            Self::Matern { nu, .. } => nu < 1.0,
            Self::Identity
            | Self::Power { .. }
            | Self::Tanh { .. }
            | Self::Decay { .. }
            | Self::HalfSquare { .. } => false,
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
            Self::Matern { gamma, nu } => {
                vectorised::matern(*SIMD, values, 2.0 * nu * gamma, matern_polynomial(nu));
            }
            Self::HalfSquare { from } => vectorised::half_square(*SIMD, values, from),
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
            Self::HalfSquare { from } => values.iter_mut().for_each(|s| *s = from - *s),
            // A row's own kink has no slope, and counts 0.
            Self::Matern { gamma, .. } if self.is_steep_at_zero() => {
                for s in values {
                    *s = if *s > 0.0 { -0.5 * (gamma / *s).sqrt() * self.of(*s) } else { 0.0 };
                }
            }
            Self::Matern { gamma, nu } => {
                let polynomial =
                    matern_polynomial(nu - 1.0).map(|term| -term * nu * gamma / (2.0 * nu - 2.0));
                vectorised::matern(*SIMD, values, 2.0 * nu * gamma, polynomial);
            }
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

fn matern_polynomial(nu: f64) -> [f64; 3] {
    [1.0, f64::from(nu > 1.0), f64::from(nu > 2.0) / 3.0]
}
