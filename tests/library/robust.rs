//! Weights and every covariance, on both engines, against the textbook formulas.

use super::engines::{CPU, GPU, PORTABLE, all, store};
use super::sample::{Order, Sample, normal};
use super::study::{Study, check, digits, relative};
use crate::Covariance::{Classical, Cluster, Hac, Hc0, Hc1, Hc2, Hc3};
use crate::{Covariance, Error, Matrix, Options, Precision, Rows, Warning};

/// Each with its dimensions of clusters.
pub const KINDS: [(Covariance, usize); 9] = [
    (Classical, 0),
    (Hc0, 0),
    (Hc1, 0),
    (Hc2, 0),
    (Hc3, 0),
    (Cluster, 1),
    (Cluster, 2),
    (Hac { lags: Some(0) }, 0),
    (Hac { lags: Some(5) }, 0),
];

fn with(kind: Covariance) -> Options {
    Options::default().covariance(kind)
}

#[test]
fn every_covariance_in_memory_on_the_device_and_in_chunks() {
    for (kind, dimensions) in KINDS {
        for (weighted, intercept) in [(false, true), (true, true), (true, false)] {
            let study = Study::panel(301, false).clustered(dimensions);
            let study = if weighted { study.weighted() } else { study };
            let (want, options) = (study.textbook(intercept, kind), with(kind).intercept(intercept));
            let label = format!("{kind:?}, {dimensions}, weighted {weighted}, intercept {intercept}");
            for (name, engine) in all() {
                let least = if name == "portable" { 10.0 } else { 13.0 };
                let fit = engine.fit_rows(study.whole(None), &options.clone().chunk_rows(200)).unwrap();
                check(&fit, &want, least, &format!("{name}, {label}"));
                assert_eq!(
                    (fit.n_obs(), fit.summary(0.9).unwrap().n_dropped),
                    if weighted { (268, 33) } else { (301, 0) }
                );
                // Two f32 can only just show 10 digits here.
                let is_near = |warning: &Warning| matches!(warning, Warning::FewStdErrorDigits { digits: 9.0.., .. });
                assert!(fit.warnings().iter().all(|warning| name == "portable" && is_near(warning)), "{name}, {label}");
                check(
                    &engine.fit_rows(study.replayed(64), &options).unwrap(),
                    &want,
                    10.0,
                    &format!("{name} in chunks, {label}"),
                );
            }
            check(
                &GPU.fit_rows(study.whole(Some(&GPU)), &options).unwrap(),
                &want,
                13.0,
                &format!("resident, {label}"),
            );
        }
    }
}

#[test]
fn single_precision_keeps_four_digits() {
    for (kind, dimensions) in KINDS {
        let study = Study::panel(1500, true).clustered(dimensions).weighted();
        let (want, options) = (study.textbook(true, kind), with(kind).precision(Precision::Single));
        for (engine, on) in [(&*CPU, None), (&*GPU, None), (&*PORTABLE, None), (&*GPU, Some(&*GPU))] {
            let fit = engine.fit_rows(study.whole(on), &options).unwrap();
            check(&fit, &want, 4.0, &format!("{kind:?} on {engine:?}"));
        }
    }
}

#[test]
fn a_wide_design_takes_the_tiled_kernels() {
    let study = Study::from(Sample::easy(260, 37, false)).weighted();
    for (kind, study) in [(Hc3, study.clone()), (Cluster, study.clustered(1))] {
        let fit = GPU.fit_rows(study.whole(None), &with(kind).precision(Precision::Double)).unwrap();
        check(&fit, &study.textbook(true, kind), 10.0, kind.name());
        assert!(fit.kernels().iter().any(|run| run.name.starts_with("gram_tiles_f64_k48") && run.dispatches == 2));
    }
}

