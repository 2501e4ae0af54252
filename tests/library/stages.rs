//! The public stages one by one, against exact arithmetic.

use super::engines;
use super::engines::GPU;
use super::exact::Exact;
use super::sample::{Order, Sample};
use crate::{Error, Matrix, Options, Precision};

fn assert_close(got: &[f64], want: &[f64], tolerance: f64, label: &str) {
    let size = want.iter().fold(0.0, |size, value| value.abs().max(size));
    assert_eq!(got.len(), want.len(), "{label}");
    assert!(
        got.iter().zip(want).all(|(got, want)| (got - want).abs() <= tolerance * size),
        "{label}: {got:?} for {want:?}"
    );
}

#[test]
fn each_stage_gives_its_matrix() {
    for (intercept, as_f32, precision, tolerance) in [
        (true, false, Precision::Auto, 1e-11),
        (false, false, Precision::Double, 1e-11),
        (true, true, Precision::Single, 2e-5),
    ] {
        let sample = Sample::easy(301, 6, as_f32);
        let exact = Exact::of(&sample, intercept);
        let order = exact.coefficients.len();
        let z = |row: usize| intercept.then_some(1.0).into_iter().chain(sample.row(row).iter().copied());
        let dot = |line: &[f64], row: usize| line.iter().zip(z(row)).map(|(a, b)| a * b).sum::<f64>();
        let c: Vec<f64> = exact.inverse.chunks(order).flat_map(|line| (0..301).map(|row| dot(line, row))).collect();
        let leverage: Vec<f64> =
            (0..301).map(|row| z(row).enumerate().map(|(j, value)| c[301 * j + row] * value).sum()).collect();
        let fitted: Vec<f64> = (0..301).map(|row| dot(&exact.coefficients, row)).collect();
        let residuals: Vec<f64> = sample.y.iter().zip(&fitted).map(|(y, fitted)| y - fitted).collect();
        let mut other = sample.clone();
        other.y.iter_mut().for_each(|y| *y = f64::from((1e6 * *y * *y) as f32));

        let options = Options::default().intercept(intercept).precision(precision).chunk_rows(130);
        for (name, engine, on) in engines::all().map(|(name, engine)| (name, engine, None)).into_iter().chain([(
            "resident",
            &*GPU,
            Some(&*GPU),
        )]) {
            let check = |got: &[f64], want: &[f64], what: &str| {
                assert_close(got, want, tolerance, &format!("{what}, {name}, {precision:?}"))
            };
            let (x, y) = sample.laid_out(Order::Rows, on);
            let a = engine.gram(&x, &options).unwrap();
            check(&a.to_vec().unwrap(), &exact.gram, "A");
            let b = a.invert().unwrap();
            check(&b.to_vec().unwrap(), &exact.inverse, "B");
            assert!(b.warnings().is_empty() && (a.order(), b.order()) == (order, order));
            let projection = b.project(&x).unwrap();
            check(&projection.to_vec().unwrap(), &c, "C");
            check(&projection.apply(&y).unwrap().values, &exact.coefficients, "D");
            check(
                &projection.apply(&other.laid_out(Order::Gaps, None).1).unwrap().values,
                &Exact::of(&other, intercept).coefficients,
                "a second D",
            );
            check(&b.leverage(&x).unwrap().values, &leverage, "leverage");
            let by_row = engine.fit(&x, &y, &options).unwrap().residuals(&x, &y).unwrap();
            check(&by_row.fitted, &fitted, "fitted values");
            check(&by_row.residuals, &residuals, "residuals");
        }
    }
}

#[test]
fn the_stages_leave_out_aliased_columns_and_refuse_bad_input() {
    let values = [1.0, 2.0, 2.0, 4.0, 4.0, 8.0, 5.0, 10.0];
    let (x, y) = (Matrix::row_major(&values, 4, 2).unwrap(), Matrix::vector(&[3.0, 5.0, 9.0, 11.0]));
    let (bad_x, bad_y) = (
        Matrix::row_major(&[1.0, 2.0, 2.0, 4.0, 4.0, f64::NAN, 5.0, 10.0], 4, 2).unwrap(),
        Matrix::vector(&[3.0, f64::INFINITY, 9.0, 11.0]),
    );
    let (in_x, in_y) =
        (Error::NotFinite { row: 2, column: "x2".to_owned() }, Error::NotFinite { row: 1, column: "y".to_owned() });
    for (name, engine) in engines::all() {
        let inverse = engine.gram(&x, &Options::default()).unwrap().invert().unwrap();
        let projection = inverse.project(&x).unwrap();
        assert_eq!(inverse.aliased(), [1]);
        assert_close(&projection.apply(&y).unwrap().values, &[1.0, 2.0, 0.0], 1e-12, name);

        assert_eq!(engine.gram(&bad_x, &Options::default()).unwrap_err(), in_x);
        assert_eq!(inverse.project(&bad_x).unwrap_err(), in_x);
        assert_eq!(inverse.leverage(&bad_x).unwrap_err(), in_x);
        assert_eq!(projection.apply(&bad_y).unwrap_err(), in_y);
        assert_eq!(engine.fit(&x, &y, &Options::default()).unwrap().residuals(&x, &bad_y).unwrap_err(), in_y);
        assert!(matches!(inverse.project(&y), Err(Error::Shape { expected: 2, found: 1, .. })));
        assert!(matches!(projection.apply(&Matrix::vector(&values)), Err(Error::Shape { expected: 4, found: 8, .. })));
    }
}

/// The CPU engine, whose B is always on the host, is the reference.
#[test]
fn a_large_inverse_stays_on_the_device_until_it_is_needed() {
    use super::engines::{CPU, GPU, PORTABLE};
    use super::exact::{agreement, worst};
    let mut sample = Sample::easy(900, 390, true);
    (0..900).for_each(|row| sample.x[390 * row + 200] = sample.x[390 * row + 7]);
    let want = sample.fit(&CPU, &Options::default().precision(crate::Precision::Double));
    let covariance = want.covariance_matrix().unwrap().unwrap();
    for engine in [&GPU, &PORTABLE] {
        let fit = sample.fit(engine, &Options::default());
        assert!(fit.kernels().iter().any(|run| run.name.starts_with("margins")) && fit.aliased() == [200]);
        assert!(agreement(&want, &fit) >= fit.digits().min(want.digits()) - 1.0 && fit.digits() >= 4.0);
        let errors = fit
            .covariance_matrix()
            .unwrap()
            .unwrap()
            .into_iter()
            .zip(&covariance)
            .map(|(got, want)| (got - want).abs() / covariance[392]);
        assert!(worst(errors) >= 4.0);
    }
}
