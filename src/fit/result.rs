//! The result of a fit, in the data's own units.

use super::backend::DeviceInfo;
use super::policy::{self, LEAST_DIGITS};
use super::solution::Solution;
use super::{Inverse, Precision};
use crate::kernel::{KernelRun, Number};
use crate::moments::{Wide, Y};
use crate::{Error, Result, Warning, stats};

/// A fitted model. What is undefined, such as a standard error with no degrees of freedom, is `None`.
#[derive(Clone, Debug)]
pub struct Fit {
    inverse: Inverse,
    /// For the framed columns, by slot.
    pub(super) beta: Vec<Wide>,
    coefficients: Vec<f64>,
    std_errors: Vec<Option<f64>>,
    /// In the frame's units.
    rss: Wide,
    tss: Wide,
    centred: bool,
    digits: f64,
    warnings: Vec<Warning>,
}

/// One estimated coefficient and its inference.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Term {
    /// `Intercept`, or the column's name.
    pub name: String,
    /// The coefficient.
    pub estimate: f64,
    /// Its classical standard error.
    pub std_error: Option<f64>,
    /// The estimate over its standard error.
    pub t_value: Option<f64>,
    /// Two-sided, from Student's t with the residual degrees of freedom.
    pub p_value: Option<f64>,
    /// The 95% confidence interval.
    pub interval: Option<(f64, f64)>,
}

fn finite(value: f64) -> Option<f64> {
    value.is_finite().then_some(value)
}

impl Fit {
    pub(super) fn new(inverse: Inverse, solution: Solution, stored: Number) -> Result<Self> {
        let (system, options) = (&*inverse.system, &inverse.record.options);
        let centred = system.moments.intercept || system.spans_constant();
        let rss = if solution.exact || solution.rss.hi < 0.0 { Wide::ZERO } else { solution.rss };
        let tss = if centred { solution.tss } else { system.moments.squares[Y] };
        let df_resid = system.moments.rows.saturating_sub(system.kept().count() as u64);

        let (mut coefficients, mut std_errors) = (Vec::new(), Vec::new());
        for slot in system.terms() {
            let in_units = |framed: f64| {
                let value = system.in_units(slot, framed, system.moments.frame.scales[Y]);
                if value.is_normal() || framed == 0.0 {
                    Ok(value)
                } else {
                    Err(Error::OutOfRange { term: options.names.of(slot) })
                }
            };
            let kept = system.swept.kept[slot];
            coefficients.push(if kept { in_units(solution.estimate(system, slot).0)? } else { 0.0 });
            let std_error =
                (kept && df_resid > 0).then(|| in_units((rss.hi / df_resid as f64 * system.variances[slot]).sqrt()));
            std_errors.push(std_error.transpose()?);
        }

        let mut warnings = inverse.rank_warnings();
        let aim = if options.precision == Precision::Auto { policy::aim(stored) } else { LEAST_DIGITS };
        let (digits, precision) = (tenths(solution.digits(system)), inverse.precision().name());
        if digits < aim {
            warnings.push(Warning::FewDigits { digits, aim, precision });
        }
        let std_error_digits = tenths(system.digits().min(solution.rss_digits()));
        if df_resid == 0 {
            warnings.push(Warning::Saturated);
        } else if tss.hi <= 0.0 {
            warnings.push(Warning::ConstantResponse);
        } else if solution.within_input_rounding() {
            warnings.push(Warning::ExactFit);
        } else if std_error_digits < aim {
            warnings.push(Warning::FewStdErrorDigits { digits: std_error_digits, aim, precision });
        }
        let unused = options.pins.iter().filter(|pin| inverse.kernels().iter().all(|run| run.name != pin.name()));
        warnings.extend(unused.map(|pin| Warning::PinUnused { name: pin.name() }));
        Ok(Self { inverse, beta: solution.beta, coefficients, std_errors, rss, tss, centred, digits, warnings })
    }

    /// The intercept if there is one, then a coefficient for each column of X. An aliased column's is zero.
    pub fn coefficients(&self) -> &[f64] {
        &self.coefficients
    }

    /// The classical standard error of each of the [coefficients](Self::coefficients).
    pub fn std_errors(&self) -> &[Option<f64>] {
        &self.std_errors
    }

