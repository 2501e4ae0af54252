//! Sparse views, products and fits.

mod fits;
pub mod products;
mod views;
