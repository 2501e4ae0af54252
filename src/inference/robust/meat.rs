//! M = Σssᵀ, summed piece by piece through the gram stage.

use crate::moments::{Gaps, Moments, ONES, ScoreGram, Symmetric, Y};
use crate::number::{DoubleDouble, Number, unit_scale};
use crate::solve::solution::Solution;
use crate::{Error, Result};

#[derive(Clone)]
pub struct Meat {
    /// A power of two that brings the residuals near 1, so that their squares suit f32.
    pub unit: f64,
    /// By slot. y's entries mean nothing.
    pub sums: Symmetric,
    /// The diagonal with every part counted as positive, and the error of an entry relative to it.
    pub sizes: Vec<f64>,
    pub error: f64,
    /// The most that an entry has lost to underflow. Scores carry w², which can be tiny where w is not.
    pub underflow: f64,
    pub has_sums: bool,
    pub gaps: Gaps,
}

impl Meat {
    /// None if there are no residuals.
    pub fn new(moments: &Moments, solution: &Solution) -> Option<Self> {
        let slots = moments.slots();
        (!solution.exact && solution.rss.hi > 0.0).then(|| Self {
            unit: unit_scale((solution.rss.hi / moments.mass().hi).sqrt(), Number::F64),
            sums: Symmetric::zeros(slots, true),
            sizes: vec![0.0; slots],
            error: 0.0,
            underflow: 0.0,
            has_sums: false,
            gaps: Gaps::NONE,
        })
    }

    /// Adds that of other rows.
    pub fn merge(&mut self, other: &Self) {
        let ratio = (self.unit / other.unit).powi(2);
        (0..self.sums.hi.len()).for_each(|at| self.sums.set_at(at, self.sums.at(at) + other.sums.at(at).scaled(ratio)));
        self.sizes.iter_mut().zip(&other.sizes).for_each(|(size, more)| *size += more * ratio);
        (self.error, self.underflow) = (self.error.max(other.error), self.underflow + other.underflow * ratio);
        self.gaps = self.gaps.merge(other.gaps);
    }

    /// Adds `times` the gram.
    pub fn add(&mut self, gram: &ScoreGram, times: f64) -> Result<()> {
        let from = |slot: usize| if slot == ONES && gram.of_sums { Y } else { slot };
        let entry = |i, j| if i == Y || j == Y { DoubleDouble::ZERO } else { gram.sums.get(from(i), from(j)) };
        if !gram.is_finite() {
            let name = "a residual".to_owned();
            // Residuals are near 1 here unless the weights are very uneven, so only those can overflow f32.
            return Err(match gram.product.uses_f64() {
                true => Error::OutOfRange { term: name },
                false => Error::WeightRange { column: name },
            });
        }
        for i in 0..self.sums.order {
            for (j, index) in (i..).zip(self.sums.row(i)) {
                self.sums.set_at(index, self.sums.at(index).add_product(entry(i, j), times.into()));
            }
            self.sizes[i] += times.abs() * entry(i, i).hi;
        }
        let least = if gram.product.uses_f64() { 1e-300 } else { 1e-36 };
        self.underflow += gram.count as f64 * (times.abs() * least + 1e-300);
        self.error = self.error.max(gram.rounding.lone);
        self.has_sums |= gram.of_sums;
        Ok(())
    }
}
