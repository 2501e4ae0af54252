//! From the sums of eight windows to their lines, side by side. templates/rolling.wgsl.tera has the same rules.

use std::array::from_fn;

use super::{Axes, Lanes, add_products};
use crate::backend::cpu::real::Real;
use crate::moments::{ONES, Pivots, WindowRules, X, Y};
use crate::number::{DoubleDouble, Rounding, input_rounding};

/// Where the products of plain f64 are safe from overflow and underflow.
const SAFE: std::ops::Range<f64> = 1e-120..1e120;

pub struct Sweeper<'a, R> {
    rules: WindowRules,
    axes: &'a Axes,
    rounding: Rounding,
    /// Whether it may leave a column out, and take residuals for nothing.
    is_finest: bool,
    terms: Vec<usize>,
    /// By slot: the pivot's row, each column's length, and whether it was swept.
    line: Vec<Lanes<R>>,
    lengths: Vec<Lanes<f64>>,
    kept: Vec<Lanes<bool>>,
    found: Vec<Lanes<f64>>,
}

#[inline(always)]
fn at(i: usize, j: usize) -> usize {
    i.max(j) * (i.max(j) + 1) / 2 + i.min(j)
}

#[inline(always)]
fn rough<R: Real>(values: Lanes<R>) -> Lanes<f64> {
    from_fn(|lane| Into::<DoubleDouble>::into(values[lane]).hi)
}

/// Unlike `f64::max`, it keeps a NaN in `b`.
#[inline(always)]
fn larger(a: f64, b: f64) -> f64 {
    if a >= b || a.is_nan() { a } else { b }
}

impl<'a, R: Real> Sweeper<'a, R> {
    pub fn new(rules: WindowRules, axes: &'a Axes, rounding: Rounding, is_finest: bool) -> Self {
        let slots = axes.scales.len();
        Self {
            rules,
            axes,
            rounding,
            is_finest,
            terms: rules.intercept.then_some(ONES).into_iter().chain(X..slots).collect(),
            line: vec![Lanes::default(); slots],
            lengths: vec![Lanes::default(); slots],
            kept: vec![Lanes::default(); slots],
            found: vec![Lanes::default(); rules.width()],
        }
    }

    /// The sweep operator, which leaves zeros in the row of a column that is not kept.
    #[inline(always)]
    fn eliminate(&mut self, m: &mut [Lanes<R>], pivot: usize) {
        let (remaining, kept) = (m[at(pivot, pivot)], self.kept[pivot]);
        let by: Lanes<R> = from_fn(|lane| if kept[lane] { -remaining[lane].reciprocal() } else { R::default() });
        for (slot, line) in self.line.iter_mut().enumerate() {
            *line = std::mem::take(&mut m[at(slot, pivot)]);
        }
        self.line[pivot] = [R::narrowed((-1.0).into()); _];
        for (j, &line) in self.line.iter().enumerate() {
            let across = add_products(Lanes::default(), line, by);
            for (entry, &down) in m[at(0, j)..=at(j, j)].iter_mut().zip(&self.line) {
                *entry = add_products(*entry, down, across);
            }
        }
    }

    /// Sweeps every term. Returns the squares of y that an intercept leaves, and which lanes wider arithmetic must judge.
    #[inline(always)]
    fn sweep(&mut self, m: &mut [Lanes<R>]) -> (Lanes<f64>, Lanes<bool>) {
        let (mass, mut tss, mut doubts) = (rough(m[0]), rough(m[at(Y, Y)]), Lanes::<bool>::default());
        for slot in ONES..self.line.len() {
            let (squares, total) = (rough(m[at(slot, slot)]), rough(m[at(ONES, slot)]));
            self.lengths[slot] = from_fn(|lane| squares[lane].sqrt());
            let is_sound = |lane: usize| match self.is_finest {
                true => squares[lane] < 1e290,
                false => SAFE.contains(&squares[lane]) | ((squares[lane] == 0.0) & (total[lane] == 0.0)),
            };
            doubts = from_fn(|lane| doubts[lane] | !is_sound(lane));
        }
        let relative = Pivots::relative(self.rounding, self.rules.stored);
        for term in 0..self.terms.len() {
            let slot = self.terms[term];
            let (remaining, length) = (rough(m[at(slot, slot)]), self.lengths[slot]);
            let noise = (self.axes.centres[slot] * input_rounding(self.rules.stored)).powi(2);
            let kept = from_fn(|lane| remaining[lane] > relative * length[lane] * length[lane] + mass[lane] * noise);
            doubts = from_fn(|lane| doubts[lane] | !(kept[lane] | self.is_finest | (length[lane] == 0.0)));
            self.kept[slot] = kept;
            self.eliminate(m, slot);
            tss = if slot == ONES { rough(m[at(Y, Y)]) } else { tss };
        }
        (tss, doubts)
    }

