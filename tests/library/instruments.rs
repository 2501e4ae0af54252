//! Two-stage least squares, against its stages as ordinary fits.

use std::convert::Infallible;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::effects::{Links, Panel};
use super::engines::{CPU, all};
use super::exact::worst;
use super::sample::{Order, Sample, normal};
use crate::{Covariance, Fit, Groups, Matrix, Options, Precision, Rows, Source, Warning};

const ROWS: usize = 240;

/// Two endogenous columns, one exogenous, and three instruments of this strength.
fn market(seed: u64, strength: f64, offset: f64) -> Sample {
    Sample::new(ROWS, 6, false, seed, |_, row, random| {
        row.fill_with(|| normal(random));
        let shock = normal(random);
        row[0] += shock + row[2] + strength * (row[3] + row[4]);
        row[1] += strength * (row[5] - row[4]) - shock;
        let y = 1.0 + 2.0 * row[0] - row[2] + shock * (1.0 + row[3].abs());
        row.iter_mut().for_each(|value| *value += offset);
        y
    })
}

fn column(sample: &Sample, column: usize) -> Vec<f64> {
    sample.x[column..].iter().step_by(sample.columns).copied().collect()
}

fn weight(row: usize) -> f64 {
    1.0 + (row % 3) as f64
}

fn rows_of(x: &Matrix<'static>, y: &Matrix<'static>, kind: Covariance) -> Rows<'static> {
    let rows = Rows::new(x, y).weights(&Matrix::vector((0..ROWS).map(weight).collect::<Vec<_>>()));
    if kind == Covariance::Cluster {
        rows.cluster((0..ROWS as u64).map(|row| row % 31).collect::<Vec<_>>())
    } else {
        rows
    }
}

/// With its residuals.
fn ordinary(columns: &[Vec<f64>], y: &[f64], kind: Covariance) -> (Fit, Vec<f64>) {
    let (x, y) = (Matrix::column_major(columns.concat(), ROWS, columns.len()).unwrap(), Matrix::vector(y.to_vec()));
    let fit = CPU
        .fit_rows(rows_of(&x, &y, kind), &Options::default().precision(Precision::Extended).covariance(kind))
        .unwrap();
    let residuals = fit.residuals(&x, &y).unwrap().residuals;
    (fit, residuals)
}

/// The test of the last so many terms.
fn last(fit: &Fit, count: usize) -> f64 {
    let terms = fit.coefficients().len();
    let restrictions: Vec<f64> =
        (terms - count..terms).flat_map(|one| (0..terms).map(move |term| f64::from(term == one))).collect();
    fit.wald(&restrictions, &vec![0.0; count]).unwrap().statistic
}

/// The second stage, and then both first stages' F and Wald, Wu-Hausman and Sargan.
fn by_stages(sample: &Sample, kind: Covariance) -> (Fit, Vec<f64>) {
    let all: Vec<Vec<f64>> = (0..6).map(|at| column(sample, at)).collect();
    let less = |a: &[f64], times: f64, b: &[f64]| a.iter().zip(b).map(|(a, b)| a - times * b).collect::<Vec<_>>();
    let (mut projected, mut left, mut figures) = (all[..3].to_vec(), Vec::new(), Vec::new());
    for at in 0..2 {
        let [classical, robust] = [Covariance::Classical, kind].map(|kind| ordinary(&all[2..], &all[at], kind));
        figures.extend([last(&classical.0, 3), last(&robust.0, 3)]);
        projected[at] = less(&all[at], 1.0, &classical.1);
        left.push(classical.1);
    }
    let beta = ordinary(&projected, &sample.y, Covariance::Classical).0.coefficients().to_vec();
    let (second, residuals) = ordinary(&projected, &less(&less(&sample.y, beta[1], &left[0]), beta[2], &left[1]), kind);
    figures.push(last(&ordinary(&[&all[..3], &left].concat(), &sample.y, Covariance::Classical).0, 2));
    figures.push(ROWS as f64 * ordinary(&all[2..], &residuals, Covariance::Classical).0.r_squared().unwrap());
    (second, figures)
}

