//! The scores of some of a fit's rows, in a form that can be merged with those of the others.

use foldhash::HashMap;

use super::clusters::{counts, groupings, keys, share};
use super::scores::{OpenSums, Scores};
use super::{Meat, Pass, Sandwich};
use crate::backend::Backend;
use crate::data::Design;
use crate::moments::words::{Reader, Writer};
use crate::moments::{Moments, Symmetric, Y};
use crate::options::Covariance;
use crate::solve::solution::Solution;
use crate::solve::system::System;
use crate::{Error, Result};

/// One grouping's sums. Any cluster may have more rows elsewhere, so none is ever complete.
#[derive(Clone, Default)]
struct Sums {
    /// In the order of their places in `open`.
    keys: Vec<[u64; 2]>,
    places: HashMap<[u64; 2], usize>,
    open: OpenSums,
}

impl Sums {
    fn add(&mut self, scores: &Scores, rows: impl Iterator<Item = (usize, [u64; 2])>) {
        for (row, key) in rows {
            let place = *self.places.entry(key).or_insert_with(|| {
                self.keys.push(key);
                self.open.open(scores)
            });
            self.open.add(place, scores, row);
        }
    }

    fn scores(&self, moments: &Moments) -> Scores {
        let (mut open, mut scores) = (self.open.clone(), Scores::new(moments.slots(), moments.row_counts.sparse));
        (0..self.keys.len()).for_each(|place| open.close(place, &mut scores));
        scores
    }
}

#[derive(Clone)]
pub struct Partial {
    pub rows: u64,
    /// None if the fit leaves no residuals. The clusters are then only counted.
    meat: Option<Meat>,
    /// By grouping, from the first rows on.
    clusters: Vec<Sums>,
}

impl Partial {
    pub fn new(moments: &Moments, solution: &Solution) -> Self {
        Self { rows: 0, meat: Meat::new(moments, solution), clusters: Vec::new() }
    }

    pub async fn of(
        backend: &mut Backend<'_>,
        (system, solution): (&System, &Solution),
        kind: Covariance,
        design: &Design<'_>,
    ) -> Result<Self> {
        let (moments, all) = (&system.moments, groupings(design.shape().clusters));
        let (mut meat, mut clusters) = (Meat::new(moments, solution), vec![Sums::default(); all.len()]);
        let mut add_up = |design: &Design, scores: &Scores| {
            clusters.iter_mut().zip(all).for_each(|(sums, &dimensions)| sums.add(scores, keys(dimensions, design)));
            Ok(Vec::new())
        };
        match &mut meat {
            Some(meat) => {
                Pass::new(backend, system, solution, kind).await?.add(backend, meat, (design, 1), add_up).await?
            }
            None if all.is_empty() => {}
            None => {
                let zeros = vec![0.0; design.rows()];
                add_up(design, &Scores::of(backend, design, &moments.scaling, moments.arithmetic.wide, &zeros).await?)?;
            }
        }
        Ok(Self { rows: design.row_counts().rows, meat, clusters })
    }

    pub fn merge(&mut self, other: &Self, moments: &Moments) -> Result<()> {
        if !self.clusters.is_empty() && !other.clusters.is_empty() && self.clusters.len() != other.clusters.len() {
            return Err(Error::Mismatch { what: "dimensions of clusters" });
        }
        let mut ratio = 0.0;
        if let Some((ours, theirs)) = self.meat.as_mut().zip(other.meat.as_ref()) {
            ratio = ours.unit / theirs.unit;
            ours.merge(theirs);
        }
        self.clusters.resize(self.clusters.len().max(other.clusters.len()), Sums::default());
        for (ours, theirs) in self.clusters.iter_mut().zip(&other.clusters) {
            ours.add(&theirs.scores(moments).times(ratio), theirs.keys.iter().copied().enumerate());
        }
        self.rows += other.rows;
        Ok(())
    }

    pub async fn sandwich(
        &self,
        backend: &mut Backend<'_>,
        (system, solution): (&System, &Solution),
        kind: Covariance,
    ) -> Result<Sandwich> {
        let (moments, counts) = (&system.moments, counts(self.clusters.iter().map(|sums| sums.keys.len()))?);
        let Some(mut meat) = self.meat.clone() else { return Ok(Sandwich::zero(moments.slots(), counts)) };
        let pass = Pass::new(backend, system, solution, kind).await?;
        for (sums, &dimensions) in self.clusters.iter().zip(groupings(2)) {
            let times = pass.correction(1) * share(dimensions, sums.keys.len());
            meat.add_sums(backend, moments, &sums.scores(moments), times).await?;
        }
        Ok(pass.close(&meat, counts))
    }

    pub fn has_residuals(&self) -> bool {
        self.meat.is_some()
    }

    pub fn write(&self, out: &mut Writer, moments: &Moments) {
        out.words(&[self.rows, self.clusters.len() as u64]);
        if let Some(Meat { unit, sums, sizes, error, underflow, least_gap, full_leverage, .. }) = &self.meat {
            out.words(&[*full_leverage]);
            [&[*unit, *error, *underflow, *least_gap][..], sizes, &sums.hi, &sums.lo]
                .into_iter()
                .for_each(|values| out.floats(values));
        }
        for sums in &self.clusters {
            let scores = sums.scores(moments);
            out.words(&[sums.keys.len() as u64]);
            for (row, key) in sums.keys.iter().enumerate() {
                out.words(key);
                if scores.is_sparse() {
                    out.words(&[scores.values(row).len() as u64]);
                    scores.entries(row).for_each(|(slot, _)| out.words(&[slot.into()]));
                }
                out.floats(scores.values(row));
            }
        }
    }

    /// What `write` wrote of another part of the same fit's rows.
    pub fn read(&self, reader: &mut Reader, moments: &Moments) -> Result<Self> {
        let (slots, rows, count) = (moments.slots(), reader.word()?, reader.word()?);
        if rows > moments.row_counts.rows || ![0, 1, 3].contains(&count) {
            return Err(reader.invalid("a count is out of range"));
        }
        let mut meat = None;
        if self.has_residuals() {
            let full_leverage = reader.word()?.min(rows);
            let [unit, error, underflow, least_gap] = reader.floats(4)?.try_into().expect("four floats");
            let (sizes, entries) = (reader.floats(slots)?, slots * (slots + 1) / 2);
            let sums = Symmetric { order: slots, hi: reader.floats(entries)?, lo: reader.floats(entries)? };
            meat = Some(Meat { unit, sums, sizes, error, underflow, has_sums: false, least_gap, full_leverage });
        }
        let mut clusters = vec![Sums::default(); count as usize];
        for sums in &mut clusters {
            let (mut scores, mut keys) = (Scores::new(slots, moments.row_counts.sparse), Vec::new());
            for _ in 0..reader.word()? {
                keys.push([reader.word()?, reader.word()?]);
                if !scores.is_sparse() {
                    scores.push_dense(reader.floats(slots)?);
                    continue;
                }
                let at = (0..reader.word()?).map(|_| reader.word()).collect::<Result<Vec<u64>>>()?;
                if at.first() != Some(&(Y as u64)) || !at.is_sorted_by(|a, b| a < b) || at[at.len() - 1] >= slots as u64
                {
                    return Err(reader.invalid("a column is out of range"));
                }
                scores.push_sparse(at.iter().map(|&slot| slot as u32).zip(reader.floats(at.len())?));
            }
            sums.add(&scores, keys.into_iter().enumerate());
        }
        Ok(Self { rows, meat, clusters })
    }
}
