//! The coefficients and the residual sum of squares, each with its error, and their refinement.

use super::backend::Backend;
use super::input::Input;
use super::system::{System, digits};
use crate::Result;
use crate::kernel::Number;
use crate::moments::{Arithmetic, Line, ONES, Rounding, Wide, X, Y, input_rounding, rounded, unit_roundoff};

/// Each pass gains about as many digits as B has, so more would not be converging.
const MOST_PASSES: usize = 8;

/// In the frame's units, by slot.
#[derive(Clone, Debug)]
pub struct Solution {
    /// For the shifted columns.
    pub beta: Vec<Wide>,
    /// Of the unshifted model's coefficients.
    errors: Vec<f64>,
    pub rss: Wide,
    rss_error: f64,
    /// About the mean.
    pub tss: Wide,
    /// The RSS that the rounding of the input alone would leave.
    input_rss: f64,
    /// Whether the RSS is as good as it will get.
    refined: bool,
    /// The residuals cannot be told from zero, and are taken to be.
    pub exact: bool,
}

impl Solution {
    /// What the sweep itself gives.
    pub fn new(system: &System) -> Self {
        let moments = &system.moments;
        let beta = system.coefficients(Y);
        let size = system.norms(&with_response(&beta));
        let raw = |slot: usize| moments.diagonal(slot) + moments.mass().hi * moments.frame.centres[slot].powi(2);
        let from_x: f64 = (X..beta.len()).map(|slot| beta[slot].hi.powi(2) * raw(slot)).sum();
        let errors: Vec<f64> = system.rows.iter().map(|row| row.error(size, moments.rounding)).collect();
        let penalty: Wide = pull(system, &beta).zip(&beta).map(|(pull, &beta)| pull * beta).sum();
        let is_saturated = moments.penalties.is_empty() && system.kept().count() as u64 >= moments.tally.rows;
        Self {
            rss: system.swept.outline.diagonal[Y] - penalty,
            rss_error: size.error(size, moments.rounding) + ridge_error(system, &beta, &errors),
            errors,
            tss: moments.centred(Y),
            input_rss: input_rounding(moments.tally.y_stored).powi(2) * raw(Y)
                + input_rounding(moments.tally.stored).powi(2) * from_x,
            refined: false,
            exact: moments.diagonal(Y) == 0.0 || is_saturated,
            beta,
        }
    }

    /// Takes passes over the data until the coefficients and the RSS have `aim` digits or stop gaining.
    pub async fn refine(
        &mut self,
        backend: &mut Backend<'_>,
        input: &mut Input<'_>,
        system: &System,
        aim: f64,
    ) -> Result<()> {
        if !input.can_replay() {
            self.refined = true;
            // Extended sums are as fine as a pass in f64 would be.
            let is_finest = system.moments.rounding.lone < unit_roundoff(Number::F64).powf(1.5);
            self.exact |= self.rss.hi <= self.rss_error && (is_finest || self.within_input_rounding());
            return Ok(());
        }
        for _ in 0..MOST_PASSES {
            if self.digits(system) >= aim && self.rss_digits() >= aim {
                break;
            }
            let before: f64 = self.errors.iter().sum();
            self.correct(backend, input, system).await?;
            if self.errors.iter().sum::<f64>() > 0.3 * before {
                break;
            }
        }
        Ok(())
    }

