//! Fits, groups of them, and prediction.

use olsgpu::{DeviceKind, Fit, Groups, Summary};
use pyo3::exceptions::{PyIndexError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyType;

use crate::arrays::{Array, Flat, Observations, Packed, defined};
use crate::call::{Choices, Flag, run};
use crate::process::Local;

fn unreadable(error: serde_json::Error) -> PyErr {
    PyValueError::new_err(error.to_string())
}

/// What prediction needs. It holds no device, and pickles as its stored form.
#[pyclass(frozen, module = "olsgpu._native")]
pub struct Model(olsgpu::Model);

#[pymethods]
impl Model {
    #[new]
    fn new(json: &str) -> PyResult<Self> {
        serde_json::from_str(json).map(Self).map_err(unreadable)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyType>, (String,))> {
        Ok((py.get_type::<Self>(), (serde_json::to_string(&self.0).map_err(unreadable)?,)))
    }

    fn names(&self) -> Vec<String> {
        self.0.names().to_vec()
    }

    fn critical_value(&self, level: f64) -> PyResult<f64> {
        Ok(self.0.critical_value(level).map_err(|error| PyValueError::new_err(error.to_string()))?.unwrap_or(f64::NAN))
    }

    /// The fitted values, their standard errors, and the warnings.
    fn predict(&self, py: Python, choices: Choices, x: Array) -> PyResult<(Packed<f64>, Packed<f64>, Vec<String>)> {
        choices.run(py, |engine, options| {
            let found = engine.predict(&self.0, &x.matrix()?, &options)?;
            Ok((
                Packed(found.fitted),
                defined(found.std_errors),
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
        let terms = fit.coefficients().len();
        Ok(Self {
            summary: serde_json::to_string(&fit.summary(0.95)?).expect("every key is a string"),
            model: Model(fit.model()?),
            coefficients: Packed(fit.coefficients().to_vec()),
            aliased: fit.aliased(),
            covariance: Packed(fit.covariance_matrix()?.unwrap_or_else(|| vec![f64::NAN; terms * terms])),
        })
    }
}

/// The text of a summary that is given as JSON.
#[pyfunction]
pub fn table(summary: &str) -> PyResult<String> {
    Ok(serde_json::from_str::<Summary>(summary).map_err(unreadable)?.to_string())
}

/// One for each column of y.
#[pyfunction]
pub fn fit(py: Python, choices: Choices, rows: Observations) -> PyResult<Vec<Figures>> {
    choices.run(py, |engine, options| engine.fit_responses(rows.rows()?, &options)?.iter().map(Figures::of).collect())
}

#[pyclass(frozen, module = "olsgpu._native")]
pub struct GroupFits(Local<Vec<olsgpu::Result<Fit>>>);

#[pymethods]
impl GroupFits {
    fn figures(&self, py: Python, group: usize) -> PyResult<Figures> {
        let figures = |fit: &olsgpu::Result<Fit>| Figures::of(fit.as_ref().map_err(Clone::clone)?);
        run(py, &Flag::default(), |_| Ok(self.0.get()?.get(group).map(figures).transpose()?))?
            .ok_or_else(|| PyIndexError::new_err(group))
    }
}

/// By group, in the order in which their labels first occur.
#[derive(IntoPyObject)]
pub struct Overview {
    fits: GroupFits,
    /// Each row has the coefficients, their standard errors, and then the rank, σ and the digits.
    table: Packed<f64>,
    errors: Vec<(usize, String)>,
    warnings: Vec<(usize, String)>,
}

#[pyfunction]
pub fn fit_groups(
    py: Python,
    choices: Choices,
    rows: Observations,
    labels: Flat<u64>,
    terms: usize,
) -> PyResult<Overview> {
    choices.run(py, |engine, options| {
        let fits = engine.fit_groups(&rows.rows()?, &Groups::from_labels(labels.slice()), &options)?;
        let (mut table, mut errors, mut warnings) = (Vec::new(), Vec::new(), Vec::new());
        for (group, fit) in fits.iter().enumerate() {
            match fit {
                Ok(fit) => {
                    table.extend(fit.coefficients().iter().copied().map(Some).chain(fit.std_errors().iter().copied()));
                    table.extend([Some(fit.rank() as f64), fit.sigma(), Some(fit.digits())]);
                    warnings.extend(fit.warnings().iter().map(|warning| (group, warning.to_string())));
                }
                Err(error) => {
                    table.resize(table.len() + 2 * terms + 3, None);
                    errors.push((group, error.to_string()));
                }
            }
        }
        let on_gpu = fits.iter().flatten().any(|fit| fit.device().kind == DeviceKind::Gpu);
        Ok(Overview { fits: GroupFits(Local::new(fits, on_gpu)), table: defined(table), errors, warnings })
    })
}
