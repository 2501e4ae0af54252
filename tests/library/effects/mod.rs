//! Absorbed effects, against the same model on dummies.

pub mod panel;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::engines::{CPU, GPU, all, with_limits};
use super::exact::agreement;
use crate::data::effects::Method;
use crate::data::{Dropping, Origin};
use crate::{Covariance, Error, Matrix, Options, Selection, Source, Warning};
pub use panel::{Links, Panel};

fn by_method(selection: Selection, method: Method) -> Selection {
    let Origin::Absorbed(prepare) = Source::from(selection.clone()).origin else { panic!("it has no effects") };
    prepare(Dropping::default()).unwrap().effects.method.set(method).unwrap();
    selection
}

fn least(engine: &str) -> f64 {
    if engine == "portable" { 9.0 } else { 11.0 }
}

#[test]
fn every_method_on_every_kind_of_panel() {
    for (seed, links) in (0..).zip([Links::Random, Links::Ring, Links::Islands]) {
        let panel = Panel::new(links, 90, seed);
        let want = panel.on_dummies(Covariance::Classical);
        for ((name, engine), method) in all()
            .into_iter()
            .flat_map(|engine| [Method::Implicit, Method::Formed, Method::Factored].map(|method| (engine, method)))
        {
            let fit = engine.fit_rows(by_method(panel.selected(engine), method), &Options::default()).unwrap();
            panel.check(&fit, &want, least(name), &format!("{name}, {links:?}, {method:?}"));
            assert_eq!(fit.warnings(), [], "{name}, {links:?}, {method:?}");
        }
    }
}

#[test]
fn weights_slopes_and_singletons_under_every_covariance() {
    let mut panel = Panel::new(Links::Random, 60, 7);
    panel.weights = Some(panel.column(|row| if row < 4 { 0.0 } else { 0.5 + (row % 7) as f64 }));
    // Row 4 is then alone among its worker's, and leaves row 9 alone in its firm.
    [4, 9].into_iter().for_each(|row| panel.effects[1].0[row] = 999);
    panel.effects[0].1 = vec![panel.column(|row| 2000.0 + (row % 5) as f64)];
    panel.effects[1].1 = vec![panel.column(|row| (row as f64).cos()), panel.column(|row| (row as f64).cos().powi(2))];
    let kinds = [
        Covariance::Classical,
        Covariance::Hc0,
        Covariance::Hc1,
        Covariance::Cluster,
        Covariance::Cluster,
        Covariance::Hac { lags: Some(3) },
    ];
    for (kind, dimensions) in kinds.into_iter().zip([0, 0, 0, 1, 2, 0]) {
        // Both dimensions and their crossing are the same, since with effects the smaller G stands for all three.
        panel.clusters = vec![panel.column(|row| (row % 23) as u64); dimensions];
        let want = panel.on_dummies(kind);
        for (name, engine) in all() {
            let fit = futures_lite::future::block_on(
                engine.spawn_fit_rows(panel.selected(engine), &Options::default().covariance(kind)),
            )
            .unwrap();
            panel.check(&fit, &want, least(name) - 1.0, &format!("{name}, {kind:?}"));
            let summary = fit.summary(0.95).unwrap();
            assert_eq!((summary.n_singletons, summary.n_dropped, summary.absorbed[0].levels), (2, 4, 59));
        }
    }
}

#[test]
fn an_effect_that_is_nested_in_the_clusters_counts_as_one() {
    let mut panel = Panel::new(Links::Random, 60, 3);
    panel.effects.remove(1);
    panel.clusters = vec![panel.column(|row| row as u64 / 10)];
    let want = panel.on_dummies(Covariance::Cluster);
    let fit = CPU.fit_rows(panel.selected(&CPU), &Options::default().covariance(Covariance::Cluster)).unwrap();
    let ratio = fit.std_errors()[2].unwrap() / want.std_errors().last().unwrap().unwrap();
    // Three terms and five years, against those and 59 more workers.
    assert!((ratio * ratio - (300.0 - 67.0) / (300.0 - 8.0)).abs() < 1e-12, "{ratio}");
}

#[test]
fn two_way_clusters_take_the_smaller_count_throughout() {
    let mut panel = Panel::new(Links::Random, 60, 8);
    let labels: [fn(u64) -> u64; 3] = [|row| row % 13, |row| row % 17, |row| row % 221];
    let mut variance = |dimensions: &[usize]| {
        panel.clusters = dimensions.iter().map(|&at| panel.column(|row| labels[at](row as u64))).collect();
        let fit = CPU.fit_rows(panel.selected(&CPU), &Options::default().covariance(Covariance::Cluster)).unwrap();
        fit.std_errors()[0].unwrap().powi(2) * (1.0 - 1.0 / fit.n_clusters()[0] as f64)
    };
    assert!((variance(&[0, 1]) / (variance(&[0]) + variance(&[1]) - variance(&[2])) - 1.0).abs() < 1e-12);
}

