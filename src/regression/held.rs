//! Keeps a table's encoded columns on the device, from one formula to the next.
//!
//! Formulas that use the same rows share a dataset. Which rows those are depends only on the condition and on the columns
//! that have gaps, so once each column has been seen it is known without a pass.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Mutex;

use olsgpu_tables::design::{Counts, Data, Learned};
use olsgpu_tables::formula::Variable;
use olsgpu_tables::table::{Batch, Column, Labels, Wanted};

use super::setup::{Setup, Stop, counted};
use crate::device::lock;
use crate::{Dataset, Engine, Error, Fit, Matrix, Options, Result, Values};

/// The sets of rows that are kept. The one that has gone unused the longest makes room.
const MOST_SETS: usize = 4;

#[derive(Default)]
pub struct Held(Mutex<State>);

#[derive(Default)]
struct State {
    /// By column and whether it is read as labels: whether it has a gap, and whether it has a zero.
    seen: HashMap<(usize, bool), [bool; 2]>,
    sets: Vec<RowSet>,
}

struct RowSet {
    engine: Engine,
    key: BTreeSet<String>,
    learned: Learned,
    counts: Counts,
    dataset: Dataset,
    /// What the dataset has.
    names: HashSet<String>,
}

fn gaps_and_zeros(column: &Column) -> [bool; 2] {
    match column {
        Column::Labels(labels) => [labels.codes.contains(&Labels::MISSING), false],
        Column::Numbers(values) => {
            values.iter().fold([false; 2], |[gap, zero], value| [gap | value.is_nan(), zero | (*value == 0.0)])
        }
        Column::Sparse(entries) => [entries.iter().any(|entry| entry.1.is_nan()), true],
    }
}

impl State {
    /// What decides which rows a plan uses, and what their dates count from.
    fn key(&mut self, data: &Data) -> Result<BTreeSet<String>, Stop> {
        let (plan, place) = (&data.plan, |wanted: &Wanted| (wanted.column, wanted.as_labels));
        let unseen: Vec<Wanted> =
            plan.wanted.iter().filter(|wanted| !self.seen.contains_key(&place(wanted))).copied().collect();
        if !unseen.is_empty() {
            let mut found = vec![[false; 2]; unseen.len()];
            for more in data.pass(("finding gaps", &unseen), |batch: Batch| {
                Ok(batch.columns.iter().map(gaps_and_zeros).collect::<Vec<_>>())
            }) {
                found.iter_mut().zip(more?).for_each(|(all, more)| *all = [all[0] | more[0], all[1] | more[1]]);
            }
            self.seen.extend(unseen.iter().map(place).zip(found));
        }
        let mut key: BTreeSet<String> =
            plan.request.filter.iter().map(|condition| format!("where {condition}")).collect();
        for ((wanted, name), &is_required) in plan.wanted.iter().zip(&plan.names).zip(&plan.required) {
            let [has_gap, has_zero] = self.seen[&place(wanted)];
            key.extend((has_gap && is_required).then(|| format!("gaps {name} {}", wanted.as_labels)));
            key.extend((has_zero && plan.request.weights.as_ref() == Some(name)).then(|| format!("zeros {name}")));
        }
        let lenient =
            plan.formula.all_variables().filter_map(Variable::program).filter(|program| program.takes_missing());
        key.extend(lenient.map(|program| format!("{program:?}")));
        let times = plan.dates().into_iter().filter(|&position| data.table.has_times(plan.wanted[position].column));
        key.extend(times.map(|position| format!("times {}", plan.names[position])));
        key.extend(plan.learned.kinds.keys().map(|name| format!("codes {name}")));
        Ok(key)
    }
}

/// The dataset's names for what one fit needs.
struct Names {
    responses: Vec<String>,
    weights: Option<String>,
    clusters: Vec<String>,
}

/// Column after column, each with room for all the rows.
enum Cells {
    Narrow(Vec<f32>),
    Wide(Vec<f64>),
}

impl Names {
    fn of(data: &Data) -> Self {
        let (formula, request) = (&data.plan.formula, &data.plan.request);
        let offsets: Vec<_> = formula.offsets.iter().map(|offset| &offset.form).collect();
        Self {
            responses: formula
                .responses
                .iter()
                .map(|response| format!("{:?} less {offsets:?}", response.form))
                .collect(),
            weights: request.weights.as_ref().map(|name| format!("weights {name}")),
            clusters: request.clusters.iter().map(|name| format!("clusters {name}")).collect(),
        }
    }
}

fn column_names(key: &str, width: usize) -> impl Iterator<Item = String> {
    (0..width).map(move |column| format!("{key} {column}"))
}

