//! Sums of the scores of sparse rows, which stay sparse. Both engines make them on the host, where the rows are.

use crate::data::Builder;
use crate::moments::{Runs, Scores, SparseRows, X, Y};

/// `z` must have no weights.
pub fn score_sums(z: &SparseRows, factors: &[f64], runs: &Runs) -> Scores {
    let (mut sums, mut entries) = (Scores::new(z.slots(), true), Vec::new());
    for run in 0..runs.count() {
        for row in runs.span(run).map(|position| runs.ordering().map_or(position, |factor| factor.row(position))) {
            let factor = factors[row];
            entries.push((Y as u32, factor));
            z.visit(row, |at, value| entries.extend((at < z.x.width).then(|| ((X + at) as u32, factor * value.hi))));
        }
        Builder::sort(&mut entries);
        sums.push_sparse(entries.drain(..));
    }
    sums
}
