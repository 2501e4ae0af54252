//! Brings results back to the host.

use std::sync::Arc;

use wgpu::BufferUsages as Usage;

use super::pool::{Lease, Pool};
use super::{Batch, Gpu, Mapping, Region, map};
use crate::Result;

/// Up to so many bytes share their buffer with the receipts, which saves a mapping. More may fill the largest buffer.
const MOST_SHARED: u64 = 1 << 20;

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

    /// Submits what has been collected, waits for it, and checks that the device ran every submission so far.
    pub async fn finish(&mut self) -> Result<()> {
        self.read(&[]).await.map(drop)
    }

    async fn fetch(&mut self, regions: &[&Region]) -> Result<Readback> {
        let gpu = self.gpu;
        self.sign(regions).await?;
        let pages = self.receipts.regions();
        let pages: Vec<&Region> = pages.iter().collect();
        let ask = |staged: &Staged| map(&staged.lease.buffer, wgpu::MapMode::Read);
        if regions.iter().map(|region| region.size).sum::<u64>() <= MOST_SHARED.min(gpu.caps.binding_bytes / 2) {
            let both = self.stage(&[regions, &pages].concat()).await?;
            self.send().await?;
            let mapping = gpu.checked(|| ask(&both)).await?;
            let both = both.open(gpu, mapping).await?;
            self.receipts.check(|page| both.part(regions.len() + page))?;
            return Ok(both);
        }
        let (wanted, receipts) = (self.stage(regions).await?, self.stage(&pages).await?);
        self.send().await?;
        let (first, second) = gpu.checked(|| (ask(&wanted), ask(&receipts))).await?;
        let (wanted, receipts) = (wanted.open(gpu, first).await?, receipts.open(gpu, second).await?);
        self.receipts.check(|page| receipts.part(page))?;
        Ok(wanted)
    }

    /// Adds the copies of these regions to a buffer that the host can map.
    async fn stage(&mut self, regions: &[&Region]) -> Result<Staged> {
        let mut parts = Vec::new();
        let mut end = 0usize;
        for region in regions {
            let start = end.next_multiple_of(16);
            end = start + region.size as usize;
            parts.push(start..end);
        }
        self.gpu.count(|traffic| traffic.bytes_down += end as u64);
        let mut lease = self.gpu.lease(Usage::MAP_READ | Usage::COPY_DST, end.max(1) as u64).await?;
        for (region, part) in regions.iter().zip(&parts) {
            self.copy(region, &Region::of(&lease.buffer, part.start as u64, region.size));
        }
        Ok(Staged { pool: lease.pool.take(), lease, parts })
    }
}

/// A readback that is not yet mapped.
struct Staged {
    lease: Lease,
    parts: Vec<std::ops::Range<usize>>,
    /// Kept from the lease: if the work is abandoned with the mapping under way, the buffer must not be lent again.
    pool: Option<Arc<Pool>>,
}

impl Staged {
    async fn open(self, gpu: &Gpu, mapping: Mapping) -> Result<Readback> {
        let Self { lease, parts, pool } = self;
        gpu.mapped(mapping).await?;
        let view = lease.buffer.get_mapped_range(..).map_err(|error| gpu.blame(error))?;
        Ok(Readback { view: Some(view), parts, device: gpu.device.clone(), lease, pool })
    }
}
