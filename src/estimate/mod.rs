//! The estimators.

pub mod effects;
mod glm;
pub mod groups;
pub mod instruments;
pub mod ols;
pub mod responses;
pub mod rolling;
