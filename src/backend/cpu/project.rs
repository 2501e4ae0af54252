//! The projection on the CPU: residuals, leverage, and C stored and applied.

use std::ops::Range;

use rayon::prelude::*;

use super::multiply::{Multiply, square};
use super::real::{Real, add_multiple, dot, vectorised};
use super::{Data, pieces, shares};
use crate::moments::{LinearPredictor, ONES, Residuals, RowTransform, Y};
use crate::number::{DoubleDouble, Number};

/// Rows loaded at a time.
pub(super) const BLOCK: usize = 128;

pub fn residuals(data: Data, line: &LinearPredictor, store_rows: bool) -> Residuals {
    let shares = shares(data.x.layout.rows, 64);
    let pass = if line.number == Number::F64x2 { residuals_in::<DoubleDouble> } else { residuals_in::<f64> };
    let parts: Vec<Residuals> = shares.par_iter().map(|rows| pass(data, line, rows.clone(), store_rows)).collect();
    Residuals {
        sums: (0..data.slots()).map(|slot| parts.iter().map(|part| part.sums[slot]).sum()).collect(),
        centred: [0, 1].map(|power| parts.iter().map(|part| part.centred[power]).sum()),
        chain: BLOCK,
        by_row: parts.into_iter().flat_map(|part| part.by_row).collect(),
    }
}

fn residuals_in<R: Real>(data: Data, line: &LinearPredictor, rows: Range<usize>, store_rows: bool) -> Residuals {
    let slots = data.slots();
    let mut found = Residuals { sums: vec![DoubleDouble::ZERO; slots], ..Residuals::default() };
    let mut z = vec![R::default(); BLOCK * slots];
    for piece in pieces(rows, BLOCK) {
        let count = piece.len();
        vectorised(
            #[inline(always)]
            || {
                data.load(piece.clone(), &mut z, true, R::difference);
                let column = |slot: usize| &z[slot * count..][..count];
                let [mut fitted, mut e, mut centred] = [[R::default(); BLOCK]; 3];
                for slot in 0..slots {
                    add_multiple(&mut fitted, R::narrowed(line.beta[slot]), column(slot));
                }
                for (row, &y) in column(Y).iter().enumerate() {
                    e[row] = y + -fitted[row];
                    centred[row] = y + -R::narrowed(line.mean_y);
                }
                let (mut we, mut wc) = (e, centred);
                if let Some(weights) = data.weights {
                    for (index, row) in piece.enumerate() {
                        let weight = R::narrowed(weights.get(row).into());
                        [we[index], wc[index]] =
                            [e[index], centred[index]].map(|value| R::default().add_product(weight, value));
                    }
                }
                for (slot, sum) in found.sums.iter_mut().enumerate() {
                    *sum = *sum + dot(if slot == Y { &e[..count] } else { column(slot) }, &we).into();
                }
                found.centred[0] = found.centred[0] + dot(column(ONES), &wc).into();
                found.centred[1] = found.centred[1] + dot(&centred[..count], &wc).into();
                if store_rows {
                    found.by_row.extend((0..count).map(|row| (fitted[row].into(), e[row].into().hi)));
                }
            },
        );
    }
    found
}

/// What `each` makes of every block of standardised rows and its product with W, in order.
fn products<R: Multiply, T: Send>(
    data: Data,
    weights: &RowTransform,
    each: impl Fn(&[R], Vec<R>) -> T + Sync,
) -> Vec<T> {
    let (slots, w) = (data.slots(), square::<R>(weights.entry, data.slots()));
    let blocks: Vec<_> = pieces(0..data.x.layout.rows, BLOCK).collect();
    let block = |rows: Range<usize>| {
        let mut z = vec![R::default(); rows.len() * slots];
        data.load(rows, &mut z, false, R::difference);
        let mut product = z.clone();
        R::multiply(&z, &w, &mut product, slots);
        each(&z, product)
    };
    blocks.into_par_iter().map(block).collect()
}

/// zᵀWz for each standardised row z.
pub fn leverage(data: Data, weights: &RowTransform) -> Vec<f64> {
    fn of<R: Multiply>(data: Data, weights: &RowTransform) -> Vec<f64> {
        let slots = data.slots();
        let each = |z: &[R], product: Vec<R>| {
            z.chunks(slots).zip(product.chunks(slots)).map(|(z, c)| dot(z, c).into().hi).collect::<Vec<_>>()
        };
        products(data, weights, each).concat()
    }
    if weights.number == Number::F64x2 { of::<DoubleDouble>(data, weights) } else { of::<f64>(data, weights) }
}

/// Cᵀ in the scaling's units, in blocks of rows of slots.
pub struct StoredProjection {
    pub(super) blocks: Blocks,
    pub(super) slots: usize,
}

pub(super) enum Blocks {
    Double(Vec<Vec<f64>>),
    Extended(Vec<Vec<DoubleDouble>>),
}

pub fn project(data: Data, weights: &RowTransform) -> StoredProjection {
    let blocks = match weights.number {
        Number::F64x2 => Blocks::Extended(products(data, weights, |_, product| product)),
        _ => Blocks::Double(products(data, weights, |_, product| product)),
    };
    StoredProjection { blocks, slots: data.slots() }
}

impl StoredProjection {
    /// C times the standardised y, by slot.
    pub fn apply(&self, data: Data) -> Vec<DoubleDouble> {
        fn sum<R: Real>(blocks: &[Vec<R>], slots: usize, data: Data) -> Vec<DoubleDouble> {
            let block = |(index, block): (usize, &Vec<R>)| {
                let mut sums = vec![R::default(); slots];
                for (row, line) in (index * BLOCK..).zip(block.chunks(slots)) {
                    add_multiple(
                        &mut sums,
                        R::difference(data.y.get(row, 0) * data.scaling.scales[Y], data.scaling.centres[Y]),
                        line,
                    );
                }
                sums
            };
            let parts: Vec<Vec<R>> = blocks.par_iter().enumerate().map(block).collect();
            (0..slots).map(|slot| parts.iter().map(|part| part[slot].into()).sum()).collect()
        }
        match &self.blocks {
            Blocks::Double(blocks) => sum(blocks, self.slots, data),
            Blocks::Extended(blocks) => sum(blocks, self.slots, data),
        }
    }

    /// Calls `each` with every entry of C: its slot, its row of the data and its value.
    pub fn read(&self, mut each: impl FnMut(usize, usize, f64)) {
        let visit = |(index, value): (usize, f64)| each(index % self.slots, index / self.slots, value);
        match &self.blocks {
            Blocks::Double(blocks) => blocks.iter().flatten().copied().enumerate().for_each(visit),
            Blocks::Extended(blocks) => blocks.iter().flatten().map(|value| value.hi).enumerate().for_each(visit),
        }
    }
}
