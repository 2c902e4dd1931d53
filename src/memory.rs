//! How much memory a job may take, and the large buffers that take it.

use std::ops::{Deref, DerefMut};

use bytemuck::Zeroable;
use ndarray::Array2;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use crate::error::{Error, Result};

/// Smaller jobs are not worth asking the operating system about.
pub const SMALL_JOB: f64 = 8e6;
/// Kept back for stacks, packing buffers and other allocations that nobody counts.
const HEADROOM: f64 = 32e6;
/// Assumed of a system that does not tell its memory.
const UNKNOWN: u64 = 8 << 30;
/// The way out of a job whose size follows its number of rows.
pub const FEWER_ROWS: &str = "pass fewer rows at a time";

/// The memory of the machine or container, in bytes.
pub struct Memory {
    /// The limit. It is steady, so choices based on it are repeatable.
    pub total: f64,
    /// What this process could get right now.
    pub available: f64,
}

impl Memory {
    pub fn measure() -> Self {
        let (total, available) = physical_memory().unwrap_or((UNKNOWN, UNKNOWN));
        // An address-space limit (`ulimit -v`) shows only in a refused reservation.
        let mut available = available as f64;
        while available > HEADROOM && !can_reserve(available as usize) {
            available *= 0.9;
        }
        Self { total: total as f64, available: (available - HEADROOM).max(0.0) }
    }
}

/// Total and available bytes of the machine, within the limit of this process's container.
fn physical_memory() -> Option<(u64, u64)> {
    let (mut system, pid) = (System::new().ok()?, sysinfo::get_current_pid().ok()?);
    system.refresh_memory();
    let nothing = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, nothing);
    let (total, available) = (system.total_memory(), system.available_memory());
    Some(match system.process(pid)?.cgroup_limits() {
        Some(container) => {
            let free = container.total_memory.saturating_sub(container.rss);
            (total.min(container.total_memory), available.min(free))
        }
        None => (total, available),
    })
}

fn can_reserve(bytes: usize) -> bool {
    let mut untouched = Vec::<u8>::new();
    let granted = untouched.try_reserve_exact(bytes).is_ok();
    std::hint::black_box(&untouched);
    granted
}

/// Refuses a job of `bytes` that cannot fit, before anything is allocated.
pub fn require(bytes: f64, advice: &'static str) -> Result<()> {
    if bytes <= SMALL_JOB || bytes <= Memory::measure().available {
        return Ok(());
    }
    Err(refusal(bytes, advice))
}

fn refusal(bytes: f64, advice: &'static str) -> Error {
    Error::OutOfMemory {
        needed: bytes as u64,
        available: Memory::measure().available as u64,
        advice,
    }
}

/// Zeros whose pages are not touched until they are used.
pub fn zeros<T: Zeroable>(len: usize) -> Result<Vec<T>> {
    granted(bytemuck::try_zeroed_vec(len).ok(), len)
}

/// An empty vector with room for `len` values.
pub fn reserve<T>(len: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    granted(values.try_reserve_exact(len).is_ok().then_some(values), len)
}

fn granted<T>(values: Option<Vec<T>>, len: usize) -> Result<Vec<T>> {
    let values = values.ok_or_else(|| refusal(len as f64 * size_of::<T>() as f64, FEWER_ROWS))?;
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
