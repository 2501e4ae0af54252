//! What a fit keeps of its effects, none of which has a value for each row: their levels, their rank, and how to report them.

use rayon::prelude::*;

use super::Asked;
use super::links::{Components, is_constant_within};
use super::singletons::Dropped;
use super::slopes::{Slopes, recipe_start};

/// One absorbed effect's estimates, from [`Fit::effects`](crate::Fit::effects). `L` is the type of its labels.
///
/// Only the sum over all the effects is determined. So every effect but the first has a level at 0 in each connected component.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Effect<L> {
    /// The factor's name.
    pub name: String,
    /// The labels of the levels that the fit used.
    pub levels: Vec<L>,
    /// The effect of each.
    pub estimates: Vec<f64>,
    /// For each column that has a slope for every level: its name, and those slopes. One is 0 where the column does not vary.
    pub slopes: Vec<(String, Vec<f64>)>,
}

struct Entry {
    name: String,
    labels: Vec<u64>,
    slopes: Vec<String>,
    recipes: Vec<f64>,
    /// Among all the unknowns, of which the main effect's come first.
    first: usize,
}

pub struct Catalogue {
    entries: Vec<Entry>,
    /// Of each effect with each earlier one.
    components: Vec<Vec<Components>>,
    slope_rank: u64,
    pub dropped: Dropped,
    /// Whether the caller gave weights.
    pub is_weighted: bool,
}

impl Catalogue {
    pub(super) fn new(
        asked: &[Asked],
        slopes: Vec<Slopes>,
        firsts: &[usize],
        (dropped, is_weighted): (Dropped, bool),
    ) -> Self {
        let mut slope_rank = 0;
        for (at, (effect, found)) in asked.iter().zip(&slopes).enumerate() {
            for ((_, values, _), count) in effect.slopes.iter().zip(&found.counts) {
                // A slope that is common to all the levels may be something that another effect already has.
                let has_it = |(other, of): (usize, &Asked)| {
                    (other != at && is_constant_within(&of.factor, values))
                        || (other < at && of.slopes.iter().any(|slope| slope.1 == *values))
                };
                slope_rank += count.saturating_sub(asked.iter().enumerate().any(has_it).into());
            }
        }
        let entry = |((effect, slopes), &first): ((&Asked, Slopes), &usize)| {
            let label = |level: usize| effect.labels[effect.factor.row(effect.factor.span(level).start)];
            Entry {
                name: effect.name.clone(),
                labels: (0..effect.factor.levels()).into_par_iter().with_min_len(1 << 12).map(label).collect(),
                slopes: effect.slopes.iter().map(|slope| slope.0.clone()).collect(),
                recipes: slopes.recipes,
                first,
            }
        };
        let with_earlier =
            |at: usize| asked[..at].iter().map(|other| Components::new(&asked[at].factor, &other.factor)).collect();
        let (entries, components) =
            (asked.iter().zip(slopes).zip(firsts).map(entry).collect(), (0..asked.len()).map(with_earlier).collect());
        Self { entries, components, slope_rank, dropped, is_weighted }
    }

    /// Each effect's name, its number of levels and its slopes.
    pub fn listed(&self) -> impl Iterator<Item = (&String, usize, &[String])> {
        self.entries.iter().map(|entry| (&entry.name, entry.labels.len(), &entry.slopes[..]))
    }

    fn between(&self, a: usize, b: usize) -> &Components {
        &self.components[a.max(b)][a.min(b)]
    }

    /// The tree over these effects whose pairs have the most components, as each effect after the first with its parent.
    fn tree(&self, is_counted: &[bool]) -> Vec<(usize, usize)> {
        let mut outside: Vec<usize> = (0..self.entries.len()).filter(|&at| is_counted[at]).collect();
        let (mut inside, mut edges): (Vec<usize>, _) = (outside.drain(..outside.len().min(1)).collect(), Vec::new());
        loop {
            let pairs = outside.iter().flat_map(|&child| inside.iter().map(move |&parent| (child, parent)));
            let Some(edge) = pairs.min_by_key(|&(a, b)| std::cmp::Reverse(self.between(a, b).count)) else {
                return edges;
            };
            outside.retain(|&at| at != edge.0);
            inside.push(edge.0);
            edges.push(edge);
        }
    }

    /// With only some of the effects' levels, but all their slopes. It is exact for two effects, and an upper bound beyond.
    pub(super) fn rank_of(&self, is_counted: &[bool]) -> u64 {
        let counted = self.entries.iter().zip(is_counted).filter(|entry| *entry.1);
        let levels: usize = counted.map(|(entry, _)| entry.labels.len()).sum();
        let shared: usize = self.tree(is_counted).into_iter().map(|(a, b)| self.between(a, b).count).sum();
        (levels - shared).max(1) as u64 + self.slope_rank
    }

    pub fn rank(&self) -> u64 {
        self.rank_of(&vec![true; self.entries.len()])
    }

    /// The most connected components of any two effects.
    pub fn most_components(&self) -> usize {
        self.components.iter().flatten().map(|components| components.count).fold(1, usize::max)
    }

    /// From a value for each unknown.
    pub fn estimates(&self, unknowns: &[f64]) -> Vec<Effect<u64>> {
        let of_entry = |entry: &Entry| {
            let (levels, count) = (entry.labels.len(), entry.slopes.len());
            let mut blocks: Vec<Vec<f64>> =
                unknowns[entry.first..].chunks(levels).take(1 + count).map(Vec::from).collect();
            for (slope, level) in (0..count).rev().flat_map(|slope| (0..levels).map(move |level| (slope, level))) {
                let recipe = &entry.recipes[level * recipe_start(count) + recipe_start(slope)..][..slope + 2];
                let multiple = std::mem::take(&mut blocks[slope + 1][level]);
                blocks.iter_mut().zip(recipe).for_each(|(block, share)| block[level] += multiple * share);
            }
            let estimates = blocks.remove(0);
            let slopes = entry.slopes.iter().cloned().zip(blocks).collect();
            Effect { name: entry.name.clone(), levels: entry.labels.clone(), estimates, slopes }
        };
        let mut effects: Vec<Effect<u64>> = self.entries.iter().map(of_entry).collect();
        for (child, parent) in self.tree(&vec![true; effects.len()]).into_iter().rev() {
            let (components, side) = (self.between(child, parent), usize::from(child < parent));
            let mut shifts = vec![None; components.count];
            for (level, estimate) in effects[child].estimates.iter_mut().enumerate() {
                *estimate -= *shifts[components.of(side, level)].get_or_insert(*estimate);
            }
            for (level, estimate) in effects[parent].estimates.iter_mut().enumerate() {
                *estimate += shifts[components.of(1 - side, level)].unwrap_or(0.0);
            }
        }
        effects
    }
}
