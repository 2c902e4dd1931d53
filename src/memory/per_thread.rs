//! The address space that a thread takes before it holds any data.
//!
//! faer's product reserves a packing buffer the first time that a thread uses it, and aborts if it
//! cannot. So each thread takes its buffer before it starts work, once there is known to be room.

use std::cell::Cell;
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use faer::{Accum, Mat, Par};

use super::address_space::AddressSpace;
use super::limits::{HEADROOM, RAISE_LIMIT, require_address_space};
use crate::error::Result;

/// A helper's stack: Rust's default.
pub const STACK: usize = 2 << 20;
/// What glibc's allocator reserves for each new thread.
const MALLOC_ARENA: f64 = (64 << 20) as f64;
/// Helpers take at most this share of the address space, so that they turn away no job that needs
/// less than three quarters of it.
const HELPERS_SHARE: f64 = 0.25;
/// The smallest order whose product faer packs.
const PACKED_ORDER: usize = 17;

/// An upper bound on the buffer, which is twice the last cache level of the whole machine.
static PACKING_BUFFER: LazyLock<f64> = LazyLock::new(|| {
    /// Where the caches are not listed: the L3 of a large desktop CPU.
    const UNKNOWN_CACHE: f64 = (64 << 20) as f64;
    /// The least that faer assumes.
    const LEAST_CACHE: f64 = (2 << 20) as f64;
    2.0 * last_cache_level().unwrap_or(UNKNOWN_CACHE).max(LEAST_CACHE)
});

/// As faer counts it: a core's share of L3 times the cores, and at least four times its L2.
fn last_cache_level() -> Option<f64> {
    let read = |cache: &Path| {
        let text = |name| fs::read_to_string(cache.join(name)).ok();
        let level: usize = text("level")?.trim().parse().ok()?;
        let kilobytes: f64 = text("size")?.trim().strip_suffix('K')?.parse().ok()?;
        let map = text("shared_cpu_map")?;
        let cpus: u32 =
            map.chars().filter_map(|digit| digit.to_digit(16)).map(u32::count_ones).sum();
        Some((level, 1024.0 * kilobytes, f64::from(cpus.max(1))))
    };
    let (mut per_cpu, mut cpus_per_core) = ([0.0_f64; 4], 0.0_f64);
    let cpus = fs::read_dir("/sys/devices/system/cpu").ok()?.flatten();
    let caches = cpus.filter_map(|cpu| fs::read_dir(cpu.path().join("cache")).ok()).flatten();
    for (level, bytes, cpus) in caches.filter_map(|cache| read(&cache.ok()?.path())) {
        per_cpu[level.min(3)] = per_cpu[level.min(3)].max(bytes / cpus);
        if level == 1 {
            cpus_per_core = cpus_per_core.max(cpus);
        }
    }
    let cores = num_cpus::get_physical() as f64;
    Some(cpus_per_core * (per_cpu[3] * cores).max(4.0 * per_cpu[2])).filter(|&bytes| bytes > 0.0)
}

thread_local!(static HAS_BUFFER: Cell<bool> = const { Cell::new(false) });

/// Gives this thread its packing buffer, and checks that there is room for a small job.
pub fn prepare_thread() -> Result<()> {
    if AddressSpace::measure().is_some() {
        let buffer = if HAS_BUFFER.get() { 0.0 } else { *PACKING_BUFFER };
        require_address_space(buffer, RAISE_LIMIT)?;
    }
    take_buffer();
    Ok(())
}

pub fn take_buffer() {
    if !HAS_BUFFER.replace(true) {
        let [mut out, factor] = [(); 2].map(|()| Mat::<f64>::zeros(PACKED_ORDER, PACKED_ORDER));
        faer::linalg::matmul::matmul(&mut out, Accum::Replace, &factor, &factor, 1.0, Par::Seq);
        std::hint::black_box(out);
    }
}

/// Whether one more helper may start beside those that are `running`.
pub fn has_room_for_thread(running: usize) -> bool {
    AddressSpace::measure().is_none_or(|space| {
        let each = STACK as f64 + MALLOC_ARENA + *PACKING_BUFFER;
        let taken = running as f64 * each;
        taken + each <= HELPERS_SHARE * (space.spare - HEADROOM + taken)
    })
}

/// Whether faer's own threads are safe beside `scratch` bytes. One that waits inside a product may
/// begin another, with a second buffer.
pub fn has_room_for_nested_products(threads: usize, scratch: f64) -> bool {
    AddressSpace::measure().is_none_or(|space| {
        threads as f64 * *PACKING_BUFFER <= HELPERS_SHARE * (space.spare - scratch)
    })
}
