//! A level for each row, and the order that makes each level's rows contiguous.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashMap;
use rayon::prelude::*;

use super::Weights;
use super::memory::{prefetch, shared, untouched};
use crate::device::Copies;

/// The code of a row that is in no level.
pub const NO_LEVEL: u32 = u32::MAX;
/// Rows are numbered in 32 bits, with room for a kernel to step past the end.
pub const MOST_FACTOR_ROWS: usize = 1 << 31;
/// The most terms in a segment. A level may have a million rows or one, so work is divided by segments.
const SEGMENT: u32 = 256;
const SHORT_SEGMENT: u32 = 32;
/// So many keep a large card busy.
const ENOUGH_SEGMENTS: u32 = 1 << 16;
/// Fewer rows are not worth a thread.
const LEAST_SHARE: usize = 1 << 15;

/// Neither the levels' order nor that of a level's rows, which rise, depends on the number of threads.
pub struct Factor {
    rows: usize,
    /// The row at each position, unless every row is at its own.
    order: Option<Vec<u32>>,
    /// The position at which each level starts, and then the end.
    starts: Vec<u32>,
    codes: OnceLock<Vec<u32>>,
    rounds: OnceLock<Vec<Vec<u32>>>,
    pub copies: Copies,
}

/// The least and the greatest label of some rows, and whether all have one and none is below the one before.
#[derive(Clone, Copy)]
struct Extent {
    low: u64,
    high: u64,
    is_sorted: bool,
}

fn shares(rows: usize, most: usize) -> Vec<Range<usize>> {
    let size = rows.div_ceil(most.clamp(1, rayon::current_num_threads())).max(LEAST_SHARE);
    (0..rows).step_by(size).map(|start| start..rows.min(start + size)).collect()
}

impl Factor {
    /// Rows with equal labels are one level. A row with none is left out.
    pub fn new(rows: usize, label: impl Fn(usize) -> Option<u64> + Sync, copies: Copies) -> Self {
        assert!(rows <= MOST_FACTOR_ROWS, "longer rows are cut into pieces first");
        let Extent { low, high, is_sorted } = extent(rows, &label);
        let (order, starts) = if is_sorted {
            let changes = |share: Range<usize>| -> Vec<u32> {
                share.filter(|&row| row == 0 || label(row) != label(row - 1)).map(|row| row as u32).collect()
            };
            let mut starts = shares(rows, usize::MAX).into_par_iter().map(changes).collect::<Vec<_>>().concat();
            starts.push(rows as u32);
            (None, starts)
        } else if high.saturating_sub(low) < rows.max(1024) as u64 {
            counting_sort(rows, high.saturating_sub(low) as usize + 1, |row| Some((label(row)? - low) as usize))
        } else {
            let (codes, levels) = numbered(rows, &label);
            counting_sort(rows, levels, |row| (codes[row] != NO_LEVEL).then_some(codes[row] as usize))
        };
        Self { rows, order, starts, codes: OnceLock::new(), rounds: OnceLock::new(), copies }
    }

    /// Without the rows whose weight is zero.
    pub fn of_labels(labels: &[u64], weights: Option<&Weights>, copies: Copies) -> Self {
        match weights.filter(|weights| weights.has_zeros()).map(Weights::view) {
            None => Self::new(labels.len(), |row| Some(labels[row]), copies),
            Some(weights) => Self::new(labels.len(), |row| (!weights.is_zero(row)).then(|| labels[row]), copies),
        }
    }

    /// The pattern of a square sparse matrix, as a level for each row whose positions hold its columns. It has no codes.
    pub fn of_lines(starts: Vec<u32>, columns: Vec<u32>, copies: Copies) -> Self {
        let (codes, rounds) = Default::default();
        Self { rows: starts.len() - 1, order: Some(columns), starts, codes, rounds, copies }
    }

    /// Without these rows, each of which is in some level. A level that loses all of its own goes too.
    pub fn without(&self, rows: &[usize]) -> Self {
        let (codes, end) = (self.codes(), self.starts[self.levels()] as usize);
        let position = |&row: &usize| {
            let span = self.span(codes[row] as usize);
            self.order().map_or(row, |order| span.start + order[span].partition_point(|&other| (other as usize) < row))
        };
        let mut gone: Vec<usize> = rows.par_iter().map(position).collect();
        gone.par_sort_unstable();
        let mut starts: Vec<u32> = self
            .starts
            .par_iter()
            .map(|&start| start - gone.partition_point(|&at| at < start as usize) as u32)
            .collect();
        starts.dedup();
        // Each is now the new position of the row after it.
        gone.iter_mut().enumerate().for_each(|(before, at)| *at -= before);
        let mut order = untouched(end - gone.len());
        order.par_chunks_mut(LEAST_SHARE).enumerate().for_each(|(share, order)| {
            let mut passed = gone.partition_point(|&at| at < share * LEAST_SHARE);
            for (position, row) in (share * LEAST_SHARE..).zip(order) {
                passed += gone[passed..].iter().take_while(|&&at| at == position).count();
                *row = self.row(position + passed) as u32;
            }
        });
        let (codes, rounds) = Default::default();
        Self { rows: self.rows, order: Some(order), starts, codes, rounds, copies: self.copies.sibling() }
    }

