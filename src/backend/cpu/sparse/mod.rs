//! The CPU engine's work on sparse matrices.

mod gram;
mod product;
mod project;
mod scores;

pub use gram::gram;
pub use product::{dsmm, spgemm};
pub use project::{leverage, project, residuals};
pub use scores::score_sums;
