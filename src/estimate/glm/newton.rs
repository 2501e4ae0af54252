//! Newton's method as a loop of weighted least squares, with step halving.

use super::estimates::{Estimates, Path};
use super::separation::is_certain;
use super::{Accuracy, Solved, Work};
use crate::backend::Backend;
use crate::moments::LinkSums;
use crate::number::{Number, unit_roundoff};
use crate::options::Options;
use crate::{Error, Result};

/// Over a whole fit.
const MOST_HALVINGS: i32 = 60;
/// A step that moves no η further than this always lowers the deviance, so a rise is only rounding.
const SAFE_MOVE: f64 = 0.1;

pub struct End {
    pub solved: Solved,
    /// The last step, and what the rows show of it.
    pub path: Path,
    pub totals: LinkSums,
    pub iterations: u64,
    /// What is left of the way, over that step. None if the step is a direction of separation.
    pub rest: Option<f64>,
}

/// Whether the working weights may be the cause, which a shorter step would make less extreme.
fn is_breakdown(error: &Error) -> bool {
    matches!(error, Error::WeightRange { .. } | Error::OutOfRange { .. } | Error::NotFinite { .. })
}

/// `aim` is the digits that are wanted.
pub async fn iterate<W: Work>(backend: &mut Backend<'_>, work: &mut W, options: &Options, aim: f64) -> Result<End> {
    let (mut solved, mut accuracy) = (work.solve(backend, Accuracy::First).await?, Accuracy::First);
    let (rank, is_exact) = (solved.0.rank(), options.family != crate::Family::Probit);
    let (mut line, mut deviance, mut last_move, mut halvings) = (None::<Estimates>, f64::INFINITY, f64::INFINITY, 0);
    for iterations in 1.. {
        let (scaling, number) = (solved.0.moments.scaling.clone(), work.number(&solved.0));
        let found = Estimates::new(&solved.1.beta, &scaling);
        let found = line
            .iter()
            .filter(|_| W::HAS_EFFECTS && accuracy != Accuracy::Closing)
            .fold(found, |step, line| line.plus(1.0, &step));
        let (mut path, halved) = (Path { line: found, before: line.take(), scaling, number }, halvings);
        // Where the widest arithmetic was free, so are the last digits.
        let goal = if number == Number::F64x2 { 1e-13 } else { 0.3 * 0.1f64.powf(aim) };
        work.advance(backend, &path, &solved).await?;
        loop {
            let totals = work.link(backend, &path, false).await?;
            let moved = if path.before.is_some() { totals.most * 2f64.powi(halvings - halved) } else { f64::INFINITY };
            let noise = 1e-10 * deviance + 100.0 * unit_roundoff(number.min(Number::F64)) * totals.sizes;
            if !totals.overflows && (totals.most <= SAFE_MOVE || totals.deviance.hi <= deviance + noise) {
                let has_stalled = moved < 1e-4 && moved > 0.3 * last_move;
                if accuracy == Accuracy::Closing && halvings == halved && (moved <= goal || has_stalled) {
                    let rest = Some(if has_stalled {
                        2.0
                    } else {
                        f64::max(moved / last_move.max(goal), if is_exact { 0.0 } else { 0.3 })
                    });
                    return Ok(End { solved, path, totals, iterations, rest });
                }
                if is_certain(&totals, (iterations, work.stored())) {
                    return Ok(End { solved, path, totals, iterations, rest: None });
                }
                let rate = if let (true, Accuracy::Rough { forcing, .. }) = (W::HAS_EFFECTS, accuracy) {
                    30.0 * forcing
                } else {
                    0.0
                };
                let next = moved.min(1.0) * moved.max(rate).min(1.0);
                // The last two steps show the constant of the quadratic convergence, which is often far under 1.
                let is_quadratic = is_exact && !W::HAS_EFFECTS && last_move.is_finite();
                let constant = if is_quadratic { (2.0 * moved / last_move.powi(2)).min(1.0) } else { 1.0 };
                let after = match constant * next <= goal * if is_exact { 1.0 } else { 1e-3 } || has_stalled {
                    true => Accuracy::Closing,
                    false => Accuracy::Rough {
                        slack: 0.03 * next,
                        forcing: f64::max(0.1 * moved, 1e-3 * goal / next).min(0.01),
                    },
                };
                if after == Accuracy::Closing && (W::HAS_EFFECTS || !is_exact) {
                    work.link(backend, &path, true).await?;
                }
                match work.solve(backend, after).await {
                    Ok(found) if found.0.rank() >= rank && iterations < options.most_iterations => {
                        (solved, accuracy, deviance, last_move) = (found, after, totals.deviance.hi, moved);
                        break;
                    }
                    Err(error) if !is_breakdown(&error) => return Err(error),
                    _ if is_certain(&totals, (u64::MAX, work.stored())) => {
                        return Ok(End { solved, path, totals, iterations, rest: None });
                    }
                    _ => {}
                }
            }
            halvings += 1;
            if halvings > MOST_HALVINGS || iterations >= options.most_iterations {
                return Err(Error::NoMaximum { iterations });
            }
            path.line = path.line.plus(-0.5, &path.step());
            work.retreat(backend, &path).await?;
        }
        line = Some(path.line);
    }
    unreachable!("the iterations are counted")
}
