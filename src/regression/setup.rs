//! From a table and a request to its fits: what is learned first, and the stream of rows.

use std::sync::{Arc, Mutex};

use olsgpu_tables::design::{Chunk, Clustering, Counts, Data, Encoding, Learned, ModelBatch, Request, X};
use olsgpu_tables::formula::Variable;
use olsgpu_tables::table::{Kind, Kinds};

use super::fit::{Design, GroupFit, TableFit, TableFits};
use super::{Table, context, failure, groups, held};
use crate::device::lock;
use crate::estimate::effects;
use crate::{Covariance, Engine, Error, Fit, Matrix, Options, Result, Rows, Source, Values};

/// What ends an attempt. The table's own errors are kept apart, since one of them only asks for another attempt.
pub enum Stop {
    Table(olsgpu_tables::Error),
    Fit(Error),
}

impl From<olsgpu_tables::Error> for Stop {
    fn from(error: olsgpu_tables::Error) -> Self {
        Self::Table(error)
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Fit(error)
    }
}

pub fn values(encoding: &Encoding, values: Vec<f64>) -> Values<'static> {
    if encoding.as_f32 {
        values.into_iter().map(|value| value as f32).collect::<Vec<_>>().into()
    } else {
        values.into()
    }
}

pub fn matrix(encoding: &Encoding, x: X, rows: usize) -> Result<Matrix<'static>> {
    let columns = encoding.names.len();
    match x {
        X::Columns(all) => Matrix::column_major(values(encoding, all), rows, columns),
        X::Rows(all) => Matrix::row_major(values(encoding, all), rows, columns),
        X::Csr { pointers, indices, values: all } => {
            Matrix::csr((rows, columns), pointers, indices, values(encoding, all))
        }
    }
}

/// The chunk's rows for each so many responses.
pub fn rows(Setup { encoding, options, .. }: &Setup, chunk: Chunk, together: usize) -> Result<Vec<Rows<'static>>> {
    let offset = chunk.offset.filter(|_| !options.family.is_gaussian()).map(Matrix::vector);
    let (x, weights) = (matrix(encoding, chunk.x, chunk.rows)?, chunk.weights.map(Matrix::vector));
    let each = |y: &[Vec<f64>]| {
        let rows = Rows::new(&x, &Matrix::column_major(values(encoding, y.concat()), chunk.rows, y.len())?);
        let rows = offset.iter().fold(rows, Rows::offset);
        Ok(chunk.clusters.iter().cloned().fold(weights.iter().fold(rows, Rows::weights), Rows::cluster))
    };
    chunk.y.chunks(together).map(each).collect()
}

/// What all of one call's fits share.
pub struct Setup<'s> {
    pub engine: &'s Engine,
    pub data: Data,
    pub encoding: Encoding,
    pub options: Options,
    /// What knows the labels of each effect.
    pub effects: Vec<Arc<Clustering>>,
}

impl<'s> Setup<'s> {
    pub fn new(engine: &'s Engine, data: &Data, known: &Learned, options: &Options) -> Result<Self, Stop> {
        let data = data.learn(known)?;
        let encoding = Encoding::new(&data)?;
        // A lone intercept is a column of ours, and is not to be penalised.
        let ridge = if data.plan.formula.terms.is_empty() { 0.0 } else { options.ridge };
        let options = options.clone().intercept(encoding.intercept).names(&encoding.names).ridge(ridge);
        let options = options.instruments(encoding.endogenous, encoding.instruments);
        options.check_alone()?;
        Ok(Self { engine, effects: data.plan.effects.clone(), data, encoding, options })
    }

    /// A fit for each response, to what `filter` leaves of each frame.
    pub fn stream(
        &self,
        about_rows: Option<u64>,
        filter: impl Fn(ModelBatch) -> ModelBatch + Copy + Send,
    ) -> Result<Vec<Fit>, Stop> {
        let (mut passes, stopped) = (0, &Mutex::new(None));
        let mut chunks = move || {
            passes += 1;
            let frames = self.data.frames(if passes == 1 { "fitting" } else { "reading again" });
            self.encoding.chunks(frames.map(move |frame| frame.map(filter))).map(move |chunk| {
                let converted = || Ok(rows(self, chunk?, usize::MAX)?.remove(0));
                converted().map_err(|stop: Stop| *lock(stopped) = Some(stop)).map_err(|()| "it was stopped")
            })
        };
        let source = if self.data.table.can_replay() { Source::replay(chunks) } else { Source::once(chunks()) };
        let fits = self.engine.fit_responses(about_rows.into_iter().fold(source, Source::about_rows), &self.options);
        fits.map_err(|error| lock(stopped).take().unwrap_or(error.into()))
    }

    /// A fit for each response to all the rows, and their counts.
    pub fn streamed(&self) -> Result<(Vec<Fit>, Counts), Stop> {
        let fits = self.stream(self.data.table.about_rows(), |frame| frame);
        if let Err(Stop::Fit(Error::NoRows { .. })) = fits {
            self.data.check_any_rows()?;
        }
        counted(fits, self.data.counts())
    }

