//! The working rows of a model with absorbed effects.
//!
//! The first fit and the last are ordinary ones. Each between starts from what the one before left of X, which differs from X
//! only within the effects, and takes them only roughly from the working residual.

use std::sync::Arc;

use super::estimates::{Estimates, Path};
use super::{Accuracy, Solved, Work, slack, started};
use crate::backend::gpu::GpuBackend;
use crate::backend::{Backend, Column, Columns, Linked};
use crate::data::effects::Method;
use crate::data::{Absorbing, Design, Dropping, Matrix, Prepare, Shape};
use crate::estimate::effects::{Job, Taken};
use crate::estimate::ols;
use crate::inference::Fit;
use crate::inference::robust::{Equation, Sandwich};
use crate::moments::{ColumnErrors, LinearPredictor, Link, LinkSums, X};
use crate::number::{DoubleDouble, Number, rounded};
use crate::options::Options;
use crate::solve::input::Input;
use crate::solve::policy::{self, Ladder};
use crate::solve::system::System;
use crate::{Error, Result};

/// After so many steps in one fit without S, the weights go to the host, which can form and factor it.
const MOST_DEVICE_STEPS: usize = 3000;

/// The last weighted fit.
struct Last {
    problem: Absorbing,
    taken: Taken,
    input: Input<'static>,
    ladder: Ladder,
    accuracy: Accuracy,
}

pub struct Absorbed<'j> {
    /// Its problem is that of the first attempt.
    job: Job<'j>,
    prepare: &'j Prepare<'j>,
    problem: Absorbing,
    ranks: (u64, u64),
    /// y alone, with the prior weights.
    rows: Design<'static>,
    number: Number,
    place: Columns,
    offset: Option<Column>,
    eta: Option<Column>,
    before: Option<Column>,
    linked: Option<Linked<'static>>,
    last: Option<Last>,
    /// What the first fit found: how to solve among the levels, and each column's scale and whether it is left out.
    method: Option<Method>,
    columns: Vec<ColumnErrors>,
    weights_stay: bool,
}

impl<'j> Absorbed<'j> {
    pub async fn new(
        backend: &mut Backend<'_>,
        (job, prepare): (Job<'j>, &'j Prepare<'j>),
        shape: Shape,
    ) -> Result<Self> {
        let (problem, number) = (job.problem.clone(), job.number(backend, shape).await?);
        let resident = number == Number::F64
            && backend.gpu().is_some()
            && problem.columns.iter().all(Matrix::is_resident)
            && problem.columns.len() <= backend.most_table_columns(problem.effects.rows)?;
        let place = Columns::of(resident, number);
        let mut given = Vec::new();
        for column in [&problem.columns[shape.columns]].into_iter().chain(&problem.offset) {
            given.push(match problem.gpu.as_deref().filter(|_| column.is_resident()) {
                Some(_) if resident => backend.stages().side_by_side(std::slice::from_ref(column), number).await?,
                Some(gpu) => GpuBackend::plain(gpu).column_on_host(column).await?,
                None => column.clone(),
            });
        }
        let offset = match given.get(1) {
            Some(offset) => Some(backend.column(offset, place).await?),
            None => None,
        };
        let (rows, ranks, job) =
            (Design::new(&given[0], &given[0], false)?, job.ranks(), Job { may_stay: resident, ..job });
        let (eta, before, linked, last, method, columns, weights_stay) = Default::default();
        Ok(Self {
            job,
            prepare,
            problem,
            ranks,
            rows,
            number,
            place,
            offset,
            eta,
            before,
            linked,
            last,
            method,
            columns,
            weights_stay,
        })
    }

    fn terms(&self) -> usize {
        self.problem.columns.len() - 1
    }

    fn last(&self) -> &Last {
        self.last.as_ref().expect("a fit comes first")
    }

    /// The problem of the latest working rows, and what the effects leave of it.
    async fn take(&self, backend: &mut Backend<'_>, accuracy: Accuracy) -> Result<(Absorbing, Taken)> {
        let Some(Linked { response, weights: Some(weights), .. }) = &self.linked else {
            return Err(Error::NoMaximum { iterations: 0 });
        };
        let effects = backend.reweighted(&self.problem.effects, weights.clone(), self.weights_stay).await?;
        self.method.inspect(|&method| _ = effects.method.set(method));
        let (mut problem, terms) = (Absorbing { effects: Arc::new(effects), ..self.problem.clone() }, self.terms());
        (problem.columns[terms], problem.stored[terms]) = (response.clone(), Number::F64);
        let mut rough = None;
        if let Accuracy::Rough { forcing, .. } = accuracy {
            let left = &self.last().taken.tables[0];
            (0..terms).for_each(|column| problem.columns[column] = left.some_columns(column..column + 1));
            rough = Some((forcing, &self.columns[..]));
        }
        let most_steps =
            self.job.options.most_steps.min(if self.weights_stay { MOST_DEVICE_STEPS } else { usize::MAX });
        let options = &Options { most_steps, ..self.job.options.clone() };
        let taken = Job { problem: &problem, options, rough, ..self.job }.take(backend, self.number).await?;
        // Only a lack of memory would have moved it.
        if taken.tables[0].is_resident() == self.job.may_stay { Ok((problem, taken)) } else { Err(Error::OutOfMemory) }
    }

    pub async fn completed(self, backend: &mut Backend<'_>, fit: Fit) -> Result<Fit> {
        let Last { problem, taken, .. } = self.last();
        let fit = Job { problem, ..self.job }.completed(backend, taken, fit, self.terms()).await;
        problem.spares.replace(taken.buffers());
        fit
    }
}

impl Work for Absorbed<'_> {
    const HAS_EFFECTS: bool = true;

