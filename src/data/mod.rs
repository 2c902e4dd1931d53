//! The rows that users give, and the crate's one type for them.

mod dense;
mod input;
mod rows;
mod sparse;
mod threaded;
mod weights;

pub use input::{Element, Entry, Input};
pub use rows::{Rows, spread_out};
pub use sparse::CsrMatrix;
pub use weights::Weights;
