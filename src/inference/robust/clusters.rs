//! Adds up scores by cluster. The first pass counts each cluster's rows, so the
//! second lets go of a cluster's sum at its last row: sorted rows need almost no memory.

use foldhash::HashMap;

use super::scores::{OpenSums, Scores};
use crate::data::Design;
use crate::{Error, Result};

/// No sum is open for the cluster.
const CLOSED: usize = usize::MAX;

#[derive(Clone, Copy)]
struct Cluster {
    rows_left: u64,
    /// Where its sum is in `open`.
    place: usize,
}

/// The clusters of one dimension, or of the two together.
#[derive(Clone, Default)]
struct Grouping {
    dimensions: [bool; 2],
    clusters: HashMap<[u64; 2], Cluster>,
    open: OpenSums,
}

/// Which dimensions each grouping goes by: V₁ for one dimension, and V₁ + V₂ − V₁₂ for two.
pub fn groupings(dimensions: usize) -> &'static [[bool; 2]] {
    &[[true, false], [false, true], [true, true]][..(1 << dimensions) - 1]
}

/// The rows that are used, each with its cluster's key.
pub fn keys<'d>(dimensions: [bool; 2], design: &'d Design) -> impl Iterator<Item = (usize, [u64; 2])> + 'd {
    let labels = [0, 1].map(|dimension| dimensions[dimension].then(|| design.labels(dimension)));
    design.used_rows().map(move |row| (row, labels.map(|labels| labels.map_or(0, |labels| labels[row]))))
}

/// What the gram of a grouping's sums counts for.
pub fn share(dimensions: [bool; 2], count: usize) -> f64 {
    (if dimensions == [true; 2] { -1.0 } else { 1.0 }) * count as f64 / (count as f64 - 1.0)
}

/// The number of clusters in each dimension, from that of each grouping.
pub fn counts(by_grouping: impl Iterator<Item = usize>) -> Result<Vec<u64>> {
    let counts: Vec<u64> = by_grouping.take(2).map(|count| count as u64).collect();
    if counts.contains(&1) {
        Err(Error::Clusters { reason: "every row is in one cluster, and there must be at least two" })
    } else {
        Ok(counts)
    }
}

impl Grouping {
    /// The sums of the clusters that these rows complete.
    fn advance(&mut self, design: &Design, scores: &Scores) -> Result<Scores> {
        let mut complete = Scores::new(scores.slots, scores.is_sparse());
        for (row, key) in keys(self.dimensions, design) {
            let cluster =
                self.clusters.get_mut(&key).filter(|cluster| cluster.rows_left > 0).ok_or(Error::SourceChanged)?;
            cluster.rows_left -= 1;
            if cluster.place == CLOSED {
                cluster.place = self.open.open(scores);
            }
            self.open.add(cluster.place, scores, row);
            if cluster.rows_left == 0 {
                self.open.close(cluster.place, &mut complete);
            }
        }
        Ok(complete)
    }
}

#[derive(Clone)]
pub struct Clusters(Vec<Grouping>);

impl Clusters {
    pub fn new(dimensions: usize) -> Self {
        let grouping = |&dimensions| Grouping { dimensions, ..Grouping::default() };
        Self(groupings(dimensions).iter().map(grouping).collect())
    }

    pub fn count(&mut self, design: &Design) {
        for grouping in &mut self.0 {
            for (_, key) in keys(grouping.dimensions, design) {
                grouping.clusters.entry(key).or_insert(Cluster { rows_left: 0, place: CLOSED }).rows_left += 1;
            }
        }
    }

    /// The number of clusters in each dimension.
    pub fn counts(&self) -> Result<Vec<u64>> {
        counts(self.0.iter().map(|grouping| grouping.clusters.len()))
    }

    /// For each grouping: the sums that these rows complete, and what their gram counts for.
    pub fn advance(&mut self, design: &Design, scores: &Scores, correction: f64) -> Result<Vec<(Scores, f64)>> {
        let each = |grouping: &mut Grouping| {
            Ok((grouping.advance(design, scores)?, correction * share(grouping.dimensions, grouping.clusters.len())))
        };
        self.0.iter_mut().map(each).collect()
    }

    /// Checks that the second pass had the rows of the first.
    pub fn finish(&self) -> Result<()> {
        let complete =
            self.0.iter().flat_map(|grouping| grouping.clusters.values()).all(|cluster| cluster.rows_left == 0);
        if complete { Ok(()) } else { Err(Error::SourceChanged) }
    }
}
