//! Times each dispatch of a submission with timestamp queries.

use std::time::Duration;

use wgpu::BufferUsages as Usage;

use super::kernel::KernelRun;
use super::{Gpu, Region};
use crate::Result;

pub struct Timer {
    queries: wgpu::QuerySet,
    ticks: wgpu::Buffer,
    /// For each dispatch, its entry in the batch's log.
    runs: Vec<usize>,
}

impl Timer {
    pub async fn new(gpu: &Gpu, runs: Vec<usize>) -> Result<Self> {
        let count = 2 * runs.len() as u32;
        let usage = Usage::QUERY_RESOLVE | Usage::COPY_SRC;
        gpu.checked(|| Self {
            queries: gpu.device.create_query_set(&wgpu::QuerySetDescriptor {
                label: None,
                ty: wgpu::QueryType::Timestamp,
                count,
            }),
            ticks: gpu.device.create_buffer(&wgpu::BufferDescriptor {
                label: None,
                size: 8 * u64::from(count),
                usage,
                mapped_at_creation: false,
            }),
            runs,
        })
        .await
    }

    pub fn writes(&self, dispatch: u32) -> wgpu::ComputePassTimestampWrites<'_> {
        wgpu::ComputePassTimestampWrites {
            query_set: &self.queries,
            beginning_of_pass_write_index: Some(2 * dispatch),
            end_of_pass_write_index: Some(2 * dispatch + 1),
        }
    }

    pub fn resolve(&self, encoder: &mut wgpu::CommandEncoder) {
        encoder.resolve_query_set(&self.queries, 0..2 * self.runs.len() as u32, &self.ticks, 0);
    }

    pub fn region(&self) -> Region {
        Region::of(&self.ticks, 0, self.ticks.size())
    }

    /// Adds the times in `bytes`, read from `region`, to the log.
    pub fn record(&self, gpu: &Gpu, bytes: &[u8], log: &mut [KernelRun]) {
        let period = f64::from(gpu.queue.get_timestamp_period());
        for (&run, ticks) in self.runs.iter().zip(bytemuck::cast_slice::<u8, [u64; 2]>(bytes)) {
            let nanoseconds = ticks[1].saturating_sub(ticks[0]) as f64 * period;
            *log[run].time.get_or_insert_default() += Duration::from_nanos(nanoseconds as u64);
        }
    }
}
