//! The shift and scale that each column gets as it is loaded.

use super::{X, Y};
use crate::number::{Number, unit_scale};

/// What a probe found in one column.
#[derive(Clone, Copy, Debug)]
pub struct Range {
    pub low: f64,
    pub high: f64,
    pub mean: f64,
    /// The share of the visited values that equal the one visited before, unless they multiply exactly, as weighted values never do.
    pub ties: f64,
    /// The first row whose value is NaN or infinite.
    pub bad_row: Option<u64>,
    /// Whether it is a sparse column that is at least half zeros. A shift would fill it in, and could at most halve its squares.
    pub is_sparse: bool,
}

impl Range {
    pub const EMPTY: Self =
        Self { low: f64::MAX, high: f64::MIN, mean: 0.0, ties: 0.0, bad_row: None, is_sparse: false };

    /// Each `mean` and `ties` is already weighted by its share of the rows.
    pub fn merge(self, other: Self) -> Self {
        Self {
            low: self.low.min(other.low),
            high: self.high.max(other.high),
            mean: self.mean + other.mean,
            ties: self.ties + other.ties,
            bad_row: self.bad_row.into_iter().chain(other.bad_row).min(),
            is_sparse: self.is_sparse,
        }
    }
}

/// By slot: a value x is loaded as x · scale − centre.
#[derive(Clone, Debug, PartialEq)]
pub struct Scaling {
    /// Powers of two, so scaling is exact.
    pub scales: Vec<f64>,
    pub centres: Vec<f64>,
    /// See [`Range::ties`]. In a column of few distinct values, rounding errors repeat instead of cancelling.
    pub ties: Vec<f64>,
}

impl Scaling {
    /// The scaling that changes nothing.
    pub fn identity(columns: usize) -> Self {
        let slots = X + columns;
        Self { scales: vec![1.0; slots], centres: vec![0.0; slots], ties: vec![0.0; slots] }
    }

    /// From the ranges of y and then X's columns. templates/probe.wgsl.tera has the same rule.
    ///
    /// Half the range is scaled into [1, 2).
    pub fn from_ranges(ranges: &[Range], intercept: bool, stored: Number) -> Self {
        let mut scaling = Self::identity(ranges.len() - 1);
        for (slot, range) in (1..).zip(ranges).filter(|(_, range)| range.low <= range.high) {
            let (varies, shifts) = (range.high > range.low, intercept && !range.is_sparse);
            let size = if shifts && varies {
                0.5 * range.high - 0.5 * range.low
            } else {
                range.high.abs().max(range.low.abs())
            };
            let scale = if size > 0.0 { unit_scale(size, stored) } else { 1.0 };
            let mean = range.mean.max(range.low).min(range.high) * scale;
            scaling.scales[slot] = scale;
            scaling.ties[slot] = range.ties;
            if shifts {
                scaling.set_centre(slot, mean, f64::from(varies), stored);
            }
        }
        scaling
    }

    /// The rule for every shift: the mean, to an eighth of the spread's power of two, which keeps dummies and small
    /// integers exact. A column with no spread loads as zeros. Both are in scaled units.
    pub(super) fn set_centre(&mut self, slot: usize, mean: f64, spread: f64, stored: Number) {
        let step = 0.125 / unit_scale(spread, Number::F64);
        let centre = if spread > 0.0 { (mean / step).round() * step } else { mean };
        self.centres[slot] = if stored == Number::F32 { f64::from(centre as f32) } else { centre };
    }

    pub fn columns(&self) -> usize {
        self.scales.len() - X
    }

    /// For a design in which the first column stands in for y.
    pub fn without_response(&self) -> Self {
        let mut scaling = self.clone();
        (scaling.scales[Y], scaling.centres[Y]) = (self.scales[X], self.centres[X]);
        scaling
    }

    /// The scales and centres of the slots from `first` on.
    pub fn axes(&self, first: usize) -> (&[f64], &[f64]) {
        (&self.scales[first..], &self.centres[first..])
    }

    /// Whether a kernel that standardises f32 values can hold this scaling exactly.
    pub fn fits_f32(&self) -> bool {
        self.scales.iter().all(|&scale| (scale as f32).is_normal())
            && self.centres.iter().all(|&centre| f64::from(centre as f32) == centre)
    }
}
