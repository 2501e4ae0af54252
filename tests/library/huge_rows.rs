//! One huge row makes every bound on rounding huge. It must not make a fit pass for exact, by any way in.

use super::engines::{CPU, GPU, all};
use super::sample::{Order, Sample, normal};
use super::study::{Study, check_claims};
use crate::{Covariance, Fit, Groups, Matrix, Options, Precision, Rows, Warning};

/// y = 5 + a + 2b and noise, except in one row, where a and y hold netCDF's fill value or a smaller one.
fn filled(value: f64, at: usize) -> Study {
    Study::from(Sample::new(60, 2, false, 3, |index, row, random| {
        row.fill_with(|| normal(random));
        if index == at {
            row[0] = value;
            return value;
        }
        5.0 + row[0] + 2.0 * row[1] + 0.1 * normal(random)
    }))
}

fn check(fit: &Fit, study: &Study, label: &str) {
    assert!(fit.sigma() > Some(0.0) && !fit.warnings().contains(&Warning::ExactFit), "{label}\n{fit}");
    check_claims(fit, &study.without(&fit.aliased()).textbook(true, Covariance::Classical), label);
}

fn cases() -> impl Iterator<Item = Study> {
    [1e12, 1e20, 9.96921e36].into_iter().flat_map(|value| [0, 31].map(|at| filled(value, at)))
}

#[test]
fn single_fits_and_saved_moments() {
    for study in cases() {
        for (name, fit) in study.sample.fit_everywhere(&Options::default()) {
            check(&fit, &study, name);
        }
        let mut sums = CPU.accumulator(&Options::default()).unwrap();
        study.chunks(25).iter().for_each(|chunk| sums.push(chunk).unwrap());
        check(&CPU.restore(&sums.to_bytes(), &Options::default()).unwrap().solve().unwrap(), &study, "moments");
    }
}

#[test]
fn each_response_is_judged_by_its_own_steps() {
    for study in cases() {
        let (x, _) = study.sample.laid_out(Order::Rows, None);
        let coarse = (0..60).map(|row| 1e40 * f64::from(row));
        let both = Matrix::column_major(coarse.chain(study.sample.y.clone()).collect::<Vec<_>>(), 60, 2).unwrap();
        check(&CPU.fit_responses(Rows::new(&x, &both), &Options::default()).unwrap()[1], &study, "responses");
    }
}

#[test]
fn groups_and_their_table() {
    let (groups, options) = (Groups::from_sizes([60]), Options::default());
    for study in cases() {
        for on in [None, Some(&*GPU)] {
            let fit = GPU.fit_groups(&study.whole(on), &groups, &options).unwrap().remove(0).unwrap();
            check(&fit, &study, "groups");
            let table = GPU.tabulate_groups(&study.whole(on), &groups, &options).unwrap();
            let sigma = GPU.download(&table.sigma).unwrap().to_vec().unwrap()[0];
            assert!(sigma > 0.0 && ((sigma - 0.1).abs() < 0.03 || !table.warnings.is_empty()), "{sigma}");
        }
    }
}

#[test]
fn a_fit_that_is_exact_is_still_called_so() {
    let sample = Sample::new(60, 2, false, 3, |_, row, random| {
        row.fill_with(|| f64::from(random.i32(-900..900)));
        5.0 + row[0] + 2.0 * row[1]
    });
    for (name, engine) in all() {
        for precision in [Precision::Auto, Precision::Double] {
            let fit = sample.fit(engine, &Options::default().precision(precision));
            assert!(fit.warnings().contains(&Warning::ExactFit) && fit.std_error_digits().is_none(), "{name}\n{fit}");
        }
    }
}
