//! The precision policy: start cheaply, estimate the digits, and refine or repeat wider where they fall short.

use super::input::Input;
use super::rank;
use super::solution::Solution;
use super::system::{System, digits};
use crate::backend::{Backend, GramPass};
use crate::data::Shape;
use crate::moments::{Moments, Y};
use crate::number::{Arithmetic, Number};
use crate::options::{Covariance, Options, Precision};
use crate::{Error, Result};

/// Up to this n·k², the widest arithmetic costs nothing that anyone would notice.
const FREE_WORK: f64 = 1e7;

/// Below this many digits there is a warning, whatever was asked for.
pub const LEAST_DIGITS: f64 = 4.0;

/// The digits that `auto` aims at.
pub fn aim(stored: Number) -> f64 {
    if stored == Number::F32 { LEAST_DIGITS } else { 10.0 }
}

/// The arithmetic to start in. `cheapest` is what `auto` takes for a large problem.
pub async fn start(
    backend: &mut Backend<'_>,
    shape: Shape,
    asked: Precision,
    cheapest: Precision,
) -> Result<Arithmetic> {
    const WIDEST: [Precision; 2] = [Precision::Extended, Precision::Double];
    let candidates = match asked {
        Precision::Auto if shape.rows as f64 * (shape.columns as f64).powi(2) <= FREE_WORK => WIDEST,
        Precision::Auto if cheapest == Precision::Extended => WIDEST,
        Precision::Extended => WIDEST,
        Precision::Auto => [cheapest, Precision::Extended],
        asked => [asked; 2],
    };
    for precision in candidates {
        if let Some(arithmetic) = backend.arithmetic(precision, shape).await? {
            return Ok(arithmetic);
        }
    }
    let precision = if asked == Precision::Auto { Precision::Double } else { asked };
    Err(Error::Precision { precision: precision.name(), device: backend.device().name })
}

/// The arithmetic of a fit's first attempt.
pub async fn first(backend: &mut Backend<'_>, shape: Shape, asked: Precision, can_replay: bool) -> Result<Arithmetic> {
    let cheapest = match shape.number() {
        _ if !can_replay => Precision::Extended,
        // Standardising sparse rows takes longer than summing them in either precision.
        Number::F32 if shape.row_entries.is_none() => Precision::Single,
        _ => Precision::Double,
    };
    start(backend, shape, asked, cheapest).await
}

/// The arithmetic of a fit, which climbs while its result falls short.
pub struct Ladder {
    shape: Shape,
    /// Whether the caller left the choice to us, and the rows can be read again.
    may_climb: bool,
    keeps_pairs: bool,
    pub arithmetic: Arithmetic,
}

impl Ladder {
    pub async fn new(backend: &mut Backend<'_>, shape: Shape, asked: Precision, can_replay: bool) -> Result<Self> {
        let arithmetic = first(backend, shape, asked, can_replay).await?;
        Ok(Self { shape, may_climb: can_replay && asked == Precision::Auto, keeps_pairs: false, arithmetic })
    }

    /// Starts from the arithmetic that the rows were summed in, if they already are.
    pub async fn of(backend: &mut Backend<'_>, input: &Input<'_>, asked: Precision) -> Result<Self> {
        let (shape, can_replay) = (input.shape, input.can_replay());
        match input.arithmetic() {
            Some(arithmetic) => {
                Ok(Self { shape, may_climb: can_replay && asked == Precision::Auto, keeps_pairs: false, arithmetic })
            }
            None => Self::new(backend, shape, asked, can_replay).await,
        }
    }

    /// For work that keeps columns in two f32 on the device, which passes in f64 cannot read.
    pub fn keeping_pairs(self) -> Self {
        Self { keeps_pairs: self.arithmetic.wide == Number::F32x2, ..self }
    }

    /// Moves to the next wider arithmetic. False if there is none to be had.
    pub async fn climb(&mut self, backend: &mut Backend<'_>) -> Result<bool> {
        let next = match Precision::of(self.arithmetic.product) {
            Precision::Single if self.may_climb => backend.arithmetic(Precision::Double, self.shape).await?,
            Precision::Double if self.may_climb && !self.keeps_pairs => {
                backend.arithmetic(Precision::Extended, self.shape).await?
            }
            _ => None,
        };
        Ok(next.map(|next| self.arithmetic = next).is_some())
    }

    /// Prepares a better attempt than the one that gave `moments`: about the true means, or else in wider arithmetic.
    pub async fn retry(&mut self, backend: &mut Backend<'_>, input: &mut Input<'_>, moments: &Moments) -> Result<bool> {
        Ok(input.recentre(moments) || self.climb(backend).await?)
    }
}

/// The digits that a fit refines or widens to.
pub fn aim_of(asked: Precision, shape: Shape) -> f64 {
    match asked {
        Precision::Auto => aim(shape.number()),
        Precision::Single => aim(Number::F32),
        _ => aim(Number::F64),
    }
}

