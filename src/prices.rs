//! Every price that the planner compares. `cargo bench --bench prices` measures them anew.
//!
//! Work is priced in flops at the rate of a large float64 matrix product, so a step that runs
//! at a tenth of that rate costs ten times its flops. Nothing here looks at a clock: the same job
//! always takes the same route.

use crate::kernel::{Map, Term, Width};
use crate::simd::double_lanes;
use crate::tuning::COPY_FLOPS;

/// One multiply-add through an index, in sparse rows.
pub const SCATTER: f64 = 30.0;
/// The dense eigensolver's terms in n³, n², n²·k, n·k and n; fitted from n = 50 to 1,600.
pub const DENSE: [f64; 5] = [1.6, 1350.0, 3.0, 900.0, 70_000.0];
/// One entry of a matrix that the user supplies: both of its copies are read and compared.
pub const GIVEN_ENTRY: f64 = 4.0 * COPY_FLOPS;
/// The same from a disk, or from wherever a Dask array's chunks come from.
pub const FETCHED_ENTRY: f64 = 400.0;
/// One round of Dask tasks, some 20 ms; and one value through a network of 1 GB/s.
const ROUND_TRIP: f64 = 2e9;
const SENT_VALUE: f64 = 800.0;
/// Turning a sum of codes into a float.
const CODED_ENTRY: f64 = 10.0;
/// One entry from a Python function: about a microsecond.
const CALLED_ENTRY: f64 = 1e5;
/// Iteration is priced for typical spectra, and takes this many times the passes on flat ones.
pub const FLAT_SPECTRUM_PASSES: f64 = 2.4;
/// So it must be this much cheaper than a direct method to be chosen.
pub const FLAT_SPECTRUM_RISK: f64 = 1.3;

/// Reading one float64 value from main memory, with AVX-512 and without: wider vectors add
/// arithmetic faster than bandwidth.
pub fn read() -> f64 {
    if double_lanes() == 8 { 44.0 } else { 13.0 }
}

/// Keeping so many bytes of tiles. Beyond what the allocator has at hand, the system must clear new
/// pages: some 10 flops a byte, or 35 where a virtual machine's host has to supply them first.
pub fn keeping(bytes: f64) -> f64 {
    COPY_FLOPS / 8.0 * bytes + 20.0 * (bytes - 32e6).max(0.0)
}

/// One value of a scalar map.
pub fn map(map: Map) -> f64 {
    match map {
        Map::Identity | Map::HalfSquare { .. } => 4.0,
        Map::Power { degree, .. } if degree.fract() == 0.0 => 18.0,
        Map::Power { .. } => 600.0,
        Map::Decay { .. } => 30.0,
        Map::Tanh { .. } | Map::Matern { .. } => 50.0,
    }
}

/// The prices that follow from a kernel and the layout of its rows.
#[derive(Clone, Copy, Debug, Default)]
pub struct RowCost {
    /// One kernel value.
    pub entry: f64,
    /// One row's product with one axis.
    pub axis: f64,
    /// Adding one row to the covariance.
    pub scatter: f64,
    /// The memory that one packed row takes in float64.
    pub bytes: f64,
}

/// One dense column's term for one pair of rows, as floats or as codes of this width.
fn column(term: Term, codes: Option<Width>) -> f64 {
    match (term, codes) {
        (_, Some(Width::Bit)) => 0.05,
        (_, Some(Width::Byte)) => 0.25,
        (Term::Square, Some(Width::Short)) => 0.6,
        (_, Some(Width::Short)) => 0.8,
        (Term::Square, None) => 2.0,
        (Term::Absolute, None) => 4.0,
        (Term::ChiSquared, None) => 16.0,
    }
}

/// A column of sparse rows that is fuller than this is cheaper in the dense part.
pub fn dense_column_share(term: Option<Term>, codes: Option<Width>) -> f64 {
    term.map_or(0.0, |term| (column(term, codes) / SCATTER).sqrt().min(0.5))
}

/// `sparse` is the sparse part's entries for each row, and its steps for each pair of rows.
pub fn row_cost(
    term: Option<Term>,
    codes: Option<Width>,
    scalar_map: Map,
    dense_width: usize,
    (entries, steps): (f64, f64),
) -> RowCost {
    let dense = dense_width as f64;
    let pair = term.map_or(CALLED_ENTRY, |term| column(term, codes) * dense + SCATTER * steps);
    RowCost {
        entry: pair + map(scalar_map) + if codes.is_some() { CODED_ENTRY } else { 0.0 },
        axis: 2.0 * dense + SCATTER * entries / 2.0,
        scatter: scatter(dense_width) + entries * (4.0 * dense + SCATTER * (entries + 8.0)),
        bytes: codes.map_or(8.0, |width| 4.0 / width.per_word() as f64) * dense
            + 24.0
            + 24.0 * entries,
    }
}

