//! A fit and its stages, written once against what both engines offer.

mod backend;
mod gather;
mod gram;
mod inverse;
mod options;
mod policy;
mod projection;
mod rank;
mod residuals;
mod result;
mod solution;
mod system;

pub use backend::DeviceInfo;
pub(crate) use backend::Place;
pub use gram::Gram;
pub use inverse::Inverse;
pub use options::{Options, Precision};
pub use projection::{Coefficients, Projection};
pub use residuals::{Leverage, Residuals};
pub use result::{Fit, Term};

use std::fmt;

use crate::kernel::KernelRun;
use crate::matrix::Design;
use crate::{Error, Result};
use backend::Backend;

/// How a result was made, which is also how the stages after it run.
#[derive(Clone)]
struct Record {
    place: Place,
    options: Options,
    device: DeviceInfo,
    kernels: Vec<KernelRun>,
}

impl Record {
    fn new(backend: &Backend, options: &Options) -> Self {
        Self { place: backend.place(), options: options.clone(), device: backend.device(), kernels: backend.kernels() }
    }

    fn backend(&self) -> Backend<'_> {
        Backend::new(&self.place, &self.options)
    }
}

impl fmt::Debug for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Record").field("device", &self.device).field("kernels", &self.kernels).finish_non_exhaustive()
    }
}

fn enough_rows(rows: u64, terms: usize) -> Result<()> {
    if rows < terms as u64 { Err(Error::TooFewRows { rows, terms }) } else { Ok(()) }
}

/// What can be refused before any device is opened.
pub(crate) fn check(design: &Design, options: &Options) -> Result<()> {
    options.names.check(design.columns())?;
    enough_rows(design.rows() as u64, design.columns() + usize::from(design.intercept))
}

pub(crate) async fn fit(place: &Place, design: &Design<'_>, options: &Options) -> Result<Fit> {
    let mut backend = Backend::new(place, options);
    let (system, solution) = policy::solve(&mut backend, design, options).await?;
    Fit::new(Inverse::new(system, Record::new(&backend, options))?, solution, design.number())
}