    /// The estimated terms in order, without the aliased ones.
    pub fn terms(&self) -> Vec<Term> {
        let (system, df) = (&self.inverse.system, self.df_resid() as f64);
        let critical = (df > 0.0).then(|| stats::t_critical(0.95, df));
        let term = |(slot, (&estimate, &std_error)): (usize, (&f64, &Option<f64>))| {
            let t_value = std_error.and_then(|std_error| finite(estimate / std_error));
            let interval =
                std_error.zip(critical).map(|(std_error, t)| (estimate - t * std_error, estimate + t * std_error));
            let p_value = t_value.map(|t| stats::t_two_sided(t, df));
            Term { name: self.inverse.record.options.names.of(slot), estimate, std_error, t_value, p_value, interval }
        };
        system
            .terms()
            .zip(self.coefficients.iter().zip(&self.std_errors))
            .filter(|(slot, _)| system.swept.kept[*slot])
            .map(term)
            .collect()
    }

    /// The columns of X that were left out as collinear, counted from zero.
    pub fn aliased(&self) -> Vec<usize> {
        self.inverse.aliased()
    }

    /// The number of rows.
    pub fn n_obs(&self) -> u64 {
        self.inverse.system.moments.rows
    }

    /// The number of estimated terms.
    pub fn rank(&self) -> usize {
        self.inverse.system.kept().count()
    }

    /// The rank, less one if the model has a constant.
    pub fn df_model(&self) -> usize {
        self.rank() - usize::from(self.centred)
    }

    /// The rows less the rank.
    pub fn df_resid(&self) -> u64 {
        self.n_obs().saturating_sub(self.rank() as u64)
    }

    /// Whether the model has an intercept or its columns span a constant. If not, R² and F are uncentred.
    pub fn has_constant(&self) -> bool {
        self.centred
    }

    /// The share of the response's variation that the model explains.
    pub fn r_squared(&self) -> Option<f64> {
        (self.tss.hi > 0.0).then(|| (self.explained() / self.tss.hi).min(1.0))
    }

    fn explained(&self) -> f64 {
        if self.df_model() == 0 { 0.0 } else { (self.tss - self.rss).hi.max(0.0) }
    }

    /// R² adjusted for the degrees of freedom.
    pub fn adj_r_squared(&self) -> Option<f64> {
        let df_total = (self.n_obs() - u64::from(self.centred)) as f64;
        finite(1.0 - (1.0 - self.r_squared()?) * df_total / self.df_resid() as f64)
    }

    /// The residual standard error.
    pub fn sigma(&self) -> Option<f64> {
        finite((self.rss.hi / self.df_resid() as f64).sqrt() / self.inverse.system.moments.frame.scales[Y])
    }

    /// F for the hypothesis that every term but the constant is zero.
    pub fn f_statistic(&self) -> Option<f64> {
        finite(self.explained() / self.df_model() as f64 / (self.rss.hi / self.df_resid() as f64))
    }

    /// The p-value of that F.
    pub fn f_p_value(&self) -> Option<f64> {
        finite(stats::f_upper(self.f_statistic()?, self.df_model() as f64, self.df_resid() as f64))
    }

    /// A cautious estimate of the correct significant digits of the worst coefficient,
    /// its error measured against the larger of its size and its standard error.
    pub fn digits(&self) -> f64 {
        self.digits
    }

    /// What to know before trusting the result.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// The precision that gave the result: never `Auto`.
    pub fn precision(&self) -> Precision {
        self.inverse.precision()
    }

    /// Where the result was computed.
    pub fn device(&self) -> &DeviceInfo {
        &self.inverse.record.device
    }

    /// The variants that ran, in order of first use. Empty for the CPU engine.
    pub fn kernels(&self) -> &[KernelRun] {
        self.inverse.kernels()
    }

    /// B = (XᵀX)⁻¹, from which come the leverage and the projection for further responses.
    pub fn inverse(&self) -> &Inverse {
        &self.inverse
    }
}

/// Rounded down, so that it stays cautious.
pub(super) fn tenths(digits: f64) -> f64 {
    (digits * 10.0).floor() / 10.0
}
