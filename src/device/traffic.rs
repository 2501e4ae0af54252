//! Counts what crosses between the host and the device.

use super::{Gpu, lock};

/// Totals since the device was opened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// Rows, matrices and uniforms.
    pub bytes_up: u64,
    /// Results and receipts.
    pub bytes_down: u64,
    /// Calls of `Queue::submit`.
    pub submits: u64,
}

impl Traffic {
    /// What has been added to `earlier`.
    #[must_use]
    pub fn since(self, earlier: Self) -> Self {
        Self {
            bytes_up: self.bytes_up - earlier.bytes_up,
            bytes_down: self.bytes_down - earlier.bytes_down,
            submits: self.submits - earlier.submits,
        }
    }
}

impl Gpu {
    pub fn traffic(&self) -> Traffic {
        *lock(&self.traffic)
    }

    pub(super) fn count(&self, add: impl FnOnce(&mut Traffic)) {
        add(&mut lock(&self.traffic));
    }
}
