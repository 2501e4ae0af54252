//! Many fits from one call or one pass.

pub mod groups;
mod moments;
mod responses;
mod windows;
