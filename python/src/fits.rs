//! Fits, groups of them, and prediction.

use std::sync::Arc;

use olsgpu::{DeviceKind, Fit, Groups, Summary};
use pyo3::exceptions::{PyIndexError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyType;

use crate::arrays::{Array, Flat, Observations, Packed, defined};
use crate::call::{Choices, Link};
use crate::process::Local;

pub fn unreadable(error: serde_json::Error) -> PyErr {
    PyValueError::new_err(error.to_string())
}

pub fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("every key is a string")
}

/// What prediction needs. It holds no device, and pickles as its stored form.
#[pyclass(frozen, module = "olsgpu._native")]
pub struct Model(pub Arc<olsgpu::Model>);

#[pymethods]
impl Model {
    #[new]
    fn new(json: &str) -> PyResult<Self> {
        serde_json::from_str(json).map(|model| Self(Arc::new(model))).map_err(unreadable)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyType>, (String,))> {
        Ok((py.get_type::<Self>(), (serde_json::to_string(&*self.0).map_err(unreadable)?,)))
    }

    fn names(&self) -> Vec<String> {
        self.0.names().to_vec()
    }

    fn critical_value(&self, level: f64) -> PyResult<f64> {
        Ok(self.0.critical_value(level).map_err(|error| PyValueError::new_err(error.to_string()))?.unwrap_or(f64::NAN))
    }

    /// As `Saved::predict`.
    fn predict(
        &self,
        py: Python,
        choices: Choices,
        rows: (Array, Option<Flat<f64>>),
        interval: Option<bool>,
        level: f64,
    ) -> PyResult<(Vec<Packed<f64>>, Vec<String>)> {
        let (model, (x, offset)) = (self.0.clone(), rows);
        choices.run(py, move |engine, options| {
            let found = engine.predict(&model, &x.matrix()?, &options)?;
            let found = offset.iter().try_fold(found, |found, offset| found.offset(offset.slice()))?;
            let ends = interval.map(|is_new| {
                if is_new { found.prediction_intervals(level, None) } else { found.confidence_intervals(level) }
            });
            let ends = ends.transpose()?.into_iter().flat_map(|ends| {
                [
                    defined(ends.iter().map(|ends| Some(ends.as_ref()?.0))),
                    defined(ends.iter().map(|ends| Some(ends.as_ref()?.1))),
                ]
            });
            Ok((
                [Packed(found.fitted)].into_iter().chain(ends).collect(),
                found.warnings.iter().map(ToString::to_string).collect(),
            ))
        })
    }
}

/// The arguments of `olsgpu.Result`.
#[derive(IntoPyObject)]
pub struct Figures {
    summary: String,
    model: Model,
    coefficients: Packed<f64>,
    aliased: Vec<usize>,
    covariance: Packed<f64>,
}

impl Figures {
    pub fn of(fit: &Fit) -> olsgpu::Result<Self> {
        Self::summed_up(fit, Some(&fit.summary(0.95)?), fit.model()?)
    }

    pub fn summed_up(fit: &Fit, summary: Option<&Summary>, model: olsgpu::Model) -> olsgpu::Result<Self> {
        Ok(Self::new(summary, model, fit.coefficients().to_vec(), fit.aliased(), fit.covariance_matrix()?))
    }

    pub fn new(
        summary: Option<&Summary>,
        model: olsgpu::Model,
        coefficients: Vec<f64>,
        aliased: Vec<usize>,
        covariance: Option<Vec<f64>>,
    ) -> Self {
        Self {
            summary: json(&summary),
            model: Model(model.into()),
            covariance: Packed(covariance.unwrap_or_else(|| vec![f64::NAN; coefficients.len().pow(2)])),
            coefficients: Packed(coefficients),
            aliased,
        }
    }
}

/// A summary that is given as JSON, as text and as HTML.
#[pyfunction]
pub fn table(summary: &str) -> PyResult<(String, String)> {
    let summary: Summary = serde_json::from_str(summary).map_err(unreadable)?;
    Ok((summary.to_string(), summary.to_html()))
}

