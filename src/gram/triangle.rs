//! The whole kernel matrix, for the solvers that need it. Only its lower triangle is kept.

use super::product::TileSource;
use crate::error::Result;
use crate::linalg::{Columns, matrix_mut};
use crate::memory::Buffer;
use crate::parallel::Context;
use crate::tuning::{COPY_FLOPS, TILE, pieces};

pub fn lower_triangle(context: &Context, source: &dyn TileSource<f64>) -> Result<Columns> {
    let n = source.order();
    let mut matrix = Columns::zeros(n, n)?;
    let flops = (n * n) as f64 * (source.entry_flops() + COPY_FLOPS) / 2.0;
    context.begin("kernel matrix", n.div_ceil(TILE));
    context.for_each(
        flops,
        matrix.values_mut().chunks_mut(n * TILE).enumerate(),
        |(j, strip)| {
            let (width, mut tile) = (strip.len() / n, Buffer::zeros(n.min(TILE).pow(2))?);
            for (i, rows) in pieces(n, TILE).enumerate().skip(j) {
                context.check()?;
                source.fill(context, i, j, &mut tile)?;
                let tile = matrix_mut(&mut tile, rows.len(), width);
                matrix_mut(strip, n, width).get_mut(rows, ..).copy_from(tile);
            }
            context.advance(1);
            Ok(())
        },
    )?;
    Ok(matrix)
}
