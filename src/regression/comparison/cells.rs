//! What a table of models says, before any format.

use std::collections::HashMap;

use super::Column;
use crate::inference::table::figure;
use crate::number::distributions::t_two_sided;
use crate::{Family, Summary};

/// A star for each of these that the p-value is under.
pub const STARS: [f64; 3] = [0.1, 0.05, 0.01];

#[derive(Clone, Default)]
pub enum Cell {
    #[default]
    Empty,
    Text(String),
    /// Digits, and the stars after them.
    Number(String, usize),
    /// Digits in brackets.
    Spread(String),
}

/// Rows of a label and a cell for each model, in sections that lines divide. The first is the heading.
pub struct Cells {
    pub sections: Vec<Vec<Vec<Cell>>>,
}

fn text(text: impl Into<String>) -> Cell {
    Cell::Text(text.into())
}

fn number(value: Option<f64>) -> Option<Cell> {
    value.map(|_| Cell::Number(figure(value, 4), 0))
}

fn count(value: u64) -> String {
    let digits = value.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// Each distinct one, in the order in which they first occur.
fn distinct<T: Clone + Eq + std::hash::Hash>(all: impl Iterator<Item = T>) -> Vec<T> {
    let mut seen = std::collections::HashSet::new();
    all.filter(|item| seen.insert(item.clone())).collect()
}

fn terms(columns: &[Column]) -> Vec<Vec<Cell>> {
    // A name that one model has twice gets two rows.
    let keyed = |column: &Column| -> Vec<(String, usize)> {
        let mut seen = HashMap::<&str, usize>::new();
        let repeats =
            column.terms.iter().map(|term| *seen.entry(&term.name).and_modify(|count| *count += 1).or_default());
        column.terms.iter().map(|term| term.name.clone()).zip(repeats).collect()
    };
    let keys = distinct(columns.iter().flat_map(keyed));
    let places: HashMap<&(String, usize), usize> = keys.iter().zip(0..).collect();
    let mut rows = vec![vec![Cell::Empty; 1 + columns.len()]; 2 * keys.len()];
    for (at, column) in (1..).zip(columns) {
        for (key, term) in keyed(column).iter().zip(&column.terms) {
            let p = term.std_error.map(|spread| t_two_sided(term.value / spread, column.model.model().0.df as f64));
            let stars = STARS.iter().filter(|&&bound| p.is_some_and(|p| p < bound)).count();
            let row = 2 * places[key];
            (rows[row][0], rows[row][at]) = (text(&term.name), Cell::Number(figure(Some(term.value), 4), stars));
            rows[row + 1][at] = term.std_error.map_or(Cell::Empty, |_| Cell::Spread(figure(term.std_error, 4)));
        }
    }
    rows
}

fn std_errors(column: &Column, summary: &Summary) -> String {
    match (summary.covariance.as_str(), summary.lags, &column.model.0.clusters[..]) {
        _ if summary.ridge > 0.0 => "none".to_owned(),
        (_, Some(lags), _) => format!("Newey-West ({lags})"),
        ("cluster", _, []) => "clustered".to_owned(),
        ("cluster", _, names) => format!("by {}", names.join(" and ")),
        ("classical", ..) => "classical".to_owned(),
        (name, ..) => name.to_uppercase(),
    }
}

impl Cells {
    pub fn new(columns: &[Column]) -> Self {
        let summaries = || columns.iter().filter_map(|column| column.model.summary());
        // None if no model has anything to say in it.
        let row = |label: &str, cell: &dyn Fn(&Column, &Summary) -> Option<Cell>| {
            let cells: Vec<_> = columns.iter().map(|column| cell(column, column.model.summary()?)).collect();
            let row = [text(label)].into_iter().chain(cells.iter().map(|cell| cell.clone().unwrap_or_default()));
            cells.iter().any(Option::is_some).then(|| row.collect::<Vec<_>>())
        };
        let line = |cell: &dyn Fn(&Column) -> String| {
            [Cell::Empty].into_iter().chain(columns.iter().map(cell).map(text)).collect()
        };
        let response = |Column { model, .. }: &Column| {
            let written = || Some(model.formula().ok()?.responses.get(model.0.response)?.label.clone());
            model.summary().map(|summary| summary.response.clone()).or_else(written).unwrap_or_default()
        };

        let labels = |summary: &Summary| -> Vec<String> {
            let each = summary.absorbed.iter().flat_map(|effect| {
                let slopes = effect.slopes.iter().map(|slope| format!("{} slopes on {slope}", effect.name));
                [format!("{} effects", effect.name)].into_iter().chain(slopes)
            });
            each.collect()
        };
        let effect = |label: String| {
            row(&label, &|_, summary| Some(text(if labels(summary).contains(&label) { "yes" } else { "no" })))
        };
        let stage = |name: &String| {
            let of = |summary: &Summary| summary.first_stage.iter().find(|stage| stage.name == *name)?.wald_statistic;
            row(&format!("First-stage F, {name}"), &|_, summary| number(of(summary)))
        };
        let endogenous = distinct(summaries().flat_map(|summary| &summary.first_stage).map(|stage| &stage.name));
        let has_family = summaries().any(|summary| summary.family != Family::Gaussian);
        let clusters =
            |summary: &Summary| summary.n_clusters.iter().copied().map(count).collect::<Vec<_>>().join(" and ");
        let fixed = |value: f64| Cell::Number(format!("{value:.2}"), 0);
        let figures = [
            row("Family", &|_, summary| has_family.then(|| text(summary.family.name()))),
            row("Weights", &|column, summary| {
                summary.weighted.then(|| text(column.model.0.weights.as_deref().unwrap_or("yes")))
            }),
            row("Ridge", &|_, summary| number(Some(summary.ridge).filter(|&lambda| lambda > 0.0))),
            row("Standard errors", &|column, summary| Some(text(std_errors(column, summary)))),
            row("Observations", &|_, summary| Some(text(count(summary.n_obs)))),
            row("Clusters", &|_, summary| (!summary.n_clusters.is_empty()).then(|| text(clusters(summary)))),
            row("R²", &|_, summary| number(summary.r_squared.filter(|_| summary.r_squared_centred))),
            row("Uncentred R²", &|_, summary| number(summary.r_squared.filter(|_| !summary.r_squared_centred))),
            row("Within R²", &|_, summary| number(summary.within_r_squared)),
            row("Log-likelihood", &|_, summary| summary.log_likelihood.filter(|_| has_family).map(fixed)),
        ];
        let sections = [
            vec![line(&|column| column.title.clone()), line(&response)],
            terms(columns),
            distinct(summaries().flat_map(labels)).into_iter().filter_map(effect).collect(),
            figures.into_iter().chain(endogenous.into_iter().map(stage)).flatten().collect(),
        ];
        Self { sections: sections.into_iter().filter(|rows| !rows.is_empty()).collect() }
    }
}
