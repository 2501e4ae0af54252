//! From a table's rows to a dataset's columns, and from those to a formula's fits.

use std::collections::HashMap;
use std::sync::Arc;

use olsgpu_tables::design::{Block, Clustering, Counts, Data, Encoding, ModelBatch};
use olsgpu_tables::formula::Variable;
use rayon::prelude::*;

use super::setup::{Setup, Stop};
use crate::data::memory::untouched;
use crate::{Dataset, Engine, Error, Fit, Matrix, Options, Result, Selection, Values};

/// Something with values for each row that a fit needs.
#[derive(Clone, Copy)]
enum Need<'s> {
    Term(&'s Block),
    Response(usize),
    Slope(usize),
    Weights,
    Offset,
    Cluster(usize),
    Effect(usize),
}

/// Unless there are none, or they go with no link and so are taken from the responses.
fn offset_name(data: &Data, has_link: bool) -> Option<String> {
    let offsets: Vec<_> = data.plan.formula.offsets.iter().map(|offset| &offset.form).collect();
    (!offsets.is_empty() && data.plan.request.has_link == has_link).then(|| format!("offset {offsets:?}"))
}

fn response_name(data: &Data, response: &Variable) -> String {
    format!("{:?} less {:?}", response.form, offset_name(data, false))
}

fn slope_name(slope: &Variable) -> String {
    format!("slope {:?}", slope.form)
}

fn labels_name(by: &Clustering) -> String {
    format!("{:?}", by.columns)
}

fn column_names(block: &Block) -> impl Iterator<Item = String> {
    (0..block.width).map(|column| format!("{} {column}", block.key))
}

/// Each once, with the dataset's names for its columns. A name is the same wherever the values are.
fn needs<'s>(Setup { data, encoding, .. }: &'s Setup) -> Vec<(Need<'s>, Vec<String>)> {
    let (plan, mut all) = (&data.plan, Vec::new());
    all.extend(encoding.blocks.iter().map(|block| (Need::Term(block), column_names(block).collect())));
    all.extend(
        plan.formula.responses.iter().enumerate().map(|(at, y)| (Need::Response(at), vec![response_name(data, y)])),
    );
    all.extend(plan.formula.slopes().enumerate().map(|(at, slope)| (Need::Slope(at), vec![slope_name(slope)])));
    all.extend(plan.request.weights.iter().map(|name| (Need::Weights, vec![format!("weights {name}")])));
    all.extend(offset_name(data, true).map(|name| (Need::Offset, vec![name])));
    all.extend(plan.effects.iter().enumerate().map(|(at, by)| (Need::Effect(at), vec![labels_name(by)])));
    all.extend(plan.clusters.iter().enumerate().map(|(at, by)| (Need::Cluster(at), vec![labels_name(by)])));
    let mut seen = std::collections::HashSet::new();
    all.retain(|(_, names): &(_, Vec<String>)| names.first().is_some_and(|first| seen.insert(first.clone())));
    all
}

/// One column on its way.
enum Cells {
    Narrow(Vec<f32>),
    Wide(Vec<f64>),
    Labels(Vec<u64>),
}

impl Cells {
    fn new(need: Need, as_f32: bool, rows: usize) -> Self {
        fn empty<T: Copy + Default>(rows: usize) -> Vec<T> {
            let mut values = untouched(rows);
            values.clear();
            values
        }
        match need {
            Need::Cluster(_) | Need::Effect(_) => Self::Labels(empty(rows)),
            Need::Term(block) if block.is_dummies() => Self::Narrow(empty(rows)),
            Need::Term(_) | Need::Response(_) | Need::Slope(_) if as_f32 => Self::Narrow(empty(rows)),
            _ => Self::Wide(empty(rows)),
        }
    }

    fn extend(&mut self, values: &[f64]) {
        match self {
            Self::Narrow(all) => all.extend(values.iter().map(|&value| value as f32)),
            Self::Wide(all) => all.extend_from_slice(values),
            Self::Labels(_) => unreachable!("it was made for labels"),
        }
    }

    fn take(&self, rows: &[usize]) -> Self {
        fn picked<T: Copy>(values: &[T], rows: &[usize]) -> Vec<T> {
            rows.iter().map(|&row| values[row]).collect()
        }
        match self {
            Self::Narrow(all) => Self::Narrow(picked(all, rows)),
            Self::Wide(all) => Self::Wide(picked(all, rows)),
            Self::Labels(all) => Self::Labels(picked(all, rows)),
        }
    }
}

/// Columns on the host, from one pass.
pub struct Read<'s> {
    columns: Vec<(Need<'s>, Vec<String>, Vec<Cells>)>,
    /// With `--by`: each row's group.
    pub groups: Vec<u64>,
}

impl<'s> Read<'s> {
    pub fn all(setup: &'s Setup) -> Result<Self, Stop> {
        Self::new(setup, needs(setup))
    }

