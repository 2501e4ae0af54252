//! The figures around the coefficients, and the cases where some are undefined.

use super::exact::Exact;
use super::sample::{Sample, normal};
use crate::number::distributions;
use crate::{Options, Warning};

fn close(got: f64, want: f64, tolerance: f64) -> bool {
    (got - want).abs() <= tolerance * want.abs()
}

fn table(columns: usize, rows: &[&[f64]]) -> Sample {
    Sample::new(rows.len(), columns, false, 0, |index, row, _| {
        row.copy_from_slice(&rows[index][..columns]);
        rows[index][columns]
    })
}

/// With two degrees of freedom, t and F have closed forms.
#[test]
fn a_line_through_four_points() {
    for (name, fit) in
        table(1, &[&[1.0, 3.0], &[2.0, 4.0], &[3.0, 8.0], &[4.0, 9.0]]).fit_everywhere(&Options::default())
    {
        let (slope, std_error) = (&fit.terms()[1], 0.18f64.sqrt());
        let (t, critical) = (2.2 / std_error, 0.95 * (2.0f64 / (1.0 - 0.95 * 0.95)).sqrt());
        let p = 1.0 - t / (2.0 + t * t).sqrt();
        let (low, high) = slope.ci_low.zip(slope.ci_high).unwrap();
        let got = [
            slope.std_error,
            slope.t_value,
            slope.p_value,
            Some(low),
            Some(high),
            fit.sigma(),
            fit.r_squared(),
            fit.adj_r_squared(),
            fit.f_test().map(|test| test.statistic),
            fit.f_test().map(|test| test.p_value),
        ];
        let want = [
            std_error,
            t,
            p,
            2.2 - critical * std_error,
            2.2 + critical * std_error,
            0.9f64.sqrt(),
            24.2 / 26.0,
            1.0 - 2.7 / 26.0,
            t * t,
            p,
        ];
        assert!(
            got.iter().zip(want).all(|(got, want)| close(got.unwrap(), want, 1e-11)),
            "{name}: {got:?} for {want:?}"
        );
        assert_eq!((slope.name.as_str(), fit.n_obs(), fit.df_model(), fit.df_resid()), ("x1", 4, 1, 2));
    }
}

/// The expected values are from mpmath at 60 digits.
#[test]
fn tail_probabilities() {
    for (t, df, p) in [
        (0.001, 7.0, 0.9992300172449988),
        (1.0, 1.0, 0.5),
        (2.5, 3.0, 0.08770664700806555),
        (20.75, 217.0, 2.0075039794396126e-53),
        (1.01, 90000.0, 0.3124980053479407),
        (1.8, 90000.0, 0.071863985715982),
        (30.0, 90000.0, 9.218852421457185e-197),
        (1.96, 100000.0, 0.04999856319430164),
        (30.0, 100000.0, 7.378536872222233e-197),
        (5.0, 1e9, 5.733032403951629e-07),
    ] {
        assert!(
            close(distributions::t_two_sided(t, df), p, 1e-8),
            "t = {t}, df = {df}: {}",
            distributions::t_two_sided(t, df)
        );
        assert!(p < 1e-3 || close(distributions::t_critical(1.0 - p, df as u64).unwrap().unwrap(), t, 1e-8));
    }
    for (f, df_model, df_resid, p) in [
        (487.3, 2.0, 217.0, 5.568297938177112e-81),
        (0.3, 5.0, 10.0, 0.9019579816310674),
        (1.05, 1000.0, 2e5, 0.13310588870061568),
        (1.02, 8000.0, 5e6, 0.10368919480555079),
        (1.2, 256.0, 1e6, 0.015539856014895383),
        (3.0, 4.0, 6e7, 0.017351272672921584),
        (1.3, 100.0, 1e5, 0.023581055602693052),
        (2.0, 101.0, 1.2e5, 1.0290291755689806e-08),
        (1.0, 1001.0, 1e6, 0.4940647436296954),
        (1.4, 3000.0, 3.1e6, 1.18683745401717e-43),
        (0.97, 8191.0, 1e12, 0.9734559103052899),
        (1.5, 8192.0, 9000.0, 6.548988129344383e-79),
        (0.9, 333.0, 7.0, 0.6444596329279271),
        (40.0, 1.0, 1e9, 2.539629655586627e-10),
        (0.0, 3.0, 50.0, 1.0),
    ] {
        assert!(
            close(distributions::f_upper(f, df_model, df_resid), p, 1e-9),
            "F = {f}: {}",
            distributions::f_upper(f, df_model, df_resid)
        );
    }
}

