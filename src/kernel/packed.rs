//! All the rows of a data set, packed into blocks once.

use super::block::RowBlock;
use super::prepared::PreparedKernel;
use super::primitive::Primitive;
use crate::data::Rows;
use crate::error::{Error, Result};
use crate::linalg::{Accum, LongSum, Mat, MatMut, MatRef, Reborrow, convert, multiply};
use crate::memory::{self, Buffer, FEWER_ROWS};
use crate::parallel::Context;
use crate::prices::RowCost;
use crate::real::Real;
use crate::tuning::{COPY_FLOPS, TILE, pieces, tile_range};

pub struct PackedRows<T> {
    pub kernel: PreparedKernel,
    pub blocks: Vec<RowBlock<T>>,
    len: usize,
    pub cost: RowCost,
}

impl<T: Real> PackedRows<T> {
    /// [`Self::new`], or `None` where these rows need more precision than T has.
    pub fn if_accurate(
        context: &Context,
        kernel: &PreparedKernel,
        rows: &Rows<'_>,
    ) -> Result<Option<Self>> {
        if T::IS_SINGLE && !kernel.input.has_short_sums(rows) {
            return Ok(None);
        }
        let packed = match Self::new(context, kernel, rows) {
            Err(Error::Computation(_)) if T::IS_SINGLE => return Ok(None),
            packed => packed?,
        };
        let norms = packed.blocks.iter().flat_map(|block| &block.squared_norms);
        let largest = norms.map(|norm| norm.widen()).fold(0.0, f64::max);
        Ok((!T::IS_SINGLE || kernel.suits_single(largest)).then_some(packed))
    }

