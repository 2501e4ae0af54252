//! Gives each label in a column of clusters or groups a number, the same in every batch and every pass. So too each combination of labels.

use std::sync::{Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;

use super::rows::Columns;
use crate::formula::Inputs;
use crate::table::Labels;

/// Numbers from here on stand for names. A plain whole number stands for itself, which spares the table the commonest labels.
const NAMED: u64 = 1 << 32;

pub struct Clustering {
    pub columns: Vec<String>,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    names: HashMap<Box<str>, u64>,
    /// The number of a combination so far, and of the next column's label.
    pairs: HashMap<(u64, u64), u64>,
}

impl Clustering {
    pub(super) fn new(columns: &[String]) -> Self {
        Self { columns: columns.to_vec(), known: Mutex::default() }
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Each column's label for each number so far.
    pub fn names(&self) -> impl Fn(u64) -> Vec<String> + use<> {
        let (known, count) = (self.known(), self.columns.len());
        let names: HashMap<u64, Box<str>> = known.names.iter().map(|(name, &number)| (number, name.clone())).collect();
        let pairs: HashMap<u64, (u64, u64)> = known.pairs.iter().map(|(&pair, &number)| (number, pair)).collect();
        move |number| {
            let mut numbers = vec![number];
            while numbers.len() < count {
                let (front, last) = pairs[&numbers[0]];
                numbers.splice(..1, [front, last]);
            }
            numbers
                .iter()
                .map(|number| names.get(number).map_or_else(|| number.to_string(), ToString::to_string))
                .collect()
        }
    }

    /// For those of these rows that lack no label.
    pub(super) fn numbers(&self, inputs: &Columns, rows: impl Iterator<Item = usize>) -> Vec<u64> {
        let Known { names, pairs } = &mut *self.known();
        let mut of_name = |name: &String| {
            let next = NAMED + names.len() as u64;
            let known = Labels::whole(name.as_bytes()).map(u64::from).or_else(|| names.get(name.as_str()).copied());
            known.unwrap_or_else(|| *names.entry(name.as_str().into()).or_insert(next))
        };
        let columns = self.columns.iter().map(|column| inputs.labels(column));
        let columns: Vec<(&[u32], Vec<u64>)> =
            columns.map(|labels| (&*labels.codes, labels.names.iter().map(&mut of_name).collect())).collect();
        let of_row = |row: usize| {
            let mut each = columns.iter().map(|(codes, numbers)| match codes[row] {
                Labels::MISSING => None,
                code => Some(code.checked_sub(Labels::WHOLE).map_or_else(|| numbers[code as usize], u64::from)),
            });
            let first = each.next()??;
            each.try_fold(first, |front, last| {
                let next = pairs.len() as u64;
                Some(*pairs.entry((front, last?)).or_insert(next))
            })
        };
        rows.filter_map(of_row).collect()
    }
}
