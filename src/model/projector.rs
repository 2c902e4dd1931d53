//! The map X ↦ k(X, B)·A − b.

use std::ops::Range;

use crate::data::Rows;
use crate::error::Result;
use crate::kernel::{InputTransform, PackedRows};
use crate::linalg::{self, Mat};
use crate::parallel::Context;
use crate::real::Real;
use crate::tuning::COPY_FLOPS;

pub struct Projector {
    pub form: Form,
    pub offsets: Vec<f64>,
}

pub enum Form {
    Single(PackedRows<f32>, Mat<f32>),
    Double(PackedRows<f64>, Mat<f64>),
    /// For a linear kernel, the rows of Aᵀ·B; for a precomputed one, those of Aᵀ.
    Collapsed(InputTransform, Mat<f64>),
}

impl Projector {
    pub fn row_flops(&self) -> f64 {
        fn of_tiles<T: Real>(packed: &PackedRows<T>, width: usize) -> f64 {
            T::FLOP_PRICE * packed.len() as f64 * (packed.cost.entry + 2.0 * width as f64)
        }
        /// Wider rows are sparse, and fill about so many columns at most.
        const MOST_FILLED: usize = 10_000;
        let width = self.offsets.len();
        match &self.form {
            Form::Single(packed, _) => of_tiles(packed, width),
            Form::Double(packed, _) => of_tiles(packed, width),
            Form::Collapsed(input, _) => {
                input.width().min(MOST_FILLED) as f64 * 2.0 * (COPY_FLOPS + width as f64)
            }
        }
    }

    /// The first `width` columns for a range of rows. With the last column comes each row's k(x, x).
    pub fn apply(
        &self,
        context: &Context,
        rows: &Rows<'_>,
        range: Range<usize>,
        width: usize,
    ) -> Result<(Mat<f64>, Vec<f64>)> {
        let (mut values, diagonal) = match &self.form {
            Form::Single(packed, weights) => expand(context, packed, weights, rows, range, width)?,
            Form::Double(packed, weights) => expand(context, packed, weights, rows, range, width)?,
            Form::Collapsed(input, axes) => {
                let batch = input.read(rows, range)?;
                let norms = (width == axes.nrows()).then(|| batch.squared_norms());
                let mut values = Mat::zeros(batch.dense.ncols(), width);
                batch.project(axes.subrows(0, width), values.as_mut());
                (values, norms.unwrap_or_default())
            }
        };
        for (j, offset) in self.offsets[..width].iter().enumerate() {
            linalg::add_constant(values.col_as_slice_mut(j), -offset);
        }
        Ok((values, diagonal))
    }
}

fn expand<T: Real>(
    context: &Context,
    packed: &PackedRows<T>,
    weights: &Mat<T>,
    rows: &Rows<'_>,
    range: Range<usize>,
    width: usize,
) -> Result<(Mat<f64>, Vec<f64>)> {
    let block = packed.kernel.pack(rows, range)?;
    let diagonal = (width == weights.ncols()).then(|| packed.kernel.diagonal(context, &block));
    Ok((
        packed.expand(context, &block, weights.subcols(0, width))?,
        diagonal.transpose()?.unwrap_or_default(),
    ))
}
