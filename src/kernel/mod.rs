//! Kernels: their definitions, and tiles of their values.
//!
//! A kernel is a [`Primitive`] of two rows, followed by a scalar [`Map`]. A [`PreparedKernel`]
//! packs rows into [`RowBlock`]s, and makes the tile between two blocks with vector instructions.

mod block;
mod codes;
mod gamma;
mod grid;
mod input;
mod map;
mod packed;
mod pairs;
mod panels;
mod parameters;
mod postings;
mod prepared;
mod primitive;
mod table;
#[cfg(test)]
mod tests;
mod vectorised;

#[cfg(feature = "python")]
pub use gamma::{EntryMoments, median_rows};
pub use grid::Width;
pub use input::{Batch, InputTransform, Scaling};
pub use map::Map;
pub use packed::PackedRows;
pub use parameters::{Gamma, Parameters};
pub use prepared::{Origin, PreparedKernel};
pub use primitive::{Gradient, Term};
pub use table::{Inverse, Kernel, KernelType, Spectrum};