/// Adding one dense row to the covariance.
pub fn scatter(width: usize) -> f64 {
    width as f64 * (1.15 * width as f64 + 3.0 * COPY_FLOPS)
}

/// What [`DENSE`] multiplies.
pub fn dense_terms(n: usize, k: usize) -> [f64; 5] {
    let (n, k) = (n as f64, k as f64);
    [n * n * n, n * n, n * n * k, n * k, n]
}

/// The dense eigensolver on an n x n matrix, for k vectors.
pub fn dense_eigen(n: usize, k: usize) -> f64 {
    dense_terms(n, k).iter().zip(DENSE).map(|(term, price)| term * price).sum()
}

/// The convergence tests of an iteration that ends with m vectors.
pub fn ritz(m: usize, k: usize) -> f64 {
    1.7 * dense_eigen(m, k)
}

/// A pivoted Cholesky factor of this rank.
pub fn cholesky(n: usize, rank: usize, entry: f64) -> f64 {
    n as f64 * rank as f64 * (entry + 1.2 * rank as f64 + 144.0)
}

/// What one pass over an operator costs.
#[derive(Clone, Copy)]
pub struct PassCost {
    /// Making the entries, whatever the number of vectors.
    fixed: f64,
    per_vector: f64,
    /// Waiting for memory, which goes on beside the arithmetic.
    floor: f64,
}

impl PassCost {
    /// A pass over the lower triangle of order n, of which the share `kept` is stored.
    pub fn tiles(n: usize, entry: f64, kept: f64) -> Self {
        /// So many values stay in the CPU's caches.
        const CACHED_ENTRIES: f64 = 1e6;
        let entries = (n as f64).powi(2) / 2.0;
        Self {
            fixed: entries * (4.0 + (1.0 - kept) * entry),
            per_vector: 4.0 * entries,
            floor: kept * read() * (entries - CACHED_ENTRIES),
        }
    }

    /// X·(Xᵀ·V) for n rows with `width` coordinates.
    pub fn rows(n: usize, width: usize, cost: RowCost) -> Self {
        // The rows are read twice, and Xᵀ·V is cleared and summed.
        let per_vector = 2.0 * n as f64 * cost.axis + 2.0 * COPY_FLOPS * width as f64;
        // Fewer than 4 vectors do not fill the registers.
        let fixed = 10.0 * n as f64 * cost.axis;
        Self { fixed, per_vector, floor: fixed + 4.0 * per_vector }
    }

    /// The same on a cluster, where all the threads wait for the scheduler and for the vectors.
    pub fn shared_out(self, n: usize, workers: usize, threads: usize) -> Self {
        let (waiting, sending) =
            (threads as f64 * ROUND_TRIP, (2 * n * workers * threads) as f64 * SENT_VALUE);
        Self {
            fixed: self.fixed + waiting,
            per_vector: self.per_vector + sending,
            floor: self.floor + waiting,
        }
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
        let m = lanczos_vectors(n, k, block);
        let steps = m as f64 / block as f64 * self.step(n, m / 2, block);
        steps + ritz(m, k) + 2.0 * n as f64 * m as f64 * k as f64
    }

    /// The cheapest block width: wider blocks need fewer passes, but more vectors.
    pub fn block(self, n: usize, k: usize) -> usize {
        let price = |&block: &usize| self.lanczos_with(n, k, block);

        // A width of 2 starts again at every pair of equal eigenvalues.
        let widths = [2, 4, 8, 16, 32].into_iter().filter(|&block| block >= k.min(4));
        widths.min_by(|a, b| price(a).total_cmp(&price(b))).unwrap_or(8).min(n)
    }

    pub fn lanczos(self, n: usize, k: usize) -> f64 {
        self.lanczos_with(n, k, self.block(n, k))
    }
}

/// The vectors that Lanczos takes for k eigenpairs, on typical spectra.
pub fn lanczos_vectors(n: usize, k: usize, block: usize) -> usize {
    n.min(12 * k / 5 + 9 * block + 8)
}
