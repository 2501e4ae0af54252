//! A device that fails, runs short of memory or has a watchdog, and many threads on one. Each ends in the right answer or an error.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use futures_lite::future::block_on;

use super::engines;
use super::engines::{CPU, DEVICE, GPU, buffer};
use super::exact::{Exact, agreement, worst};
use super::many::groups::{samples, stacked};
use super::sample::{Order, Sample};
use super::study::relative;
use crate::backend::{Backend, Place};
use crate::estimate::ols;
use crate::solve::input::Input;
use crate::{Covariance, Engine, Error, Matrix, Options, Precision, Rows, Source, Values};

fn own_device() -> Engine {
    engines::with_limits(wgpu::Limits::default())
}

fn double() -> Options {
    Options::default().precision(Precision::Double)
}

#[test]
fn a_device_destroyed_between_chunks_is_an_error_for_all_later_work() {
    let (engine, sample) = (own_device(), Sample::easy(300, 3, false));
    let ((x, y), resident) = (sample.laid_out(Order::Rows, None), sample.laid_out(Order::Rows, Some(&engine)));
    let (earlier, sparse) = (engine.fit(&x, &y, &double()).unwrap(), sample.laid_out(Order::Csr, None).0);
    let chunks = (0..4).map(|chunk| {
        if chunk == 2 {
            engine.wgpu().unwrap().0.destroy();
        }
        Ok::<_, Infallible>(Rows::new(&x, &y))
    });
    let groups = crate::Groups::from_sizes([100, 200]);
    let failures = [
        engine.fit_rows(Source::once(chunks), &double()).err(),
        engine.fit(&resident.0, &resident.1, &double()).err(),
        engine.fit(&x, &y, &Options::default().profile(true)).err(),
        engine.fit(&sparse, &y, &double()).err(),
        engine.tabulate_groups(&Rows::new(&resident.0, &resident.1), &groups, &double()).err(),
        engine.multiply(&sparse.transposed(), &sparse, &double()).err(),
        engine.upload(&x).err(),
        earlier.residuals(&x, &y).err(),
    ];
    assert!(failures.iter().all(|failure| matches!(failure, Some(Error::Device { .. }))), "{failures:#?}");
    Exact::of(&sample, true).check(&earlier, 12.0, "the fit from before");
}

#[test]
fn a_device_destroyed_at_any_moment_of_a_fit_gives_no_wrong_answer() {
    let sample = Sample::easy(40_000, 2, false);
    let (want, options) = (sample.fit(&CPU, &double()), double().chunk_rows(500));
    for delay in [0, 1, 3, 10, 30] {
        let engine = own_device();
        let (x, y) = sample.laid_out(Order::Rows, Some(&engine).filter(|_| delay % 2 == 1));
        engine.fit(&x, &y, &options).unwrap();
        let pending = [(); 3].map(|()| engine.spawn_fit(&x, &y, &options));
        std::thread::sleep(Duration::from_millis(delay));
        engine.wgpu().unwrap().0.destroy();
        for mut fit in pending {
            match fit.wait(Duration::from_secs(120)).expect("it must not hang") {
                Ok(fit) => assert!(agreement(&want, &fit) >= 10.0),
                Err(error) => {
                    assert!(matches!(&error, Error::Device { message } if !message.contains("worker")), "{error}")
                }
            }
        }
    }
}

#[test]
fn auto_names_the_loss_when_a_later_stage_is_given_rows_on_the_device() {
    let (engine, sample) = (own_device(), Sample::easy(300, 3, false));
    let ((x, y), resident) = (sample.laid_out(Order::Rows, None), sample.laid_out(Order::Rows, Some(&engine)));
    let fit = sample.fit_at(&Place { gpu: Some(engine.gpu().unwrap().clone()), may_leave: true });
    let before = fit.residuals(&x, &y).unwrap();
    engine.wgpu().unwrap().0.destroy();
    let after = fit.residuals(&x, &y).unwrap();
    assert!(!before.kernels.is_empty() && after.kernels.is_empty());
    assert!((0..300).all(|row| (before.residuals[row] - after.residuals[row]).abs() < 1e-10));
    assert!(matches!(fit.residuals(&resident.0, &resident.1), Err(Error::Device { .. })));
}

