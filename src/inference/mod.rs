//! What follows from a solution: covariances, tests and summaries.

mod extensions;
mod fit;
mod html;
mod hypotheses;
mod inverse;
mod record;
pub mod robust;
mod summary;
mod table;

pub use extensions::{AbsorbedEffect, Absorption, ChiSquaredTest, FirstStage, Instrumented, Likelihood};
pub use fit::Fit;
pub use hypotheses::FTest;
pub use inverse::Inverse;
pub use record::Record;
pub use summary::{Summary, Term};
