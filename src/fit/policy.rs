//! The precision policy: start cheaply, estimate the digits, and refine or repeat wider where they fall short.

use super::backend::{Backend, Summed};
use super::input::Input;
use super::robust::{self, Sandwich};
use super::solution::Solution;
use super::system::{System, digits};
use super::{Covariance, Options, Precision, rank};
use crate::kernel::Number;
use crate::matrix::Shape;
use crate::moments::Arithmetic;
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
        // Framing sparse rows takes longer than summing them in either precision.
        Number::F32 if shape.row_entries.is_none() => Precision::Single,
        _ => Precision::Double,
    };
    start(backend, shape, asked, cheapest).await
}

pub async fn wider(
    backend: &mut Backend<'_>,
    shape: Shape,
    asked: Precision,
    than: Arithmetic,
) -> Result<Option<Arithmetic>> {
    match Precision::of(than.product) {
        _ if asked != Precision::Auto => Ok(None),
        Precision::Single => backend.arithmetic(Precision::Double, shape).await,
        Precision::Double => backend.arithmetic(Precision::Extended, shape).await,
        _ => Ok(None),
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
    let digits = system.digits().min(solution.digits(system, None)).min(solution.rss_digits());
    digits >= aim && (can_judge || !has_dependence())
}

pub async fn solve(
    backend: &mut Backend<'_>,
    input: &mut Input<'_>,
    options: &Options,
) -> Result<(System, Solution, Option<Sandwich>)> {
    let (shape, can_replay, aim) = (input.shape, input.can_replay(), aim_of(options.precision, input.shape));
    let mut arithmetic = match input.arithmetic() {
        Some(arithmetic) => arithmetic,
        None => first(backend, shape, options.precision, can_replay).await?,
    };
    let wider = async |backend: &mut Backend<'_>, than: Arithmetic| match can_replay {
        true => wider(backend, shape, options.precision, than).await,
        false => Ok(None),
    };
    loop {
        let Summed { moments, sums, swept } = input.gather(backend, options, arithmetic).await?;
        let swept = swept.expect("a sweep was asked for");
        arithmetic = moments.arithmetic;

        // A poor shift makes a sound column look collinear, and so does coarse arithmetic.
        if rank::judged(&moments, &swept).next().is_some() || rank::hides_dependence(&moments, &swept) {
            if input.recentre(&moments) {
                continue;
            }
            if rank::too_coarse_to_judge(&moments)
                && let Some(next) = wider(backend, arithmetic).await?
            {
                arithmetic = next;
                continue;
            }
        }
        let swept = rank::resolve(backend, &moments, &sums, swept).await?;
        let system = System::new(backend, moments, swept).await?;

        // Refinement mends the coefficients but not B, on which the standard errors rest.
        let unsure_of_constant = rank::too_coarse_to_judge(&system.moments) && system.spans_constant();
        if system.digits() < aim || unsure_of_constant {
            if input.recentre(&system.moments) {
                continue;
            }
            if let Some(next) = wider(backend, arithmetic).await? {
                arithmetic = next;
                continue;
            }
        }

        let mut solution = Solution::new(&system);
        // Beside an extended gram, a pass for the last digits costs next to nothing.
        let refined_to = if arithmetic.product == Number::F64x2 { 15.0 } else { aim };
        let of_fit = |solution: &Solution| solution.digits(&system, None).min(solution.rss_digits());
        // Robust errors rest on single residuals, which an error in β moves at first order.
        let of_residuals = |solution: &Solution| match options.covariance {
            Covariance::Classical => 15.0,
            _ if solution.within_input_rounding => 15.0,
            _ => digits(10.0 * solution.drift(&system), solution.least_sigma(&system)),
        };
        let is_enough = |found: &Solution| of_fit(found).min(of_residuals(found)) >= refined_to;
        solution.refine(backend, input, (&system, arithmetic.wide), is_enough).await?;
        if of_fit(&solution) < aim
            && let Some(next) = wider(backend, arithmetic).await?
        {
            arithmetic = next;
            continue;
        }
        // Two f32 leave a close fit few digits of its residuals. The host, which splits each value for
        // every such pass, can as well take the last passes itself.
        if arithmetic.wide == Number::F32x2 && !shape.resident {
            solution.refine(backend, input, (&system, Number::F64x2), |found| of_fit(found) >= aim).await?;
        }

        let sandwich = robust::estimate(backend, input, &system, &solution, options.covariance).await?;
        let doubtful = |found: &Sandwich| {
            let is_short = found.digits.min(solution.digits(&system, Some(found))) < aim || found.zero.contains(&true);
            (is_short && !solution.within_input_rounding)
                || (found.full_leverage > 0 && arithmetic.product == Number::F32)
        };
        if sandwich.as_ref().is_some_and(doubtful) {
            if input.recentre(&system.moments) {
                continue;
            }
            if let Some(next) = wider(backend, arithmetic).await? {
                arithmetic = next;
                continue;
            }
        }
        return Ok((system, solution, sandwich));
    }
}
