//! Models side by side.

use std::sync::Arc;

use olsgpu::{Comparison, Format, SavedModel};
use pyo3::prelude::*;

use crate::call::{exception, one_of};
use crate::formulas::Saved;

#[pyclass(frozen, module = "olsgpu._native")]
pub struct Models {
    models: Vec<Arc<SavedModel>>,
    keep: Vec<String>,
    drop: Vec<String>,
    titles: Vec<String>,
}

impl Models {
    fn comparison(&self) -> Comparison<'_> {
        let comparison = Comparison::new(self.models.iter().map(|model| &**model)).titles(&self.titles);
        self.drop.iter().fold(self.keep.iter().fold(comparison, Comparison::keep), Comparison::drop)
    }
}

#[pymethods]
impl Models {
    #[new]
    fn new(models: Vec<PyRef<Saved>>, keep: Vec<String>, drop: Vec<String>, titles: Vec<String>) -> Self {
        Self { models: models.iter().map(|saved| saved.0.clone()).collect(), keep, drop, titles }
    }

    fn table(&self, format: &str) -> PyResult<String> {
        let format =
            one_of("format", format, [Format::Text, Format::Markdown, Format::Latex, Format::Html], Format::name)?;
        self.comparison().table(format).map_err(exception)
    }

    fn plot(&self, level: f64) -> PyResult<String> {
        self.comparison().plot(level).map_err(exception)
    }
}
