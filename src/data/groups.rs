//! Which rows belong to which of many separate fits.

use std::ops::Range;

use foldhash::HashMap;

use super::Rows;
use crate::Error;

/// A division of the rows, for [`Engine::fit_groups`](crate::Engine::fit_groups).
#[derive(Clone, Debug)]
pub struct Groups {
    labels: Vec<u64>,
    /// Where each group's rows end in `order`.
    ends: Vec<usize>,
    /// The rows group by group, unless they stand in that order.
    order: Option<Vec<usize>>,
}

impl Groups {
    /// Groups that follow one another, with so many rows each. Their labels count from zero.
    pub fn from_sizes(sizes: impl IntoIterator<Item = usize>) -> Self {
        let running = |end: &mut usize, size: usize| {
            *end = end.saturating_add(size);
            Some(*end)
        };
        let ends: Vec<usize> = sizes.into_iter().scan(0, running).collect();
        Self { labels: (0..ends.len() as u64).collect(), ends, order: None }
    }

    /// One group for each distinct label, from a label for each row. They come in the order in which they first occur.
    pub fn from_labels(by_row: &[u64]) -> Self {
        let (mut numbers, mut labels, mut sizes, mut runs) = (HashMap::default(), Vec::new(), Vec::new(), 0);
        for run in by_row.chunk_by(|a, b| a == b) {
            let number = *numbers.entry(run[0]).or_insert_with(|| {
                labels.push(run[0]);
                sizes.push(0);
                sizes.len() - 1
            });
            (sizes[number], runs) = (sizes[number] + run.len(), runs + 1);
        }
        let mut groups = Self { labels, ..Self::from_sizes(sizes) };
        if runs > groups.labels.len() {
            let mut next: Vec<usize> = (0..groups.labels.len()).map(|group| groups.span(group).start).collect();
            let order = groups.order.insert(vec![0; by_row.len()]);
            for (row, label) in by_row.iter().enumerate() {
                let next = &mut next[numbers[label]];
                order[*next] = row;
                *next += 1;
            }
        }
        groups
    }

    /// Each group's label, in the order of the results.
    pub fn labels(&self) -> &[u64] {
        &self.labels
    }

    pub(crate) fn total(&self) -> usize {
        self.ends.last().copied().unwrap_or(0)
    }

    pub(crate) fn is_scattered(&self) -> bool {
        self.order.is_some()
    }

    /// The group's rows, if they are not scattered. Its length is their number either way.
    pub(crate) fn span(&self, group: usize) -> Range<usize> {
        group.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[group]
    }

    /// Scattered rows are copied, and must be in host memory.
    pub(crate) fn rows<'a>(&self, all: &Rows<'a>, group: usize) -> Rows<'a> {
        self.order.as_ref().map_or_else(|| all.part(self.span(group)), |order| all.take(&order[self.span(group)]))
    }

    /// The error of one group's fit, with its row counted among all the rows.
    pub(crate) fn located(&self, group: usize, mut error: Error) -> Error {
        if let Error::NotFinite { row, .. } | Error::NegativeWeight { row, .. } | Error::Response { row, .. } =
            &mut error
        {
            let at = self.span(group).start + *row as usize;
            *row = self.order.as_ref().map_or(at, |order| order[at]) as u64;
        }
        error
    }
}
