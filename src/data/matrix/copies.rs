//! New matrices in host memory, from some rows of one or the columns of two.

use rayon::prelude::*;

use super::{Builder, Matrix, Values};

impl Matrix<'_> {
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

    /// The columns of a dense matrix or of CSR, and then those of a dense one.
    pub(crate) fn beside(&self, more: &Matrix) -> Matrix<'static> {
        let (first, width, number) =
            (self.columns(), self.columns() + more.columns(), self.number().max(more.number()));
        let right = more.host().expect("it is dense and in host memory");
        let Some(lines) = self.lines() else {
            let (left, unscaled) = (self.host().expect("it is in host memory"), (vec![1.0; width], vec![0.0; width]));
            let mut values = vec![0.0; self.rows() * width];
            values.par_chunks_mut(1024 * width).enumerate().for_each(|(piece, out)| {
                let rows = 1024 * piece..1024 * piece + out.len() / width;
                left.rows(rows.clone()).load((&unscaled.0, &unscaled.1), out, width, false, |value, _| value);
                right.rows(rows).load((&unscaled.0, &unscaled.1), &mut out[first..], width, false, |value, _| value);
            });
            return Matrix::packed(Values::rounded(values, number), (self.rows(), width), false);
        };
        let mut built = Builder::default();
        for row in 0..self.rows() {
            let own = lines.span(row..row + 1).map(|entry| (lines.index(entry) as u32, lines.value(entry)));
            built.push_line(own.chain((first..width).map(|column| (column as u32, right.get(row, column - first)))));
        }
        built.into_rows(width, number)
    }
}
