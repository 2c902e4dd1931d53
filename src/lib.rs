//! Kernel PCA: exact at any number of rows with [`KernelPCA`], and approximate for millions
//! with [`NystromKernelPCA`]. [`PCoA`] finds the principal coordinates of a distance.
//!
//! ```
//! use kpca::{Gamma, KernelPCA, KernelType};
//! use ndarray::Array2;
//!
//! // Two rings, of radius 1 and 3.
//! let rings = Array2::from_shape_fn((200, 2), |(i, j)| {
//!     let (radius, angle) = (if i < 100 { 1.0 } else { 3.0 }, i as f64);
//!     radius * if j == 0 { angle.cos() } else { angle.sin() }
//! });
//! let mut model = KernelPCA::new(KernelType::RBF { gamma: Gamma::Value(0.5) }, 2)?;
//! let scores = model.fit_transform(&rings)?;
//! assert!(scores[[0, 0]] * scores[[199, 0]] < 0.0, "the first component separates them");
//! # Ok::<(), kpca::Error>(())
//! ```

mod accuracy;
#[cfg(feature = "python")]
mod bindings;
mod data;
mod eigen;
mod error;
mod estimator;
mod exact;
mod features;
mod gram;
mod kernel;
mod linalg;
mod memory;
mod model;
mod nystrom;
mod parallel;
mod persist;
mod plan;
mod prices;
mod real;
mod report;
mod settings;
mod simd;
mod source;
#[doc(hidden)]
pub mod steps;
mod traits;
mod tuning;

pub use accuracy::Precision;
pub use data::{CsrMatrix, Element, Entry, Input};
pub use eigen::Components;
pub use error::{Error, Result};
pub use estimator::Estimator;
pub use exact::{Exact, KernelPCA, Metric, Ordination, PCoA};
pub use kernel::{Gamma, KernelType};
pub use nystrom::{Nystrom, NystromKernelPCA};
pub use parallel::Progress;
pub use plan::{EigenSolver, Route};
pub use report::{Report, Warning};
pub use traits::{Fit, FitTransform, Transform};

/// Runs the manual's Rust example as a test.
#[cfg(doctest)]
#[doc = include_str!("../docs/reference.md")]
struct Reference;
