//! Rows of scores or of their sums, by slot, as dense or as sparse as X. y's slot holds the score of the ones.

use std::ops::Range;

use super::{X, Y};
use crate::Result;
use crate::data::{Builder, Design, Matrix};
use crate::number::Number;

#[derive(Clone)]
pub struct Scores {
    pub slots: usize,
    values: Vec<f64>,
    /// If they are sparse: where each row ends, and the slot of each value.
    pattern: Option<(Vec<usize>, Vec<u32>)>,
}

impl Scores {
    /// With no rows yet.
    pub fn new(slots: usize, sparse: bool) -> Self {
        Self { slots, values: Vec::new(), pattern: sparse.then(Default::default) }
    }

    /// Dense rows, one after another.
    pub fn dense(slots: usize, values: Vec<f64>) -> Self {
        Self { slots, values, pattern: None }
    }

    pub fn zeros(slots: usize, sparse: bool, rows: usize) -> Self {
        match sparse {
            true => {
                Self { slots, values: vec![0.0; rows], pattern: Some(((1..=rows).collect(), vec![Y as u32; rows])) }
            }
            false => Self::dense(slots, vec![0.0; rows * slots]),
        }
    }

    pub fn times(mut self, factor: f64) -> Self {
        self.values.iter_mut().for_each(|value| *value *= factor);
        self
    }

    pub fn is_sparse(&self) -> bool {
        self.pattern.is_some()
    }

    pub fn rows(&self) -> usize {
        self.pattern.as_ref().map_or(self.values.len() / self.slots, |(ends, _)| ends.len())
    }

    fn span(&self, row: usize) -> Range<usize> {
        match &self.pattern {
            Some((ends, _)) => row.checked_sub(1).map_or(0, |before| ends[before])..ends[row],
            None => row * self.slots..(row + 1) * self.slots,
        }
    }

    /// The row's stored values, which if it is dense are all of them.
    pub fn values(&self, row: usize) -> &[f64] {
        &self.values[self.span(row)]
    }

    /// The same with their slots, in order.
    pub fn entries(&self, row: usize) -> impl ExactSizeIterator<Item = (u32, f64)> {
        let slots = self.pattern.as_ref().map(|(_, slots)| &slots[self.span(row)]);
        self.values(row).iter().enumerate().map(move |(at, &value)| (slots.map_or(at as u32, |slots| slots[at]), value))
    }

    pub fn push_dense(&mut self, values: impl IntoIterator<Item = f64>) {
        self.values.extend(values);
    }

    /// The slots must rise.
    pub fn push_sparse(&mut self, entries: impl IntoIterator<Item = (u32, f64)>) {
        let (ends, slots) = self.pattern.as_mut().expect("they are sparse");
        for (slot, value) in entries {
            slots.push(slot);
            self.values.push(value);
        }
        ends.push(slots.len());
    }

    /// As the X and the y of a gram.
    pub fn design(&self) -> Result<Design<'_>> {
        let (rows, slots) = (self.rows(), self.slots);
        if !self.is_sparse() {
            let part = |first: usize, columns: usize| Matrix::strided(&self.values, (rows, columns), (slots, 1), first);
            return Design::new(&part(X, slots - X)?, &part(Y, 1)?, false);
        }
        let mut x = Builder::default();
        // Each row starts with the ones.
        (0..rows).for_each(|row| x.push_line(self.entries(row).skip(1).map(|(slot, value)| (slot - X as u32, value))));
        let y: Vec<f64> = (0..rows).map(|row| self.values(row)[0]).collect();
        Design::new(&x.into_rows(slots - X, Number::F64), &Matrix::vector(y), false)
    }
}

/// Sums of scores that are still being added to.
#[derive(Clone, Default)]
pub struct OpenSums {
    dense: Vec<f64>,
    /// Each is its scores' entries, which are sorted and summed whenever they fill their room.
    sparse: Vec<Vec<(u32, f64)>>,
    opened: usize,
    free: Vec<usize>,
}

impl OpenSums {
    /// The place of a new sum of zero.
    pub fn open(&mut self, like: &Scores) -> usize {
        self.free.pop().unwrap_or_else(|| {
            self.opened += 1;
            match like.is_sparse() {
                true => self.sparse.push(Vec::new()),
                false => self.dense.resize(self.opened * like.slots, 0.0),
            }
            self.opened - 1
        })
    }

    pub fn add(&mut self, place: usize, scores: &Scores, row: usize) {
        let Some(sum) = self.sparse.get_mut(place) else {
            let sum = &mut self.dense[place * scores.slots..];
            return sum.iter_mut().zip(scores.values(row)).for_each(|(sum, value)| *sum += value);
        };
        let more = scores.entries(row);
        if sum.len() + more.len() > sum.capacity() {
            Builder::sort(sum);
            sum.reserve_exact(sum.len().max(more.len()));
        }
        sum.extend(more);
    }

    /// Appends the sum to `out`, and frees its place.
    pub fn close(&mut self, place: usize, out: &mut Scores) {
        match self.sparse.get_mut(place) {
            Some(sum) => {
                Builder::sort(sum);
                out.push_sparse(sum.drain(..));
            }
            None => out.push_dense(self.dense[place * out.slots..][..out.slots].iter_mut().map(std::mem::take)),
        }
        self.free.push(place);
    }
}
