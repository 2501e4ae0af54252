//! Makes a sparse matrix of the library's own, line by line.

use super::sparse::{Pattern, SparsityStats};
use super::{Matrix, Values};
use crate::number::{DoubleDouble, Number};

/// Canonical lines.
#[derive(Default)]
pub struct Builder {
    ends: Vec<usize>,
    indices: Vec<u32>,
    values: Vec<f64>,
}

impl Builder {
    /// Sorts a line's entries, and sums those of one index.
    pub fn sort(entries: &mut Vec<(u32, f64)>) {
        entries.sort_by_key(|entry| entry.0);
        let (mut kept, mut start) = (0, 0);
        while let Some(&(index, first)) = entries.get(start) {
            let run = entries[start..].iter().take_while(|entry| entry.0 == index).count();
            let values = || entries[start..][..run].iter().map(|entry| entry.1);
            let sum = if run == 1 { first } else { values().map(DoubleDouble::from).sum::<DoubleDouble>().hi };
            // Two f64 turn an infinity into NaN.
            entries[kept] = (index, if sum.is_nan() { values().sum() } else { sum });
            (kept, start) = (kept + 1, start + run);
        }
        entries.truncate(kept);
    }

    /// Its indices must rise.
    pub fn push_line(&mut self, entries: impl IntoIterator<Item = (u32, f64)>) {
        for (index, value) in entries {
            self.indices.push(index);
            self.values.push(value);
        }
        self.ends.push(self.indices.len());
    }

    /// From entries of (line, index, value), whose indices rise within each line.
    pub(crate) fn by_counting(lines: usize, entries: impl Iterator<Item = (usize, u32, f64)> + Clone) -> Self {
        let mut ends = vec![0; lines];
        entries.clone().for_each(|(line, ..)| ends[line] += 1);
        // Each is its line's start until the line has been filled.
        let total = ends.iter_mut().fold(0, |total, end| total + std::mem::replace(end, total));
        let (mut indices, mut values) = (vec![0; total], vec![0.0; total]);
        entries.for_each(|(line, index, value)| {
            (indices[ends[line]], values[ends[line]]) = (index, value);
            ends[line] += 1;
        });
        Self { ends, indices, values }
    }

    /// The lines of each in turn.
    pub fn join(parts: Vec<Self>) -> Self {
        let mut whole = Self::default();
        let entries = parts.iter().map(|part| part.indices.len()).sum();
        whole.indices.reserve_exact(entries);
        whole.values.reserve_exact(entries);
        for part in parts {
            let before = whole.indices.len();
            whole.ends.extend(part.ends.iter().map(|end| before + end));
            whole.indices.extend(part.indices);
            whole.values.extend(part.values);
        }
        whole
    }

    /// CSR, with its values rounded to `number`.
    pub fn into_rows(self, columns: usize, number: Number) -> Matrix<'static> {
        let Self { ends: mut pointers, indices, values } = self;
        pointers.insert(0, 0);
        Matrix::of_canonical_rows(columns, pointers, indices, Values::rounded(values, number))
    }
}

impl Matrix<'static> {
    /// CSR whose indices are known to rise within each row.
    pub(crate) fn of_canonical_rows(
        columns: usize,
        pointers: Vec<usize>,
        indices: Vec<u32>,
        values: Values<'static>,
    ) -> Self {
        let (rows, longest) =
            (pointers.len() - 1, pointers.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap_or(0));
        let sparsity = SparsityStats { entries: indices.len(), longest, is_canonical: true };
        let (pointers, indices) = (pointers.into(), indices.into());
        let pattern = Pattern { pointers, indices, by_rows: true, first: 0, sparsity, home: None };
        Self::of_pattern((rows, columns), pattern, values)
    }
}
