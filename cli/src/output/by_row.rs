//! CSV with one row for each row of the input. It holds only numbers, so a spreadsheet finds nothing in it to run.

use std::ops::Range;

use rayon::prelude::*;

use crate::design::ModelBatch;

/// The lines for a frame. `values` has a row for each that was used, and the others are left empty, as is NaN.
pub fn write_rows<const N: usize>(frame: &ModelBatch, values: &[[f64; N]]) -> Vec<u8> {
    let lines = |rows: Range<usize>| {
        let (mut text, mut digits) = (Vec::new(), ryu::Buffer::new());
        let mut next = frame.used.partition_point(|&used| used < rows.start);
        for row in rows {
            let is_used = frame.used.get(next) == Some(&row);
            for (column, value) in (1..).zip(if is_used { values[next] } else { [f64::NAN; N] }) {
                if value.is_finite() {
                    text.extend(digits.format_finite(value).as_bytes());
                }
                text.push(if column == N { b'\n' } else { b',' });
            }
            next += usize::from(is_used);
        }
        text
    };
    const SHARE: usize = 2048;
    let rows = frame.batch.rows();
    (0..rows.div_ceil(SHARE))
        .into_par_iter()
        .map(|share| lines(share * SHARE..rows.min((share + 1) * SHARE)))
        .collect::<Vec<_>>()
        .concat()
}
