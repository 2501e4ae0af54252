//! The coefficients and the residual sum of squares, each with its error, and their refinement.

use super::input::Input;
use super::system::{Norms, System, digits};
use crate::Result;
use crate::backend::{Backend, Place};
use crate::moments::{Guided, LinearPredictor, ONES, Residuals, X, Y};
use crate::number::{Arithmetic, DoubleDouble, Number, Rounding, input_rounding, rounded, underflow, unit_roundoff};
use crate::options::Options;

/// Each pass gains about as many digits as B has, so more would not be converging.
const MOST_PASSES: usize = 8;

/// How many of its finest steps a row of an ordinary response is long, at most.
const MOST_STEPS: f64 = 1e3;

/// In the scaling's units, by slot.
#[derive(Clone, Debug)]
pub struct Solution {
    /// For the shifted columns.
    pub beta: Vec<DoubleDouble>,
    /// Of the unshifted model's coefficients.
    errors: Vec<f64>,
    pub rss: DoubleDouble,
    rss_error: f64,
    /// About the mean.
    pub tss: DoubleDouble,
    /// The RSS that the rounding of the input alone would leave.
    input_rss: f64,
    /// What absorbing effects has added to the residuals, as far as that can line up with one column.
    absorbing_error: f64,
    /// The length of a column that has y's [finest step](super::resolution) in every row, once that has mattered.
    fine_length: Option<f64>,
    /// The residuals are no more than the rounding of the input, and so mean nothing.
    pub within_input_rounding: bool,
    /// The residuals cannot be told from zero, and are taken to be.
    pub exact: bool,
    /// σ², if the family gives it and the covariance is the classical one.
    pub known_variance: Option<f64>,
    /// The relative error of working weights.
    pub weights_error: f64,
}

/// What a further pass in the same arithmetic could still do.
struct Corrected {
    /// Only the pass's own rounding is left in the RSS.
    is_finest: bool,
    /// The same for the coefficients, and the residuals were already about as small as they get.
    is_settled: bool,
}

impl Solution {
    /// What the sweep itself gives.
    pub fn new(system: &System) -> Self {
        let moments = &system.moments;
        let mut beta = system.coefficients(Y);
        if moments.is_inside(Y) {
            beta.fill(DoubleDouble::ZERO);
        }
        let size = system.norms(&with_response(&beta));
        let raw = |slot: usize| moments.diagonal(slot) + moments.mass().hi * moments.scaling.centres[slot].powi(2);
        let from_x: f64 = (X..beta.len()).map(|slot| beta[slot].hi.powi(2) * raw(slot)).sum();
        let error = |row: &Norms| if moments.is_inside(Y) { 0.0 } else { row.error(size, moments.rounding) };
        let errors: Vec<f64> = system.rows.iter().map(error).collect();
        let penalty: DoubleDouble = pull(system, &beta).zip(&beta).map(|(pull, &beta)| pull * beta).sum();
        // The rank of absorbed effects may be only a bound.
        let is_saturated = moments.penalties.is_empty() && system.df_resid() == 0 && moments.absorbed.is_none();
        let exact = moments.diagonal(Y) == 0.0 || is_saturated || moments.is_inside(Y);
        Self {
            rss: system.swept.margins.diagonal[Y] - penalty,
            rss_error: size.error(size, moments.rounding) + ridge_error(system, &beta, &errors),
            errors,
            tss: moments.centred(Y),
            input_rss: input_rounding(moments.row_counts.y_stored).powi(2) * raw(Y)
                + input_rounding(moments.row_counts.stored).powi(2) * from_x,
            absorbing_error: 0.0,
            fine_length: None,
            within_input_rounding: exact,
            exact,
            known_variance: None,
            weights_error: 0.0,
            beta,
        }
    }

    /// Takes the step from a sample's coefficients, if one is needed and that one `is_enough`.
    pub async fn follow(
        &mut self,
        backend: &mut Backend<'_>,
        input: &Input<'_>,
        (system, Guided { beta, pass }): (&System, &Guided),
        is_enough: impl Fn(&Self) -> bool,
    ) -> Result<()> {
        // A step cannot take back what the sample gave to a column that all the rows leave out.
        let is_usable = |(value, &kept): (&DoubleDouble, &bool)| value.hi == 0.0 || (kept && value.hi.is_finite());
        // Nor has the guide a finer total sum of squares, which cancels if y is far from its centre.
        let is_off_centre = system.moments.diagonal(Y) > 1e3 * self.tss.hi;
        if self.exact || is_off_centre || is_enough(self) || !beta.iter().zip(&system.swept.kept).all(is_usable) {
            return Ok(());
        }
        let mut stepped = self.clone();
        let Corrected { is_finest, .. } = stepped.step(backend, system, Number::F64, (beta, pass)).await?;
        stepped.judge(backend, input, system, is_finest).await?;
        if is_enough(&stepped) {
            *self = stepped;
        }
        Ok(())
    }