/// The digits of the coefficients, of their errors, and of the other figures.
fn digits(fit: &Fit, (want, figures): &(Fit, Vec<f64>)) -> [f64; 3] {
    let summary = fit.summary(0.95).unwrap();
    let stages =
        summary.first_stage.iter().flat_map(|stage| [stage.f_statistic.unwrap(), stage.wald_statistic.unwrap()]);
    let found: Vec<f64> =
        stages.chain([summary.wu_hausman.unwrap().statistic, summary.sargan.unwrap().statistic]).collect();
    assert_eq!((found.len(), fit.df_inference()), (figures.len(), want.df_inference()));
    let relative = |(got, want): (&f64, &f64)| (got - want).abs() / want.max(1.0);
    [
        super::exact::agreement(want, fit),
        worst(fit.std_errors().iter().zip(want.std_errors()).map(|(a, b)| (a.unwrap() / b.unwrap() - 1.0).abs())),
        worst(found.iter().zip(figures).map(relative)),
    ]
}

#[test]
fn every_covariance_from_memory_a_stream_and_an_accumulator() {
    let sample = market(1, 1.0, 0.0);
    let (x, y) = sample.laid_out(Order::Rows, None);
    for kind in [
        Covariance::Classical,
        Covariance::Hc0,
        Covariance::Hc1,
        Covariance::Cluster,
        Covariance::Hac { lags: Some(2) },
    ] {
        let (want, rows) = (by_stages(&sample, kind), rows_of(&x, &y, kind));
        let (plain, parts) =
            (Options::default().instruments(2, 3), [0..3, 3..100, 100..ROWS].map(|part| rows.part(part)));
        let (options, chunks) = (plain.clone().covariance(kind), || parts.clone().map(Ok::<_, Infallible>));
        for (name, engine) in all() {
            let mut fits =
                vec![engine.fit_rows(rows.clone(), &options), engine.fit_rows(Source::replay(chunks), &options)];
            let mut sums = engine.accumulator(&plain).unwrap();
            sums.push(&rows_of(&x, &y, Covariance::Classical)).unwrap();
            match kind {
                Covariance::Classical => fits.extend([engine.fit_rows(Source::once(chunks()), &options), sums.solve()]),
                Covariance::Hac { .. } => {}
                _ => {
                    let mut total = sums.second_pass(kind).unwrap();
                    for part in &parts {
                        let mut pass = sums.second_pass(kind).unwrap();
                        pass.push(part).unwrap();
                        total.merge_bytes(&pass.to_bytes()).unwrap();
                    }
                    fits.push(total.solve());
                }
            }
            fits.push(engine.fit_groups(&rows, &Groups::from_labels(&[0; ROWS]), &options).unwrap().remove(0));
            for (way, fit) in fits.into_iter().map(Result::unwrap).enumerate() {
                let found = digits(&fit, &want);
                assert!(
                    found.iter().all(|&digits| digits > 10.0) && (fit.warnings().is_empty() || name == "portable"),
                    "{name}, {kind:?}, {way}: {found:?}\n{fit}"
                );
            }
        }
    }
}

#[test]
fn residuals_and_r_squared_are_the_structural_ones() {
    let sample = market(2, 1.0, 5.0);
    let fit = sample.fit(&CPU, &Options::default().instruments(2, 3));
    let (x, y) = sample.without(&[3, 4, 5]).laid_out(Order::Rows, None);
    let rss: f64 = fit.residuals(&x, &y).unwrap().residuals.iter().map(|e| e * e).sum();
    let mean = sample.y.iter().sum::<f64>() / ROWS as f64;
    let tss: f64 = sample.y.iter().map(|y| (y - mean).powi(2)).sum();
    assert!((fit.r_squared().unwrap() - (1.0 - rss / tss)).abs() < 1e-13);
    assert!((fit.f_test().unwrap().statistic / last(&fit, 3) - 1.0).abs() < 1e-12 && fit.log_likelihood().is_none());
}

