//! From a table and a formula to the rows of X and y.

mod chunk;
mod clustering;
mod data;
mod encoding;
mod learned;
mod levels;
mod model_batch;
mod plan;
mod rows;
mod spans;

pub use chunk::{Chunk, X};
pub use clustering::Clustering;
pub use data::{Counts, Data};
pub use encoding::{Block, Encoding};
pub use learned::Learned;
pub use levels::by_value;
pub use model_batch::ModelBatch;
pub use plan::{Plan, Purpose, Request};
pub use spans::{Event, Span};