    /// A level for each pair of levels that occurs.
    pub fn crossed(&self, other: &Self) -> Self {
        if self.levels() < other.levels() {
            return other.crossed(self);
        }
        let (theirs, width) = (other.codes(), other.levels() as u64);
        if self.levels() < 256 {
            let ours = self.codes();
            let is_placed = |row: usize| ours[row] != NO_LEVEL && theirs[row] != NO_LEVEL;
            let pair = |row: usize| is_placed(row).then(|| u64::from(ours[row]) * width + u64::from(theirs[row]));
            return Self::new(self.rows, pair, self.copies.sibling());
        }
        // Sorting each level by the other's is faster than a table of all the pairs.
        let levels = |first: usize| {
            let (mut order, mut sizes, mut keys) = (Vec::new(), Vec::new(), Vec::new());
            for level in first..self.levels().min(first + 64) {
                let key = |at: usize| {
                    self.row_ahead(at).inspect(|&row| prefetch(&theirs[row]));
                    u64::from(theirs[self.row(at)]) << 32 | self.row(at) as u64
                };
                keys.clear();
                keys.extend(self.span(level).map(key).filter(|key| key >> 32 != u64::from(NO_LEVEL)));
                keys.sort_unstable();
                order.extend(keys.iter().map(|&key| key as u32));
                sizes.extend(keys.chunk_by(|a, b| a >> 32 == b >> 32).map(|run| run.len() as u32));
            }
            (order, sizes)
        };
        let (orders, sizes): (Vec<_>, Vec<_>) = (0..self.levels()).into_par_iter().step_by(64).map(levels).unzip();
        let (mut order, mut starts) =
            (untouched(orders.iter().map(Vec::len).sum()), untouched(1 + sizes.iter().map(Vec::len).sum::<usize>()));
        let (mut rest, mut ends, mut done) = (&mut order[..], &mut starts[1..], 0);
        let mut places = |(rows, sizes): (Vec<u32>, Vec<u32>)| {
            done += rows.len() as u32;
            (rest.split_off_mut(..rows.len()), ends.split_off_mut(..sizes.len()), done - rows.len() as u32, rows, sizes)
        };
        orders.into_iter().zip(sizes).map(&mut places).collect::<Vec<_>>().into_par_iter().for_each(
            |(to, ends, mut end, rows, sizes)| {
                to.into_iter().for_each(|to| to.copy_from_slice(&rows));
                for (to, size) in ends.into_iter().flatten().zip(sizes) {
                    end += size;
                    *to = end;
                }
            },
        );
        let order = Some(order);
        let (codes, rounds) = Default::default();
        Self { rows: self.rows, order, starts, codes, rounds, copies: self.copies.sibling() }
    }

    pub fn levels(&self) -> usize {
        self.starts.len() - 1
    }

    /// The level's positions.
    pub fn span(&self, level: usize) -> Range<usize> {
        self.starts[level] as usize..self.starts[level + 1] as usize
    }

    pub fn order(&self) -> Option<&[u32]> {
        self.order.as_deref()
    }

    #[inline(always)]
    pub fn row(&self, position: usize) -> usize {
        self.order.as_ref().map_or(position, |order| order[position] as usize)
    }

    /// The row that will be wanted soon after this position's, if the rows are scattered.
    #[inline(always)]
    pub fn row_ahead(&self, position: usize) -> Option<usize> {
        self.order.as_ref()?.get(position + 16).map(|&row| row as usize)
    }

    /// Each row's level, or [`NO_LEVEL`].
    pub fn codes(&self) -> &[u32] {
        built::<Vec<_>>(&self.codes, || {
            let mut codes = untouched(self.rows);
            if (self.starts[self.levels()] as usize) < self.rows {
                codes.par_chunks_mut(LEAST_SHARE).for_each(|codes| codes.fill(NO_LEVEL));
            }
            // With few levels, each task takes a stretch of the rows, so that no two write to one cache line.
            let stretch = if self.levels() < 256 && self.order.is_some() { 4 * LEAST_SHARE } else { usize::MAX };
            let places = shared(&mut codes);
            (0..self.rows).into_par_iter().step_by(stretch.min(self.rows.max(1))).for_each(|first| {
                (0..self.levels()).into_par_iter().with_min_len(256).for_each(|level| {
                    let mut span = self.span(level);
                    if let Some(order) = self.order.as_ref().filter(|_| stretch < usize::MAX) {
                        let from =
                            |row: usize| span.start + order[span.clone()].partition_point(|&at| (at as usize) < row);
                        span = from(first)..from(first + stretch);
                    }
                    span.for_each(|at| places[self.row(at)].store(level as u32, Relaxed));
                });
            });
            codes
        })
    }

