//! A fit's figures as plain data.

use std::collections::BTreeMap;
use std::fmt;

use super::{AbsorbedEffect, ChiSquaredTest, FTest, FirstStage, Fit, WaldTest, robust};
use crate::Result;
use crate::device::DeviceInfo;
use crate::moments::{X, Y};
use crate::number::{Family, distributions};
use crate::options::Covariance;

/// One estimated coefficient and its inference.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Term {
    /// `Intercept`, or the column's name.
    pub name: String,
    /// The coefficient.
    pub estimate: f64,
    /// Its standard error, under the fit's covariance.
    pub std_error: Option<f64>,
    /// The estimate over its standard error.
    pub t_value: Option<f64>,
    /// Two-sided, from Student's t with [`Fit::df_inference`] degrees of freedom, or for a family from the normal distribution.
    pub p_value: Option<f64>,
    /// The lower end of the confidence interval.
    pub ci_low: Option<f64>,
    /// The upper end.
    pub ci_high: Option<f64>,
}

/// Checks of a fit's assumptions. What does not apply is left out: the last two with a family, and the first two with instruments.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Diagnostics {
    /// See [`Fit::variance_inflation`].
    pub vif: Vec<Inflation>,
    /// Koenker's form of the test that the variance does not depend on the terms: n·R² of we² on X and a constant.
    pub breusch_pagan: Option<ChiSquaredTest>,
    /// Of √w·e in the rows' order. It is near 2 if neighbours are unrelated.
    pub durbin_watson: Option<f64>,
}

/// One term's variance inflation factor.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Inflation {
    /// The term's name.
    pub name: String,
    /// At least 1.
    pub vif: f64,
}

/// The figures of a regression table, from [`Fit::summary`]. It displays as that table.
///
/// With the `serde` feature it has the shape of the command's JSON. [`Fit`] has a method of the same name for most fields.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
#[allow(missing_docs, reason = "the methods of `Fit` document them")]
pub struct Summary {
    /// The table's heading: `y`, or `y1`, `y2`, … among several, for the caller to change.
    pub response: String,
    pub terms: Vec<Term>,
    /// The level of the intervals.
    pub level: f64,
    /// The names of the columns left out as collinear.
    pub aliased: Vec<String>,
    pub n_obs: u64,
    /// Rows whose weight was zero. A caller that dropped others can add them.
    pub n_dropped: u64,
    /// For a fit of a table, by column: the dropped rows that lack it.
    #[cfg_attr(feature = "serde", serde(default))]
    pub missing: BTreeMap<String, u64>,
    pub n_clusters: Vec<u64>,
    pub df_model: u64,
    pub df_resid: u64,
    pub df_inference: u64,
    pub df_effective: f64,
    /// λ, or zero for least squares.
    pub ridge: f64,
    pub r_squared: Option<f64>,
    pub adj_r_squared: Option<f64>,
    pub r_squared_centred: bool,
    /// The absorbed effects, their rank, the rows that were dropped as singletons, and the R² of what the effects leave.
    #[cfg_attr(feature = "serde", serde(default))]
    pub absorbed: Vec<AbsorbedEffect>,
    #[cfg_attr(feature = "serde", serde(default))]
    pub df_absorbed: u64,
    #[cfg_attr(feature = "serde", serde(default))]
    pub n_singletons: u64,
    #[cfg_attr(feature = "serde", serde(default))]
    pub within_r_squared: Option<f64>,
    /// With instruments: for each endogenous term, and the classical tests that none is endogenous and that all the
    /// instruments are valid. The last needs more instruments than endogenous terms.
    #[cfg_attr(feature = "serde", serde(default))]
    pub first_stage: Vec<FirstStage>,
    #[cfg_attr(feature = "serde", serde(default))]
    pub wu_hausman: Option<FTest>,
    #[cfg_attr(feature = "serde", serde(default))]
    pub sargan: Option<ChiSquaredTest>,
    /// The family, the deviance, and for any but gaussian its iterations and the rows that were dropped as separated.
    #[cfg_attr(feature = "serde", serde(default))]
    pub family: Family,
    #[cfg_attr(feature = "serde", serde(default))]
    pub deviance: Option<f64>,
    #[cfg_attr(feature = "serde", serde(default))]
    pub iterations: Option<u64>,
    #[cfg_attr(feature = "serde", serde(default))]
    pub n_separated: u64,
    pub sigma: Option<f64>,
    pub f_statistic: Option<f64>,
    pub f_p_value: Option<f64>,
    pub log_likelihood: Option<f64>,
    pub aic: Option<f64>,
    pub bic: Option<f64>,
    /// For the caller to add: joint tests, one for each term of the formula, and the checks that take another pass.
    #[cfg_attr(feature = "serde", serde(default))]
    pub tests: Vec<WaldTest>,
    #[cfg_attr(feature = "serde", serde(default, skip_serializing_if = "Vec::is_empty"))]
    pub term_tests: Vec<WaldTest>,
    #[cfg_attr(feature = "serde", serde(default, skip_serializing_if = "Option::is_none"))]
    pub diagnostics: Option<Diagnostics>,
    pub weighted: bool,
    /// The covariance's [name](Covariance::name), and for Newey-West its lags.
    pub covariance: String,
    pub lags: Option<u64>,
    pub precision: String,
    pub digits: f64,
    #[cfg_attr(feature = "serde", serde(default))]
    pub std_error_digits: Option<f64>,
    pub warnings: Vec<String>,
    /// Lines for under the table, to which the caller can add.
    pub notes: Vec<String>,
    pub device: DeviceInfo,
    pub kernels: Vec<String>,
}

