//! A Vulkan driver that drops a submission, loses its device or refuses a pipeline. A GPU that was asked for gives an
//! error that names the cause, and `auto` gives the CPU's answer with a note.

#![cfg(all(target_os = "linux", target_env = "gnu", target_pointer_width = "64"))]

mod calls;
mod shim;

use calls::{Answer, Call, Data, FROM_HOST, ON_DEVICE};
use olsgpu::{Device, Engine, Error, Matrix, Options, Precision, Result};
use shim::{Fault, in_own_process, with_fault};

/// Enough for `auto` to prefer an open GPU to one core.
const MANY_ROWS: usize = 80_000;

fn opened(device: Device) -> Engine {
    let engine = Engine::new(device).unwrap();
    assert!(engine.wgpu().is_some());
    engine
}

fn on_cpu((_, call): &Call, data: &Data) -> Answer {
    call(&Engine::new(Device::Cpu).unwrap(), data).unwrap()
}

fn assert_fails(found: Result<Answer>, cause: &str, label: &str) {
    let error = found.err().unwrap_or_else(|| panic!("{label}: the fault went unnoticed"));
    assert!(matches!(&error, Error::Device { message, .. } if message.contains(cause)), "{label}: {error}");
}

fn assert_recovers(found: Result<Answer>, want: &Answer, cause: &str, label: &str) {
    let found = found.unwrap_or_else(|error| panic!("{label}: {error}"));
    assert!(found.agrees_with(want), "{label}: the answer is wrong");
    assert!(
        found.notes.as_ref().is_none_or(|notes| notes.iter().any(|note| note.contains(cause))),
        "{label}: {:?}",
        found.notes
    );
}

#[test]
fn every_dropped_submission_is_an_error() {
    in_own_process(|| {
        let (engine, data, earlier) = (opened(Device::Gpu), Data::new(400, 1), Data::new(400, 2));
        for (name, call) in FROM_HOST.iter().chain(ON_DEVICE) {
            let want = call(&engine, &data).unwrap();
            let count = with_fault(Fault::Drop, 0, || call(&engine, &data)).1;
            assert!(count > 1, "{name}");
            for position in 1..=count {
                // That leaves plausible answers in the buffers.
                call(&engine, &earlier).unwrap();
                let found = with_fault(Fault::Drop, position, || call(&engine, &data)).0;
                assert_fails(found, "dropped", &format!("{name}, submission {position} of {count}"));
            }
            assert!(call(&engine, &data).unwrap().agrees_with(&want), "{name}, afterwards");
        }
    });
}

#[test]
fn auto_redoes_every_dropped_submission_on_the_cpu() {
    in_own_process(|| {
        let (engine, data) = (opened(Device::Auto), Data::new(MANY_ROWS, 1));
        for entry @ (name, call) in FROM_HOST {
            let want = on_cpu(entry, &data);
            assert!(call(&engine, &data).unwrap().notes.is_none_or(|notes| notes.is_empty()));
            let count = with_fault(Fault::Drop, 0, || call(&engine, &data)).1;
            assert!(count > 1, "{name} stayed on the CPU");
            for position in 1..=count {
                let found = with_fault(Fault::Drop, position, || call(&engine, &data)).0;
                assert_recovers(found, &want, "dropped", &format!("{name}, submission {position} of {count}"));
            }
        }
    });
}

#[test]
fn a_drop_during_a_self_test_is_not_taken_for_a_missing_precision() {
    in_own_process(|| {
        let (engine, data, (_, call)) = (opened(Device::Gpu), Data::new(400, 1), FROM_HOST[0]);
        assert_fails(with_fault(Fault::Drop, 1, || call(&engine, &data)).0, "dropped", "the first submission");
        assert!(call(&engine, &data).unwrap().agrees_with(&on_cpu(&FROM_HOST[0], &data)));
    });
}

