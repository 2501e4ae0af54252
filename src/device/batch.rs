//! Collects dispatches and copies as plain data, and submits them together.

use std::num::NonZeroU64;
use std::sync::Arc;
use std::time::Instant;

use wgpu::BufferUsages as Usage;

use super::kernel::{Access, Interface, KernelRun, Resource, Variant};
use super::pipeline::Pipeline;
use super::pool::{Region, Source};
use super::receipts::{Receipts, SERIAL_BYTES, serial};
use super::timing::Timer;
use super::{Gpu, lock};
use crate::Result;

/// A query set holds 4,096 timestamps, two for each dispatch.
const MOST_STEPS: usize = 2048;

/// The workgroups of a dispatch.
pub enum Grid {
    Direct([u32; 3]),
    /// Three u32 that an earlier dispatch wrote. The kernel must not read `num_workgroups`, which DirectX 12 then gives as 0.
    Indirect(Region),
}

impl From<[usize; 3]> for Grid {
    fn from(counts: [usize; 3]) -> Self {
        Self::Direct(counts.map(|count| u32::try_from(count).unwrap_or(u32::MAX)))
    }
}

struct Dispatch {
    pipeline: Pipeline,
    bindings: Vec<(u32, Region)>,
    grid: Grid,
    /// Its entry in the log.
    run: usize,
}

enum Step {
    Dispatch(Dispatch),
    Copy { from: Region, to: Region },
    Clear(Region),
}

impl Step {
    /// The regions that it may read.
    fn inputs(&self) -> impl Iterator<Item = &Region> {
        let (bindings, other) = match self {
            Self::Dispatch(Dispatch { bindings, grid: Grid::Indirect(counts), .. }) => (&bindings[..], Some(counts)),
            Self::Dispatch(Dispatch { bindings, .. }) => (&bindings[..], None),
            Self::Copy { from, .. } => (&[][..], Some(from)),
            Self::Clear(_) => (&[][..], None),
        };
        bindings.iter().map(|(_, region)| region).chain(other)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Clock {
    Device,
    Host,
}

/// The commands of one piece of work, and a log of the variants that it has run.
pub struct Batch<'g> {
    pub gpu: &'g Gpu,
    steps: Vec<Step>,
    /// Of those steps, as a share of what one submission may take; and the most that any has had.
    load: f64,
    pub heaviest: f64,
    clock: Option<Clock>,
    pub(super) timers: Vec<Timer>,
    pub(super) receipts: Receipts,
    pub log: Vec<KernelRun>,
}

/// The constants of one submission, laid out for one buffer.
#[derive(Default)]
struct Constants {
    bytes: Vec<u8>,
    placed: std::collections::HashMap<*const u8, u64>,
}

impl Constants {
    fn place(&mut self, constant: &Arc<[u8]>, alignment: u64) {
        self.placed.entry(constant.as_ptr()).or_insert_with(|| {
            let offset = self.bytes.len();
            self.bytes.extend_from_slice(constant);
            self.bytes.resize(self.bytes.len().next_multiple_of(alignment as usize), 0);
            offset as u64
        });
    }

    fn binding<'a>(&self, buffer: &'a wgpu::Buffer, region: &'a Region) -> wgpu::BufferBinding<'a> {
        let (buffer, base) = match &region.source {
            Source::Buffer(lease) => (&lease.buffer, 0),
            Source::Constant(constant) => (buffer, self.placed[&constant.as_ptr()]),
        };
        wgpu::BufferBinding { buffer, offset: base + region.offset, size: NonZeroU64::new(region.size) }
    }
}

impl<'g> Batch<'g> {
    pub fn new(gpu: &'g Gpu, profile: bool) -> Self {
        let clock =
            if gpu.device.features().contains(wgpu::Features::TIMESTAMP_QUERY) { Clock::Device } else { Clock::Host };
        Self {
            gpu,
            steps: Vec::new(),
            load: 0.0,
            heaviest: 0.0,
            clock: profile.then_some(clock),
            timers: Vec::new(),
            receipts: Receipts::default(),
            log: Vec::new(),
        }
    }

