//! The values that both engines produce and that a fit is written against.
//!
//! Everything is indexed by slot: the column of ones, y, then the columns of X.

mod frame;
mod outline;
mod pooled;
pub mod probe;
mod rounding;
pub mod saved;
mod sparse;
mod symmetric;
mod wide;
pub mod words;

pub use frame::{Frame, Range, unit_scale};
pub use outline::{Outline, Products, Vectors};
pub use pooled::Pooled;
pub use rounding::{Arithmetic, Rounding, run_length, unit_roundoff};
pub use sparse::{Gauge, SparseRows, pair_index};
pub use symmetric::{Symmetric, triangle_index};
pub use wide::Wide;

use crate::kernel::Number;
use crate::matrix::Tally;

/// The slot of the column of ones.
pub const ONES: usize = 0;
/// The slot of the response.
pub const Y: usize = 1;
/// The slot of X's first column.
pub const X: usize = 2;

/// The relative error that an input value may carry: its own rounding, and that
/// of the few operations that probably made it.
pub fn input_rounding(stored: Number) -> f64 {
    4.0 * unit_roundoff(stored)
}

/// What the host needs to know of ZᵀWZ, for the framed Z = [1, y, X]. The rest can stay where it was summed.
#[derive(Clone, Debug)]
pub struct Moments {
    /// By slot: the diagonal, and the row of the ones.
    pub squares: Vec<Wide>,
    pub totals: Vec<Wide>,
    pub frame: Frame,
    pub tally: Tally,
    pub arithmetic: Arithmetic,
    pub rounding: Rounding,
    /// By slot: what a ridge has added to the diagonal. Empty without one.
    pub penalties: Vec<f64>,
    /// By slot: the diagonal before that.
    pub unpenalised: Vec<f64>,
    /// The finest step in √w·y in the data's units, if it has been looked for.
    pub resolution: Option<f64>,
}

impl Moments {
    pub fn new(tally: Tally, frame: Frame, arithmetic: Arithmetic, rounding: Rounding, outline: Outline) -> Self {
        let Outline { diagonal: squares, rows: [totals, _] } = outline;
        Self {
            squares,
            totals,
            frame,
            tally,
            arithmetic,
            rounding,
            penalties: Vec::new(),
            unpenalised: Vec::new(),
            resolution: None,
        }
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

    /// The sum of the scaled weights, which without weights is n.
    pub fn mass(&self) -> Wide {
        self.squares[ONES]
    }

    /// The sum of squares about the mean.
    pub fn centred(&self, slot: usize) -> Wide {
        let total = self.totals[slot];
        self.squares[slot] - total * total / self.mass()
    }

    /// Whether the column's squares stayed far from overflow and underflow in f32.
    /// A column of zeros fails, since it cannot be told from one that underflowed.
    pub fn in_range(&self, slot: usize) -> bool {
        (1e-12..1e18).contains(&self.diagonal(slot))
    }

    /// A frame centred on the true means, if this one is off by enough to cost a digit.
    pub fn recentred(&self, stored: Number) -> Option<Frame> {
        let mut frame = self.frame.clone();
        let count = self.mass().hi;
        for slot in
            (Y..self.slots()).filter(|&slot| self.tally.intercept && self.diagonal(slot) > 10.0 * self.centred(slot).hi)
        {
            let spread = (self.centred(slot).hi / count).sqrt();
            let step = (spread > 0.0).then(|| 0.125 / unit_scale(spread, Number::F64));
            frame.set_centre(slot, self.frame.centres[slot] + self.totals[slot].hi / count, step, stored);
        }
        (frame != self.frame).then_some(frame)
    }

    pub fn pivots(&self) -> Pivots {
        Pivots::new(&self.frame, self.mass().hi, self.tally.intercept, self.tally.stored, self.rounding)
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
    pub fn new(frame: &Frame, count: f64, intercept: bool, stored: Number, rounding: Rounding) -> Self {
        Self { relative: Self::relative(rounding, stored), count, noise: Self::noise(frame, intercept, stored) }
    }

    pub fn noise(frame: &Frame, intercept: bool, stored: Number) -> Vec<f64> {
        let mut noise: Vec<f64> =
            frame.centres.iter().map(|centre| (centre * input_rounding(stored)).powi(2)).collect();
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

/// What the fused projection pass is given, in the frame's units.
pub struct Line<'a> {
    pub frame: &'a Frame,
    pub number: Number,
    /// By slot, with zero for y. Each is a value of `number`.
    pub beta: &'a [Wide],
    pub mean_y: Wide,
}

/// What the fused projection pass finds, in the frame's units.
#[derive(Clone, Debug, Default)]
pub struct Residuals {
    /// ZᵀWe by slot, with eᵀWe in y's.
    pub sums: Vec<Wide>,
    /// Σwc and Σwc² for c = y − `mean_y`.
    pub centred: [Wide; 2],
    /// The longest chain of additions in one of those sums.
    pub chain: usize,
    /// The fitted value and residual of each row, if they were asked for.
    pub by_row: Vec<(Wide, f64)>,
}

impl Residuals {
    /// Adds the sums of further rows, whose weights are multiplied by a power of two.
    pub fn add(&mut self, part: &Self, weight: f64) {
        self.sums.resize(part.sums.len(), Wide::ZERO);
        let pairs = self.sums.iter_mut().zip(&part.sums).chain(self.centred.iter_mut().zip(&part.centred));
        pairs.for_each(|(sum, more)| *sum = *sum + more.scaled(weight));
        self.chain = self.chain.max(part.chain);
    }
}

/// A matrix W to multiply each framed row by, as a function of two slots:
/// output j of row z is Σᵢ W(i, j) · zᵢ, over the ones and X.
pub struct Weights<'a> {
    pub frame: &'a Frame,
    pub number: Number,
    pub entry: &'a (dyn Fn(usize, usize) -> Wide + Sync),
}

/// The nearest value that `number` can hold.
pub fn rounded(value: Wide, number: Number) -> Wide {
    let narrow = |value: f64| f64::from(value as f32);
    match number {
        Number::F32 => narrow(value.hi).into(),
        Number::F32x2 => (narrow(value.hi) + narrow(value.hi - narrow(value.hi))).into(),
        Number::F64 => value.hi.into(),
        Number::F64x2 => value,
    }
}
