//! `digits` never overstates, and `auto` meets its aim or warns.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::engines::{CPU, GPU, PORTABLE};
use super::exact::{Exact, agreement};
use super::sample::{Sample, normal};
use super::study::{Study, check_claims};
use crate::{Covariance, Engine, Fit, Options, Precision, Warning};

#[derive(Clone, Debug)]
struct Problem {
    rows: usize,
    columns: usize,
    /// Each as a power of ten.
    condition: f64,
    offset: f64,
    noise: f64,
    as_f32: bool,
    intercept: bool,
    seed: u64,
}

fn problems(rows: std::ops::Range<usize>, columns: std::ops::Range<usize>) -> impl Strategy<Value = Problem> {
    (rows, columns, 0.0..=12.0, -1.0..3.0, -7.0..1.0, any::<bool>(), prop::bool::weighted(0.75), any::<u64>()).prop_map(
        |(rows, columns, condition, offset, noise, as_f32, intercept, seed)| {
            // Rounding to f32 caps the condition number anyway.
            let condition = if as_f32 { condition / 2.0 } else { condition };
            Problem { rows, columns, condition, offset, noise, as_f32, intercept, seed }
        },
    )
}

impl Problem {
    /// Singular values spread evenly over the condition number's decades, mixed by a reflection.
    fn sample(&self) -> Sample {
        let mut random = fastrand::Rng::with_seed(self.seed);
        let mut draw = |scale: f64| (0..self.columns).map(|_| scale * normal(&mut random)).collect::<Vec<_>>();
        let (mirror, mut beta, offsets) =
            (draw(1.0), draw(1.0), draw(if self.intercept { 10f64.powf(self.offset) } else { 0.0 }));
        if self.seed.is_multiple_of(3) {
            beta[0] = 0.0;
        }
        let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
        Sample::new(self.rows, self.columns, self.as_f32, self.seed ^ 1, |_, row, random| {
            for (j, value) in row.iter_mut().enumerate() {
                *value = normal(random) * 10f64.powf(-self.condition * j as f64 / (self.columns - 1) as f64);
            }
            let along = 2.0 * dot(row, &mirror) / dot(&mirror, &mirror);
            row.iter_mut().zip(&mirror).zip(&offsets).for_each(|((value, m), offset)| *value += offset - along * m);
            dot(row, &beta) + 10f64.powf(self.noise) * normal(random)
        })
    }
}

fn warns(fit: &Fit, kind: fn(&Warning) -> bool) -> bool {
    fit.warnings().iter().any(kind)
}

fn judge(problem: &Problem, runs: &[(&str, &Engine, Precision)]) {
    let sample = problem.sample();
    let full_rank = std::cell::LazyCell::new(|| Exact::of(&sample, problem.intercept));
    let aim = if problem.as_f32 { 4.0 } else { 10.0 };
    for &(name, engine, precision) in runs {
        let options = Options::default().intercept(problem.intercept).precision(precision);
        let fit = match name {
            "chunks" => engine.fit_rows(Study::from(sample.clone()).replayed(1 + problem.rows / 7), &options).unwrap(),
            _ => sample.fit(engine, &options),
        };
        let label = format!("{name} in {precision:?}, {:?}", fit.warnings());
        let reduced =
            (!fit.aliased().is_empty()).then(|| Exact::of(&sample.without(&fit.aliased()), problem.intercept));
        let exact = reduced.as_ref().unwrap_or_else(|| &full_rank);
        let digits = exact.digits(&fit);
        assert!(fit.digits() <= digits, "{label}: claims {} digits and has {digits:.1}", fit.digits());

        // A column may be left out without a caveat only near the input's own rounding.
        let resolved = if problem.as_f32 { 7.2 } else { 16.0 };
        let spent = problem.condition + problem.offset.max(0.0);
        assert!(
            reduced.is_none()
                || spent > resolved - 4.0
                || warns(&fit, |w| matches!(w, Warning::MaybeNotAliased { .. })),
            "{label}"
        );

        let least = if precision == Precision::Auto { aim } else { 4.0 };
        assert!(fit.digits() >= least || warns(&fit, |w| matches!(w, Warning::FewDigits { .. })), "{label}");
        let of_errors = exact.std_error_digits(&fit);
        assert!(
            of_errors >= least || warns(&fit, |w| matches!(w, Warning::FewStdErrorDigits { .. } | Warning::ExactFit)),
            "{label}: {of_errors:.1}"
        );
        if precision == Precision::Auto && name != "portable" && problem.condition <= 8.0 {
            assert!(
                digits >= aim && fit.digits() >= aim,
                "{label}: claims {} digits and has {digits:.1}",
                fit.digits()
            );
        }
    }
}

