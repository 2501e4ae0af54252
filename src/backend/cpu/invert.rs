//! The sweep on the CPU, by the method of templates/invert: find a panel's pivot
//! rows, then replay them on each row of the matrix while it is in cache.

use rayon::prelude::*;

use super::real::{Real, vectorised};
use super::strip::{DoubleDoubleStrip, LANES, Strip};
use crate::moments::{Pivots, Swept, Symmetric};
use crate::number::DoubleDouble;

const PANEL: usize = 32;

/// A pivot's row as it stood at its turn, with −1 in place of the pivot.
struct Step<S> {
    pivot: usize,
    line: Vec<S>,
    /// `line` over the pivot.
    scaled: Vec<S>,
}

fn entry<S: Strip>(row: &[S], column: usize) -> S::Value {
    row[column / LANES].get(column % LANES)
}

/// Besides a pivot under its own floor, it skips one that would take an earlier column under that column's.
pub fn sweep(sums: &Symmetric, pivots: &Pivots) -> Swept {
    if sums.lo.is_empty() {
        sweep_in::<[f64; LANES]>(sums, pivots)
    } else {
        sweep_in::<DoubleDoubleStrip>(sums, pivots)
    }
}

fn sweep_in<S: Strip>(sums: &Symmetric, pivots: &Pivots) -> Swept {
    let order = sums.order;
    let strips = |first: usize, value: &dyn Fn(usize) -> S::Value| -> Vec<S> {
        let padded = |column: usize| if column < order { value(column) } else { S::Value::default() };
        (first..order.div_ceil(LANES)).map(|strip| S::from_fn(|lane| padded(strip * LANES + lane))).collect()
    };
    // Each row starts at the strip that holds its diagonal entry.
    let mut rows: Vec<Vec<S>> = (0..order).map(|i| strips(i / LANES, &|j| Real::narrowed(sums.get(i, j)))).collect();
    let upper = |rows: &[Vec<S>], i: usize, j: usize| entry(&rows[i], j - i / LANES * LANES);
    let mut kept = vec![false; order];
    let floors: Vec<f64> = (0..order).map(|slot| pivots.floor(slot, sums.get(slot, slot).hi)).collect();
    // Each pivot so far, with its floor over what the other pivots leave of it.
    let mut shares: Vec<(usize, f64)> = Vec::new();
    for start in (0..order).step_by(PANEL) {
        let mut steps: Vec<Step<S>> = Vec::new();
        for pivot in start..order.min(start + PANEL) {
            let mut line = strips(0, &|j| upper(&rows, j.min(pivot), j.max(pivot)));
            replay(&steps, pivot, 0, &mut line);
            let remaining: DoubleDouble = entry(&line, pivot).into();
            let grown = |&(slot, share): &(usize, f64)| {
                let coefficient: DoubleDouble = entry(&line, slot).into();
                share + coefficient.hi * floors[slot] * (coefficient.hi / remaining.hi)
            };
            kept[pivot] = remaining.hi > floors[pivot] && shares.iter().all(|share| grown(share) < 1.0);
            if kept[pivot] {
                shares.iter_mut().for_each(|share| share.1 = grown(share));
                shares.push((pivot, floors[pivot] / remaining.hi));
                line[pivot / LANES].set(pivot % LANES, Real::narrowed((-1.0).into()));
                let mut scaled = vec![S::default(); line.len()];
                add_line(&mut scaled, Real::narrowed(DoubleDouble::from(1.0) / remaining), &line);
                steps.push(Step { pivot, line, scaled });
            }
        }
        rows.par_iter_mut().enumerate().with_min_len(64).for_each(|(i, row)| replay(&steps, i, i / LANES, row));
    }
    let matrix = Symmetric::from_fn(order, !sums.lo.is_empty(), |i, j| upper(&rows, i, j).into());
    Swept { matrix, kept }
}

fn add_line<S: Strip>(sums: &mut [S], factor: S::Value, line: &[S]) {
    vectorised(
        #[inline(always)]
        || {
            for (sum, values) in sums.iter_mut().zip(line) {
                sum.add_multiple(factor, values);
                sum.settle();
            }
        },
    );
}

/// Applies the steps to row `i`, which is given from strip `first` on.
fn replay<S: Strip>(steps: &[Step<S>], i: usize, first: usize, row: &mut [S]) {
    // A pivot's own row starts again from zero at its step, and so does its column.
    let own = steps.iter().position(|step| step.pivot == i);
    own.inspect(|_| row.fill(S::default()));
    for some in steps[own.unwrap_or(0)..].chunks(4) {
        let mut factors = [S::Value::default(); 4];
        some.iter().zip(&mut factors).for_each(|(step, factor)| *factor = -entry(&step.line, i));
        let with_pivots = some[0].pivot / LANES..=some[some.len() - 1].pivot / LANES;
        vectorised(
            #[inline(always)]
            || {
                for (strip, sums) in (first..).zip(row.iter_mut()) {
                    let mut held = *sums;
                    match <&[Step<S>; 4]>::try_from(some) {
                        Ok(four) if !with_pivots.contains(&strip) => {
                            for (step, factor) in four.iter().zip(factors) {
                                held.add_multiple(factor, &step.scaled[strip]);
                            }
                            held.settle();
                        }
                        _ => held = with_care(some, factors, strip, held),
                    }
                    *sums = held;
                }
            },
        );
    }
}

/// The same for one strip, which may hold a pivot's column.
#[inline(always)]
fn with_care<S: Strip>(steps: &[Step<S>], factors: [S::Value; 4], strip: usize, mut sums: S) -> S {
    for (step, factor) in steps.iter().zip(factors) {
        if step.pivot / LANES == strip {
            sums.set(step.pivot % LANES, S::Value::default());
        }
        sums.add_multiple(factor, &step.scaled[strip]);
    }
    sums.settle();
    sums
}
