//! Matrix products. Threads come from the [`Context`], so they can be cancelled and sum in order.

use faer::Par;
use faer::linalg::matmul::triangular::{self, BlockStructure};

use super::{Accum, Mat, MatMut, MatRef, multiply_tile, zeros};
use crate::error::Result;
use crate::parallel::Context;
use crate::real::Real;
use crate::tuning::{TASK_FLOPS, TILE, pieces};

/// `out = lhs·rhs` or `out += lhs·rhs`, on this thread.
pub fn multiply<T: Real>(out: MatMut<'_, T>, mode: Accum, lhs: MatRef<'_, T>, rhs: MatRef<'_, T>) {
    faer::linalg::matmul::matmul(out, mode, lhs, rhs, T::narrow(1.0), Par::Seq);
}

/// A thin product waits for memory, which this allows for.
fn product_flops(rows: usize, depth: usize, cols: usize) -> f64 {
    2.0 * rows as f64 * depth as f64 * (cols as f64 + 4.0)
}

/// The length of the pieces into which `flops` of work on `len` rows is cut.
fn piece_length(context: &Context, flops: f64, len: usize) -> usize {
    let threads = context.threads_for(flops);
    let count = ((flops / TASK_FLOPS) as usize).max(1).next_multiple_of(threads);
    len.div_ceil(count).max(1).next_multiple_of(TILE / 4)
}

/// `out = factor·lhs·rhs` or `out += factor·lhs·rhs`, shared out by rows.
pub fn par_multiply(
    context: &Context,
    mut out: MatMut<'_, f64>,
    mode: Accum,
    factor: f64,
    lhs: MatRef<'_, f64>,
    rhs: MatRef<'_, f64>,
) -> Result<()> {
    let flops = product_flops(lhs.nrows(), lhs.ncols(), rhs.ncols());
    let mut tasks = Vec::new();
    for rows in pieces(lhs.nrows(), piece_length(context, flops, lhs.nrows())) {
        let piece;
        (piece, out) = out.split_at_row_mut(rows.len());
        tasks.push((piece, lhs.subrows(rows.start, rows.len())));
    }
    context.for_each(flops, tasks.into_iter(), |(out, lhs)| {
        faer::linalg::matmul::matmul(out, mode, lhs, rhs, factor, Par::Seq);
        Ok(())
    })
}

/// `lhs·rhs`.
pub fn product(context: &Context, lhs: MatRef<'_, f64>, rhs: MatRef<'_, f64>) -> Result<Mat<f64>> {
    let mut out = zeros(lhs.nrows(), rhs.ncols())?;
    par_multiply(context, out.as_mut(), Accum::Replace, 1.0, lhs, rhs)?;
    Ok(out)
}

/// Adds up partial sums, first to last.
pub fn sum_in_order<T: Real>(parts: impl IntoIterator<Item = Mat<T>>) -> Mat<T> {
    let total = parts.into_iter().reduce(|mut total, part| {
        total += part;
        total
    });
    total.expect("a fold has at least one lane")
}

/// `narrowᵀ·wide` for two tall matrices.
pub fn inner_products(
    context: &Context,
    narrow: MatRef<'_, f64>,
    wide: MatRef<'_, f64>,
) -> Result<Mat<f64>> {
    // So many values of `narrow` stay in the cache while `wide` goes by.
    const CACHED: usize = 4096;
    let flops = product_flops(wide.nrows(), wide.ncols(), narrow.ncols());
    let length = piece_length(context, flops, wide.nrows());
    let rows: Vec<_> = pieces(wide.nrows(), length).collect();
    let start = || zeros(wide.ncols(), narrow.ncols());
    let parts = context.fold(flops, rows.len(), start, |sum, index| {
        let (narrow, wide) =
            (narrow.get(rows[index].clone(), ..), wide.get(rows[index].clone(), ..));
        for rows in
            pieces(wide.nrows(), CACHED.div_ceil(narrow.ncols().max(1)).next_multiple_of(TILE))
        {
            multiply_tile(
                sum.as_mut(),
                Accum::Add,
                wide.get(rows.clone(), ..).transpose(),
                narrow.get(rows, ..),
                &[],
            );
        }
        Ok(())
    })?;
    Ok(sum_in_order(parts).transpose().to_owned())
}

/// Adds `weight·rowsᵀ·rows` to the lower triangle of `out`. The upper one may be overwritten.
pub fn add_scatter<T: Real>(out: MatMut<'_, T>, weight: T, rows: MatRef<'_, T>) {
    let (lower, full) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
    triangular::matmul(
        out,
        lower,
        Accum::Add,
        rows.transpose(),
        full,
        rows,
        full,
        weight,
        Par::Seq,
    );
}

/// `out = lhs·lowerᵀ`, reading only the lower triangle.
pub fn times_lower_transposed(out: MatMut<'_, f64>, lhs: MatRef<'_, f64>, lower: MatRef<'_, f64>) {
    let (upper, full) = (BlockStructure::TriangularUpper, BlockStructure::Rectangular);
    triangular::matmul(
        out,
        full,
        Accum::Replace,
        lhs,
        full,
        lower.transpose(),
        upper,
        1.0,
        Par::Seq,
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inner_products_take_any_width() {
        for width in [0, 1, 5000] {
            let (left, right) = (Mat::full(9, width, 2.0), Mat::full(9, 5, 3.0));
            let found = inner_products(&Context::eager(), left.as_ref(), right.as_ref()).unwrap();
            assert!(found == Mat::full(width, 5, 54.0));
        }
    }
}
