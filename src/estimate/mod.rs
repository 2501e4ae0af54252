//! The estimators.

pub mod effects;
pub mod groups;
pub mod instruments;
pub mod ols;
pub mod responses;