#[test]
fn ill_conditioned_robust_errors_have_their_digits_or_warn() {
    for degree in 2..=5 {
        let sample = Sample::new(200, degree, false, 2, |index, row, random| {
            (1..).zip(row).for_each(|(power, value)| *value = (1960.0 + index as f64 / 4.0).powi(power));
            index as f64 + 9.0 * normal(random)
        });
        for (kind, dimensions) in [(Hc3, 0), (Cluster, 1), (Hac { lags: Some(3) }, 0)] {
            let study = Study::from(sample.clone()).clustered(dimensions);
            let want = study.textbook(true, kind);
            for (name, engine) in all() {
                let fit = engine.fit_rows(study.whole(None), &with(kind)).unwrap();
                let claimed = fit.warnings().iter().find_map(|warning| match warning {
                    Warning::FewStdErrorDigits { digits, .. } => Some(*digits),
                    Warning::Aliased { .. } => Some(0.0),
                    _ => None,
                });
                assert!(
                    claimed.is_none_or(|digits| digits >= 9.0) || name == "portable" || degree > 3,
                    "{name}, {kind:?}, {degree}: {claimed:?}"
                );
                if fit.aliased().is_empty() {
                    assert!(
                        digits(&fit, &want).1 >= claimed.unwrap_or(10.0) - 1.0,
                        "{name}, {kind:?}, degree {degree}"
                    );
                }
            }
        }
    }
}

#[test]
fn the_units_of_the_weights_change_only_sigma() {
    let study = Study::panel(120, false).weighted();
    let plain = CPU.fit_rows(study.whole(None), &with(Hc3)).unwrap();
    for unit in [1e-200f64, 3e200] {
        let weights = study.weights.iter().flatten().map(|weight| weight * unit).collect();
        let scaled = Study { weights: Some(weights), ..study.clone() };
        for (name, engine) in all() {
            for fit in
                [engine.fit_rows(scaled.whole(None), &with(Hc3)), engine.fit_rows(scaled.replayed(7), &with(Hc3))]
            {
                let fit = fit.unwrap();
                assert!(relative(fit.std_errors()[1], plain.std_errors()[1].unwrap()) < 1e-10, "{name}");
                assert!(relative(fit.sigma(), plain.sigma().unwrap() * unit.sqrt()) < 1e-10, "{name}");
                assert!(relative(fit.log_likelihood(), plain.log_likelihood().unwrap()) < 1e-10, "{name}");
            }
        }
    }
}

#[test]
fn rows_of_no_weight_leave_no_trace() {
    let mut study = Study::panel(900, false).weighted();
    study.weights.as_mut().unwrap()[..300].fill(0.0);
    study.sample.x[..900].iter_mut().for_each(|value| *value *= 1e9);
    let want = study.textbook(true, Hc1);
    for (name, engine) in all() {
        check(&engine.fit_rows(study.whole(None), &with(Hc1)).unwrap(), &want, 10.0, name);
        let fit = engine.fit_rows(study.replayed(100), &with(Hc1)).unwrap();
        check(&fit, &want, 10.0, name);
        assert_eq!(fit.n_obs() + fit.summary(0.9).unwrap().n_dropped, 900);
    }
    check(&GPU.fit_rows(study.whole(Some(&GPU)), &with(Hc1)).unwrap(), &want, 10.0, "resident");
}

/// With every row its own cluster, the clustered covariance is HC1 by definition.
#[test]
fn a_million_clusters() {
    let study = Study {
        clusters: vec![(0..1_100_000).map(|row| row * 0x9e37_79b9).collect()],
        ..Study::panel(1_100_000, true)
    };
    let want =
        CPU.fit_rows(Study::from(study.sample.clone()).whole(None), &with(Hc1).precision(Precision::Double)).unwrap();
    for engine in [&CPU, &GPU] {
        let fit = engine.fit_rows(study.whole(None), &with(Cluster)).unwrap();
        assert_eq!((fit.n_clusters(), fit.df_inference()), (&[1_100_000][..], 1_099_999));
        assert!(fit.std_errors().iter().zip(want.std_errors()).all(|(got, want)| relative(*got, want.unwrap()) < 1e-4));
    }
}

