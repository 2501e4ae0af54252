//! X and y together, checked against each other.

use super::{HostView, Matrix};
use crate::kernel::{MAX_COLUMNS, Number};
use crate::{Error, Result};

pub struct Design<'a> {
    pub x: Matrix<'a>,
    pub y: Matrix<'a>,
    pub intercept: bool,
}

impl<'a> Design<'a> {
    pub fn new(x: &Matrix<'a>, y: &Matrix<'a>, intercept: bool) -> Result<Self> {
        let (rows, columns) = (x.rows() as u64, x.columns());
        if rows == 0 || columns == 0 {
            return Err(Error::Empty { rows, columns });
        }
        if columns > MAX_COLUMNS {
            return Err(Error::TooManyColumns { columns, limit: MAX_COLUMNS });
        }
        if y.columns() != 1 {
            return Err(Error::Shape { what: "the number of columns of y", expected: 1, found: y.columns() as u64 });
        }
        if y.rows() != x.rows() {
            return Err(Error::Shape { what: "the number of rows of y", expected: rows, found: y.rows() as u64 });
        }
        if x.buffer().is_some() != y.buffer().is_some() {
            return Err(Error::Buffer { reason: "X and y must both be on the device or both on the host" });
        }
        if x.buffer().is_some() && x.number() != y.number() {
            return Err(Error::Buffer { reason: "on the device, X and y must both be f32 or both f64" });
        }
        if [x, y]
            .iter()
            .filter_map(|matrix| matrix.buffer())
            .any(|buffer| !buffer.usage().contains(wgpu::BufferUsages::STORAGE))
        {
            return Err(Error::Buffer { reason: "it lacks STORAGE usage" });
        }
        Ok(Self { x: x.clone(), y: y.clone(), intercept })
    }

    /// For a stage that has no response. The first column stands in, so that the same kernels serve.
    pub fn without_response(x: &Matrix<'a>, intercept: bool) -> Result<Self> {
        let y = Matrix { values: x.values.clone(), layout: x.layout.part(0..x.rows(), 0..1) };
        Self::new(x, &y, intercept)
    }

    pub fn rows(&self) -> usize {
        self.x.rows()
    }

    pub fn columns(&self) -> usize {
        self.x.columns()
    }

    /// The type that holds both X and y exactly.
    pub fn number(&self) -> Number {
        self.x.number().max(self.y.number())
    }

    /// X and y, unless they are on the device.
    pub fn host(&self) -> Option<(HostView<'_>, HostView<'_>)> {
        self.x.host().zip(self.y.host())
    }
}
