//! What is made of the moments alone: ridges, subsets, and a second pass in parts.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crate::Covariance::{Classical, Cluster, Hac, Hc0, Hc1, Hc2, Hc3};
use crate::tests::engines::{CPU, GPU, PORTABLE, all};
use crate::tests::exact::{Exact, worst};
use crate::tests::sample::{Order, Sample, normal};
use crate::tests::study::{Study, relative};
use crate::{Error, Fit, Matrix, Options, Precision, Rows};

/// A ridge of `root`² is least squares with a further row for each column, in which even the ones are zero.
fn exact_ridge(sample: &Sample, root: f64, intercept: bool) -> Vec<f64> {
    let (rows, first) = (sample.rows(), usize::from(intercept));
    let augmented = Sample::new(rows + sample.columns, first + sample.columns, false, 0, |index, row, _| {
        if index >= rows {
            row[first + index - rows] = root;
            return 0.0;
        }
        row[0] = 1.0;
        row[first..].copy_from_slice(sample.row(index));
        sample.y[index]
    });
    Exact::of(&augmented, false).coefficients
}

fn digits(fit: &Fit, want: &[f64]) -> f64 {
    worst(fit.coefficients().iter().zip(want).map(|(got, want)| relative(Some(*got), *want)))
}

#[test]
fn a_ridge_minimises_the_penalised_sum_with_collinear_columns_and_few_rows() {
    for (rows, as_f32) in [(400, false), (400, true), (3, false)] {
        let sample = Sample::new(rows, 5, as_f32, 3, |_, row, random| {
            row.fill_with(|| 30.0 + (8.0 * normal(random)).round());
            (row[3], row[4]) = (row[0] + row[1], 1e-6 * row[4]);
            row[0] + 2.0 * row[2] + 1e6 * row[4] + normal(random)
        });
        for (root, intercept) in [(0.5, true), (4.0, false), (2f64.powi(30), true)] {
            let (want, options) =
                (exact_ridge(&sample, root, intercept), Options::default().ridge(root * root).intercept(intercept));
            for (name, engine) in all() {
                let (x, y) = sample.laid_out(Order::Columns, Some(engine).filter(|_| name == "gpu"));
                let fit = engine.fit(&x, &y, &options).unwrap();
                // f32 aims at four digits, so it is not refined for more.
                let least = if as_f32 { 4.0 } else { 9.0 };
                assert!(
                    digits(&fit, &want) >= fit.digits() && fit.digits() >= least && fit.aliased().is_empty(),
                    "{name}, {rows} rows, √λ = {root}: {want:?}\n{fit}"
                );
                let rss: f64 = fit.residuals(&x, &y).unwrap().residuals.iter().map(|e| e * e).sum();
                let trace: f64 = fit.inverse().leverage(&x).unwrap().values.iter().sum();
                assert!((fit.df_effective() - trace).abs() < 1e-7, "{name}: {} for {trace}", fit.df_effective());
                assert!(relative(fit.sigma(), (rss / (rows as f64 - trace)).sqrt()) < 1e-4, "{name}\n{fit}");
                assert!(
                    fit.std_errors().iter().all(Option::is_none)
                        && fit.f_test().is_none()
                        && fit.covariance_matrix() == Ok(None)
                );
            }
        }
    }
}

#[test]
fn a_ridge_is_refined_and_goes_with_weights() {
    let sample = Sample::new(2000, 3, false, 1, |_, row, random| {
        row.fill_with(|| normal(random));
        row[2] = row[1] + 1e-3 * row[2];
        3.0 + row[0] + row[1] + row[2] + 1e-7 * normal(random)
    });
    let (want, (x, y)) = (exact_ridge(&sample, 0.25, true), sample.laid_out(Order::Rows, None));
    for (name, engine) in all() {
        let rows = Rows::new(&x, &y).weights(&Matrix::vector(vec![16.0; 2000]));
        let fit = engine.fit_rows(rows, &Options::default().ridge(1.0).precision(Precision::Double)).unwrap();
        assert!(digits(&fit, &want) >= 9.0 && fit.digits() >= 9.0, "{name}: {want:?}\n{fit}");
    }
    let (tiny, options) = (Matrix::vector(&[1e-40, 2e-40, 3e-40]), Options::default().ridge(1.0));
    let slope = |engine: &crate::Engine| {
        engine.fit(&tiny, &Matrix::vector(&[1.0, 2.0, 4.0]), &options).map(|fit| fit.coefficients()[1])
    };
    assert!(relative(slope(&GPU).ok(), 3e-40) < 1e-14 && matches!(slope(&PORTABLE), Err(Error::Ridge { .. })));
    for options in [
        Options::default().ridge(-1.0),
        Options::default().ridge(f64::NAN),
        Options::default().ridge(1.0).covariance(Hc1),
    ] {
        assert!(matches!(CPU.fit(&x, &y, &options), Err(Error::Ridge { .. })));
    }
}

