//! Newey-West as a gram. Two scores l rows apart share L + 1 − l of the windows of L + 1
//! rows, so Bartlett's weights come from the gram of the windows' sums, over L + 1.
//!
//! The back end sums the windows within a piece of the rows. These are the others.

use std::collections::{BTreeMap, VecDeque};

use crate::moments::Scores;
use crate::number::DoubleDouble;
use crate::{Error, Result};

#[derive(Clone)]
pub struct Windows {
    pub length: usize,
    /// The scores in the window, oldest first: their entries, and how many each has.
    held: VecDeque<(u32, f64)>,
    sizes: VecDeque<usize>,
    /// In two f64, so that what has left the window leaves no trace.
    sum: Vec<DoubleDouble>,
    /// If the scores are sparse, how many in the window have each slot.
    present: Option<BTreeMap<u32, usize>>,
}

impl Windows {
    pub fn new(lags: u64, rows: u64, slots: usize, sparse: bool) -> Result<Self> {
        if lags >= rows {
            return Err(Error::TooManyLags { lags, rows });
        }
        let (held, sizes, present) = (VecDeque::new(), VecDeque::new(), sparse.then(BTreeMap::new));
        Ok(Self { length: lags as usize + 1, held, sizes, sum: vec![DoubleDouble::ZERO; slots], present })
    }

    fn drop_oldest(&mut self) {
        for (slot, value) in self.held.drain(..self.sizes.pop_front().unwrap_or(0)) {
            self.sum[slot as usize] = self.sum[slot as usize] - value.into();
            if let Some(present) = &mut self.present
                && *present.entry(slot).and_modify(|count| *count -= 1).or_default() == 0
            {
                present.remove(&slot);
            }
        }
    }

    fn write(&self, sums: &mut Scores) {
        match &self.present {
            Some(present) => sums.push_sparse(present.keys().map(|&slot| (slot, self.sum[slot as usize].hi))),
            None => sums.push_dense(self.sum.iter().map(|sum| sum.hi)),
        }
    }

    /// Forgets the scores so far, and holds those of a window that has been summed elsewhere.
    pub fn restart(&mut self, scores: &Scores) {
        (self.held, self.sizes) = Default::default();
        self.sum.fill(DoubleDouble::ZERO);
        self.present.iter_mut().for_each(BTreeMap::clear);
        self.advance(scores);
    }

    /// The sums of the windows that end at these scores.
    pub fn advance(&mut self, scores: &Scores) -> Scores {
        let mut sums = Scores::new(scores.slots, scores.is_sparse());
        for row in 0..scores.rows() {
            if self.sizes.len() == self.length {
                self.drop_oldest();
            }
            self.sizes.push_back(scores.values(row).len());
            self.held.extend(scores.entries(row));
            for (slot, value) in scores.entries(row) {
                self.sum[slot as usize] = self.sum[slot as usize] + value.into();
                self.present.iter_mut().for_each(|present| *present.entry(slot).or_default() += 1);
            }
            self.write(&mut sums);
        }
        sums
    }

    /// The same for the windows that reach past the last row.
    pub fn finish(mut self) -> Scores {
        let mut sums = Scores::new(self.sum.len(), self.present.is_some());
        while self.sizes.len() > 1 {
            self.drop_oldest();
            self.write(&mut sums);
        }
        sums
    }
}
