//! Which rows each of a series' fits takes.

use std::ops::Range;

use super::Groups;

/// The rows of each fit in [`Engine::fit_rolling`](crate::Engine::fit_rolling), which end at the fit's own row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Window {
    /// The last so many.
    Rolling(usize),
    /// All so far, once there are so many and no fewer than the terms.
    Expanding(usize),
}

/// Groups that follow one another, and the windows within each.
#[derive(Clone, Copy)]
pub struct Series<'g> {
    pub groups: &'g Groups,
    /// The rows of the first window, and the most of any.
    pub least: usize,
    pub length: usize,
}

impl<'g> Series<'g> {
    pub fn new(groups: &'g Groups, window: Window, terms: usize) -> Self {
        let longest = (0..groups.labels().len()).map(|group| groups.span(group).len()).max().unwrap_or(0);
        match window {
            Window::Rolling(rows) => Self { groups, least: rows, length: rows },
            Window::Expanding(rows) => Self { groups, least: rows.max(terms), length: longest.max(rows).max(terms) },
        }
    }

    /// For each group: its first row, and the rows that a window ends at.
    pub fn each(self) -> impl Iterator<Item = (usize, Range<usize>)> + 'g {
        let of_span = move |rows: Range<usize>| (rows.start, rows.start + (self.least - 1).min(rows.len())..rows.end);
        (0..self.groups.labels().len()).map(|group| self.groups.span(group)).map(of_span)
    }

    /// The same in runs of at most so many windows, which all hold their run's first row.
    pub fn runs(self, most: usize) -> impl Iterator<Item = (usize, Range<usize>)> + 'g {
        let size = most.min(self.length);
        self.each().flat_map(move |(start, ends)| {
            ends.clone().step_by(size).map(move |first| (start, first..first + size.min(ends.end - first)))
        })
    }

    /// The first row of the window that ends at `row`, in a group that starts at `start`.
    pub fn first_row(self, start: usize, row: usize) -> usize {
        (row + 1).saturating_sub(self.length).max(start)
    }
}
