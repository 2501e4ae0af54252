//! The rows' factors and the sums of their scores, on the CPU.

use std::ops::Range;

use futures_lite::future::yield_now;
use rayon::prelude::*;

use super::multiply::{Multiply, square};
use super::project::BLOCK;
use super::real::{add_multiple, dot, vectorised};
use super::{Data, gram, pieces};
use crate::data::memory::{prefetch, untouched};
use crate::data::{Factor, Matrix, NO_LEVEL};
use crate::moments::{Gaps, ONES, Runs, Scaling, Scoring, Symmetric, X, Y};
use crate::number::{Arithmetic, DoubleDouble, Number, Rounding};

/// Rows that one task takes.
const SHARE: usize = 1 << 12;
/// The values of the sums that are held at once: few enough to stay in the cache.
const BATCH: usize = 1 << 21;

/// `ratio` takes the data's weights to the scale that the scoring has.
pub fn factors(data: Data, scoring: &Scoring, ratio: f64) -> (Vec<f64>, Gaps) {
    match scoring.line.number {
        Number::F64x2 => factors_in::<DoubleDouble>(data, scoring, ratio),
        _ if scoring.power > 0 || data.x.layout.by_columns() => factors_in::<f64>(data, scoring, ratio),
        _ => (factors_by_rows(data, scoring, ratio), Gaps::NONE),
    }
}

/// In f64 and with no leverage, which needs no copy of the rows.
fn factors_by_rows(data: Data, scoring: &Scoring, ratio: f64) -> Vec<f64> {
    let (mut factors, Scaling { scales, centres, .. }) = (untouched(data.x.layout.rows), data.scaling);
    let beta: Vec<f64> = scoring.line.beta.iter().map(|beta| beta.hi).collect();
    factors.par_chunks_mut(SHARE).enumerate().for_each(|(share, out)| {
        vectorised(
            #[inline(always)]
            || {
                for (row, out) in (share * SHARE..).zip(out) {
                    let fitted = beta[ONES] + data.x.dot_row(row, data.scaling.axes(X), &beta[X..]);
                    let weight = data.weights.map_or(1.0, |weights| weights.get(row) * ratio);
                    *out = scoring
                        .factor(weight, data.y.get(row, 0) * scales[Y] - centres[Y] - fitted, 0.0, &mut { Gaps::NONE });
                }
            },
        );
    });
    factors
}

fn factors_in<R: Multiply>(data: Data, scoring: &Scoring, ratio: f64) -> (Vec<f64>, Gaps) {
    let (slots, has_leverage) = (data.slots(), scoring.power > 0);
    let by_columns = data.x.layout.by_columns() && !has_leverage;
    let b = if has_leverage { square::<R>(scoring.b.entry, slots) } else { Vec::new() };
    let mut to_residual: Vec<R> = scoring.line.beta.iter().map(|&beta| R::narrowed(-beta)).collect();
    to_residual[Y] = R::narrowed(1.0.into());
    let share = |(z, product): &mut (Vec<R>, Vec<R>), (index, out): (usize, &mut [f64])| {
        let mut gaps = Gaps::NONE;
        for (first, out) in (index * SHARE..).step_by(BLOCK).zip(out.chunks_mut(BLOCK)) {
            let (count, [mut e, mut h]) = (out.len(), [[R::default(); BLOCK]; 2]);
            let (z, product) = (&mut z[..count * slots], &mut product[..count * slots]);
            vectorised(
                #[inline(always)]
                || {
                    data.load(first..first + count, z, by_columns, R::difference);
                    if by_columns {
                        z.chunks(count).zip(&to_residual).for_each(|(column, &by)| add_multiple(&mut e, by, column));
                    } else {
                        for (e, row) in e.iter_mut().zip(z.chunks(slots)) {
                            *e = dot(row, &to_residual);
                        }
                    }
                    if has_leverage {
                        R::multiply(z, &b, product, slots);
                        for (h, (row, product)) in h.iter_mut().zip(z.chunks(slots).zip(product.chunks(slots))) {
                            *h = dot(row, product);
                        }
                    }
                    for (at, out) in out.iter_mut().enumerate() {
                        let weight = data.weights.map_or(1.0, |weights| weights.get(first + at) * ratio);
                        *out = scoring.factor(weight, e[at].into().hi, h[at].into().hi, &mut gaps);
                    }
                },
            );
        }
        gaps
    };
    let (mut factors, block) = (untouched(data.x.layout.rows), || vec![R::default(); BLOCK * slots]);
    let shares = factors.par_chunks_mut(SHARE).enumerate();
    let gaps = shares.map_init(|| (block(), block()), share).reduce(|| Gaps::NONE, Gaps::merge);
    (factors, gaps)
}

