//! The non-blocking handle.

use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use futures_lite::future::{block_on, yield_now};

use super::engines;
use super::engines::GPU;
use super::sample::{Order, Sample};
use crate::engine::workers::Workers;
use crate::{Device, Engine, Error, Matrix, Options};

const LONG: Duration = Duration::from_secs(300);

#[test]
fn a_handle_can_be_awaited_polled_or_waited_for() {
    let sample = Sample::easy(5000, 6, true);
    for (name, engine) in engines::all() {
        let (x, y) = sample.laid_out(Order::Rows, (name != "cpu").then_some(engine));
        let expected = engine.fit(&x, &y, &Options::default()).unwrap();
        let [awaited, mut polled, mut waited] = [(); 3].map(|()| engine.spawn_fit(&x, &y, &Options::default()));
        let from_scalings =
            std::iter::repeat_with(|| thread::sleep(Duration::from_millis(1))).find_map(|()| polled.try_take());
        let on_another_thread = thread::spawn(|| block_on(awaited)).join().unwrap();
        for fit in [on_another_thread, from_scalings.unwrap(), waited.wait(LONG).unwrap()] {
            assert_eq!(fit.unwrap().coefficients(), expected.coefficients());
        }
        assert_eq!(polled.try_take().unwrap().unwrap_err(), Error::Taken);
        let wrong = engine.spawn_fit(&x, &Matrix::vector(vec![1.0f32]), &Options::default());
        assert!(matches!(block_on(wrong), Err(Error::Shape { .. })));
    }
}

#[test]
fn a_timeout_leaves_the_work_running_and_a_drop_stops_it() {
    let workers = Workers::start();
    let (release, gate) = mpsc::channel();
    let mut held = workers.spawn(async move || Ok(gate.recv().unwrap()));
    assert!(held.try_take().is_none() && held.wait(Duration::from_millis(20)).is_none());
    release.send(7).unwrap();
    assert_eq!(held.wait(LONG), Some(Ok(7)));

    let (alive, watch) = mpsc::sync_channel(0);
    let endless = workers.spawn::<()>(async move || {
        alive.send(()).unwrap();
        loop {
            yield_now().await;
        }
    });
    watch.recv().unwrap();
    drop(endless);
    assert_eq!(watch.recv_timeout(LONG), Err(mpsc::RecvTimeoutError::Disconnected));
}

#[test]
fn threads_share_an_engine_while_handles_are_dropped() {
    thread::scope(|scope| {
        for columns in 1..=6 {
            scope.spawn(move || {
                let (x, y) = Sample::easy(3000 + columns, columns, true)
                    .laid_out(Order::Rows, (columns % 2 == 0).then_some(&GPU));
                let options = Options::default().chunk_rows(700);
                let expected = GPU.fit(&x, &y, &options).unwrap();
                for round in 0..8 {
                    let [dropped, kept] = [(); 2].map(|()| GPU.spawn_fit(&x, &y, &options));
                    thread::sleep(Duration::from_micros(300 * round));
                    drop(dropped);
                    assert_eq!(block_on(kept).unwrap().coefficients(), expected.coefficients());
                }
            });
        }
    });
}

#[test]
fn threads_open_engines_at_the_same_time() {
    let sample = Sample::easy(300, 2, true);
    let fit = || sample.fit(&Engine::new(Device::Gpu).unwrap(), &Options::default()).coefficients().to_vec();
    let fits = thread::scope(|scope| [(); 4].map(|()| scope.spawn(fit)).map(|thread| thread.join().unwrap()));
    assert!(fits.iter().all(|each| *each == fits[0]), "{fits:?}");
}

#[test]
fn a_handle_outlives_its_engine_and_frees_its_input() {
    let sample = Sample::easy(2000, 2, false);
    let (engine, values) = (engines::with_limits(wgpu::Limits::default()), Arc::new(sample.x.clone()));
    let handle = engine.spawn_fit(
        &Matrix::row_major(values.clone(), 2000, 2).unwrap(),
        &Matrix::vector(sample.y.clone()),
        &Options::default(),
    );
    drop(engine);
    assert_eq!(block_on(handle).unwrap().n_obs(), 2000);
    assert_eq!(Arc::try_unwrap(values).unwrap(), sample.x);
}
