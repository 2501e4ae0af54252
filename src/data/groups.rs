//! Which rows belong to which of many separate fits.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use foldhash::HashMap;

use super::Rows;
use crate::Error;
use crate::device::{Copies, lock};

/// A group: its number, and its rows.
#[derive(Clone, Debug)]
pub struct Member {
    pub group: usize,
    pub rows: Range<usize>,
}

/// Groups that one set of dispatches takes.
pub struct Share {
    pub members: Vec<Member>,
    /// The most rows of any, and the runs that all are summed in.
    pub longest: usize,
    pub runs: usize,
    pub copies: Copies,
}

/// Some groups in shares, and those that suit none.
pub struct Shares {
    pub batches: Vec<Share>,
    pub left: Vec<usize>,
}

/// The last shares of all the groups, with the words that say what they were made for.
#[derive(Default)]
struct Kept(Mutex<Option<([usize; 5], Arc<Shares>)>>);

impl fmt::Debug for Kept {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

/// A division of the rows, for [`Engine::fit_groups`](crate::Engine::fit_groups) and [`Engine::fit_rolling`](crate::Engine::fit_rolling).
///
/// It keeps what a device was sent of it, so a further fit of the same groups starts sooner.
#[derive(Clone, Debug)]
pub struct Groups {
    labels: Vec<u64>,
    /// Where each group's rows end in `order`.
    ends: Vec<usize>,
    /// The rows group by group, unless they stand in that order.
    order: Option<Vec<usize>>,
    kept: Arc<Kept>,
}

impl Groups {
    /// Groups that follow one another, with so many rows each. Their labels count from zero.
    pub fn from_sizes(sizes: impl IntoIterator<Item = usize>) -> Self {
        let running = |end: &mut usize, size: usize| {
            *end = end.saturating_add(size);
            Some(*end)
        };
        let ends: Vec<usize> = sizes.into_iter().scan(0, running).collect();
        Self { labels: (0..ends.len() as u64).collect(), ends, order: None, kept: Arc::default() }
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

    /// The rows group by group, if they are scattered.
    pub(crate) fn order(&self) -> Option<&[usize]> {
        self.order.as_deref()
    }

    /// What `make` gives, unless it gave it last for the same key.
    pub(crate) fn shares(&self, key: [usize; 5], make: impl FnOnce() -> Shares) -> Arc<Shares> {
        let mut kept = lock(&self.kept.0);
        let known = kept.take().filter(|(known, _)| *known == key);
        kept.insert(known.unwrap_or_else(|| (key, make().into()))).1.clone()
    }

    /// The same groups with only some of their rows.
    pub(crate) fn only(&self, is_used: impl Fn(usize) -> bool) -> Self {
        let (mut order, row) = (Vec::new(), |at: usize| self.order().map_or(at, |order| order[at]));
        let size = |group: usize| {
            let before = order.len();
            order.extend(self.span(group).map(row).filter(|&row| is_used(row)));
            order.len() - before
        };
        let sized = Self::from_sizes((0..self.labels.len()).map(size));
        Self { labels: self.labels.clone(), order: Some(order), ..sized }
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