/// As when the caller's own submission carries our queued write, and the device drops it.
#[test]
fn a_queued_write_that_never_arrived_is_noticed() {
    let gpu = crate::device::Gpu::new(DEVICE.device.clone(), DEVICE.queue.clone());
    block_on(async {
        let (written, mut batch) =
            (gpu.storage("a test", &[7; 64]).await.unwrap(), crate::device::Batch::new(&gpu, false));
        assert_eq!(batch.read(&[&written]).await.unwrap().part(0), [7; 64]);
        let mut other = crate::device::Batch::new(&gpu, false);
        other.clear(&written.part(0, 72));
        other.finish().await.unwrap();
        assert!(matches!(batch.read(&[&written]).await, Err(Error::Device { .. })));
    });
}

#[test]
fn more_submissions_than_a_page_of_receipts_are_checked_at_one_readback() {
    let sample = Sample::easy(1200, 2, false);
    Exact::of(&sample, true).check(&sample.fit(&GPU, &double().chunk_rows(4)), 11.0, "300 chunks");
}

#[test]
fn a_validation_error_comes_back_and_never_reaches_the_callers_handlers() {
    let (engine, sample, heard) = (own_device(), Sample::easy(50, 1, true), Arc::new(AtomicUsize::new(0)));
    let (device, counter) = (engine.wgpu().unwrap().0, heard.clone());
    device.on_uncaptured_error(Arc::new(move |_| _ = counter.fetch_add(1, Relaxed)));
    let scope = device.push_error_scope(wgpu::ErrorFilter::Validation);
    let (x, y) = sample.laid_out(Order::Rows, Some(&engine));
    let [destroyed, foreign] = [&engine, &*GPU].map(|engine| buffer(engine, &[1; 200], wgpu::BufferUsages::STORAGE));
    destroyed.destroy();
    for unusable in [destroyed, foreign] {
        let failure = engine.fit(&Matrix::vector(Values::f32_buffer(&unusable)), &y, &double());
        assert!(matches!(failure, Err(Error::Device { .. })), "{failure:?}");
    }
    Exact::of(&sample, true).check(&engine.fit(&x, &y, &double()).unwrap(), 12.0, "afterwards");
    assert!(block_on(scope.pop()).is_none() && heard.load(Relaxed) == 0);
    // The caller's handler is still there for the caller's own mistakes.
    let usage = wgpu::BufferUsages::empty();
    let _ = device.create_buffer(&wgpu::BufferDescriptor { label: None, size: 4, usage, mapped_at_creation: false });
    assert!(heard.load(Relaxed) > 0);
}

#[test]
fn within_a_budget_the_chunks_shrink_and_then_the_error_is_clear() {
    let (sample, engine) = (Sample::easy(30_000, 3, false), Engine::from_wgpu(&DEVICE.device, &DEVICE.queue));
    let options = double().covariance(Covariance::Cluster);
    let rows = |order, on| {
        let (x, y) = sample.laid_out(order, on);
        Rows::new(&x, &y).cluster((0..30_000).map(|row| row % 50).collect::<Vec<u64>>())
    };
    let want = CPU.fit_rows(rows(Order::Rows, None), &options).unwrap();
    engine.set_memory_budget(200_000);
    for (order, on) in [(Order::Rows, None), (Order::Csr, None), (Order::Rows, Some(&engine))] {
        let fit = engine.fit_rows(rows(order, on), &options).unwrap();
        let errors = fit.std_errors().iter().zip(want.std_errors()).map(|(got, want)| relative(*got, want.unwrap()));
        assert!(agreement(&want, &fit).min(worst(errors)) >= 10.0, "{order:?}");
        assert!(engine.gpu().unwrap().memory.held.load(Relaxed) <= 200_000);
    }
    let samples = samples(&[40; 400], 3, false);
    let (whole, groups) = stacked(&samples);
    let (x, y) = whole.laid_out(Order::Rows, None);
    let fits = engine.fit_groups(&Rows::new(&x, &y), &groups, &double()).unwrap();
    [0, 399]
        .into_iter()
        .for_each(|group| Exact::of(&samples[group], true).check(fits[group].as_ref().unwrap(), 10.0, "a group"));

    let wide = Sample::easy(400, 300, false).laid_out(Order::Rows, None);
    assert_eq!(engine.fit(&wide.0, &wide.1, &double()).err(), Some(Error::OutOfMemory));
    let may_leave = Place { gpu: Some(engine.gpu().unwrap().clone()), may_leave: true };
    assert_eq!(Sample::easy(400, 300, false).fit_at(&may_leave).device().kind, crate::DeviceKind::Cpu);
    engine.set_memory_budget(u64::MAX);
    assert!(engine.fit(&wide.0, &wide.1, &double()).is_ok());
}

