//! Sparse fits against dense fits of the same numbers, and against exact arithmetic.

use std::convert::Infallible;

use proptest::prelude::*;

use crate::Covariance::{Classical, Cluster, Hac, Hc0, Hc1, Hc2, Hc3};
use crate::tests::engines::{CPU, GPU, all};
use crate::tests::exact::{Exact, agreement, worst};
use crate::tests::sample::{Order, Sample, compress, normal};
use crate::tests::study::{Study, relative};
use crate::{Covariance, Error, Matrix, Options, Precision, Source, Warning};

/// A timestamp, a column with a few zeros, a factor whose levels come in runs, and scattered values in odd units.
fn mixed(rows: usize, levels: usize, as_f32: bool, seed: u64) -> Sample {
    Sample::new(rows, levels + 5, as_f32, seed, |index, row, random| {
        row[0] = if as_f32 { 2e3 } else { 1.7e9 } + 60.0 * random.f64();
        row[1] = if random.u8(..8) == 0 { 0.0 } else { 5.0 + normal(random) };
        for (value, unit) in row[2..5].iter_mut().zip([1e-9, 1.0, 1e12]) {
            *value = if random.u8(..4) == 0 { unit * (1.0 + normal(random)) } else { 0.0 };
        }
        let level = index * (levels + 1) / rows;
        row.get_mut(5 + level).into_iter().for_each(|dummy| *dummy = 1.0);
        0.1 * row[0] - row[1] + 1e9 * row[2] + level as f64 + normal(random) * (1.0 + row[3].abs())
    })
}

fn kinds() -> impl Strategy<Value = (Covariance, usize)> {
    let robust = [Classical, Hc0, Hc1, Hc2, Hc3, Hac { lags: Some(4) }].map(|kind| (kind, 0));
    prop::sample::select([&robust[..], &[(Cluster, 1), (Cluster, 2)]].concat())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: prop::test_runner::RngSeed::Fixed(6), failure_persistence: None, ..Default::default() })]

    #[test]
    fn sparse_and_dense_fits_agree(
        (rows, levels, seed) in (200..500usize, 0..9usize, any::<u64>()),
        (kind, dimensions) in kinds(),
        [weighted, intercept, as_f32, by_rows, streamed, resident] in any::<[bool; 6]>(),
    ) {
        let mut sample = mixed(rows, levels, as_f32, seed);
        // Without an intercept, a timestamp beside a factor is beyond two f32.
        if !intercept {
            sample = sample.without(&[0]);
        }
        let study = Study::from(sample).clustered(dimensions);
        let study = if weighted { study.weighted() } else { study };
        let options = Options::default().covariance(kind).intercept(intercept);
        let want = CPU.fit_rows(study.whole(None), &options).unwrap();
        for (name, engine) in all() {
            let (order, on) = (if by_rows { Order::Csr } else { Order::Csc }, Some(engine).filter(|_| resident && name == "gpu"));
            let size = if streamed { 70 } else { rows };
            let chunks: Vec<_> = (0..rows).step_by(size).map(|start| study.part(start..rows.min(start + size), order, on)).collect();
            let source = if streamed { Source::replay(|| chunks.clone().into_iter().map(Ok::<_, Infallible>)) } else { chunks[0].clone().into() };
            let fit = engine.fit_rows(source, &options.clone().chunk_rows(150)).unwrap();
            let errors = fit.std_errors().iter().zip(want.std_errors()).filter(|(got, want)| got != want);
            let others = [relative(fit.sigma(), want.sigma().unwrap()), relative(fit.r_squared(), want.r_squared().unwrap())];
            let (of_estimates, of_rest) = (agreement(&want, &fit), worst(errors.map(|(got, want)| relative(*got, want.unwrap())).chain(others)));
            let least = if name == "portable" { 8.0 } else { 10.0 };
            prop_assert!(of_estimates >= least && of_rest >= least, "{name}: {of_estimates:.1} and {of_rest:.1} digits\n{fit}\n{want}");
            prop_assert!(fit.digits() <= of_estimates + 1.0, "{name} claims {} digits and has {of_estimates:.1}", fit.digits());
            prop_assert!(fit.n_obs() == want.n_obs() && fit.kernels().iter().all(|run| !run.name.starts_with("gram")));
        }
    }

    #[test]
    fn the_digits_are_honest_in_every_precision(
        (seed, log_condition, log_noise) in (any::<u64>(), 0..=12, -12..=0),
        precision in prop::sample::select(vec![Precision::Auto, Precision::Single, Precision::Double, Precision::Extended]),
        two_valued in any::<bool>(),
    ) {
        let sample = Sample::new(600, 6, false, seed, |_, row, random| {
            row.fill_with(|| if random.u8(..3) > 0 { 0.0 } else if two_valued { 0.1 } else { normal(random).exp() });
            row[5] = row[4] + row[3] + row[5] * 0.1f64.powi(log_condition);
            3.0 + row.iter().sum::<f64>() + normal(random) * 10f64.powi(log_noise)
        });
        let (exact, (x, y)) = (Exact::of(&sample, true), sample.laid_out(Order::Csr, None));
        for (name, engine) in all() {
            let fit = engine.fit(&x, &y, &Options::default().precision(precision)).unwrap();
            if fit.aliased().is_empty() {
                let has_aim = precision == Precision::Auto && fit.warnings().is_empty();
                let digits = exact.digits(&fit);
 prop_assert!(fit.digits() <= digits + 1.0 && (digits >= 9.0 || !has_aim), "{name} has {digits:.1} digits:\n{fit}");
            } else {
                let is_flagged = fit.warnings().iter().any(|warning| matches!(warning, Warning::MaybeNotAliased { .. }));
                prop_assert!(is_flagged && fit.precision() != Precision::Extended, "{name}: {fit}");
            }
        }
    }
}

