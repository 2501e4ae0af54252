//! ZᵀWZ of sparse rows in 128-bit fixed point, where additions are exact and their order does not matter.

use std::ops::Range;

use rayon::prelude::*;

use crate::Result;
use crate::backend::cpu::gram::SHARE_BYTES;
use crate::backend::cpu::real::vectorised;
use crate::moments::{SparseRows, Symmetric, pair_index};
use crate::number::{Arithmetic, DoubleDouble, Number, Rounding};

const LEADING: f64 = (1u64 << 63) as f64;
const TRAILING_BITS: u32 = 53;

/// A gained value as leading · 2⁻⁶³ + trailing · 2⁻¹¹⁶.
#[inline(always)]
fn split(value: DoubleDouble) -> [i64; 2] {
    let DoubleDouble { hi, lo } = value.scaled(LEADING);
    let leading = hi as i64;
    [leading, ((hi - leading as f64 + lo) * (1u64 << TRAILING_BITS) as f64) as i64]
}

/// In units of 2⁻¹²⁶.
#[inline(always)]
fn product(a: [i64; 2], b: [i64; 2]) -> i128 {
    let times = |a: i64, b: i64| i128::from(a) * i128::from(b);
    times(a[0], b[0]) + ((times(a[0], b[1]) + times(a[1], b[0])) >> TRAILING_BITS)
}

pub fn gram(z: &SparseRows, wide: Number) -> Result<(Symmetric, Rounding)> {
    let (gauge, pairs) = (z.gauge()?, pair_index(z.slots(), 0));
    let share = |rows: Range<usize>| {
        let (mut sums, mut entries) = (vec![0i128; pairs], Vec::new());
        vectorised(
            #[inline(always)]
            || {
                for row in rows {
                    entries.clear();
                    z.visit(row, |at, value| entries.push((at, split(value.scaled(gauge.gains[at])))));
                    for (before, &(at, value)) in entries.iter().enumerate() {
                        let line = &mut sums[pair_index(at, 0)..];
                        entries[..=before].iter().for_each(|&(other, by)| line[other] += product(value, by));
                    }
                }
            },
        );
        sums
    };
    let most = (SHARE_BYTES / (size_of::<i128>() * pairs)).clamp(1, rayon::current_num_threads());
    let shares: Vec<Vec<i128>> = z.x.shares(most).into_par_iter().map(share).collect();
    let sums = z.ungained(&gauge, wide, |a, b| {
        let sum: i128 = shares.iter().map(|share| share[pair_index(a, b)]).sum();
        DoubleDouble::from_sum(sum as f64, (sum - sum as f64 as i128) as f64).scaled(1.0 / (LEADING * LEADING))
    });
    // The last place of a value and of each product, relative to a column's gained length.
    let quantum = 0.5f64.powi(112) + 0.5f64.powi(122) * (z.x.count as f64).sqrt();
    Ok((sums, Rounding::new(Arithmetic::uniform(wide), 0, 1, z.x.width).quantised(quantum, z.x.count)))
}
