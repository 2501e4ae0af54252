//! Accumulators and sources: merging, saving, passes, and what one pass cannot give.

use std::convert::Infallible;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use futures_lite::future::block_on;

use super::engines::{CPU, GPU, PORTABLE, all};
use super::exact::Exact;
use super::sample::{Order, Sample, normal};
use super::study::{Study, check};
use crate::Covariance::{Classical, Cluster, Hc1};
use crate::{Accumulator, Engine, Error, Matrix, Options, Precision, Rows, Source, Warning};

fn pushed(engine: &Engine, chunks: &[Rows], options: &Options) -> Accumulator {
    let mut accumulator = engine.accumulator(options).unwrap();
    chunks.iter().for_each(|chunk| accumulator.push(chunk).unwrap());
    accumulator
}

#[test]
fn chunks_of_any_size_and_units_merge_without_losing_digits() {
    // Timestamps in order, a tiny column that is zero until the end, and a huge one that jumps.
    let sample = Sample::new(150, 3, false, 8, |index, row, random| {
        let late = if index < 140 { 0.0 } else { normal(random) };
        let jump = if index < 70 { 1e-9 * normal(random) } else { 5.0 + normal(random) };
        row.copy_from_slice(&[1.7e9 + 60.0 * index as f64, 1e-150 * late, 1e150 * jump]);
        1e6 + 0.01 * index as f64 + late + jump + normal(random)
    });
    for intercept in [true, false] {
        let (exact, options) = (Exact::of(&sample, intercept), Options::default().intercept(intercept));
        for (name, engine) in all() {
            for size in [1, 7, 149] {
                let fit = pushed(engine, &Study::from(sample.clone()).chunks(size), &options).solve().unwrap();
                let least = if name != "portable" {
                    14.0
                } else if intercept {
                    9.0
                } else {
                    0.0
                };
                exact.check(&fit, least, &format!("{name}, chunks of {size}, intercept {intercept}"));
            }
        }
    }
}

#[test]
fn constant_and_collinear_columns_are_still_found() {
    let sample = Sample::new(200, 4, false, 1, |index, row, random| {
        row.copy_from_slice(&[0.1, f64::from(index < 90), f64::from(index >= 90), normal(random)]);
        3.0 + 2.0 * row[1] - row[3]
    });
    for (name, engine) in all() {
        let fit = pushed(engine, &Study::from(sample.clone()).chunks(30), &Options::default()).solve().unwrap();
        assert_eq!(fit.aliased(), [0, 2], "{name}");
        assert!(name == "portable" || fit.warnings().contains(&Warning::ExactFit), "{name}: {:?}", fit.warnings());
    }
}

#[test]
fn accumulators_are_solved_midway_saved_and_merged_across_engines() {
    let study = Study::panel(400, false).weighted();
    let (chunks, options) = (study.chunks(50), Options::default().names(["year", "treated", "größe"]));
    let mut total = pushed(&CPU, &chunks[..2], &options);
    let head = Study {
        sample: Sample { x: study.sample.x[..300].to_vec(), y: study.sample.y[..100].to_vec(), ..study.sample },
        ..study.clone()
    };
    check(&total.solve().unwrap(), &head.textbook(true, Classical), 14.0, "midway");

    let saved = pushed(&GPU, &chunks[2..6], &options).to_bytes();
    let mut restored = CPU.restore(&saved, &Options::default().intercept(false)).unwrap();
    assert_eq!(restored.to_bytes(), saved);
    restored.push(&chunks[6]).unwrap();
    total.merge(&restored).unwrap();
    total
        .merge(&CPU.restore(&CPU.accumulator(&options).unwrap().to_bytes(), &options.clone().intercept(false)).unwrap())
        .unwrap();
    let mut coarse = total.clone();
    total.push(&study.part(350..400, Order::Gaps, None)).unwrap();
    let (fit, want) = (total.solve().unwrap(), study.textbook(true, Classical));
    check(&fit, &want, 14.0, "merged");
    assert_eq!((total.n_obs(), fit.terms()[3].name.as_str(), fit.precision()), (356, "größe", Precision::Extended));

    coarse.merge(&pushed(&PORTABLE, &chunks[7..], &options)).unwrap();
    check(&coarse.solve().unwrap(), &want, 9.0, "merged with two f32");
    assert_eq!(coarse.solve().unwrap().precision(), Precision::Double);
}

