//! Row weights. A whole number stands for that many copies of its row.
//!
//! With W = diag(w), S = W^½ and H = I − 1·wᵀ/Σw, the weighted centred kernel matrix is S·H·K·Hᵀ·S.

use std::sync::Arc;

use crate::error::{Error, Result};
use crate::linalg::{self, MatMut, Reborrow, ReborrowMut, as_column, column_mut};

#[derive(Clone, Debug)]
pub struct Weights {
    /// `None` where all are 1.
    pub each: Option<Arc<[f64]>>,
    pub total: f64,
    /// What counts as one row: 1, or the smallest positive weight if that is less.
    pub unit: f64,
}

impl Weights {
    pub fn equal(len: usize) -> Self {
        Self { each: None, total: len as f64, unit: 1.0 }
    }

    /// Checks weights for `len` rows.
    pub fn new(each: Option<&[f64]>, len: usize) -> Result<Self> {
        let invalid = |reason: String| Err(Error::parameter("sample_weight", reason));
        let Some(each) = each else {
            return Ok(Self::equal(len));
        };
        if each.len() != len {
            return invalid(format!("it has {} weights, but there are {len} rows", each.len()));
        }
        if let Some(row) = each.iter().position(|weight| !(0.0..f64::INFINITY).contains(weight)) {
            return invalid(format!(
                "each must be finite and not negative, but row {row} has {}",
                each[row]
            ));
        }
        let total = as_column(each).sum();
        if !total.is_normal() {
            return invalid(format!(
                "the weights add up to {total}; at least one must be above zero, and their sum finite"
            ));
        }
        let unit = each.iter().copied().filter(|&weight| weight > 0.0).fold(1.0, f64::min);
        Ok(Self {
            each: each.iter().any(|&weight| weight != 1.0).then(|| each.into()),
            total,
            unit,
        })
    }

    pub fn of(&self, row: usize) -> f64 {
        self.each.as_ref().map_or(1.0, |each| each[row])
    }

    /// The weights of these rows alone.
    pub fn select(&self, rows: impl ExactSizeIterator<Item = usize>) -> Self {
        let Some(each) = &self.each else {
            return Self::equal(rows.len());
        };
        let each: Arc<[f64]> = rows.map(|row| each[row]).collect();
        Self { total: as_column(&each).sum(), each: Some(each), unit: self.unit }
    }

    /// The rows whose weight is not 0, if any is.
    pub fn kept_rows(&self) -> Option<Vec<usize>> {
        let each = self.each.as_ref().filter(|each| each.contains(&0.0))?;
        Some((0..each.len()).filter(|&row| each[row] > 0.0).collect())
    }

    pub fn are_whole(&self) -> bool {
        self.each.iter().flat_map(|each| each.iter()).all(|weight| weight.fract() == 0.0)
    }

    /// The rows at the places that `choose` picks, in order, from the given number of copies.
    pub fn sample<I: IntoIterator<Item = usize>>(
        &self,
        choose: impl FnOnce(usize) -> I,
    ) -> Vec<usize> {
        /// More copies than this could overflow an index, and would change no sample.
        const MOST_COPIES: f64 = 1e12;
        let copies = (self.total / self.unit).min(MOST_COPIES).round();
        let places = choose(copies as usize).into_iter();
        let Some(each) = &self.each else {
            return places.collect();
        };
        let (mut row, mut end) = (0, each[0]);
        let find = |place: usize| {
            while end < (place as f64 + 0.5) * self.total / copies && row + 1 < each.len() {
                row += 1;
                end += each[row];
            }
            row
        };
        places.map(find).collect()
    }

    /// Σ w·value.
    pub fn sum(&self, values: &[f64]) -> f64 {
        self.each.as_ref().map_or_else(|| as_column(values).sum(), |each| linalg::dot(each, values))
    }

    /// Multiplies each row by its weight to this power. A row of weight 0 becomes 0.
    pub fn scale_rows(&self, mut matrix: MatMut<'_, f64>, power: f64) {
        let Some(each) = &self.each else {
            return;
        };
        let factors: Vec<f64> = each
            .iter()
            .map(|&weight| if weight > 0.0 { weight.powf(power) } else { 0.0 })
            .collect();
        (0..matrix.ncols()).for_each(|j| {
            linalg::multiply_entries(column_mut(matrix.rb_mut(), j), as_column(&factors).col(0));
        });
    }

    /// Applies H: subtracts each column's weighted mean, and returns the means.
    pub fn centre(&self, mut matrix: MatMut<'_, f64>) -> Vec<f64> {
        let n_cols = matrix.ncols();
        let centre = |j| {
            let mean = self.sum(linalg::column(matrix.rb(), j)) / self.total;
            linalg::add_constant(column_mut(matrix.rb_mut(), j), -mean);
            mean
        };
        (0..n_cols).map(centre).collect()
    }

    /// Applies S·H, and returns the means.
    pub fn centre_and_scale(&self, mut matrix: MatMut<'_, f64>) -> Vec<f64> {
        let means = self.centre(matrix.rb_mut());
        self.scale_rows(matrix, 0.5);
        means
    }

    /// Applies Hᵀ·S, which is W·H·S⁻¹.
    pub fn transposed_centre_and_scale(&self, mut matrix: MatMut<'_, f64>) {
        self.scale_rows(matrix.rb_mut(), -0.5);
        self.centre(matrix.rb_mut());
        self.scale_rows(matrix, 1.0);
    }

    /// Writes w/Σw.
    pub fn write_shares(&self, out: &mut [f64]) {
        out.iter_mut().enumerate().for_each(|(row, share)| *share = self.of(row) / self.total);
    }
}
