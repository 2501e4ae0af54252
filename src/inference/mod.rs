//! What follows from a solution: covariances, tests and summaries.

mod extensions;
mod fit;
pub mod html;
mod hypotheses;
mod inverse;
mod record;
pub mod restrictions;
pub mod robust;
mod summary;
pub mod table;
pub mod wald;

pub use extensions::{AbsorbedEffect, Absorption, ChiSquaredTest, FirstStage, Instrumented, Likelihood};
pub use fit::Fit;
pub use hypotheses::FTest;
pub use inverse::Inverse;
pub use record::Record;
pub use summary::{Diagnostics, Inflation, Summary, Term};
pub use wald::WaldTest;
