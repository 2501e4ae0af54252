//! The rows that go to the library together. Sparse ones are gathered from many frames, since each chunk costs O(k²).

use std::ops::Range;

use super::{Encoding, ModelBatch};
use crate::error::Result;

/// Some rows of X.
pub enum X {
    /// Dense, column after column.
    Columns(Vec<f64>),
    Rows(Vec<f64>),
    Csr {
        pointers: Vec<usize>,
        indices: Vec<u32>,
        values: Vec<f64>,
    },
}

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

    pub fn finish(mut self) -> X {
        self.ends.insert(0, 0);
        X::Csr { pointers: self.ends, indices: self.indices, values: self.values }
    }
}

/// X, with the other values of its rows.
pub struct Chunk {
    pub rows: usize,
    pub x: X,
    /// By response.
    pub y: Vec<Vec<f64>>,
    pub weights: Option<Vec<f64>>,
    pub offset: Option<Vec<f64>>,
    pub clusters: Vec<Vec<u64>>,
}

#[derive(Default)]
struct Growing {
    rows: usize,
    dense: Option<X>,
    sparse: SparseX,
    y: Vec<Vec<f64>>,
    weights: Option<Vec<f64>>,
    offset: Option<Vec<f64>>,
    clusters: Vec<Vec<u64>>,
}

impl Growing {
    fn add(&mut self, encoding: &Encoding, frame: &ModelBatch, rows: Range<usize>) -> Result<()> {
        match encoding.is_sparse {
            true => self.sparse.extend(rows.len(), &encoding.entries(frame, rows.clone())?),
            false => self.dense = Some(encoding.x(frame, rows.clone())?),
        }
        self.rows += rows.len();
        self.y.resize(frame.y.len(), Vec::new());
        self.y.iter_mut().zip(&frame.y).for_each(|(all, values)| all.extend(&values[rows.clone()]));
        frame.weights.iter().for_each(|weights| self.weights.get_or_insert_default().extend(&weights[rows.clone()]));
        frame.offset.iter().for_each(|offset| self.offset.get_or_insert_default().extend(&offset[rows.clone()]));
        self.clusters.resize(frame.clusters.len(), Vec::new());
        self.clusters.iter_mut().zip(&frame.clusters).for_each(|(all, labels)| all.extend(&labels[rows.clone()]));
        Ok(())
    }

    fn is_full(&self, columns: usize) -> bool {
        self.dense.is_some()
            || self.sparse.indices.len() + self.rows * self.y.len() >= (4 * columns * columns).clamp(1 << 19, 1 << 22)
    }

    /// None if it has no rows.
    fn finish(self) -> Option<Chunk> {
        let Self { rows, dense, sparse, y, weights, offset, clusters } = self;
        (rows > 0).then(|| Chunk { rows, x: dense.unwrap_or_else(|| sparse.finish()), y, weights, offset, clusters })
    }
}

impl Encoding {
    /// All of one pass's rows, and each one's group.
    pub fn whole(&self, frames: impl Iterator<Item = Result<ModelBatch>>) -> Result<(Option<Chunk>, Vec<u64>)> {
        let (mut chunk, mut dense, mut groups) = (Growing::default(), Vec::new(), Vec::new());
        for frame in frames {
            let frame = frame?;
            for rows in self.cut(&frame) {
                chunk.add(self, &frame, rows.clone())?;
                if let Some(X::Columns(values)) = chunk.dense.take() {
                    (0..rows.len()).for_each(|row| dense.extend(values[row..].iter().step_by(rows.len())));
                }
            }
            groups.extend(frame.groups);
        }
        chunk.dense = (!self.is_sparse).then_some(X::Rows(dense));
        Ok((chunk.finish(), groups))
    }

    /// One pass's frames as chunks.
    pub fn chunks(
        &self,
        frames: impl Iterator<Item = Result<ModelBatch>> + Send,
    ) -> impl Iterator<Item = Result<Chunk>> + Send {
        let (mut frames, mut current) = (frames.fuse(), None);
        let mut next = move || {
            let mut chunk = Growing::default();
            while !chunk.is_full(self.names.len()) {
                match current.as_mut().and_then(|(cuts, frame)| Some((&*frame, Iterator::next(cuts)?))) {
                    Some((frame, rows)) => chunk.add(self, frame, rows)?,
                    None => match frames.next().transpose()? {
                        Some(frame) => current = Some((self.cut(&frame), frame)),
                        None => break,
                    },
                }
            }
            Ok(chunk.finish())
        };
        std::iter::from_fn(move || next().transpose())
    }
}
