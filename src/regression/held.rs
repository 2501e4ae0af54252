//! Keeps a table's encoded columns on the device, from one formula to the next.
//!
//! Formulas that use the same rows share a dataset. Which rows those are depends only on the condition and on the columns
//! that have gaps, so once each column has been seen it is known without a pass.

use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;

use olsgpu_tables::design::{Counts, Data, Learned};
use olsgpu_tables::formula::Variable;
use olsgpu_tables::table::{Batch, Column, Labels, Wanted};
use rayon::prelude::*;

use super::loading::Loaded;
use super::setup::{Setup, Stop, counted};
use crate::device::lock;
use crate::{Engine, Error, Fit, Options, Result};

/// The sets of rows that are kept. The one that has gone unused the longest makes room.
const MOST_SETS: usize = 4;

/// No lock is held during any work: a thread that waits for its tasks may take up another fit of the same table.
#[derive(Default)]
pub struct Held {
    /// By column and whether it is read as labels: whether it has a gap, and whether it has a zero.
    seen: Mutex<HashMap<(usize, bool), [bool; 2]>>,
    sets: Mutex<Vec<RowSet>>,
}

/// What decides which rows a plan uses, and what decides their values besides the formula.
#[derive(Clone, Default, PartialEq)]
struct Key {
    rows: BTreeSet<String>,
    values: BTreeSet<String>,
}

#[derive(Clone)]
struct RowSet {
    engine: Engine,
    key: Key,
    learned: Learned,
    loaded: Loaded,
}

fn either(a: [bool; 2], b: [bool; 2]) -> [bool; 2] {
    [a[0] | b[0], a[1] | b[1]]
}

fn of_numbers(values: &[f64]) -> [bool; 2] {
    values.iter().fold([false; 2], |found, value| either(found, [value.is_nan(), *value == 0.0]))
}

fn gaps_and_zeros(column: &Column) -> [bool; 2] {
    match column {
        Column::Labels(labels) => [labels.codes.contains(&Labels::MISSING), false],
        Column::Numbers(values) => of_numbers(values),
        Column::Sparse(entries) => [entries.iter().any(|entry| entry.1.is_nan()), true],
    }
}

/// The same without a pass, for a column that is in memory as it is wanted.
fn of_stored(data: &Data, wanted: &Wanted) -> Option<[bool; 2]> {
    if wanted.as_labels {
        return data.table.is_integers(wanted.column).then_some([false; 2]);
    }
    let pieces = data.table.floats(wanted.column)?;
    let shares = pieces.par_iter().flat_map(|piece| (**piece).as_ref().par_chunks(1 << 16));
    Some(shares.map(of_numbers).reduce(|| [false; 2], either))
}

impl Held {
    fn key(&self, data: &Data) -> Result<Key, Stop> {
        let (plan, place) = (&data.plan, |wanted: &Wanted| (wanted.column, wanted.as_labels));
        let (mut seen, mut unseen) = (lock(&self.seen).clone(), Vec::new());
        for wanted in &plan.wanted {
            match seen.get(&place(wanted)).copied().or_else(|| of_stored(data, wanted)) {
                Some(found) => drop(seen.insert(place(wanted), found)),
                None => unseen.push(*wanted),
            }
        }
        if !unseen.is_empty() {
            let mut found = vec![[false; 2]; unseen.len()];
            let of_batch = |batch: Batch| Ok(batch.columns.iter().map(gaps_and_zeros).collect::<Vec<_>>());
            for more in data.pass(("finding gaps", &unseen), of_batch) {
                found.iter_mut().zip(more?).for_each(|(all, more)| *all = either(*all, more));
            }
            seen.extend(unseen.iter().map(place).zip(found));
        }
        lock(&self.seen).extend(&seen);

        let mut key = Key::default();
        key.rows.extend(plan.request.filter.iter().map(|condition| format!("where {condition}")));
        for ((wanted, name), &is_required) in plan.wanted.iter().zip(&plan.names).zip(&plan.required) {
            let [has_gap, has_zero] = seen[&place(wanted)];
            key.rows.extend((has_gap && is_required).then(|| format!("gaps {name} {}", wanted.as_labels)));
            key.rows.extend((has_zero && plan.request.weights.as_ref() == Some(name)).then(|| format!("zeros {name}")));
        }
        let lenient =
            plan.formula.all_variables().filter_map(Variable::program).filter(|program| program.takes_missing());
        key.rows.extend(lenient.map(|program| format!("{program:?}")));
        let times = plan.dates().into_iter().filter(|&position| data.table.has_times(plan.wanted[position].column));
        key.values.extend(times.map(|position| format!("times {}", plan.names[position])));
        key.values.extend(plan.learned.kinds.keys().map(|name| format!("codes {name}")));
        Ok(key)
    }

    /// A fit for each response, and the counts of its rows.
    pub fn fit<'e>(
        &self,
        engine: &'e Engine,
        data: &Data,
        options: &Options,
    ) -> Result<(Setup<'e>, (Vec<Fit>, Counts)), Stop> {
        let key = self.key(data)?;
        let is_ours = |set: &RowSet| set.key == key && set.engine.is(engine);
        let known = lock(&self.sets).iter().find(|set| is_ours(set)).cloned();
        let new = || RowSet {
            engine: engine.clone(),
            key: key.clone(),
            learned: Learned::default(),
            loaded: Loaded::new(engine),
        };
        let mut set = known.unwrap_or_else(new);
        let mut setup = Setup::new(engine, data, &set.learned, options)?;
        set.learned.absorb(&setup.data.plan.learned);
        // Sparse rows cost more to hold as dense ones than to make again.
        let loaded = (!setup.encoding.is_sparse).then(|| set.loaded.load(&setup, key.rows.is_empty()));
        {
            let mut sets = lock(&self.sets);
            sets.retain(|set| !is_ours(set));
            let extra = sets.len().saturating_sub(MOST_SETS - 1);
            sets.splice(..extra, []);
            sets.push(set.clone());
        }
        setup.effects = set.loaded.effects(&setup.data);
        let fits = loaded.map(|loaded| {
            loaded.and_then(|()| counted(set.loaded.fits(&setup).map_err(Stop::Fit), set.loaded.counts.clone()))
        });
        let fits = match fits {
            None => setup.streamed(),
            // The table itself is still there.
            Some(Err(Stop::Fit(error)))
                if data.plan.effects.is_empty()
                    && (matches!(error, Error::HostMemory { .. }) || crate::backend::is_cured_by_cpu(&error)) =>
            {
                lock(&self.sets).clear();
                drop(set);
                setup.streamed()
            }
            Some(fits) => fits,
        }?;
        Ok((setup, fits))
    }
}

/// The same for a formula with effects, which needs its columns at once, on a table that keeps nothing.
pub fn fit_once<'e>(
    engine: &'e Engine,
    data: &Data,
    options: &Options,
) -> Result<(Setup<'e>, (Vec<Fit>, Counts)), Stop> {
    if data.plan.wanted.iter().any(|wanted| data.table.floats(wanted.column).is_some()) {
        return Held::default().fit(engine, data, options);
    }
    let (setup, mut loaded) = (Setup::new(engine, data, &Learned::default(), options)?, Loaded::new(engine));
    loaded.load(&setup, false)?;
    let fits = counted(loaded.fits(&setup).map_err(Stop::Fit), loaded.counts)?;
    Ok((setup, fits))
}
