//! How much goes to the device at once: little enough for its watchdog, and less after it has run out of memory.

use super::GpuBackend;
use crate::device::Gpu;
use crate::number::Number;

/// In f32 multiply-adds: a load that is not shared with neighbours, and an atomic sum with its carries.
pub const FETCH: f64 = 16.0;
pub const ATOMIC: f64 = 128.0;

/// Chunks of fewer rows save no memory worth having.
const FEWEST_ROWS: usize = 64;

/// A desktop resets a device that takes two seconds over one submission. These take a third of a second
/// at 0.8 and at 0.2 million million multiply-adds a second, which a weak card and a weak integrated GPU reach.
pub fn submit_work(gpu: &Gpu) -> f64 {
    2f64.powi(if gpu.info.device_type == wgpu::DeviceType::DiscreteGpu { 38 } else { 36 })
}

impl GpuBackend<'_> {
    /// The share of one submission that so many multiply-adds take.
    pub(super) fn share(&self, count: f64, number: Number) -> f64 {
        let weight = match number {
            Number::F32 => 1.0,
            Number::F64 => 16.0,
            Number::F32x2 => 48.0,
            Number::F64x2 => 512.0,
        };
        count * weight / self.submit_work
    }

    /// The most rows in a chunk, if each takes this share.
    pub fn most_rows(&self, per_row: f64) -> usize {
        self.chunk_rows.min((1.0 / per_row) as usize).max(1)
    }

    #[cfg(test)]
    pub fn heaviest_submission(&self) -> f64 {
        self.batch.heaviest
    }

    /// Lets go of what an attempt that failed was holding.
    pub fn release(&mut self) {
        self.batch.discard();
        self.staged.clear();
        self.spares.replace(Vec::new());
        self.gpu().trim();
    }

    /// Makes the chunks of so many rows smaller, unless they are already tiny.
    pub fn shrink(&mut self, rows: usize) -> bool {
        self.release();
        let smaller = self.chunk_rows.min(rows) / 4;
        self.chunk_rows = self.chunk_rows.min(smaller.max(FEWEST_ROWS));
        4 * smaller > FEWEST_ROWS + 3
    }
}
