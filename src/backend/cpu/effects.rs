//! The passes that take absorbed effects out of some columns. A table is rows of `pitch` values, a multiple of four.

use std::ops::Range;

use rayon::prelude::*;

use super::real::vectorised;
use crate::data::NO_LEVEL;
use crate::data::effects::{Effects, Part, Summation, Terms, Weighting};
use crate::data::memory::prefetch;
use crate::number::DoubleDouble;

/// About the rows that one task takes.
const SHARE: usize = 1 << 12;
/// The most columns whose sums stay in registers.
const STRIP: usize = 16;

/// Calls a function that is generic over a number of columns, for each strip of them and with its first.
macro_rules! by_strips {
    ($pitch:expr, $function:ident($($argument:expr),*)) => {
        for first in (0..$pitch).step_by(STRIP) {
            vectorised(
                #[inline(always)]
                || match $pitch - first {
                    4 => $function::<4>(first, $($argument),*),
                    8 => $function::<8>(first, $($argument),*),
                    12 => $function::<12>(first, $($argument),*),
                    _ => $function::<STRIP>(first, $($argument),*),
                },
            )
        }
    };
}

/// Gives each row's term.
#[derive(Clone)]
pub struct Reader<'a> {
    pitch: usize,
    codes: &'a [u32],
    values: Option<&'a [f64]>,
    /// The entries in a row of those, the main effect's, and the ones to sum. With none, the term is a row of the second table.
    width: usize,
    main_blocks: usize,
    blocks: Range<usize>,
    tables: [&'a [f64]; 2],
}

#[inline(always)]
fn strip<const W: usize>(table: &[f64], start: usize) -> [f64; W] {
    table[start..start + W].try_into().expect("it is that long")
}

#[inline(always)]
fn add_multiple<const W: usize>(sums: &mut [f64; W], times: f64, terms: [f64; W]) {
    for lane in 0..W {
        sums[lane] += times * terms[lane];
    }
}

impl<'a> Reader<'a> {
    pub fn new(effects: &'a Effects, pitch: usize, terms: Terms<&'a [f64]>) -> Self {
        let tables = match terms {
            Terms::Rows(table) => [&[][..], table],
            Terms::Lookup { main, others } => [main, others].map(Option::unwrap_or_default),
        };
        let (codes, values) = (&effects.codes.values[..], effects.values.as_ref().map(|values| &values.values[..]));
        let (width, main_blocks, blocks) = (effects.blocks.len(), effects.main_blocks, effects.blocks_in(&terms));
        Self { pitch, codes, values, width, main_blocks, blocks, tables }
    }

    #[inline(always)]
    fn is_unused(&self, row: usize) -> bool {
        !self.blocks.is_empty() && self.codes[row * self.width] == NO_LEVEL
    }

    #[inline(always)]
    fn value(&self, row: usize, block: usize) -> f64 {
        self.values.map_or(1.0, |values| values[row * self.width + block])
    }

    #[inline(always)]
    fn term<const W: usize>(&self, row: usize, first: usize) -> [f64; W] {
        if self.blocks.is_empty() {
            return strip(self.tables[1], row * self.pitch + first);
        }
        let mut total = [0.0; W];
        for block in self.blocks.clone() {
            let (table, code) =
                (self.tables[usize::from(block >= self.main_blocks)], self.codes[row * self.width + block]);
            add_multiple(&mut total, self.value(row, block), strip(table, code as usize * self.pitch + first));
        }
        total
    }

    /// Asks for what is needed first of a row that is far ahead, and for what is needed next of a nearer one.
    #[inline(always)]
    fn expect<const W: usize>(&self, far: usize, near: usize, first: usize) {
        let (table, row) = match self.blocks.start {
            _ if self.blocks.is_empty() => (self.tables[1], far),
            start => {
                prefetch(&self.codes[far * self.width]);
                (self.tables[usize::from(start > 0)], self.codes[near * self.width + start] as usize)
            }
        };
        prefetch(&table[row * self.pitch + first]);
        prefetch(&table[row * self.pitch + first + W - 1]);
    }
}

/// One round of a summation.
struct Round<'a> {
    order: Option<&'a [u32]>,
    weights: Option<&'a [f64]>,
    by_position: bool,
    block: Option<usize>,
}

