//! Device buffers that are lent out and reused, and the regions that kernels bind.

use std::num::NonZeroU64;
use std::sync::{Arc, Mutex};

use wgpu::BufferUsages as Usage;

use super::memory::Charge;
use super::receipts::{SERIAL_BYTES, serial};
use super::{Gpu, lock};
use crate::{Error, Result};

/// The most that is kept idle.
const IDLE_BYTES: u64 = 384 << 20;

pub(super) const SCRATCH: Usage = Usage::STORAGE.union(Usage::COPY_SRC).union(Usage::COPY_DST).union(Usage::INDIRECT);

/// Idle buffers, the longest idle first.
#[derive(Default)]
pub struct Pool(pub(super) Mutex<Vec<(wgpu::Buffer, Charge)>>);

/// A buffer that goes back to the pool when dropped.
///
/// The queue runs in order, so the next holder may use it at once, provided that
/// this holder has submitted its commands. A batch keeps its leases until it has.
pub struct Lease {
    pub(super) buffer: wgpu::Buffer,
    /// None for the caller's own buffer.
    charge: Option<Charge>,
    /// None while the buffer is in no state to be reused.
    pub(super) pool: Option<Arc<Pool>>,
    /// If wgpu's queue fills it: the serial number that is written along with the contents, and its offset.
    pub(super) stamp: Option<(u64, u64)>,
}

impl Drop for Lease {
    fn drop(&mut self) {
        let Some((pool, charge)) = self.pool.as_ref().zip(self.charge.take()) else { return };
        if self.buffer.size() > IDLE_BYTES {
            return;
        }
        let mut idle = lock(&pool.0);
        idle.push((self.buffer.clone(), charge));
        while idle.iter().map(|(buffer, _)| buffer.size()).sum::<u64>() > IDLE_BYTES || idle.len() > 256 {
            idle.remove(0);
        }
    }
}

#[derive(Clone)]
pub(super) enum Source {
    Buffer(Arc<Lease>),
    /// Sent along with the uniforms of each submission that binds it.
    Constant(Arc<[u8]>),
}

/// Bytes that a kernel can bind.
#[derive(Clone)]
pub struct Region {
    pub(super) source: Source,
    pub(super) offset: u64,
    pub size: u64,
}

impl Region {
    /// A few read-only bytes.
    pub fn constant(bytes: &[u8]) -> Self {
        Self { source: Source::Constant(bytes.into()), offset: 0, size: bytes.len() as u64 }
    }

    /// Part of a buffer that is not the pool's.
    pub fn of(buffer: &wgpu::Buffer, offset: u64, size: u64) -> Self {
        Self {
            source: Source::Buffer(Arc::new(Lease { buffer: buffer.clone(), charge: None, pool: None, stamp: None })),
            offset,
            size,
        }
    }

    pub fn whole(buffer: &wgpu::Buffer) -> Self {
        Self::of(buffer, 0, buffer.size())
    }

    /// The buffer that it starts, which goes back to the pool with the last region of it.
    pub fn buffer(&self) -> &wgpu::Buffer {
        match &self.source {
            Source::Buffer(lease) if self.offset == 0 => &lease.buffer,
            _ => unreachable!("it is the start of a buffer"),
        }
    }

    pub fn is_aligned(&self, alignment: u64) -> bool {
        self.offset.is_multiple_of(alignment)
    }

    pub fn part(&self, offset: u64, size: u64) -> Self {
        Self { source: self.source.clone(), offset: self.offset + offset, size }
    }
}

/// Sizes in steps of an eighth, so that similar requests share buffers.
pub(super) fn size_class(bytes: u64) -> u64 {
    bytes.next_multiple_of((bytes.next_power_of_two() / 8).max(256))
}

impl Gpu {
    pub(super) async fn lease(&self, usage: Usage, bytes: u64) -> Result<Lease> {
        let size = size_class(bytes).min(self.caps.binding_bytes.max(bytes));
        let found = {
            let mut idle = lock(&self.pool.0);
            idle.iter()
                .rposition(|(buffer, _)| buffer.size() == size && buffer.usage() == usage)
                .map(|index| idle.remove(index))
        };
        let (buffer, charge) = match found {
            Some(idle) => idle,
            None => self.allocate(usage, size, size).await?,
        };
        Ok(Lease { buffer, charge: Some(charge), pool: Some(self.pool.clone()), stamp: None })
    }

    /// A new buffer of at least `bytes`, which the caller may keep. `what` names it if that is over `limit`.
    pub async fn buffer(&self, what: &'static str, bytes: u64, limit: u64) -> Result<wgpu::Buffer> {
        if bytes > limit {
            return Err(Error::TooLarge { what, bytes, limit });
        }
        // A binding cannot be empty.
        Ok(self.allocate(SCRATCH, bytes.max(16), 0).await?.0)
    }

    /// Storage with unspecified contents. `what` names it if it is too large.
    pub async fn scratch(&self, what: &'static str, bytes: u64) -> Result<Region> {
        if bytes > self.caps.binding_bytes {
            return Err(Error::TooLarge { what, bytes, limit: self.caps.binding_bytes });
        }
        let lease = self.lease(SCRATCH, bytes).await?;
        // All ones is NaN in every number type, so a test fails if a kernel reads what nothing wrote.
        if cfg!(test) {
            self.checked(|| self.queue.write_buffer(&lease.buffer, 0, &vec![0xff; lease.buffer.size() as usize]))
                .await?;
        }
        Ok(Region { source: Source::Buffer(Arc::new(lease)), offset: 0, size: bytes })
    }

    /// Storage that will hold `bytes` by the next submission.
    pub async fn storage(&self, what: &'static str, bytes: &[u8]) -> Result<Region> {
        let size = bytes.len() as u64;
        let limit = self.caps.binding_bytes.min(self.device.limits().max_buffer_size - SERIAL_BYTES);
        if size > limit {
            return Err(Error::TooLarge { what, bytes: size, limit });
        }
        let (mut lease, serial) = (self.lease(SCRATCH, size + SERIAL_BYTES).await?, serial());
        lease.stamp = Some((serial, size));
        // Anyone's submission may carry this write. As one command, the number arrives only if the contents do.
        let write = || {
            let mut view = self.queue.write_buffer_with(&lease.buffer, 0, NonZeroU64::new(size + SERIAL_BYTES)?)?;
            view.slice(..bytes.len()).copy_from_slice(bytes);
            view.slice(bytes.len()..).copy_from_slice(&serial.to_ne_bytes());
            Some(())
        };
        self.checked(write).await?.ok_or(Error::OutOfMemory)?;
        self.count(|traffic| traffic.bytes_up += size);
        Ok(Region { source: Source::Buffer(Arc::new(lease)), offset: 0, size })
    }
}
