//! C = BXᵀ and D = Cy: fused into one pass over the rows, or with C stored.

mod apply;
mod explicit;
mod fused;

pub use explicit::{PART_BYTES, Product, StoredProjection};
pub use fused::Fused;
