//! New matrices in host memory, from some rows of one or the columns of several.

use rayon::prelude::*;

use super::{Builder, HostView, Matrix, Values};
use crate::data::memory::untouched;
use crate::number::Number;

impl Matrix<'_> {
    /// A dense matrix in host memory that borrows nothing. Shared values are not copied.
    pub(crate) fn owned(&self) -> Matrix<'static> {
        match self.values.shared() {
            Some(values) => Matrix { values, layout: self.layout, pattern: None },
            None => Matrix::side_by_side(std::slice::from_ref(self), self.number()),
        }
    }

    /// The values of dense matrices in host memory, side by side and by rows.
    pub(crate) fn joined<T: Copy + Default + Send>(
        parts: &[Matrix],
        convert: impl Fn(f64, f64) -> T + Copy + Sync,
    ) -> Vec<T> {
        let width: usize = parts.iter().map(Matrix::columns).sum();
        let (mut values, ones) = (untouched(parts[0].rows() * width), vec![1.0; width]);
        values.par_chunks_mut(256 * width).enumerate().for_each(|(piece, out)| {
            let (rows, mut first) = (256 * piece..256 * piece + out.len() / width, 0);
            for part in parts {
                let view = part.host().expect("it is dense and in host memory").rows(rows.clone());
                view.load((&ones, &ones), &mut out[first..], width, false, convert);
                first += part.columns();
            }
        });
        values
    }

    /// The same as a matrix.
    pub(crate) fn side_by_side(parts: &[Matrix], number: Number) -> Matrix<'static> {
        let values = match number {
            Number::F32 => Self::joined(parts, |value, _| value as f32).into(),
            _ => Self::joined(parts, |value, _| value).into(),
        };
        Matrix::packed(values, (parts[0].rows(), parts.iter().map(Matrix::columns).sum()), false)
    }

    /// These rows of a dense matrix or of CSR.
    pub(crate) fn take(&self, rows: &[usize]) -> Matrix<'static> {
        let columns = self.columns();
        let Some(lines) = self.lines() else {
            let view = self.host().expect("it is in host memory");
            let mut values = Vec::with_capacity(rows.len() * columns);
            rows.iter().for_each(|&row| values.extend((0..columns).map(|column| view.get(row, column))));
            return Matrix::packed(Values::rounded(values, self.number()), (rows.len(), columns), false);
        };
        let mut built = Builder::default();
        for &row in rows {
            built.push_line(lines.span(row..row + 1).map(|entry| (lines.index(entry) as u32, lines.value(entry))));
        }
        built.into_rows(columns, self.number())
    }

    /// The same for so many rows of a dense matrix that every core should share them.
    pub(crate) fn take_many(&self, rows: &[usize]) -> Matrix<'static> {
        fn taken<T: Copy + Default + Send>(view: HostView, rows: &[usize], convert: fn(f64) -> T) -> Vec<T> {
            let mut values = untouched(rows.len() * view.layout.columns);
            values.par_chunks_mut(view.layout.columns).zip(rows).with_min_len(4096).for_each(|(out, &row)| {
                out.iter_mut().enumerate().for_each(|(column, value)| *value = convert(view.get(row, column)));
            });
            values
        }
        let view = self.host().expect("it is dense and in host memory");
        let values = match self.number() {
            Number::F32 => taken(view, rows, |value| value as f32).into(),
            _ => taken(view, rows, |value| value).into(),
        };
        Matrix::packed(values, (rows.len(), self.columns()), false)
    }

    /// The columns of a dense matrix or of CSR, and then those of a dense one.
    pub(crate) fn beside(&self, more: &Matrix) -> Matrix<'static> {
        let (first, width, number) =
            (self.columns(), self.columns() + more.columns(), self.number().max(more.number()));
        let right = more.host().expect("it is dense and in host memory");
        let Some(lines) = self.lines() else { return Matrix::side_by_side(&[self.clone(), more.clone()], number) };
        let mut built = Builder::default();
        for row in 0..self.rows() {
            let own = lines.span(row..row + 1).map(|entry| (lines.index(entry) as u32, lines.value(entry)));
            built.push_line(own.chain((first..width).map(|column| (column as u32, right.get(row, column - first)))));
        }
        built.into_rows(width, number)
    }
}
