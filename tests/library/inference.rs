//! The covariance matrix, intervals, Wald tests, prediction and the summary.

use super::engines::{CPU, all};
use super::sample::{Order, Sample, normal};
use super::study::{Study, relative};
use crate::Covariance::{Classical, Cluster, Hac, Hc1};
use crate::{Error, Matrix, Options};

#[test]
fn covariances_tests_and_predictions_agree_with_the_textbook() {
    for (kind, dimensions) in [(Classical, 0), (Hc1, 0), (Cluster, 1)] {
        let study = Study::panel(240, false).clustered(dimensions).weighted();
        let want = study.textbook(true, kind);
        for (name, engine) in all() {
            let close = |got: Option<f64>, want: f64| {
                assert!(relative(got, want) < 1e-9, "{name}, {kind:?}: {got:?} for {want}")
            };
            let fit = engine.fit_rows(study.whole(None), &Options::default().covariance(kind)).unwrap();
            fit.covariance_matrix()
                .unwrap()
                .unwrap()
                .into_iter()
                .zip(want.covariance())
                .for_each(|(got, want)| close(Some(got), want));

            let (restrictions, values) = ([1.0, 2005.0, 0.0, 0.0, 0.0, 0.0, 1.0, 2.0], [400.0, 0.5]);
            let test = fit.wald(&restrictions, &values).unwrap();
            close(Some(test.statistic), want.wald(&restrictions, &values));
            assert_eq!(test.df, (2, if kind == Cluster { 10 } else { 213 - 4 }));
            // With two restrictions the tail of F has a closed form.
            close(Some(test.p_value), (1.0 + 2.0 * test.statistic / test.df.1 as f64).powf(test.df.1 as f64 / -2.0));
            let slopes = [0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 1.0];
            close(fit.f_test().map(|test| test.statistic), want.wald(&slopes, &[0.0; 3]));
            close(fit.aic(), 10.0 - 2.0 * want.log_likelihood);
            close(fit.bic(), 5.0 * 213f64.ln() - 2.0 * want.log_likelihood);

            let x = study.sample.laid_out(Order::Gaps, None).0;
            close(
                Some(fit.inverse().leverage(&x).unwrap().values[0] * study.weights.as_ref().unwrap()[0]),
                want.leverage[0],
            );
            let new = Matrix::row_major(&[2004.5, 1.0, 0.3, 2100.0, 0.0, -7.0], 2, 3).unwrap();
            let predicted = engine.predict(&fit.model().unwrap(), &new, &Options::default()).unwrap();
            let (mean, std_error) = want.combination(&[1.0, 2100.0, 0.0, -7.0]);
            close(Some(predicted.fitted[1]), mean);
            close(predicted.std_errors[1], std_error);
            if kind == Cluster {
                // t with 10 degrees of freedom, from tables: 99% lies within this.
                let t = 3.169_272_672_616_951;
                close(
                    fit.confidence_intervals(0.99).unwrap()[2].map(|(low, _)| low),
                    want.coefficients[2] - t * want.std_errors[2],
                );
                close(predicted.confidence_intervals(0.99).unwrap()[1].map(|(_, high)| high), mean + t * std_error);
                let wide = predicted.prediction_intervals(0.99, Some(&[0.0, 25.0])).unwrap();
                close(wide[1].map(|(_, high)| high), mean + t * std_error.hypot(want.sigma / 5.0));
                assert_eq!(wide[0], None);
            }
        }
    }
}

#[test]
fn the_robust_f_leaves_out_a_constant_that_dummies_span() {
    let sample = Sample::new(90, 3, false, 6, |index, row, random| {
        row.copy_from_slice(&[f64::from(index % 3 == 0), f64::from(index % 3 != 0), normal(random)]);
        5.0 + 0.4 * row[0] + 0.2 * row[2] + normal(random)
    });
    let fit = sample.fit(&CPU, &Options::default().intercept(false).covariance(Hc1));
    let want = Study::from(sample).textbook(false, Hc1).wald(&[1.0, -1.0, 0.0, 0.0, 0.0, 1.0], &[0.0; 2]);
    assert!(relative(fit.f_test().map(|test| test.statistic), want) < 1e-12);
}

#[test]
fn a_polynomial_in_years_predicts_without_cancellation() {
    let powers = |year: f64| [1, 2, 3, 4].map(|power| year.powi(power));
    let sample = Sample::new(60, 4, false, 2, |index, row, random| {
        row.copy_from_slice(&powers(1960.0 + index as f64));
        index as f64 + normal(random)
    });
    for kind in [Classical, Hc1] {
        let (model, new) = (sample.fit(&CPU, &Options::default().covariance(kind)).model().unwrap(), powers(1987.5));
        let (mean, std_error) =
            Study::from(sample.clone()).textbook(true, kind).combination(&[&[1.0], &new[..]].concat());
        let predicted = CPU.predict(&model, &Matrix::row_major(&new, 1, 4).unwrap(), &Options::default()).unwrap();
        assert!(
            relative(Some(predicted.fitted[0]), mean) < 1e-14 && relative(predicted.std_errors[0], std_error) < 1e-9
        );
    }
}

