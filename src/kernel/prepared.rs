//! A kernel together with the input transform that makes it accurate on one data set.

use std::f64::consts::LOG2_E;
use std::ops::Range;

use super::block::RowBlock;
use super::input::InputTransform;
use super::map::Map;
use super::primitive::Primitive;
use super::table::Kernel;
use super::vectorised;
use crate::data::Rows;
use crate::error::Result;
use crate::linalg::{self, MatMut, matrix_mut};
use crate::parallel::Context;
use crate::prices::{self, RowCost};
use crate::real::Real;
use crate::simd::SIMD;
use crate::tuning::tile_range;

/// An exponent from dot products is off by about ε·γ‖x‖². Up to this γ‖x‖² that is
/// 1e-14 in float64 and 1e-5 in float32; beyond it, close pairs are taken from differences.
const SAFE_EXPONENT: f64 = 64.0;

/// Rows this many times their spread from the origin lose four digits in their dot products.
const FAR_SPREADS: f64 = 100.0;

/// Whether the caller depends on where the origin of feature space lies.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    /// The kernel values must be the true ones.
    Fixed,
    /// The values will be centred, so the origin may move to wherever rounding is least.
    Free,
    /// As `Fixed`, unless the rows are so far out that their dot products would cancel.
    FixedIfNear,
}

#[derive(Clone, Debug)]
pub struct PreparedKernel {
    pub function: Kernel,
    pub input: InputTransform,
    /// Whether tiles hold k − k(0, 0).
    pub has_offset: bool,
}

impl PreparedKernel {
    pub fn new(function: Kernel, rows: &Rows<'_>, origin: Origin) -> Result<Self> {
        let mut input = InputTransform::new(rows, function.scaling)?;
        let mut variance = 0.0;
        if function.primitive.is_distance() || function.is_linear() && origin != Origin::Fixed {
            variance = input.centre_on(rows).max(0.0);
        }
        let is_far = variance > 0.0 && linalg::norm(&input.shift) > FAR_SPREADS * variance.sqrt();
        if function.is_linear() && origin == Origin::FixedIfNear && !is_far {
            input.shift.fill(0.0);
        }
        let has_offset = origin == Origin::Free && function.map.suits_offset(2.0 * variance);
        Ok(Self { function, input, has_offset })
    }

    /// The same transform with true values, which alone are positive semidefinite.
    pub fn with_true_values(&self) -> Self {
        Self { has_offset: false, ..self.clone() }
    }

    /// What tiles lack of the true values.
    pub fn offset(&self) -> f64 {
        if self.has_offset { self.function.of_itself(0.0) } else { 0.0 }
    }

    /// What work on rows like these costs.
    pub fn cost(&self, rows: &Rows<'_>) -> Result<RowCost> {
        let sample =
            self.input.has_sparse_part().then(|| self.pack(rows, tile_range(0, rows.len())));
        Ok(self.cost_of::<f64>(sample.transpose()?.as_ref()))
    }

    pub fn cost_of<T: Real>(&self, block: Option<&RowBlock<T>>) -> RowCost {
        let sparse = block.map_or((0.0, 0.0), RowBlock::sparse_work);
        prices::row_cost(
            self.function.primitive,
            self.function.map,
            self.input.dense_width(),
            sparse,
        )
    }

    pub fn pack<T: Real>(&self, rows: &Rows<'_>, range: Range<usize>) -> Result<RowBlock<T>> {
        let raw_above = match self.function.primitive {
            Primitive::Callback => return Ok(RowBlock::as_given(rows.select(range)?)),
            Primitive::Dot => f64::INFINITY,
            Primitive::SquaredDistance => {
                self.function.map.gamma().map_or(0.0, |g| SAFE_EXPONENT / g)
            }
        };
        RowBlock::pack(&self.input, rows, range, raw_above)
    }

    /// k(x, x) for each row, as tiles have it.
    pub fn diagonal<T: Real>(&self, context: &Context, block: &RowBlock<T>) -> Result<Vec<f64>> {
        let (norms, offset) = (block.squared_norms.iter(), self.offset());
        match &block.given {
            Some(rows) => context.call_back(rows, None),
            None => Ok(norms.map(|norm| self.function.of_itself(norm.widen()) - offset).collect()),
        }
    }

    /// Whether float32 can hold rows of this largest squared norm, and their kernel values.
    pub fn suits_single(&self, squared_norm: f64) -> bool {
        // Leaves room for the sums and products around each value.
        let in_range = |value: f64| (1e-12..1e12).contains(&value.abs());
        let argument = self.function.map.gamma().unwrap_or(1.0) * squared_norm;
        let values_fit = match self.function.primitive {
            Primitive::Dot => in_range(self.function.of_itself(squared_norm)),
            Primitive::SquaredDistance => argument <= SAFE_EXPONENT / 2.0,
            Primitive::Callback => false,
        };
        values_fit && in_range(squared_norm) && in_range(argument)
    }

    /// The primitive between two blocks, column-major at the start of `out`.
    pub fn primitives<'a, T: Real>(
        &self,
        context: &Context,
        rows: &RowBlock<T>,
        columns: &RowBlock<T>,
        out: &'a mut [T],
    ) -> Result<&'a mut [T]> {
        Ok(match self.function.primitive {
            Primitive::Dot => rows.dots(columns, out),
            Primitive::SquaredDistance => rows.squared_distances(columns, out),
            Primitive::Callback => {
                let given = rows.given.as_ref().expect("a callback's blocks keep their rows");
                let values = context.call_back(given, columns.given.as_ref())?;
                out.iter_mut().zip(&values).for_each(|(out, &value)| *out = T::narrow(value));
                &mut out[..values.len()]
            }
        })
    }

    /// The kernel values between two blocks, written to the start of `out`.
    pub fn tile<'a, T: Real>(
        &self,
        context: &Context,
        rows: &RowBlock<T>,
        columns: &RowBlock<T>,
        out: &'a mut [T],
    ) -> Result<MatMut<'a, T>> {
        let Kernel { primitive, map, .. } = self.function;
        if let (Primitive::SquaredDistance, Map::Decay { gamma }) = (primitive, map)
            && !rows.may_cancel_with(columns)
        {
            // The commonest kernel, with both steps in one sweep.
            let [rate, minus] = [gamma * LOG2_E, self.offset()].map(T::narrow);
            let norms = [&rows.squared_norms[..], &columns.squared_norms[..]];
            vectorised::rbf(*SIMD, rows.dots(columns, out), norms, rate, minus);
        } else {
            map.apply(self.primitives(context, rows, columns, out)?, self.has_offset);
        }
        Ok(matrix_mut(out, rows.len(), columns.len()))
    }
}
