//! What the passes behind a robust covariance are given and find. A row's score is its factor times its standardised values.

use std::ops::Range;

use super::{LinearPredictor, ONES, RowTransform, Symmetric, Y};
use crate::data::Factor;
use crate::number::{Number, Rounding};

/// How to make each row's factor.
pub struct Scoring<'a> {
    pub line: LinearPredictor<'a>,
    /// What the residuals are multiplied by.
    pub unit: f64,
    /// What the weights are, in place of a design's own scale.
    pub weight_scale: f64,
    /// The type to keep the factors in.
    pub number: Number,
    /// The power of 1 − h that a squared score is divided by. Unless it is zero, h is w·zᵀBz.
    pub power: u32,
    pub b: RowTransform<'a>,
    /// A row whose 1 − h is no more than this is left out.
    pub least_gap: f64,
}

/// What HC2 or HC3 met.
#[derive(Clone, Copy)]
pub struct Gaps {
    /// No 1 − h that was divided by is less.
    pub least: f64,
    /// The rows that were left out.
    pub full_leverage: u64,
}

impl Gaps {
    pub const NONE: Self = Self { least: 1.0, full_leverage: 0 };

    pub fn merge(self, other: Self) -> Self {
        Self { least: self.least.min(other.least), full_leverage: self.full_leverage + other.full_leverage }
    }
}

impl Scoring<'_> {
    /// w·e, with HC2's or HC3's correction. templates/scores/factors.wgsl.tera has the same rule.
    #[inline(always)]
    pub fn factor(&self, weight: f64, residual: f64, leverage: f64, gaps: &mut Gaps) -> f64 {
        let (factor, gap) = (weight * residual * self.unit, 1.0 - weight * leverage);
        if weight == 0.0 {
            0.0
        } else if self.power == 0 {
            factor
        } else if gap > self.least_gap {
            gaps.least = gaps.least.min(gap);
            factor / if self.power == 1 { gap.sqrt() } else { gap }
        } else {
            gaps.full_leverage += 1;
            0.0
        }
    }
}

/// Runs of positions whose scores are summed.
#[derive(Clone)]
pub enum Runs<'a> {
    Levels(&'a Factor),
    /// So many consecutive rows, from each of `firsts`. With `used`, only its rows count.
    Windows {
        used: Option<&'a Factor>,
        length: usize,
        firsts: Range<usize>,
    },
}

impl Runs<'_> {
    /// A pass reads a window's rows again for every few hundred windows.
    pub const LONGEST_WINDOW: usize = 4096;

    pub fn count(&self) -> usize {
        match self {
            Self::Levels(factor) => factor.levels(),
            Self::Windows { firsts, .. } => firsts.len(),
        }
    }

    pub fn span(&self, run: usize) -> Range<usize> {
        match self {
            Self::Levels(factor) => factor.span(run),
            Self::Windows { length, firsts, .. } => firsts.start + run..firsts.start + run + length,
        }
    }

    /// What gives the row at each position, unless every row is at its own.
    pub fn ordering(&self) -> Option<&Factor> {
        match self {
            Self::Levels(factor) => Some(*factor),
            Self::Windows { used, .. } => *used,
        }
        .filter(|factor| factor.order().is_some())
    }
}

/// Σssᵀ by slot, over some scores or sums of them. y's entries mean nothing.
pub struct ScoreGram {
    pub sums: Symmetric,
    pub rounding: Rounding,
    pub product: Number,
    /// The number of terms.
    pub count: usize,
    /// Whether they were sums, which keep the score of the ones in y's slot.
    pub of_sums: bool,
}

impl ScoreGram {
    pub fn is_finite(&self) -> bool {
        let unused = if self.of_sums { ONES } else { Y };
        (0..self.sums.order).all(|slot| slot == unused || self.sums.get(slot, slot).hi.is_finite())
    }
}
