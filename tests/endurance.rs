//! Ten thousand fits leave no more memory in use than a few hundred do. It is alone in its process, so that it can count every allocation.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use olsgpu::{Device, Engine, Matrix, Options, Precision, wgpu};

static HELD: AtomicUsize = AtomicUsize::new(0);

struct Counting;

// SAFETY: it only passes each call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HELD.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller's promises are the system allocator's.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HELD.fetch_sub(layout.size(), Relaxed);
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn ten_thousand_fits_hold_no_more_host_or_device_memory() {
    let engine = Engine::new(Device::Gpu).unwrap();
    let (device, options) = (engine.wgpu().unwrap().0, Options::default().precision(Precision::Single));
    // The engine's own account works on every back end: a buffer that is never given back would exhaust this.
    engine.set_memory_budget(1 << 20);
    let keeps_account = matches!(device.adapter_info().backend, wgpu::Backend::Vulkan | wgpu::Backend::Dx12);
    let held_after = |fits: usize| {
        for round in 0..fits {
            let x: Vec<f32> = (0..40 + round % 100).map(|row| (row / 2) as f32).collect();
            let y: Vec<f32> = (0..x.len() / 2 * 2).map(|row| x[row] + [-9.0, 9.0][row % 2]).collect();
            let (x, y) = (Matrix::vector(x[..y.len()].to_vec()), Matrix::vector(y));
            let fit = match round % 2 {
                0 => engine.fit(&x, &y, &options),
                _ => futures_lite::future::block_on(engine.spawn_fit(&x, &y, &options)),
            };
            assert!((fit.unwrap().coefficients()[1] - 1.0).abs() < 1e-4);
        }
        device.poll(wgpu::PollType::wait_indefinitely()).unwrap();
        let on_device = device.generate_allocator_report().map(|report| report.total_allocated_bytes);
        assert_eq!(on_device.is_some_and(|bytes| bytes > 0), keeps_account, "wgpu's account has {on_device:?} bytes");
        (HELD.load(Relaxed), on_device)
    };
    let (early, late) = (held_after(400), held_after(10_000));
    assert!(late.0 < early.0 + 100_000 && late.1 <= early.1.map(|bytes| bytes + 20_000), "from {early:?} to {late:?}");
}
