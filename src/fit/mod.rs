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
mod resolution;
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
pub(crate) use backend::{Backend, Place, is_cured_by_cpu};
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
use crate::matrix::Design;
use crate::{Error, Result};

/// How a result was made, which is also how the stages after it run.
#[derive(Clone)]
struct Record {
    place: Place,
    options: Options,
    device: DeviceInfo,
    kernels: Vec<KernelRun>,
    /// See [`Backend::failure`].
    failure: Option<Error>,
}

impl Record {
    fn new(backend: &Backend, options: &Options) -> Self {
        Self {
            place: backend.place(),
            options: options.clone(),
            device: backend.device(),
            kernels: backend.kernels(),
            failure: backend.failure.clone(),
        }
    }

    fn backend(&self) -> Backend<'_> {
        Backend::new(&self.place, &self.options)
    }

    /// A later stage. If the GPU fails, the CPU can take over what needs only host memory.
    fn run<T>(&self, stage: impl AsyncFnMut(&mut Backend<'_>) -> Result<T>) -> Result<T> {
        self.options.block_on(self.backend().or_on_cpu(stage))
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
    if !input.can_replay() && backend.may_leave() {
        return fit_once(backend, input, options).await;
    }
    let mut is_repeat = false;
    let attempt = async |backend: &mut Backend<'_>| {
        if std::mem::replace(&mut is_repeat, true) {
            input.restart();
        }
        solve(backend, input, options).await
    };
    backend.or_on_cpu(attempt).await
}

/// For rows that cannot be read again, the CPU can take over only the chunk in hand, or the work on the pooled moments.
async fn fit_once(backend: &mut Backend<'_>, input: &mut Input<'_>, options: &Options) -> Result<Fit> {
    let (shape, mut total) = (input.shape, None);
    let first = async |backend: &mut Backend<'_>| policy::first(backend, shape, options.precision, false).await;
    let add = async |chunk: &Design<'_>| {
        let attempt = async |backend: &mut Backend<'_>| {
            let arithmetic = first(backend).await?;
            gather::pool(&mut total, backend, chunk, &options.names, arithmetic).await
        };
        backend.or_on_cpu(attempt).await
    };
    let weightless = input.each(add).await?;
    let mut pooled = total.ok_or(Error::SourceChanged)?;
    pooled.tally.zero_weights += weightless;
    let attempt = async |backend: &mut Backend<'_>| {
        let arithmetic = first(backend).await?;
        input.respond(0, Some(gather::swept(backend, &pooled, options, arithmetic).await?));
        solve(backend, input, options).await
    };
    backend.or_on_cpu(attempt).await
}

/// One attempt at a fit, wherever the backend now is.
async fn solve(backend: &mut Backend<'_>, input: &mut Input<'_>, options: &Options) -> Result<Fit> {
    let (system, solution, sandwich) = policy::solve(backend, input, options).await?;
    Fit::new(Inverse::new(system, Record::new(backend, options))?, solution, sandwich)
}
