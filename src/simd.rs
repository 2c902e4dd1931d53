//! The vector instructions of the crate's own loops.

use std::sync::LazyLock;

use fearless_simd::{Level, dispatch, prelude::*};

/// The widest set that the CPU has, unless `KPCA_SIMD` names a narrower one.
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

/// Whether [`SIMD`] can add up products of bytes in one instruction.
pub fn has_byte_products() -> bool {
    cfg!(target_arch = "x86_64") && double_lanes() == 8
}