#[test]
fn no_submission_takes_more_than_its_share_of_work() {
    let (sample, place) = (Sample::easy(3000, 150, false), Place { gpu: Some(DEVICE.clone()), may_leave: false });
    let options = double().covariance(Covariance::Hc2);
    let (want, (x, y)) = (sample.fit(&CPU, &options), sample.laid_out(Order::Rows, Some(&GPU)));
    let mut backend = Backend::new(&place, &options);
    // About a thirtieth of the gram's work, and less than the inverse's.
    backend.stages().submit_work = 2e7;
    let fit = block_on(async {
        ols::fit(&mut backend, &mut Input::new(Rows::new(&x, &y).into(), &options).await?, &options).await
    })
    .unwrap();
    assert!(agreement(&want, &fit) >= 10.0 && relative(fit.std_errors()[9], want.std_errors()[9].unwrap()) < 1e-10);
    assert!((0.5..=1.0).contains(&backend.stages().heaviest_submission()));
    assert!(fit.kernels().iter().any(|run| run.name.starts_with("gram") && run.dispatches >= 60));

    let (a, b) = (
        Sample::easy(40, 200, true).laid_out(Order::Rows, None).0,
        Sample::easy(200, 30, true).laid_out(Order::Csc, None).0,
    );
    let (want, mut backend) = (CPU.multiply(&a, &b, &options).unwrap().matrix, Backend::new(&place, &options));
    backend.stages().submit_work = 2e6;
    let product = block_on(backend.stages().dsmm(&GPU.upload(&a).unwrap(), &GPU.upload(&b).unwrap())).unwrap();
    let got = GPU.download(&product).unwrap().to_vec().unwrap();
    assert!(got.iter().zip(want.to_vec().unwrap()).all(|(got, want)| (got - want).abs() < 1e-3));
    assert!(backend.kernels().iter().any(|run| run.dispatches > 1) && backend.stages().heaviest_submission() <= 1.0);
}

#[test]
fn sixteen_threads_share_one_engine() {
    std::thread::scope(|scope| {
        for thread in 0..16 {
            scope.spawn(move || {
                let sample = Sample::easy(500 + 37 * thread, 1 + thread % 4, thread % 2 == 0);
                let (exact, on) = (Exact::of(&sample, true), Some(&*GPU).filter(|_| thread % 3 == 0));
                let (x, y) = sample.laid_out(if thread % 5 == 0 { Order::Csr } else { Order::Rows }, on);
                (0..10)
                    .for_each(|_| exact.check(&GPU.fit(&x, &y, &double().chunk_rows(200)).unwrap(), 11.0, "a thread"));
            });
        }
    });
}

#[test]
fn a_projection_beyond_any_memory_is_refused_before_a_row_is_read() {
    let (x, y) = Sample::easy(4, 1, false).laid_out(Order::Rows, None);
    for engine in [&*CPU, &*GPU] {
        let mut sums = engine.accumulator(&double()).unwrap();
        sums.push(&Rows::new(&x, &y)).unwrap();
        (0..48).for_each(|_| sums.merge(&sums.clone()).unwrap());
        let endless = Matrix::strided(&[1.0], (1 << 50, 1), (0, 0), 0).unwrap();
        assert!(matches!(sums.solve().unwrap().inverse().project(&endless), Err(Error::HostMemory { what: "C", .. })));
    }
}