    /// β += C·e, with e from a pass in the wide type.
    async fn correct(&mut self, backend: &mut Backend<'_>, input: &mut Input<'_>, system: &System) -> Result<()> {
        let (moments, number) = (&system.moments, system.moments.arithmetic.wide);
        let start: Vec<Wide> = self.beta.iter().map(|&value| rounded(value, number)).collect();
        let line = Line { frame: &moments.frame, number, beta: &start, mean_y: rounded(system.mean_y(), number) };
        let pass = input.residuals(backend, &line, moments).await?;
        let gradient: Vec<Wide> = pass.sums.iter().zip(pull(system, &start)).map(|(&sum, pull)| sum - pull).collect();
        let step = system.solve(backend, &gradient).await?;
        self.beta = start.iter().zip(&step).map(|(&start, &step)| start + step).collect();
        let slopes = pass.sums.iter().zip(pull(system, &self.beta)).map(|(&sum, pull)| sum + pull);
        self.rss = pass.sums[Y] - step.iter().zip(slopes).map(|(&step, slope)| step * slope).sum();

        let own = Rounding::new(Arithmetic::uniform(number), pass.chain, 1, start.len()).tied;
        let [sum, squares] = pass.centred;
        let tss = squares - sum * sum / moments.mass();
        self.tss = if tss.hi > 8.0 * own * squares.hi { tss } else { Wide::ZERO };

        // The length of the vector of errors made in the residuals themselves.
        let blur = 2.0 * unit_roundoff(number) * system.norms(&with_response(&start)).euclidean;
        let (step, length) = (system.norms(&step), pass.sums[Y].hi.sqrt());
        let error = |slot: usize| {
            let row = system.rows[slot];
            row.error(step, moments.rounding) + system.variances[slot].sqrt() * blur + row.euclidean * own * length
        };
        self.errors = (0..start.len()).map(error).collect();
        let from_step =
            step.error(step, moments.rounding) + own * length * length + ridge_error(system, &self.beta, &self.errors);
        self.rss_error = from_step + blur * (2.0 * self.rss.hi.max(0.0).sqrt() + blur);
        self.refined = true;
        self.exact |= self.rss.hi <= self.rss_error && (self.within_input_rounding() || from_step <= blur * blur);
        Ok(())
    }

    /// Whether the residuals are no more than the rounding of the input, and so mean nothing.
    pub fn within_input_rounding(&self) -> bool {
        self.exact || (self.refined && self.rss.hi + self.rss_error <= self.input_rss)
    }

    /// Correct digits of σ, or all of them if it means nothing.
    pub fn rss_digits(&self) -> f64 {
        if self.within_input_rounding() { 15.0 } else { digits(self.rss_error, 2.0 * self.rss.hi) }
    }

    /// A coefficient of the unshifted model, and the size that its error is measured against.
    pub fn estimate(&self, system: &System, slot: usize) -> (f64, f64) {
        let moments = &system.moments;
        let value =
            if slot == ONES { system.unshifted(&self.beta) + moments.frame.centres[Y].into() } else { self.beta[slot] }
                .hi;
        if !self.exact {
            let least_variance = (self.rss.hi - self.rss_error).max(0.0) / moments.tally.rows as f64;
            return (value, value.abs().max((least_variance * system.variances[slot]).sqrt()));
        }
        // An exact fit has no standard errors to measure a zero against. It gets
        // the size at which its term alone would be as long as y.
        let natural = system.lengths[Y] / system.lengths[slot];
        if value.abs() <= self.errors[slot] && self.errors[slot] <= 1e-9 * natural {
            (0.0, natural)
        } else {
            (value, value.abs())
        }
    }

    /// Correct digits of the worst coefficient.
    pub fn digits(&self, system: &System) -> f64 {
        system.kept().map(|slot| digits(self.errors[slot], self.estimate(system, slot).1)).fold(15.0, f64::min)
    }
}

/// By slot: what a ridge takes from ZᵀWe at these coefficients.
fn pull<'a>(system: &'a System, beta: &'a [Wide]) -> impl Iterator<Item = Wide> + 'a {
    let penalties = &system.moments.penalties;
    beta.iter()
        .enumerate()
        .map(|(slot, &beta)| penalties.get(slot).map_or(Wide::ZERO, |&penalty| beta * penalty.into()))
}

/// A ridge's RSS is not at its minimum, so the coefficients' errors move it.
fn ridge_error(system: &System, beta: &[Wide], errors: &[f64]) -> f64 {
    pull(system, beta)
        .zip(errors)
        .filter(|(pull, _)| pull.hi != 0.0)
        .map(|(pull, error)| 2.0 * pull.hi.abs() * error)
        .sum()
}

/// (β, −1): the combination of the columns that gives minus the residuals.
fn with_response(beta: &[Wide]) -> Vec<Wide> {
    let mut vector = beta.to_vec();
    vector[Y] = (-1.0).into();
    vector
}
