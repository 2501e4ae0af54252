//! Adds up the sums of clusters whose rows come in several pieces. Where the clusters' sizes
//! are known, a sum is let go at its last row, so sorted rows need almost no memory.

use foldhash::HashMap;

use super::Pass;
use crate::data::{ClusterKey, groupings};
use crate::device::Region;
use crate::moments::{OpenSums, Scores};
use crate::{Error, Result};

/// What the gram of a grouping's sums counts for. With absorbed effects the smaller G stands for all, as in fixest.
pub fn share(pass: &Pass, grouping: usize, counts: &[usize]) -> f64 {
    let least = counts.iter().min().filter(|_| pass.equation.system.moments.absorbed.is_some());
    let (count, sign) =
        (*least.unwrap_or(&counts[grouping]) as f64, if groupings(2)[grouping] == [true; 2] { -1.0 } else { 1.0 });
    pass.correction(1) * (sign * count / (count - 1.0))
}

/// The number of clusters in each dimension, from that of each grouping.
pub fn by_dimension(counts: &[usize]) -> Result<Vec<u64>> {
    let counts: Vec<u64> = counts.iter().take(2).map(|&count| count as u64).collect();
    if counts.contains(&1) {
        Err(Error::Clusters { reason: "every row is in one cluster, and there must be at least two" })
    } else {
        Ok(counts)
    }
}

/// One grouping's sums so far.
#[derive(Clone, Default)]
pub struct ClusterSums {
    places: HashMap<ClusterKey, usize>,
    open: OpenSums,
    /// The rows that each cluster has yet to come, if that is known.
    rows_left: Option<HashMap<ClusterKey, u64>>,
    /// If a device adds them up instead, and holds them all to the end.
    pub on_device: Option<Region>,
}

impl ClusterSums {
    pub fn of_sizes(sizes: HashMap<ClusterKey, u64>) -> Self {
        Self { rows_left: Some(sizes), ..Self::default() }
    }

    /// Counts off some of a cluster's rows. Returns whether it is now known to be complete.
    fn is_last(&mut self, key: ClusterKey, rows: u64) -> Result<bool> {
        let Some(rows_left) = &mut self.rows_left else { return Ok(false) };
        let left = rows_left.get_mut(&key).filter(|left| **left >= rows).ok_or(Error::SourceChanged)?;
        *left -= rows;
        Ok(*left == 0 && rows_left.remove(&key).is_some())
    }

    /// Where each cluster is on the device, given its number of rows in a piece.
    pub fn places(&mut self, clusters: impl Iterator<Item = (ClusterKey, u64)>) -> Result<Vec<u32>> {
        let place = |(key, rows)| {
            let next = self.places.len();
            self.is_last(key, rows).map(|_| *self.places.entry(key).or_insert(next) as u32)
        };
        clusters.map(place).collect()
    }

    /// Adds sums, each with its cluster and its number of rows. Returns those of the clusters that they complete.
    pub fn add(&mut self, sums: &Scores, clusters: impl Iterator<Item = (ClusterKey, u64)>) -> Result<Scores> {
        let mut complete = Scores::new(sums.slots, sums.is_sparse());
        for (row, (key, rows)) in clusters.enumerate() {
            let place = *self.places.entry(key).or_insert_with(|| self.open.open(sums));
            self.open.add(place, sums, row);
            if self.is_last(key, rows)? {
                self.places.remove(&key);
                self.open.close(place, &mut complete);
            }
        }
        Ok(complete)
    }

    /// The clusters that are not known to be complete, and their sums. It is an error if any is known not to be.
    pub fn remaining(&self, slots: usize, sparse: bool) -> Result<(Vec<ClusterKey>, Scores)> {
        if self.rows_left.as_ref().is_some_and(|rows_left| !rows_left.is_empty()) {
            return Err(Error::SourceChanged);
        }
        let mut places: Vec<(usize, ClusterKey)> =
            self.places.iter().filter(|_| self.on_device.is_none()).map(|(&key, &place)| (place, key)).collect();
        places.sort_unstable();
        let (mut open, mut sums) = (self.open.clone(), Scores::new(slots, sparse));
        places.iter().for_each(|&(place, _)| open.close(place, &mut sums));
        Ok((places.into_iter().map(|(_, key)| key).collect(), sums))
    }
}
