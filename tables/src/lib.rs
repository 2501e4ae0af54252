//! From a formula and a table to the rows of X and y, with no arithmetic on them and no device.
//!
//! This is a part of olsgpu, whose `tables` feature is the stable way to use it. Anything here may change in any release.

mod context;
pub mod design;
mod error;
pub mod formula;
pub mod table;

pub use context::{Context, Progress, Watcher};
pub use error::{Error, Result, shown};

/// The most columns that X may have.
pub const MAX_COLUMNS: usize = 8192;
