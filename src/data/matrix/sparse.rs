//! CSR and CSC views, checked on entry. A line is a row of the one or a column of the other.

use std::fmt::Debug;
use std::sync::Arc;

use rayon::prelude::*;

use super::indices::{Storage, Words, with_words};
use super::{CompressedRows, Indices, Layout, Matrix, Values};
use crate::error::check_count;
use crate::{Error, Result};

/// Kernels hold an index in 32 bits, and keep the last value for "none".
const MOST_INDEX: usize = u32::MAX as usize;

/// The device that a sparse matrix is on.
pub trait Home: Debug + Send + Sync {
    /// A copy in host memory of any matrix on it.
    fn fetch(&self, matrix: &Matrix) -> Result<Matrix<'static>>;
}

/// Where a sparse matrix's entries are.
#[derive(Clone, Debug)]
pub struct Pattern<'a> {
    pub pointers: Indices<'a>,
    pub indices: Indices<'a>,
    pub by_rows: bool,
    /// Where the view's first line is among the pointers.
    pub(crate) first: usize,
    pub sparsity: SparsityStats,
    pub home: Option<Arc<dyn Home>>,
}

#[derive(Clone, Copy, Debug)]
pub struct SparsityStats {
    pub entries: usize,
    /// No line has more entries.
    pub longest: usize,
    /// Whether each line's indices rise, with none repeated. On the device they always do.
    pub is_canonical: bool,
}

impl<'a> Matrix<'a> {
    /// Compressed sparse rows, for a `shape` of (rows, columns). Row i has the entries from `pointers[i]` up to
    /// `pointers[i + 1]`, each with its column in `indices` and its value in `values`.
    ///
    /// Every pointer and index is checked here. A row's indices may come in any order, and duplicates are summed,
    /// but work on such a matrix starts with a sorted copy.
    ///
    /// ```
    /// let x = olsgpu::Matrix::csr((2, 3), &[0, 2, 3], &[0, 2, 1], &[1.0, 2.0, 3.0])?;
    /// assert_eq!(x.to_vec()?, [1.0, 0.0, 2.0, 0.0, 3.0, 0.0]);
    /// # Ok::<(), olsgpu::Error>(())
    /// ```
    pub fn csr(
        shape: (usize, usize),
        pointers: impl Into<Indices<'a>>,
        indices: impl Into<Indices<'a>>,
        values: impl Into<Values<'a>>,
    ) -> Result<Self> {
        Self::compressed(shape, true, pointers.into(), indices.into(), values.into())
    }

    /// Compressed sparse columns: the same, with a pointer for each column and a row for each entry.
    pub fn csc(
        shape: (usize, usize),
        pointers: impl Into<Indices<'a>>,
        indices: impl Into<Indices<'a>>,
        values: impl Into<Values<'a>>,
    ) -> Result<Self> {
        Self::compressed(shape, false, pointers.into(), indices.into(), values.into())
    }

    fn compressed(
        shape: (usize, usize),
        by_rows: bool,
        pointers: Indices<'a>,
        indices: Indices<'a>,
        values: Values<'a>,
    ) -> Result<Self> {
        let ((starts, places), _) = (pointers.host().zip(indices.host()).zip(values.host()))
            .ok_or(Error::Buffer { reason: "a sparse matrix in buffers is made by `Engine::csr_from_buffers`" })?;
        check_count("the number of values", places.len(), values.len())?;
        let sparsity = check(shape, by_rows, starts, places)?;
        Ok(Self::of_pattern(shape, Pattern { pointers, indices, by_rows, first: 0, sparsity, home: None }, values))
    }

    pub(crate) fn of_pattern((rows, columns): (usize, usize), pattern: Pattern<'a>, values: Values<'a>) -> Self {
        Self { values, layout: Layout::packed(rows, columns, false), pattern: Some(pattern.into()) }
    }

