//! The library as another crate sees it.

mod conversions;
mod layers;
mod released;