impl RowSet {
    /// Adds what the dataset lacks, from one pass.
    fn load(&mut self, Setup { data, encoding, .. }: &Setup, names: &Names) -> Result<(), Stop> {
        let is_new = |name: &String| !self.names.contains(name);
        let blocks: Vec<_> = encoding.blocks.iter().filter(|block| is_new(&block.key)).collect();
        let mut responses: Vec<_> = names.responses.iter().map(|name| is_new(name).then(Vec::<f64>::new)).collect();
        let mut weights = names.weights.as_ref().filter(|name| is_new(name)).map(|name| (name, Vec::<f64>::new()));
        let mut clusters: Vec<_> = names.clusters.iter().map(|name| is_new(name).then(Vec::<u64>::new)).collect();
        if blocks.is_empty()
            && responses.iter().all(Option::is_none)
            && weights.is_none()
            && clusters.iter().all(Option::is_none)
        {
            return Ok(());
        }
        if self.names.is_empty() {
            data.frames("counting rows").try_for_each(|frame| frame.map(drop))?;
            data.check_any_rows()?;
            self.counts = data.counts();
        }
        let (count, mut done, mut piece) = (self.counts.used as usize, 0, Vec::new());
        let mut cells = Vec::new();
        for block in &blocks {
            crate::error::check_memory("a term's columns", 8 * (count * block.width) as u128)?;
            let is_narrow = block.is_dummies() || encoding.as_f32;
            cells.push(if is_narrow {
                Cells::Narrow(vec![0.0; count * block.width])
            } else {
                Cells::Wide(vec![0.0; count * block.width])
            });
        }
        for frame in data.frames("loading") {
            let frame = frame?;
            if done + frame.used.len() > count {
                return Err(Error::SourceChanged.into());
            }
            for rows in encoding.cut(&frame) {
                for (block, cells) in blocks.iter().zip(&mut cells) {
                    piece.clear();
                    encoding.push_block(block, &frame, rows.clone(), &mut piece)?;
                    for (start, column) in (done + rows.start..).step_by(count).zip(piece.chunks(rows.len())) {
                        match cells {
                            Cells::Narrow(all) => {
                                all[start..].iter_mut().zip(column).for_each(|(to, &from)| *to = from as f32)
                            }
                            Cells::Wide(all) => all[start..start + rows.len()].copy_from_slice(column),
                        }
                    }
                }
            }
            done += frame.used.len();
            responses.iter_mut().zip(&frame.y).for_each(|(all, more)| all.iter_mut().for_each(|all| all.extend(more)));
            weights.iter_mut().zip(&frame.weights).for_each(|((_, all), more)| all.extend(more));
            clusters
                .iter_mut()
                .zip(&frame.clusters)
                .for_each(|(all, more)| all.iter_mut().for_each(|all| all.extend(more)));
        }
        if done < count {
            return Err(Error::SourceChanged.into());
        }

        for (block, cells) in blocks.iter().zip(cells) {
            let values: Values = match cells {
                Cells::Narrow(values) => values.into(),
                Cells::Wide(values) => values.into(),
            };
            self.add(&block.key, |dataset| {
                dataset.add_columns(
                    column_names(&block.key, block.width),
                    &Matrix::column_major(values, count, block.width)?,
                )
            })?;
        }
        for (name, values) in names.responses.iter().zip(responses).filter_map(|(name, values)| Some((name, values?))) {
            self.add(name, |dataset| {
                dataset.add_columns([name], &Matrix::vector(super::setup::values(encoding, values)))
            })?;
        }
        if let Some((name, values)) = weights {
            self.add(name, |dataset| dataset.add_weights(name, &Matrix::vector(values)))?;
        }
        for (name, labels) in names.clusters.iter().zip(clusters).filter_map(|(name, labels)| Some((name, labels?))) {
            self.add(name, |dataset| dataset.add_factor(name, labels))?;
        }
        Ok(())
    }

    fn add(&mut self, name: &str, add: impl FnOnce(&mut Dataset) -> Result<()>) -> Result<()> {
        if !self.names.contains(name) {
            add(&mut self.dataset)?;
            self.names.insert(name.to_owned());
        }
        Ok(())
    }

    fn fit(&mut self, setup: &Setup) -> Result<(Vec<Fit>, Counts), Stop> {
        let names = Names::of(&setup.data);
        self.load(setup, &names)?;
        let columns: Vec<String> =
            setup.encoding.blocks.iter().flat_map(|block| column_names(&block.key, block.width)).collect();
        let fit = |(response, variable): (&String, &Variable)| {
            let selection =
                names.weights.iter().fold(self.dataset.select(response, &columns), |rows, name| rows.weights(name));
            let options =
                Options { names: setup.options.names.clone().with_response(&variable.label), ..setup.options.clone() };
            Ok(setup
                .engine
                .fit_rows(names.clusters.iter().fold(selection, |rows, name| rows.cluster(name)), &options)?)
        };
        counted(names.responses.iter().zip(&setup.data.plan.formula.responses).map(fit).collect(), self.counts.clone())
    }
}

impl Held {
    /// A fit for each response, and the counts of its rows. Fits of one table take turns.
    pub fn fit<'e>(
        &self,
        engine: &'e Engine,
        data: &Data,
        options: &Options,
    ) -> Result<(Setup<'e>, (Vec<Fit>, Counts)), Stop> {
        let state = &mut *lock(&self.0);
        let key = state.key(data)?;
        let set = match state.sets.iter().position(|set| set.key == key && set.engine.is(engine)) {
            Some(position) => state.sets.remove(position),
            None => {
                let (learned, counts, names) = Default::default();
                RowSet { engine: engine.clone(), key, learned, counts, dataset: engine.dataset(), names }
            }
        };
        state.sets.drain(..state.sets.len().saturating_sub(MOST_SETS - 1));
        state.sets.push(set);
        let set = state.sets.last_mut().expect("it was just added");
        let setup = Setup::new(engine, data, &set.learned, options)?;
        set.learned.absorb(&setup.data.plan.learned);
        // Sparse rows cost more to hold as dense ones than to make again.
        let fits = match (!setup.encoding.is_sparse).then(|| set.fit(&setup)) {
            None => setup.streamed(),
            // The table itself is still there.
            Some(Err(Stop::Fit(error)))
                if matches!(error, Error::HostMemory { .. }) || crate::backend::is_cured_by_cpu(&error) =>
            {
                state.sets.clear();
                setup.streamed()
            }
            Some(fits) => fits,
        }?;
        Ok((setup, fits))
    }
}
