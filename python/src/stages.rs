//! The four stages one by one, and the sparse products.

use olsgpu::{Number, Parts, Values};
use pyo3::prelude::*;

use crate::arrays::{Array, Packed};
use crate::call::{Choices, Link};
use crate::process::Local;

#[pyclass(frozen, module = "olsgpu._native")]
pub struct Gram(Local<olsgpu::Gram>, Link);

#[pyclass(frozen, module = "olsgpu._native")]
pub struct Inverse(Local<olsgpu::Inverse>, Link);

#[pyclass(frozen, module = "olsgpu._native")]
pub struct Projection(Local<olsgpu::Projection>, Link);

#[pymethods]
impl Gram {
    #[new]
    fn new(py: Python, choices: Choices, x: Array) -> PyResult<Self> {
        let link = choices.link();
        let gram = choices.run_with(py, &link, move |engine, options| engine.gram(&x.matrix()?, &options))?;
        let on_gpu = !gram.kernels().is_empty();
        Ok(Self(Local::new(gram, on_gpu), link))
    }

    fn entries(&self, py: Python) -> PyResult<Packed<f64>> {
        self.0.run(py, &self.1, |gram| gram.to_vec().map(Packed))
    }

    /// With its digits and its warnings.
    fn invert(&self, py: Python) -> PyResult<(Inverse, f64, Vec<String>)> {
        let inverse = self.0.run(py, &self.1, olsgpu::Gram::invert)?;
        let (digits, warnings) = (inverse.digits(), inverse.warnings().iter().map(ToString::to_string).collect());
        Ok((Inverse(self.0.beside(inverse), self.1.clone()), digits, warnings))
    }
}

#[pymethods]
impl Inverse {
    fn entries(&self, py: Python) -> PyResult<Packed<f64>> {
        self.0.run(py, &self.1, |inverse| inverse.to_vec().map(Packed))
    }

    fn leverage(&self, py: Python, x: Array) -> PyResult<Packed<f64>> {
        self.0.run(py, &self.1, move |inverse| Ok(Packed(inverse.leverage(&x.matrix()?)?.values)))
    }

    fn project(&self, py: Python, x: Array) -> PyResult<Projection> {
        let projection = self.0.run(py, &self.1, move |inverse| inverse.project(&x.matrix()?))?;
        Ok(Projection(self.0.beside(projection), self.1.clone()))
    }
}

#[pymethods]
impl Projection {
    fn entries(&self, py: Python) -> PyResult<Packed<f64>> {
        self.0.run(py, &self.1, |projection| projection.to_vec().map(Packed))
    }

    fn apply(&self, py: Python, y: Array) -> PyResult<Packed<f64>> {
        self.0.run(py, &self.1, move |projection| Ok(Packed(projection.apply(&y.matrix()?)?.values)))
    }
}

#[derive(IntoPyObject)]
pub struct Product {
    values: Packed<u8>,
    is_f32: bool,
    /// Of a dense one.
    by_rows: bool,
    /// The pointers and the indices of CSR.
    pattern: Option<(Packed<usize>, Packed<usize>)>,
}

fn bytes(values: &Values) -> Packed<u8> {
    let narrow = values.as_f32().map(bytemuck::cast_slice);
    Packed(narrow.or(values.as_f64().map(bytemuck::cast_slice)).unwrap_or_default().to_vec())
}

#[pyfunction]
pub fn multiply(py: Python, choices: Choices, a: Array, b: Array) -> PyResult<Product> {
    choices.run(py, move |engine, options| {
        let matrix = engine.multiply(&a.matrix()?, &b.matrix()?, &options)?.matrix;
        let on_host = |indices: &olsgpu::Indices| Packed(indices.to_vec().expect("its operands were in host memory"));
        let (values, by_rows, pattern) = match matrix.parts() {
            Parts::Dense { values, strides, .. } => (values, strides.1 == 1, None),
            Parts::Csr { pointers, indices, values } => (values, true, Some((on_host(pointers), on_host(indices)))),
            _ => unreachable!("a product is dense or CSR"),
        };
        Ok(Product { values: bytes(values), is_f32: values.number() == Number::F32, by_rows, pattern })
    })
}