#[test]
fn any_subset_is_fitted_from_the_moments() {
    let sample = Sample::easy(150, 5, false);
    let (x, y) = sample.laid_out(Order::Rows, None);
    for (name, engine) in all() {
        let mut sums = engine.accumulator(&Options::default()).unwrap();
        sums.push(&Rows::new(&x, &y)).unwrap();
        let (fit, without) = (sums.refit(&[1, 4], 0.0).unwrap(), sample.without(&[0, 2, 3]));
        Exact::of(&without, true).check(&fit, 11.0, name);
        assert!(digits(&sums.refit(&[1, 4], 9.0).unwrap(), &exact_ridge(&without, 3.0, true)) >= 11.0);
        let turned = sums.refit(&[4, 1], 0.0).unwrap().terms();
        assert!(turned[1].name == "x5" && relative(Some(turned[1].estimate), fit.coefficients()[2]) < 1e-11);
        for columns in [&[][..], &[5], &[1, 1]] {
            assert!(matches!(sums.refit(columns, 0.0), Err(Error::Subset { .. })));
        }
    }
}

#[test]
fn a_second_pass_in_parts_gives_the_robust_errors_of_the_whole() {
    let sample = Sample::new(330, 3, false, 2, |index, row, random| {
        row.copy_from_slice(&[1e9 + index as f64, 1e-7 * normal(random), f64::from(random.u8(..4) == 0)]);
        0.01 * index as f64 + 1e7 * row[1] + normal(random) * (1.0 + row[2])
    });
    for (kind, dimensions, order) in [
        (Hc0, 0, Order::Rows),
        (Hc1, 0, Order::Csr),
        (Hc2, 0, Order::Rows),
        (Hc3, 0, Order::Rows),
        (Cluster, 1, Order::Rows),
        (Cluster, 2, Order::Csr),
    ] {
        let (plain, study) =
            (Study::from(sample.clone()).weighted(), Study::from(sample.clone()).clustered(dimensions).weighted());
        let want = CPU.fit_rows(study.whole(None), &Options::default().covariance(kind)).unwrap();
        let mut sums = CPU.accumulator(&Options::default()).unwrap();
        [0..100, 100..330].into_iter().for_each(|rows| sums.push(&plain.part(rows, order, None)).unwrap());
        let mut total = sums.second_pass(kind).unwrap();
        for (rows, engine) in [(250..330, &*GPU), (0..1, &*CPU), (1..250, &*GPU)] {
            assert!(matches!(total.solve(), Err(Error::Shape { .. })));
            let mut part = engine.restore(&sums.to_bytes(), &Options::default()).unwrap().second_pass(kind).unwrap();
            part.push(&study.part(rows, order, None)).unwrap();
            let bytes = part.to_bytes();
            assert!(matches!(total.merge_bytes(&bytes[..bytes.len() - 9]), Err(Error::Stored { .. })));
            assert!(matches!(
                sums.second_pass(if kind == Hc0 { Hc1 } else { Hc0 }).unwrap().merge_bytes(&bytes),
                Err(Error::Stored { .. })
            ));
            total.merge_bytes(&bytes).unwrap();
        }
        let fit = total.solve().unwrap();
        let errors = fit.std_errors().iter().zip(want.std_errors()).map(|(got, want)| relative(*got, want.unwrap()));
        assert!(worst(errors) >= 12.0 && fit.n_clusters() == want.n_clusters(), "{kind:?}\n{fit}\n{want}");
        for kind in [Classical, Hac { lags: None }] {
            assert_eq!(sums.second_pass(kind).err(), Some(Error::SecondPass));
        }
    }
}

#[test]
fn a_flag_interrupts_a_stream_between_chunks() {
    let ((x, y), flag) = (Sample::easy(50, 2, false).laid_out(Order::Rows, None), Arc::new(AtomicBool::new(false)));
    for (_, engine) in all() {
        flag.store(false, std::sync::atomic::Ordering::Relaxed);
        let endless = (0..).map(|count| {
            flag.store(count >= 3, std::sync::atomic::Ordering::Relaxed);
            Ok::<_, Error>(Rows::new(&x, &y))
        });
        let options = Options::default().interrupt(flag.clone());
        assert_eq!(engine.fit_rows(crate::Source::once(endless), &options).err(), Some(Error::Interrupted));
    }
}
