//! Poisson, logit and probit models.

mod absorbed;
mod reference;
mod separation;

use std::convert::Infallible;

use proptest::prelude::*;

use super::digits::seeded;
use super::engines::{self, CPU, GPU, PORTABLE};
use super::sample::Order;
use super::study::Study;
use super::traffic::traffic;
use crate::Family::{Logit, Poisson, Probit};
use crate::{Covariance, Device, Engine, Error, Family, Groups, Matrix, Options, Rows, Source, Warning};
use reference::{Reference, study};

const FAMILIES: [Family; 3] = [Poisson, Logit, Probit];

fn of(family: Family) -> Options {
    Options::default().family(family)
}

#[test]
fn each_family_and_covariance_agrees_with_the_textbook_from_every_source() {
    let kinds = [Covariance::Classical, Covariance::Hc0, Covariance::Hc1, Covariance::Cluster];
    for (index, (family, kind)) in FAMILIES.into_iter().flat_map(|family| kinds.map(|kind| (family, kind))).enumerate()
    {
        let study = study(family, 700, false, 3).clustered(usize::from(kind == Covariance::Cluster));
        let study = if index % 3 == 0 { study.weighted() } else { study };
        let offset: Vec<f64> = (0..700).map(|row| 0.5 * f64::from(row).sin()).collect();
        let (want, options) = (Reference::new(&study, Some(&offset), family, kind), of(family).covariance(kind));
        let part = |rows: std::ops::Range<usize>, order, on| {
            study.part(rows.clone(), order, on).offset(&Matrix::vector(&offset[rows]))
        };
        for (name, engine) in engines::all() {
            let order = [Order::Rows, Order::Gaps, Order::Csr][index % 3];
            let chunks = [0..300, 300..301, 301..700].map(|rows| part(rows, order, (name == "gpu").then_some(engine)));
            let sources =
                [part(0..700, order, None).into(), Source::replay(|| chunks.clone().map(Ok::<_, Infallible>))];
            for (way, source) in ["whole", "in chunks"].into_iter().zip(sources) {
                let least = if name == "portable" { 9.0 } else { 10.0 };
                want.check(
                    &engine.fit_rows(source, &options).unwrap(),
                    least,
                    &format!("{family:?}, {kind:?}, {name}, {way}"),
                );
            }
        }
    }
}

#[test]
fn f32_rows_stay_on_the_device_through_the_iterations() {
    for (engine, family) in [(Engine::new(Device::Gpu), Probit), (Engine::portable(Device::Gpu), Poisson)] {
        let (engine, options) =
            (engine.unwrap(), of(family).covariance(Covariance::Cluster).precision(crate::Precision::Single));
        let [few, many] = [5000, 50_000].map(|rows| {
            let study = study(family, rows, true, 1).weighted().clustered(1);
            let (rows, iterations) =
                (study.selected(&engine, true), |fit: &crate::Fit| fit.summary(0.95).unwrap().iterations.unwrap());
            let fit = engine.fit_rows(rows.clone(), &options).unwrap();
            if study.sample.rows() == 5000 {
                Reference::new(&study, None, family, Covariance::Cluster).check(&fit, 4.0, family.name());
            }
            let found = traffic(&engine, rows, &options);
            [found.bytes_down, found.bytes_up].map(|bytes| bytes / iterations(&fit))
        });
        // One column is 200,000 bytes. The totals are 64 for each 512 rows, until the device is full.
        assert!(many[0] < 15_000 && many[1] < 2 * few[1] && many[1] < 30_000, "{few:?}, {many:?}");
    }
}

proptest! {
    #![proptest_config(seeded(24))]

    /// A column's units and origin, the counts' units and the weights' units change the answer only as they must.
    #[test]
    fn units_do_not_matter(seed in 0..1000u64, family in 0..3usize, engine in 0..3usize, powers in prop::array::uniform3(-40..40i32), origin in 0..14i32) {
        let (family, [of_x, of_y, of_weights]) = (FAMILIES[family], powers.map(|power| 2f64.powi(power)));
        let mut study = study(family, 300, true, seed).weighted();
        let want = Reference::new(&study, None, family, Covariance::Hc1);
        study.sample.as_f32 = false;
        study.sample.x.iter_mut().step_by(4).for_each(|x| *x = (*x + 2f64.powi(origin)) * of_x);
        study.sample.y.iter_mut().filter(|_| family == Poisson).for_each(|y| *y *= of_y);
        study.weights.iter_mut().flatten().for_each(|weight| *weight *= of_weights);
        let fit = engines::all()[engine].1.fit_rows(study.whole(None), &of(family).covariance(Covariance::Hc1)).unwrap();
        for (term, unit) in [(1, of_x), (2, 1.0), (4, 1.0)] {
            let got = [fit.coefficients()[term], fit.std_errors()[term].unwrap()].map(|value| value * unit);
            prop_assert!((got[0] - want.beta[term]).abs() < 1e-8 && (got[1] / want.errors[term] - 1.0).abs() < 1e-8, "{fit}");
        }
    }
}

fn columns(x: &[f64], y: &[f64]) -> Rows<'static> {
    Rows::new(&Matrix::column_major(x.to_vec(), y.len(), x.len() / y.len()).unwrap(), &Matrix::vector(y.to_vec()))
}

