//! The precision policy: start cheaply, estimate the digits, and refine or repeat wider where they fall short.

use super::backend::{Backend, Summed};
use super::gather::Framing;
use super::solution::Solution;
use super::system::System;
use super::{Options, Precision, rank};
use crate::kernel::Number;
use crate::matrix::Design;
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
    design: &Design<'_>,
    asked: Precision,
    cheapest: Precision,
) -> Result<Arithmetic> {
    let candidates = match asked {
        Precision::Auto if design.rows() as f64 * (design.columns() as f64).powi(2) <= FREE_WORK => {
            [Precision::Extended, Precision::Double]
        }
        Precision::Auto => [cheapest, Precision::Extended],
        asked => [asked; 2],
    };
    for precision in candidates {
        if let Some(arithmetic) = backend.arithmetic(precision, design).await? {
            return Ok(arithmetic);
        }
    }
    let precision = if asked == Precision::Auto { Precision::Double } else { asked };
    Err(Error::Precision { precision: precision.name(), device: backend.device().name })
}

async fn wider(
    backend: &mut Backend<'_>,
    design: &Design<'_>,
    options: &Options,
    than: Arithmetic,
) -> Result<Option<Arithmetic>> {
    match Precision::of(than.product) {
        _ if options.precision != Precision::Auto => Ok(None),
        Precision::Single => backend.arithmetic(Precision::Double, design).await,
        Precision::Double => backend.arithmetic(Precision::Extended, design).await,
        _ => Ok(None),
    }
}

pub async fn solve(backend: &mut Backend<'_>, design: &Design<'_>, options: &Options) -> Result<(System, Solution)> {
    let cheapest = if design.number() == Number::F32 { Precision::Single } else { Precision::Double };
    let mut arithmetic = start(backend, design, options.precision, cheapest).await?;
    let mut framing = Framing::default();
    loop {
        let aim = match options.precision {
            Precision::Auto => aim(design.number()),
            Precision::Single => aim(Number::F32),
            _ => aim(Number::F64),
        };
        let Summed { moments, sums, swept } = framing.gather(backend, design, &options.names, arithmetic, true).await?;
        let swept = swept.expect("a sweep was asked for");

        // A poor shift makes a sound column look collinear, and so does coarse arithmetic.
        if rank::judged(&moments, &swept).next().is_some() || rank::hides_dependence(&moments, &swept) {
            if framing.recentre(&moments, design) {
                continue;
            }
            if rank::too_coarse_to_judge(&moments)
                && let Some(next) = wider(backend, design, options, arithmetic).await?
            {
                arithmetic = next;
                continue;
            }
        }
        let swept = rank::resolve(backend, &moments, &sums, swept).await?;
        let system = System::new(moments, swept);

        // Refinement mends the coefficients but not B, on which the standard errors rest.
        let unsure_of_constant = rank::too_coarse_to_judge(&system.moments) && system.spans_constant();
        if system.digits() < aim || unsure_of_constant {
            if framing.recentre(&system.moments, design) {
                continue;
            }
            if let Some(next) = wider(backend, design, options, arithmetic).await? {
                arithmetic = next;
                continue;
            }
        }

        let mut solution = Solution::new(&system, design.y.number());
        // Beside an extended gram, a pass for the last digits costs next to nothing.
        solution.refine(backend, design, &system, if arithmetic.product == Number::F64x2 { 15.0 } else { aim }).await?;
        if solution.digits(&system).min(solution.rss_digits()) < aim
            && let Some(next) = wider(backend, design, options, arithmetic).await?
        {
            arithmetic = next;
            continue;
        }
        return Ok((system, solution));
    }
}