    /// Takes passes over the data in `number` until `is_enough`, or until they stop gaining.
    pub async fn refine(
        &mut self,
        backend: &mut Backend<'_>,
        input: &mut Input<'_>,
        (system, number): (&System, Number),
        is_enough: impl Fn(&Self) -> bool,
    ) -> Result<()> {
        if self.exact || !input.can_replay() {
            // Extended sums are as fine as a pass in f64 would be.
            let is_finest = system.moments.rounding.lone < unit_roundoff(Number::F64).powf(1.5);
            self.judge(backend, input, system, is_finest).await?;
        }
        for _ in 0..if input.can_replay() { MOST_PASSES } else { 0 } {
            if is_enough(self) {
                break;
            }
            let before: f64 = self.errors.iter().sum();
            let Corrected { is_finest, is_settled } = self.correct(backend, input, system, number).await?;
            self.judge(backend, input, system, is_finest).await?;
            if is_settled || self.errors.iter().sum::<f64>() > 0.3 * before {
                break;
            }
        }
        if !self.exact && self.rss.hi <= 0.0 {
            // All that is known is that it is no larger, and zero would claim a certainty.
            self.rss = self.rss_error.into();
        }
        Ok(())
    }

    /// Adds the errors that absorbing effects has left in the columns, which no further pass could take out.
    pub async fn allow_for_effects(
        &mut self,
        backend: &mut Backend<'_>,
        input: &Input<'_>,
        system: &System,
    ) -> Result<()> {
        let moments = &system.moments;
        if moments.absorbed.is_none() || moments.is_inside(Y) {
            return Ok(());
        }
        let each = system.kept().map(|slot| (self.beta[slot].hi, moments.errors(slot)));
        let left = each.fold(moments.errors(Y), |sum, (times, errors)| sum.plus(times, errors));
        let ((noise, drift), length) = (system.absorbing_errors(), self.rss.hi.max(0.0).sqrt());
        // The errors are spread over the rows. docs/effects.md has the model.
        let share = (moments.row_counts.rows as f64).powf(-0.25);
        let moved = share * (left.noise + noise * length) + drift * left.drift;
        system.kept().for_each(|slot| self.errors[slot] += system.variances[slot].sqrt() * moved);
        self.absorbing_error = share * (left.noise + left.drift);
        self.rss_error += 2.0 * share * left.noise * length + (left.noise + left.drift).powi(2);
        self.input_rss += 4.0 * left.floor().powi(2);
        self.judge(backend, input, system, true).await?;
        self.exact = self.within_input_rounding;
        if self.exact {
            system.kept().for_each(|slot| self.errors[slot] += system.variances[slot].sqrt() * length);
        }
        Ok(())
    }

    /// Adds what is left of an iteration: by slot an error of its own, and one of this length in the working response.
    pub fn allow_for_iteration(&mut self, system: &System, own: impl Fn(usize) -> f64, length: f64) {
        system.kept().for_each(|slot| self.errors[slot] += own(slot) + system.variances[slot].sqrt() * length);
    }

    /// Decides whether the residuals are only rounding. `is_finest` says that no further pass would show more of them.
    async fn judge(
        &mut self,
        backend: &mut Backend<'_>,
        input: &Input<'_>,
        system: &System,
        is_finest: bool,
    ) -> Result<()> {
        let (moments, row_counts) = (&system.moments, system.moments.row_counts);
        let most_rss = self.rss.hi.abs() + self.rss_error;
        let may_be_zero = self.rss.hi <= self.rss_error && (is_finest || most_rss <= self.input_rss);
        if !(self.exact || may_be_zero || most_rss <= self.input_rss) || moments.diagonal(Y) == 0.0 {
            return Ok(());
        }
        if self.fine_length.is_none() {
            let step =
                input.resolution(backend, moments).await? * row_counts.weight_scale.sqrt() * moments.scaling.scales[Y];
            self.fine_length = Some(step * (row_counts.rows as f64).sqrt());
        }
        let share = most_rss.sqrt() / self.fine_length.unwrap_or(0.0);
        self.exact |= may_be_zero && share <= input_rounding(row_counts.stored.min(row_counts.y_stored)).sqrt();
        self.within_input_rounding = self.exact || (most_rss <= self.input_rss && share <= 0.01);
        Ok(())
    }

