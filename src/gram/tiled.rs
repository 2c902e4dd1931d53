//! V ↦ Kc·V over the tiles of K's lower triangle, each applied twice: T·V and Tᵀ·V.
//!
//! Tiles are kept while there is room and recomputed beyond it. Both give the same bits,
//! so the amount of memory changes only the time.

use super::{Centring, Gram, TileSource, centred_product};
use crate::eigen::{Operator, Scale};
use crate::error::Result;
use crate::linalg::{Accum, Mat, MatRef, multiply, sum_in_order};
use crate::memory::Buffer;
use crate::parallel::Context;
use crate::real::Real;
use crate::tuning::{PassCost, TILE, tile_range};

pub struct Tiled<'a, T> {
    source: &'a dyn TileSource<T>,
    /// Lane l of L takes the tiles l, l + L, …, and keeps as many of the first ones as fit here.
    lanes: Vec<Buffer<T>>,
    pass_cost: PassCost,
    /// Found by the first pass, which also fills the lanes.
    centring: Centring,
}

/// One lane's share of K·V, as the sum of `direct` and the transpose of `mirrored`.
struct PartialProduct<T> {
    direct: Mat<T>,
    mirrored: Mat<T>,
}

fn tile_count(order: usize) -> usize {
    let blocks = order.div_ceil(TILE);
    blocks * (blocks + 1) / 2
}

/// The row and column block of the lower triangle's `index`th tile.
fn tile_position(index: usize) -> (usize, usize) {
    let i = ((8 * index + 1).isqrt() - 1) / 2;
    (i, index - i * (i + 1) / 2)
}

fn slot_len(order: usize) -> usize {
    order.min(TILE).pow(2)
}

impl<'a, T: Real> Tiled<'a, T> {
    /// The memory that keeps every tile.
    pub fn bytes(order: usize) -> f64 {
        tile_count(order) as f64 * (slot_len(order) * size_of::<T>()) as f64
    }

    /// The price of a later pass, when `budget` bytes of tiles are kept.
    pub fn price(order: usize, entry_flops: f64, budget: f64) -> PassCost {
        let entries = (order as f64).powi(2) / 2.0;
        let (stored, kept) = (PassCost::stored(entries), (budget / Self::bytes(order)).min(1.0));
        PassCost { fixed: kept * stored.fixed + (1.0 - kept) * entries * entry_flops, ..stored }
    }

    /// Keeps up to `room` bytes of tiles. Solvers plan by `budget`, which unlike the room does not
    /// depend on what else the machine is doing.
    pub fn new(
        context: &Context,
        source: &'a dyn TileSource<T>,
        budget: f64,
        room: f64,
    ) -> Result<Self> {
        let (n, tiles) = (source.order(), tile_count(source.order()));
        let pass_cost = Self::price(n, source.entry_flops(), budget);
        let lanes = context.lanes(pass_cost.of(8), 256.0 * n as f64).min(tiles);
        let kept = tiles.min((room / (slot_len(n) * size_of::<T>()) as f64) as usize);
        let lanes =
            (0..lanes).map(|lane| Buffer::zeros((lane..kept).step_by(lanes).len() * slot_len(n)));
        Ok(Self {
            source,
            lanes: lanes.collect::<Result<_>>()?,
            pass_cost,
            centring: Centring::default(),
        })
    }

    /// K times each of the operands, in one visit to each tile.
    fn pass(&mut self, context: &Context, operands: &[MatRef<'_, T>]) -> Result<Vec<Mat<T>>> {
        let (source, n, lane_count) = (self.source, self.source.order(), self.lanes.len());
        let is_first = self.centring.row_means.is_empty();
        // Vᵀ·T needs no repacking of the tile, where Tᵀ·V would.
        let transposed: Vec<Mat<T>> = operands.iter().map(|v| v.transpose().to_owned()).collect();
        context.begin("kernel pass", tile_count(n));
        let flops = self.pass_cost.of(operands[0].ncols());
        let mut lanes = context.map(flops, self.lanes.iter_mut().enumerate(), |(lane, kept)| {
            let mut sums: Vec<_> =
                operands.iter().map(|v| PartialProduct::zeros(n, v.ncols())).collect();
            let (indices, mut slots) =
                ((lane..tile_count(n)).step_by(lane_count), kept.chunks_exact_mut(slot_len(n)));
            let mut spare =
                Buffer::zeros(if slots.len() < indices.len() { slot_len(n) } else { 0 })?;
            for index in indices {
                context.check()?;
                let (values, is_ready) =
                    slots.next().map_or((&mut spare[..], false), |slot| (slot, !is_first));
                let (i, j) = tile_position(index);
                if !is_ready {
                    source.fill(i, j, values)?;
                }
                let (rows, columns) = (tile_range(i, n), tile_range(j, n));
                let tile = MatRef::from_column_major_slice(
                    &values[..rows.len() * columns.len()],
                    rows.len(),
                    columns.len(),
                );
                for ((sum, vectors), transposed) in sums.iter_mut().zip(operands).zip(&transposed) {
                    if i != j {
                        let out = sum.mirrored.get_mut(.., columns.clone());
                        multiply(out, Accum::Add, transposed.get(.., rows.clone()), tile);
                    }
                    let out = sum.direct.get_mut(rows.clone(), ..);
                    multiply(out, Accum::Add, tile, vectors.get(columns.clone(), ..));
                }
                context.advance(1);
            }
            Ok(sums.into_iter().map(PartialProduct::total).collect::<Vec<_>>().into_iter())
        })?;
        Ok(operands
            .iter()
            .map(|_| sum_in_order(lanes.iter_mut().filter_map(Iterator::next)))
            .collect())
    }
}

impl<T: Real> PartialProduct<T> {
    fn zeros(order: usize, width: usize) -> Self {
        Self { direct: Mat::zeros(order, width), mirrored: Mat::zeros(width, order) }
    }

    fn total(mut self) -> Mat<T> {
        self.direct += self.mirrored.transpose();
        self.direct
    }
}

impl<T: Real> Operator for Tiled<'_, T> {
    fn order(&self) -> usize {
        self.source.order()
    }

    fn pass_cost(&self) -> PassCost {
        self.pass_cost
    }

    fn apply(&mut self, context: &Context, vectors: MatRef<'_, f64>) -> Result<Mat<f64>> {
        centred_product(vectors, |centred| {
            if !self.centring.row_means.is_empty() {
                return Ok(self.pass(context, &[centred])?.remove(0));
            }
            let n = self.order();
            let ones = Mat::from_fn(n, 1, |_, _| T::narrow(1.0));
            let mut products = self.pass(context, &[centred, ones.as_ref()])?;
            let means = products[1].col_as_slice(0).iter().map(|sum| sum.widen() / n as f64);
            self.centring = Centring::new(means.collect(), self.source.trace(), T::EPSILON)?;
            Ok(products.remove(0))
        })
    }

    fn scale(&self) -> Scale {
        self.centring.scale
    }
}

impl<T: Real> Gram for Tiled<'_, T> {
    fn centring(&self) -> &Centring {
        &self.centring
    }
}
