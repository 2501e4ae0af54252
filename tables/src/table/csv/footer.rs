//! The end of a file, where spreadsheets put totals and sources.

use super::blocks::Block;
use super::cell;
use super::column::Findings;
use super::fields::{Field, Fields};
use super::header::Header;
use crate::error::shown;
use crate::table::Reading;

/// The first word of a row of sums.
const TOTALS: [&str; 11] =
    ["total", "totals", "grand total", "subtotal", "sum", "summe", "gesamt", "totale", "totaal", "average", "mean"];
/// How far above the end such a row is looked for.
const REACH: usize = 6;

/// What follows such a word at the start of a cell.
fn after_total(first: &str) -> Option<String> {
    let first = first.to_lowercase();
    let rests = TOTALS.iter().filter_map(|word| first.strip_prefix(word));
    rests
        .filter(|rest| !rest.starts_with(char::is_alphanumeric))
        .min_by_key(|rest| rest.len())
        .map(|rest| rest.trim().to_owned())
}

struct Row<'b> {
    line: u64,
    first: String,
    fields: Vec<Field<'b>>,
    end: usize,
}

/// Whether half of the row's numbers are the sum or the mean of those above. If those are not all the file's, a sum is only large.
fn sums_up(row: &Row, above: &[Row], is_all: bool) -> bool {
    let value = |row: &Row, column: usize| {
        let text = row.fields.get(column)?.text();
        let [point, comma] =
            cell::amount(&text).map_or_else(|| cell::readings(&text), |(bare, _)| cell::readings(&bare));
        point.or(comma)
    };
    let verdict = |column: usize| {
        let (own, others): (f64, Vec<f64>) =
            (value(row, column)?, above.iter().filter_map(|row| value(row, column)).collect());
        let (sum, largest) = (others.iter().sum::<f64>(), others.iter().fold(0.0, |most, value| value.abs().max(most)));
        let is_near = |figure: f64| (own - figure).abs() <= if is_all { 0.01 } else { 0.1 } * figure.abs();
        Some(is_near(sum) || is_near(sum / others.len() as f64) || own.abs() > 2.0 * largest)
    };
    let verdicts: Vec<bool> = (0..row.fields.len()).filter_map(verdict).collect();
    2 * verdicts.iter().filter(|&&verdict| verdict).count() >= verdicts.len()
}

/// The last block up to the end of its data.
pub fn without<'b>(
    block: &'b Block,
    header: &Header,
    (reading, findings): (&Reading, &Findings),
) -> Result<&'b [u8], String> {
    let (fields, mut rows) = (Fields::new(&block.text, header.delimiter, block.line), Vec::new());
    // The fields are kept only once some row may be a total.
    let has_total = |keeps: bool, rows: &mut Vec<Row<'b>>, mut fields: Fields<'b>| {
        while fields.start_record() {
            let (line, record) = (fields.line, fields.record().ok()?);
            let first = record.iter().find(|field| !field.is_blank()).map(|first| first.text().into_owned());
            rows.extend(first.map(|first| Row {
                line,
                first,
                fields: if keeps { record } else { Vec::new() },
                end: fields.at,
            }));
        }
        Some(rows.iter().rev().take(reading.footer.saturating_add(REACH)).any(|row| after_total(&row.first).is_some()))
    };
    // The rows before a broken one may have a fault of their own, which should be named first.
    let Some(has_any) = has_total(false, &mut rows, fields.clone()) else { return Ok(&block.text) };
    if has_any {
        rows.clear();
        has_total(true, &mut rows, fields);
    }
    let kept =
        rows.len().checked_sub(reading.footer).ok_or("--footer asks for more rows than the end of the file has")?;
    for index in (kept.saturating_sub(REACH)..kept).filter(|_| !reading.keep_totals) {
        let (row, footer) = (&rows[index], rows.len() - index);
        // One that comes again and again is a level.
        let is_alone = rows.iter().filter(|other| other.first == row.first).count() == 1;
        let Some(rest) = after_total(&row.first).filter(|_| is_alone) else { continue };
        let (line, first) = (row.line, shown(&row.first));
        if !rest.starts_with(char::is_alphanumeric) || sums_up(row, &rows[..index], block.line == header.next_line) {
            return Err(format!(
                "line {line} starts with {first}: --footer {footer} ends the data above it, and --keep-totals fits it"
            ));
        }
        findings.note(
            usize::MAX,
            "total",
            format!("Line {line} starts with {first}, and is data, since it does not sum up the rows above"),
        );
    }
    Ok(if reading.footer == 0 { &block.text } else { &block.text[..rows[..kept].last().map_or(0, |row| row.end)] })
}