#[test]
fn a_row_with_a_dummy_of_its_own_is_named_under_hc3() {
    let mut study = Study::panel(60, false);
    (0..60).for_each(|row| study.sample.x[3 * row + 1] = f64::from(row == 17));
    for (name, engine) in all() {
        let fit = engine.fit_rows(study.whole(None), &with(Hc3)).unwrap();
        check(&fit, &study.textbook(true, Hc3), 10.0, name);
        assert_eq!(fit.warnings(), [Warning::FullLeverage { rows: 1 }]);
    }
}

#[test]
fn a_negative_two_way_variance_has_no_standard_error() {
    // The residuals cancel within every row and column of the grid, and not within its cells.
    let sample = Sample::new(16, 1, false, 0, |index, row, _| {
        row[0] = (index / 4 + 5 * (index % 4)) as f64;
        if (index / 4 + index) % 2 == 0 { 1.0 } else { -1.0 }
    });
    let clusters = vec![(0..16).map(|row| row / 4).collect(), (0..16).map(|row| row % 4).collect()];
    let study = Study { clusters, ..sample.into() };
    assert!(study.textbook(true, Cluster).std_errors[0].is_nan());
    let fit = CPU.fit_rows(study.whole(None), &with(Cluster)).unwrap();
    assert_eq!((fit.std_errors()[0], fit.terms()[0].p_value), (None, None));
    assert!(matches!(fit.warnings(), [.., Warning::NegativeVariance { names }] if names[0] == "Intercept"), "{fit}");
}