    /// Canonical rows in buffers that the library has filled or checked.
    pub(crate) fn csr_on_device(
        shape: (usize, usize),
        buffers: [wgpu::Buffer; 2],
        values: Values<'a>,
        sparsity: SparsityStats,
        home: Arc<dyn Home>,
    ) -> Self {
        let [pointers, indices] = buffers.map(|buffer| Indices(Storage::Device(buffer)));
        let sparsity = SparsityStats { is_canonical: true, ..sparsity };
        Self::of_pattern(
            shape,
            Pattern { pointers, indices, by_rows: true, first: 0, sparsity, home: Some(home) },
            values,
        )
    }

    /// The lines of a sparse matrix in host memory.
    pub(crate) fn lines(&self) -> Option<CompressedRows<'_>> {
        let pattern = self.pattern.as_ref()?;
        let (count, width) = if pattern.by_rows { self.shape() } else { (self.columns(), self.rows()) };
        let (pointers, indices, cells) = (pattern.pointers.host()?, pattern.indices.host()?, self.values.host()?);
        Some(CompressedRows { pointers, indices, cells, first: pattern.first, count, width })
    }

    /// A sparse matrix as canonical rows in host memory, copied only if it is not already that.
    pub(crate) fn sorted_rows(&self) -> Result<Self> {
        let pattern = self.pattern.as_ref().expect("the matrix is sparse");
        if let Some(home) = &pattern.home {
            return home.fetch(self)?.sorted_rows();
        }
        let lines = self.lines().expect("it is in host memory");
        match (pattern.sparsity.is_canonical, pattern.by_rows) {
            (true, true) => Ok(self.clone()),
            (false, true) => Ok(lines.sorted().into_rows(self.columns(), self.number())),
            (false, false) => self.transposed().sorted_rows()?.transposed().sorted_rows(),
            (true, false) => Ok(lines.flipped().into_rows(self.columns(), self.number())),
        }
    }
}

fn check((rows, columns): (usize, usize), by_rows: bool, pointers: Words, indices: Words) -> Result<SparsityStats> {
    let (count, width, line, place) =
        if by_rows { (rows, columns, "row", "column") } else { (columns, rows, "column", "row") };
    let refuse = |problem: String| Error::Sparse { reason: problem };
    if rows.max(columns) > MOST_INDEX {
        return Err(refuse(format!("it is {rows} × {columns}, and neither may be over {MOST_INDEX}")));
    }
    if pointers.len().checked_sub(1) != Some(count) {
        return Err(refuse(format!("it has {} pointers, and needs one more than its {count} {line}s", pointers.len())));
    }
    let entries = indices.len();
    for (at, expected, why) in [(0, 0, ""), (count, entries, ", the number of entries")] {
        if pointers.get(at) != expected {
            return Err(refuse(format!("pointer {at} is {}, and must be {expected}{why}", pointers.raw(at))));
        }
    }
    let each_line = || (0..count).into_par_iter().with_min_len(1 << 12);
    let span = |at: usize| pointers.get(at)..pointers.get(at + 1);
    if let Some(at) = each_line().find_first(|&at| !(span(at).start..=entries).contains(&span(at).end)) {
        let (start, end) = (pointers.raw(at), pointers.raw(at + 1));
        return Err(refuse(format!(
            "pointer {}, the end of {line} {at}, is {end}, and must be from {start} to {entries}",
            at + 1
        )));
    }
    let of_line = |at: usize| {
        with_words!(indices, words => {
            let words = &words[span(at)];
            let fit = words.iter().fold(true, |all, &word| all & ((word as usize) < width));
            (words.len(), words.is_sorted_by(|a, b| a < b), fit)
        })
    };
    let (longest, is_canonical, fit) =
        each_line().map(of_line).reduce(|| (0, true, true), |a, b| (a.0.max(b.0), a.1 & b.1, a.2 & b.2));
    let mut all = (0..count).flat_map(|at| span(at).map(move |entry| (at, entry)));
    match if fit { None } else { all.find(|&(_, entry)| indices.get(entry) >= width) } {
        None => Ok(SparsityStats { entries, longest, is_canonical }),
        Some((at, entry)) => Err(refuse(format!(
            "entry {entry}, in {line} {at}, is for {place} {}, and there are {width} {place}s, counted from 0",
            indices.raw(entry)
        ))),
    }
}
