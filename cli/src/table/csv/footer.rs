//! The end of a file, where spreadsheets put totals and sources.

use super::Format;
use super::blocks::Block;
use super::fields::Fields;
use crate::error::shown;

/// The first word of a row of sums.
const TOTALS: [&str; 11] =
    ["total", "totals", "grand total", "subtotal", "sum", "summe", "gesamt", "totale", "totaal", "average", "mean"];
/// How far above the end such a row is looked for.
const REACH: usize = 6;

fn is_total(first: &str) -> bool {
    let first = first.to_lowercase();
    TOTALS.iter().any(|word| first.strip_prefix(word).is_some_and(|rest| !rest.starts_with(char::is_alphanumeric)))
}

/// The last block up to the end of its data.
pub fn without<'b>(block: &'b Block, delimiter: u8, format: &Format) -> Result<&'b [u8], String> {
    let (mut fields, mut rows) = (Fields::new(&block.text, delimiter, block.line), Vec::new());
    while fields.start_record() {
        let line = fields.line;
        // The rows before it may have a fault of their own, which should be named first.
        let Ok(record) = fields.record() else { return Ok(&block.text) };
        rows.extend(record.iter().find(|field| !field.is_blank()).map(|first| (line, first.text(), fields.at)));
    }
    let kept =
        rows.len().checked_sub(format.footer).ok_or("--footer asks for more rows than the end of the file has")?;
    // One that comes again and again is a level.
    let is_alone = |first: &str| rows.iter().filter(|row| row.1 == first).count() == 1;
    let total = (kept.saturating_sub(REACH)..kept).find(|&index| is_total(&rows[index].1) && is_alone(&rows[index].1));
    if let Some(index) = total.filter(|_| !format.keep_totals) {
        let (line, first, footer) = (rows[index].0, shown(&rows[index].1), rows.len() - index);
        return Err(format!(
            "line {line} starts with {first}: --footer {footer} ends the data above it, and --keep-totals fits it"
        ));
    }
    Ok(if format.footer == 0 { &block.text } else { &block.text[..rows[..kept].last().map_or(0, |row| row.2)] })
}
