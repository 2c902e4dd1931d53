//! The two floating-point types, behind one trait so that code is written once.

use fearless_simd::SimdFloatElement;

/// What the numerics need of an element. It cannot be named outside the crate.
pub trait Real: SimdFloatElement + faer::traits::RealField + bytemuck::Pod + Send + Sync {
    const IS_SINGLE: bool;
    const EPSILON: f64;
    /// The price of a flop: a vector holds twice as many float32 values.
    const FLOP_PRICE: f64 = if Self::IS_SINGLE { 0.5 } else { 1.0 };
    fn narrow(value: f64) -> Self;
    fn widen(self) -> f64;
}

impl Real for f32 {
    const IS_SINGLE: bool = true;
    const EPSILON: f64 = f32::EPSILON as f64;
    #[inline]
    fn narrow(value: f64) -> Self {
        value as f32
    }
    #[inline]
    fn widen(self) -> f64 {
        f64::from(self)
    }
}

impl Real for f64 {
    const IS_SINGLE: bool = false;
    const EPSILON: f64 = f64::EPSILON;
    #[inline]
    fn narrow(value: f64) -> Self {
        value
    }
    #[inline]
    fn widen(self) -> f64 {
        self
    }
}

/// Whether no value is NaN or infinite. It never exits early, so that it vectorises.
#[allow(clippy::needless_bitwise_bool)]
pub fn all_finite<T: Real>(values: &[T]) -> bool {
    let zero = T::default();
    values.iter().fold(true, |ok, &x| ok & (x * zero == zero))
}
