//! Exact Kernel PCA: the leading eigenpairs of the whole centred kernel matrix.

mod cluster;
mod components;
mod factor;
mod method;
mod ordination;
mod settings;
mod solve;
mod store;

#[cfg(feature = "python")]
pub use cluster::Cluster;
pub use method::KernelPCA;
pub use ordination::{Metric, Ordination, PCoA};
pub use settings::Exact;
