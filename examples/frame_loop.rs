//! A fit of buffers on the caller's own device, inside a frame loop that never waits for it.

use std::error::Error;
use std::time::Duration;

use futures_lite::future::block_on;
use olsgpu::wgpu::{self, util::DeviceExt};
use olsgpu::{Engine, Matrix, Options, Values};

fn main() -> Result<(), Box<dyn Error>> {
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle());
    let adapter = block_on(instance.request_adapter(&Default::default()))?;
    let (device, queue) = block_on(adapter.request_device(&Default::default()))?;
    let column = |value: fn(f32) -> f32| {
        let values: Vec<f32> = (0..100_000).map(|row| value(row as f32 / 1e5)).collect();
        let (contents, usage) = (bytemuck::cast_slice(&values), wgpu::BufferUsages::STORAGE);
        let buffer = device.create_buffer_init(&wgpu::util::BufferInitDescriptor { label: None, contents, usage });
        Matrix::vector(Values::f32_buffer(&buffer))
    };
    let (x, y) = (column(|time| time), column(|time| 1.0 + 2.0 * time + (900.0 * time).sin()));

    let engine = Engine::from_wgpu(&device, &queue);
    let mut pending = engine.spawn_fit(&x, &y, &Options::default());
    for frame in 0.. {
        // The caller's own work shares the queue.
        queue.submit([device.create_command_encoder(&Default::default()).finish()]);
        if let Some(fit) = pending.try_take() {
            println!("In frame {frame}: {:?}", fit?.coefficients());
            break;
        }
        std::thread::sleep(Duration::from_millis(16));
    }
    Ok(())
}
