//! The moments of many responses on the same X, without the products between them.

use super::{MergedMoments, Moments, ONES, Scaling, Symmetric, X, Y};
use crate::number::Number;

pub struct Crossed {
    /// Of the first response.
    pub moments: Moments,
    pub sums: Symmetric,
    /// Of all of them, as if they were the columns of an X.
    pub responses: Scaling,
    /// With a value for each response, in whole quads: its total, its squares, and its product with each column of X.
    pub lines: Vec<f64>,
}

impl Crossed {
    /// Whether X's sampled scaling has suited it. The square of an f32 cannot underflow in f64.
    pub fn suits_x(&self) -> bool {
        let moments = &self.moments;
        let may_be_zero = moments.row_counts.stored == Number::F32 && moments.arithmetic.product.uses_f64();
        let is_constant = |slot: usize| may_be_zero && !moments.row_counts.weighted && moments.diagonal(slot) == 0.0;
        (X..moments.slots()).all(|slot| moments.in_range(slot) || is_constant(slot))
    }

    /// None unless its own scaling has suited it too.
    pub fn of(&self, response: usize) -> Option<MergedMoments> {
        let line = |index: usize| self.lines[index * self.responses.columns().next_multiple_of(4) + response].into();
        let (mut moments, mut sums, own) = (self.moments.clone(), self.sums.clone(), X + response);
        (ONES..sums.order).for_each(|slot| sums.set(Y, slot, line(slot)));
        (moments.totals[Y], moments.squares[Y]) = (line(ONES), line(Y));
        let (scaling, all) = (&mut moments.scaling, &self.responses);
        (scaling.scales[Y], scaling.centres[Y], scaling.ties[Y]) = (all.scales[own], all.centres[own], all.ties[own]);
        moments.in_range(Y).then(|| MergedMoments::new(moments, sums))
    }
}
