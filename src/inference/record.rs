//! Where and with which options a result was made.

use std::fmt;

use crate::backend::{Backend, Place};
use crate::device::DeviceInfo;
use crate::device::kernel::KernelRun;
use crate::options::Options;
use crate::{Error, Result};

/// How a result was made, which is also how the stages after it run.
#[derive(Clone)]
pub struct Record {
    pub place: Place,
    pub options: Options,
    pub device: DeviceInfo,
    pub kernels: Vec<KernelRun>,
    /// See [`Backend::failure`].
    pub failure: Option<Error>,
}

impl Record {
    pub fn new(backend: &Backend, options: &Options) -> Self {
        Self {
            place: backend.place(),
            options: options.clone(),
            device: backend.device(),
            kernels: backend.kernels(),
            failure: backend.failure.clone(),
        }
    }

    pub fn backend(&self) -> Backend<'_> {
        Backend::new(&self.place, &self.options)
    }

    /// A later stage. If the GPU fails, the CPU can take over what needs only host memory.
    pub fn run<T>(&self, stage: impl AsyncFnMut(&mut Backend<'_>) -> Result<T>) -> Result<T> {
        self.options.block_on(self.backend().or_on_cpu(stage))
    }
}

impl fmt::Debug for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Record").field("device", &self.device).field("kernels", &self.kernels).finish_non_exhaustive()
    }
}
