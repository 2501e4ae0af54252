//! Collinear columns are left out and named, and nearly collinear ones are solved.

use super::engines::CPU;
use super::exact::{Exact, agreement};
use super::sample::{Sample, normal};
use crate::{Options, Precision, Warning};

#[test]
fn a_dummy_trap_in_three_million_rows_is_named() {
    let sample = Sample::new(3_000_000, 4, true, 1, |_, row, random| {
        row[random.usize(..3)] = 1.0;
        row[3] = normal(random);
        row[0] - 2.0 * row[1] + row[3] + normal(random)
    });
    let reference = sample.without(&[2]).fit(&CPU, &Options::default().precision(Precision::Extended));
    for (name, fit) in sample.fit_everywhere(&Options::default().names(["north", "south", "west", "age"])) {
        assert_eq!(fit.warnings(), [Warning::Aliased { names: vec!["west".to_owned()] }], "{name}");
        assert_eq!((fit.coefficients()[3], fit.std_errors()[3], fit.df_resid()), (0.0, None, 2_999_996));
        for (got, want) in fit.terms().iter().zip(reference.terms()) {
            assert!((got.estimate - want.estimate).abs() < 1e-9, "{name}: {got:?}");
        }
    }
}

#[test]
fn the_later_column_is_left_out_in_the_one_step_and_the_blocked_inverse() {
    for (columns, kernel) in [(40, "invert_whole"), (150, "invert_panel")] {
        let left_out = [3, 27, 28, 29, columns - 1];
        let sample = Sample::new(400, columns, false, 2, |_, row, random| {
            row.fill_with(|| normal(random));
            [row[3], row[27], row[28], row[29]] = [1e-9 * (row[0] - row[1]), 0.0, 0.1, 1e9 * row[26]];
            row[columns - 1] = 0.3 * row[2] + 0.7 * row[35] + 5.0;
            row[0] + normal(random)
        });
        let reference = sample.without(&left_out).fit(&CPU, &Options::default());
        for (name, fit) in sample.fit_everywhere(&Options::default()) {
            assert_eq!(fit.aliased(), left_out, "{name}");
            assert!(name == "cpu" || fit.kernels().iter().any(|run| run.name.starts_with(kernel)));
            let doubts = fit.warnings().iter().any(|warning| matches!(warning, Warning::MaybeNotAliased { .. }));
            assert_eq!(doubts, name == "portable");
            for (got, want) in fit.terms().iter().zip(reference.terms()) {
                assert!((got.estimate - want.estimate).abs() < 1e-10 * want.std_error.unwrap(), "{name}: {got:?}");
            }
        }
    }
}

#[test]
fn a_small_difference_of_large_columns_inherits_their_rounding() {
    let sample = Sample::new(300, 6, false, 3, |_, row, random| {
        let (start, duration, net, tax) =
            (1.7e9 + 1e3 * random.f64(), 60.0 * random.f64(), 1e7 * random.f64(), random.f64());
        row.copy_from_slice(&[start, start + duration, duration, net, net + tax, tax]);
        duration + normal(random)
    });
    let exact = Exact::of(&sample.without(&[2, 5]), true);
    for (name, fit) in sample.fit_everywhere(&Options::default()) {
        if name == "portable" {
            assert!(fit.aliased().contains(&2) && fit.warnings().len() > 1, "{:?}", fit.warnings());
        } else {
            assert_eq!(fit.aliased(), [2, 5], "{name}");
            exact.check(&fit, 12.0, name);
        }
    }
}

/// The shape of NIST's Filip: a tenth-degree polynomial far from zero.
#[test]
fn a_nearly_collinear_polynomial_is_solved_in_full() {
    let sample = Sample::new(82, 10, false, 4, |_, row, random| {
        let x: f64 = -3.0 - 6.0 * random.f64();
        (1..).zip(row).for_each(|(power, value)| *value = x.powi(power));
        x.sin() + 0.01 * normal(random)
    });
    let exact = Exact::of(&sample, true);
    for (name, fit) in sample.fit_everywhere(&Options::default()) {
        if name == "portable" {
            assert!(fit.warnings().iter().any(|warning| matches!(warning, Warning::MaybeNotAliased { .. })));
        } else {
            assert_eq!(fit.warnings(), []);
            exact.check(&fit, 10.0, name);
        }
    }
}

#[test]
fn a_wide_design_agrees_between_the_engines() {
    let fits = Sample::easy(1500, 301, false).fit_everywhere(&Options::default());
    for (name, fit) in &fits {
        assert!(fit.aliased().is_empty() && agreement(&fits[0].1, fit) >= 10.0, "{name}");
    }
}

/// In each triple, d = b − a is hidden by the rounding of a and b. Finding them must not take a sweep for each.
#[test]
fn hidden_dependences_take_a_few_sweeps_in_all() {
    let sample = Sample::new(200, 60, false, 2, |_, row, random| {
        for triple in row.chunks_mut(3) {
            let (a, d) = (random.i64(9_000_000_000..11_000_000_000), random.i64(-20_000..20_000));
            triple.copy_from_slice(&[a, a + d, d].map(|value| value as f64 / 1e4));
        }
        random.f64()
    });
    for (name, fit) in sample.fit_everywhere(&Options::default()) {
        assert_eq!(fit.rank(), 41, "{name}");
        let sweeps = fit.kernels().iter().filter(|run| run.name.starts_with("invert_whole"));
        assert!(sweeps.map(|run| run.dispatches).sum::<u64>() <= 8, "{name}: {:?}", fit.kernels());
    }
}
