//! Reports what each adapter can do.

use futures_lite::future::block_on;

use crate::backend::gpu::GpuBackend;
use crate::device::adapter;
use crate::number::Number;
use crate::{DeviceInfo, Result};

/// One adapter, from [`adapters`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Adapter {
    /// Its name and back end.
    pub device: DeviceInfo,
    /// The driver's name and version.
    pub driver: String,
    /// Whether it runs on the CPU.
    pub software: bool,
    /// The most bytes in one storage binding. Larger data is cut into chunks.
    pub binding_bytes: u64,
    /// The most bytes of workgroup memory.
    pub workgroup_bytes: u32,
    /// The most invocations in a workgroup.
    pub workgroup_size: u32,
    /// Each number type that it offers and whether that passed its self-test, or why it
    /// could not be tested. A type that fails is never used.
    pub numbers: Result<Vec<(Number, bool)>>,
}

/// Opens and tests every adapter, the best first.
pub fn adapters() -> Vec<Adapter> {
    block_on(adapter::adapters()).iter().map(|adapter| block_on(report(adapter))).collect()
}

async fn report(adapter: &wgpu::Adapter) -> Adapter {
    let (info, limits) = (adapter.get_info(), adapter.limits());
    Adapter {
        device: DeviceInfo::of(Some(&info)),
        driver: format!("{} {}", info.driver, info.driver_info).trim().to_owned(),
        software: info.device_type == wgpu::DeviceType::Cpu,
        binding_bytes: limits.max_storage_buffer_binding_size,
        workgroup_bytes: limits.max_compute_workgroup_storage_size,
        workgroup_size: limits.max_compute_invocations_per_workgroup,
        numbers: self_test(adapter).await,
    }
}

async fn self_test(adapter: &wgpu::Adapter) -> Result<Vec<(Number, bool)>> {
    let gpu = adapter::open(adapter, false).await?;
    let stages = GpuBackend::new(&gpu, Vec::new(), usize::MAX, false);
    let mut verdicts = Vec::new();
    for number in
        [Number::F32, Number::F32x2, Number::F64, Number::F64x2].into_iter().filter(|&number| gpu.caps.has(number))
    {
        verdicts.push((number, stages.passes(number).await?));
    }
    Ok(verdicts)
}
