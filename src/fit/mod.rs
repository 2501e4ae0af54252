//! A fit and its stages, written once against what both engines offer.

mod accumulator;
mod backend;
mod device;
mod gather;
mod gram;
mod groups;
mod inference;
mod input;
mod inverse;
mod model;
mod names;
mod options;
mod policy;
mod prediction;
mod projection;
mod rank;
mod residuals;
mod responses;
mod result;
mod robust;
mod second_pass;
mod solution;
mod source;
mod stream;
mod summary;
mod system;
mod table;

pub use accumulator::Accumulator;
pub(crate) use backend::{Backend, Place};
pub use device::{DeviceInfo, DeviceKind};
pub use gram::Gram;
pub use groups::GroupTable;
pub use inference::FTest;
pub(crate) use input::Input;
pub use inverse::Inverse;
pub use model::Model;
pub use options::{Covariance, Options, Precision};
pub use prediction::Prediction;
pub use projection::{Coefficients, Projection};
pub use residuals::{Leverage, Residuals};
pub use result::Fit;
pub use second_pass::SecondPass;
pub use source::Source;
pub use summary::{Summary, Term};

use std::fmt;

use crate::kernel::KernelRun;
use crate::{Error, Result};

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

pub(crate) async fn fit(backend: &mut Backend<'_>, input: &mut Input<'_>, options: &Options) -> Result<Fit> {
    let (system, solution, sandwich) = match policy::solve(backend, input, options).await {
        Err(Error::OutOfMemory | Error::TooLarge { .. }) if input.can_replay() && backend.leave() => {
            input.restart();
            policy::solve(backend, input, options).await?
        }
        solved => solved?,
    };
    Fit::new(Inverse::new(system, Record::new(backend, options))?, solution, sandwich)
}
