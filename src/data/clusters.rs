//! The groupings behind a clustered covariance, and the sizes of their clusters over a stream.

use foldhash::HashMap;

use super::Design;
use super::factor::MOST_FACTOR_ROWS;
use crate::Result;

/// A cluster's label in each dimension that its grouping goes by, and zero in the other.
pub type ClusterKey = [u64; 2];

/// Which dimensions each grouping goes by: V₁ for one dimension, and V₁ + V₂ − V₁₂ for two.
pub fn groupings(dimensions: usize) -> &'static [[bool; 2]] {
    &[[true, false], [false, true], [true, true]][..(1 << dimensions) - 1]
}

/// By grouping: the rows that each cluster has.
#[derive(Clone, Default)]
pub struct ClusterSizes(pub Vec<HashMap<ClusterKey, u64>>);

impl ClusterSizes {
    pub fn count(&mut self, design: &Design) -> Result<()> {
        self.0.resize_with(groupings(design.shape().clusters).len(), HashMap::default);
        for piece in design.pieces(MOST_FACTOR_ROWS).filter(|_| !self.0.is_empty()).collect::<Vec<_>>() {
            let piece = piece?;
            for (grouping, sizes) in self.0.iter_mut().enumerate() {
                piece.cluster_sizes(grouping).for_each(|(key, rows)| *sizes.entry(key).or_default() += rows);
            }
        }
        Ok(())
    }

    /// By grouping: the number of clusters.
    pub fn counts(&self) -> Vec<usize> {
        self.0.iter().map(HashMap::len).collect()
    }
}