    fn new(setup: &Setup, needs: Vec<(Need<'s>, Vec<String>)>) -> Result<Self, Stop> {
        let Setup { data, encoding, .. } = setup;
        let about = data.table.about_rows().filter(|_| data.plan.request.filter.is_none()).unwrap_or(0) as usize;
        let count: usize = needs.iter().map(|need| need.1.len()).sum();
        crate::error::check_memory("the model's columns", 4 * about as u128 * count as u128)?;
        let empty = |(need, names): (Need<'s>, Vec<String>)| {
            let cells = names.iter().map(|_| Cells::new(need, encoding.as_f32, about)).collect();
            (need, names, cells)
        };
        let mut read = Self { columns: needs.into_iter().map(empty).collect(), groups: Vec::new() };
        let add = |frame: &ModelBatch, need: Need, cells: &mut [Cells]| -> olsgpu_tables::Result<()> {
            match (need, &mut cells[0]) {
                (Need::Cluster(at), Cells::Labels(all)) => all.extend(&frame.clusters[at]),
                (Need::Effect(at), Cells::Labels(all)) => all.extend(&frame.effects[at]),
                (Need::Response(at), all) => all.extend(&frame.y[at]),
                (Need::Offset, all) => all.extend(frame.offset.as_deref().unwrap_or_default()),
                (Need::Slope(at), all) => all.extend(&frame.slopes[at]),
                (Need::Term(block), _) => {
                    for rows in encoding.cut(frame) {
                        let mut piece = Vec::new();
                        encoding.push_block(block, frame, rows.clone(), &mut piece)?;
                        cells.iter_mut().zip(piece.chunks(rows.len())).for_each(|(all, more)| all.extend(more));
                    }
                }
                (_, all) => all.extend(frame.weights.as_deref().unwrap_or_default()),
            }
            Ok(())
        };
        for frame in data.frames("loading") {
            let frame = frame?;
            read.columns.par_iter_mut().try_for_each(|(need, _, cells)| add(&frame, *need, cells))?;
            read.groups.extend(frame.groups);
        }
        Ok(data.check_any_rows().map(|()| read)?)
    }

    pub fn take(&self, rows: &[usize]) -> Self {
        let some = |(need, names, cells): &(Need<'s>, Vec<String>, Vec<Cells>)| {
            (*need, names.clone(), cells.iter().map(|cells| cells.take(rows)).collect())
        };
        Self { columns: self.columns.iter().map(some).collect(), groups: Vec::new() }
    }
}

/// A dataset of one set of a table's rows.
#[derive(Clone)]
pub struct Loaded {
    dataset: Dataset,
    /// What it has by each one's first name, and for a factor what knows its labels.
    names: HashMap<String, Option<Arc<Clustering>>>,
    pub counts: Counts,
}

/// A column of f64 that is in memory, which is copied only if it is in pieces.
fn stored(data: &Data, name: &str) -> Option<Matrix<'static>> {
    let mut pieces = data.table.floats(data.plan.wanted[data.plan.position(name, false)].column)?;
    if pieces.len() == 1 {
        return pieces.pop().map(|only| Matrix::vector(Values::of_owner(only)));
    }
    let pieces: Vec<&[f64]> = pieces.iter().flat_map(|piece| (**piece).as_ref().chunks(1 << 16)).collect();
    let mut all = untouched(pieces.iter().map(|piece| piece.len()).sum());
    let mut rest = &mut all[..];
    let places: Vec<_> = pieces.iter().filter_map(|piece| rest.split_off_mut(..piece.len())).collect();
    places.into_par_iter().zip(pieces).for_each(|(to, from)| to.copy_from_slice(from));
    Some(Matrix::vector(all))
}

fn labels_of<'d>(data: &'d Data, need: Need) -> Option<&'d Arc<Clustering>> {
    match need {
        Need::Cluster(at) => data.plan.clusters.get(at),
        Need::Effect(at) => data.plan.effects.get(at),
        _ => None,
    }
}

impl Loaded {
    pub fn new(engine: &Engine) -> Self {
        Self { dataset: engine.dataset(), names: HashMap::new(), counts: Counts::default() }
    }

    /// Adds a column of a frame as it stands, if that is what is needed. Whatever is wrong with it is left for a pass to say.
    fn add_stored(&mut self, data: &Data, need: Need, name: &str) -> Option<()> {
        let (plan, formula) = (&data.plan, &data.plan.formula);
        let column = match need {
            Need::Term(block) => block.plain_column(formula),
            Need::Response(at) => formula.responses[at].plain_column().filter(|_| offset_name(data, false).is_none()),
            Need::Offset => None,
            Need::Slope(at) => formula.slopes().nth(at)?.plain_column(),
            Need::Weights => {
                return self.dataset.add_weights(name, &stored(data, plan.request.weights.as_ref()?)?).ok();
            }
            Need::Cluster(_) | Need::Effect(_) => {
                let [column] = &labels_of(data, need)?.columns[..] else { return None };
                let (column, mut keys) =
                    (plan.wanted[plan.position(column, true)].column, untouched(data.table.about_rows()? as usize));
                return data.table.write_keys(column, &mut keys).then(|| self.dataset.add_factor(name, keys).ok())?;
            }
        };
        self.dataset.add_columns([name], &stored(data, column?)?).ok()
    }

