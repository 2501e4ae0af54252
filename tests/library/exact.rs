//! Least squares in exact integer arithmetic, which shares nothing with the code under test.

use num_bigint::BigInt;
use num_traits::float::FloatCore;
use num_traits::{ToPrimitive, Zero};

use super::sample::Sample;
use crate::Fit;

pub struct Exact {
    pub coefficients: Vec<f64>,
    pub std_errors: Vec<f64>,
    /// XᵀX and its inverse, by rows.
    pub gram: Vec<f64>,
    pub inverse: Vec<f64>,
    pub sigma: f64,
    /// About the mean.
    pub r_squared: f64,
    /// About zero.
    pub uncentred_r_squared: f64,
}

/// The values as integers times one power of two.
pub fn integers(values: &[f64]) -> (Vec<BigInt>, i32) {
    let parts: Vec<_> = values.iter().map(|value| value.integer_decode()).collect();
    let lowest_bit = |&(mantissa, exponent, _): &(u64, i16, i8)| {
        (mantissa != 0).then(|| i32::from(exponent) + mantissa.trailing_zeros() as i32)
    };
    let least = parts.iter().filter_map(lowest_bit).min().unwrap_or(0);
    let integer = |part: &(u64, i16, i8)| {
        lowest_bit(part)
            .map_or(BigInt::ZERO, |bit| (BigInt::from(part.0 >> part.0.trailing_zeros()) * part.2) << (bit - least))
    };
    (parts.iter().map(integer).collect(), least)
}

/// numerator / denominator · 2^exponent, or its square root.
fn quotient(numerator: &BigInt, denominator: &BigInt, exponent: i32, root: bool) -> f64 {
    if numerator.is_zero() || denominator.is_zero() {
        return 0.0;
    }
    let shift = (denominator.bits() as i32 - numerator.bits() as i32 + 100) & !1;
    let leading = if shift >= 0 { (numerator << shift) / denominator } else { numerator / (denominator << -shift) }
        .to_f64()
        .unwrap();
    let (leading, power) = if root { (leading.sqrt(), (exponent - shift) / 2) } else { (leading, exponent - shift) };
    leading * 2f64.powi(power / 2) * 2f64.powi(power - power / 2)
}

impl Exact {
    /// The sample must have full rank.
    pub fn of(sample: &Sample, intercept: bool) -> Self {
        let column = |j: usize| (0..sample.rows()).map(|i| sample.row(i)[j]).collect::<Vec<_>>();
        let all = intercept
            .then(|| vec![1.0; sample.rows()])
            .into_iter()
            .chain((0..sample.columns).map(column))
            .chain([sample.y.clone()]);
        let (z, exponents): (Vec<_>, Vec<_>) = all.map(|values| integers(&values)).unzip();
        let p = z.len() - 1;
        let mut sums = vec![vec![BigInt::ZERO; p + 1]; p + 1];
        for i in 0..=p {
            for j in i..=p {
                sums[i][j] = z[i].iter().zip(&z[j]).map(|(a, b)| a * b).sum();
                sums[j][i] = sums[i][j].clone();
            }
        }

        // Fraction-free Gauss-Jordan on [XᵀX, Xᵀy, I]: every entry ends as its value times the determinant.
        let mut rows: Vec<Vec<BigInt>> =
            (0..=p).map(|i| sums[i].iter().cloned().chain((0..p).map(|j| u8::from(i == j).into())).collect()).collect();
        let mut determinant = BigInt::from(1);
        for pivot in 0..p {
            let line = rows[pivot].clone();
            for (_, row) in rows.iter_mut().enumerate().filter(|(i, _)| *i != pivot) {
                let factor = row[pivot].clone();
                for (entry, above) in row.iter_mut().zip(&line) {
                    *entry = (&*entry * &line[pivot] - &factor * above) / &determinant;
                }
            }
            determinant = line[pivot].clone();
        }

        let (rss, df, one) = (&rows[p][p], BigInt::from(sample.rows() - p), BigInt::from(1));
        let n_tss = &sums[p][p] * sample.rows() - z[p].iter().sum::<BigInt>().pow(2);
        let square =
            |entry: &dyn Fn(usize, usize) -> f64| (0..p * p).map(|index| entry(index / p, index % p)).collect();
        Self {
            coefficients: (0..p)
                .map(|j| quotient(&rows[j][p], &determinant, exponents[p] - exponents[j], false))
                .collect(),
            std_errors: (0..p)
                .map(|j| {
                    quotient(
                        &(rss * &rows[j][p + 1 + j]),
                        &(determinant.pow(2) * &df),
                        2 * (exponents[p] - exponents[j]),
                        true,
                    )
                })
                .collect(),
            gram: square(&|i, j| quotient(&sums[i][j], &one, exponents[i] + exponents[j], false)),
            inverse: square(&|i, j| quotient(&rows[i][p + 1 + j], &determinant, -exponents[i] - exponents[j], false)),
            sigma: quotient(rss, &(&determinant * &df), 2 * exponents[p], true),
            uncentred_r_squared: 1.0 - quotient(rss, &(&determinant * &sums[p][p]), 0, false),
            r_squared: 1.0 - quotient(&(rss * sample.rows()), &(determinant * n_tss), 0, false),
        }
    }

    /// Correct digits of the worst coefficient, against the larger of its size and its standard error.
    pub fn digits(&self, fit: &Fit) -> f64 {
        let terms = fit.terms();
        assert_eq!(terms.len(), self.coefficients.len(), "aliased: {:?}", fit.aliased());
        let each = terms.iter().zip(&self.coefficients).zip(&self.std_errors);
        worst(each.map(|((term, want), std_error)| (term.estimate - want).abs() / want.abs().max(*std_error)))
    }

    pub fn std_error_digits(&self, fit: &Fit) -> f64 {
        worst(
            fit.terms().iter().zip(&self.std_errors).map(|(term, want)| (term.std_error.unwrap() - want).abs() / want),
        )
    }

    /// Asserts at least `least` digits throughout, and a claim that is not too high.
    pub fn check(&self, fit: &Fit, least: f64, label: &str) {
        let (digits, of_errors) = (self.digits(fit), self.std_error_digits(fit));
        assert!(
            digits >= least && of_errors >= least,
            "{label}: {digits:.1} digits, and {of_errors:.1} in the standard errors"
        );
        assert!(fit.digits() <= digits, "{label}: claims {} digits and has {digits:.1}", fit.digits());
        if fit.has_constant() {
            assert!(
                worst([(fit.r_squared().unwrap() - self.r_squared).abs()]) >= least,
                "{label}: R² is {:?}, not {}",
                fit.r_squared(),
                self.r_squared
            );
        }
    }
}

/// The digits that the largest of these relative errors leaves. NaN leaves none.
pub fn worst(errors: impl IntoIterator<Item = f64>) -> f64 {
    errors
        .into_iter()
        .map(|error| if error.is_nan() { 0.0 } else { (-error.log10()).clamp(0.0, 15.0) })
        .fold(15.0, f64::min)
}

/// Digits in which two fits agree.
pub fn agreement(a: &Fit, b: &Fit) -> f64 {
    assert_eq!((a.coefficients().len(), a.aliased()), (b.coefficients().len(), b.aliased()));
    let each = a.coefficients().iter().zip(b.coefficients()).zip(a.std_errors());
    worst(
        each.filter(|((a, b), _)| a != b)
            .map(|((a, b), std_error)| (a - b).abs() / a.abs().max(std_error.unwrap_or(0.0))),
    )
}