    /// How to sum each level in short segments. The first round has the segments' starts among the positions, and each
    /// later one among the sums of the round before. The last has a segment for each level.
    pub fn rounds(&self) -> &[Vec<u32>] {
        built::<Vec<_>>(&self.rounds, || {
            let (mut rounds, mut starts) = (Vec::new(), self.starts.clone());
            // Levels that need cutting at all are cut finely, since a segment's loads wait for one another.
            let mut longest = SEGMENT;
            while starts.windows(2).any(|level| level[1] - level[0] > longest) {
                let terms = starts[starts.len() - 1];
                longest = (terms / ENOUGH_SEGMENTS).clamp(SHORT_SEGMENT, SEGMENT);
                let (mut cuts, mut next) = (Vec::new(), vec![0]);
                for level in starts.windows(2) {
                    cuts.extend((level[0]..level[1]).step_by(longest as usize));
                    next.push(cuts.len() as u32);
                }
                cuts.extend(starts.last());
                rounds.push(cuts);
                starts = next;
            }
            rounds.push(starts);
            rounds
        })
    }
}

/// `OnceLock::get_or_init` for work that uses rayon. A thread that waits for its tasks may take another's, and would
/// block for ever if that one wanted the same value.
pub fn built<T>(cell: &OnceLock<T>, build: impl FnOnce() -> T) -> &T {
    cell.get().unwrap_or_else(|| {
        let value = build();
        cell.get_or_init(|| value)
    })
}

fn extent(rows: usize, label: &(impl Fn(usize) -> Option<u64> + Sync)) -> Extent {
    let empty = Extent { low: u64::MAX, high: 0, is_sorted: true };
    let of_share = |share: Range<usize>| {
        share.fold(empty, |found, row| match label(row) {
            Some(label) => Extent {
                low: found.low.min(label),
                high: found.high.max(label),
                is_sorted: found.is_sorted & (label >= found.high),
            },
            None => Extent { is_sorted: false, ..found },
        })
    };
    shares(rows, usize::MAX).into_par_iter().map(of_share).reduce(
        || empty,
        |a, b| Extent {
            low: a.low.min(b.low),
            high: a.high.max(b.high),
            is_sorted: a.is_sorted && b.is_sorted && a.high <= b.low,
        },
    )
}

/// A code for each row, in the order in which the labels first occur, and their number.
fn numbered(rows: usize, label: &(impl Fn(usize) -> Option<u64> + Sync)) -> (Vec<u32>, usize) {
    let (mut codes, size) = (untouched(rows), shares(rows, usize::MAX)[0].len());
    let own = |(share, codes): (usize, &mut [u32])| {
        let (mut known, mut labels) = (HashMap::default(), Vec::new());
        for (row, code) in (share * size..).zip(codes) {
            *code = label(row).map_or(NO_LEVEL, |label| {
                *known.entry(label).or_insert_with(|| {
                    labels.push(label);
                    labels.len() as u32 - 1
                })
            });
        }
        labels
    };
    let found: Vec<Vec<u64>> = codes.par_chunks_mut(size).enumerate().map(own).collect();
    let mut known = HashMap::default();
    let mut common = |label: u64| {
        let next = known.len() as u32;
        *known.entry(label).or_insert(next)
    };
    let tables: Vec<Vec<u32>> = found.into_iter().map(|labels| labels.into_iter().map(&mut common).collect()).collect();
    codes.par_chunks_mut(size).zip(tables).for_each(|(codes, table)| {
        codes.iter_mut().filter(|code| **code != NO_LEVEL).for_each(|code| *code = table[*code as usize]);
    });
    (codes, known.len())
}

/// The order, and the starts of the bins that are not empty.
fn counting_sort(
    rows: usize,
    bins: usize,
    bin: impl Fn(usize) -> Option<usize> + Sync,
) -> (Option<Vec<u32>>, Vec<u32>) {
    // Each share has a counter for every bin.
    let shares = shares(rows, 2 * rows / bins.max(1));
    let count = |share: &Range<usize>| {
        let mut counts = vec![0u32; bins];
        share.clone().filter_map(&bin).for_each(|bin| counts[bin] += 1);
        counts
    };
    let mut next: Vec<Vec<u32>> = shares.par_iter().map(count).collect();
    let (mut starts, mut end) = (vec![0], 0);
    for bin in 0..bins {
        let start = end;
        next.iter_mut().for_each(|counts| end += std::mem::replace(&mut counts[bin], end));
        starts.extend((end > start).then_some(end));
    }
    let mut order = untouched(end as usize);
    // Each thread takes the faults of some pages, which all would otherwise meet at once.
    order.par_chunks_mut(1 << 19).for_each(|order| order.iter_mut().step_by(1024).for_each(|row| *row = 1));
    let places = shared(&mut order);
    shares.into_par_iter().zip(next).for_each(|(share, mut next)| {
        for row in share.clone() {
            let ahead = share.contains(&(row + 16)).then(|| bin(row + 16)).flatten();
            ahead.and_then(|bin| places.get(next[bin] as usize)).inspect(|place| prefetch(*place));
            if let Some(bin) = bin(row) {
                places[next[bin] as usize].store(row as u32, Relaxed);
                next[bin] += 1;
            }
        }
    });
    (Some(order), starts)
}
