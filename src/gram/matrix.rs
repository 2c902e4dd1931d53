//! The whole kernel matrix, for the solvers that need it. Only its lower triangle is kept.

use super::{Centring, TileSource};
use crate::error::Result;
use crate::linalg::{self, Columns, MatRef, add_scaled, matrix_mut};
use crate::memory::Buffer;
use crate::parallel::Context;
use crate::tuning::{COPY_FLOPS, TILE, pieces, tile_range};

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
                source.fill(i, j, &mut tile)?;
                let tile = matrix_mut(&mut tile, rows.len(), width);
                matrix_mut(strip, n, width).get_mut(rows, ..).copy_from(tile);
            }
            context.advance(1);
            Ok(())
        },
    )?;
    Ok(matrix)
}

/// Turns the lower triangle of K into that of Kc[i, j] = K[i, j] − meanᵢ − meanⱼ + mean.
pub fn centre(context: &Context, matrix: &mut Columns, n: usize) -> Result<Centring> {
    let flops = (n * n) as f64 * COPY_FLOPS / 2.0;
    let lower: MatRef<'_, f64> = matrix.first(n);
    // One partial sum for each strip keeps the rounding of the means near ε.
    let parts = context.map(flops, pieces(n, TILE), |strip| {
        let mut sums = vec![0.0; n];
        for j in strip {
            add_scaled(&mut sums[j + 1..], 1.0, &linalg::column(lower, j)[j + 1..]);
            sums[j] += lower.get(j.., j).sum();
        }
        Ok(sums)
    })?;
    let mut means: Vec<f64> =
        (0..n).map(|i| parts.iter().map(|sums| sums[i]).sum::<f64>() / n as f64).collect();
    let centring =
        Centring::new(means.clone(), lower.diagonal().column_vector().sum(), f64::EPSILON)?;
    let half_mean = linalg::as_column(&means).sum() / (2 * n) as f64;
    for mean in &mut means {
        *mean -= half_mean;
    }
    context.for_each(
        flops,
        matrix.values_mut().chunks_mut(n * TILE).enumerate(),
        |(index, strip)| {
            for (j, column) in tile_range(index, n).zip(strip.chunks_exact_mut(n)) {
                for (value, mean) in column[j..].iter_mut().zip(&means[j..]) {
                    *value -= mean + means[j];
                }
            }
            Ok(())
        },
    )?;
    Ok(centring)
}
