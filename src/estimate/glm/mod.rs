//! Generalised linear models, by iteratively reweighted least squares. docs/families.md has the method.

mod absorbed;
mod estimates;
mod newton;
mod plain;
mod separation;

use super::effects::Job;
use crate::backend::{Backend, Column, Columns, Linked};
use crate::data::{Design, Prepare, Shape};
use crate::inference::robust::{Equation, Sandwich};
use crate::inference::{Fit, Inverse, Likelihood, Record};
use crate::moments::{Link, LinkSums, Y};
use crate::number::{Family, Number, unit_roundoff};
use crate::options::{Covariance, Options};
use crate::solve::input::Input;
use crate::solve::policy;
use crate::solve::solution::Solution;
use crate::solve::system::System;
use crate::{Error, Result, Warning};
use estimates::{Estimates, Path};
use newton::End;

/// Each drops the rows that one direction separates.
const MOST_ATTEMPTS: usize = 20;

type Solved = (System, Solution);

/// How well one weighted fit must be solved.
#[derive(Clone, Copy, PartialEq)]
enum Accuracy {
    First,
    /// The error that a typical η may have, and the share of their residual that the effects may leave.
    Rough {
        slack: f64,
        forcing: f64,
    },
    /// It may be the last, and so gives the covariance.
    Closing,
}

/// The rows of a fit, and their working form.
trait Work {
    /// If so, a rough solve gives the step and not the new line.
    const HAS_EFFECTS: bool;

