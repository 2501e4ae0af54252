//! Uploads through a ring of mapped buffers, so that the host fills one while the device drains another.

use std::collections::VecDeque;

use wgpu::{BufferUsages as Usage, WriteOnly};

use super::memory::Charge;
use super::pool::size_class;
use super::{Batch, Gpu, Mapping, Region, lock, map};
use crate::Result;

const SLOTS: usize = 3;

/// A staging buffer that is mapped, or will be once the device has drained it.
pub struct Slot {
    buffer: wgpu::Buffer,
    charge: Charge,
    mapping: Option<Mapping>,
}

pub struct Ring<'g> {
    gpu: &'g Gpu,
    slots: VecDeque<Slot>,
}

impl<'g> Ring<'g> {
    pub fn new(gpu: &'g Gpu) -> Self {
        Self { gpu, slots: VecDeque::new() }
    }

    /// Lets `fill` write the bytes of `to`, and submits their copy after whatever the batch holds.
    pub async fn send(
        &mut self,
        batch: &mut Batch<'_>,
        to: &Region,
        fill: impl FnOnce(WriteOnly<'_, [u8]>),
    ) -> Result<()> {
        // The device works on the last chunk while the host fills this one.
        batch.submit().await?;
        let Slot { buffer, charge, mapping } = self.next(to.size).await?;
        if let Some(mapping) = mapping {
            self.gpu.mapped(mapping).await?;
        }
        fill(buffer.get_mapped_range_mut(..to.size).map_err(|error| self.gpu.blame(error))?.slice(..));
        self.gpu.checked(|| buffer.unmap()).await?;
        self.gpu.count(|traffic| traffic.bytes_up += to.size);
        batch.copy(&Region::of(&buffer, 0, to.size), to);
        batch.submit().await?;
        let mapping = Some(self.gpu.checked(|| map(&buffer, wgpu::MapMode::Write)).await?);
        self.slots.push_back(Slot { buffer, charge, mapping });
        futures_lite::future::yield_now().await;
        Ok(())
    }

    async fn next(&mut self, bytes: u64) -> Result<Slot> {
        if self.slots.len() == SLOTS
            && let Some(oldest) = self.slots.pop_front().filter(|slot| slot.buffer.size() >= bytes)
        {
            return Ok(oldest);
        }
        let size = size_class(bytes).min(self.gpu.caps.binding_bytes);
        {
            let mut idle = lock(&self.gpu.staging);
            if let Some(index) = idle.iter().position(|slot| slot.buffer.size() >= size) {
                return Ok(idle.remove(index));
            }
        }
        if self.gpu.anchor.get().is_none() {
            let (anchor, _) = self.gpu.allocate(Usage::MAP_WRITE | Usage::COPY_SRC, 16, 0).await?;
            self.gpu.anchor.get_or_init(|| anchor);
        }
        let (buffer, charge) = self.gpu.allocate(Usage::MAP_WRITE | Usage::COPY_SRC, size, size).await?;
        let mapping = Some(self.gpu.checked(|| map(&buffer, wgpu::MapMode::Write)).await?);
        Ok(Slot { buffer, charge, mapping })
    }
}

impl Drop for Ring<'_> {
    /// Keeps the largest buffers for the next ring, since pinning memory is slow.
    fn drop(&mut self) {
        let mut idle = lock(&self.gpu.staging);
        idle.extend(self.slots.drain(..));
        idle.sort_by_key(|slot| slot.buffer.size());
        let extra = idle.len().saturating_sub(2 * SLOTS);
        idle.drain(..extra);
    }
}
