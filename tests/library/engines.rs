//! The engines under test. Without an adapter, a test fails with advice: it never skips.

use std::sync::{Arc, LazyLock};

use futures_lite::future::block_on;
use wgpu::util::{BufferInitDescriptor, DeviceExt};

use crate::device::{Gpu, adapter};
use crate::{Device, Engine, Error, Values};

fn required<T>(opened: Result<T, Error>) -> T {
    opened.unwrap_or_else(|error| panic!("{error}. scripts/test installs one."))
}

pub static CPU: LazyLock<Engine> = LazyLock::new(|| Engine::new(Device::Cpu).unwrap());
pub static PORTABLE: LazyLock<Engine> = LazyLock::new(|| required(Engine::portable(Device::Gpu)));
pub static DEVICE: LazyLock<Arc<Gpu>> =
    LazyLock::new(|| Arc::new(block_on(adapter::open(&best_adapter(), false)).unwrap()));
pub static GPU: LazyLock<Engine> = LazyLock::new(|| Engine::from_wgpu(&DEVICE.device, &DEVICE.queue));

/// The same device, with wgpu's run-time checks in the kernels that normally go without.
pub static CHECKED: LazyLock<Gpu> = LazyLock::new(|| {
    let mut gpu = Gpu::new(DEVICE.device.clone(), DEVICE.queue.clone());
    gpu.always_check = true;
    gpu
});

pub fn best_adapter() -> wgpu::Adapter {
    required(block_on(adapter::adapters()).into_iter().next().ok_or(Error::NoAdapter))
}

pub fn all() -> [(&'static str, &'static Engine); 3] {
    [("cpu", &CPU), ("gpu", &GPU), ("portable", &PORTABLE)]
}

/// An engine on a device of the test's own, with f64 and these limits.
pub fn with_limits(required_limits: wgpu::Limits) -> Engine {
    let required_features = wgpu::Features::SHADER_F64 | wgpu::Features::SHADER_INT64;
    let descriptor = wgpu::DeviceDescriptor { required_features, required_limits, ..Default::default() };
    let (device, queue) = block_on(adapter::request(&best_adapter(), &descriptor)).unwrap();
    Engine::from_wgpu(&device, &queue)
}

pub fn buffer(engine: &Engine, contents: &[u8], usage: wgpu::BufferUsages) -> wgpu::Buffer {
    engine.wgpu().unwrap().0.create_buffer_init(&BufferInitDescriptor { label: None, contents, usage })
}

/// The values as f32 or f64, on the engine's device if one is given.
pub fn store(values: Vec<f64>, as_f32: bool, on: Option<&Engine>) -> Values<'static> {
    let narrow = || values.iter().map(|&value| value as f32).collect::<Vec<_>>();
    let usage = wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC;
    match (on, as_f32) {
        (None, true) => narrow().into(),
        (None, false) => values.into(),
        (Some(engine), true) => Values::f32_buffer(&buffer(engine, bytemuck::cast_slice(&narrow()), usage)),
        (Some(engine), false) => Values::f64_buffer(&buffer(engine, bytemuck::cast_slice(&values), usage)),
    }
}
