//! Least squares for one response.

use super::{effects, glm, instruments};
use crate::backend::{Backend, Router};
use crate::data::{Design, Origin, Source};
use crate::inference::robust::{self, Equation, Sandwich};
use crate::inference::{Fit, Inverse, Record};
use crate::number::Number;
use crate::options::Options;
use crate::solve::gather;
use crate::solve::input::Input;
use crate::solve::policy::{self, Ladder};
use crate::solve::solution::Solution;
use crate::solve::system::System;
use crate::{Error, Result};

/// The fit, wherever the router puts it.
pub async fn routed(router: &Router, source: Source<'_>, options: &Options) -> Result<Fit> {
    let options = &options.named_by(&source);
    if let Origin::Absorbed(prepare) = source.origin {
        return Ok(Box::pin(effects::fit(prepare, options)).await?.remove(0));
    }
    let mut input = Input::new(source, options).await?;
    let place = router.place(input.shape, options);
    fit(&mut Backend::new(&place, options), &mut input, options).await
}

pub async fn fit(backend: &mut Backend<'_>, input: &mut Input<'_>, options: &Options) -> Result<Fit> {
    if !input.can_replay() && backend.may_leave() {
        return fit_once(backend, input, options).await;
    }
    let mut is_repeat = false;
    let attempt = async |backend: &mut Backend<'_>| {
        if std::mem::replace(&mut is_repeat, true) {
            input.restart();
        }
        solve(backend, input, options).await
    };
    backend.or_on_cpu(attempt).await
}

/// For rows that cannot be read again, the CPU can take over only the chunk in hand, or the work on the pooled moments.
async fn fit_once(backend: &mut Backend<'_>, input: &mut Input<'_>, options: &Options) -> Result<Fit> {
    let (shape, mut total) = (input.shape, None);
    let first = async |backend: &mut Backend<'_>| policy::first(backend, shape, options.precision, false).await;
    let add = async |chunk: &Design<'_>| {
        let attempt = async |backend: &mut Backend<'_>| {
            let arithmetic = first(backend).await?;
            gather::pool(&mut total, backend, chunk, &options.names, arithmetic).await
        };
        backend.or_on_cpu(attempt).await
    };
    let weightless = input.each(add).await?;
    let mut pooled = total.ok_or(Error::SourceChanged)?;
    pooled.row_counts.zero_weights += weightless;
    let attempt = async |backend: &mut Backend<'_>| {
        let arithmetic = first(backend).await?;
        if options.has_instruments() {
            return instruments::Equations::new(&pooled, None, arithmetic, options)
                .await?
                .classical(&Record::new(backend, options));
        }
        input.respond(0, Some(gather::swept(backend, &pooled, options, arithmetic).await?));
        solve(backend, input, options).await
    };
    backend.or_on_cpu(attempt).await
}

/// One attempt at a fit, wherever the backend now is.
pub async fn solve(backend: &mut Backend<'_>, input: &mut Input<'_>, options: &Options) -> Result<Fit> {
    if options.has_instruments() {
        return Box::pin(instruments::solve(backend, input, options)).await;
    }
    if !options.family.is_gaussian() {
        return Box::pin(glm::plain(backend, input, options)).await;
    }
    let mut ladder = Ladder::of(backend, input, options.precision).await?;
    let solved = policy::solve(backend, input, options, &mut ladder).await?;
    let (Equation { system, solution, .. }, sandwich) =
        with_covariance(backend, (input, &mut ladder), options, solved).await?;
    Fit::new(Inverse::new(system, Record::new(backend, options))?, solution, sandwich)
}

/// Adds a robust covariance if one is asked for, and solves again if that needs more digits.
pub async fn with_covariance(
    backend: &mut Backend<'_>,
    (input, ladder): (&mut Input<'_>, &mut Ladder),
    options: &Options,
    (mut system, mut solution): (System, Solution),
) -> Result<(Equation, Option<Sandwich>)> {
    let aim = policy::aim_of(options.precision, input.shape);
    loop {
        let equation = Equation { system: system.into(), solution, widening: None };
        let sandwich =
            robust::estimate(backend, input, std::slice::from_ref(&equation), options.covariance).await?.pop();
        let is_doubtful = |found: &Sandwich| {
            found.falls_short(&equation, aim) || (found.full_leverage > 0 && ladder.arithmetic.product == Number::F32)
        };
        if !(sandwich.as_ref().is_some_and(is_doubtful)
            && ladder.retry(backend, input, &equation.system.moments).await?)
        {
            return Ok((equation, sandwich));
        }
        (system, solution) = policy::solve(backend, input, options, ladder).await?;
    }
}
