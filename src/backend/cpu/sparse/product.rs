//! Sparse products on the CPU, summed in f64.

use std::ops::Range;

use foldhash::HashMap;
use rayon::prelude::*;

use crate::Result;
use crate::backend::cpu::real::{add_multiple, vectorised};
use crate::data::{Builder, CompressedRows, HostView};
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

/// Row by row, each summed in a hash table, so that memory does not depend on the number of columns.
pub fn spgemm(a: CompressedRows, b: CompressedRows) -> Builder {
    let share = |rows: Range<usize>| {
        let (mut built, mut sums, mut entries) = (Builder::default(), HashMap::<u32, f64>::default(), Vec::new());
        for row in rows {
            a.visit(row, |inner, factor| {
                b.visit(inner, |column, value| *sums.entry(column as u32).or_insert(0.0) += factor * value);
            });
            entries.extend(sums.drain());
            // Draining takes time in proportion to the capacity, which one long row must not set for the rest.
            sums.shrink_to(4 * entries.len().max(256));
            entries.sort_unstable_by_key(|entry| entry.0);
            built.push_line(entries.drain(..));
        }
        built
    };
    let shares = a.cut(0..a.count, (a.entries() + a.count).div_ceil(256).max(1024), 1);
    Builder::join(shares.into_par_iter().map(share).collect())
}
