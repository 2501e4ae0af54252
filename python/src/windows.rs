//! A fit for each window.

use olsgpu::{Groups, Matrix, Parts, RollingFits, Window};
use pyo3::prelude::*;

use crate::arrays::{Flat, Observations};
use crate::call::Choices;
use crate::formulas::Request;
use crate::frames::Table;

/// Results that NumPy views where they are, since a copy would take as long as the fits.
#[pyclass(frozen, module = "olsgpu._native")]
pub struct View(Matrix<'static>);

#[derive(IntoPyObject)]
struct Interface {
    version: u8,
    typestr: &'static str,
    shape: (usize, usize),
    strides: (usize, usize),
    /// The address, and that it is read-only.
    data: (usize, bool),
}

#[pymethods]
impl View {
    #[getter(__array_interface__)]
    fn interface(&self) -> Interface {
        let Parts::Dense { values, strides, offset } = self.0.parts() else { unreachable!("the results are dense") };
        let start = values.as_f64().expect("they are f64 in host memory")[offset..].as_ptr().expose_provenance();
        let (shape, strides) = ((self.0.rows(), self.0.columns()), (8 * strides.0, 8 * strides.1));
        Interface { version: 3, typestr: "=f8", shape, strides, data: (start, true) }
    }
}

#[derive(IntoPyObject)]
pub struct Windows {
    /// The coefficients, their standard errors, σ, R² and the digits.
    views: Vec<View>,
    device: String,
    warnings: Vec<String>,
}

impl Windows {
    fn new(fits: RollingFits, warnings: Vec<String>) -> Self {
        let views = [fits.coefficients, fits.std_errors, fits.sigma, fits.r_squared, fits.digits].map(View).into();
        Self { views, device: fits.device.name, warnings }
    }
}

fn window((rows, expands): (usize, bool)) -> Window {
    if expands { Window::Expanding(rows) } else { Window::Rolling(rows) }
}

#[pyfunction]
pub fn fit_rolling(
    py: Python,
    choices: Choices,
    rows: Observations,
    labels: Option<Flat<u64>>,
    length: (usize, bool),
) -> PyResult<Windows> {
    choices.run(py, move |engine, options| {
        let groups = labels.map(|labels| Groups::from_labels(labels.slice()));
        let fits = engine.fit_rolling(&rows.rows()?, groups.as_ref(), window(length), &options)?;
        let warnings = fits.warnings.iter().map(ToString::to_string).collect();
        Ok(Windows::new(fits, warnings))
    })
}

/// By column: the rows that lack it.
type Missing = Vec<(String, u64)>;

/// With the names of the terms.
#[pyfunction]
pub fn fit_table_rolling(
    py: Python,
    choices: Choices,
    table: &Table,
    request: Request,
    length: (usize, bool),
) -> PyResult<(Windows, Vec<String>, Missing)> {
    let table = table.table();
    choices.run(py, move |engine, options| {
        let found = engine.fit_table_rolling(&table, &request.regression(), window(length), &options)?;
        Ok((Windows::new(found.fits, found.warnings), found.names, found.missing.into_iter().collect()))
    })
}
