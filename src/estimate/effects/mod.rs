//! Fits with absorbed effects: take them out of every column, and fit what is left.

mod job;

pub use job::{Job, Taken};

use super::{glm, ols};
use crate::backend::{Backend, Place, is_cured_by_cpu};
use crate::data::{Absorbing, Design, Dropping, Prepare, Shape};
use crate::inference::Fit;
use crate::moments::X;
use crate::options::{Covariance, Options};
use crate::{Error, Result};

async fn least_squares(backend: &mut Backend<'_>, job: Job<'_>, shape: Shape) -> Result<Vec<Fit>> {
    let number = job.number(backend, shape).await?;
    let taken = job.take(backend, number).await?;
    job.options.tell_steps(None);
    let (ranks, mut fits) = (job.ranks(), Vec::new());
    for (response, name) in (shape.columns..).zip(&job.problem.responses) {
        let options = &Options { names: job.options.names.clone().with_response(name), ..job.options.clone() };
        let fit = ols::fit(backend, &mut job.input(&taken, response, ranks).await?, options).await?;
        fits.push(job.completed(backend, &taken, fit, response).await?);
    }
    job.problem.spares.replace(taken.buffers());
    Ok(fits)
}

/// Says that the steps are over, however they end.
struct Watched<'w>(&'w Options);

impl Drop for Watched<'_> {
    fn drop(&mut self) {
        self.0.tell_steps(None);
    }
}

/// What does not go with effects, which can be refused before any rows are read.
pub fn check(options: &Options) -> Result<()> {
    match options.covariance {
        _ if options.ridge != 0.0 => Err(Error::Effects { reason: "they go with no ridge".to_owned() }),
        Covariance::Hc2 | Covariance::Hc3 => Err(Error::Effects {
            reason: "HC2 and HC3 need the leverage of the effects: use HC1 or clusters".to_owned(),
        }),
        _ => Ok(()),
    }
}

/// A fit for each response, on the dataset's own device.
pub async fn fit(prepare: Prepare<'_>, options: &Options) -> Result<Vec<Fit>> {
    check(options)?;
    options.check_alone()?;
    let options = &options.clone().intercept(false);
    let problem: &Absorbing = &prepare(Dropping { family: options.family, rows: &[] })?;
    let columns = problem.columns.len() - problem.responses.len();
    let one = Design::new(&problem.columns[0], &problem.columns[0], false)?.shape();
    let (clusters, has_offset) = (problem.labels.len(), problem.offset.is_some());
    let shape = Shape { columns, resident: false, clusters, has_offset, ..one };
    options.check(shape)?;
    let names: Vec<String> =
        (X..X + columns).map(|slot| options.names.of(slot)).chain(problem.responses.clone()).collect();
    let (fits, _watched) = (
        async |backend: &mut Backend<'_>| {
            let job = Job { problem, options, names: &names, may_stay: true, rough: None };
            match options.family.is_gaussian() {
                true => least_squares(backend, job, shape).await,
                false => Ok(vec![Box::pin(glm::with_effects(backend, (job, &prepare), shape)).await?]),
            }
        },
        Watched(options),
    );

    let (home, host) = (Place { gpu: problem.gpu.clone(), may_leave: false }, Place::default());
    match fits(&mut Backend::new(&home, options)).await {
        Err(failure) if problem.may_leave && options.pins.is_empty() && is_cured_by_cpu(&failure) => {
            let mut backend = Backend::new(&host, options);
            backend.failure = Some(failure);
            fits(&mut backend).await
        }
        fits => fits,
    }
}
