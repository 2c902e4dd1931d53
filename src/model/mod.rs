//! The fitted state, and all that is computed from it.

mod batches;
mod distances;
mod gaussian;
mod impute;
mod inverse;
mod lazy;
mod learned;
mod neighbours;
mod preimage;
mod projection;
mod projector;
mod search;
mod sensitivity;
mod state;

pub use batches::narrow_matrix;
pub use learned::LearnedInverse;
pub use state::{Expansion, Model};