pub fn is_on_gpu(fit: &Fit) -> bool {
    fit.device().kind == DeviceKind::Gpu
}

/// The fitted values, the residuals and, if it was asked for, the leverage.
pub type ByRow = (Packed<f64>, Packed<f64>, Packed<f64>);

/// A fit of arrays, for its values by row.
#[pyclass(frozen, module = "olsgpu._native")]
pub struct ArrayFit(Local<Fit>, Link);

#[pymethods]
impl ArrayFit {
    fn diagnostics(&self, py: Python, rows: Observations) -> PyResult<String> {
        self.0.run(py, &self.1, move |fit| Ok(json(&fit.diagnostics(&rows.rows()?)?)))
    }

    fn by_row(&self, py: Python, rows: Observations, has_leverage: bool) -> PyResult<ByRow> {
        self.0.run(py, &self.1, move |fit| {
            let found = fit.own_rows(&rows.rows()?, has_leverage)?;
            Ok((Packed(found.fitted), Packed(found.residuals), Packed(found.leverage)))
        })
    }
}

/// One for each column of y.
#[pyfunction]
pub fn fit(py: Python, choices: Choices, rows: Observations) -> PyResult<Vec<(Figures, ArrayFit)>> {
    let link = choices.link();
    let later = link.clone();
    choices.run_with(py, &link, move |engine, options| {
        let each = |fit: Fit| {
            let on_gpu = is_on_gpu(&fit);
            Ok((Figures::of(&fit)?, ArrayFit(Local::new(fit, on_gpu), later.clone())))
        };
        engine.fit_responses(rows.rows()?, &options)?.into_iter().map(each).collect()
    })
}

#[pyclass(frozen, module = "olsgpu._native")]
pub struct GroupFits(Local<Vec<olsgpu::Result<Fit>>>);

#[pymethods]
impl GroupFits {
    fn figures(&self, py: Python, group: usize) -> PyResult<Figures> {
        let figures = |fit: &olsgpu::Result<Fit>| Figures::of(fit.as_ref().map_err(Clone::clone)?);
        self.0
            .run(py, &Link::default(), move |fits| fits.get(group).map(figures).transpose())?
            .ok_or_else(|| PyIndexError::new_err(group))
    }
}

/// By group.
#[derive(Default, IntoPyObject)]
pub struct Overview {
    /// Each row has the coefficients, their standard errors, and then the rank, σ and the digits.
    table: Packed<f64>,
    errors: Vec<(usize, String)>,
    warnings: Vec<(usize, String)>,
}

impl Overview {
    /// Adds a group's fit of so many terms, with its warnings.
    pub fn add(&mut self, terms: usize, fit: Result<(&Fit, Vec<String>), &olsgpu::Error>) {
        let (width, table) = (2 * terms + 3, &mut self.table.0);
        let group = table.len() / width;
        match fit {
            Ok((fit, warnings)) => {
                let ends = [Some(fit.rank() as f64), fit.sigma(), Some(fit.digits())];
                table.extend(fit.coefficients());
                table.extend(defined(fit.std_errors().iter().copied().chain(ends)).0);
                self.warnings.extend(warnings.into_iter().map(|warning| (group, warning)));
            }
            Err(error) => {
                table.resize(table.len() + width, f64::NAN);
                self.errors.push((group, error.to_string()));
            }
        }
    }
}

/// In the order in which the labels first occur.
#[pyfunction]
pub fn fit_groups(
    py: Python,
    choices: Choices,
    rows: Observations,
    labels: Flat<u64>,
    terms: usize,
) -> PyResult<(Overview, GroupFits)> {
    choices.run(py, move |engine, options| {
        let fits = engine.fit_groups(&rows.rows()?, &Groups::from_labels(labels.slice()), &options)?;
        let mut overview = Overview::default();
        for fit in &fits {
            overview
                .add(terms, fit.as_ref().map(|fit| (fit, fit.warnings().iter().map(ToString::to_string).collect())));
        }
        let on_gpu = fits.iter().flatten().any(is_on_gpu);
        Ok((overview, GroupFits(Local::new(fits, on_gpu))))
    })
}
