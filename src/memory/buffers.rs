//! Large buffers, whose allocation can fail.

use std::ops::{Deref, DerefMut};

use bytemuck::Zeroable;
use ndarray::Array2;

use super::limits::attempt;
use crate::error::Result;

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
    ask_for_huge_pages(values.as_ptr(), len);
    Ok(values)
}

/// A row-major array of [`zeros`].
pub fn array<T: Zeroable>(n_rows: usize, n_cols: usize) -> Result<Array2<T>> {
    let values = zeros(n_rows.saturating_mul(n_cols))?;
    Ok(Array2::from_shape_vec((n_rows, n_cols), values).expect("the length fits the shape"))
}

/// With 4 kB pages, the first touch of a large buffer costs more than filling it.
#[cfg(target_os = "linux")]
pub fn ask_for_huge_pages<T>(start: *const T, len: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    let (start, bytes) = (start.cast::<u8>(), len * size_of::<T>());
    let skipped = start.align_offset(HUGE_PAGE);
    if bytes >= 2 * HUGE_PAGE {
        let (aligned, len) = (start.wrapping_add(skipped), bytes - skipped);
        // SAFETY: this advice changes the contents of no memory.
        unsafe { libc::madvise(aligned.cast_mut().cast(), len, libc::MADV_HUGEPAGE) };
    }
}

/// [`zeros`] that start on a cache line, so that vector loads do not straddle two.
#[derive(Default)]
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
