//! A kernel together with the input transform that makes it accurate on one data set.

use std::f64::consts::LOG2_E;
use std::ops::Range;

use super::block::{Layout, RowBlock};
use super::grid::Grid;
use super::input::{InputTransform, Scaling};
use super::map::Map;
use super::primitive::Primitive;
use super::table::Kernel;
use super::vectorised;
use crate::data::{Rows, spread_out};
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

/// Enough rows to show a typical distance, and a column that is wild in many rows.
const SAMPLE_ROWS: usize = 24;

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
    /// `None` for a callback.
    layout: Option<Layout>,
}

fn grid(function: Kernel, rows: &Rows<'_>) -> Option<Grid> {
    match function.scaling {
        Scaling::AsGiven => Grid::find(rows, function.primitive.term()?),
        Scaling::Presence => Some(Grid::BITS),
        Scaling::UnitLength | Scaling::HalfSquare => None,
    }
}

impl PreparedKernel {
    pub fn new(function: Kernel, rows: &Rows<'_>, origin: Origin) -> Result<Self> {
        let (Kernel { primitive, map, .. }, grid) = (function, grid(function, rows));
        let dense_share = prices::dense_column_share(primitive.term(), grid.map(|grid| grid.width));
        let (mut input, mut variance) =
            (InputTransform::new(rows, function.scaling, dense_share)?, 0.0);
        if primitive == Primitive::SquaredDistance
            || function.is_linear() && origin != Origin::Fixed
        {
            variance = input.centre_on(rows).max(0.0);
        }
        let is_far = variance > 0.0 && linalg::norm(&input.shift) > FAR_SPREADS * variance.sqrt();
        if function.is_linear() && origin == Origin::FixedIfNear && !is_far {
            input.shift.fill(0.0);
        }
        let mut kernel = Self::laid_out(function, input, grid, rows)?;
        let is_other_distance = primitive.is_distance() && primitive != Primitive::SquaredDistance;
        let typical = if is_other_distance { kernel.mean_primitive(rows)? } else { 2.0 * variance };
        kernel.has_offset = origin == Origin::Free && map.suits_offset(typical);
        Ok(kernel)
    }

    /// The kernel that was saved with this transform, which must suit `rows`.
    pub fn restored(
        function: Kernel,
        input: InputTransform,
        has_offset: bool,
        rows: &Rows<'_>,
    ) -> Result<Self> {
        Ok(Self { has_offset, ..Self::laid_out(function, input, grid(function, rows), rows)? })
    }

    fn laid_out(
        function: Kernel,
        input: InputTransform,
        grid: Option<Grid>,
        rows: &Rows<'_>,
    ) -> Result<Self> {
        let Kernel { primitive, map, .. } = function;
        let width =
            map.gamma().filter(|_| primitive.is_distance()).map_or(f64::INFINITY, f64::recip);
        let mut wild_columns = Vec::new();
        if primitive == Primitive::SquaredDistance && grid.is_none() {
            wild_columns = input.columns_beyond(rows, SAMPLE_ROWS, SAFE_EXPONENT / 8.0 * width)?;
        }
        let raw_above = if map.is_steep_at_zero() { 0.0 } else { SAFE_EXPONENT * width };
        let layout = primitive.term().map(|term| Layout { term, grid, wild_columns, raw_above });
        Ok(Self { function, input, has_offset: false, layout })
    }

    fn mean_primitive(&self, rows: &Rows<'_>) -> Result<f64> {
        let sample = rows.select(spread_out(rows.len(), SAMPLE_ROWS))?;
        let (block, mut tile) =
            (self.pack::<f64>(&sample, 0..sample.len())?, [0.0; SAMPLE_ROWS * SAMPLE_ROWS]);
        let values = block.primitives(self.function.primitive, &block, &mut tile)?;
        Ok(values.iter().sum::<f64>() / values.len() as f64)
    }

    /// The same transform with true values, which alone are positive semidefinite.
    pub fn with_true_values(&self) -> Self {
        Self { has_offset: false, ..self.clone() }
    }

    /// The same, packing rows as plain floats, for sums of the rows themselves.
    pub fn with_plain_rows(&self) -> Self {
        let plain = |layout: &Layout| Layout { grid: None, wild_columns: Vec::new(), ..*layout };
        Self { layout: self.layout.as_ref().map(plain), ..self.with_true_values() }
    }

