//! Proof that the device ran what it was sent.
//!
//! A driver can abandon a submission and still signal its end, and a reused buffer then holds an earlier answer. So every
//! submission, and every write that wgpu queues for us, carries a serial number. The commands that depend on it copy it to
//! a list on the device, and the next readback compares that list with the host's.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{Gpu, Region, failure};
use crate::Result;

pub const SERIAL_BYTES: u64 = 8;
/// Serial numbers in one buffer of the list.
const PAGE: usize = 256;

/// A number that no buffer holds yet. The first is random, since device memory may keep what another process wrote.
pub fn serial() -> u64 {
    static NEXT: LazyLock<AtomicU64> = LazyLock::new(|| RandomState::new().hash_one(()).into());
    NEXT.fetch_add(1, Relaxed)
}

/// The list of one batch, since its last readback.
#[derive(Default)]
pub struct Receipts {
    pages: Vec<Region>,
    expected: Vec<u64>,
    /// How many of those were submitted. The rest belong to a submission that is being made, or that wgpu refused.
    submitted: usize,
}

impl Receipts {
    /// Starts a submission's entries.
    pub fn begin(&mut self) {
        self.expected.truncate(self.submitted);
    }

    /// The place that the device must copy this number to.
    pub async fn expect(&mut self, gpu: &Gpu, serial: u64) -> Result<Region> {
        let (page, entry) = (self.expected.len() / PAGE, self.expected.len() % PAGE);
        if page == self.pages.len() {
            self.pages.push(gpu.scratch("the serial numbers", PAGE as u64 * SERIAL_BYTES).await?);
        }
        self.expected.push(serial);
        Ok(self.pages[page].part(entry as u64 * SERIAL_BYTES, SERIAL_BYTES))
    }

    pub fn commit(&mut self) {
        self.submitted = self.expected.len();
    }

    /// The parts of the list that are in use.
    pub fn regions(&self) -> Vec<Region> {
        let used = |(page, entries): (&Region, &[u64])| page.part(0, entries.len() as u64 * SERIAL_BYTES);
        self.pages.iter().zip(self.expected.chunks(PAGE)).map(used).collect()
    }

    /// Compares what was read from each of `regions`. After a failure, every later check fails too.
    pub fn check<'r>(&mut self, part: impl Fn(usize) -> &'r [u8]) -> Result<()> {
        let differs = |(page, entries): (usize, &[u64])| part(page) != bytemuck::cast_slice::<u64, u8>(entries);
        if self.expected.chunks(PAGE).enumerate().any(differs) {
            return Err(failure(
                "it dropped work that was submitted to it, as a driver may after a timeout or a fault",
            ));
        }
        self.expected.clear();
        self.submitted = 0;
        Ok(())
    }
}
