//! The passes of a generalised linear model.

use super::{Case, assert_dot, assert_ran, pinned};
use crate::Family::{Logit, Poisson, Probit};
use crate::backend::cpu;
use crate::backend::gpu::GpuBackend;
use crate::data::{Design, Weights};
use crate::device::Region;
use crate::device::kernel::Kernel;
use crate::moments::{LinearPredictor, Link, LinkSums, ONES, Scaling, X, Y};
use crate::number::{Arithmetic, DoubleDouble, unit_roundoff};
use crate::tests::engines::{GPU, store};
use crate::tests::sample::Order;
use crate::{Family, Matrix, Number, Variant};

/// y and η, and to 50 digits from mpmath: the score, the observed information, the deviance, and the log-likelihood at μ = y.
const EXACT: [(Family, [f64; 6]); 15] = [
    (Poisson, [0.0, -30.5, -5.675685232632723e-14, 5.675685232632723e-14, 1.1351370465265445e-13, 0.0]),
    (Poisson, [3.0, -7.25, 2.9992898256111573, 0.000710174388842549, 44.093094080786344, -1.4959226032237258]),
    (Poisson, [0.25, 0.375, -1.2049914146182013, 1.4549914146182013, 1.5293356486764573, -0.4983017538581595]),
    (Poisson, [12345.0, 9.5, -1014.7268296618723, 13359.726829661873, 79.10171925416473, -5.629448484465581]),
    (Poisson, [1099511627776.0, 27.75, -26834506416.752, 1126346134192.752, 644454130.3400254, -14.781882144403655]),
    (Logit, [0.0, -30.5, -5.6756852326324e-14, 5.6756852326320784e-14, 1.1351370465265122e-13, 0.0]),
    (Logit, [1.0, -7.25, 0.9992903296008994, 0.0007091667670252286, 14.501419844668678, 0.0]),
    (Logit, [0.25, 0.375, -0.3426665999540698, 0.2414129012529524, 0.48407623904206337, -0.3796621871765096]),
    (Logit, [1.0, 2.5, 0.07585818002124355, 0.07010371654510816, 0.15777946858509925, 0.0]),
    (Logit, [0.0, 11.0, -0.9999832985781519, 1.6701142910603434e-05, 22.000033403122636, 0.0]),
    (Probit, [0.0, -9.5, -1.007793539430001e-20, 9.574038624585009e-20, 2.0989030150725216e-21, 0.0]),
    (Probit, [1.0, -7.25, 7.383122234872753, 0.9828577322449795, 58.398770298810696, 0.0]),
    (Probit, [0.25, 0.375, -0.6443376246903393, 0.6695260006825278, 0.652083288895303, -0.3796621871765096]),
    (Probit, [1.0, 2.5, 0.017637825486916735, 0.04440565660519877, 0.012458050971720005, 0.0]),
    (Probit, [0.0, 11.0, -11.089465029715173, 0.992119318408833, 127.64986818884744, 0.0]),
];

fn assert_near(got: f64, want: f64, slack: f64, label: &str) {
    assert!((got - want).abs() <= slack, "{label}: {got:e} for {want:e}");
}

/// What a row's rounding is relative to.
fn size(y: f64, eta: f64) -> f64 {
    (1.0 + y) * (1.0 + eta * eta)
}

#[test]
fn the_hosts_rows_are_exact() {
    for (family, [y, eta, score, weight, deviance, saturated]) in EXACT {
        let (row, unit, label) = (family.row(y, eta, false), 8.0 * f64::EPSILON, &format!("{family:?} at {eta}"));
        assert_near(row.score, score, unit * size(0.0, eta) * score.abs().max(weight), label);
        assert_near(row.weight, weight, unit * size(0.0, eta) * weight, label);
        assert_near(row.deviance, deviance, unit * size(y, eta), label);
        assert_near(family.saturated(y, 1.0), saturated, unit * (1.0 + saturated.abs()), label);
    }
}