    pub fn add(&mut self, data: &Data, read: Read) -> Result<()> {
        for (need, names, cells) in read.columns {
            // A failure must not leave part of a term behind.
            let mut dataset = self.dataset.clone();
            for (name, cells) in names.iter().zip(cells) {
                match (need, cells) {
                    (_, Cells::Labels(labels)) => dataset.add_factor(name, labels),
                    (Need::Weights, Cells::Wide(values)) => dataset.add_weights(name, &Matrix::vector(values)),
                    (_, Cells::Wide(values)) => dataset.add_columns([name], &Matrix::vector(values)),
                    (_, Cells::Narrow(values)) => dataset.add_columns([name], &Matrix::vector(values)),
                }?;
            }
            self.dataset = dataset;
            self.names.insert(names[0].clone(), labels_of(data, need).cloned());
        }
        Ok(())
    }

    /// Adds what the dataset lacks, in one pass at most. `is_whole` says that every row of the table is used.
    pub fn load(&mut self, setup: &Setup, is_whole: bool) -> Result<(), Stop> {
        let (data, mut lacking) = (&setup.data, Vec::new());
        for (need, names) in needs(setup) {
            setup.options.block_on(async { Ok(()) })?;
            if self.names.contains_key(&names[0]) {
                continue;
            }
            if is_whole && self.add_stored(data, need, &names[0]).is_some() {
                let rows = self.dataset.rows() as u64;
                self.counts = Counts { rows, used: rows, ..Counts::default() };
                self.names.insert(names[0].clone(), labels_of(data, need).cloned());
            } else {
                lacking.push((need, names));
            }
        }
        if lacking.is_empty() {
            return Ok(());
        }
        let read = Read::new(setup, lacking)?;
        if !self.names.is_empty() && data.counts().used != self.counts.used {
            return Err(Error::SourceChanged.into());
        }
        self.counts = data.counts();
        Ok(self.add(data, read)?)
    }

    /// What knows the labels of each of the formula's effects.
    pub fn effects(&self, data: &Data) -> Vec<Arc<Clustering>> {
        data.plan.effects.iter().filter_map(|by| self.names.get(&labels_name(by))?.clone()).collect()
    }

    /// One for each response.
    pub fn fits(&self, Setup { engine, data, encoding, options, .. }: &Setup) -> Result<Vec<Fit>> {
        let (plan, columns) = (&data.plan, encoding.blocks.iter().flat_map(column_names).collect::<Vec<_>>());
        let selection = |response: &Variable| {
            let rows = self.dataset.select(&response_name(data, response), &columns);
            let rows = plan.request.weights.iter().fold(rows, |rows, name| rows.weights(format!("weights {name}")));
            let rows = offset_name(data, true).into_iter().fold(rows, Selection::offset);
            plan.clusters.iter().fold(rows, |rows, by| rows.cluster(labels_name(by)))
        };
        let responses = &plan.formula.responses;
        if plan.effects.is_empty() {
            let named = |response: &Variable| Options {
                names: options.names.clone().with_response(&response.label),
                ..options.clone()
            };
            return responses.iter().map(|response| engine.fit_rows(selection(response), &named(response))).collect();
        }
        // A family drops other levels for each response.
        let together = if options.family.is_gaussian() { responses.len() } else { 1 };
        let fits = responses
            .chunks(together)
            .map(|some| engine.fit_responses(absorbing((data, encoding), selection(&some[0]), some), options));
        Ok(fits.collect::<Result<Vec<_>>>()?.concat())
    }
}

/// The rows of the first of these responses, with the others and with the formula's effects.
fn absorbing((data, encoding): (&Data, &Encoding), mut rows: Selection, responses: &[Variable]) -> Selection {
    let plan = &data.plan;
    let is_single = |column: Option<&String>| {
        column.is_some_and(|name| data.table.is_single(plan.wanted[plan.position(name, false)].column))
    };
    let terms = encoding.blocks.iter().filter(|block| is_single(block.plain_column(&plan.formula)));
    rows.singles.extend(terms.flat_map(column_names));
    rows.singles.extend(plan.formula.slopes().filter(|slope| is_single(slope.plain_column())).map(slope_name));
    rows.more_responses = responses[1..].iter().map(|response| response_name(data, response)).collect();
    rows.titles.extend(responses.iter().map(|response| (response_name(data, response), response.label.clone())));
    rows.titles.extend(plan.formula.slopes().map(|slope| (slope_name(slope), slope.label.clone())));
    for (by, effect) in plan.effects.iter().zip(&plan.formula.effects) {
        rows.titles.insert(labels_name(by), by.columns.join("^"));
        let plain = rows.absorb(labels_name(by));
        rows = effect.slopes.iter().fold(plain, |rows, slope| rows.absorb_slope(labels_name(by), slope_name(slope)));
    }
    rows
}
