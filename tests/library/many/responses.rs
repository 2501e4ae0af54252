//! Several responses against exact arithmetic on each, and the passes that they take.

use std::convert::Infallible;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::tests::engines::{CPU, GPU, PORTABLE, all, store};
use crate::tests::exact::{Exact, agreement, worst};
use crate::tests::sample::{Order, Sample, normal};
use crate::tests::study::relative;
use crate::{Covariance, Error, Matrix, Options, Rows, Source};

/// The same X with responses of very different sizes, and all of those as one matrix.
fn responses(base: &Sample, count: usize) -> (Vec<Sample>, Vec<f64>) {
    let each = |response: usize| {
        Sample::new(base.rows(), base.columns, base.as_f32, response as u64, |index, row, random| {
            row.copy_from_slice(base.row(index));
            10f64.powi(response as i32 % 7 * 3 - 9) * (50.0 + row[response % row.len()] + normal(random))
        })
    };
    let samples: Vec<Sample> = (0..count).map(each).collect();
    let y = samples.iter().flat_map(|sample| sample.y.clone()).collect();
    (samples, y)
}

#[test]
fn every_response_gets_its_own_fit() {
    let base = Sample::easy(200, 3, true);
    let (samples, y) = responses(&base, 35);
    for (name, engine) in all() {
        for (order, on) in
            [(Order::Gaps, None), (Order::Csr, None), (Order::Rows, Some(engine).filter(|_| name != "cpu"))]
        {
            let y = Matrix::column_major(store(y.clone(), true, on), 200, 35).unwrap();
            let fits = engine.fit_responses(Rows::new(&base.laid_out(order, on).0, &y), &Options::default()).unwrap();
            assert_eq!((fits.len(), fits[34].summary(0.9).unwrap().response.as_str()), (35, "y35"));
            fits.iter().zip(&samples).for_each(|(fit, sample)| Exact::of(sample, true).check(fit, 10.0, name));
        }
    }
}

#[test]
fn on_the_device_they_share_a_few_dispatches_and_an_odd_one_is_fitted_alone() {
    let base = Sample::easy(16_000, 30, true);
    let (mut samples, mut y) = responses(&base, 21);
    // A constant, and an exact fit.
    (samples[3].y, samples[4].y) = (vec![2.0; 16_000], (0..16_000).map(|row| base.row(row)[7]).collect());
    y.splice(3 * 16_000..5 * 16_000, [&samples[3].y[..], &samples[4].y].concat());
    let weights = Matrix::vector((0..16_000).map(|row| f64::from(row % 4)).collect::<Vec<_>>());
    for (engine, weighted) in [(&*GPU, false), (&*GPU, true), (&*PORTABLE, false)] {
        let dressed = |rows: Rows<'static>| if weighted { rows.weights(&weights) } else { rows };
        let y = Matrix::column_major(store(y.clone(), true, Some(engine)), 16_000, 21).unwrap();
        let rows = dressed(Rows::new(&base.laid_out(Order::Rows, Some(engine)).0, &y));
        let fits = engine.fit_responses(rows, &Options::default()).unwrap();
        assert!(fits[20].kernels().iter().map(|run| run.dispatches).sum::<u64>() <= 10, "{:?}", fits[20].kernels());
        for (fit, sample) in fits.iter().zip(&samples) {
            let (x, y) = sample.laid_out(Order::Rows, None);
            let want = CPU
                .fit_rows(dressed(Rows::new(&x, &y)), &Options::default().precision(crate::Precision::Extended))
                .unwrap();
            assert_eq!((fit.warnings(), fit.n_obs()), (want.warnings(), want.n_obs()));
            assert!(!want.warnings().is_empty() || agreement(&want, fit) >= fit.digits().max(6.0) - 0.3, "{fit}");
        }
    }
}

#[test]
fn they_share_one_pass_and_robust_errors_take_one_each() {
    let base = Sample::easy(300, 2, false);
    let (samples, y) = responses(&base, 3);
    let (x, y) = (base.laid_out(Order::Rows, None).0, Matrix::column_major(y, 300, 3).unwrap());
    let weights = Matrix::vector((0..300).map(|row| f64::from(row % 3 * (row / 100))).collect::<Vec<_>>());
    let chunk = |start: usize| {
        let rows = start..start + 100;
        Ok::<_, Infallible>(Rows::new(&x.part(rows.clone()), &y.part(rows.clone())).weights(&weights.part(rows)))
    };
    for (covariance, passes) in [(Covariance::Classical, 1), (Covariance::Hc1, 4)] {
        let (options, opened) = (Options::default().covariance(covariance), AtomicUsize::new(0));
        let source = Source::replay(|| {
            opened.fetch_add(1, Ordering::Relaxed);
            [0, 100, 200].map(chunk)
        });
        let fits = CPU.fit_responses(source.about_rows(300), &options).unwrap();
        assert_eq!(opened.into_inner(), passes);
        for (fit, sample) in fits.iter().zip(&samples) {
            let want = CPU.fit_rows(Rows::new(&x, &Matrix::vector(&sample.y)).weights(&weights), &options).unwrap();
            assert!(
                worst(fit.std_errors().iter().zip(want.std_errors()).map(|(got, want)| relative(*got, want.unwrap())))
                    >= 13.0
            );
            assert_eq!(fit.summary(0.9).unwrap().n_dropped, 166);
        }
    }
    assert_eq!(CPU.fit_responses(Source::once([0, 100, 200].map(chunk)), &Options::default()).unwrap().len(), 3);
}

#[test]
fn a_bad_response_is_named_and_one_fit_takes_one_response() {
    let (x, y) =
        (Matrix::vector(&[1.0, 2.0, 4.0]), Matrix::row_major(&[1.0, 2.0, 3.0, 4.0, 5.0, f64::NAN], 3, 2).unwrap());
    let error = CPU.fit_responses(Rows::new(&x, &y), &Options::default()).unwrap_err();
    assert_eq!(error, Error::NotFinite { row: 2, column: "y2".to_owned() });
    assert!(matches!(CPU.fit(&x, &y, &Options::default()), Err(Error::Shape { expected: 1, found: 2, .. })));
    assert!(CPU.accumulator(&Options::default()).unwrap().push(&Rows::new(&x, &y)).is_err());
}
