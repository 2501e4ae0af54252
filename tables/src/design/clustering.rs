//! Gives each label in a column of clusters, groups or effects a number. So too each combination of labels.
//!
//! The number depends on the labels alone, and so not on which batch or thread met them first.

use std::hash::{BuildHasher, Hash};
use std::sync::{Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;
use foldhash::quality::FixedState;

use super::rows::Columns;
use crate::error::{Error, Result};
use crate::formula::Inputs;
use crate::table::Labels;

/// Numbers from here on are hashes. Below it a plain whole number stands for itself, and two such lie side by side,
/// which spares the tables the commonest labels.
const HASHED: u64 = 1 << 63;
const HALF: u32 = 31;
const MOST_TYPED: usize = 1 << 14;

pub struct Clustering {
    pub columns: Vec<String>,
    known: Mutex<Known>,
}

/// What the hashes stand for.
#[derive(Default)]
struct Known {
    names: HashMap<u64, Box<str>>,
    /// The number of a combination so far, and of the next column's label.
    pairs: HashMap<u64, (u64, u64)>,
}

fn hashed(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value) | HASHED
}

fn of_name(name: &str) -> u64 {
    Labels::whole(name.as_bytes()).map_or_else(|| hashed(name), u64::from)
}

fn of_pair(front: u64, last: u64) -> u64 {
    if (front | last) >> HALF == 0 { front << HALF | last } else { hashed((front, last)) }
}

impl Clustering {
    pub(super) fn new(columns: &[String]) -> Self {
        Self { columns: columns.to_vec(), known: Mutex::default() }
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// From each column's label.
    pub fn number(labels: &[String]) -> u64 {
        labels.iter().map(|name| of_name(name)).reduce(of_pair).unwrap_or(HASHED)
    }

    /// Each column's label, for a number that has been given out.
    pub fn labels(&self, number: u64) -> Vec<String> {
        let (known, mut numbers) = (self.known(), vec![number]);
        while numbers.len() < self.columns.len() {
            let both = numbers[0];
            let (front, last) = known.pairs.get(&both).copied().unwrap_or((both >> HALF, both % (1 << HALF)));
            numbers.splice(..1, [front, last]);
        }
        numbers
            .iter()
            .map(|number| known.names.get(number).map_or_else(|| number.to_string(), ToString::to_string))
            .collect()
    }

    /// For labels of one column that are probably the same. Very many are identifiers that nobody typed, and are not compared.
    pub fn warning(&self) -> Option<String> {
        let known = self.known();
        let is_typed = self.columns.len() == 1 && known.names.len() <= MOST_TYPED;
        let mut names: Vec<&str> = is_typed.then(|| known.names.values().map(|name| &**name).collect())?;
        names.sort_unstable();
        super::levels::alike(&self.columns[0], names.into_iter())
    }

    /// For those of these rows that lack no label.
    pub(super) fn numbers(&self, inputs: &Columns, rows: impl Iterator<Item = usize>) -> Result<Vec<u64>> {
        let columns = self.columns.iter().map(|column| inputs.labels(column));
        let columns: Vec<(&Labels, Vec<u64>)> =
            columns.map(|labels| (labels, labels.names.iter().map(|name| of_name(name)).collect())).collect();
        let mut pairs = Vec::new();
        let of_row = |row: usize| {
            let mut each = columns.iter().map(|(labels, numbers)| match labels.codes[row] {
                Labels::MISSING => None,
                code => Some(code.checked_sub(Labels::WHOLE).map_or_else(|| numbers[code as usize], u64::from)),
            });
            let first = each.next()??;
            each.try_fold(first, |front, last| {
                let found = (of_pair(front, last?), (front, last?));
                pairs.extend((found.0 >= HASHED && pairs.last() != Some(&found)).then_some(found));
                Some(found.0)
            })
        };
        let numbers = rows.filter_map(of_row).collect();

        let known = &mut *self.known();
        let mut names = columns
            .iter()
            .flat_map(|(labels, numbers)| numbers.iter().zip(&labels.names))
            .filter(|name| *name.0 >= HASHED);
        let are_distinct = names
            .all(|(&number, name)| **known.names.entry(number).or_insert_with(|| name.as_str().into()) == **name)
            && pairs.into_iter().all(|(number, pair)| *known.pairs.entry(number).or_insert(pair) == pair);
        let problem = || format!("two labels of {} have the same hash: number them instead", self.columns.join(", "));
        if are_distinct { Ok(numbers) } else { Err(Error::Reading(problem())) }
    }
}
