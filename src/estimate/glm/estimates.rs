//! Coefficients in the data's units, which outlast the scaling of any one iteration.

use crate::moments::{ONES, Scaling, X, Y};
use crate::number::{DoubleDouble, Number, rounded};

/// By slot, with zero for y.
#[derive(Clone)]
pub struct Estimates(pub Vec<DoubleDouble>);

impl Estimates {
    pub fn zero(slots: usize) -> Self {
        Self(vec![DoubleDouble::ZERO; slots])
    }

    /// From standardised coefficients.
    pub fn new(beta: &[DoubleDouble], Scaling { scales, centres, .. }: &Scaling) -> Self {
        let mut line: Vec<DoubleDouble> =
            beta.iter().zip(scales).map(|(beta, scale)| beta.scaled(scale / scales[Y])).collect();
        let shift: DoubleDouble = (X..beta.len()).map(|slot| beta[slot] * centres[slot].into()).sum();
        line[ONES] = (beta[ONES] - shift + centres[Y].into()).scaled(1.0 / scales[Y]);
        Self(line)
    }

    /// The inverse of that, in `number`.
    pub fn standardised(&self, Scaling { scales, centres, .. }: &Scaling, number: Number) -> Vec<DoubleDouble> {
        let each = self.0.iter().zip(scales).map(|(value, scale)| rounded(value.scaled(scales[Y] / scale), number));
        let mut beta: Vec<DoubleDouble> = each.collect();
        let shift: DoubleDouble = (X..beta.len()).map(|slot| beta[slot] * centres[slot].into()).sum();
        beta[ONES] = rounded(self.0[ONES].scaled(scales[Y]) + shift - centres[Y].into(), number);
        beta
    }

    /// `times` is a power of two, or minus one.
    pub fn plus(&self, times: f64, other: &Self) -> Self {
        Self(self.0.iter().zip(&other.0).map(|(&ours, theirs)| ours + theirs.scaled(times)).collect())
    }
}

/// Where the iteration is, and where it came from.
#[derive(Clone)]
pub struct Path {
    pub line: Estimates,
    /// None after the first step, which starts from the response and not from any line.
    pub before: Option<Estimates>,
    /// That of the last solution, and the type for passes in it.
    pub scaling: Scaling,
    pub number: Number,
}

impl Path {
    pub fn step(&self) -> Estimates {
        self.before.as_ref().map_or_else(|| self.line.clone(), |before| self.line.plus(-1.0, before))
    }
}
