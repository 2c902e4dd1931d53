//! The two ways to know a kernel matrix K: by its tiles, and by its products.

use crate::error::Result;
use crate::kernel::PackedRows;
use crate::linalg::{Mat, MatRef, convert};
use crate::parallel::Context;
use crate::real::Real;

pub trait TileSource<T>: Send + Sync {
    fn order(&self) -> usize;

    /// The price of one entry.
    fn entry_flops(&self) -> f64;

    fn diagonal(&self, context: &Context) -> Result<Vec<f64>>;

    /// Writes the tile of row block `i` and column block `j` to the start of `out`, column-major.
    fn fill(&self, context: &Context, i: usize, j: usize, out: &mut [T]) -> Result<()>;
}

pub trait KernelProduct {
    /// The precision of its arithmetic.
    fn epsilon(&self) -> f64;

    /// Known once it has multiplied.
    fn diagonal(&self, context: &Context) -> Result<Vec<f64>>;

    /// K·vectors.
    fn multiply(&self, context: &Context, vectors: MatRef<'_, f64>) -> Result<Mat<f64>>;
}

impl<T: Real> TileSource<T> for PackedRows<T> {
    fn order(&self) -> usize {
        self.len()
    }

    fn entry_flops(&self) -> f64 {
        self.cost.entry
    }

    fn diagonal(&self, context: &Context) -> Result<Vec<f64>> {
        self.diagonal_under(context, &self.kernel)
    }

    fn fill(&self, context: &Context, i: usize, j: usize, out: &mut [T]) -> Result<()> {
        self.kernel.tile(context, &self.blocks[i], &self.blocks[j], out).map(drop)
    }
}

/// X·(Xᵀ·V), for a linear kernel.
impl<T: Real> KernelProduct for PackedRows<T> {
    fn epsilon(&self) -> f64 {
        T::EPSILON
    }

    fn diagonal(&self, context: &Context) -> Result<Vec<f64>> {
        TileSource::diagonal(self, context)
    }

    fn multiply(&self, context: &Context, vectors: MatRef<'_, f64>) -> Result<Mat<f64>> {
        context.begin("pass over the rows", 1);
        let axes = self.weighted_sums(context, convert(vectors).as_ref())?;
        self.project(context, convert(axes.as_ref()).as_ref())
    }
}
