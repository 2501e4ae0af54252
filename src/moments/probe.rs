//! Column ranges of data in host memory, from a sample or from every row.

use rayon::prelude::*;

use super::{Range, Scaling};
use crate::data::{CompressedRows, Design, HostView};

/// Rows in a sample.
pub const SAMPLE: usize = 256;

/// The scaling that a sample of the rows suggests, unless the data is on the device.
pub fn sampled_scaling(design: &Design) -> Option<Scaling> {
    let views = design.host()?;
    let visits = design.rows().min(SAMPLE);
    let spacing = design.rows() / visits;
    // Scattered within each stretch, so that periodic data is not seen at one phase.
    let rows = (0..visits).map(|visit| {
        visit * spacing + (visit as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29) as usize % spacing
    });
    let mut rows: Vec<usize> = rows.filter(|&row| design.is_used(row)).collect();
    if rows.len() < visits / 8 {
        rows = design.used_rows().take(SAMPLE).collect();
    }
    let ranges = visit(design, views, rows.iter().copied(), rows.len());
    Some(Scaling::from_ranges(&ranges, design.intercept, design.number()))
}

/// The ranges of y and of X's columns over all the rows that are used, unless the data is on the device.
pub fn exact_ranges(design: &Design) -> Option<Vec<Range>> {
    if let Some((x, y)) = design.sparse() {
        return Some(sparse_ranges(design, x, y));
    }
    let (views, rows) = (design.host()?, design.rows());
    let share = rows.div_ceil(64).max(4096);
    let parts: Vec<_> = (0..rows.div_ceil(share))
        .into_par_iter()
        .map(|part| visit(design, views, part * share..rows.min((part + 1) * share), design.row_counts().rows as usize))
        .collect();
    let merged = |column: usize| parts.iter().map(|part| part[column]).fold(Range::EMPTY, Range::merge);
    Some((0..=design.columns()).map(merged).collect())
}

/// Sparse sums are exact, so ties do not matter.
fn sparse_ranges(design: &Design, x: CompressedRows, y: HostView) -> Vec<Range> {
    let used = design.row_counts().rows;
    let weight = 1.0 / used as f64;
    let share = |rows: std::ops::Range<usize>| {
        let mut found = vec![(Range::EMPTY, 0); x.width + 1];
        for row in rows {
            let is_used = design.is_used(row);
            let mut see = |column: usize, value: f64| {
                let (range, count) = &mut found[column];
                if !value.is_finite() {
                    range.bad_row.get_or_insert(row as u64);
                } else if is_used && value != 0.0 {
                    (range.low, range.high) = (range.low.min(value), range.high.max(value));
                    (range.mean, *count) = (range.mean + value * weight, *count + 1);
                }
            };
            see(0, y.get(row, 0));
            x.visit(row, |column, value| see(1 + column, value));
        }
        found
    };
    let shares: Vec<Vec<(Range, u64)>> = x.shares(64).into_par_iter().map(share).collect();
    let merged = |column: usize| {
        let count: u64 = shares.iter().map(|share| share[column].1).sum();
        let zeros = if count < used { Range { low: 0.0, high: 0.0, ..Range::EMPTY } } else { Range::EMPTY };
        let start = Range { is_sparse: column > 0 && 2 * count <= used, ..zeros };
        shares.iter().map(|share| share[column].0).fold(start, Range::merge)
    };
    (0..=x.width).map(merged).collect()
}

fn visit(
    design: &Design,
    (x, y): (HostView, HostView),
    rows: impl Iterator<Item = usize>,
    all_visits: usize,
) -> Vec<Range> {
    let weight = 1.0 / all_visits as f64;
    let mut found = vec![(Range::EMPTY, f64::NAN); x.layout.columns + 1];
    for row in rows {
        let is_used = design.is_used(row);
        for (column, (range, before)) in found.iter_mut().enumerate() {
            let value = if column == 0 { y.get(row, 0) } else { x.get(row, column - 1) };
            if !value.is_finite() {
                range.bad_row.get_or_insert(row as u64);
            }
            if !value.is_finite() || !is_used {
                continue;
            }
            // Values of 12 bits multiply exactly in f32.
            if value == *before && (value.to_bits() << 23 != 0 || design.weights.is_some()) {
                range.ties += weight;
            }
            *before = value;
            (range.low, range.high, range.mean) =
                (range.low.min(value), range.high.max(value), range.mean + value * weight);
        }
    }
    found.into_iter().map(|(range, _)| range).collect()
}
