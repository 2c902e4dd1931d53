//! Reading and copying dense rows of any element type and any layout in memory.

use fearless_simd::dispatch;
use ndarray::{Array2, ArrayView1, ArrayView2};

use crate::error::Result;
use crate::linalg::Mat;
use crate::memory;
use crate::real::Real;
use crate::simd::SIMD;

pub trait Value: bytemuck::Pod + Into<f64> + Send + Sync {
    fn widened(self) -> f64 {
        self.into()
    }
}

impl<T: bytemuck::Pod + Into<f64> + Send + Sync> Value for T {}

pub fn find<T: Value>(
    array: ArrayView2<'_, T>,
    is_wrong: impl Fn(f64) -> bool,
) -> Option<(usize, usize)> {
    // With no early exit, it vectorises.
    if !dispatch!(*SIMD, _simd => array.fold(false, |any, value| any | is_wrong(value.widened()))) {
        return None;
    }
    array.indexed_iter().find(|(_, value)| is_wrong(value.widened())).map(|(position, _)| position)
}

#[inline]
pub fn read<T: Value>(row: ArrayView1<'_, T>, out: &mut [f64]) {
    match row.to_slice() {
        Some(values) => out.iter_mut().zip(values).for_each(|(out, value)| *out = value.widened()),
        None => out.iter_mut().zip(row).for_each(|(out, value)| *out = value.widened()),
    }
}

#[inline(always)]
#[allow(clippy::inline_always, reason = "it takes its instruction set from its caller")]
pub fn read_shifted<T: Value, O: Real>(row: ArrayView1<'_, T>, shift: &[f64], out: &mut [O]) {
    let (out, write) =
        (out.iter_mut().zip(shift), |((out, shift), value): ((&mut O, &f64), &T)| {
            *out = O::narrow(value.widened() - shift);
        });
    match row.to_slice() {
        Some(values) => out.zip(values).for_each(write),
        None => out.zip(row).for_each(write),
    }
}

pub fn column_major<T: Value>(part: ArrayView2<'_, T>) -> Mat<f64> {
    if part.strides()[0].abs() > part.strides()[1].abs() {
        return column_major(part.t()).transpose().to_owned();
    }
    let mut matrix = Mat::zeros(part.nrows(), part.ncols());
    (0..part.ncols()).for_each(|j| read(part.column(j), matrix.col_as_slice_mut(j)));
    matrix
}

pub fn select<T: Value>(
    array: ArrayView2<'_, T>,
    rows: impl ExactSizeIterator<Item = usize>,
) -> Result<Array2<T>> {
    let mut copy = memory::array(rows.len(), array.ncols())?;
    for (mut target, row) in copy.rows_mut().into_iter().zip(rows) {
        target.assign(&array.row(row));
    }
    Ok(copy)
}