const USUAL_LEVEL: f64 = 0.95;

impl Fit {
    /// The estimated terms in order, without the aliased ones, with 95% intervals.
    pub fn terms(&self) -> Vec<Term> {
        self.terms_at(USUAL_LEVEL).expect("the usual level is valid")
    }

    fn terms_at(&self, level: f64) -> Result<Vec<Term>> {
        let (system, names, intervals) =
            (self.system(), &self.inverse().record.options.names, self.confidence_intervals(level)?);
        let term = |(index, slot): (usize, usize)| {
            let (estimate, std_error) = (self.coefficients()[index], self.std_errors()[index]);
            let t_value = std_error.and_then(|std_error| distributions::finite(estimate / std_error));
            let p_value = t_value.map(|t| distributions::t_two_sided(t, self.df_tests() as f64));
            let (ci_low, ci_high) = intervals[index].unzip();
            Term { name: names.of(slot), estimate, std_error, t_value, p_value, ci_low, ci_high }
        };
        Ok(system.terms().enumerate().filter(|(_, slot)| system.swept.kept[*slot]).map(term).collect())
    }

    fn notes(&self, has_f_test: bool) -> Vec<String> {
        let (mut notes, catalogue) = (Vec::new(), self.absorption.as_ref().map(|found| &*found.catalogue));
        if self.sandwich.is_some() && !has_f_test && self.df_model() > 0 && self.rss.hi > 0.0 {
            notes
                .push("F is undefined, because the slopes' covariance is singular or not positive definite".to_owned());
        }
        if let Some(count @ 2..) = catalogue.map(|catalogue| catalogue.most_components()) {
            notes.push(format!("The effects form {count} connected components, and compare only within each"));
        }
        let ends = if self.family().is_binary() { "all 0 or all 1" } else { "all 0" };
        for ((name, ..), levels) in
            catalogue.iter().flat_map(|catalogue| catalogue.listed().zip(&catalogue.dropped.levels))
        {
            notes.extend((*levels > 0).then(|| {
                format!("Dropped as separated: {levels} of the levels of {name}, whose responses are {ends}")
            }));
        }
        if self.likelihood.as_ref().is_some_and(|found| found.has_fractions) {
            notes.push("A response between 0 and 1 is a share of as many trials as its row's weight".to_owned());
        }
        let failure = self.inverse().record.failure.as_ref();
        notes.extend(failure.map(|cause| format!("the CPU took over from the GPU, because {cause}")));
        notes
    }

