//! The estimators.

pub mod groups;
pub mod ols;
pub mod responses;
