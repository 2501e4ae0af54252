//! Moments that can be merged: ZᵀWZ of any number of chunks, on the host in two f64.

use super::{Margins, Moments, ONES, Scaling, Symmetric, X, Y};
use crate::data::RowCounts;
use crate::number::{Arithmetic, DoubleDouble, Number, Rounding, unit_scale};

#[derive(Clone, Debug)]
pub struct MergedMoments {
    pub sums: Symmetric,
    pub scaling: Scaling,
    pub row_counts: RowCounts,
    /// The coarsest product type of any chunk, and the largest of their errors.
    pub product: Number,
    pub rounding: Rounding,
    pub chunks: u64,
    /// By slot: the chunks' sums of squares, each about its own centre. Their errors are relative to these.
    pub own_squares: Vec<f64>,
    /// See [`Moments::resolution`].
    pub resolution: Option<f64>,
}

impl MergedMoments {
    pub fn new(moments: Moments, mut sums: Symmetric) -> Self {
        sums.lo.resize(sums.hi.len(), 0.0);
        let own_squares = moments.squares.iter().map(|square| square.hi).collect();
        let Moments { scaling, row_counts, arithmetic, rounding, resolution, .. } = moments;
        Self { sums, scaling, row_counts, product: arithmetic.product, rounding, chunks: 1, own_squares, resolution }
    }

    /// Adds the rows of `other`, which must have the same columns. Both move to a scaling that suits all the rows.
    pub fn merge(&mut self, mut other: Self) {
        let row_counts = self.row_counts.merge(other.row_counts);
        let scaling = common_scaling([self, &other], row_counts);
        self.rebase(&scaling, row_counts.weight_scale);
        other.rebase(&scaling, row_counts.weight_scale);
        for index in 0..self.sums.hi.len() {
            self.sums.set_at(index, self.sums.at(index) + other.sums.at(index));
        }
        self.own_squares.iter_mut().zip(&other.own_squares).for_each(|(sum, more)| *sum += more);
        (self.scaling, self.row_counts, self.chunks) = (scaling, row_counts, self.chunks + other.chunks);
        self.resolution = self.resolution.zip(other.resolution).map(|(ours, theirs)| ours.min(theirs));
        (self.product, self.rounding) = (self.product.min(other.product), self.rounding.max(other.rounding));
        self.keep_squares_above_errors();
    }

    /// A sum of squares that has cancelled to within its error, or below zero, must not pass for a small one.
    pub fn keep_squares_above_errors(&mut self) {
        for (slot, squares) in self.own_squares.iter().enumerate() {
            if self.sums.get(slot, slot).hi < self.rounding.lone * squares {
                self.sums.set(slot, slot, (self.rounding.lone * squares).into());
            }
        }
    }

    /// The moments of one slot as the response on some others.
    pub fn select(&self, response: usize, columns: impl IntoIterator<Item = usize>) -> Self {
        let slots: Vec<usize> = [ONES, response].into_iter().chain(columns).collect();
        let pick = |values: &[f64]| slots.iter().map(|&slot| values[slot]).collect();
        let Scaling { scales, centres, ties } = &self.scaling;
        Self {
            sums: Symmetric::from_fn(slots.len(), true, |i, j| self.sums.get(slots[i], slots[j])),
            scaling: Scaling { scales: pick(scales), centres: pick(centres), ties: pick(ties) },
            own_squares: pick(&self.own_squares),
            resolution: self.resolution.filter(|_| response == Y),
            ..*self
        }
    }

    /// Adds a ridge's λ to the diagonal of X's columns, and returns what that comes to in the scaling and the diagonal without it.
    pub fn penalise(&mut self, lambda: f64) -> [Vec<f64>; 2] {
        // A column that is tiny beside λ is scaled by λ, whose share of the diagonal could otherwise overflow.
        let root = lambda.sqrt() * self.row_counts.weight_scale.sqrt();
        let most = unit_scale(root / 65536.0, self.row_counts.stored.max(self.row_counts.y_stored));
        let mut scaling = self.scaling.clone();
        for slot in (X..self.sums.order).filter(|&slot| self.scaling.scales[slot] > most) {
            (scaling.scales[slot], scaling.centres[slot]) =
                (most, scaling.centres[slot] * (most / scaling.scales[slot]));
        }
        self.rebase(&scaling, self.row_counts.weight_scale);
        self.scaling = scaling;
        let mut penalties = vec![0.0; self.sums.order];
        let unpenalised = (0..self.sums.order).map(|slot| self.sums.get(slot, slot).hi.max(0.0)).collect();
        for (slot, penalty) in penalties.iter_mut().enumerate().skip(X) {
            let (scale, squares) = (self.scaling.scales[slot], self.sums.get(slot, slot));
            *penalty = lambda * scale * self.row_counts.weight_scale * scale;
            // A column of zeros gets a zero either way, and its pivot must be within the range of f32.
            if squares.hi > 0.0 || *penalty > 1e-30 {
                self.sums.set(slot, slot, squares + (*penalty).into());
                self.own_squares[slot] += *penalty;
            }
        }
        [penalties, unpenalised]
    }

