//! Fits of formulas, and saved models.

use std::path::PathBuf;
use std::sync::Arc;

use olsgpu::{Regression, SavedModel, TablePrediction, TableResiduals};
use pyo3::prelude::*;
use pyo3::types::PyType;

use crate::arrays::Packed;
use crate::call::{Choices, Link, exception};
use crate::fits::{ByRow, Figures, Model, Overview, is_on_gpu, json, unreadable};
use crate::frames::Table;
use crate::process::Local;

/// `olsgpu._formulas.Request`.
#[derive(FromPyObject)]
pub struct Request {
    formula: String,
    weights: Option<String>,
    clusters: Vec<String>,
    condition: Option<String>,
    by: Vec<String>,
}

impl Request {
    pub fn regression(self) -> Regression {
        let regression = self.weights.into_iter().fold(Regression::new(self.formula), Regression::weights);
        let regression = self.condition.into_iter().fold(regression, Regression::filter);
        self.by.into_iter().fold(self.clusters.into_iter().fold(regression, Regression::cluster), Regression::by)
    }
}

/// The columns that it may read, or None for all, and whether it is one fit.
#[pyfunction]
pub fn survey(request: Request) -> PyResult<(Option<Vec<String>>, bool)> {
    let regression = request.regression();
    Ok((regression.columns().map_err(exception)?, regression.is_single().map_err(exception)?))
}

#[pyclass(frozen, module = "olsgpu._native")]
pub struct TableFit(Local<olsgpu::TableFit>, Link);

#[pymethods]
impl TableFit {
    fn figures(&self, py: Python) -> PyResult<(Figures, Saved)> {
        self.0.run(py, &self.1, |fit| {
            let saved = fit.saved_model()?;
            Ok((Figures::summed_up(fit.fit(), saved.summary(), saved.model().clone())?, Saved(saved.into())))
        })
    }

    fn diagnostics(&self, py: Python) -> PyResult<String> {
        let options = self.1.options();
        self.0.run(py, &self.1, move |fit| Ok(json(&fit.diagnostics(&options)?)))
    }

    fn by_row(&self, py: Python, has_leverage: bool) -> PyResult<ByRow> {
        let options = self.1.options();
        self.0.run(py, &self.1, move |fit| {
            let mut all = ByRow::default();
            for rows in fit.residuals(has_leverage, &options) {
                let TableResiduals { fitted, residuals, leverage, .. } = rows?;
                [(&mut all.0, fitted), (&mut all.1, residuals), (&mut all.2, leverage)]
                    .into_iter()
                    .for_each(|(all, more)| all.0.extend(more));
            }
            Ok(all)
        })
    }
}

/// One response in one group.
#[derive(IntoPyObject)]
pub struct Member {
    labels: Vec<String>,
    response: String,
    dropped: u64,
    fit: Option<TableFit>,
}

/// Every fit, their overview if there are groups, and the warnings that concern none.
#[pyfunction]
pub fn fit_table(
    py: Python,
    choices: Choices,
    table: &Table,
    request: Request,
) -> PyResult<(Vec<Member>, Overview, Vec<String>)> {
    let (link, table) = (choices.link(), table.table());
    let later = link.clone();
    choices.run_with(py, &link, move |engine, options| {
        let (found, mut overview) =
            (engine.fit_table_many(&table, &request.regression(), &options)?, Overview::default());
        let terms = found
            .fits
            .iter()
            .find_map(|member| member.fit.as_ref().ok())
            .map_or(0, |fit| fit.fit().coefficients().len());
        let mut members = Vec::new();
        for member in found.fits {
            if !member.group.is_empty() {
                let warnings =
                    member.fit.iter().map(|fit| fit.summary(0.95)).next().transpose()?.map(|summary| summary.warnings);
                overview.add(terms, member.fit.as_ref().map(|fit| (fit.fit(), warnings.unwrap_or_default())));
            }
            let fit = member.fit.ok().map(|fit| {
                let on_gpu = is_on_gpu(fit.fit());
                TableFit(Local::new(fit, on_gpu), later.clone())
            });
            let labels = member.group.into_iter().map(|(_, label)| label).collect();
            members.push(Member { labels, response: member.response, dropped: member.n_dropped, fit });
        }
        Ok((members, overview, found.warnings))
    })
}

