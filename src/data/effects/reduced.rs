//! S = D₂ᵀWD₂ − Cᵀ(D₁ᵀWD₁)⁻¹C with C = D₁ᵀWD₂: the other effects' equations once the main one is eliminated.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use super::{Block, Effects, Mirrored, Part, Summation, Weighting, inverse};
use crate::data::Factor;
use crate::data::memory::{prefetch, untouched};
use crate::number::DoubleDouble;

/// They take 12 bytes each.
const MOST_ENTRIES: usize = 1 << 26;
/// The multiplications for each row that forming it may take. That is the cost of some hundred products without it.
const MOST_WORK: usize = 2000;
/// Rows of C that are kept together.
const GROUP: usize = 1 << 10;

/// Some rows of a sparse matrix.
#[derive(Default)]
struct Lines {
    ends: Vec<usize>,
    columns: Vec<u32>,
    values: Vec<f64>,
}

impl Lines {
    fn span(&self, line: usize) -> Range<usize> {
        line.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[line]
    }
}

/// One row while it is summed. Its entries cancel, so each keeps its rounding errors.
struct Line {
    /// By column: its place among those so far, if it is there.
    places: Vec<u32>,
    sums: Vec<(u32, DoubleDouble)>,
}

impl Line {
    fn new(columns: usize) -> Self {
        Self { places: vec![0; columns], sums: Vec::new() }
    }

    #[inline(always)]
    fn add(&mut self, column: u32, value: f64) {
        let place = &mut self.places[column as usize];
        match self.sums.get_mut(*place as usize).filter(|sum| sum.0 == column) {
            Some((_, sum)) => {
                let next = DoubleDouble::from_sum(sum.hi, value);
                *sum = DoubleDouble { hi: next.hi, lo: sum.lo + next.lo };
            }
            None => {
                *place = self.sums.len() as u32;
                self.sums.push((column, value.into()));
            }
        }
    }

    fn move_to(&mut self, lines: &mut Lines) {
        self.sums.sort_unstable_by_key(|sum| sum.0);
        lines.columns.extend(self.sums.iter().map(|sum| sum.0));
        lines.values.extend(self.sums.drain(..).map(|(_, sum)| sum.hi + sum.lo));
        lines.ends.push(lines.columns.len());
    }
}

/// The entries of D, with the rows' weights.
#[derive(Clone, Copy)]
struct Entries<'e> {
    effects: &'e Effects,
    weights: Option<&'e [f64]>,
}

impl Entries<'_> {
    #[inline(always)]
    fn get(self, row: usize, block: usize) -> (u32, f64) {
        let at = row * self.effects.blocks.len() + block;
        (self.effects.codes.values[at], self.effects.values.as_ref().map_or(1.0, |values| values.values[at]))
    }

    /// An unknown's rows, each with its entry times its weight.
    fn of_unknown(self, part: Part, unknown: usize) -> impl ExactSizeIterator<Item = (usize, f64)> {
        let blocks = &self.effects.blocks;
        let block =
            self.effects.blocks_of(part).rfind(|&block| blocks[block].first <= unknown).expect("one starts at 0");
        let Block { factor, first } = &blocks[block];
        factor.span(unknown - first).map(move |at| {
            factor.row_ahead(at).inspect(|row| prefetch(&self.effects.codes.values[row * blocks.len()]));
            let row = factor.row(at);
            (row, self.weights.map_or(1.0, |weights| weights[row]) * self.get(row, block).1)
        })
    }

    /// Those of a row's entries in D₂ that are not before the column `least`.
    #[inline(always)]
    fn add_others(self, (row, times): (usize, f64), least: u32, line: &mut Line) {
        let entries = self.effects.blocks_of(Part::Others).map(|block| self.get(row, block));
        entries.filter(|entry| entry.0 >= least).for_each(|(column, value)| line.add(column, times * value));
    }

    /// C, in groups of rows.
    fn crossed(self) -> Vec<Lines> {
        let (count, columns) = (self.effects.unknowns(Part::Main), self.effects.unknowns(Part::Others));
        let group = |line: &mut Line, first: usize| {
            let mut lines = Lines::default();
            for unknown in first..count.min(first + GROUP) {
                self.of_unknown(Part::Main, unknown).for_each(|entry| self.add_others(entry, 0, line));
                line.move_to(&mut lines);
            }
            lines
        };
        (0..count).into_par_iter().step_by(GROUP).map_init(|| Line::new(columns), group).collect()
    }

    /// A row of S from its diagonal on.
    fn add_row(self, unknown: usize, crossed: &[Lines], line: &mut Line) {
        let (inverses, least) = (&self.effects.numbers.values, unknown as u32);
        let take_out = |(main, entry): (u32, f64), line: &mut Line| {
            let (lines, times) = (&crossed[main as usize / GROUP], -entry * inverses[main as usize]);
            let span = lines.span(main as usize % GROUP);
            let entries = lines.columns[span.clone()].iter().zip(&lines.values[span]).rev();
            entries.take_while(|entry| *entry.0 >= least).for_each(|(&to, value)| line.add(to, times * value));
        };
        // Rows that follow one another in one main level are taken together.
        let mut runs: Vec<Option<(u32, f64)>> = vec![None; self.effects.main_blocks];
        for (row, times) in self.of_unknown(Part::Others, unknown) {
            self.add_others((row, times), least, line);
            for (block, run) in runs.iter_mut().enumerate() {
                let (main, value) = self.get(row, block);
                run.take_if(|run| run.0 != main).into_iter().for_each(|run| take_out(run, line));
                run.get_or_insert((main, 0.0)).1 += times * value;
            }
        }
        runs.into_iter().flatten().for_each(|run| take_out(run, line));
    }
}