    /// The intercept of the unshifted model, and its entry of B.
    #[inline(always)]
    fn unshifted(&self, m: &[Lanes<R>]) -> (Lanes<f64>, Lanes<f64>) {
        let constant = |value: f64| [R::narrowed(value.into()); _];
        let share = |slot: usize| constant(if slot == ONES { 1.0 } else { -self.axes.centres[slot] });
        let (mut intercept, mut variance) = (constant(self.axes.centres[Y]), Lanes::default());
        for &slot in &self.terms {
            let mut along = Lanes::default();
            for &other in &self.terms {
                along = add_products(along, m[at(slot, other)], share(other));
            }
            intercept = add_products(intercept, m[at(Y, slot)], share(slot));
            variance = add_products(variance, along, share(slot));
        }
        (rough(intercept), rough(variance))
    }

    /// Each value of the lines, for windows of so many rows.
    #[inline(always)]
    pub fn solve(&mut self, m: &mut [Lanes<R>], rows: Lanes<f64>) -> &[Lanes<f64>] {
        let ((tss, doubts), error, scales) = (self.sweep(m), self.rounding.tied, &self.axes.scales);
        // Sums of lengths, which bound the norms of src/solve/system.rs: a row of B by its root times `reach`.
        let (mut reach, mut size, mut df) = (Lanes::<f64>::default(), self.lengths[Y], rows);
        let terms = self.terms.len();
        for (term, &slot) in self.terms.iter().enumerate() {
            let (beta, variance, length) = (rough(m[at(Y, slot)]), rough(m[at(slot, slot)]), self.lengths[slot]);
            let spread: Lanes<f64> = from_fn(|lane| (-variance[lane]).sqrt());
            reach = from_fn(|lane| reach[lane] + spread[lane] * length[lane]);
            size = from_fn(|lane| size[lane] + beta[lane].abs() * length[lane]);
            df = from_fn(|lane| df[lane] - f64::from(self.kept[slot][lane]));
            (self.found[term], self.found[terms + term]) = (beta, spread);
        }
        if self.rules.intercept {
            let (intercept, variance) = self.unshifted(m);
            (self.found[0], self.found[terms]) = (intercept, from_fn(|lane| (-variance[lane]).sqrt()));
        }
        let (rss, rss_error): (_, Lanes<f64>) = (rough(m[at(Y, Y)]), from_fn(|lane| error * size[lane] * size[lane]));
        let is_exact: Lanes<bool> = from_fn(|lane| {
            (df[lane] == 0.0) | (size[lane] == 0.0) | (self.is_finest & (rss[lane] <= 2.0 * rss_error[lane]))
        });
        // A zero of an exact fit is measured against the most that its standard error could be.
        let sigma: Lanes<f64> =
            from_fn(|lane| (if is_exact[lane] { rss_error[lane] } else { rss[lane] } / df[lane].max(1.0)).sqrt());
        let mut worst: Lanes<f64> = from_fn(|lane| {
            let of_rss = if is_exact[lane] { 0.0 } else { rss_error[lane] / rss[lane].abs() };
            if doubts[lane] { f64::NAN } else { 0.5 * larger(error * reach[lane] * reach[lane], of_rss) }
        });
        for (term, &slot) in self.terms.iter().enumerate() {
            let (beta, spread, kept) = (self.found[term], self.found[terms + term], self.kept[slot]);
            let units = if slot == ONES { 1.0 } else { scales[slot] } / scales[Y];
            worst = from_fn(|lane| {
                let against = larger(beta[lane].abs(), sigma[lane] * spread[lane]) + f64::MIN_POSITIVE;
                larger(worst[lane], error * spread[lane] * reach[lane] * size[lane] / against)
            });
            let defined = |is: bool, value: f64| if is { value * units } else { f64::NAN };
            self.found[term] = from_fn(|lane| defined(kept[lane], beta[lane]));
            self.found[terms + term] =
                from_fn(|lane| defined(kept[lane] & !is_exact[lane], sigma[lane] * spread[lane]));
        }
        let per_y = 1.0 / scales[Y] / scales[ONES];
        self.found[2 * terms] = from_fn(|lane| if is_exact[lane] { f64::NAN } else { sigma[lane] * per_y });
        self.found[2 * terms + 1] = from_fn(|lane| (1.0 - rss[lane] / tss[lane]).clamp(0.0, 1.0));
        self.found[2 * terms + 2] = worst;
        &self.found
    }
}
