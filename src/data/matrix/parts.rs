//! Reading a matrix back: what it is made of, or a dense copy.

use super::{Indices, Matrix, Values};
use crate::{Error, Result};

/// What a matrix is made of, from [`Matrix::parts`]. The fields are the arguments of its constructor.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the constructors document the fields")]
pub enum Parts<'m> {
    /// See [`Matrix::strided`].
    Dense { values: &'m Values<'m>, strides: (usize, usize), offset: usize },
    /// See [`Matrix::csr`].
    Csr { pointers: &'m Indices<'m>, indices: &'m Indices<'m>, values: &'m Values<'m> },
    /// See [`Matrix::csc`].
    Csc { pointers: &'m Indices<'m>, indices: &'m Indices<'m>, values: &'m Values<'m> },
}

impl Matrix<'_> {
    /// The slices or the buffers that it is made of.
    pub fn parts(&self) -> Parts<'_> {
        let (values, layout) = (&self.values, self.layout);
        match &self.pattern {
            None => Parts::Dense { values, strides: (layout.row_stride, layout.column_stride), offset: layout.offset },
            Some(rows) if rows.by_rows => Parts::Csr { pointers: &rows.pointers, indices: &rows.indices, values },
            Some(columns) => Parts::Csc { pointers: &columns.pointers, indices: &columns.indices, values },
        }
    }

    /// Every element by rows, zeros included. A matrix on the device needs [`Engine::download`](crate::Engine::download) first.
    pub fn to_vec(&self) -> Result<Vec<f64>> {
        let (rows, columns) = self.shape();
        if self.is_resident() {
            return Err(Error::Buffer { reason: "the host reads it through `Engine::download`" });
        }
        let mut elements = crate::error::zeros("a dense copy", rows, columns)?;
        if let Some(view) = self.host() {
            (0..).zip(&mut elements).for_each(|(at, element)| *element = view.get(at / columns, at % columns));
        } else if let Some(lines) = self.sorted_rows()?.lines() {
            (0..rows).for_each(|row| lines.visit(row, |column, value| elements[row * columns + column] = value));
        }
        Ok(elements)
    }
}
