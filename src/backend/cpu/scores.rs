//! The rows' factors and the sums of their scores, on the CPU.

use std::ops::Range;

use futures_lite::future::yield_now;
use rayon::prelude::*;

use super::multiply::{Multiply, square};
use super::project::BLOCK;
use super::real::{add_multiple, dot, vectorised};
use super::{Data, gram, pieces};
use crate::data::{Factor, Matrix, NO_LEVEL};
use crate::moments::{Gaps, Runs, Scaling, Scoring, Symmetric, X, Y};
use crate::number::{Arithmetic, DoubleDouble, Number, Rounding};

/// Rows that one task takes.
const SHARE: usize = 1 << 12;
/// The values of the sums that are held at once: few enough to stay in the cache.
const BATCH: usize = 1 << 21;

/// `ratio` takes the data's weights to the scale that the scoring has.
pub fn factors(data: Data, scoring: &Scoring, ratio: f64) -> (Vec<f64>, Gaps) {
    let pass = if scoring.line.number == Number::F64x2 { factors_in::<DoubleDouble> } else { factors_in::<f64> };
    pass(data, scoring, ratio)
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
    let (mut factors, block) = (vec![0.0; data.x.layout.rows], || vec![R::default(); BLOCK * slots]);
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

    fn scatters<'r>(&self, runs: &'r Runs) -> Option<&'r Factor> {
        let suits = self.data.x.layout.by_columns() && runs.count() * self.data.slots() <= 16 * BATCH;
        runs.ordering().filter(|_| suits && matches!(runs, Runs::Levels(_)))
    }

    /// Writes the sums of the runs from `first` on, by slot, with the score of the ones in y's.
    pub fn sums(&self, runs: &Runs, first: usize, out: &mut [f64]) {
        let (slots, ordering) = (self.data.slots(), runs.ordering());
        match (runs, self.scatters(runs)) {
            (_, Some(factor)) => self.scatter(factor, out),
            (Runs::Levels(factor), _) => out.par_chunks_mut(slots).enumerate().for_each(|(level, sum)| {
                sum.fill(0.0);
                self.sum_span(ordering, factor.span(first + level), sum);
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
        let (slots, count) = (self.data.slots(), runs.count());
        let size = if self.scatters(runs).is_some() { count } else { (BATCH / slots).max(slots).min(count) };
        let (mut values, scaling) = (vec![0.0; size * slots], &Scaling::identity(slots - X));
        let (mut total, mut errors) = (None, Rounding::new(Arithmetic::uniform(wide), 0, count.div_ceil(size), 0));
        for batch in pieces(0..count, size) {
            let values = &mut values[..batch.len() * slots];
            self.sums(runs, batch.start, values);
            let all = Matrix::row_major(&*values, batch.len(), slots).expect("it has those values");
            let all = all.host().expect("it is in host memory");
            let [x, y] = [X..slots, Y..X].map(|columns| all.part(0..batch.len(), columns));
            let data = Data { x, y, weights: None, factors: None, scaling };
            let (part, rounding) = gram(data, Arithmetic::uniform(wide)).await;
            (total, errors) = (total.into_iter().chain([part]).reduce(gram::added), errors.max(rounding));
            yield_now().await;
        }
        (total.expect("there is at least one run"), errors)
    }
}
