//! Reading the lines of a sparse matrix in host memory, whatever its types.

use std::ops::Range;

use rayon::prelude::*;

use super::Builder;
use super::host::Cells;
use super::indices::{Words, with_words};
use crate::data::memory::prefetch;

/// Entries that one task takes.
const SHARE: usize = 1 << 16;

#[derive(Clone, Copy)]
pub struct CompressedRows<'a> {
    pub(crate) pointers: Words<'a>,
    pub(crate) indices: Words<'a>,
    pub(crate) cells: Cells<'a>,
    pub(crate) first: usize,
    pub count: usize,
    /// Every index is below this.
    pub width: usize,
}

impl CompressedRows<'_> {
    /// The entries of these lines.
    #[inline(always)]
    pub fn span(&self, lines: Range<usize>) -> Range<usize> {
        self.pointers.get(self.first + lines.start)..self.pointers.get(self.first + lines.end)
    }

    pub fn entries(&self) -> usize {
        self.span(0..self.count).len()
    }

    pub fn index(&self, entry: usize) -> usize {
        self.indices.get(entry)
    }

    pub fn value(&self, entry: usize) -> f64 {
        self.cells.get(entry)
    }

    /// Asks for the start of a line.
    #[inline(always)]
    pub fn prefetch(&self, line: usize) {
        let first = self.pointers.get(self.first + line);
        with_words!(self.indices, indices => indices.get(first).into_iter().for_each(prefetch));
        match self.cells {
            Cells::F32(values) => values.get(first).into_iter().for_each(prefetch),
            Cells::F64(values) => values.get(first).into_iter().for_each(prefetch),
        }
    }

    /// Calls `each` with the index and the value of every entry in the line.
    #[inline(always)]
    pub fn visit(&self, line: usize, mut each: impl FnMut(usize, f64)) {
        let span = self.span(line..line + 1);
        with_words!(self.indices, indices => {
            let indices = indices[span.clone()].iter().map(|&index| index as usize);
            match self.cells {
                Cells::F32(values) => indices.zip(&values[span]).for_each(|(index, &value)| each(index, value.into())),
                Cells::F64(values) => indices.zip(&values[span]).for_each(|(index, &value)| each(index, value)),
            }
        })
    }

    /// These lines in runs of at most `most` entries, counting `extra` more for each line, or else of one line.
    pub fn cut(&self, mut lines: Range<usize>, most: usize, extra: usize) -> Vec<Range<usize>> {
        let mut runs = Vec::new();
        while !lines.is_empty() {
            let start = lines.start;
            let is_over = |end: usize| self.span(start..end).len() + extra * (end - start) > most;
            lines.start = first_where(start + 2..lines.end + 1, is_over) - 1;
            runs.push(start..lines.start);
        }
        runs
    }

    /// All the lines in at most about `most` runs, none too small to be worth a thread.
    pub fn shares(&self, most: usize) -> Vec<Range<usize>> {
        self.cut(0..self.count, (self.entries() + self.count).div_ceil(most).max(SHARE), 1)
    }

    /// A canonical copy.
    pub fn sorted(&self) -> Builder {
        let share = |lines: Range<usize>| {
            let (mut built, mut entries) = (Builder::default(), Vec::new());
            for line in lines {
                self.visit(line, |index, value| entries.push((index as u32, value)));
                Builder::sort(&mut entries);
                built.push_line(entries.drain(..));
            }
            built
        };
        Builder::join(self.shares(1024).into_par_iter().map(share).collect())
    }

    /// The same canonical entries with a line for each index. A task takes a band of the indices,
    /// which it finds in every line by bisection, so that its writes stay within its cache.
    pub(crate) fn flipped(&self) -> Builder {
        let bands = (self.entries() / SHARE.max(32 * self.count)).max(1);
        let size = self.width.div_ceil(bands).max(1);
        let band = |start: usize| {
            let end = self.width.min(start + size);
            let within = |line: usize| {
                let from = |least| first_where(self.span(line..line + 1), |entry| self.index(entry) >= least);
                from(start)..from(end)
            };
            let spans: Vec<Range<usize>> = (0..self.count).map(within).collect();
            let entries = (0..).zip(&spans).flat_map(|(line, span)| span.clone().map(move |entry| (line, entry)));
            Builder::by_counting(end - start, entries.map(|(line, at)| (self.index(at) - start, line, self.value(at))))
        };
        Builder::join((0..self.width).into_par_iter().step_by(size).map(band).collect())
    }
}

/// The first place from which `holds` is true, or the end.
fn first_where(Range { mut start, mut end }: Range<usize>, holds: impl Fn(usize) -> bool) -> usize {
    while start < end {
        let middle = start.midpoint(end);
        if holds(middle) { end = middle } else { start = middle + 1 }
    }
    start
}
