//! The model file. docs/formats.md describes it, and every later release must read it.

use std::io::{BufReader, Read};
use std::path::Path;

use olsgpu_tables::design::{Learned, Span};
use olsgpu_tables::formula::Formula;
use olsgpu_tables::table::{Dialect, Kind, tidy};
use serde::{Deserialize, Serialize};

use super::TableFit;
use super::effects::Labelled;
use crate::moments::{ONES, X, Y};
use crate::number::DoubleDouble;
use crate::solve::system::{Contrast, between};
use crate::{Effect, Error, Model, Result, Summary};

const FORMAT: &str = "olsgpu model";
const VERSION: u64 = 2;

/// What every version starts with.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Tag {
    format: String,
    version: u64,
}

/// Version 1 lacks the fields that have defaults.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Stored {
    #[serde(flatten)]
    tag: Tag,
    formula: String,
    /// The columns that `.` stood for.
    dot: Vec<String>,
    /// Which of the formula's responses it is of.
    #[serde(default)]
    pub response: usize,
    #[serde(flatten)]
    pub learned: Learned,
    #[serde(default)]
    pub reading: Dialect,
    pub weights: Option<String>,
    aliased: Vec<String>,
    model: Model,
    #[serde(default)]
    summary: Option<Summary>,
    #[serde(default)]
    effects: Labelled,
    /// The most connected components of any two of those.
    #[serde(default)]
    components: usize,
    /// The formula's terms, and the columns that the errors are clustered by.
    #[serde(default)]
    pub terms: Vec<Span>,
    #[serde(default)]
    pub clusters: Vec<String>,
    /// For messages.
    #[serde(skip)]
    name: String,
}

/// A formula, what it learned from its table, and its estimates: what `olsgpu fit --save` writes, and what
/// [`Engine::predict_table`](crate::Engine::predict_table) takes. Every later release will read its JSON.
#[derive(Clone, Debug)]
pub struct SavedModel(pub(super) Stored);

impl TableFit {
    /// What is needed to predict from this fit, with its summary.
    pub fn saved_model(&self) -> Result<SavedModel> {
        let (data, plan) = (&self.design.data, &self.design.data.plan);
        let mut saved = SavedModel::new(plan.formula.text.clone(), self.fit.model_of_terms()?, self.summary(0.95)?);
        saved.0.dot = plan.formula.dot.clone().unwrap_or_default();
        (saved.0.response, saved.0.weights) = (self.response, plan.request.weights.clone());
        (saved.0.learned, saved.0.reading) = (data.learned(), data.table.dialect(&plan.wanted));
        (saved.0.terms, saved.0.clusters) = (self.design.encoding.spans(&plan.formula), plan.request.clusters.clone());
        saved.0.effects = Labelled::new(self.fit.absorption.clone(), &self.design.effects);
        saved.0.components = self.fit.absorption.as_ref().map_or(0, |found| found.catalogue.most_components());
        Ok(saved)
    }
}

impl SavedModel {
    fn new(formula: String, model: Model, summary: Summary) -> Self {
        let (tag, (dot, response, learned, reading, weights)) =
            (Tag { format: FORMAT.to_owned(), version: VERSION }, Default::default());
        let (aliased, name) = (summary.aliased.clone(), "the model".to_owned());
        Self(Stored {
            tag,
            formula,
            dot,
            response,
            learned,
            reading,
            weights,
            aliased,
            model,
            summary: Some(summary),
            effects: Labelled::default(),
            components: 0,
            terms: Vec::new(),
            clusters: Vec::new(),
            name,
        })
    }

    /// For a fit of a matrix, whose columns a table must then have under the model's names.
    pub fn of_columns(mut model: Model, summary: Summary) -> Self {
        let has_intercept = summary.terms.len() + summary.aliased.len() > model.names().len();
        model.0.names.iter_mut().for_each(|name| *name = tidy(name.as_str().into()).into_owned());
        let (dot, mut response) = (model.names().to_vec(), "y".to_owned());
        while dot.contains(&response) {
            response.push('_');
        }
        let mut saved = Self::new(format!("{response} ~ {}.", if has_intercept { "" } else { "0 + " }), model, summary);
        saved.0.learned.kinds = dot.iter().map(|name| (name.clone(), Kind::Number)).collect();
        saved.0.dot = dot;
        saved
    }

