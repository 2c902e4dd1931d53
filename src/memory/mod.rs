//! How much memory a job may take, and the large buffers that take it.

mod address_space;
#[cfg(target_os = "linux")]
mod cgroup;
mod per_thread;
mod watch;

pub use per_thread::{STACK, has_room_for_nested_products, has_room_for_thread, prepare_thread};
pub use watch::Watch;

use std::ops::{Deref, DerefMut};

use bytemuck::Zeroable;
use ndarray::Array2;
use sysinfo::System;

use crate::error::{Error, Result};
use address_space::AddressSpace;

/// Smaller jobs are not worth reading the system's files for.
pub const SMALL_JOB: f64 = 8e6;
/// Kept back for what nobody counts: a small job, and as much again in temporaries.
const HEADROOM: f64 = 2.0 * SMALL_JOB;
/// Smaller buffers are filled faster than a limit is looked up. glibc takes them from its heap.
const SMALL_BUFFER: f64 = (128 << 10) as f64;
/// Assumed of a system that does not tell its memory.
const UNKNOWN: u64 = 8 << 30;
/// The way out of a job whose size follows its number of rows.
pub const FEWER_ROWS: &str = "pass fewer rows at a time";
const RAISE_LIMIT: &str = "raise the address-space limit (ulimit -v)";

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
        let memory = cgroup::restrict(memory, "/proc/self".as_ref());
        let Self { mut total, mut available } = memory;
        if let Some(space) = AddressSpace::measure() {
            (total, available) = (total.min(space.limit), available.min(space.spare));
        }
        Self { total, available: (available - HEADROOM).max(0.0) }
    }

    fn of_machine() -> Self {
        let known = System::new().ok().map(|mut system| {
            system.refresh_memory();
            (system.total_memory(), system.available_memory())
        });
        let (total, available) =
            known.filter(|&(total, _)| total > 0).unwrap_or((UNKNOWN, UNKNOWN));
        Self { total: total as f64, available: available as f64 }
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

fn require_address_space(bytes: f64, advice: &'static str) -> Result<()> {
    match AddressSpace::measure() {
        Some(space) if bytes + HEADROOM > space.spare => Err(refusal(bytes, space.spare, advice)),
        _ => Ok(()),
    }
}

fn refusal(bytes: f64, free: f64, advice: &'static str) -> Error {
    Error::OutOfMemory { needed: (bytes + HEADROOM) as u64, available: free as u64, advice }
}

/// The result of `allocate`, which asks for `bytes` and gives `None` if they are refused.
pub fn attempt<T>(bytes: f64, allocate: impl FnOnce() -> Option<T>) -> Result<T> {
    require_buffer(bytes, FEWER_ROWS)?;
    allocate().ok_or_else(|| refusal(bytes, Memory::measure().available + HEADROOM, FEWER_ROWS))
}

/// Zeros whose pages are not touched until they are used.
pub fn zeros<T: Zeroable>(len: usize) -> Result<Vec<T>> {
    granted(len, || bytemuck::try_zeroed_vec(len).ok())
}

/// An empty vector with room for `len` values.
pub fn reserve<T>(len: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    granted(len, || values.try_reserve_exact(len).is_ok().then_some(values))
}

fn granted<T>(len: usize, allocate: impl FnOnce() -> Option<Vec<T>>) -> Result<Vec<T>> {
    let values = attempt(len as f64 * size_of::<T>() as f64, allocate)?;
    #[cfg(target_os = "linux")]
    ask_for_huge_pages(values.as_ptr().cast(), len * size_of::<T>());
    Ok(values)
}

/// A row-major array of [`zeros`].
pub fn array<T: Zeroable>(n_rows: usize, n_cols: usize) -> Result<Array2<T>> {
    let values = zeros(n_rows.saturating_mul(n_cols))?;
    Ok(Array2::from_shape_vec((n_rows, n_cols), values).expect("the length fits the shape"))
}

/// With 4 kB pages, the first touch of a large buffer costs more than filling it.
#[cfg(target_os = "linux")]
fn ask_for_huge_pages(start: *const u8, bytes: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    let skipped = start.align_offset(HUGE_PAGE);
    if bytes >= 2 * HUGE_PAGE {
        let (aligned, len) = (start.wrapping_add(skipped), bytes - skipped);
        // SAFETY: this advice changes the contents of no memory.
        unsafe { libc::madvise(aligned.cast_mut().cast(), len, libc::MADV_HUGEPAGE) };
    }
}

/// [`zeros`] that start on a cache line, so that vector loads do not straddle two.
pub struct Buffer<T> {
    values: Vec<T>,
    start: usize,
}

impl<T: Zeroable> Buffer<T> {
    pub fn zeros(len: usize) -> Result<Self> {
        const CACHE_LINE: usize = 64;
        let mut values: Vec<T> = zeros(len.saturating_add(CACHE_LINE))?;
        let start = values.as_ptr().align_offset(CACHE_LINE);
        values.truncate(start + len);
        Ok(Self { values, start })
    }
}

impl<T> Deref for Buffer<T> {
    type Target = [T];
    fn deref(&self) -> &[T] {
        &self.values[self.start..]
    }
}

impl<T> DerefMut for Buffer<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.values[self.start..]
    }
}
