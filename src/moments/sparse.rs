//! The standardised rows of a sparse design, and the gains that let their sums be kept in fixed point.
//!
//! Entries go by position: X's columns, then the ones, then y. Only a column that the scaling
//! shifts is filled in, and the scalings of sparse rows shift only columns that are mostly not zero.

use std::ops::Range;

use rayon::prelude::*;

use super::{ONES, Scaling, Symmetric, X, Y};
use crate::data::{CompressedRows, Design, HostView, WeightView, Weights};
use crate::number::{DoubleDouble, Number, unit_scale};
use crate::{Error, Result};

pub struct SparseRows<'a> {
    pub x: CompressedRows<'a>,
    y: HostView<'a>,
    weights: Option<WeightView<'a>>,
    pub scaling: &'a Scaling,
    /// The columns that have a centre.
    shifted: Vec<usize>,
}

/// By position.
pub struct FixedPointScales {
    /// Powers of two that take each column's length into [¼, ½). By Cauchy and Schwarz, no sum of products then reaches ¼.
    pub gains: Vec<f64>,
    pub counts: Vec<u64>,
}

/// Where the sum for two positions is in a triangle.
pub fn pair_index(a: usize, b: usize) -> usize {
    a.max(b) * (a.max(b) + 1) / 2 + a.min(b)
}

impl<'a> SparseRows<'a> {
    /// None if the design is dense.
    pub fn of(design: &'a Design, scaling: &'a Scaling) -> Option<Self> {
        let (x, y) = design.sparse()?;
        let shifted = (0..x.width).filter(|column| scaling.centres[X + column] != 0.0).collect();
        Some(Self { x, y, weights: design.weights.as_ref().map(Weights::view), scaling, shifted })
    }

    pub fn slots(&self) -> usize {
        X + self.x.width
    }

    pub fn slot(&self, position: usize) -> usize {
        (position + X) % self.slots()
    }

    pub fn position(&self, slot: usize) -> usize {
        (slot + self.x.width) % self.slots()
    }

    /// The most entries that standardising adds to a row.
    pub fn added(&self) -> usize {
        X + self.shifted.len()
    }

    /// Calls `each` with the position and the value of the row's entries in order, each times the root of its weight.
    /// The ones and y are always there, and other zeros never.
    #[inline(always)]
    pub fn visit(&self, row: usize, mut each: impl FnMut(usize, DoubleDouble)) {
        let (scales, centres) = self.scaling.axes(X);
        let root = self.weights.map(|weights| DoubleDouble::root(weights.get(row)));
        let weighed = |value: DoubleDouble| root.map_or(value, |root| value * root);
        if root != Some(DoubleDouble::ZERO) {
            let mut shifted = self.shifted.iter().copied().peekable();
            self.x.visit(row, |column, value| {
                while let Some(absent) = shifted.next_if(|&next| next <= column).filter(|&next| next < column) {
                    each(absent, weighed((-centres[absent]).into()));
                }
                let value = DoubleDouble::from_sum(value * scales[column], -centres[column]);
                if value.hi != 0.0 {
                    each(column, weighed(value));
                }
            });
            shifted.for_each(|absent| each(absent, weighed((-centres[absent]).into())));
        }
        each(self.x.width + ONES, root.unwrap_or(1.0.into()));
        each(
            self.x.width + Y,
            if root == Some(DoubleDouble::ZERO) { DoubleDouble::ZERO } else { weighed(self.y(row)) },
        );
    }

    fn y(&self, row: usize) -> DoubleDouble {
        DoubleDouble::from_sum(self.y.get(row, 0) * self.scaling.scales[Y], -self.scaling.centres[Y])
    }

    /// Σwc and Σwc² for c = y − `mean`.
    pub fn centred(&self, mean: DoubleDouble) -> [DoubleDouble; 2] {
        let add = |a: [DoubleDouble; 2], b: [DoubleDouble; 2]| [a[0] + b[0], a[1] + b[1]];
        let term = |row: usize| {
            let (weight, c) = (self.weights.map_or(1.0, |weights| weights.get(row)), self.y(row) - mean);
            if weight > 0.0 { [c * weight.into(), c * c * weight.into()] } else { [DoubleDouble::ZERO; 2] }
        };
        let share = |rows: Range<usize>| rows.map(term).fold([DoubleDouble::ZERO; 2], add);
        self.x
            .shares(1024)
            .into_par_iter()
            .map(share)
            .collect::<Vec<_>>()
            .into_iter()
            .fold([DoubleDouble::ZERO; 2], add)
    }

    pub fn gauge(&self) -> Result<FixedPointScales> {
        let share = |rows: Range<usize>| {
            let mut found = vec![(0.0, 0); self.slots()];
            for row in rows {
                self.visit(row, |at, value| found[at] = (found[at].0 + value.hi * value.hi, found[at].1 + 1));
            }
            found
        };
        let shares: Vec<Vec<(f64, u64)>> = self.x.shares(64).into_par_iter().map(share).collect();
        let (mut gains, mut counts) = (Vec::new(), Vec::new());
        for position in 0..self.slots() {
            let squares: f64 = shares.iter().map(|share| share[position].0).sum();
            // Fixed point has no infinity to carry this to the result.
            if !squares.is_finite() {
                return Err(Error::OutOfRange { term: "a column's sum of squares".to_owned() });
            }
            // The floor is above anything that underflow took from the squares.
            gains.push(0.25 * unit_scale((squares + 1e-290).sqrt(), Number::F64));
            counts.push(shares.iter().map(|share| share[position].1).sum());
        }
        Ok(FixedPointScales { gains, counts })
    }

    /// ZᵀWZ by slot, from the gained `sum` for two positions.
    pub fn ungained(
        &self,
        gauge: &FixedPointScales,
        wide: Number,
        sum: impl Fn(usize, usize) -> DoubleDouble + Sync,
    ) -> Symmetric {
        let losses: Vec<f64> = gauge.gains.iter().map(|gain| 1.0 / gain).collect();
        Symmetric::from_fn(self.slots(), wide == Number::F64x2, |i, j| {
            let (a, b) = (self.position(i), self.position(j));
            sum(a, b).scaled(losses[a]).scaled(losses[b])
        })
    }
}
