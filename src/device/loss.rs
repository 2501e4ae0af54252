//! Notices a lost device. wgpu's error scopes pass over a loss, its `poll` panics on one, and the callback for it
//! belongs to the device's owner, so this asks wgpu-core.

use super::{Gpu, failure};
use crate::{Error, Result};

impl Gpu {
    pub(super) fn is_lost(&self) -> bool {
        self.device.as_core().is_some_and(|core| !core.is_valid())
    }

    /// The error for all work on the device, if it is lost.
    pub fn loss(&self) -> Option<Error> {
        let cause =
            || self.cause_of_loss.get().map_or("a reset, a driver's fault or `Device::destroy`", String::as_str);
        self.is_lost().then(|| failure(format!("it was lost through {}", cause())))
    }

    /// A failure of wgpu's. After a loss, what wgpu says of its buffers is only a consequence.
    pub(super) fn blame(&self, error: impl ToString) -> Error {
        self.loss().unwrap_or_else(|| failure(error))
    }

    /// Runs the callbacks of finished work, and with `waits` first lets all work finish.
    pub(super) fn poll(&self, waits: bool) -> Result<()> {
        fn how<Index>(waits: bool) -> wgpu::wgt::PollType<Index> {
            if waits { wgpu::wgt::PollType::wait_indefinitely() } else { wgpu::wgt::PollType::Poll }
        }
        match self.device.as_core() {
            Some(core) => core.poll(how(waits)).map_err(|error| self.blame(error))?,
            None => self.device.poll(how(waits)).map_err(failure)?,
        };
        self.loss().map_or(Ok(()), Err)
    }
}
