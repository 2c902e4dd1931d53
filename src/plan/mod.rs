//! The planner: pure functions from a job's shape to the routes that it will try, in order.

mod job;
mod low_rank;
mod pace;
mod routes;
#[cfg(test)]
mod tests;

pub use job::{EigenSolver, Job, Linear, Route, Step, Workers, tile_bytes};
pub use pace::covariance_pace;
