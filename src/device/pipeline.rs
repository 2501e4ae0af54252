//! Compiles each variant on first use, and keeps the driver's code on disk.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};

use wgpu::BufferBindingType;

use super::kernel::{Access, Kernel, Switches, Variant};
use super::{Gpu, failure, lock};
use crate::{Error, Result};

#[derive(Clone)]
pub struct Pipeline {
    pub compute: wgpu::ComputePipeline,
    pub layout: wgpu::BindGroupLayout,
}

const KIND: &str = "pipelines";

#[derive(Default)]
pub struct Pipelines {
    /// By the variant's name and the switches that are on.
    compiled: Mutex<HashMap<(&'static str, Switches), Pipeline>>,
    /// The driver's own form of them, where it has one and there is a folder to keep it in.
    stored: OnceLock<Option<wgpu::PipelineCache>>,
    /// The size of that when it was last read or written.
    stored_bytes: AtomicUsize,
    unsaved: AtomicBool,
}

impl Gpu {
    pub async fn pipeline(&self, variant: &'static Variant, mut switches: Switches) -> Result<Pipeline> {
        switches.retain(|(_, on)| *on);
        let key = (variant.name(), switches);
        if let Some(known) = lock(&self.pipelines.compiled).get(&key) {
            return Ok(known.clone());
        }
        // Compiled outside the lock: two threads may repeat the work, but no other fit waits for it.
        let was_sound = !self.is_lost();
        let pipeline = self.checked(|| compile(self, variant, &key.1)).await.map_err(|error| match error {
            // On Vulkan, wgpu gives up the whole device when the driver refuses a pipeline.
            _ if was_sound && self.is_lost() => {
                self.cause_of_loss.get_or_init(|| format!("a failure to compile the pipeline {}", variant.name()));
                self.blame(error)
            }
            Error::Device { message } if was_sound => {
                failure(format!("it could not compile the pipeline {}: {message}", variant.name()))
            }
            error => error,
        })?;
        lock(&self.pipelines.compiled).insert(key, pipeline.clone());
        self.pipelines.unsaved.store(true, Ordering::Relaxed);
        Ok(pipeline)
    }

    /// False if the variant is refused and the device can still run others.
    pub async fn compiles(&self, variant: &'static Variant) -> Result<bool> {
        match self.pipeline(variant, Vec::new()).await {
            Err(Error::Device { .. }) if !self.is_lost() => Ok(false),
            compiled => compiled.map(|_| true),
        }
    }

    fn stored_pipelines(&self) -> Option<&wgpu::PipelineCache> {
        let open = || {
            let data = self
                .cache
                .as_ref()
                .filter(|_| self.device.features().contains(wgpu::Features::PIPELINE_CACHE))?
                .read(KIND);
            self.pipelines.stored_bytes.store(data.as_ref().map_or(0, Vec::len), Ordering::Relaxed);
            let descriptor =
                wgpu::PipelineCacheDescriptor { label: Some("olsgpu"), data: data.as_deref(), fallback: true };
            // SAFETY: the data must come from `get_data`. Only `save_pipelines` writes this
            // file, its name stands for this adapter and driver, and its checksum held.
            Some(unsafe { self.device.create_pipeline_cache(&descriptor) })
        };
        self.pipelines.stored.get_or_init(open).as_ref()
    }

    /// Writes the pipelines to disk if there are new ones.
    pub(super) fn save_pipelines(&self) {
        if self.pipelines.unsaved.swap(false, Ordering::Relaxed)
            && let Some((cache, data)) =
                self.cache.as_ref().zip(self.stored_pipelines().and_then(wgpu::PipelineCache::get_data))
            && self.pipelines.stored_bytes.swap(data.len(), Ordering::Relaxed) != data.len()
        {
            drop(cache.write(KIND, &data));
        }
    }
}

fn module(gpu: &Gpu, variant: &Variant) -> wgpu::ShaderModule {
    let descriptor = wgpu::ShaderModuleDescriptor {
        label: Some(variant.name()),
        source: wgpu::ShaderSource::Wgsl(variant.wgsl().into()),
    };
    if gpu.always_check || !matches!(variant.kernel, Kernel::Gram | Kernel::ProjectFused) {
        return gpu.device.create_shader_module(descriptor);
    }
    // The checks cost these kernels registers and constant offsets, and up to threefold in time.
    //
    // SAFETY: no index or loop bound in templates/gram or project/fused depends on the data's values.
    // - lib/rows.wgsl clamps each row and column into the `View`. `Feed::load` makes that from
    //   a layout checked against the buffer, has at least one row and column, and binds all of it.
    //   `Summer::as_chunk` makes one for the sums that it has sized.
    // - `scalings` is indexed up to the last quad of k, and `Feed::new` sizes it for that.
    // - So is `beta`, in `Fused::new`. `factors` is indexed by a clamped row, and holds a number for each row of the chunk.
    // - `guide` is indexed within `block_count` of its second plane, and `guide_kept` below 4 + k. Both are read only
    //   if `guided`, and `eliminate` has then sized them for the same k. The guide's own `View` has fewer rows of the same span.
    // - A write to `partials` is guarded by `block_count` or the last quad of k, within the share
    //   of `workgroup_id.y`. The stage allocates a share for each.
    // - A write to `by_row` is guarded by `store_rows` and the row count, which the stage sizes it from.
    // - Workgroup arrays are indexed by the invocation's id and constants, which codegen sizes them from.
    // - Every loop steps by a positive amount towards `rows`, at most 2³⁰, or a constant; every divisor is a constant.
    unsafe { gpu.device.create_shader_module_trusted(descriptor, wgpu::ShaderRuntimeChecks::unchecked()) }
}

fn compile(gpu: &Gpu, variant: &Variant, switches: &Switches) -> Pipeline {
    let device = &gpu.device;
    let label = Some(variant.name());
    let entries: Vec<_> = variant
        .bindings
        .iter()
        .map(|&(binding, access)| {
            let ty = match access {
                Access::Uniform | Access::Zeros => BufferBindingType::Uniform,
                Access::Read | Access::Write => BufferBindingType::Storage { read_only: access == Access::Read },
            };
            wgpu::BindGroupLayoutEntry {
                binding,
                visibility: wgpu::ShaderStages::COMPUTE,
                ty: wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None },
                count: None,
            }
        })
        .collect();
    let layout = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label, entries: &entries });
    let compute = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label,
        layout: Some(&device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label,
            bind_group_layouts: &[Some(&layout)],
            immediate_size: 0,
        })),
        module: &module(gpu, variant),
        entry_point: None,
        // No result depends on workgroup memory that its kernel has not written.
        compilation_options: wgpu::PipelineCompilationOptions {
            zero_initialize_workgroup_memory: false,
            constants: &switches.iter().map(|&(name, on)| (name, f64::from(on))).collect::<Vec<_>>(),
        },
        cache: gpu.stored_pipelines(),
    });
    Pipeline { compute, layout }
}
