//! The values that both back ends produce and that a fit is written against.
//!
//! Everything is indexed by slot: the column of ones, y, then the columns of X.

mod absorbed;
mod crossed;
mod link;
mod margins;
mod merged;
pub mod probe;
pub mod saved;
mod scaling;
mod scores;
mod scoring;
mod sparse;
mod symmetric;
mod windows;
pub mod words;

pub use absorbed::{Absorbed, ColumnErrors};
pub use crossed::Crossed;
pub use link::{Link, LinkSums};
pub use margins::{Margins, Products, Vectors};
pub use merged::MergedMoments;
pub use scaling::{Range, Scaling};
pub use scores::{OpenSums, Scores};
pub use scoring::{Gaps, Runs, ScoreGram, Scoring};
pub use sparse::{FixedPointScales, SparseRows, pair_index};
pub use symmetric::{Symmetric, triangle_index};
pub use windows::WindowRules;

use crate::data::RowCounts;
pub use crate::data::{ONES, X, Y};
use crate::number::{Arithmetic, DoubleDouble, Number, Rounding, input_rounding, underflow};

/// What the host needs to know of ZᵀWZ, for the standardised Z = [1, y, X]. The rest can stay where it was summed.
#[derive(Clone, Debug)]
pub struct Moments {
    /// By slot: the diagonal, and the row of the ones.
    pub squares: Vec<DoubleDouble>,
    pub totals: Vec<DoubleDouble>,
    pub scaling: Scaling,
    pub row_counts: RowCounts,
    pub arithmetic: Arithmetic,
    pub rounding: Rounding,
    /// By slot: what a ridge has added to the diagonal. Empty without one.
    pub penalties: Vec<f64>,
    /// By slot: the diagonal before that.
    pub unpenalised: Vec<f64>,
    /// The finest step in √w·y in the data's units, if it has been looked for.
    pub resolution: Option<f64>,
    pub absorbed: Option<Absorbed>,
}

impl Moments {
    fn new(
        row_counts: RowCounts,
        scaling: Scaling,
        arithmetic: Arithmetic,
        rounding: Rounding,
        margins: Margins,
    ) -> Self {
        let Margins { diagonal: squares, rows: [totals, _] } = margins;
        Self {
            squares,
            totals,
            scaling,
            row_counts,
            arithmetic,
            rounding,
            penalties: Vec::new(),
            unpenalised: Vec::new(),
            resolution: None,
            absorbed: None,
        }
    }

    /// For sums that were just made. `rounding` gains the allowances for their weights and for underflow.
    pub fn of_rows(
        row_counts: RowCounts,
        scaling: Scaling,
        arithmetic: Arithmetic,
        rounding: Rounding,
        margins: Margins,
    ) -> Self {
        let moments = Self::new(row_counts, scaling, arithmetic, rounding, margins);
        // The largest weight is scaled to about 1. As far as its row dwarfs the rest, it swamps its run in every entry.
        let heaviest = if row_counts.weighted { moments.mass().hi.recip().min(1.0) } else { 0.0 };
        let lost = underflow(arithmetic.product, row_counts.rows) / moments.shortest(0..moments.slots()).powi(2);
        Self { rounding: rounding.plus(3.0 * heaviest * rounding.lone + lost), ..moments }
    }

    pub fn slots(&self) -> usize {
        self.squares.len()
    }

    pub fn diagonal(&self, slot: usize) -> f64 {
        self.squares[slot].hi
    }

    /// The length of the column itself, whatever a ridge adds.
    pub fn length(&self, slot: usize) -> f64 {
        self.unpenalised.get(slot).copied().unwrap_or(self.diagonal(slot)).sqrt()
    }

    /// The least length among those of these columns that are not all zeros.
    pub fn shortest(&self, slots: impl Iterator<Item = usize>) -> f64 {
        slots.map(|slot| self.length(slot)).filter(|&length| length > 0.0).fold(f64::INFINITY, f64::min)
    }

    /// The sum of the scaled weights, which without weights is n.
    pub fn mass(&self) -> DoubleDouble {
        self.squares[ONES]
    }

    /// Whether a few rows may hold most of a column's squares. Its sampled values are scaled to span under 4, so the
    /// sum is then either that of four such rows, or more than all of them could give.
    pub fn rests_on_few_rows(&self, slot: usize) -> bool {
        !(64.0..=4.0 * self.mass().hi).contains(&self.diagonal(slot))
    }

    /// The sum of squares about the mean.
    pub fn centred(&self, slot: usize) -> DoubleDouble {
        let total = self.totals[slot];
        self.squares[slot] - total * total / self.mass()
    }

    /// Whether the column's squares stayed far from overflow and underflow in f32.
    /// A column of zeros fails, since it cannot be told from one that underflowed.
    pub fn in_range(&self, slot: usize) -> bool {
        (1e-12..1e18).contains(&self.diagonal(slot))
    }

