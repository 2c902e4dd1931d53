//! Dense linear algebra on column-major matrices: the only module that computes with faer.

mod eigen;
mod factor;
mod matrix;
mod product;
mod routine;
mod sum;
mod tile;

pub use eigen::{residual_bound, symmetric_eigen};
pub use factor::{cholesky_in_place, invert_lower, solve_symmetric};
pub use faer::mat::AsMatRef;
pub use faer::reborrow::{Reborrow, ReborrowMut};
pub use faer::{Accum, Mat, MatMut, MatRef};
pub use matrix::*;
pub use product::{
    add_scatter, inner_products, multiply, par_multiply, product, sum_in_order,
    times_lower_transposed,
};
pub use sum::LongSum;
pub use tile::{PANEL_BYTES, Padded, multiply_tile, pair_sums};
