//! Every kernel within what WebGPU guarantees. These are the tests for a back end that has no f64.

use super::engines::{CPU, PORTABLE};
use super::exact::{Exact, agreement, worst};
use super::many::groups::{check_table, samples, stacked};
use super::sample::{ORDERS, Order, Sample};
use super::study::relative;
use crate::{Covariance, Options, Precision, Rows};

#[test]
fn dense_and_sparse_fits_of_every_width() {
    for (columns, order) in [3, 16, 40, 140].into_iter().zip(ORDERS.into_iter().cycle()).chain([(9, Order::Csr)]) {
        for (precision, as_f32, least) in [(Precision::Single, true, 4.0), (Precision::Double, false, 10.0)] {
            let (sample, options) =
                (Sample::easy(1500, columns, as_f32), Options::default().covariance(Covariance::Hc2));
            let (want, (x, y)) =
                (sample.fit(&CPU, &options), sample.laid_out(order, Some(&*PORTABLE).filter(|_| as_f32)));
            let fit = PORTABLE.fit(&x, &y, &options.precision(precision)).unwrap();
            let errors =
                fit.std_errors().iter().zip(want.std_errors()).map(|(got, want)| relative(*got, want.unwrap()));
            assert!(agreement(&want, &fit).min(worst(errors)) >= least, "k = {columns}\n{fit}");
            let applied = fit.inverse().project(&x).unwrap().apply(&y).unwrap().values;
            assert!(
                applied.iter().zip(want.coefficients()).all(|(got, want)| (got - want).abs() < 10f64.powf(1.0 - least))
            );
        }
    }
}

#[test]
fn groups() {
    let samples = samples(&[30, 2000, 17], 5, true);
    let (whole, groups) = stacked(&samples);
    let (x, y) = whole.laid_out(Order::Rows, Some(&PORTABLE));
    for precision in [Precision::Single, Precision::Double] {
        let table =
            PORTABLE.tabulate_groups(&Rows::new(&x, &y), &groups, &Options::default().precision(precision)).unwrap();
        (0..3).for_each(|group| {
            check_table(&PORTABLE, &table, group, &Exact::of(&samples[group], true), 4.0, "portable")
        });
    }
}

#[test]
fn products_with_short_and_long_rows() {
    for inner in [2, 8, 30, 200] {
        let (a, b) = (Sample::easy(7, inner, true), Sample::easy(inner, 25, true).laid_out(Order::Csr, None).0);
        for a in [Order::Rows, Order::Csr].map(|order| a.laid_out(order, None).0) {
            let [got, want] = [&*PORTABLE, &*CPU]
                .map(|engine| engine.multiply(&a, &b, &Options::default()).unwrap().matrix.to_vec().unwrap());
            assert!(got.len() == 175 && got.iter().zip(want).all(|(got, want)| (got - want).abs() < 1e-3), "{inner}");
        }
    }
}

/// The fit is so close that two f32 leave few digits of its residuals.
#[test]
fn portable_keeps_the_digits_of_a_quadratic_in_large_integers() {
    for seed in 0..40 {
        let sample = Sample::new(7, 2, false, seed, |_, row, random| {
            let x = f64::from(random.i32(46_000..71_000));
            row.copy_from_slice(&[x, x * x]);
            3.0 + 2.0 * x + 0.5 * x * x + f64::from(random.i32(-3..4))
        });
        let (fit, exact) = (sample.fit(&PORTABLE, &Options::default()), Exact::of(&sample, true));
        assert!(exact.digits(&fit) >= 8.7_f64.max(fit.digits()), "seed {seed}: {:.1}\n{fit}", exact.digits(&fit));
    }
}