    /// A scaling centred on the true means, if this one is off by enough to cost a digit.
    pub fn recentred(&self, stored: Number) -> Option<Scaling> {
        let mut scaling = self.scaling.clone();
        let count = self.mass().hi;
        for slot in (Y..self.slots())
            .filter(|&slot| self.row_counts.intercept && self.diagonal(slot) > 10.0 * self.centred(slot).hi)
        {
            let spread = (self.centred(slot).hi / count).sqrt();
            scaling.set_centre(slot, self.scaling.centres[slot] + self.totals[slot].hi / count, spread, stored);
        }
        (scaling != self.scaling).then_some(scaling)
    }

    /// What absorbing effects has left in a column, in the scaling's units.
    pub fn errors(&self, slot: usize) -> ColumnErrors {
        let errors = self.absorbed.as_ref().map_or(ColumnErrors::NONE, |absorbed| absorbed.columns[slot]);
        errors.in_scale(self.scaling.scales[slot])
    }

    pub fn is_inside(&self, slot: usize) -> bool {
        self.absorbed.as_ref().is_some_and(|absorbed| absorbed.columns[slot].is_inside)
    }

    pub fn pivots(&self) -> Pivots {
        let mut pivots = Pivots::new(
            &self.scaling,
            self.mass().hi,
            self.row_counts.intercept,
            self.row_counts.stored,
            self.rounding,
        );
        for (slot, noise) in pivots.noise.iter_mut().enumerate().skip(X).filter(|_| self.absorbed.is_some()) {
            let floor = self.errors(slot).floor().powi(2) / pivots.count;
            *noise = if self.is_inside(slot) { Pivots::BARRED } else { *noise + floor };
        }
        pivots
    }
}

/// Which slots a sweep may take. `pivot_floor` in templates/lib/sweep.wgsl has the same rule.
#[derive(Clone, Debug)]
pub struct Pivots {
    pub relative: f64,
    pub count: f64,
    /// By slot: the squared rounding of one input value at the column's centre, or `BARRED`.
    pub noise: Vec<f64>,
}

impl Pivots {
    pub const BARRED: f64 = -1.0;

    /// The rule that sweeps every column not within rounding of the earlier ones.
    pub fn new(scaling: &Scaling, count: f64, intercept: bool, stored: Number, rounding: Rounding) -> Self {
        Self { relative: Self::relative(rounding, stored), count, noise: Self::noise(scaling, intercept, stored) }
    }

    pub fn noise(scaling: &Scaling, intercept: bool, stored: Number) -> Vec<f64> {
        let mut noise: Vec<f64> =
            scaling.centres.iter().map(|centre| (centre * input_rounding(stored)).powi(2)).collect();
        noise[ONES] = if intercept { 0.0 } else { Self::BARRED };
        noise[Y] = Self::BARRED;
        noise
    }

    pub fn relative(rounding: Rounding, stored: Number) -> f64 {
        rounding.pivot() + input_rounding(stored).powi(2)
    }

    /// The largest pivot that is only noise.
    pub fn floor(&self, slot: usize, diagonal: f64) -> f64 {
        if self.noise[slot] < 0.0 { f64::INFINITY } else { self.relative * diagonal + self.count * self.noise[slot] }
    }
}

/// The moments after a sweep: −B among the kept slots, the coefficients of every
/// other slot on them, and among those others what is left unexplained.
#[derive(Clone, Debug)]
pub struct Swept {
    pub matrix: Symmetric,
    pub kept: Vec<bool>,
}

/// What the fused projection pass is given, in the scaling's units.
pub struct LinearPredictor<'a> {
    pub scaling: &'a Scaling,
    pub number: Number,
    /// By slot, with zero for y. Each is a value of `number`.
    pub beta: &'a [DoubleDouble],
    pub mean_y: DoubleDouble,
}

/// What the fused projection pass finds, in the scaling's units.
#[derive(Clone, Debug, Default)]
pub struct Residuals {
    /// ZᵀWe by slot, with eᵀWe in y's.
    pub sums: Vec<DoubleDouble>,
    /// Σwc and Σwc² for c = y − `mean_y`.
    pub centred: [DoubleDouble; 2],
    /// The longest chain of additions in one of those sums.
    pub chain: usize,
    /// The fitted value and residual of each row, if they were asked for.
    pub by_row: Vec<(DoubleDouble, f64)>,
}

impl Residuals {
    /// Adds the sums of further rows, whose weights are multiplied by a power of two.
    pub fn add(&mut self, part: &Self, weight: f64) {
        self.sums.resize(part.sums.len(), DoubleDouble::ZERO);
        let pairs = self.sums.iter_mut().zip(&part.sums).chain(self.centred.iter_mut().zip(&part.centred));
        pairs.for_each(|(sum, more)| *sum = *sum + more.scaled(weight));
        self.chain = self.chain.max(part.chain);
    }
}

/// The residual pass for a sample's coefficients, which was made beside the moments.
#[derive(Clone, Debug)]
pub struct Guided {
    /// By slot, with zero for y. Each is an f64.
    pub beta: Vec<DoubleDouble>,
    pub pass: Residuals,
}

/// A matrix W to multiply each standardised row by, as a function of two slots:
/// output j of row z is Σᵢ W(i, j) · zᵢ, over the ones and X.
pub struct RowTransform<'a> {
    pub scaling: &'a Scaling,
    pub number: Number,
    pub entry: &'a (dyn Fn(usize, usize) -> DoubleDouble + Sync),
}