    pub async fn dispatch<I: Interface<Region>>(
        &mut self,
        variant: &'static Variant,
        interface: I,
        grid: impl Into<Grid>,
    ) -> Result<()> {
        assert_eq!(variant.kernel, I::KERNEL, "{} was given another kernel's bindings", variant.name());
        let grid = grid.into();
        debug_assert!(matches!(grid, Grid::Direct(_)) || !variant.wgsl().contains("num_workgroups"), "{variant:?}");
        if self.steps.len() >= MOST_STEPS {
            self.submit().await?;
        }
        let region = |index, access| match (access != Access::Zeros).then(|| interface.resource(index)) {
            Some(Resource::Storage(region)) => region.clone(),
            // A uniform binding is whole 16 bytes.
            Some(Resource::Uniform(bytes)) => {
                Region::constant(&[bytes, &[0; 16][..bytes.len().next_multiple_of(16) - bytes.len()]].concat())
            }
            None => Region::constant(&[0; 16]),
        };
        let bindings = variant.bindings.iter().map(|&(index, access)| (index, region(index, access))).collect();
        let run = self.log.iter().position(|run| run.name == variant.name()).unwrap_or_else(|| {
            self.log.push(KernelRun { name: variant.name(), dispatches: 0, time: None });
            self.log.len() - 1
        });
        self.log[run].dispatches += 1;
        let pipeline = self.gpu.pipeline(variant, interface.switches()).await?;
        let step = Step::Dispatch(Dispatch { pipeline, bindings, grid, run });
        if self.clock != Some(Clock::Host) {
            self.steps.push(step);
            return Ok(());
        }
        self.finish().await?;
        let start = Instant::now();
        self.steps.push(step);
        self.finish().await?;
        *self.log[run].time.get_or_insert_default() += start.elapsed();
        Ok(())
    }

    /// Comes before dispatches that take this share of what one submission may, and starts a new one if they would not fit.
    pub async fn make_room(&mut self, share: f64) -> Result<()> {
        if self.load + share > 1.0 {
            self.submit().await?;
        }
        self.load += share;
        self.heaviest = self.heaviest.max(self.load);
        Ok(())
    }

    /// Forgets what has not been submitted, and so lets go of its buffers.
    pub fn discard(&mut self) {
        (self.steps, self.load) = (Vec::new(), 0.0);
    }

    /// Copies all of `from` to the start of `to`.
    pub fn copy(&mut self, from: &Region, to: &Region) {
        self.steps.push(Step::Copy { from: from.clone(), to: to.clone() });
    }

    pub fn clear(&mut self, region: &Region) {
        self.steps.push(Step::Clear(region.clone()));
    }

    /// Sends what has been collected, without waiting for it. Only a later [`read`](Self::read) or
    /// [`finish`](Self::finish) shows that it ran, so one must come before any result leaves the batch.
    pub async fn submit(&mut self) -> Result<()> {
        if self.steps.is_empty() {
            self.load = 0.0;
            return Ok(());
        }
        self.sign(&[]).await?;
        self.send().await
    }

    /// Adds the copies that put on the list of receipts this submission's serial number, and those of the writes that it reads.
    /// It will also read `further`.
    pub(super) async fn sign(&mut self, further: &[&Region]) -> Result<()> {
        let own = serial();
        let mut stamps = vec![(own, Region::constant(&own.to_ne_bytes()))];
        for region in self.steps.iter().flat_map(Step::inputs).chain(further.iter().copied()) {
            if let Source::Buffer(lease) = &region.source
                && let Some((serial, offset)) = lease.stamp
                && stamps.iter().all(|(known, _)| *known != serial)
            {
                stamps.push((serial, Region { source: region.source.clone(), offset, size: SERIAL_BYTES }));
            }
        }
        self.receipts.begin();
        for (serial, from) in stamps {
            let to = self.receipts.expect(self.gpu, serial).await?;
            self.steps.push(Step::Copy { from, to });
        }
        Ok(())
    }

