//! The families of generalised linear models, for one row at a time. templates/glm/link.wgsl.tera has the same rules.

use std::f64::consts::{FRAC_1_SQRT_2, TAU};

use libm::{erfc, lgamma};

use crate::{Error, Result};

/// exp is never taken beyond these, so that f32 can hold it.
const EXPONENTS: (f64, f64) = (-69.0, 80.0);

/// The distribution of the response, and how its mean μ follows from the linear predictor η.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(rename_all = "lowercase"))]
#[non_exhaustive]
pub enum Family {
    /// μ = η: least squares.
    #[default]
    Gaussian,
    /// μ = exp η, for any response that is not negative.
    Poisson,
    /// μ = 1/(1 + exp −η), for a response of 0 or 1, or a share of as many trials as the row's weight.
    Logit,
    /// μ = Φ(η), for the same.
    Probit,
}

/// The first derivative of a row's log-likelihood in η, minus the second, and the row's deviance.
pub struct Row {
    pub score: f64,
    pub weight: f64,
    pub deviance: f64,
}

fn limited_exp(x: f64) -> f64 {
    x.clamp(EXPONENTS.0, EXPONENTS.1).exp()
}

fn times_log(x: f64) -> f64 {
    if x == 0.0 || x == 1.0 { 0.0 } else { x * x.ln() }
}

/// ln x! − x ln x + x.
fn factorial_rest(x: f64) -> f64 {
    if x < 100.0 {
        return lgamma(x + 1.0) - times_log(x) + x;
    }
    0.5 * (TAU * x).ln() + (1.0 / 12.0 - (1.0 / 360.0 - 1.0 / (1260.0 * x * x)) / (x * x)) / x
}

/// Φ(−a)/φ(a) for a ≥ 0, in the tail by Laplace's continued fraction.
fn mills_ratio(a: f64) -> f64 {
    if a < 5.0 {
        return 0.5 * TAU.sqrt() * erfc(a * FRAC_1_SQRT_2) * (0.5 * a * a).exp();
    }
    1.0 / (1..=40).rev().fold(a, |tail, term| a + f64::from(term) / tail)
}

impl Family {
    /// `gaussian`, `poisson`, `logit` or `probit`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Gaussian => "gaussian",
            Self::Poisson => "poisson",
            Self::Logit => "logit",
            Self::Probit => "probit",
        }
    }

    pub(crate) fn is_gaussian(&self) -> bool {
        *self == Self::Gaussian
    }

    pub(crate) fn is_binary(self) -> bool {
        matches!(self, Self::Logit | Self::Probit)
    }

    /// The largest response. For counts it is a limit of ours, which keeps their weights within f32.
    pub(crate) fn highest(self) -> f64 {
        if self.is_binary() { 1.0 } else { 1e30 }
    }

    pub(crate) fn takes(self, y: f64) -> bool {
        (0.0..=self.highest()).contains(&y)
    }

    /// The rule that a response which it does not take has broken.
    pub(crate) fn rule(self, y: f64) -> &'static str {
        match self {
            Self::Poisson if y < 0.0 => "a Poisson response cannot be negative",
            Self::Poisson => "a Poisson response can be at most 1e30: change its units",
            _ => "a logit or probit response must be from 0 to 1",
        }
    }

    pub(crate) fn check(self, value: f64, row: u64, column: impl FnOnce() -> String) -> Result<()> {
        match value {
            _ if self.takes(value) => Ok(()),
            _ if value.is_finite() => Err(Error::Response { row, column: column(), value, rule: self.rule(value) }),
            _ => Err(Error::NotFinite { row, column: column() }),
        }
    }

    /// μ and dμ/dη.
    pub(crate) fn mean(self, eta: f64) -> (f64, f64) {
        match self {
            Self::Gaussian => (eta, 1.0),
            Self::Poisson => (eta.exp(), eta.exp()),
            Self::Logit => (1.0 / (1.0 + (-eta).exp()), 0.5 / (1.0 + eta.cosh())),
            Self::Probit => (0.5 * erfc(-eta * FRAC_1_SQRT_2), (-0.5 * eta * eta).exp() / TAU.sqrt()),
        }
    }

    /// An η near the response, which has `floor` added if it is a count.
    pub(crate) fn start(self, y: f64, floor: f64) -> f64 {
        match self {
            Self::Logit => (2.0 * y - 1.0) * 1.125,
            Self::Probit => (2.0 * y - 1.0) * 0.625,
            _ => (y + floor).ln(),
        }
    }

    /// The log-likelihood at μ = y of a row with this prior weight.
    pub(crate) fn saturated(self, y: f64, prior: f64) -> f64 {
        match self {
            Self::Poisson => -prior * factorial_rest(y),
            _ if y == 0.0 || y == 1.0 => 0.0,
            _ => factorial_rest(prior) - factorial_rest(prior * y) - factorial_rest(prior * (1.0 - y)),
        }
    }

    /// With the `expected` information or else the observed, which differ only for the probit.
    #[inline]
    pub(crate) fn row(self, y: f64, eta: f64, expected: bool) -> Row {
        if !self.is_binary() {
            let mean = limited_exp(eta);
            let gain = if y == 0.0 { 0.0 } else { y * (y.ln() - eta) };
            return Row { score: y - mean, weight: mean, deviance: 2.0 * (gain - (y - mean)) };
        }
        // In terms of |η|, so that the smaller chance keeps its digits.
        let (size, (likely, unlikely, sign)) =
            (eta.abs(), if eta < 0.0 { (1.0 - y, y, -1.0) } else { (y, 1.0 - y, 1.0) });
        let (log_large, log_small, rise, fall) = if self == Self::Logit {
            let odds = limited_exp(-size);
            let (large, log_large) = (1.0 / (1.0 + odds), -(1.0 + odds).ln());
            (log_large, log_large - size, odds * large, large)
        } else {
            let (log_density, ratio) = (-0.5 * (size * size + TAU.ln()), mills_ratio(size));
            let density = limited_exp(log_density);
            let large = 1.0 - density * ratio;
            (large.ln(), log_density + ratio.ln(), density / large, 1.0 / ratio)
        };
        let weight = match self {
            Self::Probit if !expected => likely * rise * (rise + size) + unlikely * fall * (fall - size),
            _ => rise * fall,
        };
        let loss = times_log(y) + times_log(1.0 - y) - likely * log_large - unlikely * log_small;
        Row { score: sign * (likely * rise - unlikely * fall), weight, deviance: 2.0 * loss }
    }
}