    async fn start(&mut self, backend: &mut Backend<'_>, rows: &[u64]) -> Result<LinkSums> {
        if !rows.is_empty() {
            self.problem = (self.prepare)(Dropping { family: self.job.options.family, rows })?;
            self.ranks = Job { problem: &self.problem, ..self.job }.ranks();
        }
        self.rows.weights.clone_from(&self.problem.effects.weights);
        (self.eta, self.before, self.method, self.weights_stay) = Default::default();
        let linked =
            started(backend, (&self.rows, self.job.options), self.offset.as_ref(), (self.place, Number::F64)).await?;
        Ok(self.linked.insert(linked).totals)
    }

    async fn solve(&mut self, backend: &mut Backend<'_>, accuracy: Accuracy) -> Result<Solved> {
        let (problem, taken) = match self.take(backend, accuracy).await {
            Err(Error::NotConverged { .. }) if self.weights_stay => {
                self.weights_stay = false;
                self.take(backend, accuracy).await?
            }
            taken => taken?,
        };
        let (options, terms) = (self.job.options, self.terms());
        let mut input = Job { problem: &problem, ..self.job }.input(&taken, terms, self.ranks).await?;
        let mut ladder = Ladder::of(backend, &input, options.precision).await?;
        input.slack = slack(accuracy);
        let solved = policy::solve(backend, &mut input, options, &mut ladder).await?;
        if accuracy == Accuracy::First {
            let known = |column: usize| ColumnErrors {
                scale: if column < terms { taken.errors[column].scale } else { 1.0 },
                is_inside: column < terms && !solved.0.swept.kept[X + column],
                ..ColumnErrors::NONE
            };
            (self.columns, self.method) = ((0..=terms).map(known).collect(), problem.effects.method.get().copied());
            self.weights_stay =
                self.job.may_stay && problem.effects.values.is_none() && self.method != Some(Method::Factored);
        }
        let retired = self.last.replace(Last { problem, taken, input, ladder, accuracy });
        self.problem.spares.replace(retired.map(|last| last.taken.buffers()).unwrap_or_default());
        Ok(solved)
    }

    async fn advance(&mut self, backend: &mut Backend<'_>, path: &Path, (_, solution): &Solved) -> Result<()> {
        let Last { problem, input, accuracy, .. } = self.last();
        let beta: Vec<DoubleDouble> = solution.beta.iter().map(|&value| rounded(value, path.number)).collect();
        let line =
            LinearPredictor { scaling: &path.scaling, number: path.number, beta: &beta, mean_y: DoubleDouble::ZERO };
        let base = if let Accuracy::Rough { .. } = accuracy { &self.eta } else { &self.offset };
        let left = input.whole().expect("they are all at hand");
        let eta = backend.predictor((left, &line), base.as_ref(), problem.columns.last()).await?;
        self.before = self.eta.replace(eta);
        Ok(())
    }

    async fn retreat(&mut self, backend: &mut Backend<'_>, _: &Path) -> Result<()> {
        let (eta, before) =
            (self.eta.as_ref().expect("a step comes first"), self.before.as_ref().or(self.offset.as_ref()));
        self.eta = Some(backend.midpoint(eta, before, self.place).await?);
        Ok(())
    }

    async fn link(&mut self, backend: &mut Backend<'_>, _: &Path, is_closing: bool) -> Result<LinkSums> {
        let (eta, before, options) = (self.eta.as_ref(), self.before.as_ref(), self.job.options);
        let base = if is_closing { self.offset.as_ref() } else { eta };
        let link = Link { family: options.family, eta, floor: 0.0, before, base, expected: is_closing };
        let linked = backend.link((&self.rows, &options.names), link, (self.place, Number::F64)).await?;
        Ok(self.linked.insert(linked).totals)
    }

    async fn each_move(
        &mut self,
        backend: &mut Backend<'_>,
        _: (&Path, &Estimates),
        mut visit: impl FnMut(u64, f64, f64),
    ) -> Result<()> {
        let (eta, before) = self.eta.as_ref().zip(self.before.as_ref()).expect("two steps come first");
        let (eta, before) = (backend.values(eta, self.place).await?, backend.values(before, self.place).await?);
        let y = backend.fetched(&self.rows.y).await?.to_vec()?;
        self.rows.used_rows().for_each(|row| visit(row as u64, y[row], eta[row] - before[row]));
        Ok(())
    }

    fn foreseen(&self) -> Vec<(String, &[u64])> {
        let effects = &self.problem.effects;
        let by = |[a, b]: [usize; 2]| {
            format!("a combination of the effects {} and {}", effects.asked[a].name, effects.asked[b].name)
        };
        effects.catalogue.dropped.between.iter().map(|(pair, rows)| (by(*pair), &rows[..])).collect()
    }

    fn number(&self, _: &System) -> Number {
        Number::F64
    }

    fn stored(&self) -> Number {
        self.number
    }

    async fn close(&mut self, backend: &mut Backend<'_>, solved: Solved) -> Result<(Equation, Option<Sandwich>)> {
        self.job.options.tell_steps(None);
        let Last { input, ladder, .. } = self.last.as_mut().expect("a fit comes first");
        ols::with_covariance(backend, (input, ladder), self.job.options, solved).await
    }
}
