//! Everything that the command prints as a result.

mod listings;
mod summary;
mod table;

pub use listings::{devices, kernels, profile, timings};
pub use summary::Summary;
pub use table::table;

/// Rows in columns, the first aligned left and the others right.
fn aligned(rows: &[Vec<String>]) -> String {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let line = |row: &Vec<String>| {
        let rest: String = row.iter().zip(&widths).skip(1).map(|(cell, &width)| format!("  {cell:>width$}")).collect();
        format!("{:width$}{rest}\n", row[0], width = widths[0])
    };
    rows.iter().map(line).collect()
}

fn heading<const N: usize>(titles: [&str; N]) -> Vec<Vec<String>> {
    vec![titles.map(str::to_owned).into()]
}