    /// β += C·e, with e from a pass in `number`.
    async fn correct(
        &mut self,
        backend: &mut Backend<'_>,
        input: &mut Input<'_>,
        system: &System,
        number: Number,
    ) -> Result<Corrected> {
        let moments = &system.moments;
        let start: Vec<DoubleDouble> = self.beta.iter().map(|&value| rounded(value, number)).collect();
        let line = LinearPredictor {
            scaling: &moments.scaling,
            number,
            beta: &start,
            mean_y: rounded(system.mean_y(), number),
        };
        let pass = match number == moments.arithmetic.wide || moments.arithmetic.wide.uses_f64() {
            true => input.residuals(backend, &line, moments).await?,
            false => input.residuals(&mut Backend::new(&Place::default(), &Options::default()), &line, moments).await?,
        };
        self.step(backend, system, number, (&start, &pass)).await
    }

    /// The same, given the pass for the coefficients `start`.
    async fn step(
        &mut self,
        backend: &mut Backend<'_>,
        system: &System,
        number: Number,
        (start, pass): (&[DoubleDouble], &Residuals),
    ) -> Result<Corrected> {
        let moments = &system.moments;
        let gradient: Vec<DoubleDouble> =
            pass.sums.iter().zip(pull(system, start)).map(|(&sum, pull)| sum - pull).collect();
        let step = system.solve(backend, &gradient).await?;
        self.beta = start.iter().zip(&step).map(|(&start, &step)| start + step).collect();
        let slopes = pass.sums.iter().zip(pull(system, &self.beta)).map(|(&sum, pull)| sum + pull);
        self.rss = pass.sums[Y] - step.iter().zip(slopes).map(|(&step, slope)| step * slope).sum();

        let own = Rounding::new(Arithmetic::uniform(number), pass.chain, 1, start.len()).tied;
        let [sum, squares] = pass.centred;
        let tss = squares - sum * sum / moments.mass();
        self.tss = if tss.hi > 8.0 * own * squares.hi { tss } else { DoubleDouble::ZERO };

        let blur = blur(system, number, start).max(blur(system, number, &self.beta));
        let (step, length) = (system.norms(&step), pass.sums[Y].hi.sqrt());
        // Xᵀe is a column of a gram, in which e may be tied. No pattern is worse than every entry erring by `own`.
        let of_sums =
            Rounding::of_rows(Arithmetic::uniform(number), (moments.row_counts.rows as usize, pass.chain), 1, 0);
        let lost = underflow(number, moments.row_counts.rows);
        let lost_share = lost / moments.shortest(system.kept());
        let of_pass = |slot: usize| {
            let row = system.rows[slot];
            let summing = row.error(Norms::of_tied_column(length), of_sums).min(row.euclidean * own * length);
            system.variances[slot].sqrt() * blur + summing + row.euclidean * lost_share
        };
        self.errors =
            (0..start.len()).map(|slot| system.rows[slot].error(step, moments.rounding) + of_pass(slot)).collect();
        if moments.row_counts.intercept {
            // The step went through B as it was rounded, and that does not cancel as the intercept's row of B may.
            let shifted = system.kept().map(|slot| moments.scaling.centres[slot].abs() * system.rows[slot].euclidean);
            self.errors[ONES] += unit_roundoff(moments.arithmetic.wide) * shifted.sum::<f64>() * step.euclidean;
        }
        let is_settled =
            self.rss.hi > 0.99 * pass.sums[Y].hi && system.kept().all(|slot| self.errors[slot] <= 1.1 * of_pass(slot));
        let from_step = step.error(step, moments.rounding)
            + own * length * length
            + lost
            + ridge_error(system, &self.beta, &self.errors);
        self.rss_error = from_step + blur * (2.0 * self.rss.hi.max(0.0).sqrt() + blur);
        Ok(Corrected { is_finest: from_step <= blur * blur, is_settled })
    }

