//! Tuning, profiling, and the files kept between runs.

use std::fs;
use std::path::Path;
use std::time::Duration;

use super::engines::{DEVICE, GPU, PORTABLE};
use super::exact::Exact;
use super::sample::Sample;
use crate::device::Gpu;
use crate::device::kernel::{Tuning, fingerprint};
use crate::{Engine, Error, Fit, Options, Precision, Timing, Variant};

fn engine(folder: &Path) -> Engine {
    Engine::on(Gpu::with_cache(DEVICE.device.clone(), DEVICE.queue.clone(), Some(folder.to_owned())))
}

/// A checked fit whose first kernel is the gram for k = 4.
fn fit(engine: &Engine, precision: Precision) -> Fit {
    let sample = Sample::easy(300, 4, true);
    let fit = sample.fit(engine, &Options::default().precision(precision));
    Exact::of(&sample, true).check(&fit, 4.5, "tuned");
    fit
}

#[test]
fn the_winner_is_the_fastest_with_a_right_answer() {
    let timing = |name, micros: Option<u64>| Timing {
        variant: Variant::named(name).unwrap(),
        columns: 4,
        time: micros.map(Duration::from_micros).ok_or(Error::OutOfMemory),
        chosen: false,
    };
    let timings = [
        timing("gram_registers_f32_k4_w64", None),
        timing("gram_registers_f32_k4_w128", Some(300)),
        timing("gram_registers_f32_k4_w256", Some(200)),
        timing("gram_registers_f32_k8_w64", Some(505)),
        timing("gram_registers_f32_k8_w128", Some(500)),
    ];
    let winners: Vec<_> = crate::engine::tune::winners(&timings).into_iter().map(Variant::name).collect();
    assert_eq!(winners, ["gram_registers_f32_k4_w256", "gram_registers_f32_k8_w64"]);
}

#[test]
fn tuning_checks_each_kind_of_kernel_and_later_engines_follow_it() {
    let folder = tempfile::tempdir().unwrap();
    let wanted = |variant: &Variant| variant.k_bucket() == 4 && variant.input() == crate::Number::F32;
    let timings = engine(folder.path()).tune_among(wanted).unwrap();
    assert!(timings.len() >= 7 && timings.iter().all(|timing| timing.time.is_ok()), "{timings:?}");
    let chosen = timings.iter().find(|timing| timing.chosen && timing.variant.name().starts_with("gram")).unwrap();
    let later = engine(folder.path());
    assert!(later.gpu().unwrap().tuning().prefers(chosen.variant));
    assert_eq!(fit(&later, Precision::Single).kernels()[0].name, chosen.variant.name());
}

#[test]
fn the_sparse_kernels_are_swept_too() {
    let wanted = |variant: &Variant| variant.name().starts_with("sparse") && variant.input() == crate::Number::F32;
    let timings = GPU.time_variants(0, wanted).unwrap();
    assert!(timings.iter().all(|timing| timing.time.is_ok()), "{timings:?}");
    for kernel in ["gram", "dsmm", "sort", "merge"] {
        assert!(timings.iter().any(|timing| timing.chosen && timing.variant.name().contains(kernel)), "{kernel}");
    }
}

#[test]
fn the_kernels_for_groups_are_swept_too() {
    let timings = GPU.time_variants(0, |variant| variant.name().starts_with("group")).unwrap();
    assert!(timings.len() == 2 && timings.iter().all(|timing| timing.time.is_ok()), "{timings:?}");
}

#[test]
fn kept_files_are_followed_unless_they_are_damaged() {
    let folder = tempfile::tempdir().unwrap();
    let tuning = Tuning { winners: vec![Variant::named("gram_registers_f32_k4_w256").unwrap()], paired: true };
    engine(folder.path()).gpu().unwrap().set_tuning(tuning.clone()).unwrap();
    let names = || {
        let engine = engine(folder.path());
        [Precision::Single, Precision::Double].map(|precision| fit(&engine, precision).kernels()[0].name)
    };
    assert_eq!(names(), ["gram_registers_f32_k4_w256", "gram_tiles_f32_to_f32x2_k8_w64"]);

    let defaults = [Precision::Single, Precision::Double].map(|precision| fit(&GPU, precision).kernels()[0].name);
    let files: Vec<_> = fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert_eq!(files.len(), 1 + usize::from(DEVICE.device.features().contains(wgpu::Features::PIPELINE_CACHE)));
    for file in &files {
        let mut bytes = fs::read(file).unwrap();
        *bytes.last_mut().unwrap() ^= 1;
        fs::write(file, bytes).unwrap();
    }
    assert_eq!(names(), defaults);

    // Whole files, but from other shaders and another driver.
    let stale =
        b"gram_registers_f32_k4_w7\nnot a pipeline cache, but long enough for the header of one to be read from it";
    files.iter().for_each(|file| fs::write(file, [&fingerprint(stale).to_le_bytes()[..], stale].concat()).unwrap());
    assert_eq!(names(), defaults);

    // A file where the folder should be: nothing can be written.
    let blocked = engine(&files[0]);
    assert!(blocked.gpu().unwrap().set_tuning(tuning).is_err());
    assert_eq!(fit(&blocked, Precision::Single).kernels()[0].name, "gram_registers_f32_k4_w256");
}

#[test]
fn a_profile_times_every_kernel_with_or_without_timestamps() {
    for engine in [&GPU, &PORTABLE] {
        for profile in [true, false] {
            let fit = Sample::easy(300, 4, true).fit(engine, &Options::default().profile(profile).chunk_rows(100));
            assert!(fit.kernels().len() >= 3 && fit.kernels().iter().all(|run| run.time.is_some() == profile));
        }
    }
}
