//! The caller's data, checked on entry: matrices, weights, clusters, and sources of chunks.

mod clusters;
mod design;
pub mod effects;
mod factor;
mod groups;
mod matrix;
pub mod memory;
mod names;
mod rows;
mod shape;
mod source;
mod stream;
mod weights;
mod windows;

pub use clusters::{ClusterKey, ClusterSizes, groupings};
pub use design::Design;
pub use factor::{Factor, MOST_FACTOR_ROWS, NO_LEVEL};
pub use groups::{Groups, Member, Share, Shares};
pub use matrix::{Builder, CompressedRows, Home, HostView, Indices, Layout, Matrix, Parts, SparsityStats, Values};
pub use names::Names;
pub use rows::Rows;
pub use shape::{RowCounts, Shape};
pub use source::{Absorbing, Dropping, Origin, Prepare, Source};
pub use stream::Stream;
pub use weights::{DeviceWeights, WeightView, Weights};
pub use windows::{Series, Window};

/// The slot of the column of ones.
pub const ONES: usize = 0;
/// The slot of the response.
pub const Y: usize = 1;
/// The slot of X's first column.
pub const X: usize = 2;
