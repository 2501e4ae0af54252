//! A solved regression, and how its columns follow from those of the rows.

use std::borrow::Cow;
use std::sync::Arc;

use super::Meat;
use crate::data::Design;
use crate::moments::{Moments, Symmetric};
use crate::number::DoubleDouble;
use crate::solve::solution::Solution;
use crate::solve::system::{Contrast, System, between};

#[derive(Clone)]
pub struct Equation {
    pub system: Arc<System>,
    pub solution: Solution,
    /// Unless its columns are the rows' own.
    pub widening: Option<Widening>,
}

/// The scores are summed for all the rows' columns, and their gram is then combined as the columns were.
#[derive(Clone)]
pub struct Widening {
    /// Of the rows, with the response's scaling in y's slot.
    pub moments: Moments,
    /// The column of X that is the response, unless y is.
    pub response: Option<usize>,
    /// What gives the residuals, by the rows' slots.
    pub beta: Vec<DoubleDouble>,
    /// Each of the equation's slots, from the rows'.
    pub map: Vec<Contrast>,
}

impl Equation {
    pub fn of_rows(&self) -> &Moments {
        self.widening.as_ref().map_or(&self.system.moments, |widening| &widening.moments)
    }

    pub(super) fn beta(&self) -> &[DoubleDouble] {
        self.widening.as_ref().map_or(&self.solution.beta, |widening| &widening.beta)
    }

    pub(super) fn design<'a>(&self, chunk: &Design<'a>) -> Design<'a> {
        let response = self.widening.as_ref().and_then(|widening| widening.response);
        response.map_or_else(|| chunk.clone(), |column| chunk.explaining(column))
    }

    pub(super) fn narrowed<'m>(&self, meat: &'m Meat) -> Cow<'m, Meat> {
        let Some(Widening { map, .. }) = &self.widening else { return Cow::Borrowed(meat) };
        let reach =
            |terms: &Contrast| terms.iter().map(|(slot, share)| share.hi.abs() * meat.sizes[*slot].sqrt()).sum::<f64>();
        let sums = Symmetric::from_fn(map.len(), true, |i, j| between(&map[i], &map[j], |i, j| meat.sums.get(i, j)));
        Cow::Owned(Meat { sums, sizes: map.iter().map(|terms| reach(terms).powi(2)).collect(), ..*meat })
    }
}
