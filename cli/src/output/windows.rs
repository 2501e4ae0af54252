//! A fit for each window: as CSV with a row for each row of the input, or as JSON with an object for each window.

use std::collections::BTreeMap;

use olsgpu::{Matrix, Parts, TableWindows};
use rayon::prelude::*;
use serde::Serialize;

use super::effects::cell;
use super::print;
use crate::error::Result;

/// The rows that are written at once.
const BLOCK: usize = 1 << 15;

#[derive(Serialize)]
struct Term<'w> {
    name: &'w str,
    estimate: f64,
    std_error: f64,
}

/// What is undefined becomes null.
#[derive(Serialize)]
struct Line<'w> {
    row: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    group: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    by: BTreeMap<&'w String, &'w String>,
    terms: Vec<Term<'w>>,
    sigma: f64,
    r_squared: f64,
    digits: f64,
}

fn row_of<'m>(matrix: &'m Matrix, row: usize) -> &'m [f64] {
    let Parts::Dense { values, strides, offset } = matrix.parts() else { unreachable!("the results are dense") };
    &values.as_f64().expect("they are f64 in host memory")[offset + row * strides.0..][..matrix.columns()]
}

fn labels(found: &TableWindows, row: usize) -> &[String] {
    found.groups[row].map_or(&[], |group| &found.labels[group as usize])
}

fn csv(found: &TableWindows, by: &[String], row: usize) -> String {
    let (fits, mut text, mut digits) = (&found.fits, (row + 1).to_string(), ryu::Buffer::new());
    (0..by.len())
        .for_each(|at| text.extend([",", &labels(found, row).get(at).map_or(String::new(), |label| cell(label))]));
    let matrices = [&fits.coefficients, &fits.std_errors, &fits.sigma, &fits.r_squared, &fits.digits];
    for &value in matrices.into_iter().flat_map(|matrix| row_of(matrix, row)) {
        text.extend([",", if value.is_finite() { digits.format_finite(value) } else { "" }]);
    }
    text + "\n"
}

fn json(found: &TableWindows, by: &[String], row: usize) -> Option<String> {
    let (fits, labels) = (&found.fits, labels(found, row));
    let [sigma, r_squared, digits] = [&fits.sigma, &fits.r_squared, &fits.digits].map(|matrix| row_of(matrix, row)[0]);
    let each = found.names.iter().zip(row_of(&fits.coefficients, row)).zip(row_of(&fits.std_errors, row));
    let terms = each.map(|((name, &estimate), &std_error)| Term { name, estimate, std_error }).collect();
    let (group, by) = ((!by.is_empty()).then(|| labels.join(", ")), by.iter().zip(labels).collect());
    let line = Line { row: row + 1, group, by, terms, sigma, r_squared, digits };
    digits.is_finite().then(|| serde_json::to_string(&line).expect("every key is a string"))
}

/// Rows count from 1.
pub fn print_windows(found: &TableWindows, as_json: bool) -> Result<()> {
    let (count, by) = (found.groups.len(), &found.by);
    let mut blocks = (0..count).step_by(BLOCK).map(|start| (start..count.min(start + BLOCK)).into_par_iter());
    if !as_json {
        let errors = found.names.iter().map(|name| format!("se({name})"));
        let names = by.iter().chain(&found.names).cloned().chain(errors).map(|name| cell(&name));
        print(format!("row,{},sigma,r_squared,digits\n", names.collect::<Vec<_>>().join(",")))?;
        return blocks.try_for_each(|rows| print(rows.map(|row| csv(found, by, row)).collect::<String>()));
    }
    let mut before = "[\n";
    for lines in blocks.map(|rows| rows.filter_map(|row| json(found, by, row)).collect::<Vec<_>>()) {
        if !lines.is_empty() {
            print(std::mem::replace(&mut before, ",\n").to_owned() + &lines.join(",\n"))?;
        }
    }
    print(if before == "[\n" { "[]\n" } else { "\n]\n" })
}
