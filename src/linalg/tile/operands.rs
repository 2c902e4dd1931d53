//! A product's operands, and the reading of them.

use fearless_simd::prelude::*;

use crate::linalg::{Accum, MatMut, MatRef};
use crate::real::Real;
use crate::simd::double_lanes;

/// Its shapes agree.
pub struct Product<'a, T> {
    pub out: MatMut<'a, T>,
    pub mode: Accum,
    pub lhs: MatRef<'a, T>,
    pub rhs: MatRef<'a, T>,
    pub has_32_registers: bool,
    /// The next address to fetch ahead, and the bytes to fetch for each 2¹⁶ multiplications.
    pub fetched: *const T,
    pub fetch_rate: usize,
}

impl<'a, T: Real> Product<'a, T> {
    pub fn new(
        out: MatMut<'a, T>,
        mode: Accum,
        lhs: MatRef<'a, T>,
        rhs: MatRef<'a, T>,
        ahead: &[T],
    ) -> Self {
        assert_eq!((out.shape(), lhs.ncols()), ((lhs.nrows(), rhs.ncols()), rhs.nrows()));
        let has_32_registers = cfg!(target_arch = "aarch64") || double_lanes() == 8;
        // Fetching from an invalid address is slow.
        let fetched = if ahead.is_empty() { lhs.as_ptr() } else { ahead.as_ptr() };
        let multiplications = (lhs.nrows() * lhs.ncols() * rhs.ncols()).max(1);
        let fetch_rate =
            if ahead.is_empty() { 0 } else { (size_of_val(ahead) << 16) / multiplications };
        Self { out, mode, lhs, rhs, has_32_registers, fetched, fetch_rate }
    }

    /// The bytes to fetch at each step of this many multiplications.
    #[inline(always)]
    pub fn fetch_stride(&self, multiplications: usize) -> usize {
        (self.fetch_rate * multiplications).div_ceil(1 << 16)
    }
}

/// # Safety
/// A whole vector must be readable at `address`.
#[inline(always)]
pub unsafe fn load<T: Real, S: Simd>(simd: S, address: *const T) -> T::Native<S> {
    // SAFETY: the caller's promise.
    T::Native::<S>::from_slice(simd, unsafe {
        std::slice::from_raw_parts(address, T::Native::<S>::LEN)
    })
}

/// Asks for `address` to be cached, and returns the address `stride` bytes on.
#[inline(always)]
pub fn prefetch<T>(address: *const T, stride: usize) -> *const T {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint, and is harmless at any address.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(address.cast());
    }
    address.wrapping_byte_add(stride)
}
