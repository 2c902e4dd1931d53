//! The linear kernel of a few wide rows, summed over bands of their columns.
//!
//! Tiles would need a packed copy of the rows, which costs as much as their products here, and
//! would be too few to share among the threads.

use super::product::TileSource;
use crate::data::Rows;
use crate::error::{Error, Result};
use crate::kernel::PreparedKernel;
use crate::linalg::{self, LongSum, Mat};
use crate::memory;
use crate::parallel::Context;
use crate::real::Real;
use crate::tuning::{COPY_FLOPS, TILE, pieces, tile_range};

/// Short enough for a float32 sum, and for a band to stay in the L2 cache.
const BAND: usize = 256;
/// It is a third faster than tiles at 600 rows, and no faster at 1,000.
const MOST_ROWS: usize = 4 * TILE;

pub struct Wide(Mat<f64>);

impl Wide {
    pub fn suits(kernel: &PreparedKernel, rows: &Rows<'_>) -> bool {
        kernel.is_plain_dot()
            && !rows.is_sparse()
            && rows.len() <= MOST_ROWS
            && rows.width() >= 4 * rows.len().max(BAND)
    }

    /// `None` where these rows need more precision than T has.
    pub fn new<T: Real>(
        context: &Context,
        kernel: &PreparedKernel,
        rows: &Rows<'_>,
    ) -> Result<Option<Self>> {
        let (n, bands) = (rows.len(), pieces(rows.width(), BAND).collect::<Vec<_>>());
        let flops = rows.stored_values() as f64 * (n as f64 + COPY_FLOPS);
        memory::require(
            16.0 * (context.threads_for(flops) * n * (n + BAND)) as f64,
            "lower n_jobs",
        )?;
        context.begin("kernel matrix", bands.len());
        let start = || Ok((LongSum::<T>::zeros(n, n), Mat::zeros(BAND, n)));
        let parts = context.fold(flops, bands.len(), start, |(sum, band), index| {
            let (columns, shift) = (bands[index].clone(), &kernel.input.shift);
            let mut band = band.subrows_mut(0, columns.len());
            rows.read_shifted(0..n, columns.start, &shift[columns], band.as_mut());
            linalg::add_scatter(sum.next_term(), T::narrow(1.0), band.as_ref());
            context.advance(1);
            Ok(())
        })?;
        let mut matrix = LongSum::total(parts.into_iter().map(|(sum, _)| sum));
        linalg::mirror_lower(matrix.as_mut());
        let norms = matrix.diagonal().column_vector();
        match (norms.sum().is_finite(), T::IS_SINGLE) {
            (false, false) => Err(Error::overflow()),
            (is_finite, is_single) => Ok((is_finite
                && (!is_single || kernel.suits_single(norms.norm_max())))
            .then_some(Self(matrix))),
        }
    }
}

impl<T: Real> TileSource<T> for Wide {
    fn order(&self) -> usize {
        self.0.nrows()
    }

    fn entry_flops(&self) -> f64 {
        COPY_FLOPS
    }

    fn diagonal(&self, _: &Context) -> Result<Vec<f64>> {
        Ok(self.0.diagonal().column_vector().iter().copied().collect())
    }

    fn fill(&self, _: &Context, i: usize, j: usize, out: &mut [T]) -> Result<()> {
        let tile = self.0.get(tile_range(i, self.0.nrows()), tile_range(j, self.0.nrows()));
        linalg::matrix_mut(out, tile.nrows(), tile.ncols())
            .copy_from(linalg::convert::<_, T>(tile));
        Ok(())
    }
}
