//! Gives each label in a column of clusters or groups a number, the same in every batch and every pass.

use std::sync::{Mutex, PoisonError};

use foldhash::HashMap;

use crate::table::Labels;

pub struct Clustering {
    pub column: String,
    known: Mutex<HashMap<Box<str>, u64>>,
}

impl Clustering {
    pub fn new(column: impl Into<String>) -> Self {
        Self { column: column.into(), known: Mutex::default() }
    }

    /// The label for each number so far.
    pub fn names(&self) -> impl Fn(u64) -> String + use<> {
        let known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        let names: HashMap<u64, Box<str>> = known.iter().map(|(name, &number)| (number, name.clone())).collect();
        move |number| names.get(&number).map_or_else(|| number.to_string(), ToString::to_string)
    }

    /// For those of these rows in which it is not missing.
    pub fn numbers(&self, labels: &Labels, rows: impl Iterator<Item = usize>) -> Vec<u64> {
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        let number = |name: &String| {
            // A plain whole number stands for itself, which spares the table the commonest labels.
            if let Some(whole) = Labels::whole(name.as_bytes()) {
                return whole.into();
            }
            let next = (1 << 32) + known.len() as u64;
            known.get(name.as_str()).copied().unwrap_or_else(|| *known.entry(name.as_str().into()).or_insert(next))
        };
        let numbers: Vec<u64> = labels.names.iter().map(number).collect();
        rows.map(|row| labels.codes[row])
            .filter(|&code| code != Labels::MISSING)
            .map(|code| code.checked_sub(Labels::WHOLE).map_or_else(|| numbers[code as usize], u64::from))
            .collect()
    }
}
