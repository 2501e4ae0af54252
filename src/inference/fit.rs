//! The result of a fit, in the data's own units.

use std::sync::Arc;

use super::robust::Sandwich;
use super::{Absorption, Instrumented, Inverse, Likelihood};
use crate::device::DeviceInfo;
use crate::device::kernel::KernelRun;
use crate::moments::Y;
use crate::number::DoubleDouble;
use crate::number::distributions::finite;
use crate::options::Precision;
use crate::solve::policy;
use crate::solve::policy::LEAST_DIGITS;
use crate::solve::solution::Solution;
use crate::solve::system::{self, System};
use crate::{Error, Result, Warning};

/// A fitted model. What is undefined, such as a standard error with no degrees of freedom, is `None`.
#[derive(Clone, Debug)]
pub struct Fit {
    pub(super) inverse: Inverse,
    /// For the standardised columns, by slot.
    pub(crate) beta: Vec<DoubleDouble>,
    pub(super) coefficients: Vec<f64>,
    pub(super) std_errors: Vec<Option<f64>>,
    /// In the scaling's units. With absorbed effects, the total is what they leave.
    pub(crate) rss: DoubleDouble,
    pub(super) tss: DoubleDouble,
    /// None for the classical covariance.
    pub(crate) sandwich: Option<Arc<Sandwich>>,
    pub(crate) absorption: Option<Arc<Absorption>>,
    pub(crate) instrumented: Option<Arc<Instrumented>>,
    pub(crate) likelihood: Option<Arc<Likelihood>>,
    /// See [`Solution::known_variance`].
    pub(super) known_variance: Option<f64>,
    /// Whether the terms themselves span a constant.
    pub(super) centred: bool,
    pub(super) digits: f64,
    pub(super) std_error_digits: Option<f64>,
    pub(super) warnings: Vec<Warning>,
}

impl Fit {
    pub(crate) fn new(inverse: Inverse, solution: Solution, sandwich: Option<Sandwich>) -> Result<Self> {
        let (system, options) = (&*inverse.system, &inverse.record.options);
        let row_counts = system.moments.row_counts;
        let centred = row_counts.intercept || system.spans_constant();
        let rss = if solution.exact { DoubleDouble::ZERO } else { solution.rss };
        let tss = if centred { solution.tss } else { system.moments.squares[Y] };
        let (df_resid, known_variance) = (system.df_resid(), solution.known_variance);

        let is_ridge = options.ridge > 0.0;
        let (mut coefficients, mut std_errors, mut negative, mut zero) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for slot in system.terms() {
            let in_units = |standardised: f64| {
                let value = system.in_units(slot, standardised, system.moments.scaling.scales[Y]);
                if value.is_normal() || standardised == 0.0 {
                    Ok(value)
                } else {
                    Err(Error::OutOfRange { term: options.names.of(slot) })
                }
            };
            let kept = system.swept.kept[slot];
            coefficients.push(if kept { in_units(solution.estimate(system, slot, None).0)? } else { 0.0 });
            let variance = match &sandwich {
                None if kept && known_variance.is_some() => known_variance.map(|known| known * system.variances[slot]),
                _ if !kept || df_resid == 0 || is_ridge => None,
                Some(sandwich) => sandwich.variance(slot).or_else(|| {
                    if sandwich.zero[slot] { &mut zero } else { &mut negative }.push(options.names.of(slot));
                    None
                }),
                None => Some(rss.hi / df_resid as f64 * system.variances[slot]),
            };
            std_errors.push(variance.map(|variance| in_units(variance.max(0.0).sqrt())).transpose()?);
        }

        let mut warnings = inverse.caveats();
        let aim = if options.precision == Precision::Auto {
            policy::aim(row_counts.stored.max(row_counts.y_stored))
        } else {
            LEAST_DIGITS
        };
        let (digits, precision) = (
            tenths(solution.digits_beside(system, |slot| Some(sandwich.as_ref()?.least_variances[slot]))),
            inverse.precision().name(),
        );
        if digits < aim {
            warnings.push(Warning::FewDigits { digits, aim, precision });
        }
        let (noise, drift) = system.absorbing_errors();
        let of_bread = sandwich.as_ref().map_or(system.digits(), |found| found.digits);
        let of_rows = system::digits(noise + drift * drift + 0.5 * solution.weights_error, 1.0);
        let std_error_digits =
            tenths(of_bread.min(of_rows).min(known_variance.map_or(solution.rss_digits(), |_| 15.0)));
        if known_variance.is_some() {
            // No standard error rests on the residuals.
        } else if df_resid == 0 && !is_ridge {
            warnings.push(Warning::Saturated);
        } else if system.moments.is_inside(Y) {
            warnings.push(Warning::ExactFit);
        } else if tss.hi <= 0.0 && options.family.is_gaussian() {
            warnings.push(Warning::ConstantResponse);
        } else if is_ridge {
            // It has no standard errors, but σ and R² have their digits.
            warnings.extend(
                (solution.rss_digits() < LEAST_DIGITS)
                    .then_some(Warning::FewResidualDigits { digits: tenths(solution.rss_digits()) }),
            );
        } else if solution.within_input_rounding {
            warnings.push(Warning::ExactFit);
        }
        let has_std_errors =
            std_errors.iter().any(Option::is_some) && (known_variance.is_some() || !solution.within_input_rounding);
        if has_std_errors && std_error_digits < aim {
            warnings.push(Warning::FewStdErrorDigits { digits: std_error_digits, aim, precision });
        }
        if let Some(rows) = sandwich.as_ref().map(|found| found.full_leverage).filter(|&rows| rows > 0) {
            warnings.push(Warning::FullLeverage { rows });
        }
        if let Some(digits) = sandwich.as_ref().map(|found| found.matrix_digits).filter(|&digits| digits < LEAST_DIGITS)
        {
            warnings.push(Warning::FewCovarianceDigits { digits });
        }
        if !zero.is_empty() {
            warnings.push(Warning::ZeroVariance { names: zero, precision });
        }
        if !negative.is_empty() {
            warnings.push(Warning::NegativeVariance { names: negative });
        }
        let unused = options.pins.iter().filter(|pin| inverse.kernels().iter().all(|run| run.name != pin.name()));
        warnings.extend(unused.map(|pin| Warning::PinUnused { name: pin.name() }));
        let std_error_digits = has_std_errors.then_some(std_error_digits);
        let (beta, sandwich) = (solution.beta, sandwich.map(Arc::new));
        Ok(Self {
            inverse,
            beta,
            coefficients,
            std_errors,
            rss,
            tss,
            sandwich,
            absorption: None,
            instrumented: None,
            likelihood: None,
            known_variance,
            centred,
            digits,
            std_error_digits,
            warnings,
        })
    }

