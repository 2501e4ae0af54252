//! Views of NumPy's memory, and results as bytes for NumPy to view.

use olsgpu::{Indices, Matrix, Rows, Values};
use pyo3::buffer::{Element, PyBuffer};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyByteArray;

/// A contiguous array. While it is held, Python can neither free nor resize its memory.
pub struct Flat<T>(PyBuffer<T>);

impl<T: Element> FromPyObject<'_, '_> for Flat<T> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let buffer = PyBuffer::get(&object)?;
        if buffer.is_c_contiguous() { Ok(Self(buffer)) } else { Err(PyValueError::new_err("the array has gaps")) }
    }
}

impl<T: Element> Flat<T> {
    pub fn slice(&self) -> &[T] {
        if self.0.item_count() == 0 {
            return &[];
        }
        // SAFETY: `PyBuffer::get` checked the type and the alignment, the items are contiguous, and they live as long
        // as the buffer. As with NumPy's own calls that release the GIL, no other thread may write to them meanwhile.
        unsafe { std::slice::from_raw_parts(self.0.buf_ptr().cast(), self.0.item_count()) }
    }
}

#[derive(FromPyObject)]
pub enum Floats {
    Double(Flat<f64>),
    Single(Flat<f32>),
}

#[derive(FromPyObject)]
pub enum Integers {
    Narrow(Flat<i32>),
    Wide(Flat<i64>),
}

impl Integers {
    fn indices(&self) -> Indices<'_> {
        match self {
            Self::Narrow(flat) => flat.slice().into(),
            Self::Wide(flat) => flat.slice().into(),
        }
    }
}

/// `olsgpu._arrays.Array`.
#[derive(FromPyObject)]
pub struct Array {
    values: Floats,
    shape: (usize, usize),
    strides: (usize, usize),
    /// Whether it is by rows, its pointers and its indices.
    sparse: Option<(bool, Integers, Integers)>,
}

impl Array {
    pub fn matrix(&self) -> olsgpu::Result<Matrix<'_>> {
        let values: Values = match &self.values {
            Floats::Double(flat) => flat.slice().into(),
            Floats::Single(flat) => flat.slice().into(),
        };
        match &self.sparse {
            None => Matrix::strided(values, self.shape, self.strides, 0),
            Some((true, pointers, indices)) => Matrix::csr(self.shape, pointers.indices(), indices.indices(), values),
            Some((false, pointers, indices)) => Matrix::csc(self.shape, pointers.indices(), indices.indices(), values),
        }
    }
}

/// `olsgpu._rows.Rows`.
#[derive(FromPyObject)]
pub struct Observations {
    x: Array,
    y: Array,
    weights: Option<Array>,
    offset: Option<Array>,
    clusters: Vec<Flat<u64>>,
}

impl Observations {
    pub fn rows(&self) -> olsgpu::Result<Rows<'_>> {
        let mut rows = Rows::new(&self.x.matrix()?, &self.y.matrix()?);
        if let Some(weights) = &self.weights {
            rows = rows.weights(&weights.matrix()?);
        }
        if let Some(offset) = &self.offset {
            rows = rows.offset(&offset.matrix()?);
        }
        Ok(self.clusters.iter().map(Flat::slice).fold(rows, Rows::cluster))
    }
}

/// Values that reach Python as a `bytearray`.
#[derive(Default)]
pub struct Packed<T>(pub Vec<T>);

impl<'py, T: bytemuck::Pod> IntoPyObject<'py> for Packed<T> {
    type Target = PyByteArray;
    type Output = Bound<'py, PyByteArray>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        Ok(PyByteArray::new(py, bytemuck::cast_slice(&self.0)))
    }
}

/// With NaN for what is undefined.
pub fn defined(values: impl IntoIterator<Item = Option<f64>>) -> Packed<f64> {
    Packed(values.into_iter().map(|value| value.unwrap_or(f64::NAN)).collect())
}
