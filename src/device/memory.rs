//! The account of the device memory that we hold, and the caller's budget for it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::pool::{SCRATCH, size_class};
use super::{Gpu, lock};
use crate::{Error, Result};

/// A smaller buffer finds room beside others, and a larger one has an allocation to itself.
const ANCHORED: std::ops::RangeInclusive<u64> = 16 << 20..=256 << 20;

pub struct Memory {
    pub held: AtomicU64,
    budget: AtomicU64,
}

impl Default for Memory {
    fn default() -> Self {
        Self { held: 0.into(), budget: u64::MAX.into() }
    }
}

/// One buffer's bytes, which count until this is dropped.
pub struct Charge(Arc<Memory>, u64);

impl Drop for Charge {
    fn drop(&mut self) {
        self.0.held.fetch_sub(self.1, Relaxed);
    }
}

impl Memory {
    pub fn budget(&self) -> u64 {
        self.budget.load(Relaxed)
    }

    /// For what must all be held at once.
    pub fn check(&self, bytes: u64) -> Result<()> {
        if bytes <= self.budget() { Ok(()) } else { Err(Error::OutOfMemory) }
    }

    fn charge(self: &Arc<Self>, bytes: u64) -> Result<Charge> {
        let within = |held: u64| held.checked_add(bytes).filter(|&total| total <= self.budget());
        self.held.fetch_update(Relaxed, Relaxed, within).map_err(|_| Error::OutOfMemory)?;
        Ok(Charge(self.clone(), bytes))
    }
}

impl Gpu {
    pub fn set_budget(&self, bytes: u64) {
        if self.memory.budget.swap(bytes, Relaxed) > bytes {
            self.trim();
        }
    }

    /// Drops the idle buffers, and waits until the device has finished with them and with every other that was dropped.
    pub fn trim(&self) {
        lock(&self.pool.0).clear();
        lock(&self.staging).clear();
        *lock(&self.product_anchors) = Default::default();
        // A device that has failed says so at its next use.
        drop(self.poll(true));
    }

    /// Keeps the block that a new result is in from going back to the driver with it, which with getting the next takes
    /// longer than a product does. wgpu's allocator frees an empty block, and puts a small buffer in the newest.
    pub async fn keep_block_of(&self, result: &wgpu::Buffer, which: usize) {
        let (size, has_own_memory) =
            (size_class(result.size()), self.info.device_type == wgpu::DeviceType::DiscreteGpu);
        let is_kept = lock(&self.product_anchors)[which].as_ref().is_some_and(|(kept, _)| *kept == size);
        if ANCHORED.contains(&size) && has_own_memory && self.memory.budget() == u64::MAX && !is_kept {
            let anchor = self.allocate(SCRATCH, 256, 0).await;
            lock(&self.product_anchors)[which] = anchor.ok().map(|(anchor, _)| (size, anchor));
        }
    }

    /// A new buffer, of which so many bytes count against the budget.
    pub(super) async fn allocate(
        &self,
        usage: wgpu::BufferUsages,
        size: u64,
        counted: u64,
    ) -> Result<(wgpu::Buffer, Charge)> {
        let descriptor = wgpu::BufferDescriptor { label: Some("olsgpu"), size, usage, mapped_at_creation: false };
        let attempt = async || {
            let charge = self.memory.charge(counted)?;
            Ok((self.checked(|| self.device.create_buffer(&descriptor)).await?, charge))
        };
        match attempt().await {
            Err(Error::OutOfMemory) => self.trim(),
            result => return result,
        }
        attempt().await
    }
}
