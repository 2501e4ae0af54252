//! Newey-West as a gram. Two scores l rows apart share L + 1 − l of the windows of L + 1
//! rows, so Bartlett's weights come from the gram of the windows' sums, over L + 1.

use std::collections::VecDeque;

use crate::matrix::Design;
use crate::moments::Wide;
use crate::{Error, Result};

pub struct Windows {
    length: usize,
    /// The scores in the window, oldest first.
    held: VecDeque<f64>,
    /// In two f64, so that what has left the window leaves no trace.
    sum: Vec<Wide>,
}

impl Windows {
    pub fn new(lags: u64, rows: u64, slots: usize) -> Result<Self> {
        if lags >= rows {
            return Err(Error::TooManyLags { lags, rows });
        }
        Ok(Self { length: lags as usize + 1, held: VecDeque::new(), sum: vec![Wide::ZERO; slots] })
    }

    fn drop_oldest(&mut self) {
        let oldest = self.held.drain(..self.sum.len());
        self.sum.iter_mut().zip(oldest).for_each(|(sum, value)| *sum = *sum - value.into());
    }

    /// The sums of the windows that end at these rows, and what their gram counts for.
    pub fn advance(&mut self, design: &Design, scores: &[f64]) -> (Vec<f64>, f64) {
        let slots = self.sum.len();
        let mut sums = Vec::with_capacity(scores.len());
        for score in design.used_rows().map(|row| &scores[row * slots..][..slots]) {
            if self.held.len() == self.length * slots {
                self.drop_oldest();
            }
            self.held.extend(score);
            self.sum.iter_mut().zip(score).for_each(|(sum, &value)| *sum = *sum + value.into());
            sums.extend(self.sum.iter().map(|sum| sum.hi));
        }
        (sums, 1.0 / self.length as f64)
    }

    /// The same for the windows that reach past the last row.
    pub fn finish(mut self) -> (Vec<f64>, f64) {
        let mut sums = Vec::new();
        while self.held.len() > self.sum.len() {
            self.drop_oldest();
            sums.extend(self.sum.iter().map(|sum| sum.hi));
        }
        (sums, 1.0 / self.length as f64)
    }
}
