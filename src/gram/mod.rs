//! The double-centred kernel matrix Kc = H·K·H, with H = I − 11ᵀ/n: whole, or as an operator.

mod centring;
mod precomputed;
mod product;
mod square;
mod tiled;
mod triangle;
mod wide;

pub use centring::{Centred, Centring};
pub use precomputed::Precomputed;
pub use product::{KernelProduct, TileSource};
pub use square::Square;
pub use tiled::Tiled;
pub use triangle::lower_triangle;
pub use wide::Wide;
