//! A kernel together with the coordinates that make it accurate on one data set.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::finish::{self, Argument};
use super::{Block, Frame, Kernel};
use crate::data::Rows;
use crate::error::Result;
use crate::linalg::{self, MatMut, matrix_mut};
use crate::real::Real;
use crate::tuning::SIMD;

/// An rbf exponent from dot products is off by about ε·γ‖x‖². Up to this γ‖x‖² that is
/// 1e-14 in float64 and 1e-5 in float32; beyond it, close pairs are taken from differences.
const SAFE_EXPONENT: f64 = 64.0;

/// Rows this many times their spread from the origin lose four digits in their dot products.
const FAR_SPREADS: f64 = 100.0;

/// Whether the caller depends on where the origin of feature space lies.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    /// The kernel values must be the true ones.
    Fixed,
    /// The values will be centred, so the origin may move to wherever rounding is least.
    Free,
    /// As `Fixed`, unless the rows are so far out that their dot products would cancel.
    FixedIfNear,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Space {
    pub kernel: Kernel,
    pub frame: Frame,
    /// Tiles hold k − k(0, 0). That centres to the same matrix, and keeps its digits where k is
    /// nearly constant.
    pub is_lowered: bool,
}

impl Space {
    pub fn new(kernel: Kernel, rows: &Rows<'_>, origin: Origin) -> Self {
        let mut frame = Frame::new(rows, kernel == Kernel::Cosine);
        let suits_lowering = match kernel {
            Kernel::Rbf { gamma } => 2.0 * gamma * frame.centre_on(rows) < std::f64::consts::LN_2,
            Kernel::Poly { degree, coef0, .. } => degree == f64::from(degree as u32) && coef0 > 0.0,
            // Nearer to saturation, the lowered formula cancels in its turn.
            Kernel::Sigmoid { gamma, coef0 } => gamma > 0.0 && (0.0..=1.5).contains(&coef0),
            Kernel::Linear | Kernel::Cosine => false,
        };
        if kernel.is_linear() && origin != Origin::Fixed {
            let spread = frame.centre_on(rows).max(0.0).sqrt();
            let is_far = spread > 0.0 && linalg::norm(&frame.shift) > FAR_SPREADS * spread;
            if origin == Origin::FixedIfNear && !is_far {
                frame.shift.fill(0.0);
            }
        }
        Self { kernel, frame, is_lowered: suits_lowering && origin == Origin::Free }
    }

    /// The same coordinates with true values, which alone are positive semidefinite.
    pub fn with_true_values(&self) -> Self {
        Self { is_lowered: false, ..self.clone() }
    }

    /// What tiles lack of the true values.
    pub fn deficit(&self) -> f64 {
        if self.is_lowered { self.kernel.of_itself(0.0) } else { 0.0 }
    }

    pub fn pack<T: Real>(&self, rows: &Rows<'_>, range: Range<usize>) -> Result<Block<T>> {
        let raw_above = match self.kernel {
            Kernel::Rbf { gamma } => SAFE_EXPONENT / gamma,
            _ => f64::INFINITY,
        };
        Block::pack(&self.frame, rows, range, raw_above)
    }

    /// k(x, x) for each row, as tiles have it.
    pub fn diagonal<T: Real>(&self, block: &Block<T>) -> impl Iterator<Item = f64> {
        let (norms, deficit) = (block.squared_norms.iter(), self.deficit());
        norms.map(move |norm| self.kernel.of_itself(norm.widen()) - deficit)
    }

    /// Whether float32 can hold rows of this largest squared norm, and their kernel values.
    pub fn suits_single(&self, squared_norm: f64) -> bool {
        // Leaves room for the sums and products around each value.
        let in_range = |value: f64| (1e-12..1e12).contains(&value.abs());
        let gamma = self.kernel.gamma().unwrap_or(1.0);
        let values_fit = match self.kernel {
            Kernel::Rbf { .. } => gamma * squared_norm <= SAFE_EXPONENT / 2.0,
            kernel => in_range(kernel.of_itself(squared_norm)),
        };
        values_fit && in_range(squared_norm) && in_range(gamma * squared_norm)
    }

    fn argument(&self, gamma: f64, coef0: f64) -> Argument {
        let base = if self.is_lowered { coef0 } else { 0.0 };
        Argument { gamma, offset: coef0 - base, base }
    }

    /// The kernel values between two blocks, written to the start of `out`.
    pub fn tile<'a, T: Real>(
        &self,
        rows: &Block<T>,
        columns: &Block<T>,
        out: &'a mut [T],
    ) -> MatMut<'a, T> {
        match self.kernel {
            Kernel::Linear | Kernel::Cosine => _ = rows.dots(columns, out),
            Kernel::Rbf { gamma } => {
                let rate = T::narrow(gamma * std::f64::consts::LOG2_E);
                let minus = T::narrow(self.deficit());
                if rows.may_cancel_with(columns) {
                    finish::exp2(*SIMD, rows.squared_distances(columns, out), -rate, minus);
                } else {
                    let norms = [&rows.squared_norms[..], &columns.squared_norms[..]];
                    finish::rbf(*SIMD, rows.dots(columns, out), norms, rate, minus);
                }
            }
            Kernel::Sigmoid { gamma, coef0 } => {
                finish::sigmoid(*SIMD, rows.dots(columns, out), self.argument(gamma, coef0));
            }
            Kernel::Poly { degree, gamma, coef0 } => {
                finish::poly(*SIMD, rows.dots(columns, out), self.argument(gamma, coef0), degree);
            }
        }
        matrix_mut(out, rows.len(), columns.len())
    }

    /// The derivatives of [`Self::tile`] by the dot products.
    pub fn slopes<'a>(
        &self,
        rows: &Block<f64>,
        columns: &Block<f64>,
        out: &'a mut [f64],
    ) -> &'a mut [f64] {
        let (out, deficit) = (&mut out[..rows.len() * columns.len()], self.deficit());
        match self.kernel {
            Kernel::Linear | Kernel::Cosine => out.fill(1.0),
            Kernel::Poly { degree, gamma, coef0 } => {
                let argument = Argument { gamma, offset: coef0, base: 0.0 };
                finish::poly(*SIMD, rows.dots(columns, out), argument, degree - 1.0);
                linalg::scale(out, gamma * degree);
            }
            Kernel::Rbf { gamma } => {
                self.tile(rows, columns, out);
                for value in &mut *out {
                    *value = 2.0 * gamma * (*value + deficit);
                }
            }
            Kernel::Sigmoid { gamma, .. } => {
                self.tile(rows, columns, out);
                for value in &mut *out {
                    *value = gamma * (1.0 - (*value + deficit).powi(2));
                }
            }
        }
        out
    }
}
