//! Rolling and expanding fits against exact arithmetic on each window alone.

use crate::tests::engines::{CPU, GPU, all, with_limits};
use crate::tests::exact::{Exact, worst};
use crate::tests::sample::{Order, Sample, normal};
use crate::{Covariance, Engine, Error, Groups, Matrix, Options, Precision, RollingFits, Rows, Warning, Window};

/// For each row: its coefficients and standard errors, and then σ, R² and the digits.
fn lines(fits: &RollingFits) -> Vec<Vec<f64>> {
    let all = [&fits.coefficients, &fits.std_errors, &fits.sigma, &fits.r_squared, &fits.digits];
    let line = |row: usize| all.iter().flat_map(|matrix| matrix.part(row..row + 1).to_vec().unwrap()).collect();
    (0..fits.sigma.rows()).map(line).collect()
}

fn rolled(engine: &Engine, sample: &Sample, window: Window, options: &Options) -> RollingFits {
    let (x, y) = sample.laid_out(Order::Rows, None);
    engine.fit_rolling(&Rows::new(&x, &y), None, window, options).unwrap()
}

fn check(line: &[f64], exact: &Exact, least: f64, label: &str) {
    let terms = exact.coefficients.len();
    let of_terms = exact.coefficients.iter().zip(&exact.std_errors).zip(line);
    let of_terms = of_terms.map(|((want, spread), got)| (got - want).abs() / want.abs().max(*spread));
    let spreads = exact.std_errors.iter().chain([&exact.sigma]).zip(&line[terms..]);
    let (digits, claimed) =
        (worst(of_terms.chain(spreads.map(|(want, got)| (got / want - 1.0).abs()))), line[2 * terms + 2]);
    assert!(claimed >= least && digits >= claimed - 0.3, "{label}: {digits:.1} digits, and claims {claimed}");
    assert!((line[2 * terms + 1] - exact.r_squared).abs() < 0.1f64.powf(least), "{label}");
}

#[test]
fn every_window_has_the_digits_that_it_claims() {
    for seed in 0..14 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (columns, intercept, as_f32) = ([1, 2, 3, 8, 17][seed as usize % 5], seed % 4 != 3, seed % 3 == 2);
        let length = [columns + 3, 31, 32, 64, 65, 66, 200][seed as usize % 7];
        let (unit, noise) =
            if as_f32 { (1.0, 1.0) } else { ([1.0, 1e-150, 1e90][seed as usize / 5], 0.1f64.powi(random.i32(0..7))) };
        let sizes = [2 * length + 70, length - 1, 0, length, length + 1];
        let sample = Sample::new(sizes.iter().sum(), columns, as_f32, seed, |index, row, random| {
            row.fill_with(|| unit * (40.0 + normal(random)));
            row[0] = unit * (2000.0 + index as f64);
            row.iter().step_by(2).sum::<f64>() / unit + noise * normal(random)
        });
        let (groups, options) = (Groups::from_sizes(sizes), Options::default().intercept(intercept));
        let expands = seed % 6 >= 4;
        let window = if expands { Window::Expanding(length) } else { Window::Rolling(length) };
        let found = [(&*CPU, Order::Gaps, None), (&*GPU, Order::Columns, None), (&*GPU, Order::Rows, Some(&*GPU))];
        let found = found.map(|(engine, order, on)| {
            let (x, y) = sample.laid_out(order, on);
            let fits = engine.fit_rolling(&Rows::new(&x, &y), Some(&groups), window, &options).unwrap();
            assert_eq!(fits.warnings, [], "seed {seed}");
            lines(&fits)
        });
        for span in (0..sizes.len()).map(|group| groups.span(group)) {
            for row in span.clone() {
                let is_full = row + 1 >= span.start + length;
                assert!(
                    found.iter().flat_map(|lines| &lines[row]).all(|value| value.is_nan() != is_full),
                    "seed {seed}, {row}"
                );
                if is_full && (row + 2 >= span.end || random.usize(..4 * columns) == 0) {
                    let exact = Exact::of(
                        &sample.take(if expands { span.start } else { row + 1 - length }..row + 1),
                        intercept,
                    );
                    let exact = if intercept { exact } else { Exact { r_squared: exact.uncentred_r_squared, ..exact } };
                    let least = if as_f32 { 4.0 } else { 10.0 };
                    found
                        .iter()
                        .for_each(|lines| check(&lines[row], &exact, least, &format!("seed {seed}, row {row}")));
                }
            }
        }
    }
}

#[test]
fn an_outlier_changes_no_bit_of_a_window_that_does_not_hold_it() {
    let (clean, window) = (Sample::easy(400, 2, false), Window::Rolling(70));
    for (name, engine) in all() {
        for options in [Options::default(), Options::default().precision(Precision::Extended)] {
            let before = lines(&rolled(engine, &clean, window, &options));
            // The first is where a run starts.
            for (at, size) in [(139, 1e8), (150, -1e15), (208, 1e200)] {
                let mut sample = clean.clone();
                (sample.x[2 * at], sample.y[at]) = (size, 3.0);
                let fits = rolled(engine, &sample, window, &options);
                let after = lines(&fits);
                assert!((69..at).chain(at + 70..400).all(|row| before[row] == after[row]), "{name}, {size}");
                if size < 1e100 {
                    check(&after[at + 5], &Exact::of(&sample.take(at - 64..at + 6), true), 10.0, name);
                } else {
                    assert!(
                        after[at][0].is_nan()
                            && matches!(fits.warnings[..], [Warning::Windows { windows: 70, of: 331, .. }])
                    );
                }
            }
        }
    }
}

