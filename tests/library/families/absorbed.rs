//! Families with absorbed effects, against the same fit on dummies.

use fastrand::Rng;

use super::of;
use super::reference::drawn;
use crate::Family::{Logit, Poisson, Probit};
use crate::tests::effects::panel::{Links, Panel};
use crate::tests::engines::{self, CPU};
use crate::tests::traffic::traffic;
use crate::{Covariance, Device, Engine, Error, Family, Fit, Warning};

fn panel(family: Family, links: Links, workers: u64) -> Panel {
    let (panel, mut random) = (Panel::new(links, workers, 2), Rng::with_seed(6));
    Panel { y: panel.column(|row| drawn(family, 0.3 * panel.x[0][row] - 0.2 * panel.x[2][row], &mut random)), ..panel }
}

/// With no weight for the levels that the family drops.
fn without_void_levels(mut panel: Panel, family: Family) -> Panel {
    loop {
        let used = panel.used();
        let is_void = |row: usize, labels: &[u64]| {
            let all_are = |end: f64| used.iter().all(|&other| labels[other] != labels[row] || panel.y[other] == end);
            all_are(0.0) || (family != Poisson && all_are(1.0))
        };
        let is_kept = |row: &usize| used.contains(row) && panel.effects.iter().all(|effect| !is_void(*row, &effect.0));
        let weights =
            panel.column(|row| f64::from(is_kept(&row)) * panel.weights.as_ref().map_or(1.0, |weights| weights[row]));
        if panel.weights.replace(weights.clone()) == Some(weights) {
            return panel;
        }
    }
}

fn check(fit: &Fit, want: &Fit, least: f64, label: &str) {
    let (ours, theirs) = (fit.terms(), want.terms());
    for (got, want) in ours.iter().rev().zip(theirs.iter().rev()) {
        let (error, slack) = (want.std_error.unwrap(), |digits: f64| 0.1f64.powf(digits.min(12.0)));
        assert!(
            (got.estimate - want.estimate).abs() <= slack(fit.digits()) * want.estimate.abs().max(error),
            "{label}\n{fit}{want:?}"
        );
        assert!(
            (got.std_error.unwrap() / error - 1.0).abs() <= slack(fit.std_error_digits().unwrap()),
            "{label}\n{fit}{want:?}"
        );
    }
    assert!(fit.digits().min(fit.std_error_digits().unwrap()) >= least, "{label}\n{fit}");
    assert!(
        (fit.aic().unwrap() / want.aic().unwrap() - 1.0).abs() < 1e-9 && fit.n_obs() == want.n_obs(),
        "{label}\n{fit}{want}"
    );
}

#[test]
fn they_agree_with_dummies() {
    for (index, (family, links)) in
        [(Poisson, Links::Random), (Logit, Links::Random), (Probit, Links::Random), (Poisson, Links::Islands)]
            .into_iter()
            .enumerate()
    {
        let mut panel = panel(family, links, 45);
        panel.weights = (index % 2 == 1).then(|| panel.column(|row| (1 + row % 7) as f64));
        if family != Poisson {
            panel.effects[0].0 = panel.column(|row| row as u64 / 15);
            panel.y[..15].fill(1.0);
        }
        if index == 2 {
            panel.effects[2].1 = vec![panel.column(|row| (row as f64).cos())];
        }
        let options = of(family).covariance(if index == 0 { Covariance::Classical } else { Covariance::Hc1 });
        let want = without_void_levels(panel.clone(), family).on_dummies_with(&options);
        for (name, engine) in engines::all() {
            let fit = engine.fit_rows(panel.selected(engine), &options).unwrap();
            check(&fit, &want, if name == "portable" { 8.0 } else { 10.0 }, &format!("{family:?}, {name}"));
            let summary = fit.summary(0.95).unwrap();
            assert!(summary.n_obs + summary.n_separated + summary.n_singletons == 225 && summary.n_dropped == 0);
            assert!(index != 1 || summary.notes.iter().any(|note| note.contains("levels of f0")), "{summary}");
        }
    }
}

