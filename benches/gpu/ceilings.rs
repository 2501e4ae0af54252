//! The device's times through wgpu to read 1 GiB and for 10¹⁰ multiply-adds, which give each kernel its floor.

use olsgpu::wgpu::util::{BufferInitDescriptor, DeviceExt};
use olsgpu::{Device, Engine, wgpu};

use crate::{median, milliseconds, report};

const GROUPS: u32 = 4096;
const INVOCATIONS: usize = 256 * GROUPS as usize;
const TURNS: usize = 256;
/// Dispatches timed together, so that the round trip does not count.
const BATCH: usize = 10;

const SHADER: &str = "
@group(0) @binding(0) var<storage> values: array<vec4<f32>>;
@group(0) @binding(1) var<storage, read_write> sums: array<f32>;

@compute @workgroup_size(256)
fn read(@builtin(global_invocation_id) id: vec3<u32>, @builtin(num_workgroups) grid: vec3<u32>) {
    var sum = vec4<f32>();
    let stride = 256u * grid.x;
    for (var at = id.x; at < arrayLength(&values); at += 2u * stride) {
        sum += values[at] + values[at + stride];
    }
    sums[id.x] = dot(sum, vec4(1.0));
}

// 256 multiply-adds a turn, in 16 independent chains.
@compute @workgroup_size(256)
fn multiply(@builtin(global_invocation_id) id: vec3<u32>) {
    let factor = vec4<REAL>(values[0]);
    let at = 4u * id.x;
    var m = array(vec4<REAL>(values[at]), vec4<REAL>(values[at + 1u]), vec4<REAL>(values[at + 2u]), vec4<REAL>(values[at + 3u]));
    for (var turn = 0u; turn < TURNS; turn++) {
        STEPS
    }
    sums[id.x] = dot(vec4<f32>(m[0] + m[1] + m[2] + m[3]), vec4(1.0));
}";

fn upload(engine: &Engine, contents: &[u8]) -> wgpu::Buffer {
    let usage = wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC;
    engine.wgpu().unwrap().0.create_buffer_init(&BufferInitDescriptor { label: None, contents, usage })
}

/// Milliseconds for one dispatch, and the total of what it wrote.
fn time(engine: &Engine, (entry, real): (&str, &str), values: &wgpu::Buffer) -> (f64, f64) {
    let (device, queue) = engine.wgpu().unwrap();
    let step: String = (0..4).map(|column| format!("m[{column}] = fma(m[{column}], factor, factor);")).collect();
    let source = format!("{}{SHADER}", if real == "f64" { "enable wgpu_f64;" } else { "" });
    let source = source.replace("REAL", real).replace("STEPS", &step.repeat(16)).replace("TURNS", &format!("{TURNS}u"));
    let module = device.create_shader_module(wgpu::ShaderModuleDescriptor {
        label: None,
        source: wgpu::ShaderSource::Wgsl(source.into()),
    });
    let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: None,
        layout: None,
        module: &module,
        entry_point: Some(entry),
        compilation_options: Default::default(),
        cache: None,
    });
    let sums = upload(engine, &vec![0; 4 * INVOCATIONS]);
    let entries = [(0, values), (1, &sums)]
        .map(|(binding, buffer)| wgpu::BindGroupEntry { binding, resource: buffer.as_entire_binding() });
    let group = device.create_bind_group(&wgpu::BindGroupDescriptor {
        label: None,
        layout: &pipeline.get_bind_group_layout(0),
        entries: &entries,
    });
    let wait = || device.poll(wgpu::PollType::wait_indefinitely()).unwrap();
    let batch = || {
        let mut encoder = device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&pipeline);
        pass.set_bind_group(0, &group, &[]);
        (0..BATCH).for_each(|_| pass.dispatch_workgroups(GROUPS, 1, 1));
        drop(pass);
        let commands = encoder.finish();
        milliseconds(|| (queue.submit([commands]), wait())).0 / BATCH as f64
    };
    let ms = median(batch);
    let (sender, total) = std::sync::mpsc::channel();
    wgpu::util::DownloadBuffer::read_buffer(device, queue, &sums.slice(..), move |bytes| {
        sender.send(bytemuck::cast_slice::<u8, f32>(&bytes.unwrap()).iter().map(|&sum| f64::from(sum)).sum()).unwrap();
    });
    wait();
    (ms, total.recv().unwrap())
}

pub fn run() {
    let engine = Engine::new(Device::Gpu).unwrap();
    let count = crate::values().max(16 * INVOCATIONS);
    let mut random = fastrand::Rng::with_seed(1);
    let mut values: Vec<f32> = (0..count).map(|_| random.f32()).collect();
    values[..4].fill(0.75);
    let buffer = upload(&engine, bytemuck::cast_slice(&values));

    let (read_ms, total) = time(&engine, ("read", "f32"), &buffer);
    assert!((total / values.iter().map(|&value| f64::from(value)).sum::<f64>() - 1.0).abs() < 1e-6);
    report("read", "gpu", read_ms * (1u64 << 28) as f64 / count as f64, &[], &[]);
    let has_f64 = engine.wgpu().unwrap().0.features().contains(wgpu::Features::SHADER_F64);
    for real in ["f32"].into_iter().chain(has_f64.then_some("f64")) {
        let (ms, total) = time(&engine, ("multiply", real), &buffer);
        // Each chain converges on 0.75 / (1 − 0.75).
        assert!((total / (48 * INVOCATIONS) as f64 - 1.0).abs() < 1e-5);
        report(real, "gpu", ms * 1e10 / (256 * TURNS * INVOCATIONS) as f64, &[], &[]);
    }
}