    /// Every figure of the table, with intervals at a `level` such as 0.95.
    pub fn summary(&self, level: f64) -> Result<Summary> {
        let (row_counts, options, f_test) =
            (self.system().moments.row_counts, &self.inverse().record.options, self.f_test());
        let (catalogue, instrumented) =
            (self.absorption.as_ref().map(|found| &*found.catalogue), self.instrumented.as_deref());
        let effect = |(name, levels, slopes): (&String, usize, &[String])| AbsorbedEffect {
            name: name.clone(),
            levels: levels as u64,
            slopes: slopes.to_vec(),
        };
        let (n_singletons, of_levels) =
            catalogue.map_or((0, 0), |found| (found.dropped.singletons, found.dropped.separated));
        let likelihood = self.likelihood.as_deref();
        let n_separated = of_levels + likelihood.map_or(0, |found| found.separated.len() as u64);
        let is_weighted =
            likelihood.map(|found| found.is_weighted).or(catalogue.map(|catalogue| catalogue.is_weighted));
        Ok(Summary {
            response: options.names.of(Y),
            terms: self.terms_at(level)?,
            level,
            aliased: self.aliased().into_iter().map(|column| options.names.of(X + column)).collect(),
            n_obs: self.n_obs(),
            n_dropped: row_counts.zero_weights - n_singletons - n_separated,
            missing: BTreeMap::new(),
            n_clusters: self.n_clusters().to_vec(),
            df_model: self.df_model(),
            df_resid: self.df_resid(),
            df_inference: self.df_inference(),
            df_effective: self.df_effective(),
            ridge: options.ridge,
            r_squared: self.r_squared(),
            adj_r_squared: self.adj_r_squared(),
            r_squared_centred: self.has_constant(),
            absorbed: catalogue.iter().flat_map(|catalogue| catalogue.listed()).map(effect).collect(),
            df_absorbed: self.system().absorbed_rank(),
            n_singletons,
            within_r_squared: catalogue.and_then(|_| self.r_squared_of_terms()),
            first_stage: instrumented.map(|found| found.first_stage.clone()).unwrap_or_default(),
            wu_hausman: instrumented.and_then(|found| found.wu_hausman),
            sargan: instrumented.and_then(|found| found.sargan),
            family: self.family(),
            deviance: self.deviance(),
            iterations: likelihood.map(|found| found.iterations),
            n_separated,
            sigma: self.sigma(),
            f_statistic: f_test.map(|test| test.statistic),
            f_p_value: f_test.map(|test| test.p_value),
            log_likelihood: self.log_likelihood(),
            aic: self.aic(),
            bic: self.bic(),
            tests: Vec::new(),
            term_tests: Vec::new(),
            diagnostics: None,
            weighted: is_weighted.unwrap_or(row_counts.weighted),
            covariance: options.covariance.name().to_owned(),
            lags: match options.covariance {
                Covariance::Hac { lags } => lags.or(Some(robust::default_lags(self.n_obs()))),
                _ => None,
            },
            precision: self.precision().name().to_owned(),
            digits: self.digits(),
            std_error_digits: self.std_error_digits(),
            warnings: self.warnings().iter().map(ToString::to_string).collect(),
            notes: self.notes(f_test.is_some()),
            device: self.device().clone(),
            kernels: self.kernels().iter().map(|run| run.name.to_owned()).collect(),
        })
    }
}

/// The table with 95% intervals, and then the warnings.
impl fmt::Display for Fit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.summary(USUAL_LEVEL).map_err(|_| fmt::Error)?.fmt(f)
    }
}