#[derive(IntoPyObject)]
pub struct Effect {
    name: String,
    /// By column and then by level.
    labels: Vec<Vec<String>>,
    estimates: Packed<f64>,
    slopes: Vec<(String, Packed<f64>)>,
}

/// It holds no device, and pickles as its file's text.
#[pyclass(frozen, module = "olsgpu._native")]
pub struct Saved(pub Arc<SavedModel>);

#[pymethods]
impl Saved {
    #[new]
    fn new(json: &str) -> PyResult<Self> {
        Ok(Self(SavedModel::from_json(json).map_err(exception)?.into()))
    }

    #[staticmethod]
    fn open(py: Python, path: PathBuf) -> PyResult<Self> {
        Link::default().run(py, move |_| Ok(Self(SavedModel::open(path)?.into())))
    }

    #[staticmethod]
    fn of_columns(model: &Model, summary: &str) -> PyResult<Self> {
        Ok(Self(
            SavedModel::of_columns(olsgpu::Model::clone(&model.0), serde_json::from_str(summary).map_err(unreadable)?)
                .into(),
        ))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> (Bound<'py, PyType>, (String,)) {
        (py.get_type::<Self>(), (self.0.to_json(),))
    }

    fn to_json(&self) -> String {
        self.0.to_json()
    }

    fn columns(&self) -> Vec<String> {
        self.0.columns()
    }

    fn warnings(&self) -> Vec<String> {
        self.0.warnings()
    }

    /// As JSON.
    fn test(&self, py: Python, hypothesis: &str) -> PyResult<String> {
        Ok(json(&py.detach(|| self.0.test(hypothesis)).map_err(exception)?))
    }

    /// The same for each term that has a test, and why the others have none.
    fn test_terms(&self, py: Python) -> PyResult<(Vec<String>, Vec<String>)> {
        let (found, mut refusals) = (py.detach(|| self.0.test_terms()).map_err(exception)?, Vec::new());
        let tests =
            found.iter().filter_map(|test| test.as_ref().map_err(|error| refusals.push(error.to_string())).ok());
        Ok((tests.map(json).collect(), refusals))
    }

    fn effects(&self, py: Python) -> Vec<Effect> {
        let each = |effect: &olsgpu::Effect<Vec<String>>| Effect {
            name: effect.name.clone(),
            labels: (0..effect.levels.first().map_or(0, Vec::len))
                .map(|column| effect.levels.iter().map(|labels| labels[column].clone()).collect())
                .collect(),
            estimates: Packed(effect.estimates.clone()),
            slopes: effect.slopes.iter().map(|(name, values)| (name.clone(), Packed(values.clone()))).collect(),
        };
        py.detach(|| self.0.effects().iter().map(each).collect())
    }

    fn figures(&self) -> Figures {
        let (saved, names) = (&self.0, self.0.model().names());
        let aliased = (0..names.len()).filter(|&column| saved.aliased().contains(&names[column])).collect();
        Figures::new(saved.summary(), saved.model().clone(), saved.coefficients(), aliased, saved.covariance_matrix())
    }

    /// The means and, for an interval of the confidence or of a new row, its two ends. Then the warnings.
    fn predict(
        &self,
        py: Python,
        choices: Choices,
        table: &Table,
        interval: Option<bool>,
        level: f64,
    ) -> PyResult<(Vec<Packed<f64>>, Vec<String>)> {
        let (saved, table) = (self.0.clone(), table.table());
        choices.run(py, move |engine, options| {
            let (mut columns, mut all_warnings) = (Vec::new(), Vec::new());
            columns.resize_with(if interval.is_some() { 3 } else { 1 }, Packed::default);
            for rows in engine.predict_table(&saved, &table, level, &options)? {
                let TablePrediction { fitted, confidence, prediction, warnings, .. } = rows?;
                let [low, high] = if interval == Some(true) { prediction } else { confidence };
                columns
                    .iter_mut()
                    .zip([fitted, low, high])
                    .for_each(|(all, more): (&mut Packed<f64>, _)| all.0.extend(more));
                all_warnings.extend(warnings);
            }
            Ok((columns, all_warnings))
        })
    }
}
