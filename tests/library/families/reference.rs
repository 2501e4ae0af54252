//! Fisher's scoring as the textbooks have it, on rows that are near 1 in size. It shares nothing with the library.

use fastrand::Rng;

use crate::tests::exact::worst;
use crate::tests::sample::{Sample, normal};
use crate::tests::study::Study;
use crate::{Covariance, Family, Fit};

/// μ, 1 − μ, dμ/dη and the variance.
fn mean(family: Family, eta: f64) -> [f64; 4] {
    let chance = |eta: f64| {
        if family == Family::Logit { 1.0 / (1.0 + (-eta).exp()) } else { 0.5 * libm::erfc(-eta / 2f64.sqrt()) }
    };
    let (yes, no) = (chance(eta), chance(-eta));
    match family {
        Family::Poisson => [eta.exp(), 0.0, eta.exp(), eta.exp()],
        Family::Logit => [yes, no, yes * no, yes * no],
        _ => [yes, no, (-0.5 * eta * eta).exp() / std::f64::consts::TAU.sqrt(), yes * no],
    }
}

pub fn drawn(family: Family, eta: f64, random: &mut Rng) -> f64 {
    let mean = mean(family, eta)[0];
    if family == Family::Poisson { (mean * -random.f64().ln()).floor() } else { f64::from(random.f64() < mean) }
}

/// A normal column, a dummy, a skewed one and one of no effect.
pub fn study(family: Family, rows: usize, as_f32: bool, seed: u64) -> Study {
    Study::from(Sample::new(rows, 4, as_f32, seed, |_, row, random| {
        row.copy_from_slice(&[normal(random), f64::from(random.bool()), (0.5 * normal(random)).exp(), normal(random)]);
        drawn(family, 0.4 + 0.8 * row[0] - row[1] + 0.2 * row[2], random)
    }))
}

fn inverse(mut a: Vec<Vec<f64>>) -> Vec<Vec<f64>> {
    for pivot in 0..a.len() {
        let size = std::mem::replace(&mut a[pivot][pivot], 1.0);
        let line: Vec<f64> = a[pivot].iter().map(|value| value / size).collect();
        for row in &mut a {
            let times = std::mem::take(&mut row[pivot]);
            row.iter_mut().zip(&line).for_each(|(value, own)| *value -= times * own);
        }
        a[pivot] = line;
    }
    a
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

pub struct Reference {
    pub beta: Vec<f64>,
    pub errors: Vec<f64>,
    pub log_likelihood: f64,
}

impl Reference {
    /// Clusters are of one dimension.
    pub fn new(study: &Study, offset: Option<&[f64]>, family: Family, kind: Covariance) -> Self {
        let (sample, weight) = (&study.sample, |row: usize| study.weights.as_ref().map_or(1.0, |weights| weights[row]));
        let (used, k): (Vec<usize>, _) =
            ((0..sample.rows()).filter(|&row| weight(row) > 0.0).collect(), sample.columns + 1);
        let (mut beta, mut b, mut scores, mut log_likelihood) = (vec![0.0; k], Vec::new(), Vec::new(), 0.0);
        for turn in 0..200 {
            let mut a = vec![vec![0.0; k]; k];
            (scores, log_likelihood) = (Vec::new(), 0.0);
            for &row in &used {
                let (x, y) = ([&[1.0], sample.row(row)].concat(), sample.y[row]);
                let [mu, rest, slope, variance] =
                    mean(family, dot(&x, &beta) + offset.map_or(0.0, |offset| offset[row]));
                (0..k * k)
                    .for_each(|at| a[at / k][at % k] += weight(row) * slope * slope / variance * x[at / k] * x[at % k]);
                scores.push(x.iter().map(|x| weight(row) * (y - mu) * slope / variance * x).collect::<Vec<_>>());
                let own = if family == Family::Poisson {
                    y * mu.ln() - mu - libm::lgamma(y + 1.0)
                } else if y == 1.0 {
                    mu.ln()
                } else {
                    rest.ln()
                };
                log_likelihood += weight(row) * own;
            }
            let gradient: Vec<f64> = (0..k).map(|j| scores.iter().map(|score| score[j]).sum()).collect();
            b = inverse(a);
            beta.iter_mut()
                .zip(&b)
                .for_each(|(beta, row)| *beta += dot(row, &gradient) * if turn < 30 { 0.2 } else { 0.9 });
        }
        let (n, mut sums) = (used.len() as f64, std::collections::BTreeMap::<u64, Vec<f64>>::new());
        for (&row, score) in used.iter().zip(&scores) {
            let sum =
                sums.entry(study.clusters.first().map_or(row as u64, |labels| labels[row])).or_insert(vec![0.0; k]);
            sum.iter_mut().zip(score).for_each(|(sum, more)| *sum += more);
        }
        let variance = |(j, row): (usize, &Vec<f64>)| {
            let (squares, count) = (sums.values().map(|sum| dot(row, sum).powi(2)).sum::<f64>(), sums.len() as f64);
            match kind {
                Covariance::Classical => row[j],
                Covariance::Hc0 => squares,
                _ => squares * count / (count - 1.0) * (n - 1.0) / (n - k as f64),
            }
        };
        Self { beta, errors: b.iter().enumerate().map(variance).map(f64::sqrt).collect(), log_likelihood }
    }

    /// Asserts so many digits, and claims that are not too high.
    pub fn check(&self, fit: &Fit, least: f64, label: &str) {
        let (terms, want) = (fit.terms(), || self.beta.iter().zip(&self.errors));
        let digits = worst(
            terms.iter().zip(want()).map(|(got, (beta, error))| (got.estimate - beta).abs() / beta.abs().max(*error)),
        );
        let of_errors =
            worst(terms.iter().zip(want()).map(|(got, (_, error))| (got.std_error.unwrap() / error - 1.0).abs()));
        let claims = [fit.digits(), fit.std_error_digits().unwrap()];
        let found = format!("{label}: {digits:.1} and {of_errors:.1} digits\n{fit}");
        assert!(terms.len() == self.beta.len() && claims[0].min(claims[1]) >= least, "{found}");
        assert!(claims[0].min(12.5) <= digits && claims[1].min(12.5) <= of_errors, "{found}");
        assert!((fit.log_likelihood().unwrap() / self.log_likelihood - 1.0).abs() < 0.1f64.powf(least), "{found}");
    }
}
