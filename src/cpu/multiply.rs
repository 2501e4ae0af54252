//! The product of a block of rows and a square matrix, in either arithmetic.

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};

use super::real::{Real, add_multiple, vectorised};
use crate::moments::{Wide, Y};

/// A matrix by slots, stored by rows, with zeros for y.
pub fn square<R: Real>(entry: &dyn Fn(usize, usize) -> Wide, slots: usize) -> Vec<R> {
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
    }
}

impl Multiply for Wide {
    fn multiply(z: &[Wide], w: &[Wide], out: &mut [Wide], slots: usize) {
        out.fill(Wide::ZERO);
        vectorised(
            #[inline(always)]
            || {
                for (z, out) in z.chunks(slots).zip(out.chunks_mut(slots)) {
                    for (&factor, line) in z.iter().zip(w.chunks(slots)) {
                        add_multiple(out, factor, line);
                    }
                }
            },
        );
    }
}