#[test]
fn scattered_groups_take_weights_and_a_row_of_none_is_in_no_window() {
    let sample = Sample::easy(900, 2, false);
    let labels: Vec<u64> = (0..900).map(|row| [9, 4, 9][row % 3]).collect();
    let weights: Vec<f64> = (0..900).map(|row| 1e9 * f64::from(row % 7)).collect();
    let small = with_limits(wgpu::Limits { max_storage_buffer_binding_size: 1 << 13, ..Default::default() });
    for (engine, on) in [(&*CPU, None), (&*GPU, None), (&*GPU, Some(&*GPU)), (&small, None)] {
        let (x, y) = sample.laid_out(Order::Rows, on);
        let (rows, groups) = (Rows::new(&x, &y).weights(&Matrix::vector(&weights)), Groups::from_labels(&labels));
        let options = Options::default().chunk_rows(100);
        let found = lines(&engine.fit_rolling(&rows, Some(&groups), Window::Rolling(40), &options).unwrap());
        for row in (0..900).step_by(13) {
            let own: Vec<usize> =
                (0..=row).rev().filter(|&at| labels[at] == labels[row] && weights[at] > 0.0).take(40).collect();
            if weights[row] == 0.0 || own.len() < 40 {
                assert!(found[row][0].is_nan());
                continue;
            }
            let (x, y) = sample.take(own.iter().copied()).laid_out(Order::Rows, None);
            let weights = Matrix::vector(own.iter().map(|&at| weights[at]).collect::<Vec<_>>());
            let fit = CPU.fit_rows(Rows::new(&x, &y).weights(&weights), &Options::default()).unwrap();
            let others = fit.std_errors().iter().copied().chain([fit.sigma(), fit.r_squared()]).flatten();
            let want = fit.coefficients().iter().copied().chain(others);
            assert!(worst(want.zip(&found[row]).map(|(want, got)| (got / want - 1.0).abs())) > 10.0, "row {row}");
        }
    }
}

#[test]
fn a_window_that_cannot_tell_a_term_or_has_no_residuals_says_so() {
    let sample = Sample::new(120, 3, false, 1, |index, row, random| {
        (row[0], row[1]) = (normal(random), f64::from(index == 50));
        row[2] = if index < 100 { normal(random) } else { 0.1 * row[0] };
        row[0] + if index < 20 { 0.0 } else { normal(random) }
    });
    for (name, engine) in all() {
        let fits = rolled(engine, &sample, Window::Rolling(20), &Options::default());
        let (found, told) = (lines(&fits), fits.warnings.iter().map(ToString::to_string).collect::<Vec<_>>());
        let undefined = |row: usize| (0..9).filter(|&at| found[row][at].is_nan()).collect::<Vec<_>>();
        assert_eq!(
            [19, 49, 50, 119].map(undefined),
            [vec![2, 4, 5, 6, 7, 8], vec![2, 6], vec![], vec![2, 3, 6, 7]],
            "{name}"
        );
        assert!((found[19][1] - 1.0).abs() < 1e-14);
        let kept = [0, 1, 3, 4, 5, 7, 8, 9, 10].map(|at| found[49][at]);
        check(&kept, &Exact::of(&sample.take(30..50).without(&[1]), true), 10.0, name);
        assert!(told.len() == 2 && told[0].starts_with("in 81 of the 101") && told[0].ends_with("x2, x3"), "{told:?}");
        assert!(told[1].starts_with("in 1 of the 101"), "{told:?}");
    }
}

#[test]
fn a_refusal_names_its_cause() {
    let mut sample = Sample::easy(30, 2, false);
    assert_eq!(rolled(&CPU, &sample, Window::Rolling(usize::MAX), &Options::default()).warnings.len(), 1);
    sample.x[2 * 17 + 1] = f64::NAN;
    let (x, y) = sample.laid_out(Order::Rows, None);
    let groups = Groups::from_labels(&[1, 2].repeat(15));
    for (_, engine) in all() {
        let error =
            |window, options| engine.fit_rolling(&Rows::new(&x, &y), Some(&groups), window, &options).unwrap_err();
        assert_eq!(
            error(Window::Rolling(5), Options::default()),
            Error::NotFinite { row: 17, column: "x2".to_owned() }
        );
        assert_eq!(error(Window::Rolling(2), Options::default()), Error::TooFewRows { rows: 2, terms: 3 });
        assert!(matches!(
            error(Window::Expanding(0), Options::default().covariance(Covariance::Hc1)),
            Error::Unavailable { .. }
        ));
    }
}
