//! What the effects take from the rows' weights, and the same effects under other weights.

use std::sync::OnceLock;

use rayon::prelude::*;

use super::{Block, Effects, Method, Mirrored, SHARE, inverse};
use crate::Result;
use crate::data::Weights;
use crate::data::memory::untouched;
use crate::device::Region;
use crate::number::{DoubleDouble, Number};

/// [`Effects::numbers`], given each block's entries unless all are 1.
pub fn numbers<'v>(
    blocks: &[Block],
    entries: impl Fn(usize) -> Option<&'v [f64]>,
    weights: Option<&Weights>,
    rows: usize,
) -> Vec<f64> {
    let (total, view) = (blocks.iter().map(|block| block.factor.levels()).sum::<usize>(), weights.map(Weights::view));
    let mut numbers = untouched(2 * total + view.map_or(0, |_| rows));
    let (inverses, rest) = numbers.split_at_mut(total);
    let (masses, by_row) = rest.split_at_mut(total);
    let weight = |row: usize| view.map_or(1.0, |view| view.get(row));
    by_row.par_iter_mut().enumerate().with_min_len(SHARE).for_each(|(row, to)| *to = weight(row));
    let (mut left, by_row) = (&mut masses[..], &*by_row);
    for (block, Block { factor, .. }) in blocks.iter().enumerate() {
        let values = entries(block);
        let square = |row: usize| by_row.get(row).unwrap_or(&1.0) * values.map_or(1.0, |values| values[row].powi(2));
        let masses = left.split_off_mut(..factor.levels()).expect("every block was counted");
        masses.par_iter_mut().enumerate().for_each(|(level, mass)| {
            *mass = match view.is_some() || values.is_some() {
                true => factor.span(level).map(|at| square(factor.row(at)).into()).sum::<DoubleDouble>().hi,
                false => factor.span(level).len() as f64,
            }
        });
    }
    inverses.par_iter_mut().zip(&*masses).with_min_len(SHARE).for_each(|(to, &mass)| *to = inverse(mass));
    numbers
}

impl Effects {
    fn with_numbers(&self, weights: Weights<'static>, numbers: Vec<f64>) -> Self {
        Self {
            rows: self.rows,
            blocks: self.blocks.clone(),
            main_blocks: self.main_blocks,
            codes: self.codes.clone(),
            values: None,
            numbers: Mirrored { values: numbers, copies: self.codes.copies.sibling() },
            has_weights: true,
            weights: Some(weights),
            blur: self.blur,
            catalogue: self.catalogue.clone(),
            asked: self.asked.clone(),
            method: OnceLock::new(),
            reduced: OnceLock::new(),
            cholesky: OnceLock::new(),
        }
    }

    /// Under weights in host memory that have the same zeros. Slopes are made orthogonal anew.
    pub fn reweighted(&self, weights: Weights<'static>) -> Result<Self> {
        let weights = weights.kept_in(self.codes.copies.sibling());
        if self.values.is_some() {
            let listed = (self.catalogue.dropped.clone(), self.catalogue.is_weighted);
            return Self::of_rest(self.asked.clone(), (Some(weights), true), listed, &self.codes.copies);
        }
        let numbers = numbers(&self.blocks, |_| None, Some(&weights), self.rows);
        Ok(self.with_numbers(weights, numbers))
    }

    /// The same for effects with no slopes, whose numbers only the device has, in f64. The host then cannot form S.
    pub fn reweighted_on_device(&self, weights: Weights<'static>, numbers: Region) -> Self {
        let effects = Self {
            method: Method::Implicit.into(),
            reduced: None.into(),
            cholesky: None.into(),
            ..self.with_numbers(weights, Vec::new())
        };
        effects.numbers.copies.put(&[Number::F64 as u64], numbers);
        effects
    }
}
