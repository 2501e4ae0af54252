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
//! streams, a [`Dataset`] keeps columns on the device for many fits, and an [`Accumulator`] takes chunks as they
//! come. The four stages are also public:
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
//! [`Engine::fit_groups`], [`Engine::fit_rolling`] and [`Engine::fit_responses`] make many fits at once.
//!
//! [`Selection::absorb`] absorbs fixed effects, and [`Options::instruments`] gives two-stage least squares.
//!
//! [`Options::family`] gives Poisson, logit and probit models.
//!
//! X may be [sparse](Matrix::csr) anywhere, and [`Engine::multiply`] has the sparse products.
//!
//! The feature `tables` adds formulas, files and data frames: see `Engine::fit_table`. Its `Comparison` sets models side
//! by side, as a table or a plot.
//!
//! [`wgpu`] is re-exported, since its types are part of this API. The features `ndarray`, `nalgebra` and `faer` are for
//! versions 0.17, 0.35 and 0.24 of those crates.

#![warn(missing_docs)]

// The layers, from the bottom up. Each imports only those before it, which tests/api/layers.rs checks.
mod error;

mod number;

mod device;

mod data;

mod options;

mod moments;

mod backend;

mod solve;

mod inference;

mod estimate;

mod model;

mod engine;

#[cfg(feature = "tables")]
mod regression;

#[cfg(test)]
#[path = "../tests/library/mod.rs"]
mod tests;

pub use data::effects::Effect;
pub use data::{Groups, Indices, Matrix, Parts, Rows, Source, Values, Window};
pub use device::kernel::{KernelRun, MAX_COLUMNS, Variant};
pub use device::{DeviceInfo, DeviceKind};
pub use engine::tune::Timing;
pub use engine::{
    Accumulator, Adapter, Coefficients, Dataset, Device, Engine, Gram, Leverage, Pending, Product, Projection,
    Residuals, SecondPass, Selection, adapters,
};
pub use error::{Error, Result, Warning};
pub use estimate::groups::GroupTable;
pub use estimate::rolling::RollingFits;
pub use inference::{
    AbsorbedEffect, ChiSquaredTest, Diagnostics, FTest, FirstStage, Fit, Inflation, Inverse, Summary, Term, WaldTest,
};
pub use model::{Model, Prediction};
pub use number::{Family, Number};
pub use options::{Covariance, Options, Precision};
#[cfg(feature = "tables")]
pub use regression::{
    Comparison, Format, GroupFit, Progress, Reading, Regression, SavedModel, Table, TableFit, TableFits,
    TablePrediction, TableResiduals, TableWindows,
};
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