#[test]
fn with_effects_it_is_the_same_as_with_their_dummies() {
    let (mut panel, sample) = (Panel::new(Links::Random, 48, 3), market(3, 1.0, 0.0));
    (panel.x, panel.y) = ((0..6).map(|at| column(&sample, at)).collect(), sample.y.clone());
    let mut columns = panel.x[..3].to_vec();
    for (labels, _) in &panel.effects {
        columns.extend(
            (1..=*labels.iter().max().unwrap()).map(|level| panel.column(|row| f64::from(labels[row] == level))),
        );
    }
    columns.extend_from_slice(&panel.x[3..]);
    let (x, options) = (
        Matrix::column_major(columns.concat(), ROWS, columns.len()).unwrap(),
        Options::default().instruments(2, 3).covariance(Covariance::Hc1),
    );
    let figures = |fit: Fit, first: usize| {
        let (terms, summary) = (fit.terms(), fit.summary(0.95).unwrap());
        let tests =
            [summary.wu_hausman.unwrap().statistic, summary.sargan.unwrap().statistic, summary.r_squared.unwrap()];
        let stages =
            summary.first_stage.iter().flat_map(|stage| [stage.f_statistic, stage.wald_statistic]).map(Option::unwrap);
        terms[first..first + 3]
            .iter()
            .flat_map(|term| [term.estimate, term.std_error.unwrap()])
            .chain(stages)
            .chain(tests)
            .collect::<Vec<_>>()
    };
    let want = figures(CPU.fit(&x, &Matrix::vector(&panel.y), &options).unwrap(), 1);
    for (name, engine) in all() {
        let got = figures(engine.fit_rows(panel.selected(engine), &options).unwrap(), 0);
        assert!(worst(got.iter().zip(&want).map(|(a, b)| (a / b - 1.0).abs())) > 9.0, "{name}: {got:?} for {want:?}");
    }
}

#[test]
fn weak_instruments_are_warned_of_and_too_few_refused() {
    let options = Options::default().instruments(2, 3);
    let is_weak = |sample: &Sample| {
        sample.fit(&CPU, &options).warnings().iter().any(|warning| matches!(warning, Warning::WeakInstruments { .. }))
    };
    let changed = |change: &dyn Fn(&mut [f64])| {
        let mut sample = market(4, 1.0, 0.0);
        sample.x.chunks_mut(6).for_each(change);
        sample
    };
    // In the last, each first stage is strong, but both say the same.
    let samples = [market(4, 1.0, 0.0), market(4, 0.05, 0.0), changed(&|row| row[1] += 2.0 * row[4] + row[3] - row[5])];
    assert_eq!(samples.each_ref().map(is_weak), [false, true, true]);
    let idle = changed(&|row| row[5] = row[2] - row[3]).fit(&CPU, &options);
    assert!(
        idle.warnings().contains(&Warning::IdleInstruments { names: vec!["x6".to_owned()] })
            && idle.summary(0.9).unwrap().sargan.is_none()
    );

    let collinear = changed(&|row| (row[4], row[5]) = (row[2], 2.0 * row[3]));
    let cases = [
        (&collinear, options.clone(), "do not identify x1, x2"),
        (&samples[0], options.clone().instruments(3, 2), "too few"),
        (&samples[0], options.clone().instruments(0, 2), "no term is endogenous"),
        (&samples[0], options.clone().instruments(3, 4), "X has only 6"),
        (&samples[0], options.clone().ridge(1.0), "no ridge"),
        (&samples[0], options.clone().covariance(Covariance::Hc2), "HC2 and HC3"),
    ];
    for ((sample, options, cause), (name, engine)) in cases.iter().flat_map(|case| all().map(|engine| (case, engine))) {
        let (x, y) = sample.laid_out(Order::Rows, None);
        let message = engine.fit(&x, &y, options).unwrap_err().to_string();
        assert!(message.contains(cause), "{name}: {message}");
    }
}

proptest! {
    #![proptest_config(Config { cases: Config::default().cases / 8, rng_seed: RngSeed::Fixed(14), failure_persistence: None, ..Config::default() })]

    #[test]
    fn digits_are_never_overstated(seed in 0..1u64 << 32, engine in 0..3usize, weakness in 0..3i32, offset in 0..7i32, closeness in 0..5i32) {
        let mut sample = market(seed, 0.1f64.powi(weakness), 10f64.powi(offset));
        sample.x.chunks_mut(6).for_each(|row| row[4] = row[3] + row[4] * 0.1f64.powi(closeness));
        let options = Options::default().instruments(2, 3).covariance(Covariance::Hc1);
        let want = sample.fit(&CPU, &options.clone().precision(Precision::Extended));
        let fit = sample.fit(all()[engine].1, &options.precision(Precision::Double));
        let of_errors = worst(fit.std_errors().iter().zip(want.std_errors()).map(|(a, b)| (a.unwrap() / b.unwrap() - 1.0).abs()));
        prop_assert!(fit.digits() <= super::exact::agreement(&want, &fit) && fit.std_error_digits().unwrap() <= of_errors, "{fit}\n{want}");
    }
}
