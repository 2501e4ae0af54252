//! The product of a block of rows and a square matrix, in either arithmetic.

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};

use super::real::{Real, clear_wide_registers, vectorised};
use super::strip::{DoubleDoubleStrip, LANES, Strip};
use crate::moments::Y;
use crate::number::DoubleDouble;

/// A matrix by slots, stored by rows, with zeros for y.
pub fn square<R: Real>(entry: &dyn Fn(usize, usize) -> DoubleDouble, slots: usize) -> Vec<R> {
    let entry = |i, j| if i == Y || j == Y { R::default() } else { R::narrowed(entry(i, j)) };
    (0..slots * slots).map(|index| entry(index / slots, index % slots)).collect()
}

pub trait Multiply: Real {
    /// out = z · w, each stored by rows of `slots`.
    fn multiply(z: &[Self], w: &[Self], out: &mut [Self], slots: usize);
}

impl Multiply for f64 {
    fn multiply(z: &[f64], w: &[f64], out: &mut [f64], slots: usize) {
        let rows = z.len() / slots;
        let (z, w) = (MatRef::from_row_major_slice(z, rows, slots), MatRef::from_row_major_slice(w, slots, slots));
        matmul(MatMut::from_row_major_slice_mut(out, rows, slots), Accum::Replace, z, w, 1.0, Par::Seq);
        clear_wide_registers();
    }
}

impl Multiply for DoubleDouble {
    /// Zeros in z cost nothing.
    fn multiply(z: &[DoubleDouble], w: &[DoubleDouble], out: &mut [DoubleDouble], slots: usize) {
        let nonzero =
            |row: &[DoubleDouble]| row.iter().copied().enumerate().filter(|(_, value)| value.hi != 0.0).collect();
        let rows: Vec<Vec<(usize, DoubleDouble)>> = z.chunks(slots).map(nonzero).collect();
        for first in (0..slots).step_by(LANES) {
            let strip = |line: &[DoubleDouble]| {
                DoubleDoubleStrip::from_fn(|lane| line.get(first + lane).copied().unwrap_or_default())
            };
            let column: Vec<DoubleDoubleStrip> = w.chunks(slots).map(strip).collect();
            vectorised(
                #[inline(always)]
                || {
                    for (row, out) in rows.iter().zip(out.chunks_mut(slots)) {
                        let mut sums = DoubleDoubleStrip::default();
                        for some in row.chunks(8) {
                            for &(at, factor) in some {
                                sums.add_multiple(factor, &column[at]);
                            }
                            sums.settle();
                        }
                        (0..LANES).zip(&mut out[first..]).for_each(|(lane, out)| *out = sums.get(lane));
                    }
                },
            );
        }
    }
}
