//! Models side by side, as a table or a plot.

mod cells;
mod formats;
mod panels;
mod plot;

pub use formats::Format;

use super::SavedModel;
use crate::error::check_count;
use crate::inference::restrictions::{Known, up_to};
use crate::{Error, Result};

/// Some models and a choice of their terms, for a paper.
///
/// ```
/// use olsgpu::{Comparison, Device, Engine, Format, Options, Reading, Regression, Table};
///
/// let (engine, flats) = (Engine::new(Device::Auto)?, Table::open("examples/flats.csv", &Reading::default())?);
/// let fit = |formula| engine.fit_table(&flats, &Regression::new(formula), &Options::default())?.saved_model();
/// let models = [fit("price ~ area")?, fit("price ~ area + km_to_centre")?];
/// let latex = Comparison::new(&models).drop("Intercept").table(Format::Latex)?;
/// assert!(latex.contains(r"km\_to\_centre") && !latex.contains("Intercept"));
/// # Ok::<(), olsgpu::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Comparison<'m> {
    models: Vec<&'m SavedModel>,
    keep: Vec<String>,
    drop: Vec<String>,
    titles: Vec<String>,
}

/// One model's estimates of the chosen terms.
struct Column<'m> {
    model: &'m SavedModel,
    title: String,
    terms: Vec<Estimate>,
}

struct Estimate {
    name: String,
    /// Among the columns of X, unless it is the intercept.
    column: Option<usize>,
    value: f64,
    std_error: Option<f64>,
}

impl<'m> Comparison<'m> {
    /// With all their terms, under the titles (1), (2), ….
    pub fn new(models: impl IntoIterator<Item = &'m SavedModel>) -> Self {
        Self { models: models.into_iter().collect(), keep: Vec::new(), drop: Vec::new(), titles: Vec::new() }
    }

    /// With only these terms, and any from other calls. It is a name, a term of a formula, a pattern with `*` and `?`, or
    /// a list of those with commas. One that matches nothing is an error.
    #[must_use]
    pub fn keep(mut self, terms: impl Into<String>) -> Self {
        self.keep.push(terms.into());
        self
    }

    /// Without these terms, which are given in the same way.
    #[must_use]
    pub fn drop(mut self, terms: impl Into<String>) -> Self {
        self.drop.push(terms.into());
        self
    }

    /// With a title for each model.
    #[must_use]
    pub fn titles(mut self, titles: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.titles = titles.into_iter().map(Into::into).collect();
        self
    }

    /// The estimates over their standard errors, and below them the effects, the kind of errors and the counts.
    pub fn table(&self, format: Format) -> Result<String> {
        Ok(format.write(&cells::Cells::new(&self.columns()?)))
    }

    /// The estimates with their intervals at a `level` such as 0.95, as SVG. Each `i()` is drawn as an event study. The
    /// intercept is left out, unless it is kept by name or there is nothing else.
    pub fn plot(&self, level: f64) -> Result<String> {
        let mut columns = self.columns()?;
        let has_others = columns.iter().flat_map(|column| &column.terms).any(|term| term.column.is_some());
        if has_others && !self.keep.iter().any(|terms| terms.contains("Intercept")) {
            columns.iter_mut().for_each(|column| column.terms.retain(|term| term.column.is_some()));
        }
        Ok(plot::svg(&panels::of(&columns, level)?, &columns, level))
    }

    fn columns(&self) -> Result<Vec<Column<'m>>> {
        check_count("the number of models", self.models.len().max(1), self.models.len())?;
        if !self.titles.is_empty() {
            check_count("the number of titles", self.models.len(), self.titles.len())?;
        }
        let known: Vec<Known> = self.models.iter().map(|model| model.known()).collect();
        let (keep, drop) = (matched(&known, &self.keep)?, matched(&known, &self.drop)?);
        let column = |(at, (&model, known)): (usize, (&&'m SavedModel, &Known))| {
            let (first, values, std_errors) =
                (model.has_intercept().into(), model.coefficients(), model.std_errors(known));
            let is_shown =
                |&term: &usize| known.kept[term] && (self.keep.is_empty() || keep[at][term]) && !drop[at][term];
            let estimate = |term: usize| Estimate {
                name: known.names[term].clone(),
                column: term.checked_sub(first),
                value: values[term],
                std_error: std_errors[term],
            };
            let title = self.titles.get(at).cloned().unwrap_or_else(|| format!("({})", at + 1));
            Column { model, title, terms: (0..values.len()).filter(is_shown).map(estimate).collect() }
        };
        Ok(self.models.iter().zip(&known).enumerate().map(column).collect())
    }
}

/// By model and by term: whether any of the patterns matches it.
fn matched(known: &[Known], patterns: &[String]) -> Result<Vec<Vec<bool>>> {
    let mut found: Vec<Vec<bool>> = known.iter().map(|known| vec![false; known.names.len()]).collect();
    let mut add = |pattern: &str| {
        let each = known
            .iter()
            .zip(&mut found)
            .map(|(known, found)| known.matching(pattern).into_iter().map(|term| found[term] = true).count());
        each.sum::<usize>() > 0
    };
    for whole in patterns {
        let mut rest = Some(whole.as_str()).filter(|whole| !add(whole));
        while let Some(list) = rest {
            let pattern = up_to(list, ",");
            if !add(pattern) {
                return Err(Error::Terms { text: whole.clone(), reason: known[known.len() - 1].unknown(pattern) });
            }
            rest = list.get(pattern.len() + 1..);
        }
    }
    Ok(found)
}