#[test]
fn a_column_inside_the_effects_is_named_whatever_its_units() {
    for (unit, offset) in [(1.0, 0.0), (1e-150, 0.0), (1e150, 0.0), (1e-3, 1e6)] {
        let mut panel = Panel::new(Links::Ring, 90, 1);
        let of = |effect: usize, row: usize| (panel.effects[effect].0[row] as f64).sqrt();
        let more = [
            panel.column(|row| offset + unit * of(0, row)),
            panel.column(|row| offset + unit * (of(0, row) + of(1, row) - of(2, row))),
            panel.column(|row| unit * (panel.x[0][row] + 1e3 * of(1, row))),
            panel.column(|row| offset + unit * (of(1, row) + 1e-3 * (row as f64).sin())),
        ];
        panel.x.extend(more);
        for (name, engine) in all() {
            let fit = engine.fit_rows(panel.selected(engine), &Options::default()).unwrap();
            assert_eq!(fit.aliased(), [3, 4, 5], "{name}, {unit}");
            assert_eq!(fit.warnings()[0], Warning::Absorbed { names: vec!["x4".to_owned(), "x5".to_owned()] });
        }
    }
}

#[test]
fn a_response_that_is_fitted_exactly_says_so() {
    for slope in [0.0, 2.0] {
        let mut panel = Panel::new(Links::Ring, 45, 2);
        panel.y = panel.column(|row| slope * panel.x[0][row] + (panel.effects[1].0[row] as f64).sqrt());
        for (name, engine) in all() {
            let fit = engine.fit_rows(panel.selected(engine), &Options::default()).unwrap();
            assert_eq!((fit.warnings(), fit.r_squared()), (&[Warning::ExactFit][..], Some(1.0)), "{name}, {slope}");
            assert!((fit.coefficients()[0] - slope).abs() < 1e-10 && fit.coefficients()[1] == 0.0, "{fit}");
        }
    }
}

#[test]
fn a_huge_level_hides_no_other() {
    for (name, engine) in all() {
        let fit = |effect: usize, value: f64| {
            let mut panel = Panel::new(Links::Random, 45, 9);
            let labels = &panel.effects[effect].0;
            panel.y = panel.column(|row| if labels[row] == labels[7] { value } else { panel.y[row] });
            engine.fit_rows(panel.selected(engine), &Options::default())
        };
        for (effect, value) in [(0, 1e17), (1, 1e17), (0, 9.96921e36), (1, 9.96921e36)] {
            match fit(effect, value) {
                Ok(found) => assert!(
                    agreement(&fit(effect, 0.0).unwrap(), &found) >= found.digits().min(13.0),
                    "{name}: {found}"
                ),
                Err(error) => assert!(
                    error.to_string().contains("of y are so huge") && (effect, value, name) != (0, 1e17, "cpu"),
                    "{name}: {error}"
                ),
            }
        }
    }
}

#[test]
fn one_loose_link_is_followed_up_with_a_factor() {
    let mut panel = Panel::new(Links::Islands, 90, 10);
    let firms = panel.column(|row| if row == 0 { 1 } else { (row / 5 % 3 + 3 * (row * row % 7)) as u64 });
    panel.y = panel.column(|row| panel.y[row] + 1e3 * (firms[row] % 3) as f64);
    (panel.effects[1].0, panel.weights) = (firms, Some(panel.column(|row| if row == 0 { 1e-7 } else { 1.0 })));
    let fit = CPU
        .fit_rows(by_method(panel.selected(&CPU), Method::Implicit), &Options::default().covariance(Covariance::Hc1));
    panel.check(&fit.unwrap(), &panel.on_dummies(Covariance::Hc1), 8.0, "a loose link");
}

#[test]
fn a_ring_is_factored_and_too_few_steps_are_an_error() {
    let method = |links| {
        let selection = Panel::new(links, 9000, 4).selected(&CPU);
        assert!(CPU.fit_rows(selection.clone(), &Options::default()).unwrap().digits() > 11.0);
        let Origin::Absorbed(prepare) = Source::from(selection).origin else { panic!("it has no effects") };
        prepare(Dropping::default()).unwrap().effects.method.get().copied()
    };
    assert_eq!([Links::Random, Links::Ring].map(method), [Some(Method::Implicit), Some(Method::Factored)]);
    let selection = by_method(Panel::new(Links::Ring, 900, 4).selected(&CPU), Method::Implicit);
    let hurried = Options { most_steps: 20, ..Options::default() };
    assert_eq!(CPU.fit_rows(selection, &hurried).unwrap_err(), Error::NotConverged { steps: 20 });
}

