//! Rows that are alone in a level. They are fitted exactly and say nothing of the terms, and dropping one can leave another alone.

use std::sync::Arc;

use rayon::prelude::*;

use super::Asked;
use crate::data::memory::untouched;
use crate::data::{Factor, Matrix, Weights};
use crate::device::Copies;
use crate::{Error, Result};

fn find(factors: &[&Factor], rows: usize) -> Vec<usize> {
    let alone = |factor: &&Factor| -> Vec<usize> {
        let levels = (0..factor.levels()).into_par_iter().with_min_len(1 << 14);
        levels
            .filter(|&level| factor.span(level).len() == 1)
            .map(|level| factor.row(factor.span(level).start))
            .collect()
    };
    let mut waiting: Vec<usize> = factors.iter().flat_map(alone).collect();
    if waiting.is_empty() {
        return waiting;
    }
    let sizes = |factor: &&Factor| (0..factor.levels()).map(|level| factor.span(level).len() as u32).collect();
    let (mut left, mut is_gone): (Vec<Vec<u32>>, _) = (factors.iter().map(sizes).collect(), vec![false; rows]);
    let mut gone = Vec::new();
    while let Some(row) = waiting.pop() {
        if std::mem::replace(&mut is_gone[row], true) {
            continue;
        }
        gone.push(row);
        for (factor, left) in factors.iter().zip(&mut left) {
            let level = factor.codes()[row] as usize;
            left[level] -= 1;
            if left[level] == 1 {
                waiting.extend(factor.span(level).map(|at| factor.row(at)).find(|&row| !is_gone[row]));
            }
        }
    }
    gone
}

/// Takes them out of the effects' factors. Returns the weights with zeros for them, and their number.
pub fn drop_all(
    effects: &mut [Asked],
    given: Option<Weights<'static>>,
    copies: &Copies,
) -> Result<(Option<Weights<'static>>, u64)> {
    let rows = effects[0].labels.len();
    let before = given.as_ref().map_or(rows as u64, |weights| weights.positive);
    if before == 0 {
        return Err(Error::NoRows { zero_weights: rows as u64 });
    }
    let gone = find(&effects.iter().map(|effect| &*effect.factor).collect::<Vec<_>>(), rows);
    if gone.is_empty() {
        return Ok((given, 0));
    }
    if gone.len() as u64 == before {
        let reason = format!("all {before} rows are singletons, alone in some level, so none is left to fit");
        return Err(Error::Effects { reason });
    }
    let (view, mut weights) = (given.as_ref().map(Weights::view), untouched(rows));
    let each = weights.par_iter_mut().enumerate().with_min_len(1 << 14);
    each.for_each(|(row, weight)| *weight = view.map_or(1.0, |view| view.unscaled(row)));
    gone.iter().for_each(|&row| weights[row] = 0.0);
    effects.iter_mut().for_each(|effect| effect.factor = Arc::new(effect.factor.without(&gone)));
    Ok((Some(Weights::new(&Matrix::vector(weights), 0)?.kept_in(copies.sibling())), gone.len() as u64))
}
