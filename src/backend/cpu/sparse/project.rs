//! The projection of sparse rows on the CPU. Memory and not arithmetic limits the passes by row, so they are in two f64.

use std::ops::Range;

use rayon::prelude::*;

use crate::backend::cpu::multiply::square;
use crate::backend::cpu::pieces;
use crate::backend::cpu::project::{BLOCK, Blocks, StoredProjection};
use crate::backend::cpu::real::{Real, add_multiple, vectorised};
use crate::moments::{LinearPredictor, Residuals, RowTransform, SparseRows, Y};
use crate::number::{DoubleDouble, Number};

/// The row's entries by slot, and apart from them its y.
#[inline(always)]
fn read(z: &SparseRows, row: usize, entries: &mut Vec<(usize, DoubleDouble)>) -> DoubleDouble {
    entries.clear();
    z.visit(row, |position, value| entries.push((z.slot(position), value)));
    entries.pop().expect("y is the last").1
}

/// With `store_rows`, the rows must have no weights.
pub fn residuals(z: &SparseRows, line: &LinearPredictor, store_rows: bool) -> Residuals {
    let share = |rows: Range<usize>| {
        let mut found = Residuals { sums: vec![DoubleDouble::ZERO; z.slots()], ..Residuals::default() };
        found.chain = if line.number == Number::F64x2 { rows.len() } else { 1 };
        let mut entries = Vec::new();
        vectorised(
            #[inline(always)]
            || {
                for row in rows {
                    let y = read(z, row, &mut entries);
                    let fitted =
                        entries.iter().fold(DoubleDouble::ZERO, |sum, &(slot, x)| sum.add_product(line.beta[slot], x));
                    let e = y - fitted;
                    entries.push((Y, e));
                    entries.iter().for_each(|&(slot, x)| found.sums[slot] = found.sums[slot].add_product(x, e));
                    found.by_row.extend(store_rows.then_some((fitted, e.hi)));
                }
            },
        );
        found
    };
    let mut total = Residuals { centred: z.centred(line.mean_y), ..Residuals::default() };
    for part in z.x.shares(256).into_par_iter().map(share).collect::<Vec<_>>() {
        total.add(&part, 1.0);
        total.by_row.extend(part.by_row);
    }
    total
}

/// zᵀWz for each standardised row z, for a symmetric W.
pub fn leverage(z: &SparseRows, weights: &RowTransform) -> Vec<f64> {
    let of_row = |entries: &mut Vec<(usize, DoubleDouble)>, row: usize| {
        read(z, row, entries);
        vectorised(
            #[inline(always)]
            || {
                let mut total = DoubleDouble::ZERO;
                for (before, &(i, x)) in entries.iter().enumerate() {
                    let mut half = (weights.entry)(i, i) * x.scaled(0.5);
                    entries[..before].iter().for_each(|&(j, by)| half = half.add_product((weights.entry)(i, j), by));
                    total = total.add_product(half, x);
                }
                2.0 * total.hi
            },
        )
    };
    (0..z.x.count).into_par_iter().with_min_len(1024).map_init(Vec::new, of_row).collect()
}

/// The dense W times the sparse Zᵀ.
pub fn project(z: &SparseRows, weights: &RowTransform) -> StoredProjection {
    fn blocks<R: Real>(z: &SparseRows, weights: &RowTransform) -> Vec<Vec<R>> {
        let (slots, w) = (z.slots(), square::<R>(weights.entry, z.slots()));
        let block = |rows: Range<usize>| {
            let (mut block, mut entries) = (vec![R::default(); rows.len() * slots], Vec::new());
            vectorised(
                #[inline(always)]
                || {
                    for (row, out) in rows.zip(block.chunks_mut(slots)) {
                        read(z, row, &mut entries);
                        entries.iter().for_each(|&(slot, x)| add_multiple(out, R::narrowed(x), &w[slot * slots..]));
                    }
                },
            );
            block
        };
        pieces(0..z.x.count, BLOCK).collect::<Vec<_>>().into_par_iter().map(block).collect()
    }
    let blocks = match weights.number {
        Number::F64x2 => Blocks::Extended(blocks(z, weights)),
        _ => Blocks::Double(blocks(z, weights)),
    };
    StoredProjection { blocks, slots: z.slots() }
}
