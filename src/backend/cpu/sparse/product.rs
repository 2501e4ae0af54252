//! Sparse products on the CPU, summed in f64.

use std::ops::Range;

use rayon::prelude::*;

use crate::Result;
use crate::backend::cpu::real::{add_multiple, vectorised};
use crate::data::memory::untouched;
use crate::data::{CompressedRows, HostView, Matrix, Values};
use crate::error::zeros;

/// Rows of the dense matrix that go through the sparse one together: a cache line of f64.
const PANEL: usize = 8;

/// `dense` times the matrix that has these columns, by rows.
pub fn dsmm(dense: HostView, columns: CompressedRows) -> Result<Vec<f64>> {
    let (rows, inner) = (dense.layout.rows, dense.layout.columns);
    let mut product = zeros("the product", rows, columns.count)?;
    let shares = columns.shares(256);
    let panel = |(index, out): (usize, &mut [f64])| {
        let height = out.len() / columns.count;
        let mut across = vec![[0.0; PANEL]; inner];
        for row in 0..height {
            (0..).zip(&mut across).for_each(|(at, cells)| cells[row] = dense.get(index * PANEL + row, at));
        }
        let share = |lines: &Range<usize>| {
            let mut sums = vec![[0.0; PANEL]; lines.len()];
            vectorised(
                #[inline(always)]
                || {
                    for (column, sum) in lines.clone().zip(&mut sums) {
                        columns.visit(column, |at, value| add_multiple(sum, value, &across[at]));
                    }
                },
            );
            sums
        };
        for (column, sum) in shares.par_iter().map(share).collect::<Vec<_>>().into_iter().flatten().enumerate() {
            (0..height).for_each(|row| out[row * columns.count + column] = sum[row]);
        }
    };
    product.par_chunks_mut(PANEL * columns.count.max(1)).enumerate().for_each(panel);
    Ok(product)
}

/// A row's sums, in a hash table whose size follows from its products and not from the number of columns.
#[derive(Default)]
struct RowSums {
    /// By slot: one more than its column or else zero, and its sum.
    slots: Vec<(usize, f64)>,
    /// For each slot that is in use: its column in the high half, and the slot.
    used: Vec<u64>,
}

impl RowSums {
    #[inline(always)]
    fn add_row(&mut self, (a, b): (CompressedRows, CompressedRows), row: usize, most: usize) {
        let size = (4 * most).next_power_of_two().min(1 << 32);
        self.slots.resize(size.max(self.slots.len()), (0, 0.0));
        let Self { slots, used } = self;
        a.visit(row, |inner, factor| {
            b.visit(inner, |column, value| {
                let mut slot = ((column as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize & (size - 1);
                while slots[slot].0 != column + 1 {
                    if slots[slot].0 == 0 {
                        slots[slot].0 = column + 1;
                        used.push((column as u64) << 32 | slot as u64);
                        break;
                    }
                    slot = (slot + 1) & (size - 1);
                }
                slots[slot].1 += factor * value;
            });
        });
    }

    /// The entries by column, which leaves it empty.
    fn take(&mut self) -> impl Iterator<Item = (u32, f64)> {
        self.used.sort_unstable();
        self.used.drain(..).map(|both| ((both >> 32) as u32, std::mem::take(&mut self.slots[both as u32 as usize]).1))
    }
}

/// The parts one after another, copied on every core.
fn joined<T: Copy + Default + Send + Sync>(parts: Vec<Vec<T>>) -> Vec<T> {
    let mut all = untouched(parts.iter().map(Vec::len).sum());
    let mut rest = &mut all[..];
    let places: Vec<_> = parts.iter().filter_map(|part| rest.split_off_mut(..part.len())).collect();
    places.into_par_iter().zip(parts).for_each(|(place, part)| place.copy_from_slice(&part));
    all
}

/// Row by row, with each sum rounded by `narrow`.
pub fn spgemm<T>(a: CompressedRows, b: CompressedRows, narrow: impl Fn(f64) -> T + Sync) -> Matrix<'static>
where
    T: Copy + Default + Send + Sync,
    Vec<T>: Into<Values<'static>>,
{
    let share = |rows: Range<usize>| {
        let products = |row: usize| {
            let each = a.span(row..row + 1).map(|entry| a.index(entry)).map(|inner| b.span(inner..inner + 1).len());
            each.sum::<usize>().min(b.width)
        };
        let most: Vec<usize> = rows.clone().map(products).collect();
        let room = most.iter().sum::<usize>().min(1 << 24);
        let (mut indices, mut values, mut sums) =
            (Vec::with_capacity(room), Vec::with_capacity(room), RowSums::default());
        let of_row = |(row, most): (usize, usize)| {
            if row + 1 < a.count {
                a.visit(row + 1, |inner, _| b.prefetch(inner));
            }
            sums.add_row((a, b), row, most);
            let length = sums.used.len();
            for (column, sum) in sums.take() {
                indices.push(column);
                values.push(narrow(sum));
            }
            length
        };
        let lengths: Vec<usize> = rows.zip(most).map(of_row).collect();
        (lengths, (indices, values))
    };
    let shares = a.cut(0..a.count, (a.entries() + a.count).div_ceil(256).max(1024), 1);
    let (lengths, (indices, values)): (Vec<_>, (Vec<_>, Vec<_>)) = shares.into_par_iter().map(share).unzip();
    let ends = lengths.iter().flatten().scan(0, |end, length| {
        *end += length;
        Some(*end)
    });
    Matrix::of_canonical_rows(b.width, [0].into_iter().chain(ends).collect(), joined(indices), joined(values).into())
}
