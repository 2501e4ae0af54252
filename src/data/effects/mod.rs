//! Absorbed effects: a matrix D with a block of columns for each effect and each of its slopes, and one entry in a row of each.
//!
//! The effect with the most unknowns is the main one. Its blocks are orthogonal, so it is taken out exactly.
//! docs/effects.md has the method.

mod catalogue;
mod cholesky;
mod links;
mod reduced;
mod reweighted;
mod singletons;
mod slopes;

pub use catalogue::{Catalogue, Effect};
pub use cholesky::Cholesky;
pub use reduced::Reduced;
pub use singletons::Inside;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use super::factor::built;
use super::memory::untouched;
use super::{Factor, NO_LEVEL, Weights};
use crate::device::Copies;
use crate::number::{Family, Number};
use crate::{Error, Result};
use singletons::Dropped;
use slopes::Slopes;

/// Rows that one task writes.
const SHARE: usize = 1 << 14;

/// Values that the host holds, and that a device keeps once it has been sent them.
pub struct Mirrored<T> {
    pub values: Vec<T>,
    pub copies: Copies,
}

/// One effect as it was asked for.
#[derive(Clone)]
pub struct Asked {
    pub name: String,
    pub labels: Arc<Cow<'static, [u64]>>,
    /// Without the rows of no weight.
    pub factor: Arc<Factor>,
    pub slopes: Vec<(String, Vec<f64>, Number)>,
}

#[derive(Clone)]
pub struct Block {
    pub factor: Arc<Factor>,
    /// Its first unknown, among those of its part.
    pub first: usize,
}

/// The unknowns are in two tables.
#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Main,
    Others,
}

/// How the equations of the other effects are solved, once the main one is eliminated.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    /// Conjugate gradients, with two passes over the rows for each product.
    Implicit,
    /// The same on the [`Reduced`] matrix.
    Formed,
    /// Its [`Cholesky`] factor.
    Factored,
}

/// What a pass takes for each row, from tables that have a value for each column.
#[derive(Clone, Copy)]
pub enum Terms<T> {
    /// The table's own row.
    Rows(T),
    /// The row of D times the main unknowns and the others, as far as they are given.
    Lookup { main: Option<T>, others: Option<T> },
}

impl<T> Terms<T> {
    pub fn map<U>(self, each: impl Fn(T) -> U) -> Terms<U> {
        match self {
            Self::Rows(table) => Terms::Rows(each(table)),
            Self::Lookup { main, others } => Terms::Lookup { main: main.map(&each), others: others.map(&each) },
        }
    }
}

/// So many rows, and where their weights start among some numbers, unless all are 1.
#[derive(Clone, Copy)]
pub struct Weighting<'a> {
    pub rows: usize,
    pub numbers: &'a Mirrored<f64>,
    pub first: Option<usize>,
}

/// A weighted sum over each level of a factor, times a number for that level.
#[derive(Clone, Copy)]
pub struct Summation<'a> {
    pub factor: &'a Factor,
    pub numbers: &'a Mirrored<f64>,
    /// Where the levels' numbers start among those, and the weights unless all are 1.
    pub scales: usize,
    pub weights: Option<usize>,
    /// Whether the weights go with the factor's positions, as a sparse matrix's entries do, and not with the rows.
    pub by_position: bool,
    /// The block whose values also multiply the terms.
    pub block: Option<usize>,
    /// The row of the target for the first level.
    pub first: usize,
}

pub struct Effects {
    pub rows: usize,
    /// The main effect's come first.
    pub blocks: Vec<Block>,
    pub main_blocks: usize,
    /// By row and then by block: the unknown, or [`NO_LEVEL`] in a row that is not used.
    pub codes: Arc<Mirrored<u32>>,
    /// The same for D's entries, unless all are 1.
    pub values: Option<Mirrored<f64>>,
    /// The inverse of DᵀWD's diagonal, that diagonal, and then the scaled weights if there are any.
    numbers: Mirrored<f64>,
    has_weights: bool,
    /// With zeros for the singletons.
    pub weights: Option<Weights<'static>>,
    /// How many times larger than rounding the errors of the entries may be.
    pub blur: f64,
    pub catalogue: Arc<Catalogue>,
    /// In the order that they were asked for.
    pub asked: Arc<[Asked]>,
    pub method: OnceLock<Method>,
    reduced: OnceLock<Option<Reduced>>,
    cholesky: OnceLock<Option<Cholesky>>,
}

