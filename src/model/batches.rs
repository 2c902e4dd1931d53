//! Filling an output array one block of rows at a time.

use std::ops::Range;

use ndarray::Array2;

use crate::error::{Error, Result};
use crate::linalg::{AsMatRef, MatRef, matrix_mut, transpose_into};
use crate::memory::{self, FEWER_ROWS};
use crate::parallel::Context;
use crate::real::{Real, all_finite};
use crate::tuning::{COPY_FLOPS, TILE};

/// The height of the blocks: at most a tile, and such that the threads get equally many.
/// A lone block is left whole, and its threads share out the basis instead.
pub fn block_height(context: &Context, n_rows: usize, flops: f64) -> usize {
    match n_rows.div_ceil(TILE) {
        0 | 1 => TILE,
        blocks => n_rows
            .div_ceil(blocks.next_multiple_of(context.threads_for(flops)))
            .next_multiple_of(TILE / 8),
    }
}

/// An array of `shape`, whose rows in each range are `compute(range)`.
pub fn by_blocks<O: Real, M: AsMatRef<T = f64, Rows = usize, Cols = usize>>(
    context: &Context,
    stage: &'static str,
    shape: (usize, usize),
    row_flops: f64,
    compute: &(dyn Fn(Range<usize>) -> Result<M> + Sync),
) -> Result<Array2<O>> {
    let (n_rows, width) = shape;
    memory::require(n_rows as f64 * width as f64 * size_of::<O>() as f64, FEWER_ROWS)?;
    let mut out = memory::array(n_rows, width)?;
    let flops = n_rows as f64 * (row_flops + COPY_FLOPS * width as f64);
    let height = block_height(context, n_rows, flops);
    let blocks =
        out.as_slice_mut().expect("a new array is contiguous").chunks_mut(height * width.max(1));
    context.begin(stage, n_rows);
    context.for_each(flops, blocks.enumerate(), |(index, out)| {
        let values = compute(index * height..index * height + out.len() / width)?;
        let (values, height) = (values.as_mat_ref(), out.len() / width);
        transpose_into(matrix_mut(out, width, height), values, O::narrow);
        context.advance(height);
        if all_finite(out) { Ok(()) } else { Err(Error::overflow()) }
    })?;
    Ok(out)
}

/// A row-major array with the entries of a column-major `matrix`.
pub fn narrow_matrix<O: Real>(context: &Context, matrix: MatRef<'_, f64>) -> Result<Array2<O>> {
    by_blocks(context, "scores", matrix.shape(), 0.0, &|rows| Ok(matrix.get(rows, ..)))
}