#[test]
fn separation_by_a_term_and_by_the_effects_together_is_found() {
    let mut panel = panel(Poisson, Links::Random, 45);
    panel.effects.remove(1);
    panel.y.iter_mut().for_each(|y| *y += 1.0);
    // The first workers and the first years meet only one another, but for zeros that a shift between the blocks lowers.
    let mut blocks = panel.clone();
    blocks.effects[1].0 = panel.column(|row| (row % 5 + if row < 100 && row % 25 != 0 { 5 } else { 0 }) as u64);
    blocks.y[..100].iter_mut().step_by(25).for_each(|y| *y = 0.0);
    let mut term = panel.clone();
    term.x.push(panel.column(|row| (row / 5) as f64 + f64::from(row < 100 && row % 25 == 0)));
    term.y.clone_from(&blocks.y);
    for (panel, cause) in [(blocks, "a combination of the effects"), (term, "x4")] {
        let rest = Panel { weights: Some(panel.column(|row| f64::from(panel.y[row] > 0.0))), ..panel.clone() };
        let want = CPU.fit_rows(rest.selected(&CPU), &of(Poisson)).unwrap();
        for (name, engine) in engines::all() {
            let fit = engine.fit_rows(panel.selected(engine), &of(Poisson)).unwrap();
            check(&fit, &want, 8.0, name);
            assert!(
                matches!(&fit.warnings()[0], Warning::Separated { rows: 4, by } if by.starts_with(cause)),
                "{name}\n{fit}"
            );
        }
        let shares = Panel { y: panel.y.iter().map(|y| y / (1.0 + y)).collect(), ..panel };
        assert!(
            matches!(CPU.fit_rows(shares.selected(&CPU), &of(Logit)), Err(Error::Separated { by }) if by.starts_with(cause))
        );
    }
}

#[test]
fn no_column_comes_back_during_the_iterations() {
    let (engine, mut panel) = (Engine::new(Device::Gpu).unwrap(), panel(Poisson, Links::Random, 20_000));
    panel.effects = vec![(panel.column(|row| row as u64 / 500), Vec::new()), panel.effects.remove(2)];
    let found = traffic(&engine, panel.selected(&engine), &of(Poisson));
    // The first weights do, before them.
    assert!((800_000..1_400_000).contains(&found.bytes_down), "{found:?}");
}

/// Two blocks of two workers and two years, which only zeros join.
#[test]
fn zeros_that_close_a_cycle_are_not_separated() {
    let fit = |links: &[[u64; 2]]| {
        let within = (0..16).map(|row| [row / 8 * 2 + row % 2, row / 8 * 2 + row / 2 % 2]);
        let cells: Vec<[u64; 2]> = within.chain(links.iter().copied()).collect();
        let column = |value: fn(f64) -> f64| (0..cells.len()).map(|row| value(row as f64)).collect::<Vec<_>>();
        let effects = [0, 1].map(|side| (cells.iter().map(|cell| cell[side]).collect(), Vec::new())).into();
        let y = column(|row| if row < 16.0 { 1.0 + row % 3.0 } else { 0.0 });
        let panel = Panel { x: vec![column(f64::sin)], y, effects, weights: None, clusters: Vec::new() };
        CPU.fit_rows(panel.selected(&CPU), &of(Poisson)).unwrap().summary(0.95).unwrap()
    };
    let (one_way, both_ways) = (fit(&[[0, 2], [1, 3]]), fit(&[[0, 2], [1, 3], [3, 0]]));
    assert_eq!((one_way.n_separated, both_ways.n_separated), (2, 0));
    assert!(one_way.iterations < Some(10) && one_way.warnings[0].contains("the effects f0 and f1"), "{one_way}");
}
