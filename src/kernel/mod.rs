//! Kernels: their parameters, and tiles of their values.
//!
//! A [`Space`] packs rows into [`Block`]s. A tile between two blocks is one matrix product
//! followed by the kernel's function, applied with vector instructions.

mod basis;
mod block;
mod finish;
mod frame;
mod gamma;
mod params;
mod postings;
mod space;

pub use basis::Basis;
pub use block::Block;
pub use frame::Frame;
pub use gamma::Gamma;
#[cfg(feature = "python")]
pub use gamma::median_rows;
pub use params::{Kernel, KernelType};
pub use space::{Origin, Space};
