//! Compiles each variant on first use.

use std::collections::HashMap;
use std::sync::Mutex;

use wgpu::BufferBindingType;

use super::{Gpu, lock};
use crate::Result;
use crate::kernel::{Access, Variant};

#[derive(Clone)]
pub struct Pipeline {
    pub compute: wgpu::ComputePipeline,
    pub layout: wgpu::BindGroupLayout,
}

pub type Pipelines = Mutex<HashMap<&'static str, Pipeline>>;

impl Gpu {
    pub(super) async fn pipeline(&self, variant: &'static Variant) -> Result<Pipeline> {
        if let Some(known) = lock(&self.pipelines).get(variant.name()) {
            return Ok(known.clone());
        }
        // Compiled outside the lock: two threads may repeat the work, but no other fit waits for it.
        let pipeline = self.checked(|| compile(&self.device, variant)).await?;
        lock(&self.pipelines).insert(variant.name(), pipeline.clone());
        Ok(pipeline)
    }
}

fn compile(device: &wgpu::Device, variant: &Variant) -> Pipeline {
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
    let descriptor = wgpu::ShaderModuleDescriptor { label, source: wgpu::ShaderSource::Wgsl(variant.wgsl().into()) };
    let module = if std::env::var_os("X_UNCHECKED").is_some() {
        unsafe { device.create_shader_module_trusted(descriptor, wgpu::ShaderRuntimeChecks::unchecked()) }
    } else {
        device.create_shader_module(descriptor)
    };
    let compute = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label,
        layout: Some(&device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label,
            bind_group_layouts: &[Some(&layout)],
            immediate_size: 0,
        })),
        module: &module,
        entry_point: None,
        // No result depends on workgroup memory that its kernel has not written.
        compilation_options: wgpu::PipelineCompilationOptions {
            zero_initialize_workgroup_memory: false,
            ..Default::default()
        },
        cache: None,
    });
    Pipeline { compute, layout }
}
