//! Dense and sparse views over the caller's data, checked on entry.

mod builder;
mod compressed_rows;
mod copies;
mod foreign;
mod host;
mod indices;
mod parts;
mod sparse;
mod values;

pub use builder::Builder;
pub use compressed_rows::CompressedRows;
pub use host::HostView;
pub use indices::Indices;
pub use parts::Parts;
pub use sparse::{Home, SparsityStats};
pub use values::Values;

use std::sync::Arc;

use crate::number::Number;
use crate::{Error, Result};
use sparse::Pattern;

/// An n × k matrix of f32 or f64, dense or sparse, in host memory or on the device. Cloning it copies no values.
#[derive(Clone, Debug)]
pub struct Matrix<'a> {
    values: Values<'a>,
    /// Of a sparse matrix, only the rows and the columns mean anything.
    pub(crate) layout: Layout,
    pattern: Option<Arc<Pattern<'a>>>,
}

/// Where each element is: at `offset + row · row_stride + column · column_stride`.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub rows: usize,
    pub columns: usize,
    pub offset: usize,
    pub row_stride: usize,
    pub column_stride: usize,
}

impl Layout {
    /// Adjacent values, by column or by row.
    pub fn packed(rows: usize, columns: usize, by_columns: bool) -> Self {
        let (row_stride, column_stride) = if by_columns { (1, rows) } else { (columns, 1) };
        Self { rows, columns, offset: 0, row_stride, column_stride }
    }

    pub fn by_columns(&self) -> bool {
        self.columns == 1 || self.row_stride < self.column_stride
    }

    /// The part in the given rows and columns.
    pub fn part(&self, rows: std::ops::Range<usize>, columns: std::ops::Range<usize>) -> Self {
        let offset = self.offset + rows.start * self.row_stride + columns.start * self.column_stride;
        Self { rows: rows.len(), columns: columns.len(), offset, ..*self }
    }

    /// Elements from the first to the last, inclusive.
    pub fn span(&self) -> u128 {
        let reach = |count: usize, stride: usize| (count as u128 - 1) * stride as u128;
        if self.rows == 0 || self.columns == 0 {
            return 0;
        }
        reach(self.rows, self.row_stride).saturating_add(reach(self.columns, self.column_stride) + 1)
    }
}

impl<'a> Matrix<'a> {
    /// Rows one after another, as in C and NumPy.
    ///
    /// Host values must number exactly `rows × columns`. A device buffer may be longer.
    pub fn row_major(values: impl Into<Values<'a>>, rows: usize, columns: usize) -> Result<Self> {
        Self::checked(values.into(), Layout::packed(rows, columns, false), true)
    }

    /// Columns one after another, as in Fortran, R and faer.
    pub fn column_major(values: impl Into<Values<'a>>, rows: usize, columns: usize) -> Result<Self> {
        Self::checked(values.into(), Layout::packed(rows, columns, true), true)
    }

    /// Element (i, j) is value number `offset + i · strides.0 + j · strides.1`, for a `shape` of (rows, columns).
    pub fn strided(
        values: impl Into<Values<'a>>,
        shape: (usize, usize),
        strides: (usize, usize),
        offset: usize,
    ) -> Result<Self> {
        let layout =
            Layout { rows: shape.0, columns: shape.1, offset, row_stride: strides.0, column_stride: strides.1 };
        Self::checked(values.into(), layout, false)
    }

    /// One column holding all the values, as for a response.
    pub fn vector(values: impl Into<Values<'a>>) -> Self {
        let values = values.into();
        let rows = values.len();
        Self::packed(values, (rows, 1), false)
    }

    /// There must be that many values.
    fn packed(values: Values<'a>, (rows, columns): (usize, usize), by_columns: bool) -> Self {
        Self { layout: Layout::packed(rows, columns, by_columns && columns > 1), values, pattern: None }
    }