#[inline(always)]
fn sum_segments<const W: usize>(first: usize, reader: &Reader, round: &Round, starts: &[u32], sums: &mut [f64]) {
    for (ends, sums) in starts.windows(2).zip(sums.chunks_exact_mut(reader.pitch)) {
        let mut total = [0.0; W];
        for at in ends[0] as usize..ends[1] as usize {
            if let Some((order, &far)) = round.order.and_then(|order| Some((order, order.get(at + 24)?))) {
                reader.expect::<W>(far as usize, order[at + 10] as usize, first);
            }
            let row = round.order.map_or(at, |order| order[at] as usize);
            let weight = round.weights.map_or(1.0, |weights| weights[if round.by_position { at } else { row }]);
            let times = round.block.map_or(weight, |block| weight * reader.value(row, block));
            add_multiple(&mut total, times, reader.term(row, first));
        }
        sums[first..first + W].copy_from_slice(&total);
    }
}

pub fn level_sums(reader: &Reader, (sum, negates): (Summation, bool), target: &mut [f64]) {
    let (pitch, numbers, rounds) = (reader.pitch, &sum.numbers.values, sum.factor.rounds());
    let target = &mut target[sum.first * pitch..][..sum.factor.levels() * pitch];
    let mut partial = Vec::new();
    for (index, starts) in rounds.iter().enumerate() {
        let (segments, is_last) = (starts.len() - 1, index + 1 == rounds.len());
        let mut next = vec![0.0; if is_last { 0 } else { segments * pitch }];
        let weights = sum.weights.map(|first| &numbers[first..]);
        let (reader, round) = match index {
            0 => (
                reader.clone(),
                Round { order: sum.factor.order(), weights, by_position: sum.by_position, block: sum.block },
            ),
            _ => (
                Reader { blocks: 0..0, tables: [&[], &partial], ..reader.clone() },
                Round { order: None, weights: None, by_position: false, block: None },
            ),
        };
        let size = (SHARE * segments).div_ceil(starts[segments] as usize);
        let task = |(share, sums): (usize, &mut [f64])| {
            by_strips!(pitch, sum_segments(&reader, &round, &starts[share * size..], sums));
            let scales = if is_last { &numbers[sum.scales + share * size..] } else { &[] };
            for (sums, &scale) in sums.chunks_exact_mut(pitch).zip(scales) {
                sums.iter_mut().for_each(|sum| *sum *= if negates { -scale } else { scale });
            }
        };
        if is_last { &mut *target } else { &mut next[..] }.par_chunks_mut(size * pitch).enumerate().for_each(task);
        partial = next;
    }
}

/// Adds some main levels' share of the reduced matrix times the table.
#[inline(always)]
fn scatter_levels<const W: usize>(
    first: usize,
    reader: &Reader,
    effects: &Effects,
    levels: Range<usize>,
    sums: &mut [f64],
) {
    let (factor, mean) = (&*effects.blocks[0].factor, effects.means(Part::Main).next().expect("there is an effect"));
    let (inverses, weights) = (&mean.numbers.values, mean.weights.map(|first| &mean.numbers.values[first..]));
    let (weight, mut means) =
        (|row: usize| weights.map_or(1.0, |weights| weights[row]), vec![[0.0; W]; reader.main_blocks]);
    for level in levels {
        for (block, mean) in means.iter_mut().enumerate() {
            let mut total = [0.0; W];
            for at in factor.span(level) {
                factor.row_ahead(at).inspect(|row| prefetch(&reader.codes[row * reader.width]));
                let row = factor.row(at);
                add_multiple(&mut total, weight(row) * reader.value(row, block), reader.term(row, first));
            }
            let inverse = inverses[effects.blocks[block].first + level];
            *mean = total.map(|total| total * inverse);
        }
        for row in factor.span(level).map(|at| factor.row(at)) {
            let mut left = reader.term::<W>(row, first);
            means
                .iter()
                .enumerate()
                .for_each(|(block, &mean)| add_multiple(&mut left, -reader.value(row, block), mean));
            for block in reader.blocks.clone() {
                let start = reader.codes[row * reader.width + block] as usize * reader.pitch + first;
                let sums = (&mut sums[start..start + W]).try_into().expect("it is that long");
                add_multiple(sums, weight(row) * reader.value(row, block), left);
            }
        }
    }
}

