//! What the pass from a linear predictor to working rows is given and finds.

use crate::number::{DoubleDouble, Family};

/// `C` is a column with a value for each row.
#[derive(Clone, Copy)]
pub struct Link<C> {
    pub family: Family,
    /// The linear predictor. Without one, it is taken from the response, which has `floor` added if it is a count.
    pub eta: Option<C>,
    pub floor: f64,
    /// The last one.
    pub before: Option<C>,
    /// What the working response leaves out of it.
    pub base: Option<C>,
    /// Whether the weights are the expected information, and not the observed.
    pub expected: bool,
}

impl<C> Link<C> {
    pub fn map<D>(self, each: impl Fn(C) -> D) -> Link<D> {
        let Self { family, eta, floor, before, base, expected } = self;
        Link { family, floor, expected, eta: eta.map(&each), before: before.map(&each), base: base.map(&each) }
    }
}

/// Over the rows that have any prior weight.
#[derive(Clone, Copy, Debug, Default)]
pub struct LinkSums {
    /// At the start it is Σwy instead, and only then is there the log-likelihood at μ = y.
    pub deviance: DoubleDouble,
    pub saturated: DoubleDouble,
    /// The weighted squares of the sizes that are rounded in each working response.
    pub sizes: f64,
    /// The largest move of η, damped where that is far out. Then the largest that is not toward an end at which y lies.
    pub most: f64,
    pub wrong: f64,
    /// The first whose response is outside the family's range.
    pub bad_row: Option<usize>,
    pub has_fractions: bool,
    /// Whether some weight is beyond what f32 can sum.
    pub overflows: bool,
}

impl LinkSums {
    pub const HEAVIEST: f64 = 1e32;

    pub fn merge(self, other: Self) -> Self {
        Self {
            deviance: self.deviance + other.deviance,
            saturated: self.saturated + other.saturated,
            sizes: self.sizes + other.sizes,
            most: self.most.max(other.most),
            wrong: self.wrong.max(other.wrong),
            bad_row: self.bad_row.into_iter().chain(other.bad_row).min(),
            has_fractions: self.has_fractions || other.has_fractions,
            overflows: self.overflows || other.overflows,
        }
    }

    /// For prior weights that had been multiplied by this power of two.
    pub fn unscaled(self, scale: f64) -> Self {
        let [deviance, saturated] = [self.deviance, self.saturated].map(|sum| sum.scaled(1.0 / scale));
        let overflows = self.overflows || !self.deviance.hi.is_finite();
        Self { deviance, saturated, sizes: self.sizes / scale, overflows, ..self }
    }
}
