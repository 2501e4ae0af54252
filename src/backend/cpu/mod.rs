//! The CPU engine, for machines without a GPU and for small problems.
//!
//! The rows are cut into shares by the shape alone and the shares are added in
//! order, so the result does not depend on the number of threads.

pub mod effects;
mod gram;
mod invert;
mod link;
mod multiply;
mod project;
mod real;
mod sandwich;
pub mod scores;
pub mod sparse;
mod strip;
pub mod windows;

pub use gram::gram;
pub use invert::sweep;
pub use link::link;
pub use project::{StoredProjection, leverage, project, residuals};
pub use sandwich::sandwich;

use std::ops::Range;

use crate::data::{HostView, WeightView};
use crate::moments::{ONES, Scaling, X, Y};
use crate::number::DoubleDouble;

/// X and y in host memory, and the scaling to load them in.
#[derive(Clone, Copy)]
pub struct Data<'a> {
    pub x: HostView<'a>,
    pub y: HostView<'a>,
    pub weights: Option<WeightView<'a>>,
    /// What `gram` multiplies each row by, in place of its weight's root.
    pub factors: Option<&'a [f64]>,
    pub scaling: &'a Scaling,
}

impl Data<'_> {
    fn slots(&self) -> usize {
        X + self.x.layout.columns
    }

    /// Multiplies each loaded row by its factor, or the square root of its weight.
    #[inline(always)]
    fn weigh<T: Copy>(&self, rows: Range<usize>, z: &mut [T], by_columns: bool, times: impl Fn(T, DoubleDouble) -> T) {
        let roots: Vec<DoubleDouble> = match (self.factors, self.weights) {
            (Some(factors), _) => factors[rows].iter().map(|&factor| factor.into()).collect(),
            (None, Some(weights)) => rows.map(|row| DoubleDouble::root(weights.get(row))).collect(),
            (None, None) => return,
        };
        let z = &mut z[..roots.len() * self.slots()];
        if by_columns {
            for column in z.chunks_mut(roots.len()) {
                column.iter_mut().zip(&roots).for_each(|(value, &root)| *value = times(*value, root));
            }
        } else {
            for (row, &root) in z.chunks_mut(self.slots()).zip(&roots) {
                row.iter_mut().for_each(|value| *value = times(*value, root));
            }
        }
    }

    /// Writes the standardised Z = [1, y, X] for `rows`, packed by columns or by rows.
    #[inline(always)]
    fn load<T: Copy>(&self, rows: Range<usize>, z: &mut [T], by_columns: bool, convert: impl Fn(f64, f64) -> T + Copy) {
        let (count, slots, one) = (rows.len(), self.slots(), convert(1.0, 0.0));
        let (pitch, next_slot) = if by_columns { (count, count) } else { (slots, 1) };
        for row in 0..count {
            z[ONES + row * if by_columns { 1 } else { slots }] = one;
        }
        self.y.rows(rows.clone()).load(self.scaling.axes(Y), &mut z[Y * next_slot..], pitch, by_columns, convert);
        self.x.rows(rows).load(self.scaling.axes(X), &mut z[X * next_slot..], pitch, by_columns, convert);
    }
}

/// `rows` in consecutive pieces of `size`.
fn pieces(rows: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    rows.clone().step_by(size).map(move |start| start..rows.end.min(start + size))
}

/// At most `most` shares of the rows, none too small to be worth a thread.
fn shares(rows: usize, most: usize) -> Vec<Range<usize>> {
    pieces(0..rows, rows.div_ceil(most).next_multiple_of(1024)).collect()
}