#[test]
fn what_cannot_be_tested_or_predicted_is_refused() {
    let mut study = Study::panel(69, false).clustered(1);
    let few = CPU.fit_rows(study.whole(None), &Options::default().covariance(Cluster)).unwrap();
    assert_eq!((few.n_clusters(), few.f_test()), (&[3][..], None));
    (0..69).for_each(|row| study.sample.x[3 * row + 1] = 4.0);
    let fit = study.sample.fit(&CPU, &Options::default());
    let cases: [(&[f64], &[f64], &str); 5] = [
        (&[0.0, 1.0, 0.0, 0.0, 0.0, 2.0, 0.0, 0.0], &[0.0, 0.0], "follows from the others"),
        (&[0.0; 4], &[0.0], "empty"),
        (&[0.0, 0.0, 1.0, 0.0], &[0.0], "collinear"),
        (&[0.0, 1.0, 0.0], &[0.0], "is 3, but must be 4"),
        (&[0.0, f64::NAN, 0.0, 0.0], &[0.0], "finite"),
    ];
    for (restrictions, values, cause) in cases {
        assert!(fit.wald(restrictions, values).unwrap_err().to_string().contains(cause), "{cause}");
    }
    for level in [0.0, 1.0, 95.0, f64::NAN] {
        assert!(matches!(fit.confidence_intervals(level), Err(Error::Level { .. })));
    }
    let predict = |values: &[f64]| {
        CPU.predict(&fit.model().unwrap(), &Matrix::row_major(values, 1, values.len()).unwrap(), &Options::default())
            .unwrap_err()
    };
    assert!(matches!(predict(&[1.0, 2.0]), Error::Shape { expected: 3, found: 2, .. }));
    assert_eq!(predict(&[1.0, 2.0, f64::INFINITY]), Error::NotFinite { row: 0, column: "x3".to_owned() });
}

#[test]
fn the_table_says_what_was_done() {
    let options = Options::default().covariance(Hac { lags: None }).names(["year", "a\u{1b}[31m\nb", "size"]);
    let fit = CPU.fit_rows(Study::panel(500, false).weighted().whole(None), &options).unwrap();
    let table = fit.summary(0.9).unwrap().to_string();
    for part in [" 5%", " 95%", "Newey-West with 5 lags", "444, weighted (56 more", "F(3, 440)", "a\\u{1b}[31m\\nb"] {
        assert!(table.contains(part), "{part} in\n{table}");
    }
    assert!(fit.to_string().contains("97.5%"));
}

#[cfg(feature = "serde")]
#[test]
fn summaries_and_models_come_back_from_json_unless_damaged() {
    use crate::{Model, Summary};
    let sample = Study::panel(50, false).sample;
    let (fit, x) = (sample.fit(&CPU, &Options::default().covariance(Hc1)), sample.laid_out(Order::Rows, None).0);
    let summary = fit.summary(0.95).unwrap();
    assert_eq!(serde_json::from_str::<Summary>(&serde_json::to_string(&summary).unwrap()).unwrap(), summary);

    let stored = serde_json::to_string(&fit.model().unwrap()).unwrap();
    let [before, after] = [fit.model().unwrap(), serde_json::from_str(&stored).unwrap()]
        .map(|model| CPU.predict(&model, &x, &Options::default()).unwrap());
    assert_eq!((before.fitted, before.std_errors), (after.fitted, after.std_errors));
    for (from, to, cause) in [
        ("\"version\":1", "\"version\":3", "version 3"),
        ("\"centres\":[", "\"centres\":[0,", "lengths"),
        ("\"scales\":[1.0", "\"scales\":[0.0", "out of range"),
    ] {
        assert!(serde_json::from_str::<Model>(&stored.replace(from, to)).unwrap_err().to_string().contains(cause));
    }
}

#[test]
fn a_wald_test_does_not_depend_on_the_units() {
    let sample = Sample::new(200, 3, false, 5, |_, row, random| {
        row.copy_from_slice(&[1e8 * normal(random), 1e8 * normal(random), normal(random)]);
        normal(random)
    });
    let equal = [0.0, 1.0, 0.0, -1.0, 0.0, 0.0, 1.0, -1.0];
    let got =
        sample.fit(&CPU, &Options::default().precision(crate::Precision::Double)).wald(&equal, &[0.0; 2]).unwrap();
    assert!(
        relative(Some(got.statistic), Study::from(sample).textbook(true, Classical).wald(&equal, &[0.0; 2])) < 1e-11
    );
}

#[test]
fn a_prediction_in_coarser_arithmetic_than_its_fit_warns_when_that_matters() {
    for degree in [2, 6, 10] {
        let sample = Sample::new(80, degree, false, 1, |index, row, random| {
            (1..).zip(row).for_each(|(power, value)| *value = (3.0 + 0.075 * index as f64).powi(power));
            normal(random)
        });
        let (model, x) = (sample.fit(&CPU, &Options::default()).model().unwrap(), sample.laid_out(Order::Rows, None).0);
        let [want, got] =
            [&CPU, &super::engines::PORTABLE].map(|engine| engine.predict(&model, &x, &Options::default()).unwrap());
        let is_right = got
            .std_errors
            .iter()
            .zip(&want.std_errors)
            .all(|(got, want)| got.is_some() && relative(*got, want.unwrap()) < 1e-4);
        assert!(want.warnings.is_empty() && (is_right || !got.warnings.is_empty()), "degree {degree}");
        assert!(degree > 2 || got.warnings.is_empty());
    }
}

#[test]
fn a_group_with_no_variance_still_has_prediction_intervals() {
    for rows in 30..50 {
        let sample = Sample::new(rows, 1, false, 1, |index, row, _| {
            row[0] = f64::from(index % 3 == 0);
            f64::from(index % 3 != 0 && index % 4 < 2)
        });
        let model = sample.fit(&CPU, &Options::default().covariance(Hc1)).model().unwrap();
        assert!(
            CPU.predict(&model, &Matrix::vector(&[1.0]), &Options::default()).unwrap().std_errors[0].unwrap() < 1e-12
        );
    }
}
