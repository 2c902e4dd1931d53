//! How much memory is left, and refusing what will not fit.

use sysinfo::System;

use super::address_space::AddressSpace;
use crate::error::{Error, Result};

/// Smaller jobs are not worth reading the system's files for.
pub const SMALL_JOB: f64 = 8e6;
/// Kept back for what nobody counts: a small job, and as much again in temporaries.
pub const HEADROOM: f64 = 2.0 * SMALL_JOB;
/// Smaller buffers are filled faster than a limit is looked up. glibc takes them from its heap.
const SMALL_BUFFER: f64 = (128 << 10) as f64;
/// Assumed of a system that does not tell its memory.
const UNKNOWN: u64 = 8 << 30;
/// The way out of a job whose size follows its number of rows.
pub const FEWER_ROWS: &str = "pass fewer rows at a time";
pub const RAISE_LIMIT: &str = "raise the address-space limit (ulimit -v)";

/// The memory of the machine or container, in bytes.
pub struct Memory {
    /// The limit. It is steady, so choices based on it are repeatable.
    pub total: f64,
    /// What this process could get right now.
    pub available: f64,
}

impl Memory {
    pub fn measure() -> Self {
        let memory = Self::of_machine();
        #[cfg(target_os = "linux")]
        let memory = super::cgroup::restrict(memory, "/proc/self".as_ref());
        let (mut total, mut available) = memory;
        if let Some(space) = AddressSpace::measure() {
            (total, available) = (total.min(space.limit), available.min(space.spare));
        }
        Self { total, available: (available - HEADROOM).max(0.0) }
    }

    fn of_machine() -> (f64, f64) {
        let known = System::new().ok().map(|mut system| {
            system.refresh_memory();
            (system.total_memory(), system.available_memory())
        });
        let (total, available) =
            known.filter(|&(total, _)| total > 0).unwrap_or((UNKNOWN, UNKNOWN));
        (total as f64, available as f64)
    }
}

/// Refuses a job of `bytes` that cannot fit, before anything is allocated.
pub fn require(bytes: f64, advice: &'static str) -> Result<()> {
    if bytes <= SMALL_JOB {
        return require_buffer(bytes, advice);
    }
    let available = Memory::measure().available;
    if bytes <= available { Ok(()) } else { Err(refusal(bytes, available + HEADROOM, advice)) }
}

/// Keeps the headroom free under an address-space limit, where the next allocation would abort.
fn require_buffer(bytes: f64, advice: &'static str) -> Result<()> {
    if bytes < SMALL_BUFFER { Ok(()) } else { require_address_space(bytes, advice) }
}

pub fn require_address_space(bytes: f64, advice: &'static str) -> Result<()> {
    match AddressSpace::measure() {
        Some(space) if bytes + HEADROOM > space.spare => Err(refusal(bytes, space.spare, advice)),
        _ => Ok(()),
    }
}

pub fn refusal(bytes: f64, free: f64, advice: &'static str) -> Error {
    Error::OutOfMemory { needed: (bytes + HEADROOM) as u64, available: free as u64, advice }
}

/// The result of `allocate`, which asks for `bytes` and gives `None` if they are refused.
pub fn attempt<T>(bytes: f64, allocate: impl FnOnce() -> Option<T>) -> Result<T> {
    require_buffer(bytes, FEWER_ROWS)?;
    allocate().ok_or_else(|| refusal(bytes, Memory::measure().available + HEADROOM, FEWER_ROWS))
}
