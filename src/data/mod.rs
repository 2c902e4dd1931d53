//! The rows that users give, and the crate's one type for them.

mod input;
mod rows;
mod sparse;

pub use input::{Element, Input};
pub use rows::{Rows, spread_out};
pub use sparse::CsrMatrix;
