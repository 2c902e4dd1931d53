//! The double-centred kernel matrix Kc = H·K·H, with H = I − 11ᵀ/n: whole, or as an operator.

mod matrix;
mod precomputed;
mod products;
mod tiled;

pub use matrix::{centre, lower_triangle};
pub use precomputed::Precomputed;
pub use products::Products;
pub use tiled::Tiled;

use crate::eigen::{Operator, Scale};
use crate::error::{Error, Result};
use crate::kernel::Basis;
use crate::linalg::{self, Mat, MatRef, centre_columns, convert};
use crate::real::Real;

/// A symmetric matrix K that can make any of its tiles.
pub trait TileSource<T>: Sync {
    fn order(&self) -> usize;

    /// The price of one entry.
    fn entry_flops(&self) -> f64;

    fn trace(&self) -> f64;

    /// Writes the tile of row block `i` and column block `j` to the start of `out`, column-major.
    fn fill(&self, i: usize, j: usize, out: &mut [T]) -> Result<()>;
}

impl<T: Real> TileSource<T> for Basis<T> {
    fn order(&self) -> usize {
        self.len()
    }

    fn entry_flops(&self) -> f64 {
        self.entry_flops()
    }

    fn trace(&self) -> f64 {
        self.diagonal().sum()
    }

    fn fill(&self, i: usize, j: usize, out: &mut [T]) -> Result<()> {
        self.space.tile(&self.blocks[i], &self.blocks[j], out);
        Ok(())
    }
}

/// Kc as an operator, which also finds out what centring took from K.
pub trait Gram: Operator {
    /// Known once the operator has been applied.
    fn centring(&self) -> &Centring;
}

/// What centring takes from K.
#[derive(Clone, Default)]
pub struct Centring {
    pub row_means: Vec<f64>,
    /// Of Kc.
    pub scale: Scale,
}

impl Centring {
    /// From the row means and trace of K, whose entries have the precision `epsilon`.
    pub fn new(row_means: Vec<f64>, trace: f64, epsilon: f64) -> Result<Self> {
        let n = row_means.len() as f64;
        let sum: f64 = row_means.iter().sum();
        let spread: Vec<f64> = row_means.iter().map(|mean| mean - sum / n).collect();
        // ‖K‖² = ‖Kc‖² + 2n·‖means − their mean‖² + (n·their mean)².
        let removed = sum.hypot((2.0 * n).sqrt() * linalg::norm(&spread));
        if !(sum + trace + removed).is_finite() {
            return Err(Error::overflow());
        }
        Ok(Self { row_means, scale: Scale { trace: trace - sum, epsilon, removed } })
    }
}

/// H·K·H·vectors, given the product with K in the precision T.
fn centred_product<T: Real>(
    vectors: MatRef<'_, f64>,
    multiply: impl FnOnce(MatRef<'_, T>) -> Result<Mat<f64>>,
) -> Result<Mat<f64>> {
    let mut centred = vectors.to_owned();
    centre_columns(centred.as_mut());
    let mut images = multiply(convert(centred.as_ref()).as_ref())?;
    centre_columns(images.as_mut());
    if linalg::is_finite(images.as_ref()) { Ok(images) } else { Err(Error::overflow()) }
}