#[cfg(feature = "tables")]
#[test]
fn the_steps_are_told_and_can_be_interrupted() {
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
    let flag = std::sync::Arc::new(AtomicBool::new(false));
    let options = Options::default().interrupt(flag.clone()).progress(move |progress| {
        flag.fetch_or(matches!(progress, crate::Progress::Steps { done: 3, .. }), Relaxed);
    });
    assert_eq!(
        CPU.fit_rows(Panel::new(Links::Random, 900, 4).selected(&CPU), &options).unwrap_err(),
        Error::Interrupted
    );
}

#[test]
fn columns_go_in_batches_or_are_refused_with_the_size() {
    let limited = |bytes| {
        with_limits(wgpu::Limits {
            max_buffer_size: bytes,
            max_storage_buffer_binding_size: bytes,
            ..Default::default()
        })
    };
    let (mut panel, engine) = (Panel::new(Links::Ring, 180, 5), limited(1 << 15));
    for column in 1..5 {
        panel.x.push(panel.column(|row| ((row * column) as f64).sin()));
    }
    let fit = engine.fit_rows(panel.selected(&engine), &Options::default()).unwrap();
    panel.check(&fit, &panel.on_dummies(Covariance::Classical), 11.0, "in batches");
    let refusal = engine.fit_rows(Panel::new(Links::Ring, 270, 5).selected(&engine), &Options::default()).unwrap_err();
    assert_eq!(refusal, Error::TooLarge { what: "absorbing the effects", bytes: 1350 * 32, limit: 1 << 15 });
}

#[test]
fn what_would_leave_the_effects_out_is_refused() {
    let mut panel = Panel::new(Links::Random, 18, 6);
    let (x, selection) = (Matrix::row_major(&[1.0; 3], 1, 3).unwrap(), panel.selected(&GPU));
    let fit = |options: Options| GPU.fit_rows(selection.clone(), &options);
    let plain = fit(Options::default()).unwrap();
    panel.effects[0].0 = panel.column(|row| row as u64);
    let cases = [
        (fit(Options::default().ridge(1.0)).map(drop), "no ridge"),
        (fit(Options::default().covariance(Covariance::Hc3)).map(drop), "HC2 and HC3"),
        (fit(Options::default().covariance(Covariance::Cluster)).map(drop), "must be used together"),
        (GPU.fit_rows(selection.clone().absorb("nobody"), &Options::default()).map(drop), "no factor named `nobody`"),
        (GPU.fit_rows(panel.selected(&GPU), &Options::default()).map(drop), "all 90 rows are singletons"),
        (plain.model().map(drop), "absorbed effects"),
        (plain.residuals(&x, &Matrix::vector(&[1.0])).map(drop), "absorbed effects"),
        (plain.inverse().leverage(&x).map(drop), "absorbed effects"),
        (plain.inverse().project(&x).map(drop), "absorbed effects"),
    ];
    for (result, cause) in cases {
        let message = result.unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

proptest! {
    #![proptest_config(Config { cases: Config::default().cases / 8, rng_seed: RngSeed::Fixed(14), failure_persistence: None, ..Config::default() })]

    /// With two effects the rank is exact.
    #[test]
    fn digits_are_never_overstated(seed in 0..1u64 << 32, links in 0..3usize, engine in 0..3usize, size in 0..7i32, spread in 0..9i32, unit in -100..100i32) {
        let mut panel = Panel::new([Links::Random, Links::Ring, Links::Islands][links], 27 + seed % 40, seed);
        let (mut random, (name, engine)) = (fastrand::Rng::with_seed(seed), all()[engine]);
        panel.effects.truncate(2);
        let firm = panel.column(|row| 10f64.powi(size) * (panel.effects[1].0[row] as f64).cos());
        panel.x[0] = panel.column(|row| (panel.x[0][row] + firm[row]) * 10f64.powi(unit));
        panel.y = panel.column(|row| panel.y[row] - firm[row] + 10f64.powi(size));
        panel.weights = (spread > 0).then(|| panel.column(|_| 10f64.powf(random.f64() * f64::from(spread))));
        let kind = [Covariance::Classical, Covariance::Hc1][seed as usize % 2];
        let fit = engine.fit_rows(panel.selected(engine), &Options::default().covariance(kind)).unwrap();
        panel.check(&fit, &panel.on_dummies(kind), least(name) - 1.0 - f64::from(size), name);
    }
}