#[test]
fn r_squared_is_centred_only_when_the_columns_span_a_constant() {
    let groups = Sample::new(900, 3, false, 1, |index, row, random| {
        row[index % 2] = 1.0;
        row[2] = normal(random);
        1e5 + row[0] + normal(random)
    });
    let exact = Exact::of(&groups, false);
    for precision in [crate::Precision::Auto, crate::Precision::Double] {
        for (name, fit) in groups.fit_everywhere(&Options::default().intercept(false).precision(precision)) {
            assert!(fit.has_constant() && fit.df_model() == 2, "{name}");
            exact.check(&fit, 7.0, name);
        }
    }
    for (name, fit) in
        table(1, &[&[1.0, 1.0], &[2.0, 3.0], &[3.0, 2.0]]).fit_everywhere(&Options::default().intercept(false))
    {
        assert!(!fit.has_constant() && close(fit.r_squared().unwrap(), 169.0 / 196.0, 1e-12), "{name}");
        assert!(close(fit.adj_r_squared().unwrap(), 1.0 - 1.5 * 27.0 / 196.0, 1e-12));
    }
}

#[test]
fn a_constant_response_has_no_r_squared() {
    let sample = table(2, &[&[1.0, 0.0, 0.1], &[0.0, 1.0, 0.1], &[1.0, 0.0, 0.1], &[0.0, 1.0, 0.1], &[0.0, 1.0, 0.1]]);
    for (name, fit) in sample.without(&[1]).fit_everywhere(&Options::default()) {
        assert_eq!((fit.coefficients(), fit.r_squared(), fit.f_test()), (&[0.1, 0.0][..], None, None), "{name}");
        assert_eq!(fit.warnings(), [Warning::ConstantResponse]);
    }
    for (name, fit) in sample.fit_everywhere(&Options::default().intercept(false)) {
        assert_eq!((fit.r_squared(), fit.warnings()), (None, &[Warning::ConstantResponse][..]), "{name}");
    }
}

#[test]
fn as_many_rows_as_terms_gives_estimates_and_no_errors() {
    for (name, fit) in table(1, &[&[1.0, 3.0], &[4.0, 9.0]]).fit_everywhere(&Options::default()) {
        assert!(close(fit.coefficients()[0], 1.0, 1e-12) && close(fit.coefficients()[1], 2.0, 1e-12), "{name}");
        assert_eq!((fit.std_errors(), fit.sigma(), fit.adj_r_squared()), (&[None, None][..], None, None));
        assert_eq!((fit.terms()[0].ci_low, fit.warnings()), (None, &[Warning::Saturated][..]));
    }
}

#[test]
fn an_exact_fit_says_so_and_its_zeros_are_zero() {
    let sample = Sample::new(50, 2, false, 2, |_, row, random| {
        row.fill_with(|| f64::from(random.i8(..)));
        3.0 * row[0]
    });
    for (name, fit) in sample.fit_everywhere(&Options::default()) {
        let &[intercept, slope, other] = fit.coefficients() else { panic!() };
        assert!(
            (intercept, other) == (0.0, 0.0) && close(slope, 3.0, 1e-13) && fit.digits() > 11.0,
            "{name}: {:?}",
            fit.coefficients()
        );
        assert_eq!((fit.warnings(), fit.r_squared()), (&[Warning::ExactFit][..], Some(1.0)));
    }
}