    /// The working rows of the response itself, without these rows.
    async fn start(&mut self, backend: &mut Backend<'_>, dropped: &[u64]) -> Result<LinkSums>;

    async fn solve(&mut self, backend: &mut Backend<'_>, accuracy: Accuracy) -> Result<Solved>;

    /// Takes η to the last solution, or back to halfway.
    async fn advance(&mut self, backend: &mut Backend<'_>, path: &Path, solved: &Solved) -> Result<()>;

    async fn retreat(&mut self, backend: &mut Backend<'_>, path: &Path) -> Result<()>;

    /// The working rows of that η.
    async fn link(&mut self, backend: &mut Backend<'_>, path: &Path, is_closing: bool) -> Result<LinkSums>;

    /// Gives the host each used row's number, its y, and its value on a line. With effects that must be the last step.
    async fn each_move(
        &mut self,
        backend: &mut Backend<'_>,
        along: (&Path, &Estimates),
        visit: impl FnMut(u64, f64, f64),
    ) -> Result<()>;

    /// What was seen to be separated before any iteration: by what, and which rows.
    fn foreseen(&self) -> Vec<(String, &[u64])> {
        Vec::new()
    }

    /// The type of a pass for η, and that of the working response.
    fn number(&self, system: &System) -> Number;

    fn stored(&self) -> Number;

    /// The robust covariance of the last solve, if one is asked for.
    async fn close(&mut self, backend: &mut Backend<'_>, solved: Solved) -> Result<(Equation, Option<Sandwich>)>;
}

fn slack(accuracy: Accuracy) -> Option<f64> {
    match accuracy {
        Accuracy::First => Some(0.03),
        Accuracy::Rough { slack, .. } => Some(slack),
        Accuracy::Closing => None,
    }
}

/// A count starts from itself plus a tenth of the mean, whatever its units.
async fn started<'a>(
    backend: &mut Backend<'_>,
    (design, options): (&Design<'a>, &Options),
    base: Option<&Column>,
    place: (Columns, Number),
) -> Result<Linked<'a>> {
    let link = Link { family: options.family, eta: None, floor: 1.0, before: None, base, expected: false };
    let linked = backend.link((design, &options.names), link, place).await?;
    let mean = linked.totals.deviance.hi * design.row_counts().weight_scale / design.mass();
    match options.family == Family::Poisson && mean > 0.0 {
        true => backend.link((design, &options.names), Link { floor: (0.1 * mean).max(1e-30), ..link }, place).await,
        false => Ok(linked),
    }
}

async fn finished(backend: &mut Backend<'_>, work: &mut impl Work, end: End, options: &Options) -> Result<Fit> {
    let End { solved, path, totals, rest, .. } = end;
    let link_unit = unit_roundoff(work.number(&solved.0).min(Number::F64));
    let (Equation { system, mut solution, .. }, sandwich) = work.close(backend, solved).await?;
    let (counts, scales, step) = (system.moments.row_counts, &system.moments.scaling.scales, path.step());
    let unit = counts.weight_scale.sqrt() * scales[Y];
    // The roundings are spread over the rows, as those of absorbed effects are.
    let noise =
        2.0 * unit_roundoff(work.stored()).max(link_unit) * totals.sizes.sqrt() * (counts.rows as f64).powf(-0.25);
    let left = |slot: usize| rest.unwrap_or(1.0) * step.0[slot].hi.abs() * (scales[Y] / scales[slot]);
    solution.allow_for_iteration(&system, left, noise * unit);
    solution.known_variance = (options.covariance == Covariance::Classical).then_some(unit * unit);
    solution.weights_error = totals.most + 16.0 * link_unit + 4.0 * unit_roundoff(work.stored());
    Fit::new(Inverse::new(system, Record::new(backend, options))?, solution, sandwich)
}

/// A Poisson fit drops the rows that are separated, and starts again.
async fn fit(backend: &mut Backend<'_>, work: &mut impl Work, options: &Options, shape: Shape) -> Result<Fit> {
    let (mut separated, mut warnings, mut iterations) = (Vec::new(), Vec::new(), 0);
    for _ in 0..MOST_ATTEMPTS {
        let start = work.start(backend, &separated).await?;
        let end = newton::iterate(backend, work, options, policy::aim_of(options.precision, shape)).await?;
        iterations += end.iterations;
        if end.rest.is_some() {
            for (by, rows) in work.foreseen() {
                warnings.push(Warning::Separated { rows: rows.len() as u64, by });
                separated.extend(rows);
            }
            separated.sort_unstable();
            let likelihood = Likelihood {
                deviance: end.totals.deviance.hi.max(0.0),
                log_likelihood: (start.saturated - end.totals.deviance.scaled(0.5)).hi,
                iterations,
                separated,
                is_weighted: shape.weighted,
                has_offset: shape.has_offset,
                has_fractions: start.has_fractions,
            };
            return Ok(finished(backend, work, end, options).await?.maximising(likelihood, warnings));
        }
        let by = separation::cause(backend, work, &end, options).await?;
        let rows = if options.family.is_binary() { Vec::new() } else { separation::rows(backend, work, &end).await? };
        if rows.is_empty() || start.deviance.hi == 0.0 {
            return Err(Error::Separated { by });
        }
        warnings.push(Warning::Separated { rows: rows.len() as u64, by });
        separated.extend(rows);
        separated.sort_unstable();
    }
    Err(Error::NoMaximum { iterations })
}

/// Dropping rows can leave fewer than there are columns, which are then left out as collinear.
fn lenient(options: &Options, shape: Shape) -> Options {
    Options { absent: shape.columns, ..options.clone() }
}

pub async fn plain(backend: &mut Backend<'_>, input: &mut Input<'_>, options: &Options) -> Result<Fit> {
    let (shape, options) = (input.shape, &lenient(options, input.shape));
    let mut work = plain::Plain::new(backend, input, options).await?;
    let fit = fit(backend, &mut work, options, shape).await;
    input.working = None;
    fit
}

pub async fn with_effects(
    backend: &mut Backend<'_>,
    (job, prepare): (Job<'_>, &Prepare<'_>),
    shape: Shape,
) -> Result<Fit> {
    let names = job.options.names.clone().with_response(&job.problem.responses[0]);
    let options = &Options { names, ..lenient(job.options, shape) };
    let shape = Shape { weighted: job.problem.effects.catalogue.is_weighted, stored: Number::F64, ..shape };
    let mut work = absorbed::Absorbed::new(backend, (Job { options, ..job }, prepare), shape).await?;
    let fit = fit(backend, &mut work, options, shape).await?;
    work.completed(backend, fit).await
}