    pub(crate) fn system(&self) -> &System {
        &self.inverse.system
    }

    /// The intercept if there is one, then a coefficient for each column of X. An aliased column's is zero.
    pub fn coefficients(&self) -> &[f64] {
        &self.coefficients
    }

    /// The standard error of each of the [coefficients](Self::coefficients), under the fit's covariance.
    pub fn std_errors(&self) -> &[Option<f64>] {
        &self.std_errors
    }

    /// The columns of X that were left out as collinear, counted from zero.
    pub fn aliased(&self) -> Vec<usize> {
        self.inverse.aliased()
    }

    /// The number of rows, without those whose weight is zero.
    pub fn n_obs(&self) -> u64 {
        self.inverse.system.moments.row_counts.rows
    }

    /// The number of estimated terms.
    pub fn rank(&self) -> usize {
        self.system().rank()
    }

    /// The rank, less one if the model has a constant.
    pub fn df_model(&self) -> u64 {
        self.rank() as u64 - u64::from(self.centred)
    }

    /// The rows less the rank, and less that of any absorbed effects.
    pub fn df_resid(&self) -> u64 {
        self.system().df_resid()
    }

    /// The trace of the hat matrix: the rank with that of any absorbed effects, or less under a [ridge](crate::Options::ridge).
    pub fn df_effective(&self) -> f64 {
        let (system, penalties) = (self.system(), &self.system().moments.penalties);
        let shares =
            system.kept().map(|slot| 1.0 - penalties.get(slot).map_or(0.0, |penalty| penalty * system.variances[slot]));
        shares.sum::<f64>() + system.absorbed_rank() as f64
    }

    /// The divisor of σ².
    fn df_left(&self) -> f64 {
        (self.n_obs() as f64 - self.df_effective()).max(0.0)
    }

    /// Whether there are standard errors, and so a covariance.
    pub(crate) fn has_inference(&self) -> bool {
        let is_void = |found: &Arc<Sandwich>| self.system().kept().all(|slot| found.zero[slot]);
        (self.df_resid() > 0 || self.known_variance.is_some())
            && self.system().moments.penalties.is_empty()
            && !self.sandwich.as_ref().is_some_and(is_void)
    }

    /// Whether the model has an intercept or absorbed effects, or its columns span a constant. If not, R² and F are uncentred.
    pub fn has_constant(&self) -> bool {
        self.centred || self.absorption.is_some()
    }

    /// The share of the response's variation that the model explains. With instruments it may be negative. Only least squares has it.
    pub fn r_squared(&self) -> Option<f64> {
        self.overall_r_squared().unwrap_or_else(|| self.r_squared_of_terms()).filter(|_| self.family().is_gaussian())
    }

    pub(super) fn r_squared_of_terms(&self) -> Option<f64> {
        let explained = if self.instrumented.is_some() { (self.tss - self.rss).hi } else { self.explained() };
        (self.tss.hi > 0.0 && !self.system().moments.is_inside(Y) && self.family().is_gaussian())
            .then(|| (explained / self.tss.hi).min(1.0))
    }

    pub(crate) fn explained(&self) -> f64 {
        if self.df_model() == 0 { 0.0 } else { (self.tss - self.rss).hi.max(0.0) }
    }

    /// R² adjusted for the degrees of freedom.
    pub fn adj_r_squared(&self) -> Option<f64> {
        let df_total = (self.n_obs() - u64::from(self.has_constant())) as f64;
        finite(1.0 - (1.0 - self.r_squared()?) * df_total / self.df_left())
    }

    /// The residual standard error of least squares.
    pub fn sigma(&self) -> Option<f64> {
        let moments = &self.system().moments;
        finite(
            (self.rss.hi / self.df_left()).sqrt() / moments.row_counts.weight_scale.sqrt() / moments.scaling.scales[Y],
        )
        .filter(|_| self.family().is_gaussian())
    }

    /// A cautious estimate of the correct significant digits of the worst coefficient,
    /// its error measured against the larger of its size and its standard error.
    pub fn digits(&self) -> f64 {
        self.digits
    }

    /// The same for the worst standard error, against its own size. None if there are none, or the fit is exact.
    pub fn std_error_digits(&self) -> Option<f64> {
        self.std_error_digits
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

    /// B = (XᵀWX)⁻¹, from which come the leverage and the projection for further responses.
    pub fn inverse(&self) -> &Inverse {
        &self.inverse
    }
}

/// Rounded down, so that it stays cautious.
pub(crate) fn tenths(digits: f64) -> f64 {
    (digits * 10.0).floor() / 10.0
}