async fn linked(
    stages: &mut GpuBackend<'_>,
    (y, prior): (&[f64], Option<&Weights<'static>>),
    link: Link<&[f64]>,
    (stored, number): (Number, Number),
) -> (Matrix<'static>, Weights<'static>, LinkSums) {
    let mut columns: Vec<Option<Region>> = Vec::new();
    for values in [link.eta, link.before, link.base] {
        columns.push(match values {
            Some(values) => Some(stages.column_of(&Matrix::vector(values), number).await.unwrap()),
            None => None,
        });
    }
    let Link { family, floor, expected, .. } = link;
    let link = Link {
        family,
        floor,
        expected,
        eta: columns[0].as_ref(),
        before: columns[1].as_ref(),
        base: columns[2].as_ref(),
    };
    let y = Matrix::row_major(store(y.to_vec(), stored == Number::F32, Some(&GPU)), y.len(), 1).unwrap();
    stages.link((&y, prior), link, number).await.unwrap()
}

async fn exact_rows(stages: &mut GpuBackend<'_>, family: Family, types: (Number, Number)) {
    for (_, [y, eta, _, weight, deviance, saturated]) in EXACT.into_iter().filter(|row| row.0 == family) {
        let (unit, label) = (64.0 * unit_roundoff(types.1), &format!("{family:?} at {eta} in {types:?}"));
        let start = Link { family, eta: None, floor: 0.5, before: None, base: None, expected: false };
        let (_, weights, totals) = linked(stages, (&[y], None), Link { eta: Some(&[eta]), ..start }, types).await;
        assert_near(weights.total / weights.scale, weight, unit * size(0.0, eta) * weight, label);
        assert_near(totals.deviance.hi, deviance, unit * size(y, eta), label);
        assert_near(linked(stages, (&[y], None), start, types).await.2.saturated.hi, saturated, 64.0 * unit, label);
    }
}

pub async fn working_rows(variant: &'static Variant) {
    let family = [Logit, Probit].into_iter().find(|family| family.name() == variant.link).unwrap_or(Poisson);
    let (mut stages, number, rows) = (pinned(variant), variant.number().min(Number::F64), 2001);
    let stored = if number == Number::F32x2 { Number::F32 } else { variant.input().min(Number::F64) };
    exact_rows(&mut stages, family, (stored, number)).await;

    let column =
        |value: &dyn Fn(f64) -> f64| (0..rows).map(|row| f64::from(value(row as f64) as f32)).collect::<Vec<_>>();
    let mut y = column(&|row| if family == Poisson { (row % 7.0).powi(3) } else { row % 5.0 / 4.0 });
    let (eta, before, base) = (column(&|row| 6.0 * row.sin()), column(&|row| 6.5 * row.sin()), column(&f64::cos));
    let prior = Weights::new(&Matrix::vector(column(&|row| 3.0 * (row % 4.0))), 0).unwrap();
    for (prior, expected) in [(None, false), (Some(&prior), true)] {
        let link = Link {
            family,
            eta: Some(&eta[..]),
            floor: 0.0,
            before: Some(&before[..]),
            base: prior.and(Some(&base[..])),
            expected,
        };
        let (z, weights, got) = linked(&mut stages, (&y, prior), link, (stored, number)).await;
        let (responses, masses, want) = cpu::link(Matrix::vector(&y).host().unwrap(), prior, link);
        let (label, unit) = (&format!("{variant:?}"), 1e3 * unit_roundoff(number));
        for (got, want) in stages.download(&z).await.unwrap().to_vec().unwrap().into_iter().zip(responses) {
            assert_near(got, want, (unit + unit_roundoff(stored)) * (8.0 + want.abs()), label);
        }
        assert_near(got.deviance.hi, want.deviance.hi, unit * want.deviance.hi, label);
        let roughly = [(got.most, want.most), (got.wrong, want.wrong), (got.sizes, want.sizes)];
        roughly.into_iter().for_each(|(got, want)| assert_near(got, want, 1e-5 * want, label));
        assert_eq!((got.bad_row, got.has_fractions, got.overflows), (None, family != Poisson, false));

        // A gram takes the roots, and its entry for the ones is the sum of the weights.
        let (mut design, total) = (Design::new(&z, &z, true).unwrap(), masses.iter().sum::<f64>() * weights.scale);
        design.weights = Some(weights);
        let arithmetic = match variant.kernel {
            Kernel::GlmWeights => Arithmetic { product: variant.input(), wide: variant.number() },
            _ => Arithmetic::uniform(number),
        };
        let (moments, ..) = stages.gram(&design, Some(&Scaling::identity(1)), arithmetic, false).await.unwrap();
        assert_near(moments.mass().hi, total, (unit + 64.0 * unit_roundoff(arithmetic.product)) * total, label);
    }
    for bad in [-1.0, f64::NAN, 1e31] {
        (y[1700], y[1999]) = (bad, bad);
        let start = Link { family, eta: None, floor: 0.5, before: None, base: None, expected: false };
        assert_eq!(linked(&mut stages, (&y, None), start, (stored, number)).await.2.bad_row, Some(1700));
    }
    assert_ran(&stages, variant);
}

pub async fn predictor(variant: &'static Variant) {
    let (number, held) = (variant.number(), variant.number().min(Number::F64));
    let (case, mut stages) =
        (Case::new(if held == Number::F64 { held } else { Number::F32 }, 1003, 5), pinned(variant));
    let ((x, y), values) = (case.sample.laid_out(Order::Gaps, Some(&GPU)), &case.sample.y);
    let (design, unit) = (Design::new(&x, &y, true).unwrap(), 1.0 / case.scaling.scales[Y]);
    let beta: Vec<DoubleDouble> = [0.5, 0.0, 1.0, -2.0, 0.25, 3.0, -0.75].map(DoubleDouble::from).into();
    let line = LinearPredictor { scaling: &case.scaling, number, beta: &beta, mean_y: DoubleDouble::ZERO };
    let column = stages.column_of(&Matrix::vector(values), held).await.unwrap();
    let fitted = stages.predictor((&design, &line), Some(&column), None).await.unwrap();
    let less_residuals = stages.predictor((&design, &line), None, Some(&column)).await.unwrap();
    let between = stages.midpoint(&fitted, Some(&less_residuals), held).await.unwrap();
    for (found, share) in [(fitted, 0.0), (less_residuals, 1.0), (between, 0.5)] {
        for (row, got) in stages.read_column(&found, held).await.unwrap().into_iter().enumerate() {
            let z = &case.z[row];
            let terms = [ONES].into_iter().chain(X..z.len()).map(|slot| (beta[slot].scaled(unit), z[slot]));
            let rest = [
                (1.0, values[row].into()),
                (-share * unit, z[Y]),
                ((1.0 - share) * unit, case.scaling.centres[Y].into()),
            ];
            let terms = terms.chain(rest.map(|(times, value)| (times.into(), value)));
            assert_dot(got.into(), terms, held, &|| format!("{variant:?}, row {row}"));
        }
    }
    assert_ran(&stages, variant);
}
