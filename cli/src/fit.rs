//! `olsgpu fit`: from a file and a formula to a report.

use olsgpu::{Matrix, Options};

use crate::args::FitArgs;
use crate::error::Error;
use crate::{formula, note, read_csv, report};

pub fn run(args: &FitArgs) -> Result<String, Error> {
    let formula = formula::parse(&args.formula)?;
    let wanted: Vec<&str> = [&formula.response].into_iter().chain(&formula.columns).map(String::as_str).collect();
    let table = read_csv::read(&args.data, &wanted)?;
    let (rows, pitch) = (table.values.len() / wanted.len(), wanted.len());

    let y = Matrix::strided(&table.values, (rows, 1), (pitch, 1), 0)?;
    let (x, names, intercept) = if formula.columns.is_empty() {
        (Matrix::strided(&[1.0], (rows, 1), (0, 0), 0)?, &["Intercept"][..], false)
    } else {
        (Matrix::strided(&table.values, (rows, pitch - 1), (pitch, 1), 1)?, &wanted[1..], formula.intercept)
    };
    let options = Options::default()
        .intercept(intercept)
        .names(names.iter().copied())
        .precision(args.precision)
        .profile(args.profile);
    let fit = args.engine.open()?.fit(&x, &y, &options)?;

    for warning in fit.warnings() {
        note(format_args!("warning: {warning}"));
    }
    if args.profile {
        note(report::profile(&fit));
    }
    let summary = report::Summary::new(&fit, names, table.dropped);
    Ok(if args.json { summary.json() } else { report::table(&summary, &formula.response) })
}
