//! Fits that refine in their first pass, from the coefficients of a sample.

use fastrand::Rng;

use super::engines::{CPU, DEVICE, GPU};
use super::exact::{agreement, worst};
use super::policy::dispatches;
use super::sample::{ORDERS, Order, Sample, normal};
use crate::backend::{Backend, Place};
use crate::estimate::ols::fit;
use crate::solve::input::Input;
use crate::{Covariance, Error, Fit, Options, Precision, Result, Rows};

const COLUMNS: usize = 26;
const ROWS: usize = 40_000;
/// It takes every 37th row.
const GUIDE_ROWS: usize = 1_000;
const UNGUIDED: usize = ROWS;

fn resident(sample: &Sample, order: Order, options: &Options, guide_rows: usize) -> Result<Fit> {
    let ((x, y), place) = (sample.laid_out(order, Some(&GPU)), Place { gpu: Some(DEVICE.clone()), may_leave: false });
    let mut backend = Backend::new(&place, options);
    backend.stages().guide_rows = guide_rows;
    futures_lite::future::block_on(async {
        fit(&mut backend, &mut Input::new(Rows::new(&x, &y).into(), options).await?, options).await
    })
}

type Change = fn(usize, &mut [f64], &mut Rng);

/// Half of the slopes are zero. `change` may alter a row first.
fn sample(seed: u64, noise: f64, change: Change) -> Sample {
    Sample::new(ROWS, COLUMNS, false, seed, |index, row, random| {
        let common = 0.3 * normal(random);
        row.fill_with(|| 2.0 + common + normal(random));
        change(index, row, random);
        row.iter().step_by(2).sum::<f64>() + noise * normal(random)
    })
}

/// Noise just small enough that a fit without a guide takes a second pass.
fn close(options: &Options) -> f64 {
    let fit = |noise| resident(&sample(0, noise, |_, _, _| {}), Order::Rows, options, UNGUIDED).unwrap();
    (0..30).map(|step| 0.3 * 0.75f64.powi(step)).find(|&noise| dispatches(&fit(noise), "project") > 0).unwrap()
}

/// Checks the digits that the fit claims against the CPU's widest fit.
fn check(sample: &Sample, fit: &Fit, options: &Options) {
    let want = sample.fit(&CPU, &options.clone().precision(Precision::Extended));
    assert!((10.0..=agreement(fit, &want)).contains(&fit.digits()), "{} of {}", fit.digits(), agreement(fit, &want));
    let errors =
        fit.terms().into_iter().zip(want.terms()).map(|(a, b)| a.std_error.unwrap() / b.std_error.unwrap() - 1.0);
    assert!(worst(errors.map(f64::abs)) >= fit.std_error_digits().unwrap());
    assert!((fit.r_squared().unwrap() - want.r_squared().unwrap()).abs() < 1e-13);
    assert_eq!(fit.warnings(), want.warnings());
}

#[test]
fn a_guide_saves_the_second_pass() {
    let plain = Options::default();
    let ways = [plain.clone(), plain.clone().chunk_rows(9_000), plain.clone().intercept(false)];
    for (order, options) in ORDERS.into_iter().zip(ways) {
        let sample = sample(0, close(&options), |_, _, _| {});
        let guided = resident(&sample, order, &options, GUIDE_ROWS).unwrap();
        assert_eq!((dispatches(&guided, "invert"), dispatches(&guided, "project")), (2, 0), "{order:?}");
        check(&sample, &guided, &options);
    }
}

#[test]
fn a_sample_that_misleads_costs_no_digits() {
    let changes: [Change; 5] = [
        // A dummy that the sample never meets.
        |index, row, _| row[4] = f64::from(index % 37 == 5),
        // Columns that are the same, or nearly so, only in the sample.
        |index, row, _| row[6] = if index % 37 == 0 { row[1] } else { row[6] },
        |index, row, random| row[6] = if index % 37 == 0 { row[1] + 1e-6 * normal(random) } else { row[6] },
        // An outlier outside it, and an aliased column.
        |index, row, _| row[2] *= if index == 11 { 1e3 } else { 1.0 },
        |_, row, _| row[9] = row[3],
    ];
    let options = Options::default();
    let noise = close(&options);
    for (seed, change) in (0..).zip(changes) {
        let sample = sample(seed, noise, change);
        check(&sample, &resident(&sample, Order::Rows, &options, GUIDE_ROWS).unwrap(), &options);
    }
}

#[test]
fn r_squared_keeps_its_digits_when_y_is_not_shifted() {
    let sample = Sample::new(ROWS, COLUMNS, false, 1, |_, row, random| {
        row.fill_with(|| normal(random));
        row[0] = 1.0;
        1e4 + row.iter().sum::<f64>() + normal(random)
    });
    let options = Options::default().intercept(false);
    check(&sample, &resident(&sample, Order::Rows, &options, GUIDE_ROWS).unwrap(), &options);
}

#[test]
fn robust_errors_follow_a_guide() {
    let options = Options::default().covariance(Covariance::Hc1);
    let sample = sample(0, close(&options), |_, _, _| {});
    check(&sample, &resident(&sample, Order::Rows, &options, GUIDE_ROWS).unwrap(), &options);
}

#[test]
fn an_exact_fit_and_a_bad_value_are_reported_as_without_a_guide() {
    let (mut sample, options) = (sample(8, 0.0, |_, _, _| {}), Options::default());
    let [guided, unguided] = [GUIDE_ROWS, UNGUIDED].map(|rows| resident(&sample, Order::Rows, &options, rows).unwrap());
    assert!(!guided.warnings().is_empty() && guided.warnings() == unguided.warnings(), "{:?}", guided.warnings());
    sample.x[74 * COLUMNS + 3] = f64::NAN;
    let failure = resident(&sample, Order::Rows, &options, GUIDE_ROWS).unwrap_err();
    assert!(matches!(failure, Error::NotFinite { row: 74, .. }), "{failure}");
}
