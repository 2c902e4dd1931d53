//! How many threads a call may use: the cores of the process, and the limits set on them.

use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::Relaxed};

use super::affinity;

/// A limit set from outside, by threadpoolctl; 0 while there is none.
static THREAD_LIMIT: AtomicUsize = AtomicUsize::new(0);

/// False while `OMP_NUM_THREADS` is known to be meant for other processes.
pub static OBEYS_ENVIRONMENT: AtomicBool = AtomicBool::new(true);

/// The most threads that a call may use.
pub fn allowed_threads() -> usize {
    match THREAD_LIMIT.load(Relaxed) {
        0 => default_threads(),
        limit => limit.min(cores()),
    }
}

/// threadpoolctl ends a limit by setting the number that it read before, so the default means none.
#[cfg(feature = "python")]
pub fn limit_threads(limit: usize) {
    THREAD_LIMIT.store(if limit == default_threads() { 0 } else { limit }, Relaxed);
}

fn default_threads() -> usize {
    // joblib and job schedulers share out the cores through this variable.
    let text = std::env::var("OMP_NUM_THREADS").ok().filter(|_| OBEYS_ENVIRONMENT.load(Relaxed));
    let limit = text.and_then(|text| text.split(',').next()?.trim().parse().ok());
    limit.filter(|&limit| limit > 0).unwrap_or(usize::MAX).min(cores())
}

/// The cores that the calling thread's helpers can run on, within the container's quota.
pub fn cores() -> usize {
    // Reading the quota outlasts a small call, so it is read again only for another mask.
    static MASK_AND_CORES: AtomicU32 = AtomicU32::new(0);
    let (mask, known) = (affinity::count(), MASK_AND_CORES.load(Relaxed));
    if known != 0 && known >> 16 == u32::from(mask) {
        return usize::from(known as u16);
    }
    let cores = affinity::unpinned(std::thread::available_parallelism).map_or(1, usize::from);
    MASK_AND_CORES.store(u32::from(mask) << 16 | cores as u32, Relaxed);
    cores
}
