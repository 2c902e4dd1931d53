//! Exact Kernel PCA: the leading eigenpairs of the whole centred kernel matrix.

mod components;
mod factor;
mod method;
mod settings;
mod solve;
mod store;

pub use method::KernelPCA;
pub use settings::Exact;
