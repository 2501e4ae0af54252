//! What a fit has besides its terms, if it has absorbed effects, instruments or a family.

use std::sync::Arc;

use super::{FTest, Fit};
use crate::data::effects::{Catalogue, Effect};
use crate::moments::Y;
use crate::number::{DoubleDouble, Family, distributions};
use crate::{Error, Result, Warning};

pub struct Absorption {
    pub catalogue: Arc<Catalogue>,
    pub unknowns: Vec<f64>,
    /// The squares of y about its mean before the effects were taken out, and what y was multiplied by for them.
    pub total: (f64, f64),
}

impl std::fmt::Debug for Absorption {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.catalogue.listed()).finish()
    }
}

#[derive(Clone, Debug)]
pub struct Instrumented {
    pub first_stage: Vec<FirstStage>,
    pub wu_hausman: Option<FTest>,
    pub sargan: Option<ChiSquaredTest>,
}

#[derive(Debug)]
pub struct Likelihood {
    pub deviance: f64,
    pub log_likelihood: f64,
    pub iterations: u64,
    /// The rows that were dropped as separated, in order, apart from whole levels of an effect.
    pub separated: Vec<u64>,
    /// Of the rows as they were given.
    pub is_weighted: bool,
    pub has_offset: bool,
    pub has_fractions: bool,
}

/// One absorbed effect, in a [`Summary`](crate::Summary).
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct AbsorbedEffect {
    /// The factor's name.
    pub name: String,
    /// How many the fit used.
    pub levels: u64,
    /// The columns that have a slope for each.
    pub slopes: Vec<String>,
}

/// The test that the instruments do not move one endogenous term, in a [`Summary`](crate::Summary).
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct FirstStage {
    /// The term's name.
    pub name: String,
    /// The classical F.
    pub f_statistic: Option<f64>,
    /// Wald's statistic under the fit's covariance, over the number of instruments.
    pub wald_statistic: Option<f64>,
}

/// A test whose statistic is χ².
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct ChiSquaredTest {
    /// Its value.
    pub statistic: f64,
    /// The chance of a larger one if the hypothesis holds.
    pub p_value: f64,
    /// The degrees of freedom.
    pub df: u64,
}

impl ChiSquaredTest {
    pub(crate) fn new(statistic: f64, df: u64) -> Option<Self> {
        let statistic = distributions::finite(statistic).filter(|_| df > 0)?.max(0.0);
        Some(Self { statistic, p_value: distributions::chi_squared_upper(statistic, df), df })
    }
}

impl Fit {
    pub(crate) fn absorbing(self, absorption: Absorption) -> Self {
        Self { absorption: Some(absorption.into()), ..self }
    }

    /// `total` is y's own sum of squares, in place of that of the second stage's response.
    pub(crate) fn instrumenting(mut self, found: Instrumented, total: DoubleDouble, warnings: Vec<Warning>) -> Self {
        self.warnings.extend(warnings);
        Self { instrumented: Some(found.into()), tss: total, ..self }
    }

    pub(crate) fn maximising(mut self, likelihood: Likelihood, warnings: Vec<Warning>) -> Self {
        self.warnings.splice(..0, warnings);
        Self { likelihood: Some(likelihood.into()), ..self }
    }

    /// The [family](crate::Options::family) that it was fitted with.
    pub fn family(&self) -> Family {
        self.inverse.record.options.family
    }

    /// Twice what the log-likelihood falls short of its value at μ = y. For least squares it is Σwe².
    pub fn deviance(&self) -> Option<f64> {
        let moments = &self.system().moments;
        let squares =
            || self.rss.hi / moments.row_counts.weight_scale / moments.scaling.scales[Y] / moments.scaling.scales[Y];
        distributions::finite(self.likelihood.as_ref().map_or_else(squares, |found| found.deviance))
    }

    /// The estimates of the [absorbed](crate::Selection::absorb) effects, in the order that they were named in.
    pub fn effects(&self) -> Vec<Effect<u64>> {
        self.absorption.iter().flat_map(|found| found.catalogue.estimates(&found.unknowns)).collect()
    }

    /// The share of y's variation that the terms and the effects explain, if there are effects.
    pub(super) fn overall_r_squared(&self) -> Option<Option<f64>> {
        let (total, scale) = self.absorption.as_ref()?.total;
        let ratio = scale / self.system().moments.scaling.scales[Y];
        let rss = if self.rss.hi == 0.0 { 0.0 } else { self.rss.hi * ratio * ratio };
        Some((total > 0.0).then(|| (1.0 - rss / total).max(if self.instrumented.is_some() { f64::MIN } else { 0.0 })))
    }

    /// An error for what would leave the effects out.
    pub(crate) fn check_no_effects(&self, what: &'static str) -> Result<()> {
        self.absorption.as_ref().map_or(Ok(()), |_| Err(Error::Unavailable { what, with: "absorbed effects" }))
    }
}
