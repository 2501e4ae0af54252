//! The rows that go to the library together. Sparse ones are gathered from many frames, since each chunk costs O(k²).

use std::ops::Range;

use olsgpu::{Matrix, Rows, Values};

use super::{Encoding, Frame};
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
    dense: Option<Matrix<'static>>,
    sparse: SparseX,
    y: Vec<f64>,
    weights: Option<Vec<f64>>,
    clusters: Vec<Vec<u64>>,
}

impl Chunk {
    fn add(&mut self, encoding: &Encoding, frame: &Frame, rows: Range<usize>) -> Result<()> {
        match encoding.is_sparse {
            true => self.sparse.extend(rows.len(), &encoding.entries(frame, rows.clone())?),
            false => self.dense = Some(encoding.x(frame, rows.clone())?),
        }
        self.y.extend(&frame.y[rows.clone()]);
        frame.weights.iter().for_each(|weights| self.weights.get_or_insert_default().extend(&weights[rows.clone()]));
        self.clusters.resize(frame.clusters.len(), Vec::new());
        self.clusters.iter_mut().zip(&frame.clusters).for_each(|(all, labels)| all.extend(&labels[rows.clone()]));
        Ok(())
    }

    fn is_full(&self, columns: usize) -> bool {
        self.dense.is_some()
            || self.sparse.indices.len() + self.y.len() >= (4 * columns * columns).clamp(1 << 19, 1 << 22)
    }

    fn into_rows(self, encoding: &Encoding) -> Result<Rows<'static>> {
        let x = self.dense.map_or_else(|| self.sparse.into_matrix(encoding), Ok)?;
        let mut rows = Rows::new(&x, &Matrix::vector(encoding.values(self.y)));
        if let Some(weights) = self.weights {
            rows = rows.weights(&Matrix::vector(weights));
        }
        Ok(self.clusters.into_iter().fold(rows, Rows::cluster))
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

    /// One pass's frames as chunks.
    pub fn chunks(
        &self,
        frames: impl Iterator<Item = Result<Frame>> + Send,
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
            (!chunk.y.is_empty()).then(|| chunk.into_rows(self)).transpose()
        };
        std::iter::from_fn(move || next().transpose())
    }
}
