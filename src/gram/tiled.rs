//! V ↦ Kc·V over the tiles of K's lower triangle, each applied twice: T·V and Tᵀ·V.
//!
//! Tiles are kept while there is room and recomputed beyond it. Both give the same bits,
//! so the amount of memory changes only the time.

use super::{Centring, Gram, TileSource, centred_product};
use crate::eigen::{Operator, Scale};
use crate::error::Result;
use crate::linalg::{Accum, LongSum, Mat, MatRef, multiply_tile};
use crate::memory::Buffer;
use crate::parallel::Context;
use crate::real::Real;
use crate::tuning::{COPY_FLOPS, PassCost, TILE, pieces};

pub struct Tiled<'a, T> {
    source: &'a dyn TileSource<T>,
    /// Lane l of L takes the tiles l, l + L, …, and keeps as many of the first ones as fit here.
    lanes: Vec<Buffer<T>>,
    pass_cost: PassCost,
    /// Found by the first pass, which also fills the lanes.
    centring: Centring,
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
        let fixed = stored.fixed + (1.0 - kept) * entries * entry_flops;
        PassCost { fixed, floor: kept * stored.floor, ..stored }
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
        let lanes = context
            .lanes(Self::price(n, source.entry_flops(), 0.0).of(8), 256.0 * n as f64)
            .min(tiles);
        let kept = tiles.min((room / (slot_len(n) * size_of::<T>()) as f64) as usize);
        // Memory that the allocator reuses has to be cleared.
        let lanes = context.map(COPY_FLOPS * (kept * slot_len(n)) as f64, 0..lanes, |lane| {
            Buffer::zeros((lane..kept).step_by(lanes).len() * slot_len(n))
        })?;
        Ok(Self { source, lanes, pass_cost, centring: Centring::default() })
    }

    /// K·vectors.
    fn pass(&mut self, context: &Context, vectors: MatRef<'_, T>) -> Result<Mat<f64>> {
        let (source, n, lane_count) = (self.source, self.source.order(), self.lanes.len());
        let (is_first, slot_len) = (self.centring.row_means.is_empty(), slot_len(n));
        context.begin("kernel pass", tile_count(n));
        let cost =
            if is_first { Self::price(n, source.entry_flops(), 0.0) } else { self.pass_cost };
        let (flops, width) = (cost.of(vectors.ncols()), vectors.ncols());
        // Block by block: the columns of a tall matrix can compete for the same cache sets.
        let vectors: Vec<_> =
            pieces(n, TILE).map(|rows| vectors.get(rows, ..).to_owned()).collect();
        let sums = context.map(flops, self.lanes.iter_mut().enumerate(), |(lane, kept)| {
            let mut sum: Vec<_> =
                pieces(n, TILE).map(|rows| LongSum::zeros(rows.len(), width)).collect();
            let indices = (lane..tile_count(n)).step_by(lane_count);
            let is_short = kept.len() < indices.len() * slot_len;
            let mut spare = Buffer::zeros(if is_short { slot_len } else { 0 })?;
            for (slot, index) in indices.enumerate() {
                context.check()?;
                let (values, is_ready) = match kept.get_mut(slot * slot_len..) {
                    None | Some([]) => (&mut spare[..], false),
                    Some(values) => (values, !is_first),
                };
                let (i, j) = tile_position(index);
                if !is_ready {
                    source.fill(i, j, &mut values[..slot_len])?;
                }
                let ahead = values.get(slot_len..2 * slot_len).filter(|_| is_ready);
                add_tile(&mut sum, &vectors, (i, j), values, ahead.unwrap_or_default());
                context.advance(1);
            }
            Ok(sum)
        })?;
        let mut total = Mat::zeros(n, width);
        for (part, rows) in sums.into_iter().flat_map(|sum| sum.into_iter().zip(pieces(n, TILE))) {
            part.add_to(total.get_mut(rows, ..));
        }
        Ok(total)
    }
}

/// Adds what the tile at the start of `values`, and its mirror image, make of `vectors`.
/// Meanwhile `ahead` is fetched.
fn add_tile<T: Real>(
    sums: &mut [LongSum<T>],
    vectors: &[Mat<T>],
    (i, j): (usize, usize),
    values: &[T],
    ahead: &[T],
) {
    let (height, width) = (vectors[i].nrows(), vectors[j].nrows());
    let tile = MatRef::from_column_major_slice(&values[..height * width], height, width);
    let (sooner, later) = ahead.split_at(if i == j { 0 } else { ahead.len() / 2 });
    if i != j {
        multiply_tile(
            sums[j].next_term(),
            Accum::Add,
            tile.transpose(),
            vectors[i].as_ref(),
            sooner,
        );
    }
    multiply_tile(sums[i].next_term(), Accum::Add, tile, vectors[j].as_ref(), later);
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
                return self.pass(context, centred);
            }
            // A column of ones gives the row sums.
            let (mut vectors, (n, width)) = (centred.to_owned(), centred.shape());
            vectors.resize_with(n, width + 1, |_, _| T::narrow(1.0));
            let mut product = self.pass(context, vectors.as_ref())?;
            let means = product.col_as_slice(width).iter().map(|sum| sum / n as f64);
            self.centring = Centring::new(means.collect(), self.source.trace(), T::EPSILON)?;
            product.truncate(n, width);
            Ok(product)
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
