//! Neither count of digits overstates on outliers, fill values, offsets and very uneven weights.

use proptest::prelude::*;

use super::digits::seeded;
use super::engines::{CPU, GPU, PORTABLE};
use super::sample::{Sample, normal};
use super::study::{Study, check_claims};
use crate::Covariance::{Classical, Cluster, Hac, Hc0, Hc2, Hc3};
use crate::{Covariance, Error, Options, Precision, Source};

/// Columns of many kinds, then some of: huge cells, rows of one fill value, and weights that span many decades.
fn study(seed: u64, as_f32: bool) -> Study {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut decades = |low: f64, high: f64| 10f64.powf(low + (high - low) * random.f64());
    let (noise, offset, huge, spread) = (decades(-9.0, 1.0), decades(0.0, 9.5), decades(2.0, 36.0), decades(0.0, 1.0));
    let (rows, columns) = (random.usize(12..400), random.usize(1..5));
    let (kinds, offset): (Vec<u8>, _) =
        ((0..columns).map(|_| random.u8(..7)).collect(), if as_f32 { offset.sqrt() } else { offset });
    let beta: Vec<f64> = (0..=columns).map(|_| if random.u8(..4) == 0 { 0.0 } else { normal(&mut random) }).collect();
    let (fault, hit) = (random.u8(..7), random.usize(1..4));
    let sample = Sample::new(rows, columns, as_f32, seed, |index, row, random| {
        for (value, kind) in row.iter_mut().zip(&kinds) {
            *value = match kind {
                0 => f64::from(random.u8(..4) == 0),
                1 => offset + 30.0 * random.f64(),
                2 => (3.0 * normal(random)).exp(),
                3 => 0.1 * f64::from(random.u8(..5)),
                _ => normal(random),
            };
        }
        let is_hit = index % 5 == 4 && index / 5 < hit;
        if is_hit && (1..=3).contains(&fault) {
            row[0] = huge;
        }
        let y = beta[columns] + row.iter().zip(&beta).map(|(x, b)| x * b).sum::<f64>() + noise * normal(random);
        match fault {
            2 | 4 if is_hit => huge,
            3 if is_hit => normal(random),
            _ => y,
        }
    });
    let weights = match random.u8(..6) {
        0 => Some((0..rows).map(|_| (spread * normal(&mut random)).exp()).collect()),
        1 => Some((0..rows).map(|row| if row == 7 { huge } else { 1.0 }).collect()),
        2 => Some((0..rows).map(|_| 0.5 + random.f64()).collect()),
        _ => None,
    };
    Study { weights, ..sample.into() }
}

fn judge(study: &Study, kind: Covariance, intercept: bool) {
    let full_rank = std::cell::LazyCell::new(|| study.textbook(intercept, kind));
    let (whole, chunks) = (|| Source::from(study.whole(None)), || study.replayed(50));
    let once = || Source::once(study.chunks(50).into_iter().map(Ok::<_, Error>));
    let resident = || Source::from(study.whole(Some(&GPU)));
    let ways: [(_, _, &dyn Fn() -> Source<'static>); 6] = [
        ("cpu", &CPU, &whole),
        ("chunks", &CPU, &chunks),
        ("once", &CPU, &once),
        ("gpu", &GPU, &whole),
        ("resident", &GPU, &resident),
        ("portable", &PORTABLE, &whole),
    ];
    for (name, engine, source) in ways.into_iter().filter(|way| way.0 != "once" || kind == Classical) {
        for precision in [Precision::Auto, Precision::Single, Precision::Double] {
            let options = Options::default().intercept(intercept).precision(precision).covariance(kind);
            let label = format!("{name} in {precision:?}, {kind:?}");
            match engine.fit_rows(source(), &options) {
                Ok(fit) if fit.aliased().is_empty() => check_claims(&fit, &full_rank, &label),
                Ok(fit) => check_claims(&fit, &study.without(&fit.aliased()).textbook(intercept, kind), &label),
                Err(Error::NothingToEstimate) => assert!(study.sample.x.iter().all(|&value| value == 0.0), "{label}"),
                Err(error) => {
                    let is_narrow = !(engine.wgpu().is_none() && precision == Precision::Auto);
                    assert!(is_narrow && matches!(error, Error::WeightRange { .. }), "{label}: {error}");
                }
            }
        }
    }
}

proptest! {
    #![proptest_config(seeded(120))]

    #[test]
    fn digits_never_overstate(seed: u64, choice in 0..9usize, as_f32 in prop::bool::weighted(0.25), intercept in prop::bool::weighted(0.7)) {
        let kind = [Hc0, Hc2, Hc3, Cluster, Hac { lags: Some(3) }].get(choice).copied().unwrap_or(Classical);
        let mut study = study(seed, as_f32);
        study.clusters.extend((kind == Cluster).then(|| (0..study.sample.rows() as u64).map(|row| row * 7 % 11).collect()));
        judge(&study, kind, intercept);
    }
}

#[test]
fn a_column_lost_under_one_huge_weight_claims_no_digits() {
    judge(&study(1485018892906138708, false), Hc0, true);
}

#[test]
fn pairs_of_f32_allow_for_underflow_beside_one_huge_weight() {
    for seed in [154, 680, 1648, 1743, 1768, 2027] {
        judge(&study(seed, false), Hc0, true);
    }
}

#[test]
fn a_robust_error_that_is_in_doubt_lends_its_coefficient_no_digits() {
    for seed in [1189, 1585] {
        judge(&study(seed, false), Hc0, true);
    }
}

#[test]
fn a_row_that_swamps_its_run_is_allowed_for() {
    judge(&study(25741, false), Hc2, true);
    judge(&study(51967, false), Hc2, false);
    judge(&study(25145, false), Classical, true);
}

#[test]
fn a_robust_error_carries_that_of_the_inverse_twice() {
    judge(&study(52114, false), Hac { lags: Some(3) }, true);
    judge(&study(52274, false), Hc3, true);
    judge(&study(50256, true), Hc0, true);
}

#[test]
fn an_intercept_whose_row_of_the_inverse_cancels_keeps_the_rounding_of_its_step() {
    judge(&study(22072, true), Hac { lags: Some(3) }, true);
}

#[test]
fn cluster_sums_that_overflow_f32_blame_the_weights() {
    let mut study = study(20334, false);
    study.clusters.push((0..study.sample.rows() as u64).map(|row| row * 7 % 11).collect());
    let found = PORTABLE.fit_rows(Source::from(study.whole(None)), &Options::default().covariance(Cluster));
    assert!(matches!(found, Err(Error::WeightRange { .. })), "{found:?}");
}