/// The reduced matrix times a table, over D₂ᵀWD₂'s diagonal, in one pass over the rows in the main effect's order.
/// Each share of them has sums of its own for all the other unknowns.
pub fn reduced_product(effects: &Effects, pitch: usize, from: &[f64], to: &mut [f64]) {
    let (reader, levels) = (
        Reader::new(effects, pitch, Terms::Lookup { main: None, others: Some(from) }),
        effects.blocks[0].factor.levels(),
    );
    let size = levels.div_ceil((effects.rows / (16 * from.len() / pitch).max(SHARE)).clamp(2, 32));
    let share = |start: usize| {
        let mut sums = vec![0.0; from.len()];
        by_strips!(pitch, scatter_levels(&reader, effects, start..levels.min(start + size), &mut sums));
        sums
    };
    let shares: Vec<Vec<f64>> = (0..levels).into_par_iter().step_by(size).map(share).collect();
    let mean = effects.means(Part::Others).next().expect("there is another effect");
    to.par_chunks_mut(pitch).zip(&mean.numbers.values[mean.scales..]).enumerate().with_min_len(256).for_each(
        |(row, (to, inverse))| {
            (row * pitch..)
                .zip(to)
                .for_each(|(at, to)| *to = inverse * shares.iter().map(|sums| sums[at]).sum::<f64>());
        },
    );
}

#[inline(always)]
fn subtract_rows<const W: usize>(first: usize, reader: &Reader, start: usize, cells: &mut [f64]) {
    for (row, cells) in (start..).zip(cells.chunks_exact_mut(reader.pitch)) {
        let mut left = [0.0; W];
        if !reader.is_unused(row) {
            left = strip(cells, first);
            add_multiple(&mut left, -1.0, reader.term(row, first));
        }
        cells[first..first + W].copy_from_slice(&left);
    }
}

/// A row that is in no level becomes zero.
pub fn subtract(reader: &Reader, cells: &mut [f64]) {
    cells.par_chunks_mut(SHARE * reader.pitch).enumerate().for_each(|(share, cells)| {
        by_strips!(reader.pitch, subtract_rows(reader, share * SHARE, cells));
    });
}

#[inline(always)]
fn dot_rows<const W: usize>(
    first: usize,
    reader: &Reader,
    (rows, weights, scales): (Range<usize>, Option<&[f64]>, &[f64]),
    partner: Option<&[f64]>,
    dots: &mut [[f64; 2]],
) {
    let (scales, mut squares, mut products) = (strip::<W>(scales, first), [0.0; W], [0.0; W]);
    for row in rows.filter(|&row| !reader.is_unused(row)) {
        let (term, weight) = (reader.term::<W>(row, first), weights.map_or(1.0, |weights| weights[row]));
        let other = partner.map_or([0.0; W], |table| strip(table, row * reader.pitch + first));
        for lane in 0..W {
            let scaled = term[lane] * scales[lane];
            squares[lane] += weight * scaled * scaled;
            products[lane] += weight * scaled * (other[lane] * scales[lane]);
        }
    }
    (0..W).for_each(|lane| dots[first + lane] = [squares[lane], products[lane]]);
}

/// For each scaled column: the weighted sum of the terms' squares, and of their products with the partner.
pub fn dots(reader: &Reader, (weighting, scales): (Weighting, &[f64]), partner: Option<&[f64]>) -> Vec<[f64; 2]> {
    let (rows, weights) = (weighting.rows, weighting.first.map(|first| &weighting.numbers.values[first..]));
    let share = |start: usize| {
        let mut dots = vec![[0.0; 2]; reader.pitch];
        by_strips!(
            reader.pitch,
            dot_rows(reader, (start..rows.min(start + SHARE), weights, scales), partner, &mut dots)
        );
        dots
    };
    let shares: Vec<Vec<[f64; 2]>> = (0..rows).into_par_iter().step_by(SHARE).map(share).collect();
    let total =
        |column: usize, which: usize| shares.iter().map(|dots| dots[column][which].into()).sum::<DoubleDouble>().hi;
    (0..reader.pitch).map(|column| [total(column, 0), total(column, 1)]).collect()
}

/// As templates/effects/step.wgsl.tera, whose tables these are.
pub fn gradient_step(scalars: &[f64], [solution, residual, direction, of_residual, of_direction]: [&mut [f64]; 5]) {
    let (reaches, stays) = scalars.split_at(scalars.len() / 2);
    let [a, b, c, d, e] =
        [solution, residual, direction, of_residual, of_direction].map(|table| table.par_chunks_mut(reaches.len()));
    (a, b, c, d, e).into_par_iter().with_min_len(SHARE).for_each(
        |(solution, residual, direction, of_residual, of_direction)| {
            for (at, (reach, stays)) in reaches.iter().zip(stays).enumerate() {
                direction[at] = residual[at] + stays * direction[at];
                of_direction[at] = of_residual[at] + stays * of_direction[at];
                solution[at] += reach * direction[at];
                residual[at] -= reach * of_direction[at];
            }
        },
    );
}