#[test]
fn the_stages_and_the_values_by_row_match_the_dense_ones() {
    let sample = mixed(203, 6, false, 1).without(&[0]);
    let ((dense, y), (x, _)) = (sample.laid_out(Order::Rows, None), sample.laid_out(Order::Csc, None));
    let options = Options::default().chunk_rows(90);
    let results = |engine: &crate::Engine, x: &Matrix, fitted_to: &Matrix| {
        let (a, fit) = (engine.gram(x, &options).unwrap(), engine.fit(fitted_to, &y, &options).unwrap());
        let (b, predicted) =
            (a.invert().unwrap(), engine.predict(&fit.model().unwrap(), x, &Options::default()).unwrap());
        let c = b.project(x).unwrap();
        let rows = [b.leverage(x).unwrap().values, fit.residuals(x, &y).unwrap().residuals, predicted.fitted];
        let errors = predicted.std_errors.into_iter().flatten().collect();
        [
            &[a.to_vec().unwrap(), b.to_vec().unwrap(), c.to_vec().unwrap(), c.apply(&y).unwrap().values, errors],
            &rows[..],
        ]
        .concat()
    };
    let want = results(&CPU, &dense, &dense);
    for ((name, engine), fitted_to) in all().into_iter().flat_map(|engine| [(engine, &x), (engine, &dense)]) {
        for (which, (got, want)) in results(engine, &x, fitted_to).iter().zip(&want).enumerate() {
            let digits = worst(
                got.iter().zip(want).filter(|(got, want)| got != want).map(|(got, want)| (got / want - 1.0).abs()),
            );
            assert!(
                got.len() == want.len() && digits >= if name == "portable" { 7.0 } else { 12.0 },
                "{name}, {which}: {digits:.1}"
            );
        }
    }
    let c = GPU.gram(&x, &options).unwrap().invert().unwrap().project(&x).unwrap();
    assert!(c.kernels().iter().any(|run| run.name.starts_with("sparse_dsmm")));
}

#[test]
fn a_dummy_trap_and_an_empty_column_are_named_without_doubt() {
    let rows = 300_000;
    let entries: Vec<_> = (0..rows).map(|row| (row, 1 + row % 7, 1.0)).collect();
    let y: Vec<f64> = (0..rows).map(|row| (row % 7) as f64 + if row % 2 == 0 { 0.5 } else { -0.5 }).collect();
    for (name, engine) in [("cpu", &*CPU), ("gpu", &*GPU)] {
        let fit =
            engine.fit(&compress((rows, 8), &entries, true, false), &Matrix::vector(&y), &Options::default()).unwrap();
        assert_eq!(fit.warnings(), [Warning::Aliased { names: vec!["x1".into(), "x8".into()] }], "{name}");
        assert!((fit.coefficients()[0] - 6.0).abs() < 1e-4 && (fit.coefficients()[2] + 6.0).abs() < 1e-4, "{name}");
    }
}

#[test]
fn duplicates_are_summed_and_the_bits_do_not_depend_on_the_chunks() {
    let sample = mixed(300, 4, false, 3);
    let ((x, y), options) = (sample.laid_out(Order::Csr, None), Options::default().precision(Precision::Double));
    let halves = sample.x.iter().enumerate().rev().map(|(at, value)| (at / 9, at % 9, value / 2.0));
    let untidy = compress((300, 9), &halves.clone().chain(halves).collect::<Vec<_>>(), false, false);
    for (name, engine) in all() {
        let want = engine.fit(&x, &y, &options).unwrap();
        for fit in [engine.fit(&untidy, &y, &options), engine.fit(&x, &y, &options.clone().chunk_rows(17))] {
            assert_eq!(fit.unwrap().terms(), want.terms(), "{name}");
        }
    }
}

#[test]
fn sparse_chunks_accumulate_and_are_saved() {
    let (study, options) = (Study::from(mixed(400, 5, false, 4)), Options::default());
    let mut sums = GPU.accumulator(&options).unwrap();
    sums.push(&study.part(0..150, Order::Csr, None)).unwrap();
    let mut sums = CPU.restore(&sums.to_bytes(), &options).unwrap();
    assert!(matches!(sums.push(&study.part(150..400, Order::Rows, None)), Err(Error::Mismatch { .. })));
    sums.push(&study.part(150..400, Order::Csc, None)).unwrap();
    Exact::of(&study.sample, true).check(&sums.solve().unwrap(), 13.0, "accumulated");
}

#[test]
fn bad_values_and_sparse_responses_are_refused() {
    let y = Matrix::vector(&[1.0, 2.0, 4.0]);
    for (name, engine) in all() {
        let fit = |entries: &[_]| {
            engine.fit(&compress((3, 2), entries, false, false), &y, &Options::default().intercept(false))
        };
        for bad in [f64::NAN, f64::INFINITY] {
            let error = fit(&[(0, 0, 1.0), (2, 1, bad)]).unwrap_err();
            assert_eq!(error, Error::NotFinite { row: 2, column: "x2".to_owned() }, "{name}");
        }
        assert_eq!(fit(&[]).unwrap_err(), Error::NothingToEstimate, "{name}");
        let column = compress((3, 1), &[(0, 0, 1.0)], true, false);
        assert!(matches!(engine.fit(&y, &column, &Options::default()), Err(Error::Sparse { .. })));
    }
}