#[test]
fn a_refused_chunk_or_merge_changes_nothing() {
    let chunks = Study::panel(40, false).chunks(20);
    let mut accumulator = pushed(&CPU, &chunks, &Options::default().names(["a", "b", "c"]));
    let before = accumulator.to_bytes();
    let row = |values: &[f64]| {
        Rows::new(&Matrix::row_major(values.to_vec(), 1, values.len()).unwrap(), &Matrix::vector(&[1.0]))
    };
    for (rows, cause) in [
        (row(&[1.0, f64::NAN, 3.0]), "b is NaN"),
        (row(&[1.0, 2.0]), "number of names"),
        (row(&[1.0; 3]).weights(&Matrix::vector(&[1.0])), "weights"),
        (row(&[1.0; 3]).cluster(vec![1]), "only once"),
        (Study::panel(5, true).whole(None), "number types"),
    ] {
        assert!(accumulator.push(&rows).unwrap_err().to_string().contains(cause), "{cause}");
    }
    for (options, what) in [
        (Options::default().intercept(false), "intercept"),
        (Options::default().names(["c", "b", "a"]), "columns' names"),
    ] {
        assert_eq!(accumulator.merge(&pushed(&CPU, &chunks, &options)), Err(Error::Mismatch { what }));
    }
    assert_eq!(accumulator.to_bytes(), before);
    assert!(matches!(pushed(&CPU, &[], &Options::default()).solve(), Err(Error::NoRows { .. })));
    assert!(matches!(
        pushed(&CPU, &[row(&[1.0; 3])], &Options::default()).solve(),
        Err(Error::TooFewRows { rows: 1, terms: 4 })
    ));

    for at in 0..before.len() {
        let mut damaged = before.clone();
        damaged[at] ^= 0x10;
        for bytes in [&damaged[..], &before[..at]] {
            assert!(matches!(CPU.restore(bytes, &Options::default()), Err(Error::Stored { .. })), "byte {at}");
        }
    }
}

#[test]
fn one_pass_refuses_robust_errors_before_reading() {
    let (options, study) = (Options::default().covariance(Hc1), Study::panel(90, false));
    let unread = std::iter::from_fn(|| -> Option<Result<Rows, Infallible>> { panic!("it was read") });
    assert!(matches!(CPU.fit_rows(Source::once(unread), &options), Err(Error::OnePass { .. })));
    assert!(matches!(CPU.accumulator(&options), Err(Error::OnePass { .. })));
    let once = Source::once(study.chunks(40).into_iter().map(Ok::<_, Infallible>));
    let fit = block_on(GPU.spawn_fit_rows(once, &Options::default())).unwrap();
    check(&fit, &study.textbook(true, Classical), 14.0, "once");
}

#[test]
fn a_source_is_read_no_more_often_than_needed() {
    let passes = |sample: Sample, options: &Options| {
        let (chunks, opened) = (Study::from(sample).chunks(1000), AtomicUsize::new(0));
        let open = || {
            opened.fetch_add(1, Relaxed);
            chunks.iter().cloned().map(Ok::<_, Infallible>)
        };
        let fit = CPU.fit_rows(Source::replay(open), options).unwrap();
        assert_eq!(fit.warnings(), []);
        (opened.into_inner(), fit.precision())
    };
    assert_eq!(passes(Sample::easy(5000, 4, false), &Options::default()), (1, Precision::Double));
    assert_eq!(passes(Sample::easy(5000, 4, false), &Options::default().covariance(Hc1)), (2, Precision::Double));
    let nearly_collinear = Sample::new(5000, 2, false, 3, |_, row, random| {
        row[0] = normal(random);
        row[1] = row[0] + 1e-7 * normal(random);
        normal(random)
    });
    assert_eq!(passes(nearly_collinear, &Options::default()).1, Precision::Extended);
}

#[test]
fn a_source_that_fails_or_changes_is_reported() {
    let mut study = Study::panel(90, false).clustered(1);
    let options = Options::default().covariance(Cluster).precision(Precision::Double);
    let chunks = study.chunks(30);
    let failing = Source::replay(|| [Ok(chunks[0].clone()), Err("the disk is gone")]);
    assert_eq!(CPU.fit_rows(failing, &options).unwrap_err(), Error::Source { message: "the disk is gone".to_owned() });
    study.clusters[0][80] = 5;
    for second in [chunks[..2].to_vec(), study.chunks(30)] {
        let mut passes = vec![second, chunks.clone()];
        let changing = Source::replay(|| passes.pop().unwrap().into_iter().map(Ok::<_, Infallible>));
        assert_eq!(CPU.fit_rows(changing, &options).unwrap_err(), Error::SourceChanged);
    }
    let weighted = |weight: f64| Study { weights: Some(vec![weight; 90]), ..Study::panel(90, false) }.chunks(30);
    let mut passes = vec![weighted(0.0), weighted(1.0)];
    let fading = Source::replay(|| passes.pop().unwrap().into_iter().map(Ok::<_, Infallible>));
    assert_eq!(CPU.fit_rows(fading, &Options::default().covariance(Hc1)).unwrap_err(), Error::SourceChanged);
    study.sample.y[77] = f64::NAN;
    assert_eq!(
        CPU.fit_rows(study.replayed(30), &options).unwrap_err(),
        Error::NotFinite { row: 77, column: "y".to_owned() }
    );
}

#[test]
fn too_few_rows_are_refused_before_anything_is_summed() {
    let engine = super::engines::with_limits(wgpu::Limits::default());
    // Any sum on the device would end in `OutOfMemory`.
    engine.set_memory_budget(0);
    let study = Study::from(Sample::easy(30, 50, false));
    let once = Source::once(study.chunks(7).into_iter().map(Ok::<_, Error>));
    for source in [study.replayed(7), once] {
        let refusal = engine.fit_rows(source, &Options::default()).unwrap_err();
        assert_eq!(refusal, Error::TooFewRows { rows: 30, terms: 51 });
    }
}
