//! Ordinary least squares on any GPU, through wgpu.
//!
//! ```
//! use olsgpu::{Device, Engine, Matrix, Options};
//!
//! let x = Matrix::row_major(&[1.0, 2.0, 3.0, 4.0], 4, 1)?;
//! let y = Matrix::vector(&[3.0, 4.0, 8.0, 9.0]);
//! let fit = Engine::new(Device::Auto)?.fit(&x, &y, &Options::default())?;
//! assert_eq!(fit.coefficients(), [0.5, 2.2]);
//! assert!(fit.digits() > 14.0 && fit.warnings().is_empty());
//! # Ok::<(), olsgpu::Error>(())
//! ```
//!
//! [`Engine::spawn_fit`] does the same without blocking. [`Engine::fit_rows`] takes weights, clusters and
//! streams, and an [`Accumulator`] takes chunks as they come. The four stages are also public:
//!
//! | stage | call | result |
//! |---|---|---|
//! | A = XᵀX | [`Engine::gram`] | [`Gram`] |
//! | B = A⁻¹ | [`Gram::invert`] | [`Inverse`] |
//! | C = BXᵀ | [`Inverse::project`] | [`Projection`] |
//! | D = Cy | [`Projection::apply`] | [`Coefficients`] |
//!
//! [`Fit::residuals`] and [`Inverse::leverage`] give values by row without storing C.
//!
//! [`Engine::fit_groups`] and [`Engine::fit_responses`] make many fits at once.
//!
//! X may be [sparse](Matrix::csr) anywhere, and [`Engine::multiply`] has the sparse products.
//!
//! [`wgpu`] is re-exported, since its types are part of this API. The features `ndarray`, `nalgebra` and `faer` are for
//! versions 0.17, 0.35 and 0.24 of those crates.

#![warn(missing_docs)]

mod adapters;
mod cpu;
mod engine;
mod error;
mod fit;
mod gpu;
mod kernel;
mod matrix;
mod moments;
mod product;
mod stage;
mod stats;
#[cfg(test)]
#[path = "../tests/library/mod.rs"]
mod tests;
mod transfer;
mod tune;

pub use adapters::{Adapter, adapters};
pub use engine::{Device, Engine};
pub use error::{Error, Result, Warning};
pub use fit::{
    Accumulator, Coefficients, Covariance, DeviceInfo, DeviceKind, FTest, Fit, Gram, GroupTable, Inverse, Leverage,
    Model, Options, Precision, Prediction, Projection, Residuals, SecondPass, Source, Summary, Term,
};
pub use gpu::Pending;
pub use kernel::{KernelRun, MAX_COLUMNS, Number, Variant};
pub use matrix::{Groups, Indices, Matrix, Parts, Rows, Values};
pub use product::Product;
pub use tune::Timing;
pub use wgpu;

#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct LibraryManual;

#[cfg(doctest)]
#[doc = include_str!("../docs/sparse.md")]
struct SparseManual;

#[cfg(doctest)]
#[doc = include_str!("../docs/many.md")]
struct ManyManual;
