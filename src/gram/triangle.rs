//! The whole kernel matrix, for the solvers that need it. Only its lower triangle is kept.

use super::product::TileSource;
use crate::error::Result;
use crate::linalg::{Columns, column_strips, matrix_mut};
use crate::memory::Buffer;
use crate::parallel::Context;
use crate::tuning::{COPY_FLOPS, TILE, tile_count};

pub fn lower_triangle(context: &Context, source: &dyn TileSource<f64>) -> Result<Columns> {
    let n = source.order();
    let mut matrix = Columns::zeros(n, n)?;
    let flops = (n * n) as f64 * (source.entry_flops() + COPY_FLOPS) / 2.0;
    context.begin("kernel matrix", tile_count(n));
    let mut tiles = Vec::new();
    for (j, strip) in column_strips(matrix.first_mut(n), TILE).into_iter().enumerate() {
        let parts = column_strips(strip.transpose_mut(), TILE).into_iter().enumerate();
        tiles.extend(parts.skip(j).map(|(i, part)| (i, j, part.transpose_mut())));
    }
    context.for_each(flops, tiles.into_iter(), |(i, j, mut part)| {
        let mut tile = Buffer::zeros(n.min(TILE).pow(2))?;
        source.fill(context, i, j, &mut tile)?;
        part.copy_from(matrix_mut(&mut tile, part.nrows(), part.ncols()));
        context.advance(1);
        Ok(())
    })?;
    Ok(matrix)
}