    /// Reads a file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let name = path.as_ref().display().to_string();
        let file = std::fs::File::open(path).map_err(|error| Error::Table { message: format!("{name}: {error}") })?;
        Self::read(BufReader::new(file), name)
    }

    /// From the text of such a file.
    pub fn from_json(json: &str) -> Result<Self> {
        Self::read(json.as_bytes(), "the model".to_owned())
    }

    /// The text of such a file.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(&self.0).expect("every key is a string") + "\n"
    }

    fn read(json: impl Read, name: String) -> Result<Self> {
        let refuse = |problem: String| Error::Table { message: format!("{name}: {problem}") };
        let unreadable = |error: serde_json::Error| {
            refuse(format!("it is cut short, damaged, or not a model from `olsgpu fit --save`: {error}"))
        };
        // As a stream, so that a large data file given in its place is refused at its first byte.
        let value: serde_json::Value = serde_json::from_reader(json).map_err(unreadable)?;
        let stored = match Tag::deserialize(&value).map_err(unreadable)? {
            Tag { format, .. } if format != FORMAT => {
                Err(refuse("it is not a model from `olsgpu fit --save`".to_owned()))
            }
            Tag { version: 1..=VERSION, .. } => serde_json::from_value(value).map_err(unreadable),
            Tag { version, .. } => {
                Err(refuse(format!("its format is version {version}, and this release reads up to {VERSION}")))
            }
        }?;
        let saved = Self(Stored { name, ..stored });
        let formula = saved.formula().map_err(|error| saved.damaged(error))?;
        let terms = saved.model().names().len() + usize::from(saved.has_intercept());
        let counts_agree = saved.summary().is_none_or(|summary| summary.terms.len() + saved.0.aliased.len() == terms);
        let is_whole = |span: &Span| {
            span.columns.iter().all(|&column| column < saved.model().names().len())
                && span.event.as_ref().is_none_or(|event| event.levels.len() == span.columns.len())
        };
        let counts_agree = counts_agree && saved.0.terms.iter().all(is_whole);
        if saved.0.learned.suits(&formula) && saved.0.effects.suit(&formula) && counts_agree {
            Ok(saved)
        } else {
            Err(saved.damaged("its parts do not go with its formula"))
        }
    }

    pub(super) fn formula(&self) -> olsgpu_tables::Result<Formula> {
        Formula::parse(&self.0.formula, &self.0.dot).map(Formula::without_instruments)
    }

    pub(super) fn damaged(&self, problem: impl std::fmt::Display) -> Error {
        Error::Table { message: format!("{}: it is damaged: {problem}", self.0.name) }
    }

    /// The absorbed effects in the formula's order. A level has a label for each of its effect's columns.
    pub fn effects(&self) -> &[Effect<Vec<String>>] {
        self.0.effects.get()
    }

    /// For predictions from a matrix whose columns are already encoded. They are of the terms alone, with no offset or effect.
    pub fn model(&self) -> &Model {
        &self.0.model
    }

    /// With 95% intervals. Version 1 of the format has none.
    pub fn summary(&self) -> Option<&Summary> {
        self.0.summary.as_ref()
    }

    /// The names of the columns that were left out as collinear.
    pub fn aliased(&self) -> &[String] {
        &self.0.aliased
    }

    /// The columns that a prediction reads, if the table has them all.
    pub fn columns(&self) -> Vec<String> {
        let of = |formula: Formula| formula.right_columns().cloned().collect();
        self.formula().map_or(Vec::new(), of).into_iter().chain(self.0.weights.clone()).collect()
    }

    /// What to know before trusting any of its predictions.
    pub fn warnings(&self) -> Vec<String> {
        let aliased = format!(
            "the fit left out {} as collinear, so the predictions hold only for rows in which that is still so",
            self.0.aliased.join(", ")
        );
        let apart = format!(
            "the effects form {} connected components, so a prediction holds only if its levels are all from one",
            self.0.components
        );
        let has_aliased = !self.0.aliased.is_empty() && self.formula().is_ok_and(|formula| !formula.terms.is_empty());
        has_aliased.then_some(aliased).into_iter().chain((self.0.components > 1).then_some(apart)).collect()
    }

    /// With no other term, the intercept is one of the model's columns.
    pub(super) fn has_intercept(&self) -> bool {
        self.formula().is_ok_and(|formula| formula.intercept && !formula.terms.is_empty())
    }

    /// For each term: what gives it from the stored coefficients, and its unit.
    pub(super) fn contrasts(&self) -> Vec<(Contrast, f64)> {
        let parts = &self.0.model.0;
        let slopes = || X..parts.scales.len();
        let shifts = slopes().map(|slot| (slot, DoubleDouble::from(-parts.centres[slot])));
        let intercept = self
            .has_intercept()
            .then(|| ([(ONES, 1.0.into())].into_iter().chain(shifts).collect(), 1.0 / parts.scales[Y]));
        intercept
            .into_iter()
            .chain(slopes().map(|slot| (vec![(slot, 1.0.into())], parts.scales[slot] / parts.scales[Y])))
            .collect()
    }

    /// As [`Fit::coefficients`](crate::Fit::coefficients).
    pub fn coefficients(&self) -> Vec<f64> {
        let parts = &self.0.model.0;
        let value = |(contrast, unit): (Contrast, f64)| {
            let shift = DoubleDouble::from(if contrast[0].0 == ONES { parts.centres[Y] } else { 0.0 });
            let stored = |&(slot, share): &(usize, DoubleDouble)| {
                share * DoubleDouble { hi: parts.coefficients[slot][0], lo: parts.coefficients[slot][1] }
            };
            (contrast.iter().map(stored).sum::<DoubleDouble>() + shift).hi * unit
        };
        self.contrasts().into_iter().map(value).collect()
    }

    /// As [`Fit::covariance_matrix`](crate::Fit::covariance_matrix).
    pub fn covariance_matrix(&self) -> Option<Vec<f64>> {
        let (parts, terms) = (&self.0.model.0, self.contrasts());
        let entry = |i: usize, j: usize| parts.covariance_entry(i, j);
        let pairs = terms.iter().flat_map(|a| terms.iter().map(move |b| between(&a.0, &b.0, entry).hi * a.1 * b.1));
        parts.sigma.map(|_| pairs.collect())
    }
}