/// The scores of rows in host memory.
#[derive(Clone, Copy)]
pub struct Scored<'a> {
    pub data: Data<'a>,
    pub factors: &'a [f64],
}

impl Scored<'_> {
    #[inline(always)]
    fn add(&self, ordering: Option<&Factor>, position: usize, sum: &mut [f64]) {
        if let Some(row) = ordering.and_then(|factor| factor.row_ahead(position)) {
            self.data.x.prefetch(row);
            prefetch(&self.factors[row]);
        }
        let row = ordering.map_or(position, |factor| factor.row(position));
        sum[Y] += self.factors[row];
        self.data.x.add_row(row, self.data.scaling.axes(X), self.factors[row], &mut sum[X..]);
    }

    /// A long span is divided by its length alone, so that the sum does not depend on the number of threads.
    fn sum_span(&self, ordering: Option<&Factor>, span: Range<usize>, sum: &mut [f64]) {
        if span.len() <= SHARE {
            return vectorised(
                #[inline(always)]
                || {
                    for position in span {
                        self.add(ordering, position, sum);
                    }
                },
            );
        }
        let (middle, mut later) = (span.start.midpoint(span.end), vec![0.0; sum.len()]);
        rayon::join(
            || self.sum_span(ordering, span.start..middle, sum),
            || self.sum_span(ordering, middle..span.end, &mut later),
        );
        add_multiple(sum, 1.0, &later);
    }

    /// The method of templates/scores/windows.wgsl.tera. `out` takes the windows from `first` on.
    fn sum_windows(&self, ordering: Option<&Factor>, (first, length): (usize, usize), out: &mut [f64]) {
        let slots = self.data.slots();
        let mut running = vec![0.0; slots];
        vectorised(
            #[inline(always)]
            || {
                for (start, tile) in (first..).step_by(length).zip(out.chunks_mut(length * slots)) {
                    running.fill(0.0);
                    for window in (0..length).rev() {
                        self.add(ordering, start + window, &mut running);
                        if let Some(sum) = tile.get_mut(window * slots..(window + 1) * slots) {
                            sum.copy_from_slice(&running);
                        }
                    }
                    running.fill(0.0);
                    for (position, sum) in (start + length..).zip(tile[slots..].chunks_mut(slots)) {
                        self.add(ordering, position, &mut running);
                        add_multiple(sum, 1.0, &running);
                    }
                }
            },
        );
    }

    /// Columns that lie one after another are read in their own order, which is many times faster than a level's.
    fn scatter(&self, factor: &Factor, out: &mut [f64]) {
        let (codes, slots, Scaling { scales, centres, .. }) = (factor.codes(), self.data.slots(), self.data.scaling);
        let of_slot = |slot: usize| {
            let mut sums = vec![0.0; factor.levels()];
            for (row, (&code, &by)) in
                codes.iter().zip(self.factors).enumerate().filter(|(_, (code, _))| **code != NO_LEVEL)
            {
                let value = if slot == Y { 1.0 } else { self.data.x.get(row, slot - X) * scales[slot] - centres[slot] };
                sums[code as usize] += by * value;
            }
            sums
        };
        let columns: Vec<Vec<f64>> = (Y..slots).into_par_iter().map(of_slot).collect();
        out.par_chunks_mut(slots).enumerate().with_min_len(1024).for_each(|(level, sum)| {
            sum[Y..].iter_mut().zip(&columns).for_each(|(sum, column)| *sum = column[level]);
        });
    }

    /// Rows of a few levels are read in their own order too, each share into sums of its own.
    fn scatter_rows(&self, factor: &Factor, out: &mut [f64]) {
        let (codes, slots, values) = (factor.codes(), self.data.slots(), out.len());
        let share = |rows: Range<usize>| {
            let mut sums = vec![0.0; values];
            vectorised(
                #[inline(always)]
                || {
                    for row in rows.filter(|&row| codes[row] != NO_LEVEL) {
                        self.add(None, row, &mut sums[codes[row] as usize * slots..][..slots]);
                    }
                },
            );
            sums
        };
        out.fill(0.0);
        let parts: Vec<Vec<f64>> = super::shares(codes.len(), 64).into_par_iter().map(share).collect();
        parts.iter().for_each(|part| add_multiple(out, 1.0, part));
    }

    fn scatters<'r>(&self, runs: &'r Runs) -> Option<&'r Factor> {
        let suits =
            runs.count() * self.data.slots() <= if self.data.x.layout.by_columns() { 16 * BATCH } else { 1 << 16 };
        runs.ordering().filter(|_| suits && matches!(runs, Runs::Levels(_)))
    }

    /// Writes the sums of the runs from `first` on, by slot, with the score of the ones in y's.
    pub fn sums(&self, runs: &Runs, first: usize, out: &mut [f64]) {
        let (slots, ordering) = (self.data.slots(), runs.ordering());
        match (runs, self.scatters(runs)) {
            (_, Some(factor)) if self.data.x.layout.by_columns() => self.scatter(factor, out),
            (_, Some(factor)) => self.scatter_rows(factor, out),
            (Runs::Levels(factor), _) => out.par_chunks_mut(32 * slots).enumerate().for_each(|(share, out)| {
                out.fill(0.0);
                vectorised(
                    #[inline(always)]
                    || {
                        for (level, sum) in (first + 32 * share..).zip(out.chunks_mut(slots)) {
                            match factor.span(level) {
                                span if span.len() > SHARE => self.sum_span(ordering, span, sum),
                                span => {
                                    for position in span {
                                        self.add(ordering, position, sum)
                                    }
                                }
                            }
                        }
                    },
                );
            }),
            (&Runs::Windows { length, .. }, _) => {
                let size = 512usize.next_multiple_of(length);
                out.par_chunks_mut(size * slots).enumerate().for_each(|(share, out)| {
                    self.sum_windows(ordering, (runs.span(first + share * size).start, length), out);
                });
            }
        }
    }

    pub async fn gram_of_sums(&self, runs: &Runs<'_>, wide: Number) -> (Symmetric, Rounding) {
        let (slots, count, arithmetic) = (self.data.slots(), runs.count(), Arithmetic::uniform(wide));
        let size = if self.scatters(runs).is_some() { count } else { (BATCH / slots).max(slots).min(count) };
        let (mut values, scaling) = (untouched(size * slots), &Scaling::identity(slots - X));
        let (mut total, mut errors) = (None, Rounding::new(arithmetic, 0, count.div_ceil(size), 0));
        for batch in pieces(0..count, size) {
            let values = &mut values[..batch.len() * slots];
            self.sums(runs, batch.start, values);
            let all = Matrix::row_major(&*values, batch.len(), slots).expect("it has those values");
            let all = all.host().expect("it is in host memory");
            let [x, y] = [X..slots, Y..X].map(|columns| all.part(0..batch.len(), columns));
            let data = Data { x, y, weights: None, factors: None, scaling };
            let (part, rounding) = gram(data, arithmetic).await;
            (total, errors) = (total.into_iter().chain([part]).reduce(gram::added), errors.max(rounding));
            yield_now().await;
        }
        (total.expect("there is at least one run"), errors)
    }
}