/// A symmetric matrix from its upper triangle: its rows' starts, its columns, and its entries after so many zeros.
fn mirrored(parts: &[Lines], order: usize, zeros: usize) -> (Vec<u32>, Vec<u32>, Vec<f64>) {
    let rows =
        || parts.iter().flat_map(|lines| (0..lines.ends.len()).map(move |line| (lines, lines.span(line)))).enumerate();
    let mut starts = vec![0u32; order + 1];
    for (row, (lines, span)) in rows() {
        starts[row + 1] += span.len() as u32;
        lines.columns[span][1..].iter().for_each(|&column| starts[column as usize + 1] += 1);
    }
    (0..order).for_each(|row| starts[row + 1] += starts[row]);
    let (mut next, count) = (starts.clone(), starts[order] as usize);
    let (mut columns, mut values) = (untouched(count), untouched(zeros + count));
    let mut put = |row: usize, column: usize, value: f64| {
        (columns[next[row] as usize], values[zeros + next[row] as usize]) = (column as u32, value);
        next[row] += 1;
    };
    for (row, (lines, span)) in rows() {
        for (column, value) in span.map(|at| (lines.columns[at] as usize, lines.values[at])) {
            put(row, column, value);
            if column != row {
                put(column, row, value);
            }
        }
    }
    (starts, columns, values)
}

pub struct Reduced {
    /// A level for each row, whose positions hold its columns in order.
    pub(super) pattern: Factor,
    /// The inverse of a preconditioner's diagonal, that diagonal, and then the entries.
    numbers: Mirrored<f64>,
    /// That inverse again, and then the rows' weights: what a right side is summed with.
    rescaled: Mirrored<f64>,
}

impl Reduced {
    pub(super) fn new(effects: &Effects) -> Option<Self> {
        let weights = effects.of_rows().first.map(|first| &effects.numbers.values[first..]);
        let (entries, order) = (Entries { effects, weights }, effects.unknowns(Part::Others));
        let crossed = entries.crossed();
        let work_of =
            |main: usize| entries.of_unknown(Part::Main, main).len() * crossed[main / GROUP].span(main % GROUP).len();
        let work: usize = (0..effects.unknowns(Part::Main)).into_par_iter().with_min_len(GROUP).map(work_of).sum();
        if work * effects.blocks_of(Part::Others).len() > (MOST_WORK * effects.rows).max(1 << 28) {
            return None;
        }

        // Levels differ greatly in size, so tasks are cut by their rows.
        let (mut cuts, mut rows) = (vec![0], 0);
        for unknown in 0..order {
            rows += entries.of_unknown(Part::Others, unknown).len();
            if rows >= 1 << 15 || unknown + 1 == order {
                cuts.push(unknown + 1);
                rows = 0;
            }
        }
        let count = AtomicUsize::new(0);
        let task = |cut: &[usize]| {
            let (mut lines, mut line) = (Lines::default(), Line::new(order));
            for unknown in cut[0]..cut[1] {
                entries.add_row(unknown, &crossed, &mut line);
                (count.fetch_add(line.sums.len(), Relaxed) <= MOST_ENTRIES / 2).then(|| line.move_to(&mut lines))?;
            }
            Some(lines)
        };
        let parts: Vec<Lines> = cuts.par_windows(2).with_max_len(1).map(task).collect::<Option<_>>()?;
        let (starts, columns, mut numbers) = mirrored(&parts, order, 2 * order);
        let pattern = Factor::of_lines(starts, columns, effects.numbers.copies.sibling());
        let mut rescaled = Vec::new();
        for (row, mass) in effects.masses(Part::Others).iter().enumerate() {
            let at = pattern.span(row).find(|&at| pattern.row(at) == row).expect("every row has its diagonal");
            // A level that the main effect all but explains would otherwise have its rounding errors magnified.
            let diagonal = numbers[2 * order + at].max(1e-3 * mass);
            (numbers[row], numbers[order + row]) = (inverse(diagonal), diagonal);
            rescaled.push(inverse(diagonal));
        }
        rescaled.extend(weights.unwrap_or_default());
        let [numbers, rescaled] =
            [numbers, rescaled].map(|values| Mirrored { values, copies: pattern.copies.sibling() });
        Some(Self { pattern, numbers, rescaled })
    }

    pub(super) fn entries(&self) -> &[f64] {
        &self.numbers.values[2 * self.pattern.levels()..]
    }

    /// What multiplies by it, and divides by the preconditioner.
    pub fn product(&self) -> Summation<'_> {
        let (factor, weights) = (&self.pattern, Some(2 * self.pattern.levels()));
        Summation { factor, numbers: &self.numbers, scales: 0, weights, by_position: true, block: None, first: 0 }
    }

    /// One of the [means](Effects::means) of the other effects, divided by the preconditioner instead.
    pub fn preconditioned<'a>(&'a self, mean: Summation<'a>) -> Summation<'a> {
        let weights = mean.weights.map(|_| self.pattern.levels());
        Summation { numbers: &self.rescaled, scales: mean.first, weights, ..mean }
    }

    /// By the preconditioner.
    pub fn of_unknowns(&self) -> Weighting<'_> {
        Weighting { rows: self.pattern.levels(), numbers: &self.numbers, first: Some(self.pattern.levels()) }
    }
}
