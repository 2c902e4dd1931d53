//! V ↦ K·V over the tiles of K's lower triangle, each applied twice: T·V and Tᵀ·V.
//!
//! Tiles are kept while there is room and recomputed beyond it. Both give the same bits,
//! so the amount of memory changes only the time.

use std::sync::{Arc, OnceLock, RwLock};

use super::product::{KernelProduct, TileSource};
use crate::error::Result;
use crate::linalg::{self, Accum, LongSum, Mat, MatRef, convert, multiply_tile};
use crate::memory::Buffer;
use crate::parallel::Context;
use crate::prices::PassCost;
use crate::real::Real;
use crate::tuning::{COPY_FLOPS, TILE, pieces, tile_count};

pub struct Tiled<'a, T> {
    source: Arc<dyn TileSource<T> + 'a>,
    /// Part p of P takes its tiles p, p + P, …, and keeps as many of the first ones as fit here.
    parts: Vec<RwLock<Buffer<T>>>,
    /// Among so many processes it is this one, and takes every so-manyth tile.
    place: (usize, usize),
    /// Set by the first pass, which fills the parts.
    is_filled: OnceLock<()>,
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
    /// Keeps up to `room` bytes of tiles.
    pub fn new(
        context: &Context,
        source: Arc<dyn TileSource<T> + 'a>,
        room: f64,
        place: (usize, usize),
    ) -> Result<Self> {
        let n = source.order();
        let tiles = (place.0..tile_count(n)).step_by(place.1).len();
        let flops = PassCost::tiles(n, source.entry_flops(), 0.0).of(8);
        let parts = context.partial_sums(flops, 256.0 * n as f64).min(tiles).max(1);
        let kept = tiles.min((room / (slot_len(n) * size_of::<T>()) as f64) as usize);
        // Memory that the allocator reuses has to be cleared.
        let parts = context.map(COPY_FLOPS * (kept * slot_len(n)) as f64, 0..parts, |part| {
            Buffer::zeros((part..kept).step_by(parts).len() * slot_len(n)).map(RwLock::new)
        })?;
        Ok(Self { source, parts, place, is_filled: OnceLock::new() })
    }

    #[cfg(feature = "python")]
    pub fn keeps_any(&self) -> bool {
        self.parts[0].read().is_ok_and(|kept| !kept.is_empty())
    }
}

impl<T: Real> KernelProduct for Tiled<'_, T> {
    fn epsilon(&self) -> f64 {
        T::EPSILON
    }

    fn diagonal(&self, context: &Context) -> Result<Vec<f64>> {
        self.source.diagonal(context)
    }

    fn multiply(&self, context: &Context, vectors: MatRef<'_, f64>) -> Result<Mat<f64>> {
        let ((n, width), is_filled) = (vectors.shape(), self.is_filled.get().is_some());
        let slot_len = slot_len(n);
        context.begin("kernel pass", tile_count(n));
        let kept = self.parts[0].read().expect("no pass has panicked").len() / slot_len;
        let kept =
            if is_filled { (kept * self.parts.len()) as f64 / tile_count(n) as f64 } else { 0.0 };
        let flops = PassCost::tiles(n, self.source.entry_flops(), kept.min(1.0)).of(width);
        // Block by block: the columns of a tall matrix can compete for the same cache sets.
        let vectors: Vec<_> = pieces(n, TILE).map(|rows| convert(vectors.get(rows, ..))).collect();
        let sums = context.map(flops, self.parts.iter().enumerate(), |(part, kept)| {
            let mut kept = kept.write().expect("no pass has panicked");
            let mut sum: Vec<_> =
                pieces(n, TILE).map(|rows| LongSum::zeros(rows.len(), width)).collect();
            let indices = (self.place.0 + part * self.place.1..tile_count(n))
                .step_by(self.parts.len() * self.place.1);
            let is_short = kept.len() < indices.len() * slot_len;
            let mut spare = Buffer::zeros(if is_short { slot_len } else { 0 })?;
            for (slot, index) in indices.enumerate() {
                context.check()?;
                let (values, is_ready) = match kept.get_mut(slot * slot_len..) {
                    None | Some([]) => (&mut spare[..], false),
                    Some(values) => (values, is_filled),
                };
                let (i, j) = tile_position(index);
                if !is_ready {
                    self.source.fill(context, i, j, &mut values[..slot_len])?;
                }
                let ahead = values.get(slot_len..2 * slot_len).filter(|_| is_ready);
                add_tile(&mut sum, &vectors, (i, j), values, ahead.unwrap_or_default());
                context.advance(1);
            }
            Ok(sum)
        })?;
        self.is_filled.get_or_init(|| ());
        let mut total = linalg::zeros(n, width)?;
        let strips =
            linalg::column_strips(total.as_mut().transpose_mut(), TILE).into_iter().enumerate();
        context.for_each(
            COPY_FLOPS * (n * width * sums.len()) as f64,
            strips,
            |(block, strip)| {
                let mut strip = strip.transpose_mut();
                for sum in &sums {
                    sum[block].add_to(strip.as_mut());
                }
                Ok(())
            },
        )?;
        Ok(total)
    }
}

/// The kept tiles of a lone process serve a later route too.
impl<T: Real> TileSource<T> for Tiled<'_, T> {
    fn order(&self) -> usize {
        self.source.order()
    }

    fn entry_flops(&self) -> f64 {
        self.source.entry_flops()
    }

    fn diagonal(&self, context: &Context) -> Result<Vec<f64>> {
        self.source.diagonal(context)
    }

    fn fill(&self, context: &Context, i: usize, j: usize, out: &mut [T]) -> Result<()> {
        let (index, len) = (i * (i + 1) / 2 + j, slot_len(self.order()));
        let kept = self.parts[index % self.parts.len()].read().expect("no pass has panicked");
        let tile = kept.chunks_exact(len).nth(index / self.parts.len());
        let Some(tile) = self.is_filled.get().and(tile) else {
            return self.source.fill(context, i, j, out);
        };
        out[..len].copy_from_slice(tile);
        Ok(())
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