/// By row and then by column.
fn interleaved<T: Copy + Default + Send>(rows: usize, width: usize, each: impl Fn(usize, usize) -> T + Sync) -> Vec<T> {
    let mut all = untouched(rows * width);
    all.par_chunks_mut(SHARE * width).enumerate().for_each(|(share, all)| {
        for column in 0..width {
            (share * SHARE..).zip(all.chunks_exact_mut(width)).for_each(|(row, line)| line[column] = each(row, column));
        }
    });
    all
}

/// Zero for an unknown that no row depends on.
fn inverse(mass: f64) -> f64 {
    if mass.is_normal() { 1.0 / mass } else { 0.0 }
}

impl Effects {
    /// `copies` stands for the device that is to keep what it is sent.
    pub fn new(
        mut asked: Vec<Asked>,
        given: Option<Weights<'static>>,
        ends: Option<(&[Inside], Family)>,
        copies: &Copies,
    ) -> Result<Self> {
        let is_weighted = given.is_some();
        let (weights, dropped) = singletons::drop_all(&mut asked, given, ends, copies)?;
        Self::of_rest(asked.into(), (weights, is_weighted), (dropped, is_weighted), copies)
    }

    /// Once every row that is to be dropped has been. Without `has_weights`, each is 1 or 0.
    fn of_rest(
        asked: Arc<[Asked]>,
        (weights, has_weights): (Option<Weights<'static>>, bool),
        listed: (Dropped, bool),
        copies: &Copies,
    ) -> Result<Self> {
        let rows = asked[0].labels.len();
        let view = weights.as_ref().map(Weights::view);
        let weight = |row: usize| view.map_or(1.0, |view| view.get(row));
        let slopes: Vec<Slopes> = asked.iter().map(|effect| Slopes::new(effect, &weight)).collect();

        let size = |effect: usize| asked[effect].factor.levels() * (1 + asked[effect].slopes.len());
        let main = (0..asked.len()).rev().max_by_key(|&effect| size(effect)).expect("there is an effect");
        let total: usize = (0..asked.len()).map(size).sum();
        if total >= NO_LEVEL as usize {
            return Err(Error::Effects { reason: format!("they have {total} unknowns, and the limit is {NO_LEVEL}") });
        }
        let (mut blocks, mut entries, mut firsts, mut next) = (Vec::new(), Vec::new(), vec![0; asked.len()], 0);
        for effect in [main].into_iter().chain((0..asked.len()).filter(|&effect| effect != main)) {
            let factor = &asked[effect].factor;
            firsts[effect] = next;
            for values in [None].into_iter().chain(slopes[effect].values.iter().map(Some)) {
                blocks
                    .push(Block { factor: factor.clone(), first: next - if effect == main { 0 } else { size(main) } });
                entries.push(values);
                next += factor.levels();
            }
        }

        let own: Vec<(&[u32], u32)> = blocks.iter().map(|block| (block.factor.codes(), block.first as u32)).collect();
        let codes = interleaved(rows, blocks.len(), |row, block| own[block].0[row].saturating_add(own[block].1));
        let value = |row: usize, block: usize| entries[block].map_or(1.0, |values: &Vec<f64>| values[row]);
        let values = (blocks.len() > asked.len()).then(|| interleaved(rows, blocks.len(), value));

        let values_of = |block: usize| entries[block].map(Vec::as_slice);
        let numbers = reweighted::numbers(&blocks, values_of, weights.as_ref().filter(|_| has_weights), rows);

        Ok(Self {
            rows,
            main_blocks: 1 + asked[main].slopes.len(),
            codes: Arc::new(Mirrored { values: codes, copies: copies.sibling() }),
            values: values.map(|values| Mirrored { values, copies: copies.sibling() }),
            numbers: Mirrored { values: numbers, copies: copies.sibling() },
            has_weights,
            weights,
            blur: slopes.iter().map(|slopes| slopes.blur).fold(0.0, f64::max),
            catalogue: Catalogue::new(&asked, slopes, &firsts, listed).into(),
            asked,
            blocks,
            method: OnceLock::new(),
            reduced: OnceLock::new(),
            cholesky: OnceLock::new(),
        })
    }

    pub fn blocks_of(&self, part: Part) -> Range<usize> {
        if part == Part::Main { 0..self.main_blocks } else { self.main_blocks..self.blocks.len() }
    }

    /// The blocks that a lookup takes.
    pub fn blocks_in<T>(&self, terms: &Terms<T>) -> Range<usize> {
        let Terms::Lookup { main, others } = terms else { return 0..0 };
        let end = if others.is_some() { self.blocks.len() } else { self.main_blocks };
        if main.is_some() { 0..end } else { self.main_blocks..end }
    }

    pub fn unknowns(&self, part: Part) -> usize {
        self.blocks[self.blocks_of(part)].iter().map(|block| block.factor.levels()).sum()
    }

    pub fn total(&self) -> usize {
        self.unknowns(Part::Main) + self.unknowns(Part::Others)
    }

    fn start(&self, part: Part) -> usize {
        if part == Part::Main { 0 } else { self.unknowns(Part::Main) }
    }

    pub fn of_rows(&self) -> Weighting<'_> {
        let first = self.has_weights.then(|| 2 * self.total());
        Weighting { rows: self.rows, numbers: &self.numbers, first }
    }

