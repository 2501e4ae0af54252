//! The GPU engine: one file a stage, each planning and dispatching its templates.

#[cfg(test)]
mod alone;
mod columns;
mod cross;
pub mod effects;
mod feed;
mod gram;
mod groups;
mod guide;
mod invert;
mod link;
mod margins;
mod matrix_units;
mod packed;
mod probe;
mod project;
mod reduce;
mod scores;
mod self_test;
mod sending;
mod sparse;
mod staging;
mod submit_budget;
mod transfer;
mod windows;

pub use gram::{PackedSymmetric, PlacedSymmetric};
pub use groups::{GroupBatch, GroupSweep, MOST_GROUP_COLUMNS, share_of};
pub use invert::Sweep;
#[cfg(test)]
pub use matrix_units::are_known_sums;
pub use project::StoredProjection;
#[cfg(test)]
pub use self_test::within_bounds;

use std::sync::Arc;

use crate::Result;
use crate::device::kernel::{Kernel, KernelQuery, KernelRun, Tuning, Variant};
use crate::device::{Batch, Gpu, Region, Spares, kernel};
use crate::number::{Number, run_length};

/// No invocation takes more loop turns than this, since Mesa 22's software
/// driver silently ends its loops at 65,535.
const MOST_TURNS: usize = 50_000;

/// Enough to fill a device several times over, which evens out the last wave. wgpu does not say
/// how many multiprocessors there are. With 132, this is whole waves at 1, 2, 3, 4 or 6 each.
const WORKGROUPS: usize = 1584;

/// `count` workgroups, in two dimensions if one cannot hold them. See `task_of` in templates/lib/prefix.wgsl.
fn folded(gpu: &Gpu, count: usize) -> [usize; 3] {
    let layers = count.div_ceil(gpu.caps.workgroups as usize).max(1);
    [count.div_ceil(layers), layers, 1]
}

/// The stages of one piece of work on one device.
pub struct GpuBackend<'g> {
    batch: Batch<'g>,
    pins: Vec<&'static Variant>,
    tuning: Arc<Tuning>,
    chunk_rows: usize,
    staged: Vec<sending::Staged>,
    /// For columns that are put side by side, and for the tables of absorbed effects.
    pub spares: Arc<Spares>,
    /// The workgroups to aim at in one dispatch.
    pub workgroups: usize,
    pub run_length: fn(usize) -> usize,
    pub most_read_whole: usize,
    /// The rows of the sample that guides a large fit.
    pub guide_rows: usize,
    /// Tiles of long rows that an SpGEMM sorts at once.
    pub batch_tiles: usize,
    /// The sums of scores that are held at once.
    pub sum_bytes: u64,
    /// The f32 multiply-adds that one submission may have.
    pub submit_work: f64,
}

impl<'g> GpuBackend<'g> {
    pub fn new(gpu: &'g Gpu, pins: Vec<&'static Variant>, chunk_rows: usize, profile: bool) -> Self {
        let workgroups = if gpu.caps.software { 8 } else { WORKGROUPS }.min(gpu.caps.workgroups as usize);
        Self {
            batch: Batch::new(gpu, profile),
            pins,
            tuning: gpu.tuning(),
            chunk_rows,
            staged: Vec::new(),
            spares: Arc::default(),
            workgroups,
            run_length,
            most_read_whole: margins::MOST_READ_WHOLE,
            guide_rows: guide::SAMPLE_ROWS,
            batch_tiles: 1 << 13,
            sum_bytes: 128 << 20,
            submit_work: submit_budget::submit_work(gpu),
        }
    }

    pub fn plain(gpu: &'g Gpu) -> Self {
        Self::new(gpu, Vec::new(), usize::MAX, false)
    }

    pub fn gpu(&self) -> &'g Gpu {
        self.batch.gpu
    }

    pub fn log(&self) -> &[KernelRun] {
        &self.batch.log
    }

    /// Whether a pin or the tuning asks for two f32 where the device's f64 would otherwise be used.
    pub fn prefers_paired(&self) -> bool {
        let pinned = |number| self.pins.iter().any(|pin| pin.number() == number);
        pinned(Number::F32x2) || (self.tuning.paired && !pinned(Number::F64))
    }

    fn folded(&self, count: usize) -> [usize; 3] {
        folded(self.gpu(), count)
    }

    /// Workgroups of the variant for so many invocations.
    fn enough(&self, variant: &Variant, invocations: usize) -> [usize; 3] {
        self.folded(invocations.div_ceil(variant.workgroup_size() as usize))
    }

    /// Waits for the work so far, and checks that all of it ran.
    pub async fn finish(&mut self) -> Result<()> {
        self.batch.finish().await
    }

    /// Waits for the work so far, and reads these words.
    async fn words<const N: usize>(&mut self, places: [(&Region, usize); N]) -> Result<[usize; N]> {
        let regions = places.map(|(region, word)| region.part(4 * word as u64, 4));
        let read = self.batch.read(&regions.each_ref()).await?;
        Ok(std::array::from_fn(|index| bytemuck::pod_read_unaligned::<u32>(read.part(index)) as usize))
    }

    fn select(&self, kernel: Kernel, input: Number, number: Number, columns: usize) -> Result<&'static Variant> {
        self.select_for(KernelQuery::new(kernel, input, number, columns))
    }

    fn select_for(&self, need: KernelQuery) -> Result<&'static Variant> {
        kernel::select(&self.gpu().caps, need, &self.pins, &self.tuning)
    }
}
