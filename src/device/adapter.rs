//! Finds adapters and opens a device on one.

use std::sync::Mutex;

use wgpu::{Adapter, Backend, Backends, DeviceType, Features, Limits};

use super::instance::INSTANCE;
use super::kernel::{COOPERATIVE, suits_matrix_units};
use super::{Gpu, lock};
use crate::{Error, Result};

/// NVIDIA's driver is reported to crash when threads open devices at the same time. wgpu lists
/// adapters and opens devices before it returns its future, so the lock need not be held while waiting.
fn alone<T>(call: impl FnOnce() -> T) -> T {
    static DRIVERS: Mutex<()> = Mutex::new(());
    let _held = lock(&DRIVERS);
    call()
}

/// Every adapter, the best first. `WGPU_BACKEND` narrows the search.
pub async fn adapters() -> Vec<Adapter> {
    let mut found = alone(|| INSTANCE.enumerate_adapters(Backends::all())).await;
    found.retain(|adapter| adapter.get_downlevel_capabilities().flags.contains(wgpu::DownlevelFlags::COMPUTE_SHADERS));
    found.sort_by_key(|adapter| {
        let info = adapter.get_info();
        let kind = match info.device_type {
            DeviceType::DiscreteGpu => 0,
            DeviceType::IntegratedGpu => 1,
            DeviceType::VirtualGpu | DeviceType::Other => 2,
            DeviceType::Cpu => 3,
        };
        // Only Vulkan has f64 on most cards.
        (kind, info.backend != Backend::Vulkan)
    });
    found
}

/// Opens a device with all that the kernels can use, or with only what WebGPU guarantees.
pub async fn open(adapter: &Adapter, portable: bool) -> Result<Gpu> {
    let mut descriptor = wgpu::DeviceDescriptor { label: Some("olsgpu"), ..Default::default() };
    if portable {
        descriptor.required_limits = Limits::default().or_worse_values_from(&adapter.limits());
    } else {
        let usable =
            Features::SHADER_F64 | Features::SHADER_INT64 | Features::TIMESTAMP_QUERY | Features::PIPELINE_CACHE;
        (descriptor.required_features, descriptor.required_limits) = (adapter.features() & usable, adapter.limits());
        if adapter.features().contains(COOPERATIVE)
            && suits_matrix_units(&adapter.get_info(), &adapter.cooperative_matrix_properties())
        {
            descriptor.required_features |= COOPERATIVE;
            // SAFETY: wgpu does not yet check a matrix's shape or its loads' bounds. The one template that uses them
            // has a shape that this adapter offers, and loads within workgroup arrays at constant distances.
            descriptor.experimental_features = unsafe { wgpu::ExperimentalFeatures::enabled() };
        }
    }
    let (device, queue) = request(adapter, &descriptor).await?;
    Ok(Gpu::new(device, queue))
}

pub async fn request(
    adapter: &Adapter,
    descriptor: &wgpu::DeviceDescriptor<'_>,
) -> Result<(wgpu::Device, wgpu::Queue)> {
    alone(|| adapter.request_device(descriptor)).await.map_err(|error| Error::Device { message: error.to_string() })
}