    /// Correct digits of σ, or all of them if it means nothing.
    pub fn rss_digits(&self) -> f64 {
        if self.within_input_rounding { 15.0 } else { digits(self.rss_error, 2.0 * self.least_rss()) }
    }

    fn least_rss(&self) -> f64 {
        (self.rss.hi - 4.0 * self.rss_error).max(0.0)
    }

    /// The least that σ can be.
    pub fn least_sigma(&self, system: &System) -> f64 {
        (self.least_rss() / system.moments.row_counts.rows as f64).sqrt()
    }

    /// The [`blur`] of a pass in the wide type, with what the errors of the coefficients add.
    pub fn drift(&self, system: &System) -> f64 {
        let of_terms = system.kept().map(|slot| self.errors[slot] / system.variances[slot].sqrt());
        of_terms.fold(blur(system, system.moments.arithmetic.wide, &self.beta), f64::max) + self.absorbing_error
    }

    /// A coefficient of the unshifted model, and the size that its error is measured against.
    /// That allows for its standard error, which is the classical one unless `robust` has a smaller variance.
    pub fn estimate(&self, system: &System, slot: usize, robust: Option<f64>) -> (f64, f64) {
        let (moments, error) = (&system.moments, self.errors[slot]);
        let value = if slot == ONES {
            system.unshifted(&self.beta) + moments.scaling.centres[Y].into()
        } else {
            self.beta[slot]
        }
        .hi;
        if self.exact && self.known_variance.is_none() {
            // An exact fit has no standard errors to measure a zero against. It gets the
            // size at which its term alone would be as long as y, were no row of y huge.
            let length = system.lengths[Y].min(MOST_STEPS * self.fine_length.unwrap_or(0.0));
            let natural = length / system.lengths[slot];
            return if value.abs() <= error && error <= 1e-9 * natural { (0.0, natural) } else { (value, value.abs()) };
        }
        let spread = match moments.penalties.is_empty() {
            true => system.variances[slot].sqrt(),
            // A ridge has none either. A zero is measured against how far the noise in y would move it.
            false if value.abs() <= error => system.variances[slot].sqrt().min(system.rows[slot].euclidean),
            false => 0.0,
        };
        let sigma = self.known_variance.map_or_else(|| self.least_sigma(system), f64::sqrt);
        let std_error = (sigma * spread).min(robust.map_or(f64::INFINITY, f64::sqrt));
        (value, value.abs().max(std_error))
    }

    /// Correct digits of the worst coefficient.
    pub fn digits(&self, system: &System) -> f64 {
        self.digits_beside(system, |_| None)
    }

    /// The same, given the least that each slot's robust variance can be.
    pub fn digits_beside(&self, system: &System, robust: impl Fn(usize) -> Option<f64>) -> f64 {
        // The errors were estimated through B, and are too small by as much as B may be.
        let trust = (1.0 - 2.0 * system.inverse_error()).max(0.0);
        let size = |slot: usize| trust * self.estimate(system, slot, robust(slot)).1;
        system.kept().map(|slot| digits(self.errors[slot], size(slot))).fold(15.0, f64::min)
    }
}

/// The length of the vector of errors that a pass in `number` makes in the residuals √w·e of these coefficients.
fn blur(system: &System, number: Number, beta: &[DoubleDouble]) -> f64 {
    2.0 * unit_roundoff(number) * system.norms(&with_response(beta)).euclidean
}

/// By slot: what a ridge takes from ZᵀWe at these coefficients.
fn pull<'a>(system: &'a System, beta: &'a [DoubleDouble]) -> impl Iterator<Item = DoubleDouble> + 'a {
    let penalties = &system.moments.penalties;
    beta.iter()
        .enumerate()
        .map(|(slot, &beta)| penalties.get(slot).map_or(DoubleDouble::ZERO, |&penalty| beta * penalty.into()))
}

/// A ridge's RSS is not at its minimum, so the coefficients' errors move it.
fn ridge_error(system: &System, beta: &[DoubleDouble], errors: &[f64]) -> f64 {
    pull(system, beta)
        .zip(errors)
        .filter(|(pull, _)| pull.hi != 0.0)
        .map(|(pull, error)| 2.0 * pull.hi.abs() * error)
        .sum()
}

/// (β, −1): the combination of the columns that gives minus the residuals.
fn with_response(beta: &[DoubleDouble]) -> Vec<DoubleDouble> {
    let mut vector = beta.to_vec();
    vector[Y] = (-1.0).into();
    vector
}