    /// Submits steps that have been signed.
    pub(super) async fn send(&mut self) -> Result<()> {
        let (gpu, steps) = (self.gpu, std::mem::take(&mut self.steps));
        self.load = 0.0;
        let mut constants = Constants::default();
        let mut runs = Vec::new();
        for step in &steps {
            if let Step::Dispatch(dispatch) = step {
                runs.push(dispatch.run);
            }
            for region in step.inputs() {
                if let Source::Constant(constant) = &region.source {
                    constants.place(constant, gpu.caps.binding_alignment);
                }
            }
        }
        let usage = Usage::UNIFORM | Usage::STORAGE | Usage::COPY_SRC | Usage::COPY_DST;
        let arena = gpu.lease(usage, constants.bytes.len().max(4096) as u64).await?;
        let timer = if self.clock == Some(Clock::Device) && !runs.is_empty() {
            Some(Timer::new(gpu, runs).await?)
        } else {
            None
        };
        let commands = gpu.checked(|| encode(gpu, &steps, &constants, &arena.buffer, timer.as_ref())).await?;
        gpu.checked(|| {
            let _alone = lock(&gpu.submitting);
            gpu.queue.write_buffer(&arena.buffer, 0, &constants.bytes);
            gpu.queue.submit([commands])
        })
        .await?;
        gpu.count(|traffic| {
            traffic.submits += 1;
            traffic.bytes_up += constants.bytes.len() as u64;
        });
        self.receipts.commit();
        self.timers.extend(timer);
        Ok(())
    }
}

impl Drop for Batch<'_> {
    fn drop(&mut self) {
        self.gpu.save_pipelines();
    }
}

fn encode(
    gpu: &Gpu,
    steps: &[Step],
    constants: &Constants,
    arena: &wgpu::Buffer,
    timer: Option<&Timer>,
) -> wgpu::CommandBuffer {
    let mut encoder = gpu.device.create_command_encoder(&Default::default());
    let mut pass = None;
    let mut dispatched = 0;
    for step in steps {
        // Timestamps can be written only where a pass begins and ends.
        if timer.is_some() || !matches!(step, Step::Dispatch(_)) {
            pass = None;
        }
        match step {
            Step::Copy { from, to } => {
                let (source, target) = (constants.binding(arena, from), constants.binding(arena, to));
                encoder.copy_buffer_to_buffer(source.buffer, source.offset, target.buffer, target.offset, from.size);
            }
            Step::Clear(region) => {
                let target = constants.binding(arena, region);
                encoder.clear_buffer(target.buffer, target.offset, Some(region.size));
            }
            Step::Dispatch(Dispatch { pipeline, bindings, grid, .. }) => {
                let entries: Vec<_> = bindings
                    .iter()
                    .map(|(binding, region)| wgpu::BindGroupEntry {
                        binding: *binding,
                        resource: wgpu::BindingResource::Buffer(constants.binding(arena, region)),
                    })
                    .collect();
                let group = gpu.device.create_bind_group(&wgpu::BindGroupDescriptor {
                    label: None,
                    layout: &pipeline.layout,
                    entries: &entries,
                });
                let pass = pass.get_or_insert_with(|| {
                    let timestamp_writes = timer.map(|timer| timer.writes(dispatched));
                    encoder
                        .begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes })
                        .forget_lifetime()
                });
                pass.set_pipeline(&pipeline.compute);
                pass.set_bind_group(0, &group, &[]);
                match grid {
                    &Grid::Direct([x, y, z]) => pass.dispatch_workgroups(x, y, z),
                    Grid::Indirect(counts) => {
                        let counts = constants.binding(arena, counts);
                        pass.dispatch_workgroups_indirect(counts.buffer, counts.offset);
                    }
                }
                dispatched += 1;
            }
        }
    }
    drop(pass);
    if let Some(timer) = timer {
        timer.resolve(&mut encoder);
    }
    encoder.finish()
}
