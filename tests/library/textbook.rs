//! Weighted least squares and its covariances by the textbook formulas, in 600-bit fixed point.

use std::collections::BTreeMap;

use num_bigint::BigInt;
use num_traits::float::FloatCore;
use num_traits::{ToPrimitive, Zero};

use super::sample::Sample;
use crate::Covariance;

const BITS: i32 = 600;

type Vector = Vec<BigInt>;
type Square = Vec<Vector>;

fn big(value: f64) -> BigInt {
    let (mantissa, exponent, sign) = value.integer_decode();
    if mantissa == 0 { BigInt::ZERO } else { (BigInt::from(mantissa) * sign) << (BITS + i32::from(exponent)) }
}

fn float(value: &BigInt) -> f64 {
    let shift = (value.bits() as i32 - 128).max(0);
    (value >> shift).to_f64().unwrap() * 2f64.powi(shift - BITS)
}

fn times(a: &BigInt, b: &BigInt) -> BigInt {
    (a * b) >> BITS
}

fn over(a: &BigInt, b: &BigInt) -> BigInt {
    (a << BITS) / b
}

fn dot(a: &Vector, b: &Vector) -> BigInt {
    a.iter().zip(b).map(|(a, b)| a * b).sum::<BigInt>() >> BITS
}

fn apply(matrix: &Square, vector: &Vector) -> Vector {
    matrix.iter().map(|row| dot(row, vector)).collect()
}

fn add_outer(sum: &mut Square, factor: &BigInt, a: &Vector, b: &Vector) {
    for (row, a) in sum.iter_mut().zip(a) {
        let a = times(factor, a);
        row.iter_mut().zip(b).for_each(|(entry, b)| *entry += times(&a, b));
    }
}

fn zeros(order: usize) -> Square {
    vec![vec![BigInt::ZERO; order]; order]
}

fn inverse(matrix: &Square) -> Square {
    let order = matrix.len();
    let widened =
        |(i, row): (usize, &Vector)| row.iter().cloned().chain((0..order).map(|j| big(f64::from(i == j)))).collect();
    let mut rows: Square = matrix.iter().enumerate().map(widened).collect();
    for pivot in 0..order {
        let line: Vector = rows[pivot].iter().map(|entry| over(entry, &rows[pivot][pivot])).collect();
        for row in &mut rows {
            let factor = row[pivot].clone();
            row.iter_mut().zip(&line).for_each(|(entry, above)| *entry -= times(&factor, above));
        }
        rows[pivot] = line;
    }
    rows.into_iter().map(|row| row[order..].to_vec()).collect()
}

pub struct Textbook {
    beta: Vector,
    covariance: Square,
    pub coefficients: Vec<f64>,
    /// NaN where the variance is negative.
    pub std_errors: Vec<f64>,
    pub sigma: f64,
    /// About the weighted mean.
    pub r_squared: f64,
    pub log_likelihood: f64,
    pub leverage: Vec<f64>,
}

