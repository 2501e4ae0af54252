//! CSV with one row for each row of the input. It holds only numbers, so a spreadsheet finds nothing in it to run.

use std::ops::Range;

use rayon::prelude::*;

/// The lines of these columns, with an empty cell for NaN.
pub fn write_rows(columns: &[&[f64]]) -> Vec<u8> {
    let lines = |rows: Range<usize>| {
        let (mut text, mut digits) = (Vec::new(), ryu::Buffer::new());
        for row in rows {
            for (column, value) in (1..).zip(columns.iter().map(|values| values[row])) {
                if value.is_finite() {
                    text.extend(digits.format_finite(value).as_bytes());
                }
                text.push(if column == columns.len() { b'\n' } else { b',' });
            }
        }
        text
    };
    const SHARE: usize = 2048;
    let rows = columns[0].len();
    (0..rows.div_ceil(SHARE))
        .into_par_iter()
        .map(|share| lines(share * SHARE..rows.min((share + 1) * SHARE)))
        .collect::<Vec<_>>()
        .concat()
}
