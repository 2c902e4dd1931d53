//! Rows for the Rust benchmarks.

use ndarray::Array2;

/// Ten overlapping clusters whose columns have a variance near 1.
pub fn rows(n: usize, d: usize) -> Array2<f64> {
    let mut rng = fastrand::Rng::with_seed(0);
    let centres = Array2::from_shape_fn((10, d), |_| 2.4 * (rng.f64() - 0.5));
    Array2::from_shape_fn((n, d), |(i, j)| centres[(i % 10, j)] + 2.4 * (rng.f64() - 0.5))
}