pub fn seeded(cases: u32) -> Config {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |text| text.parse().unwrap());
    Config { cases, rng_seed: RngSeed::Fixed(20), failure_persistence: None, max_shrink_iters: 0, ..Config::default() }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn every_precision_is_honest(problem in problems(12..1500, 2..9)) {
        use Precision::{Auto, Double, Extended, Single};
        let mut runs = Vec::new();
        for (name, engine) in super::engines::all().into_iter().chain([("chunks", &*CPU)]) {
            runs.extend([Auto, Single, Double].map(|precision| (name, engine, precision)));
            runs.extend((name != "portable").then_some((name, engine, Extended)));
        }
        judge(&problem, &runs);
    }
}

proptest! {
    #![proptest_config(seeded(16))]

    /// Too large to start in the widest arithmetic, so `auto` has to climb.
    #[test]
    fn auto_climbs_honestly(problem in problems(160_000..170_000, 8..9)) {
        judge(&problem, &[("cpu", &CPU, Precision::Auto), ("gpu", &GPU, Precision::Auto), ("portable", &PORTABLE, Precision::Auto)]);
    }
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn weighted_and_robust_fits_are_honest(problem in problems(60..400, 2..6), choice in 0..5usize, weighted: bool) {
        use Covariance::{Classical, Cluster, Hac, Hc0, Hc3};
        let kind = [Classical, Hc0, Hc3, Cluster, Hac { lags: Some(7) }][choice];
        let study = Study::from(problem.sample()).clustered(usize::from(kind == Cluster));
        let study = if weighted { study.weighted() } else { study };
        let want = std::cell::LazyCell::new(|| study.textbook(problem.intercept, kind));
        for (name, engine) in super::engines::all() {
            for precision in [Precision::Auto, Precision::Single, Precision::Double] {
                let options = Options::default().intercept(problem.intercept).precision(precision).covariance(kind);
                let source = if problem.seed % 2 == 0 { study.replayed(50) } else { study.whole(None).into() };
                let fit = engine.fit_rows(source, &options).unwrap();
                let reduced = (!fit.aliased().is_empty())
                    .then(|| study.without(&fit.aliased()).textbook(problem.intercept, kind));
                check_claims(&fit, reduced.as_ref().unwrap_or_else(|| &want), &format!("{name} in {precision:?}"));
            }
        }
    }
}

/// Data whose rounding errors do not average out, against the CPU's f64, which has nine digits to spare.
#[test]
fn single_is_honest_where_rounding_errors_repeat() {
    type Value = fn(usize, usize, &mut fastrand::Rng) -> f64;
    let kinds: [(&str, Value); 7] = [
        ("two values", |_, _, random| if random.bool() { 0.1 } else { 0.7 }),
        (
            "sorted levels",
            |row, column, random| {
                if column < 12 { 0.3 * (row >> (column + 5) & 1) as f64 + 0.1 } else { normal(random) }
            },
        ),
        ("repeated rows", |row, column, _| {
            normal(&mut fastrand::Rng::with_seed((row % 211 * 7919 + column * 104_729) as u64))
        }),
        ("one decimal", |_, _, random| (10.0 * (1.0 + normal(random))).round() / 10.0),
        ("rare and tiny", |row, column, random| match column {
            0 => 1e-6 * normal(random) * f64::from(row % 9001 == 77),
            _ => normal(random),
        }),
        ("heavy tails", |_, _, random| (2.0 * normal(random)).exp()),
        ("outliers", |row, column, random| if row == 7 + 13 * column { 4000.0 } else { normal(random) }),
    ];
    for (kind, value) in kinds {
        for columns in [3, 16, 64] {
            let sample = Sample::new(140_000, columns, true, 5, |index, row, random| {
                row.iter_mut().enumerate().for_each(|(column, cell)| *cell = value(index, column, random));
                1.0 + 1.3 * row.iter().sum::<f64>() + 0.3 * (columns as f64).sqrt() * normal(random)
            });
            let reference = sample.fit(&CPU, &Options::default().precision(Precision::Double));
            for (name, fit) in sample.fit_everywhere(&Options::default().precision(Precision::Single)) {
                let digits = agreement(&reference, &fit);
                println!("{kind}, k = {columns}, {name}: claims {} digits and has {digits:.1}", fit.digits());
                assert!(fit.digits() <= digits && digits >= 3.0, "{kind}, k = {columns}, {name}");
            }
        }
    }
}