    /// Once the rows have been read.
    pub fn finish(self, mut notes: Vec<String>) -> Result<Arc<Design>, Stop> {
        let Self { data, encoding, effects, .. } = self;
        let warnings =
            [encoding.warnings(&data)?, effects.iter().filter_map(|by| by.warning()).collect(), data.table.warnings()]
                .concat();
        notes.splice(..0, data.notes());
        Ok(Arc::new(Design { data, encoding, effects, notes, warnings }))
    }
}

pub fn counted(fits: Result<Vec<Fit>, Stop>, counts: Counts) -> Result<(Vec<Fit>, Counts), Stop> {
    match (fits, counts.rows - counts.used) {
        (Err(Stop::Fit(error @ Error::TooFewRows { .. })), dropped @ 1..) => {
            Err(Error::Table { message: format!("{error} ({dropped} more were dropped)") }.into())
        }
        (fits, _) => Ok((fits?, counts)),
    }
}

fn attempt(
    engine: &Engine,
    table: &Table,
    data: &Data,
    options: &Options,
    notes: Vec<String>,
) -> Result<TableFits, Stop> {
    let (has_groups, formula) = (data.plan.by.is_some(), &data.plan.formula);
    if !formula.effects.is_empty() {
        effects::check(options)?;
    }
    let fits_each_apart = formula.instruments > 0 && formula.responses.len() > 1;
    if table.is_replayed
        || fits_each_apart
        || table.held.is_some()
        || has_groups
        || !options.family.is_gaussian()
        || options.covariance != Covariance::Classical
    {
        data.table.keep()?;
    }
    if has_groups {
        return groups::fit(Setup::new(engine, data, &Learned::default(), options)?, notes);
    }
    let (setup, (fits, counts)) = match &table.held {
        Some(held) => held.fit(engine, data, options)?,
        None if !formula.effects.is_empty() => held::fit_once(engine, data, options)?,
        None => Setup::new(engine, data, &Learned::default(), options)
            .and_then(|setup| setup.streamed().map(|fits| (setup, fits)))?,
    };
    let (design, kernels) = (setup.finish(notes)?, fits.last().map(|fit| fit.kernels().to_vec()).unwrap_or_default());
    let each = |(response, fit)| {
        let fit = TableFit { fit, design: design.clone(), response, group: None, counts: counts.clone() };
        GroupFit::new(&design, (Vec::new(), response), &counts, Ok(fit))
    };
    Ok(TableFits { fits: fits.into_iter().enumerate().map(each).collect(), warnings: Vec::new(), kernels })
}

/// The first response that the family does not take, with its place in the table.
fn out_of_range(data: &Data, options: &Options) -> Option<Error> {
    let data = data.learn(&Learned::default()).ok()?;
    let of_frame = |frame: ModelBatch| {
        let first = |(response, y): (&Variable, &Vec<f64>)| {
            let row = y.iter().position(|&y| !options.family.takes(y))?;
            let problem = format!("{} is {}, but {}", response.label, y[row], options.family.rule(y[row]));
            Some(failure(frame.batch.error(frame.used[row], problem)))
        };
        data.plan.formula.responses.iter().zip(&frame.y).find_map(first)
    };
    data.frames("checking").map_while(Result::ok).find_map(of_frame)
}

pub fn fit(engine: &Engine, table: &Table, request: &Request, options: &Options) -> Result<TableFits> {
    attempts(table, request, options, |data, options, notes| attempt(engine, table, data, options, notes))
}

/// Makes the attempt, and again with a note if a column turns out to hold text.
pub fn attempts<T>(
    table: &Table,
    request: &Request,
    options: &Options,
    attempt: impl Fn(&Data, &Options, Vec<String>) -> Result<T, Stop>,
) -> Result<T> {
    let options = &match (options.covariance, request.clusters.len()) {
        (_, 0) => options.clone(),
        (Covariance::Classical | Covariance::Cluster, 1 | 2) => options.clone().covariance(Covariance::Cluster),
        (_, 3..) => return Err(Error::Clusters { reason: "there can be at most two dimensions" }),
        _ => return Err(Error::Clusters { reason: "they go with no other covariance" }),
    };
    let request = &Request { has_link: !options.family.is_gaussian(), ..request.clone() };
    let (mut kinds, mut notes) = (Kinds::new(), Vec::new());
    loop {
        let data = Data::for_fit(&table.source, request, kinds.clone(), &context(options)).map_err(failure)?;
        match attempt(&data, options, notes.clone()) {
            Err(Stop::Table(ref codes @ olsgpu_tables::Error::Codes { ref column, .. })) if data.table.can_replay() => {
                kinds.insert(column.clone(), Kind::Text);
                notes.push(codes.to_string());
            }
            Err(Stop::Table(error)) => return Err(failure(error)),
            Err(Stop::Fit(error @ Error::Response { .. })) => return Err(out_of_range(&data, options).unwrap_or(error)),
            Err(Stop::Fit(error)) => return Err(error),
            Ok(fits) => return Ok(fits),
        }
    }
}
