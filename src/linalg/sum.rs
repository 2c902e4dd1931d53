//! Sums of many matrices, whose rounding does not grow with their number.

use super::{Mat, MatMut};
use crate::real::Real;

/// Equal terms round the same way each time, so a float32 sum of m terms can be off by m·ε/4.
/// This many products, of a few terms each, stay a tenth below the accuracy promised for float32.
const SINGLE_TERMS: usize = 64;

/// It gathers terms in the precision T, and moves them into float64 before they are too many.
pub struct LongSum<T> {
    recent: Mat<T>,
    terms: usize,
    settled: Option<Mat<f64>>,
}

impl<T: Real> LongSum<T> {
    pub fn zeros(n_rows: usize, n_cols: usize) -> Self {
        Self { recent: Mat::zeros(n_rows, n_cols), terms: 0, settled: None }
    }

    /// The matrix to add one more term to.
    pub fn next_term(&mut self) -> MatMut<'_, T> {
        if T::IS_SINGLE && self.terms == SINGLE_TERMS {
            let (n_rows, n_cols) = self.recent.shape();
            let mut settled = self.settled.take().unwrap_or_else(|| Mat::zeros(n_rows, n_cols));
            self.add_to(settled.as_mut());
            self.recent.fill(T::default());
            (self.terms, self.settled) = (0, Some(settled));
        }
        self.terms += 1;
        self.recent.as_mut()
    }

    pub fn add_to(&self, mut total: MatMut<'_, f64>) {
        faer::zip!(&mut total, &self.recent).for_each(|faer::unzip!(sum, x)| *sum += x.widen());
        if let Some(settled) = &self.settled {
            total += settled;
        }
    }

    /// Adds up partial sums, first to last.
    pub fn total(parts: impl IntoIterator<Item = Self>) -> Mat<f64> {
        let mut total = None;
        for part in parts {
            let zeros = || Mat::zeros(part.recent.nrows(), part.recent.ncols());
            part.add_to(total.get_or_insert_with(zeros).as_mut());
        }
        total.expect("a fold has at least one lane")
    }
}
