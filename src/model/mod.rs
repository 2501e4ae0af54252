//! What is kept of a fit in order to predict. docs/formats.md describes its stored form, which every later release must read.

mod prediction;

pub use prediction::Prediction;

use crate::device::kernel::MAX_COLUMNS;
use crate::inference::Fit;
use crate::moments::{Symmetric, X, Y};
use crate::number::{Family, Number};
use crate::{Error, Result};

/// Least squares is still written as version 1, which has no family.
const VERSION: u32 = 2;

/// The coefficients and their covariance with no device behind them, from [`Fit::model`], for [`Engine::predict`](crate::Engine::predict).
///
/// With the `serde` feature it can be stored, and every later release will read it.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(try_from = "Parts", into = "Parts"))]
pub struct Model(pub(crate) Parts);

/// Everything is by slot, in the scaling's units and about its centres. That keeps the digits which
/// coefficients in the data's units would lose to cancellation.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Parts {
    version: u32,
    pub names: Vec<String>,
    pub scales: Vec<f64>,
    pub centres: Vec<f64>,
    /// Each the sum of its two numbers.
    pub coefficients: Vec<[f64; 2]>,
    /// The upper triangle by rows, and its second parts if the fit was in extended precision.
    pub covariance: Vec<f64>,
    pub covariance_low: Vec<f64>,
    /// In y's own units, or 1 for a family. None if there is no covariance.
    pub sigma: Option<f64>,
    pub df: u64,
    #[cfg_attr(feature = "serde", serde(default, skip_serializing_if = "Family::is_gaussian"))]
    pub family: Family,
    #[cfg_attr(feature = "serde", serde(default, skip_serializing_if = "std::ops::Not::not"))]
    pub has_offset: bool,
}

impl Fit {
    /// What is needed to predict from this fit, unless it has absorbed effects.
    pub fn model(&self) -> Result<Model> {
        self.check_no_effects("a model that predicts from X alone")?;
        self.model_of_terms()
    }

    pub(crate) fn model_of_terms(&self) -> Result<Model> {
        let (moments, names) = (&self.system().moments, &self.inverse().record.options.names);
        let (slots, entry) = (moments.slots(), self.standardised_covariance()?);
        let mut covariance = Symmetric::zeros(slots, moments.arithmetic.product == Number::F64x2);
        for i in (0..slots).filter(|_| self.has_inference()) {
            (i..slots).for_each(|j| covariance.set(i, j, entry(i, j)));
        }
        Ok(Model(Parts {
            version: if self.family().is_gaussian() { 1 } else { VERSION },
            names: (X..slots).map(|slot| names.of(slot)).collect(),
            scales: moments.scaling.scales.clone(),
            centres: moments.scaling.centres.clone(),
            coefficients: self.beta.iter().map(|value| [value.hi, value.lo]).collect(),
            covariance: std::mem::take(&mut covariance.hi),
            covariance_low: std::mem::take(&mut covariance.lo),
            sigma: self.likelihood.as_ref().map_or(self.sigma(), |_| Some(1.0)).filter(|_| self.has_inference()),
            df: self.df_tests(),
            family: self.family(),
            has_offset: self.likelihood.as_ref().is_some_and(|found| found.has_offset),
        }))
    }
}

impl Model {
    /// The name of each column of X.
    pub fn names(&self) -> &[String] {
        &self.0.names
    }

    /// How many standard errors an interval at a `level` such as 0.95 reaches to each side. None with no degrees of freedom.
    pub fn critical_value(&self, level: f64) -> Result<Option<f64>> {
        crate::number::distributions::t_critical(level, self.0.df)
    }
}

#[cfg(feature = "tables")]
impl Parts {
    pub(crate) fn covariance_entry(&self, i: usize, j: usize) -> crate::number::DoubleDouble {
        let index = crate::moments::triangle_index(self.scales.len(), i, j);
        let lo = self.covariance_low.get(index).copied().unwrap_or(0.0);
        crate::number::DoubleDouble { hi: self.covariance[index], lo }
    }
}

impl From<Model> for Parts {
    fn from(model: Model) -> Self {
        model.0
    }
}

impl TryFrom<Parts> for Model {
    type Error = Error;

    fn try_from(parts: Parts) -> Result<Self> {
        let refuse = |reason: String| Err(Error::Stored { what: "model", reason });
        if !(1..=VERSION).contains(&parts.version) {
            return refuse(format!("its format is version {}, and this release reads up to {VERSION}", parts.version));
        }
        let (columns, slots) = (parts.names.len(), X + parts.names.len());
        let entries = slots * (slots + 1) / 2;
        if !(1..=MAX_COLUMNS).contains(&columns)
            || [parts.scales.len(), parts.centres.len(), parts.coefficients.len()] != [slots; 3]
            || parts.covariance.len() != entries
            || ![0, entries].contains(&parts.covariance_low.len())
        {
            return refuse(format!("its lists do not have the lengths that go with {columns} columns"));
        }
        let lists = [&parts.centres, parts.coefficients.as_flattened(), &parts.covariance, &parts.covariance_low];
        if !parts.scales.iter().all(|&scale| scale.is_normal() && scale > 0.0)
            || !lists.into_iter().flatten().all(|value| value.is_finite())
            || !parts.sigma.is_none_or(|sigma| sigma.is_finite() && sigma >= 0.0 && parts.df > 0)
            || parts.coefficients[Y] != [0.0; 2]
        {
            return refuse("a number in it is out of range".to_owned());
        }
        Ok(Self(parts))
    }
}