/// What a group's result must meet for the work on it to end.
#[derive(Clone, Copy)]
pub struct Standard {
    pub aim: f64,
    /// Whether no wider arithmetic is to be had, or would judge a collinear column better.
    pub can_judge: bool,
}

/// Whether a result that had no second pass would gain nothing from one.
pub fn meets(system: &System, solution: &Solution, Standard { aim, can_judge }: Standard) -> bool {
    let has_dependence = || rank::judged(&system.moments, &system.swept).next().is_some() || system.spans_constant();
    let digits = system.digits().min(solution.digits(system)).min(solution.rss_digits());
    digits >= aim && (can_judge || !has_dependence())
}

/// The solution from sums that are all that is left of the rows.
pub async fn solve_sums(backend: &mut Backend<'_>, sums: GramPass, options: &Options) -> Result<(System, Solution)> {
    let mut input = Input::summed(sums);
    let mut ladder = Ladder::of(backend, &input, options.precision).await?;
    solve(backend, &mut input, options, &mut ladder).await
}

pub async fn solve(
    backend: &mut Backend<'_>,
    input: &mut Input<'_>,
    options: &Options,
    ladder: &mut Ladder,
) -> Result<(System, Solution)> {
    let (shape, aim) = (input.shape, aim_of(options.precision, input.shape));
    loop {
        let GramPass { mut moments, sums, swept } = input.gather(backend, options, ladder.arithmetic).await?;
        let mut swept = swept.expect("a sweep was asked for");
        let guided = swept.guided.take();
        // The rows may be a wider copy of the caller's.
        moments.row_counts.stored = moments.row_counts.stored.min(shape.stored);
        moments.absorbed = moments.absorbed.or_else(|| input.absorbed.clone());
        // What is left of such a column is rounding, which the first sweep took for data.
        if (0..moments.slots()).any(|slot| swept.kept[slot] && moments.is_inside(slot)) {
            swept = backend.sweep(&sums, &moments.pivots()).await?;
        }
        let arithmetic = moments.arithmetic;
        ladder.arithmetic = arithmetic;

        // A poor shift makes a sound column look collinear, and so does coarse arithmetic.
        let is_deficient = rank::judged(&moments, &swept).next().is_some() || rank::hides_dependence(&moments, &swept);
        if is_deficient
            && (input.recentre(&moments) || (rank::too_coarse_to_judge(&moments) && ladder.climb(backend).await?))
        {
            continue;
        }
        let swept = rank::resolve(backend, &moments, &sums, swept).await?;
        let system = System::new(backend, moments, swept).await?;

        // Refinement mends the coefficients but not B, on which the standard errors rest.
        let unsure_of_constant = rank::too_coarse_to_judge(&system.moments) && system.spans_constant();
        if (system.digits() < aim || unsure_of_constant) && ladder.retry(backend, input, &system.moments).await? {
            continue;
        }

        let mut solution = Solution::new(&system);
        if let Some(slack) = input.slack {
            let limit = slack * system.moments.scaling.scales[Y] * system.moments.mass().hi.sqrt();
            solution.refine(backend, input, (&system, arithmetic.wide), |found| found.drift(&system) <= limit).await?;
            return Ok((system, solution));
        }
        // Beside an extended gram, a pass for the last digits costs next to nothing.
        let refined_to = if arithmetic.product == Number::F64x2 { 15.0 } else { aim };
        let of_fit = |solution: &Solution| solution.digits(&system).min(solution.rss_digits());
        // Robust errors rest on single residuals, which an error in β moves at first order.
        let of_residuals = |solution: &Solution| match options.covariance {
            Covariance::Classical => 15.0,
            _ if solution.within_input_rounding => 15.0,
            _ => digits(10.0 * solution.drift(&system), solution.least_sigma(&system)),
        };
        let is_enough = |found: &Solution| of_fit(found).min(of_residuals(found)) >= refined_to;
        if let Some(guided) = &guided {
            solution.follow(backend, input, (&system, guided), is_enough).await?;
        }
        solution.refine(backend, input, (&system, arithmetic.wide), is_enough).await?;
        // Millions of rows can need more of β than a pass in f64 gives. A wider one costs far less than a wider gram.
        let will_do = |found: &Solution| of_fit(found).min(of_residuals(found) + 0.5) >= aim;
        let is_near = of_fit(&solution) >= aim - 2.0 && !will_do(&solution);
        if is_near && ladder.may_climb && arithmetic.wide == Number::F64 && backend.has_extended().await? {
            solution.refine(backend, input, (&system, Number::F64x2), will_do).await?;
        }
        if of_fit(&solution) < aim && ladder.climb(backend).await? {
            continue;
        }
        // Two f32 leave a close fit few digits of its residuals. The host, which splits each value for
        // every such pass, can as well take the last passes itself.
        if arithmetic.wide == Number::F32x2 && !shape.resident {
            solution.refine(backend, input, (&system, Number::F64x2), |found| of_fit(found) >= aim).await?;
        }
        solution.allow_for_effects(backend, input, &system).await?;
        return Ok((system, solution));
    }
}
