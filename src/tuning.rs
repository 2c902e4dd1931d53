//! The size of a tile, and the sizes of work from which threads pay. Work is counted in flops at
//! the rate of a large float64 matrix product.

use std::ops::Range;
use std::sync::LazyLock;

/// Rows and columns of a tile. 192² float64 values fit a 512 kB L2 cache beside their operands,
/// and 192 is a multiple of every register block of the matrix product.
pub const TILE: usize = 192;

/// Below this much work, waking a second thread costs more than it saves
/// (`cargo bench -- centring`). `KPCA_PARALLEL_FLOPS` overrides it.
pub static PARALLEL_FLOPS: LazyLock<f64> = LazyLock::new(|| {
    let chosen = std::env::var("KPCA_PARALLEL_FLOPS").ok();
    chosen.and_then(|text| text.parse().ok()).unwrap_or(3e6)
});

/// The order from which faer's own factorisations gain from threads.
pub const PARALLEL_ORDER: usize = 400;

/// The most work between two looks at the cancellation flag: some 50 ms on a slow core.
pub const TASK_FLOPS: f64 = 1e9;

/// The price of moving one value through memory in a plain loop.
pub const COPY_FLOPS: f64 = 20.0;

/// `0..len` in pieces of at most `size`.
pub fn pieces(len: usize, size: usize) -> impl ExactSizeIterator<Item = Range<usize>> + Clone {
    (0..len.div_ceil(size)).map(move |index| index * size..len.min((index + 1) * size))
}

/// The rows of the `index`th block of `len` rows.
pub fn tile_range(index: usize, len: usize) -> Range<usize> {
    index * TILE..len.min((index + 1) * TILE)
}

/// The tiles in the lower triangle of a matrix of this order.
pub fn tile_count(order: usize) -> usize {
    let blocks = order.div_ceil(TILE);
    blocks * (blocks + 1) / 2
}
