//! Size gates and the prices that `auto` compares.
//!
//! Work is priced in flops at the rate of a large float64 matrix product, so a step that runs
//! at a tenth of that rate costs ten times its flops. Nothing here looks at a clock: the same job
//! always takes the same route.

use std::ops::Range;
use std::sync::LazyLock;

use fearless_simd::{Level, dispatch, prelude::*};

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

/// The price of one multiply-add through an index, in sparse rows.
pub const SCATTER_FLOPS: f64 = 30.0;

/// A column of sparse rows that is fuller than this goes through the dense product:
/// the point where `share²·SCATTER_FLOPS` reaches the dense product's 2 flops.
pub const DENSE_COLUMN_SHARE: f64 = 0.25;

/// Iteration is priced for typical spectra, and takes twice as long on flat ones. So it must be
/// this much cheaper than a direct method to be chosen.
pub const FLAT_SPECTRUM_RISK: f64 = 1.3;

/// The vector instructions of the crate's own loops: the widest that the CPU has,
/// unless `KPCA_SIMD` names a narrower set.
pub static SIMD: LazyLock<Level> = LazyLock::new(|| {
    let chosen = std::env::var("KPCA_SIMD").unwrap_or_default();
    let named = simd_levels().into_iter().find(|(name, _)| *name == chosen);
    named.map_or_else(Level::new, |(_, level)| level)
});

/// The float64 values in one vector of [`SIMD`].
pub fn double_lanes() -> usize {
    fn lanes<S: Simd>(_: S) -> usize {
        S::f64s::LEN
    }
    dispatch!(*SIMD, simd => lanes(simd))
}

/// Every instruction set that this CPU can run, by name.
pub fn simd_levels() -> Vec<(&'static str, Level)> {
    #[cfg(target_arch = "x86_64")]
    let wider = [
        Level::new().as_sse4_2().map(|s| ("sse4.2", Level::Sse4_2(s))),
        Level::new().as_avx2().map(|s| ("avx2", Level::Avx2(s))),
        Level::new().as_avx512().map(|s| ("avx512", Level::Avx512(s))),
    ];
    #[cfg(not(target_arch = "x86_64"))]
    let wider = [None];
    let baseline = std::iter::once(("baseline", Level::baseline()));
    baseline.chain(wider.into_iter().flatten()).collect()
}

/// `0..len` in pieces of at most `size`.
pub fn pieces(len: usize, size: usize) -> impl ExactSizeIterator<Item = Range<usize>> + Clone {
    (0..len.div_ceil(size)).map(move |index| index * size..len.min((index + 1) * size))
}

/// The rows of the `index`th block of `len` rows.
pub fn tile_range(index: usize, len: usize) -> Range<usize> {
    index * TILE..len.min((index + 1) * TILE)
}

/// The dense eigensolver on an n x n matrix, for k vectors; fitted to timings from n = 50 to 3,000.
pub fn dense_eigen_flops(n: usize, k: usize) -> f64 {
    let (n, k) = (n as f64, k as f64);
    n * (n * (2.5 * n + 1300.0) + k * (1.8 * n + 1200.0) + 40_000.0)
}

/// The convergence tests of an iteration that ends with m vectors.
pub fn ritz_flops(m: usize, k: usize) -> f64 {
    1.7 * dense_eigen_flops(m, k)
}

/// The price of reading one value from main memory: 13 with AVX2. Wider vectors add arithmetic
/// faster than they add bandwidth.
static READ_FLOPS: LazyLock<f64> = LazyLock::new(|| 13.0 * (double_lanes() as f64 / 4.0).max(1.0));

/// What one pass over an operator costs.
#[derive(Clone, Copy)]
pub struct PassCost {
    /// Making the entries, whatever the number of vectors.
    pub fixed: f64,
    pub per_vector: f64,
    /// Waiting for memory, which goes on beside the arithmetic.
    pub floor: f64,
}

impl PassCost {
    /// A pass over `entries` stored values, each of which is used twice.
    pub fn stored(entries: f64) -> Self {
        const CACHED_ENTRIES: f64 = 5e5;
        let floor = *READ_FLOPS * (entries - CACHED_ENTRIES);
        Self { fixed: 4.0 * entries, per_vector: 4.0 * entries, floor }
    }

    pub fn of(self, vectors: usize) -> f64 {
        self.floor.max(self.fixed + self.per_vector * vectors as f64)
    }

    /// One Lanczos step, beside a basis of `size` vectors of order n.
    pub fn step(self, n: usize, size: usize, block: usize) -> f64 {
        const OVERHEAD: f64 = 1e5;
        let orthogonalisation =
            n as f64 * (4.4 * (size * (block + 4)) as f64 + 300.0 * block as f64);
        self.of(block) + orthogonalisation + OVERHEAD
    }

    /// A block Lanczos run for k eigenpairs of order n, on typical spectra.
    pub fn lanczos_with(self, n: usize, k: usize, block: usize) -> f64 {
        let m = n.min(12 * k / 5 + 9 * block + 8);
        let steps = m as f64 / block as f64 * self.step(n, m / 2, block);
        steps + ritz_flops(m, k) + 2.0 * n as f64 * m as f64 * k as f64
    }

    /// The cheapest block width: wider blocks need fewer passes, but more vectors.
    pub fn block(self, n: usize, k: usize) -> usize {
        let price = |&block: &usize| self.lanczos_with(n, k, block);
        // A width of 2 starts again at every pair of equal eigenvalues.
        let widths = [2, 4, 8, 16].into_iter().filter(|&block| block >= k.min(4));
        widths.min_by(|a, b| price(a).total_cmp(&price(b))).unwrap_or(8).min(n)
    }

    pub fn lanczos(self, n: usize, k: usize) -> f64 {
        self.lanczos_with(n, k, self.block(n, k))
    }
}
