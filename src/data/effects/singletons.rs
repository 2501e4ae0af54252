//! Levels whose rows are fitted exactly, and so say nothing of the terms: those of one row, and for a family those whose
//! responses all lie at one end of its range. Dropping one can leave another so. For counts, also the zeros that two
//! effects together separate.

use std::sync::Arc;

use rayon::prelude::*;

use super::Asked;
use super::links::separated;
use crate::data::{Factor, Weights};
use crate::device::Copies;
use crate::number::Family;
use crate::{Error, Result};

/// Whether a row's response is above the lower end of its range, and whether it is below the upper one.
pub type Inside = [bool; 2];

#[derive(Clone, Default)]
pub struct Dropped {
    pub singletons: u64,
    /// The other rows, and by effect the levels that they were dropped for.
    pub separated: u64,
    pub levels: Vec<u64>,
    /// Two effects, and the rows that they separate together.
    pub between: Vec<([usize; 2], Vec<u64>)>,
}

/// A level's rows that are left, and those of them that are inside each end.
type Counts = [u32; 3];

fn is_void([rows, above, below]: Counts) -> bool {
    rows == 1 || (rows > 0 && above.min(below) == 0)
}

struct Search<'s> {
    factors: &'s [&'s Factor],
    inside: Option<&'s [Inside]>,
    /// By effect and level.
    left: Vec<Vec<Counts>>,
    waiting: Vec<(usize, usize)>,
    is_gone: Vec<bool>,
    gone: Vec<usize>,
}

fn of_row(inside: Option<&[Inside]>, row: usize) -> Counts {
    inside.map_or([1; 3], |inside| [1, inside[row][0].into(), inside[row][1].into()])
}

impl Search<'_> {
    fn remove(&mut self, row: usize) {
        if std::mem::replace(&mut self.is_gone[row], true) {
            return;
        }
        self.gone.push(row);
        for (effect, (factor, left)) in self.factors.iter().zip(&mut self.left).enumerate() {
            let level = factor.codes()[row] as usize;
            let (before, own) = (left[level], of_row(self.inside, row));
            left[level] = [0, 1, 2].map(|at| before[at] - own[at]);
            self.waiting.extend((is_void(left[level]) && !is_void(before)).then_some((effect, level)));
        }
    }

    fn remove_void_levels(&mut self, dropped: &mut Dropped) {
        while let Some((effect, level)) = self.waiting.pop() {
            match self.left[effect][level][0] {
                0 => continue,
                1 => dropped.singletons += 1,
                rows => {
                    dropped.separated += u64::from(rows);
                    dropped.levels[effect] += 1;
                }
            }
            let factor = self.factors[effect];
            factor.span(level).for_each(|at| self.remove(factor.row(at)));
        }
    }
}

fn find(factors: &[&Factor], rows: usize, ends: Option<(&[Inside], Family)>) -> (Vec<usize>, Dropped) {
    let (inside, mut dropped) =
        (ends.map(|ends| ends.0), Dropped { levels: vec![0; factors.len()], ..Dropped::default() });
    let of_level = |factor: &Factor, level: usize| -> Counts {
        let each = factor.span(level).map(|at| of_row(inside, factor.row(at)));
        match inside {
            None => [factor.span(level).len() as u32; 3],
            Some(_) => each.fold([0; 3], |sum, more| [0, 1, 2].map(|at| sum[at] + more[at])),
        }
    };
    let levels = |factor: &Factor| (0..factor.levels()).into_par_iter();
    if inside.is_none() && !factors.iter().any(|factor| levels(factor).any(|level| is_void(of_level(factor, level)))) {
        return (Vec::new(), dropped);
    }
    let left: Vec<Vec<Counts>> =
        factors.iter().map(|factor| levels(factor).map(|level| of_level(factor, level)).collect()).collect();
    let all = left.iter().enumerate().flat_map(|(effect, left)| (0..left.len()).map(move |level| (effect, level)));
    let waiting = all.filter(|&(effect, level)| is_void(left[effect][level])).collect();
    let mut search = Search { factors, inside, left, waiting, is_gone: vec![false; rows], gone: Vec::new() };
    search.remove_void_levels(&mut dropped);
    if let Some((inside, Family::Poisson)) = ends {
        let pairs: Vec<[usize; 2]> = (0..factors.len()).flat_map(|b| (0..b).map(move |a| [a, b])).collect();
        let is_positive = |row: usize| (!search.is_gone[row]).then(|| inside[row][0]);
        let found: Vec<Vec<usize>> =
            pairs.par_iter().map(|pair| separated(pair.map(|at| factors[at]), is_positive)).collect();
        for (pair, mut rows) in pairs.into_iter().zip(found) {
            rows.retain(|&row| !search.is_gone[row]);
            rows.iter().for_each(|&row| search.remove(row));
            dropped
                .between
                .extend((!rows.is_empty()).then(|| (pair, rows.into_iter().map(|row| row as u64).collect())));
        }
        search.remove_void_levels(&mut dropped);
    }
    (search.gone, dropped)
}

/// Takes them out of the effects' factors. Returns the weights with zeros for them.
pub fn drop_all(
    effects: &mut [Asked],
    given: Option<Weights<'static>>,
    ends: Option<(&[Inside], Family)>,
    copies: &Copies,
) -> Result<(Option<Weights<'static>>, Dropped)> {
    let rows = effects[0].labels.len();
    let before = given.as_ref().map_or(rows as u64, |weights| weights.positive);
    if before == 0 {
        return Err(Error::NoRows { zero_weights: rows as u64 });
    }
    let (gone, dropped) = find(&effects.iter().map(|effect| &*effect.factor).collect::<Vec<_>>(), rows, ends);
    if gone.is_empty() {
        return Ok((given, dropped));
    }
    if gone.len() as u64 == before {
        let names = effects.iter().zip(&dropped.levels).filter(|(_, levels)| **levels > 0);
        let reason = format!("all {before} rows are singletons, alone in some level, so none is left to fit");
        return Err(match names.map(|(effect, _)| &*effect.name).collect::<Vec<_>>().join(" and ") {
            names if names.is_empty() => Error::Effects { reason },
            names => Error::Separated { by: format!("the levels of {names}") },
        });
    }
    effects.iter_mut().for_each(|effect| effect.factor = Arc::new(effect.factor.without(&gone)));
    Ok((Some(Weights::without(given.as_ref(), rows, gone.into_iter())?.kept_in(copies.sibling())), dropped))
}