    /// Whether k is the dot product of the shifted rows, with no integer codes to make it faster.
    pub fn is_plain_dot(&self) -> bool {
        let has_codes = self.layout.as_ref().is_some_and(|layout| layout.grid.is_some());
        self.function.is_linear() && self.function.scaling == Scaling::AsGiven && !has_codes
    }

    /// What tiles lack of the true values.
    pub fn offset(&self) -> f64 {
        if self.has_offset { self.function.of_itself(0.0) } else { 0.0 }
    }

    /// What work on rows like these costs.
    pub fn cost(&self, rows: &Rows<'_>) -> Result<RowCost> {
        let sample =
            self.input.has_sparse_part().then(|| self.pack(rows, tile_range(0, rows.len())));
        let sparse = sample.transpose()?.as_ref().map_or((0.0, 0.0), RowBlock::<f64>::sparse_work);
        let codes = self.layout.as_ref().and_then(|layout| layout.grid).map(|grid| grid.width);
        Ok(prices::row_cost(
            self.function.primitive.term(),
            codes,
            self.function.map,
            self.input.dense_width(),
            sparse,
        ))
    }

    pub fn pack<T: Real>(&self, rows: &Rows<'_>, range: Range<usize>) -> Result<RowBlock<T>> {
        match &self.layout {
            Some(layout) => RowBlock::pack(&self.input, layout, rows, range),
            None => Ok(RowBlock::as_given(rows.select(range)?)),
        }
    }

    /// k(x, x) for each row, as tiles have it.
    pub fn diagonal<T: Real>(&self, context: &Context, block: &RowBlock<T>) -> Result<Vec<f64>> {
        let (norms, offset) = (block.squared_norms.iter(), self.offset());
        Ok(match &block.given {
            Some(rows) => context
                .call_back(rows, None)?
                .into_iter()
                .map(|s| self.function.map.of(s))
                .collect(),
            None => norms.map(|norm| self.function.of_itself(norm.widen()) - offset).collect(),
        })
    }

    /// Whether float32 can hold rows of this largest squared norm, and their kernel values.
    pub fn suits_single(&self, squared_norm: f64) -> bool {
        // Leaves room for the sums and products around each value.
        let in_range = |value: f64| (1e-12..1e12).contains(&value.abs());
        let argument = self.function.map.gamma().unwrap_or(1.0) * squared_norm;
        let is_all_wild = squared_norm == 0.0
            && self.layout.as_ref().is_some_and(|layout| !layout.wild_columns.is_empty());
        let values_fit = match self.function.primitive {
            Primitive::Dot => in_range(self.function.of_itself(squared_norm)),
            Primitive::SquaredDistance => argument <= SAFE_EXPONENT / 2.0,
            Primitive::Tanimoto
            | Primitive::Manhattan
            | Primitive::ChiSquared
            | Primitive::MinMax
            | Primitive::BrayCurtis => true,
            // Nearly parallel rows would lose their distance in 1 − cos.
            Primitive::Cosine | Primitive::Callback => false,
        };
        is_all_wild || values_fit && in_range(squared_norm) && in_range(argument)
    }

    /// The primitive between two blocks, column-major at the start of `out`.
    pub fn primitives<'a, T: Real>(
        &self,
        context: &Context,
        rows: &RowBlock<T>,
        columns: &RowBlock<T>,
        out: &'a mut [T],
    ) -> Result<&'a mut [T]> {
        let Some(given) = &rows.given else {
            return rows.primitives(self.function.primitive, columns, out);
        };
        let values = context.call_back(given, columns.given.as_ref())?;
        out.iter_mut().zip(&values).for_each(|(out, &value)| *out = T::narrow(value));
        Ok(&mut out[..values.len()])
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
            && rows.suits_expansion(columns)
        {
            // The commonest kernel, with both steps in one sweep.
            let [rate, minus] = [gamma * LOG2_E, self.offset()].map(T::narrow);
            let norms = [&rows.squared_norms[..], &columns.squared_norms[..]];
            vectorised::rbf(
                *SIMD,
                rows.primitives(Primitive::Dot, columns, out)?,
                norms,
                rate,
                minus,
            );
        } else {
            map.apply(self.primitives(context, rows, columns, out)?, self.has_offset);
        }
        Ok(matrix_mut(out, rows.len(), columns.len()))
    }
}