#[test]
fn bad_weights_clusters_and_lags_are_refused() {
    let (x, y) = (Matrix::vector(&[1.0, 2.0, 3.0, 5.0]), Matrix::vector(&[2.0, 1.0, 4.0, 4.0]));
    let rows = || Rows::new(&x, &y);
    let weighted = |weights: &[f64]| rows().weights(&Matrix::vector(weights.to_vec()));
    let cases = [
        (weighted(&[1.0, 1.0, -0.5, 1.0]), Classical, "row 2 (counting from 0) is negative"),
        (weighted(&[1.0, f64::NAN, 1.0, 1.0]), Classical, "the weight is NaN or infinite in row 1"),
        (weighted(&[1.0; 3]), Classical, "the number of weights is 3"),
        (weighted(&[0.0, 0.0, 0.0, 1.0]), Classical, "1 rows cannot determine 2"),
        (rows().weights(&Matrix::vector(store(vec![1.0; 4], true, Some(&GPU)))), Classical, "host memory"),
        (rows(), Cluster, "used together"),
        (rows().cluster(vec![1, 1, 2, 2]), Hc1, "used together"),
        (rows().cluster(vec![1, 2]), Cluster, "cluster labels is 2"),
        (rows().cluster(vec![7; 4]), Cluster, "at least two"),
        (rows().cluster(vec![1; 4]).cluster(vec![1; 4]).cluster(vec![1; 4]), Cluster, "two dimensions"),
        (rows(), Hac { lags: Some(4) }, "4 lags need more than 4 rows"),
    ];
    for (rows, kind, cause) in cases {
        let message = CPU.fit_rows(rows, &with(kind)).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
    let fit = CPU.fit_rows(weighted(&[1.0, 2.0, 3.0, 4.0]), &Options::default()).unwrap();
    assert!(matches!(fit.inverse().project(&x), Err(Error::Weighted { .. })));
}

/// A dummy whose rows weigh next to nothing, so that its squares or its scores' can underflow.
#[test]
fn tiny_weights_give_the_right_answer_a_warning_or_an_error() {
    let sample = Sample::new(30, 1, true, 3, |index, row, random| {
        row[0] = f64::from(index >= 20);
        normal(random)
    });
    for tiny in [1e-12, 1e-24, 1e-36, 1e-50] {
        let study = Study {
            weights: Some((0..30).map(|row| if row >= 20 { tiny } else { 1.0 }).collect()),
            ..sample.clone().into()
        };
        let want = study.textbook(true, Hc0);
        for (name, engine) in all() {
            for source in [study.whole(None).into(), study.replayed(13)] {
                match engine.fit_rows(source, &with(Hc0)) {
                    Ok(fit) if fit.warnings().is_empty() => check(&fit, &want, 4.0, &format!("{name}, {tiny}")),
                    // Here the CPU's own count is at the edge of its aim. Its answer must still be right.
                    Ok(fit) if name == "cpu" && tiny < 1e-40 => check(&fit, &want, 4.0, &format!("{name}, {tiny}")),
                    Ok(fit) => assert!(name != "cpu" && fit.aliased().is_empty(), "{name}, {tiny}: {fit}"),
                    Err(error) => {
                        assert!(name != "cpu" && matches!(error, Error::WeightRange { .. }), "{name}, {tiny}: {error}")
                    }
                }
            }
        }
    }
}

/// Within each of two clusters the residuals sum to zero, and the only regressor is the cluster.
#[test]
fn a_variance_that_is_zero_by_construction_gives_no_standard_error() {
    let sample = Sample::new(90, 1, false, 8, |index, row, random| {
        row[0] = (index % 2) as f64;
        3.0 + row[0] + normal(random)
    });
    let study = Study { clusters: vec![(0..90).map(|row| row % 2).collect()], ..sample.into() };
    for (name, engine) in all() {
        for precision in [Precision::Auto, Precision::Single, Precision::Double] {
            let options = Options::default().covariance(Covariance::Cluster).precision(precision);
            let fit = engine.fit_rows(study.whole(None), &options).unwrap();
            let says_why =
                |warning: &Warning| matches!(warning, Warning::ZeroVariance { names, .. } if names.len() == 2);
            assert!(fit.std_errors() == [None; 2] && fit.warnings().iter().any(says_why), "{name}\n{fit}");
            assert!(fit.f_test().is_none() && fit.terms().iter().all(|term| term.p_value.is_none()), "{name}\n{fit}");
        }
    }
}

/// On either side of the longest window that a pass sums, and with pieces shorter and longer than a window.
#[test]
fn newey_west_with_long_lags() {
    let study = Study::panel(9000, false).weighted();
    for lags in [300, 4200] {
        let options = with(Hac { lags: Some(lags) }).precision(Precision::Double);
        // Sparse rows go through the host's sliding window, which shares nothing with the passes.
        let want = CPU.fit_rows(study.part(0..9000, Order::Csr, None), &options).unwrap();
        for (name, engine) in all() {
            for chunk_rows in [usize::MAX, 500, 2000] {
                let fit = engine.fit_rows(study.whole(None), &options.clone().chunk_rows(chunk_rows)).unwrap();
                let agrees = |(got, want): (&Option<f64>, &Option<f64>)| relative(*got, want.unwrap()) < 1e-9;
                assert!(fit.std_errors().iter().zip(want.std_errors()).all(agrees), "{name}, {lags}, {chunk_rows}");
            }
        }
    }
}

#[test]
fn robust_errors_repeat_to_the_bit_in_any_layout_and_on_any_number_of_threads() {
    for (kind, dimensions) in KINDS {
        let study = Study::panel(70_000, true).clustered(dimensions).weighted();
        let want = CPU.fit_rows(study.whole(None), &with(kind).precision(Precision::Double)).unwrap();
        for (engine, order) in [(&*CPU, Order::Rows), (&*CPU, Order::Columns), (&*GPU, Order::Columns)] {
            let [alone, together] = [1, 5].map(|threads| {
                let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
                pool.install(|| engine.fit_rows(study.part(0..70_000, order, None), &with(kind)).unwrap())
            });
            assert_eq!(alone.std_errors(), together.std_errors(), "{kind:?}, {order:?}");
            let agrees = |(got, want): (&Option<f64>, &Option<f64>)| relative(*got, want.unwrap()) < 1e-4;
            assert!(alone.std_errors().iter().zip(want.std_errors()).all(agrees), "{kind:?}, {order:?}");
        }
    }
}