#[test]
fn threads_that_share_a_device_get_their_own_answers_or_an_error() {
    in_own_process(|| {
        let (engine, calls) = (&opened(Device::Gpu), [FROM_HOST[1], FROM_HOST[6], ON_DEVICE[0], FROM_HOST[9]]);
        let data = [1, 2, 3, 4].map(|seed| Data::new(400, seed));
        let all = || {
            std::thread::scope(|scope| {
                let threads: Vec<_> =
                    calls.iter().zip(&data).map(|((_, call), data)| scope.spawn(move || call(engine, data))).collect();
                threads.into_iter().map(|thread| thread.join().unwrap()).collect::<Vec<_>>()
            })
        };
        let want: Vec<Answer> = calls.iter().zip(&data).map(|(call, data)| on_cpu(call, data)).collect();
        all();
        for position in 1..=with_fault(Fault::Drop, 0, all).1 {
            let found = with_fault(Fault::Drop, position, all).0;
            assert!(found.iter().any(Result::is_err), "submission {position} went unnoticed");
            for (found, want) in found.into_iter().zip(&want) {
                match found {
                    Ok(found) => assert!(found.agrees_with(want), "submission {position}"),
                    failure => assert_fails(failure, "dropped", &format!("submission {position}")),
                }
            }
        }
    });
}

const LOSSES: [(Fault, i64, &str); 6] = [
    (Fault::LoseAfter, 1, "lost"),
    (Fault::LoseAfter, 3, "lost"),
    (Fault::LoseAt, 2, "lost"),
    (Fault::LoseAt, 4, "lost"),
    (Fault::Pipeline, 1, "compile the pipeline self_test"),
    (Fault::Pipeline, 2, "compile the pipeline"),
];

#[test]
fn a_lost_device_is_an_error_for_that_work_and_all_later() {
    in_own_process(|| {
        let data = Data::new(400, 1);
        for ((fault, position, cause), (name, call)) in LOSSES.into_iter().zip(FROM_HOST.iter().step_by(2)) {
            let engine = opened(Device::Gpu);
            with_fault(fault, position, || {
                assert_fails(call(&engine, &data), cause, &format!("{name}, {fault:?} {position}"));
                engine.set_memory_budget(1 << 30);
                FROM_HOST
                    .iter()
                    .chain(ON_DEVICE)
                    .for_each(|(name, call)| assert_fails(call(&engine, &data), cause, name));
                drop(engine);
            });
        }
    });
}

#[test]
fn auto_leaves_a_lost_device_and_does_not_go_back() {
    in_own_process(|| {
        let data = Data::new(MANY_ROWS, 1);
        let want: Vec<Answer> = FROM_HOST.iter().map(|call| on_cpu(call, &data)).collect();
        for (first, (fault, position, cause)) in (0..FROM_HOST.len()).zip(LOSSES.into_iter().cycle()) {
            let engine = opened(Device::Auto);
            let check = |index: usize| {
                let (name, call) = FROM_HOST[index];
                assert_recovers(call(&engine, &data), &want[index], cause, &format!("{name}, {fault:?} {position}"));
            };
            assert!(with_fault(fault, position, || check(first)).1 >= position);
            assert_eq!(with_fault(Fault::Drop, 0, || check((first + 1) % FROM_HOST.len())).1, 0);
        }
    });
}

#[test]
fn a_warm_fit_of_resident_rows_is_one_submission() {
    in_own_process(|| {
        let (engine, options) = (opened(Device::Gpu), Options::default().precision(Precision::Single));
        let column = |value: fn(usize) -> usize| {
            engine.upload(&Matrix::vector((0..200).map(|row| value(row) as f32).collect::<Vec<_>>())).unwrap()
        };
        let (x, y) = (column(|row| row / 2), column(|row| row / 2 + 60 * (row % 2)));
        let slope = || engine.fit(&x, &y, &options).unwrap().coefficients()[1];
        assert!((slope() - 1.0).abs() < 1e-4);
        assert_eq!(with_fault(Fault::Drop, 0, slope).1, 1);
    });
}