    /// A value z becomes ratio · z + shift, where both are exact.
    fn rebase(&mut self, scaling: &Scaling, weight_scale: f64) {
        let slots = 0..self.sums.order;
        let weight = weight_scale / self.row_counts.weight_scale;
        let ratios: Vec<f64> = slots.clone().map(|slot| scaling.scales[slot] / self.scaling.scales[slot]).collect();
        let shift =
            |slot: usize| DoubleDouble::from_sum(ratios[slot] * self.scaling.centres[slot], -scaling.centres[slot]);
        let shifts: Vec<DoubleDouble> = slots.clone().map(shift).collect();
        let scaled: Vec<DoubleDouble> =
            slots.clone().map(|slot| self.sums.get(ONES, slot).scaled(weight).scaled(ratios[slot])).collect();
        let totals: Vec<DoubleDouble> =
            slots.clone().map(|slot| scaled[slot].add_product(shifts[slot], scaled[ONES])).collect();
        for i in slots {
            for (j, index) in (i..).zip(self.sums.row(i)) {
                let entry = self.sums.at(index).scaled(weight).scaled(ratios[i]).scaled(ratios[j]);
                self.sums.set_at(index, entry.add_product(shifts[j], scaled[i]).add_product(shifts[i], totals[j]));
            }
            self.own_squares[i] = self.own_squares[i] * weight * ratios[i] * ratios[i];
        }
    }

    /// The weighted mean of a column and its spread about that, in the data's units. Without an intercept the mean is zero.
    fn location(&self, slot: usize) -> (f64, f64) {
        let mass = self.sums.get(ONES, ONES);
        let mean = if self.row_counts.intercept { self.sums.get(ONES, slot) / mass } else { DoubleDouble::ZERO };
        let variance = self.sums.get(slot, slot) / mass - mean * mean;
        let scale = self.scaling.scales[slot];
        ((self.scaling.centres[slot] + mean.hi) / scale, variance.hi.max(0.0).sqrt() / scale)
    }

    /// What a sweep in `arithmetic` starts from.
    pub fn moments(&self, arithmetic: Arithmetic) -> Moments {
        let slots = self.sums.order;
        let growth = (0..slots).map(|slot| self.own_squares[slot] / self.sums.get(slot, slot).hi).fold(1.0, f64::max);
        let merging = Rounding::new(Arithmetic::uniform(Number::F64x2), 0, 4 * self.chunks as usize, 0);
        let sweeping = Rounding::new(Arithmetic::uniform(arithmetic.wide), 0, 1, slots);
        let rounding = self.rounding.times(growth).max(merging).max(sweeping);
        let moments =
            Moments::new(self.row_counts, self.scaling.clone(), arithmetic, rounding, Margins::of(&self.sums));
        Moments { resolution: self.resolution, ..moments }
    }
}

/// Centred on the means of all the rows, and scaled by their spread. A column that is constant throughout stays exactly zero.
fn common_scaling(parts: [&MergedMoments; 2], row_counts: RowCounts) -> Scaling {
    let masses =
        parts.map(|part| part.sums.get(ONES, ONES).hi * (row_counts.weight_scale / part.row_counts.weight_scale));
    let [first, second] = masses.map(|mass| mass / (masses[0] + masses[1]));
    let stored = row_counts.stored.max(row_counts.y_stored);
    let mut scaling = parts[0].scaling.clone();
    for slot in ONES..scaling.scales.len() {
        scaling.ties[slot] = first * scaling.ties[slot] + second * parts[1].scaling.ties[slot];
    }
    for slot in Y..scaling.scales.len() {
        let [(mean_a, spread_a), (mean_b, spread_b)] = parts.map(|part| part.location(slot));
        // Halved, so that it cannot overflow.
        let half_gap = 0.5 * mean_b - 0.5 * mean_a;
        let mean = if first >= second { mean_a + half_gap * (2.0 * second) } else { mean_b - half_gap * (2.0 * first) };
        let within = (spread_a * first.sqrt()).hypot(spread_b * second.sqrt());
        let spread = within.hypot(half_gap * (2.0 * (first * second).sqrt()));
        // Nothing finer than the rounding of the mean can be told apart, and a finer scale could overflow it.
        let size = if spread > 0.0 { spread.max(1e-18 * mean.abs()) } else { mean.abs() };
        scaling.scales[slot] = if size > 0.0 { unit_scale(size, stored) } else { 1.0 };
        // A column that is at least half zeros has its mean within its spread, and stays sparse.
        let centre = if row_counts.sparse && mean.abs() <= spread { 0.0 } else { mean };
        scaling.set_centre(slot, centre * scaling.scales[slot], f64::from(spread > 0.0), stored);
    }
    scaling
}
