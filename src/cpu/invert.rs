//! The sweep on the CPU, by the method of templates/invert: find a panel's pivot
//! rows, then replay them on each row of the matrix while it is in cache.

use rayon::prelude::*;

use super::real::{Real, add_multiple, vectorised};
use crate::moments::{Pivots, Swept, Symmetric, Wide};

const PANEL: usize = 32;

/// A pivot's row as it stood at its turn, with −1 in place of the pivot.
struct Step<R> {
    pivot: usize,
    line: Vec<R>,
    /// `line` over the pivot.
    scaled: Vec<R>,
}

impl<R: Real> Step<R> {
    /// Updates row `i`, given from column `first` on.
    #[inline(always)]
    fn eliminate(&self, i: usize, first: usize, row: &mut [R]) {
        if i == self.pivot {
            row.fill(R::default());
        } else if self.pivot >= first {
            row[self.pivot - first] = R::default();
        }
        add_multiple(row, -self.line[i], &self.scaled[first..]);
    }
}

pub fn sweep(sums: &Symmetric, pivots: &Pivots) -> Swept {
    if sums.lo.is_empty() { sweep_in::<f64>(sums, pivots) } else { sweep_in::<Wide>(sums, pivots) }
}

fn sweep_in<R: Real>(sums: &Symmetric, pivots: &Pivots) -> Swept {
    let order = sums.order;
    let mut rows: Vec<Vec<R>> = (0..order).map(|i| (i..order).map(|j| R::narrowed(sums.get(i, j))).collect()).collect();
    let mut kept = vec![false; order];
    for start in (0..order).step_by(PANEL) {
        let mut steps: Vec<Step<R>> = Vec::new();
        for pivot in start..order.min(start + PANEL) {
            let mut line: Vec<R> = (0..order).map(|j| rows[j.min(pivot)][j.abs_diff(pivot)]).collect();
            replay(&steps, pivot, 0, &mut line);
            let remaining: Wide = line[pivot].into();
            kept[pivot] = remaining.hi > pivots.floor(pivot, sums.get(pivot, pivot).hi);
            if kept[pivot] {
                line[pivot] = R::narrowed((-1.0).into());
                let mut scaled = vec![R::default(); order];
                add_multiple(&mut scaled, R::narrowed(Wide::from(1.0) / remaining), &line);
                steps.push(Step { pivot, line, scaled });
            }
        }
        rows.par_iter_mut().enumerate().with_min_len(64).for_each(|(i, row)| replay(&steps, i, i, row));
    }
    let mut matrix = Symmetric::zeros(order, !sums.lo.is_empty());
    for (i, row) in rows.into_iter().enumerate() {
        (i..).zip(row).for_each(|(j, value)| matrix.set(i, j, value.into()));
    }
    Swept { matrix, kept }
}

fn replay<R: Real>(steps: &[Step<R>], i: usize, first: usize, row: &mut [R]) {
    vectorised(
        #[inline(always)]
        || {
            for step in steps {
                step.eliminate(i, first, row);
            }
        },
    );
}