impl Textbook {
    pub fn of(
        sample: &Sample,
        intercept: bool,
        weights: Option<&[f64]>,
        kind: Covariance,
        clusters: &[Vec<u64>],
    ) -> Self {
        let weight = |row: usize| weights.map_or(1.0, |weights| weights[row]);
        let used: Vec<usize> = (0..sample.rows()).filter(|&row| weight(row) > 0.0).collect();
        let row =
            |&row: &usize| intercept.then_some(1.0).iter().chain(sample.row(row)).map(|&value| big(value)).collect();
        let x: Square = used.iter().map(row).collect();
        let (y, w): (Vector, Vector) = used.iter().map(|&row| (big(sample.y[row]), big(weight(row)))).unzip();
        let (n, p, one) = (x.len(), x[0].len(), big(1.0));

        let mut gram = zeros(p);
        x.iter().zip(&w).for_each(|(x, w)| add_outer(&mut gram, w, x, x));
        let bread = inverse(&gram);
        let xy = (0..p).map(|j| (0..n).map(|i| times(&times(&w[i], &x[i][j]), &y[i])).sum()).collect();
        let beta = apply(&bread, &xy);
        let e: Vector = (0..n).map(|i| &y[i] - dot(&x[i], &beta)).collect();
        let squares =
            |of: &dyn Fn(usize) -> BigInt| (0..n).map(|i| times(&w[i], &times(&of(i), &of(i)))).sum::<BigInt>();
        let mean = over(&dot(&w, &y), &w.iter().sum());
        let (rss, tss) = (squares(&|i| e[i].clone()), squares(&|i| &y[i] - &mean));
        let leverage: Vector = (0..n).map(|i| times(&w[i], &dot(&x[i], &apply(&bread, &x[i])))).collect();
        let scores: Square = (0..n).map(|i| x[i].iter().map(|x| times(&times(&w[i], &e[i]), x)).collect()).collect();

        let ratio = |a: usize, b: usize| &one * a / b;
        let mut meat = zeros(p);
        match kind {
            Covariance::Classical => {
                meat = gram.iter().map(|row| row.iter().map(|a| times(a, &rss) / (n - p)).collect()).collect()
            }
            Covariance::Cluster => {
                for (dimensions, sign) in
                    [(&[0][..], 1), (&[1], 1), (&[0, 1], -1)].into_iter().take(2 * clusters.len() - 1)
                {
                    let mut sums: BTreeMap<Vec<u64>, Vector> = BTreeMap::new();
                    for (&row, score) in used.iter().zip(&scores) {
                        let key = dimensions.iter().map(|&dimension| clusters[dimension][row]).collect();
                        sums.entry(key)
                            .or_insert(vec![BigInt::ZERO; p])
                            .iter_mut()
                            .zip(score)
                            .for_each(|(sum, s)| *sum += s);
                    }
                    let factor = ratio(sums.len() * (n - 1), (sums.len() - 1) * (n - p)) * sign;
                    sums.values().for_each(|sum| add_outer(&mut meat, &factor, sum, sum));
                }
            }
            Covariance::Hac { lags } => {
                let lags = lags.unwrap() as usize;
                for (i, j) in (0..n).flat_map(|i| (i.saturating_sub(lags)..n.min(i + lags + 1)).map(move |j| (i, j))) {
                    add_outer(&mut meat, &ratio(lags + 1 - i.abs_diff(j), lags + 1), &scores[i], &scores[j]);
                }
            }
            _ => {
                for (score, leverage) in scores.iter().zip(&leverage) {
                    let gap = &one - leverage;
                    let factor = match kind {
                        Covariance::Hc0 => one.clone(),
                        Covariance::Hc1 => ratio(n, n - p),
                        _ if (&gap >> (BITS / 2)).is_zero() || gap < BigInt::ZERO => BigInt::ZERO,
                        Covariance::Hc2 => over(&one, &gap),
                        _ => over(&one, &times(&gap, &gap)),
                    };
                    add_outer(&mut meat, &factor, score, score);
                }
            }
        }
        let covariance: Square = bread.iter().map(|row| apply(&bread, &apply(&meat, row))).collect();
        let log_weights: f64 = used.iter().map(|&row| weight(row).ln()).sum();
        Self {
            coefficients: beta.iter().map(float).collect(),
            std_errors: (0..p).map(|j| float(&covariance[j][j]).sqrt()).collect(),
            sigma: float(&(&rss / (n - p))).sqrt(),
            r_squared: float(&(&one - over(&rss, &tss))),
            log_likelihood: 0.5 * log_weights
                - 0.5 * n as f64 * ((std::f64::consts::TAU * float(&(&rss / n))).ln() + 1.0),
            leverage: leverage.iter().map(float).collect(),
            beta,
            covariance,
        }
    }

    pub fn covariance(&self) -> Vec<f64> {
        self.covariance.iter().flatten().map(float).collect()
    }

    /// aᵀβ and its standard error.
    pub fn combination(&self, a: &[f64]) -> (f64, f64) {
        let a = a.iter().map(|&value| big(value)).collect();
        (float(&dot(&a, &self.beta)), float(&dot(&a, &apply(&self.covariance, &a))).sqrt())
    }

    /// Wald's F for Rβ = values.
    pub fn wald(&self, restrictions: &[f64], values: &[f64]) -> f64 {
        let r: Square =
            restrictions.chunks(self.beta.len()).map(|row| row.iter().map(|&entry| big(entry)).collect()).collect();
        let gaps = r.iter().zip(values).map(|(row, &value)| dot(row, &self.beta) - big(value)).collect();
        let middle = r.iter().map(|row| apply(&r, &apply(&self.covariance, row))).collect();
        float(&dot(&gaps, &apply(&inverse(&middle), &gaps))) / values.len() as f64
    }
}