    pub fn new(context: &Context, kernel: &PreparedKernel, rows: &Rows<'_>) -> Result<Self> {
        let values = rows.stored_values() as f64;
        let cost = kernel.cost(rows)?;
        memory::require(rows.len() as f64 * cost.bytes * T::FLOP_PRICE, FEWER_ROWS)?;
        let flops = COPY_FLOPS * values * if rows.is_sparse() { 20.0 } else { 2.0 };
        let blocks: Vec<RowBlock<T>> =
            context.map(flops, pieces(rows.len(), TILE), |range| kernel.pack(rows, range))?;
        Ok(Self { kernel: kernel.clone(), cost, blocks, len: rows.len() })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// k(x, x) for each row, as the tiles of `kernel` have it.
    pub fn diagonal_under(&self, context: &Context, kernel: &PreparedKernel) -> Result<Vec<f64>> {
        let flops = self.len as f64 * COPY_FLOPS;
        Ok(context
            .map(flops, self.blocks.iter(), |block| kernel.diagonal(context, block))?
            .concat())
    }

    /// Room for one tile between `n_queries` rows and a block of these.
    pub fn scratch(&self, n_queries: usize) -> Result<Buffer<T>> {
        Buffer::zeros(n_queries * self.blocks[0].len())
    }

    /// k(queries, the `index`th block). The longer side runs along the vector lanes.
    pub fn tile<'a>(
        &self,
        context: &Context,
        queries: &RowBlock<T>,
        index: usize,
        scratch: &'a mut [T],
    ) -> Result<MatMut<'a, T>> {
        if queries.len() >= TILE / 2 {
            self.kernel.tile(context, queries, &self.blocks[index], scratch)
        } else {
            Ok(self.kernel.tile(context, &self.blocks[index], queries, scratch)?.transpose_mut())
        }
    }

    /// k(queries, these rows)·coefficients, one tile at a time.
    pub fn expand(
        &self,
        context: &Context,
        queries: &RowBlock<T>,
        coefficients: MatRef<'_, T>,
    ) -> Result<Mat<f64>> {
        let (height, width) = (queries.len(), coefficients.ncols());
        // Fewer than about 8 queries wait for the rows to be read.
        let flops = ((height + 8) * self.len) as f64 * (self.cost.entry + 2.0 * width as f64);
        let start = || Ok((LongSum::zeros(height, width), self.scratch(height)?));
        let parts = context.fold(flops, self.blocks.len(), start, |(sum, scratch), index| {
            let weights = coefficients.get(tile_range(index, self.len), ..);
            multiply(
                sum.next_term(),
                Accum::Add,
                self.tile(context, queries, index, scratch)?.rb(),
                weights,
            );
            Ok(())
        })?;
        Ok(LongSum::total(parts.into_iter().map(|(sum, _)| sum)))
    }

    /// k(these rows, themselves)·coefficients.
    pub fn expand_own(&self, context: &Context, coefficients: MatRef<'_, T>) -> Result<Mat<f64>> {
        let flops =
            (self.len as f64).powi(2) * (self.cost.entry + 2.0 * coefficients.ncols() as f64);
        self.stack(context, flops, coefficients.ncols(), |block| {
            self.expand(context, block, coefficients)
        })
    }

    /// The matrices that `compute` makes of each block, one above the other.
    fn stack(
        &self,
        context: &Context,
        flops: f64,
        width: usize,
        compute: impl Fn(&RowBlock<T>) -> Result<Mat<f64>> + Sync,
    ) -> Result<Mat<f64>> {
        let mut out = crate::linalg::zeros(self.len, width)?;
        context.for_each(flops, self.strips(out.as_mut()).into_iter(), |(block, mut strip)| {
            compute(block).map(|values| strip.copy_from(values))
        })?;
        Ok(out)
    }

    /// Cuts the rows of `matrix` into one strip for each block.
    pub fn strips<'a, V>(&self, mut matrix: MatMut<'a, V>) -> Vec<(&RowBlock<T>, MatMut<'a, V>)> {
        let mut strips = Vec::with_capacity(self.blocks.len());
        for block in &self.blocks {
            let strip;
            (strip, matrix) = matrix.split_at_row_mut(block.len());
            strips.push((block, strip));
        }
        strips
    }

    /// rows·axesᵀ, where each row of `axes` is a vector in the transformed coordinates.
    pub fn project(&self, context: &Context, axes: MatRef<'_, T>) -> Result<Mat<f64>> {
        let flops = self.len as f64 * self.cost.axis * (axes.nrows() + 4) as f64;
        self.stack(context, flops, axes.nrows(), |block| Ok(convert(block.project(axes)?.as_ref())))
    }

    /// weightsᵀ·rows: one vector in the transformed coordinates for each column of `weights`.
    pub fn weighted_sums(&self, context: &Context, weights: MatRef<'_, T>) -> Result<Mat<f64>> {
        let (count, width) = (weights.ncols(), self.kernel.input.width());
        let flops = self.len as f64 * self.cost.axis * (count + 4) as f64;
        let values = context.threads_for(flops) as f64 * (count + 8) as f64 * width as f64;
        memory::require(size_of::<T>() as f64 * values, "use fewer components or columns")?;
        let start = || Ok(LongSum::zeros(count, width));
        let parts = context.fold(flops, self.blocks.len(), start, |sum, index| {
            self.blocks[index].add_weighted(
                weights.get(tile_range(index, self.len), ..).transpose(),
                sum.next_term(),
            )
        })?;
        Ok(LongSum::total(parts))
    }

    /// For each query, the index of the nearest row.
    pub fn nearest(&self, context: &Context, queries: &RowBlock<T>) -> Result<Vec<usize>> {
        let mut best = vec![(f64::INFINITY, 0); queries.len()];
        let mut scratch = self.scratch(queries.len())?;
        for (index, block) in self.blocks.iter().enumerate() {
            context.check()?;
            let distances = block.primitives(Primitive::SquaredDistance, queries, &mut scratch)?;
            for (best, column) in best.iter_mut().zip(distances.chunks_exact(block.len())) {
                for (row, distance) in column.iter().enumerate() {
                    if distance.widen() < best.0 {
                        *best = (distance.widen(), index * TILE + row);
                    }
                }
            }
        }
        Ok(best.into_iter().map(|(_, row)| row).collect())
    }
}