    /// By DᵀWD's diagonal.
    pub fn of_unknowns(&self, part: Part) -> Weighting<'_> {
        Weighting { rows: self.unknowns(part), numbers: &self.numbers, first: Some(self.total() + self.start(part)) }
    }

    fn masses(&self, part: Part) -> &[f64] {
        &self.numbers.values[self.total() + self.start(part)..][..self.unknowns(part)]
    }

    /// Whether that diagonal and its inverse are far within the range of f32.
    pub fn suits_f32(&self) -> bool {
        [Part::Main, Part::Others].into_iter().flat_map(|part| self.masses(part)).all(|&mass| mass > 1e-15)
            || self.weights.as_ref().is_none_or(|weights| weights.least * weights.scale > 1e-15)
    }

    /// What multiplies by the part's columns of DᵀW, and divides by that diagonal.
    pub fn means(&self, part: Part) -> impl Iterator<Item = Summation<'_>> {
        self.blocks_of(part).map(move |block| Summation {
            factor: &self.blocks[block].factor,
            numbers: &self.numbers,
            scales: self.start(part) + self.blocks[block].first,
            weights: self.of_rows().first,
            by_position: false,
            block: self.values.as_ref().map(|_| block),
            first: self.blocks[block].first,
        })
    }

    /// None if it would be too large.
    pub fn reduced(&self) -> Option<&Reduced> {
        built(&self.reduced, || Reduced::new(self)).as_ref()
    }

    /// The same.
    pub fn cholesky(&self) -> Option<&Cholesky> {
        built(&self.cholesky, || Cholesky::new(self.reduced()?, self.masses(Part::Others))).as_ref()
    }

    /// What the effects count for in a covariance with these clusters.
    pub fn rank_beside(&self, clusters: &[Arc<Factor>]) -> u64 {
        let is_free = |effect: &Asked| !clusters.iter().any(|cluster| links::is_nested(&effect.factor, cluster));
        self.catalogue.rank_of(&self.asked.iter().map(is_free).collect::<Vec<_>>())
    }
}
