//! Checking and copying all the rows, on all the threads.

use ndarray::{Array2, ArrayView2, Axis, s};

use super::dense::{Value, find};
use super::rows::Rows;
use crate::error::Result;
use crate::linalg::{self, MatRef};
use crate::memory::{self, FEWER_ROWS};
use crate::parallel::Context;
use crate::tuning::{COPY_FLOPS, pieces};

impl Rows<'_> {
    /// [`Self::require_finite`].
    pub fn require_finite_on(&self, context: &Context) -> Result<()> {
        let is_finite = match self {
            Self::Single(array) => are_finite(context, array.view())?,
            Self::Double(array) => are_finite(context, array.view())?,
            Self::Bytes(_) | Self::Sparse(_) => false,
        };
        if is_finite { Ok(()) } else { self.require_finite() }
    }

    /// [`Self::to_static`], at full speed from any layout.
    pub fn copy(&self, context: &Context) -> Result<Rows<'static>> {
        memory::require(self.bytes(), FEWER_ROWS)?;
        Ok(match self {
            Self::Single(array) => Rows::Single(row_major(context, array.view())?.into()),
            Self::Double(array) => Rows::Double(row_major(context, array.view())?.into()),
            Self::Bytes(array) => Rows::Bytes(row_major(context, array.view())?.into()),
            Self::Sparse(_) => self.to_static()?,
        })
    }
}

/// False also if the values do not lie in one piece.
fn are_finite<T: Value>(context: &Context, array: ArrayView2<'_, T>) -> Result<bool> {
    let parts = array.to_slice_memory_order().unwrap_or_default().chunks(1 << 16);
    let found = context.map(COPY_FLOPS / 4.0 * array.len() as f64, parts, |part| {
        Ok(find(ndarray::aview1(part).insert_axis(Axis(0)), |value| !value.is_finite()))
    })?;
    Ok(!found.is_empty() && found.iter().all(Option::is_none))
}

fn row_major<T: Value>(context: &Context, array: ArrayView2<'_, T>) -> Result<Array2<T>> {
    /// A band of this many bytes stays in the L2 cache while it is transposed.
    const BAND: usize = 1 << 18;
    let (n, d) = array.dim();
    let (mut copy, height) = (memory::array(n, d)?, (BAND / (d * size_of::<T>())).max(32));
    let columns = array.t().to_slice().map(|values| MatRef::from_column_major_slice(values, n, d));
    let bands = copy.axis_chunks_iter_mut(Axis(0), height).zip(pieces(n, height));
    context.for_each(COPY_FLOPS * array.len() as f64, bands, |(mut band, rows)| {
        match (columns, band.as_slice_mut()) {
            (Some(columns), Some(band)) => linalg::transpose_into(
                linalg::matrix_mut(band, d, rows.len()),
                columns.get(rows, ..),
                |value| value,
            ),
            _ => band.assign(&array.slice(s![rows, ..])),
        }
        Ok(())
    })?;
    Ok(copy)
}
