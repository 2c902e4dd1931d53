//! Double centring: Kc[i, j] = K[i, j] − meanᵢ − meanⱼ + mean, with weighted means; then
//! times √(wᵢ·wⱼ). The solvers never see the weights.

use super::product::KernelProduct;
use crate::accuracy::Scale;
use crate::data::Weights;
use crate::eigen::Operator;
use crate::error::{Error, Result};
use crate::linalg::{self, Columns, Mat, MatRef, add_scaled};
use crate::parallel::Context;
use crate::tuning::{COPY_FLOPS, TILE, pieces, tile_range};

/// What centring takes from K.
#[derive(Clone, Default)]
pub struct Centring {
    pub row_means: Vec<f64>,
    /// Of Kc.
    pub scale: Scale,
}

impl Centring {
    /// From the row means and the diagonal of K, whose entries have the precision `epsilon`.
    pub fn new(
        row_means: Vec<f64>,
        diagonal: &[f64],
        weights: &Weights,
        epsilon: f64,
    ) -> Result<Self> {
        let (n, trace, sum) = (weights.total, weights.sum(diagonal), weights.sum(&row_means));
        let mut spread = row_means.clone();
        weights.centre_and_scale(linalg::matrix_mut(&mut spread, row_means.len(), 1));
        // ‖K‖² = ‖Kc‖² + 2n·‖means − their mean‖² + (n·their mean)².
        let removed = sum.hypot((2.0 * n).sqrt() * linalg::norm(&spread));
        if !(sum + trace + removed).is_finite() {
            return Err(Error::overflow());
        }
        Ok(Self { row_means, scale: Scale { trace: trace - sum, epsilon, removed } })
    }

    /// Turns the lower triangle of K into that of Kc.
    pub fn apply(
        context: &Context,
        matrix: &mut Columns,
        n: usize,
        weights: &Weights,
    ) -> Result<Self> {
        let (flops, lower) = ((n * n) as f64 * COPY_FLOPS / 2.0, matrix.first(n));
        let each: Vec<f64> = (0..n).map(|i| weights.of(i)).collect();
        // One partial sum for each strip keeps the rounding of the means near ε.
        let parts = context.map(flops, pieces(n, TILE), |strip| {
            let mut sums = vec![0.0; n];
            for j in strip {
                let column = linalg::column(lower, j);
                add_scaled(&mut sums[j + 1..], each[j], &column[j + 1..]);
                sums[j] += linalg::dot(&column[j..], &each[j..]);
            }
            Ok(sums)
        })?;
        let means = (0..n).map(|i| parts.iter().map(|sums| sums[i]).sum::<f64>() / weights.total);
        let diagonal: Vec<f64> = (0..n).map(|i| lower[(i, i)]).collect();
        let centring = Self::new(means.collect(), &diagonal, weights, f64::EPSILON)?;
        let half_mean = weights.sum(&centring.row_means) / (2.0 * weights.total);
        let roots: Vec<f64> = each.iter().map(|weight| weight.sqrt()).collect();
        let shifts: Vec<f64> = centring.row_means.iter().map(|mean| mean - half_mean).collect();
        let strips = matrix.values_mut().chunks_mut(n * TILE).enumerate();
        context.for_each(flops, strips, |(index, strip)| {
            for (j, column) in tile_range(index, n).zip(strip.chunks_exact_mut(n)) {
                for ((value, shift), root) in
                    column[j..].iter_mut().zip(&shifts[j..]).zip(&roots[j..])
                {
                    *value = (*value - (shift + shifts[j])) * (root * roots[j]);
                }
            }
            Ok(())
        })?;
        Ok(centring)
    }
}

/// V ↦ Kc·V. Its first pass also finds the centring.
pub struct Centred<'a> {
    kernel: &'a dyn KernelProduct,
    order: usize,
    weights: &'a Weights,
    pub centring: Centring,
    pub passes: usize,
}

impl<'a> Centred<'a> {
    pub fn new(kernel: &'a dyn KernelProduct, order: usize, weights: &'a Weights) -> Self {
        Self { kernel, order, weights, centring: Centring::default(), passes: 0 }
    }
}

impl Operator for Centred<'_> {
    fn order(&self) -> usize {
        self.order
    }

    fn apply(&mut self, context: &Context, vectors: MatRef<'_, f64>) -> Result<Mat<f64>> {
        let (n, width) = vectors.shape();
        let mut centred = linalg::zeros(n, width + usize::from(self.passes == 0))?;
        centred.subcols_mut(0, width).copy_from(vectors);
        self.weights.transposed_centre_and_scale(centred.subcols_mut(0, width));
        if self.passes == 0 {
            // One more column gives the row means.
            self.weights.write_shares(centred.col_as_slice_mut(width));
        }
        let mut products = self.kernel.multiply(context, centred.as_ref())?;
        if self.passes == 0 {
            let means = products.col_as_slice(width).to_vec();
            self.centring = Centring::new(
                means,
                &self.kernel.diagonal(context)?,
                self.weights,
                self.kernel.epsilon(),
            )?;
            products.truncate(n, width);
        }
        self.passes += 1;
        self.weights.centre_and_scale(products.as_mut());
        if linalg::is_finite(products.as_ref()) { Ok(products) } else { Err(Error::overflow()) }
    }

    fn scale(&self) -> Scale {
        self.centring.scale
    }
}
