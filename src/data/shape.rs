//! What is known of some rows apart from their values.

use crate::error::check_count;
use crate::number::Number;
use crate::{Error, Result};

/// What goes with the sums of some rows.
#[derive(Clone, Copy, Debug)]
pub struct RowCounts {
    /// The rows that are used, and those that are not because their weight is zero.
    pub rows: u64,
    pub zero_weights: u64,
    pub intercept: bool,
    pub weighted: bool,
    pub sparse: bool,
    /// The types of X's values and of y's.
    pub stored: Number,
    pub y_stored: Number,
    /// The power of two that the weights were multiplied by, and Σ ln w before that.
    pub weight_scale: f64,
    pub log_weights: f64,
}

impl RowCounts {
    pub fn merge(self, other: Self) -> Self {
        Self {
            rows: self.rows + other.rows,
            zero_weights: self.zero_weights + other.zero_weights,
            weight_scale: self.weight_scale.min(other.weight_scale),
            log_weights: self.log_weights + other.log_weights,
            ..self
        }
    }
}

/// What decides where a problem runs and in which arithmetic.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// For a stream, only an estimate.
    pub rows: u64,
    pub columns: usize,
    pub responses: usize,
    pub stored: Number,
    pub y_stored: Number,
    pub resident: bool,
    pub weighted: bool,
    pub has_offset: bool,
    /// Dimensions of clusters.
    pub clusters: usize,
    /// If X is sparse, the mean number of entries in a row.
    pub row_entries: Option<f64>,
}

impl Shape {
    pub fn of_sums(row_counts: RowCounts, columns: usize) -> Self {
        let RowCounts { rows, stored, y_stored, weighted, sparse, .. } = row_counts;
        Self {
            rows,
            columns,
            responses: 1,
            stored,
            y_stored,
            resident: false,
            weighted,
            has_offset: false,
            clusters: 0,
            row_entries: sparse.then_some(0.0),
        }
    }

    /// The type that holds both X and y exactly.
    pub fn number(self) -> Number {
        self.stored.max(self.y_stored)
    }

    pub fn check_one_response(self) -> Result<()> {
        check_count("the number of columns of y", 1, self.responses)
    }

    /// Whether rows of the other shape can join these.
    pub fn admits(self, other: Self) -> Result<()> {
        check_count("the number of columns of X", self.columns, other.columns)?;
        check_count("the number of columns of y", self.responses, other.responses)?;
        let differences = [
            ((self.stored, self.y_stored) != (other.stored, other.y_stored), "number types"),
            (self.resident != other.resident, "place, on the device or on the host"),
            (self.row_entries.is_some() != other.row_entries.is_some(), "storage, sparse or dense"),
            (self.weighted != other.weighted, "use of weights"),
            (self.has_offset != other.has_offset, "use of an offset"),
            (self.clusters != other.clusters, "dimensions of clusters"),
        ];
        differences.into_iter().find(|(differs, _)| *differs).map_or(Ok(()), |(_, what)| Err(Error::Mismatch { what }))
    }
}
