//! The rows that go to the library together. Sparse ones are gathered from many frames, since each chunk costs O(k²).

use std::ops::Range;

use olsgpu::{Matrix, Rows, Values};

use super::{Encoding, ModelBatch};
use crate::error::Result;

/// An entry of X: its row, its column and its value.
pub(super) type Entry = (u32, u32, f64);

/// CSR that grows by rows.
#[derive(Default)]
pub(super) struct SparseX {
    ends: Vec<usize>,
    indices: Vec<u32>,
    values: Vec<f64>,
}

impl SparseX {
    /// Adds so many rows, whose entries must come with each row's columns in order.
    pub fn extend(&mut self, rows: usize, entries: &[Entry]) {
        let (first, before) = (self.ends.len(), self.indices.len());
        self.ends.resize(first + rows, 0);
        let ends = &mut self.ends[first..];
        entries.iter().for_each(|entry| ends[entry.0 as usize] += 1);
        // Each is its row's start until the row has been filled.
        let total = ends.iter_mut().fold(before, |total, end| total + std::mem::replace(end, total));
        self.indices.resize(total, 0);
        self.values.resize(total, 0.0);
        for &(row, column, value) in entries {
            let end = &mut ends[row as usize];
            (self.indices[*end], self.values[*end]) = (column, value);
            *end += 1;
        }
    }

    pub fn into_matrix(mut self, encoding: &Encoding) -> Result<Matrix<'static>> {
        let shape = (self.ends.len(), encoding.names.len());
        self.ends.insert(0, 0);
        Ok(Matrix::csr(shape, self.ends, self.indices, encoding.values(self.values))?)
    }
}

#[derive(Default)]
struct Chunk {
    rows: usize,
    dense: Option<Matrix<'static>>,
    sparse: SparseX,
    y: Vec<Vec<f64>>,
    weights: Option<Vec<f64>>,
    clusters: Vec<Vec<u64>>,
}

impl Chunk {
    fn add(&mut self, encoding: &Encoding, frame: &ModelBatch, rows: Range<usize>) -> Result<()> {
        match encoding.is_sparse {
            true => self.sparse.extend(rows.len(), &encoding.entries(frame, rows.clone())?),
            false => self.dense = Some(encoding.x(frame, rows.clone())?),
        }
        self.rows += rows.len();
        self.y.resize(frame.y.len(), Vec::new());
        self.y.iter_mut().zip(&frame.y).for_each(|(all, values)| all.extend(&values[rows.clone()]));
        frame.weights.iter().for_each(|weights| self.weights.get_or_insert_default().extend(&weights[rows.clone()]));
        self.clusters.resize(frame.clusters.len(), Vec::new());
        self.clusters.iter_mut().zip(&frame.clusters).for_each(|(all, labels)| all.extend(&labels[rows.clone()]));
        Ok(())
    }

    fn is_full(&self, columns: usize) -> bool {
        self.dense.is_some()
            || self.sparse.indices.len() + self.rows * self.y.len() >= (4 * columns * columns).clamp(1 << 19, 1 << 22)
    }

    /// The same rows for each so many responses.
    fn into_rows(self, encoding: &Encoding, together: usize) -> Result<Vec<Rows<'static>>> {
        let x = self.dense.map_or_else(|| self.sparse.into_matrix(encoding), Ok)?;
        let weights = self.weights.map(Matrix::vector);
        let each = |y: &[Vec<f64>]| {
            let rows = Rows::new(&x, &Matrix::column_major(encoding.values(y.concat()), self.rows, y.len())?);
            Ok(self.clusters.iter().cloned().fold(weights.iter().fold(rows, Rows::weights), Rows::cluster))
        };
        self.y.chunks(together).map(each).collect()
    }
}

impl Encoding {
    pub(super) fn values(&self, values: Vec<f64>) -> Values<'static> {
        if self.as_f32 {
            values.into_iter().map(|value| value as f32).collect::<Vec<_>>().into()
        } else {
            values.into()
        }
    }

    /// All of one pass's rows for each response, and each row's group.
    pub fn whole(&self, frames: impl Iterator<Item = Result<ModelBatch>>) -> Result<(Vec<Rows<'static>>, Vec<u64>)> {
        let (mut chunk, mut dense, mut groups) = (Chunk::default(), Vec::new(), Vec::new());
        for frame in frames {
            let frame = frame?;
            for rows in self.cut(&frame) {
                chunk.add(self, &frame, rows)?;
                dense.extend(chunk.dense.take().map(|x| x.to_vec()).transpose()?.unwrap_or_default());
            }
            groups.extend(frame.groups);
        }
        if !self.is_sparse {
            chunk.dense = Some(Matrix::row_major(self.values(dense), chunk.rows, self.names.len())?);
        }
        Ok((chunk.into_rows(self, 1)?, groups))
    }

    /// One pass's frames as chunks.
    pub fn chunks(
        &self,
        frames: impl Iterator<Item = Result<ModelBatch>> + Send,
    ) -> impl Iterator<Item = Result<Rows<'_>>> + Send {
        let (mut frames, mut current) = (frames.fuse(), None);
        let mut next = move || {
            let mut chunk = Chunk::default();
            while !chunk.is_full(self.names.len()) {
                match current.as_mut().and_then(|(cuts, frame)| Some((&*frame, Iterator::next(cuts)?))) {
                    Some((frame, rows)) => chunk.add(self, frame, rows)?,
                    None => match frames.next().transpose()? {
                        Some(frame) => current = Some((self.cut(&frame), frame)),
                        None => break,
                    },
                }
            }
            chunk.into_rows(self, usize::MAX).map(|mut rows| rows.pop())
        };
        std::iter::from_fn(move || next().transpose())
    }
}