    fn checked(values: Values<'a>, mut layout: Layout, exact: bool) -> Result<Self> {
        let needed = layout.span().saturating_add(layout.offset as u128);
        let found = values.len();
        let on_host = values.buffer().is_none();
        if needed > found as u128 || (exact && on_host && needed != found as u128) {
            return Err(Error::Length {
                rows: layout.rows as u64,
                columns: layout.columns,
                needed,
                found: found as u64,
            });
        }
        // A stride that is never taken could be anything, and kernels hold strides in 32 bits.
        if layout.columns == 1 {
            layout.column_stride = 1;
        }
        if layout.rows == 1 {
            layout.row_stride = 1;
        }
        Ok(Self { values, layout, pattern: None })
    }

    /// n, the number of observations.
    pub fn rows(&self) -> usize {
        self.layout.rows
    }

    /// k, the number of variables.
    pub fn columns(&self) -> usize {
        self.layout.columns
    }

    /// The same values with rows and columns exchanged, which copies nothing. CSR becomes CSC.
    #[must_use]
    pub fn transposed(&self) -> Self {
        let Layout { rows, columns, offset, row_stride, column_stride } = self.layout;
        let layout =
            Layout { rows: columns, columns: rows, offset, row_stride: column_stride, column_stride: row_stride };
        let pattern =
            self.pattern.as_deref().map(|pattern| Pattern { by_rows: !pattern.by_rows, ..pattern.clone() }.into());
        Self { values: self.values.clone(), layout, pattern }
    }

    pub(crate) fn shape(&self) -> (usize, usize) {
        (self.rows(), self.columns())
    }

    /// Some rows of a dense matrix, or of CSR in host memory.
    pub(crate) fn part(&self, rows: std::ops::Range<usize>) -> Self {
        let pattern = self.pattern.as_deref().zip(self.lines()).map(|(pattern, lines)| {
            let sparsity = SparsityStats { entries: lines.span(rows.clone()).len(), ..pattern.sparsity };
            Pattern { first: pattern.first + rows.start, sparsity, ..pattern.clone() }.into()
        });
        Self { values: self.values.clone(), layout: self.layout.part(rows, 0..self.columns()), pattern }
    }

    /// Every `spacing`-th row of a dense matrix.
    pub(crate) fn every(&self, spacing: usize) -> Self {
        let rows = self.rows().div_ceil(spacing);
        let row_stride = if rows == 1 { 1 } else { self.layout.row_stride * spacing };
        Self { layout: Layout { rows, row_stride, ..self.layout }, ..self.clone() }
    }

    /// Some columns of a dense matrix.
    pub(crate) fn some_columns(&self, columns: std::ops::Range<usize>) -> Self {
        let mut layout = self.layout.part(0..self.rows(), columns);
        if layout.columns == 1 {
            layout.column_stride = 1;
        }
        Self { layout, ..self.clone() }
    }

    pub(crate) fn number(&self) -> Number {
        self.values.number()
    }

    pub(crate) fn is_sparse(&self) -> bool {
        self.pattern.is_some()
    }

    pub(crate) fn is_resident(&self) -> bool {
        self.values.buffer().is_some()
    }

    /// The device that a sparse matrix is on.
    pub(crate) fn home(&self) -> Option<&dyn Home> {
        self.pattern.as_ref()?.home.as_deref()
    }

    pub(crate) fn sparsity(&self) -> Option<SparsityStats> {
        self.pattern.as_ref().map(|pattern| pattern.sparsity)
    }

    /// The view of a dense matrix in host memory.
    pub(crate) fn host(&self) -> Option<HostView<'_>> {
        self.values.host().filter(|_| !self.is_sparse()).map(|cells| HostView { cells, layout: self.layout })
    }

    /// The buffer of a dense matrix on the device.
    pub(crate) fn buffer(&self) -> Option<&wgpu::Buffer> {
        self.values.buffer().filter(|_| !self.is_sparse())
    }
}
