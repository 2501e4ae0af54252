//! Brings results back to the host.

use std::sync::Arc;

use wgpu::BufferUsages as Usage;

use super::pool::{Lease, Pool};
use super::{Batch, Region, failure, map};
use crate::Result;

/// A mapped copy of some regions.
pub struct Readback {
    view: Option<wgpu::BufferView>,
    parts: Vec<std::ops::Range<usize>>,
    device: wgpu::Device,
    lease: Lease,
    pool: Option<Arc<Pool>>,
}

impl Readback {
    /// The bytes of the region at that position.
    pub fn part(&self, index: usize) -> &[u8] {
        self.view.as_ref().map_or(&[], |view| &view[self.parts[index].clone()])
    }
}

impl Drop for Readback {
    fn drop(&mut self) {
        drop(self.view.take());
        // It fails if the device has been destroyed since, which is not for the caller's handlers to hear.
        let scope = self.device.push_error_scope(wgpu::ErrorFilter::Validation);
        self.lease.buffer.unmap();
        drop(scope.pop());
        self.lease.pool = self.pool.take();
    }
}

impl Batch<'_> {
    /// Submits what has been collected and reads the regions, which together must fit one buffer.
    pub async fn read(&mut self, regions: &[&Region]) -> Result<Readback> {
        let readback = self.fetch(regions).await?;
        for timer in std::mem::take(&mut self.timers) {
            let ticks = self.fetch(&[&timer.region()]).await?;
            timer.record(self.gpu, ticks.part(0), &mut self.log);
        }
        Ok(readback)
    }

    /// Submits what has been collected and waits for it.
    pub async fn finish(&mut self) -> Result<()> {
        let anything = self.gpu.scratch("a fence", 4).await?;
        self.read(&[&anything]).await.map(drop)
    }

    async fn fetch(&mut self, regions: &[&Region]) -> Result<Readback> {
        let gpu = self.gpu;
        let mut parts = Vec::new();
        let mut end = 0usize;
        for region in regions {
            let start = end.next_multiple_of(16);
            end = start + region.size as usize;
            parts.push(start..end);
        }
        let mut lease = gpu.lease(Usage::MAP_READ | Usage::COPY_DST, end as u64).await?;
        // If the work is abandoned with the mapping under way, the buffer must not be lent again.
        let pool = lease.pool.take();
        for (region, part) in regions.iter().zip(&parts) {
            self.copy(region, &Region::of(&lease.buffer, part.start as u64, region.size));
        }
        self.submit().await?;
        gpu.mapped(gpu.checked(|| map(&lease.buffer, wgpu::MapMode::Read)).await?).await?;
        let view = lease.buffer.get_mapped_range(..).map_err(failure)?;
        Ok(Readback { view: Some(view), parts, device: gpu.device.clone(), lease, pool })
    }
}