#[test]
fn a_step_that_overshoots_is_halved() {
    // The zero far out has next to no weight at first, so the first step puts its mean beyond any float.
    let (mut x, mut y): (Vec<f64>, Vec<f64>) =
        (0..2000).map(|row| (f64::from(row % 2), 1.0 + f64::from(row % 2) * 400.0)).unzip();
    (x[0], y[0]) = (60.0, 0.0);
    for (name, engine) in engines::all() {
        let fit = engine.fit_rows(columns(&x, &y), &of(Poisson)).unwrap();
        let left = fit.residuals(&Matrix::vector(&x), &Matrix::vector(&y)).unwrap().residuals;
        let scores = [left.iter().sum::<f64>(), left.iter().zip(&x).map(|(left, x)| left * x).sum()];
        assert!(scores.iter().all(|score| score.abs() < 1e-4), "{name}: {scores:?}\n{fit}");
    }
}

#[test]
fn too_few_iterations_are_an_error() {
    let hurried = Options { most_iterations: 3, ..of(Logit) };
    assert_eq!(
        CPU.fit_rows(study(Logit, 300, false, 1).whole(None), &hurried).unwrap_err(),
        Error::NoMaximum { iterations: 3 }
    );
}

#[test]
fn a_saturated_model_has_its_errors() {
    let rows = columns(&[0.0, 1.0], &[0.25, 0.5]).weights(&Matrix::vector(&[16.0, 4.0]));
    let fit = CPU.fit_rows(rows, &of(Logit)).unwrap();
    let got =
        [fit.coefficients()[1], fit.std_errors()[1].unwrap(), fit.deviance().unwrap(), fit.log_likelihood().unwrap()];
    let want = [3f64.ln(), (4.0f64 / 3.0).sqrt(), 0.0, (1820.0 * 0.25f64.powi(4) * 0.75f64.powi(12) * 0.375).ln()];
    assert!(got.iter().zip(want).all(|(got, want)| (got - want).abs() < 1e-12) && fit.warnings().is_empty(), "{fit}");
}

#[test]
fn a_response_out_of_range_is_refused_with_its_row() {
    for (family, value) in [(Poisson, -1.0), (Logit, 2.0), (Probit, -0.5), (Poisson, f64::INFINITY)] {
        let mut study = study(family, 300, true, 1);
        study.sample.y[207] = value;
        let sources = [
            (&*CPU, study.replayed(100)),
            (&GPU, study.whole(Some(&GPU)).into()),
            (&PORTABLE, study.whole(None).into()),
        ];
        for (engine, source) in sources {
            let refusal = engine.fit_rows(source, &of(family)).unwrap_err();
            assert!(
                matches!(refusal, Error::Response { row: 207, .. } | Error::NotFinite { row: 207, .. }),
                "{refusal}"
            );
        }
    }
}

#[test]
fn what_only_least_squares_has_is_refused() {
    let (rows, ones) = (study(Poisson, 50, false, 1).whole(None), Matrix::vector(&[1.0; 50]));
    let fit = CPU.fit_rows(rows.clone().offset(&ones), &of(Poisson)).unwrap();
    let refusals = [
        (CPU.fit_rows(rows.clone(), &of(Poisson).ridge(1.0)).err(), "ridge"),
        (CPU.fit_rows(rows.clone(), &of(Poisson).instruments(1, 1)).err(), "instruments"),
        (CPU.fit_rows(Source::once([Ok::<_, Infallible>(rows.clone())]), &of(Poisson)).err(), "second pass"),
        (CPU.fit_rows(rows.clone().offset(&ones), &Options::default()).err(), "subtract it"),
        (CPU.accumulator(&Options::default()).unwrap().push(&rows.clone().offset(&ones)).err(), "subtract it"),
        (CPU.accumulator(&of(Logit)).err(), "family"),
        (fit.inverse().leverage(&rows.x).err(), "family"),
        (fit.residuals(&rows.x, &rows.y).err(), "offset"),
    ];
    for (refusal, cause) in refusals {
        assert!(refusal.unwrap().to_string().contains(cause), "{cause}");
    }
    let predicted = CPU.predict(&fit.model().unwrap(), &rows.x, &Options::default()).unwrap();
    assert_eq!(predicted.warnings, [Warning::NoOffset]);
    let predicted = predicted.offset(&[1.0; 50]).unwrap();
    assert!(
        predicted.warnings.is_empty()
            && (predicted.fitted.iter().sum::<f64>() - rows.y.to_vec().unwrap().iter().sum::<f64>()).abs() < 1e-9
    );
}

#[test]
fn groups_responses_and_spawned_fits_are_the_same_fit() {
    let study: Study = study(Logit, 400, false, 2);
    let (want, options) = (Reference::new(&study, None, Logit, Covariance::Classical), of(Logit));
    let (rows, y) = (study.whole(None), &study.sample.y);
    let both = Matrix::column_major([y.iter().map(|y| 1.0 - y).collect(), y.clone()].concat(), 400, 2).unwrap();
    want.check(&GPU.fit_responses(Rows::new(&rows.x, &both), &options).unwrap()[1], 10.0, "responses");
    want.check(
        GPU.fit_groups(&rows, &Groups::from_sizes([0, 400]), &options).unwrap()[1].as_ref().unwrap(),
        10.0,
        "groups",
    );
    want.check(&futures_lite::future::block_on(GPU.spawn_fit_rows(rows, &options)).unwrap(), 10.0, "spawned");
}
