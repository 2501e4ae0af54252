//! Moments and scores, which Python holds as their stored bytes. So they can be pickled, and cross a fork.

use olsgpu::{Accumulator, Covariance, Engine, Options, SecondPass};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::arrays::Observations;
use crate::call::Choices;
use crate::fits::Figures;

fn restored(engine: &Engine, bytes: &[u8], options: &Options) -> olsgpu::Result<Accumulator> {
    engine.restore(bytes, &options.clone().covariance(Covariance::Classical))
}

/// The moments of these rows alone, or of none.
#[pyfunction]
pub fn push(py: Python, choices: Choices, rows: Option<Observations>) -> PyResult<Vec<u8>> {
    choices.run(py, move |engine, options| {
        let mut sums = engine.accumulator(&options.covariance(Covariance::Classical))?;
        rows.iter().try_for_each(|rows| sums.push(&rows.rows()?))?;
        Ok(sums.to_bytes())
    })
}

#[pyfunction]
pub fn merge(py: Python, choices: Choices, first: PyBackedBytes, others: Vec<PyBackedBytes>) -> PyResult<Vec<u8>> {
    choices.run(py, move |engine, options| {
        let mut total = restored(&engine, &first, &options)?;
        others.iter().try_for_each(|other| total.merge(&restored(&engine, other, &options)?))?;
        Ok(total.to_bytes())
    })
}

#[pyfunction]
pub fn solve(py: Python, choices: Choices, moments: PyBackedBytes, columns: Option<Vec<usize>>) -> PyResult<Figures> {
    let ridge = choices.ridge;
    choices.run(py, move |engine, options| {
        let sums = restored(&engine, &moments, &options)?;
        Figures::of(&columns.map_or_else(|| sums.solve(), |columns| sums.refit(&columns, ridge))?)
    })
}

fn second_pass<T: Send + 'static>(
    py: Python,
    choices: Choices,
    moments: PyBackedBytes,
    parts: Vec<PyBackedBytes>,
    then: impl FnOnce(SecondPass) -> olsgpu::Result<T> + Send + 'static,
) -> PyResult<T> {
    let covariance = choices.covariance()?;
    choices.run(py, move |engine, options| {
        let mut pass = restored(&engine, &moments, &options)?.second_pass(covariance)?;
        parts.iter().try_for_each(|part| pass.merge_bytes(part))?;
        then(pass)
    })
}

/// The sum of the parts, and of the rows' own scores.
#[pyfunction]
pub fn scores(
    py: Python,
    choices: Choices,
    moments: PyBackedBytes,
    parts: Vec<PyBackedBytes>,
    rows: Option<Observations>,
) -> PyResult<Vec<u8>> {
    second_pass(py, choices, moments, parts, move |mut pass| {
        rows.iter().try_for_each(|rows| pass.push(&rows.rows()?))?;
        Ok(pass.to_bytes())
    })
}

#[pyfunction]
pub fn robust(py: Python, choices: Choices, moments: PyBackedBytes, parts: Vec<PyBackedBytes>) -> PyResult<Figures> {
    second_pass(py, choices, moments, parts, |pass| Figures::of(&pass.solve()?))
}
