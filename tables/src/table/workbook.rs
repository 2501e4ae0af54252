//! Excel and OpenDocument workbooks. A sheet has titles, totals and typed text as a CSV file does, so it is read as one.

use std::fmt::Write;
use std::io::{Cursor, Read};
use std::sync::Arc;

use calamine::{Data, Range, Reader, SheetType, SheetVisible};

use super::csv::Text;
use super::origin::{Origin, Stored};
use super::{Dialect, Reading, tidy};
use crate::Context;
use crate::error::{Error, Result, shown, suggestion};

pub fn is_one(start: &[u8]) -> bool {
    start.starts_with(b"PK\x03\x04") || start.starts_with(b"\xd0\xcf\x11\xe0")
}

fn write_cell(text: &mut String, cell: &Data) -> std::fmt::Result {
    let mut number = |value: f64| {
        let written = super::number_label(value);
        // A fourth decimal shows that the point does not group thousands.
        let is_doubtful =
            written.split_once('.').is_some_and(|(_, decimals)| decimals.len() == 3 && !decimals.contains('e'));
        write!(text, "{written}{}", if is_doubtful { "0" } else { "" })
    };
    match cell {
        Data::Float(value) => number(*value),
        // A time of day or a duration is a number of days.
        Data::DateTime(time) if time.is_duration() || time.as_f64() < 1.0 => number(time.as_f64()),
        Data::DateTime(time) => {
            let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
            write!(text, "{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}.{milli:03}")
        }
        Data::Bool(truth) => text.write_str(if *truth { "True" } else { "False" }),
        // Without its line breaks, so that a line's number is its row's.
        Data::String(words) => write!(text, "\"{}\"", words.replace('"', "\"\"").replace(['\r', '\n'], " ")),
        other => write!(text, "{other}"),
    }
}

fn as_csv(sheet: &Range<Data>) -> Vec<u8> {
    let mut text = "\n".repeat(sheet.start().map_or(0, |start| start.0 as usize));
    for row in sheet.rows() {
        for (column, cell) in (1..).zip(row) {
            write_cell(&mut text, cell).expect("a string takes any text");
            text.push(if column == row.len() { '\n' } else { ',' });
        }
    }
    text.into()
}

/// The sheet that is asked for, or else the first visible one that has the most of the expected names.
pub fn open(stored: &Stored, (reading, earlier): (&Reading, &Dialect), expected: &[String]) -> Result<Text> {
    if reading.delimiter.is_some() || reading.encoding.is_some() {
        return Err(Error::Call("--delimiter and --encoding do not apply to a workbook".to_owned()));
    }
    let unreadable = |error: calamine::Error| {
        stored.error(format!("it is a zip archive, or a workbook that is damaged or has a password ({error})"))
    };
    let mut bytes = Vec::new();
    stored.from(0).read_to_end(&mut bytes).map_err(|error| stored.error(error))?;
    let mut book = calamine::open_workbook_auto_from_rs(Cursor::new(&bytes[..])).map_err(unreadable)?;
    let all = book.sheet_names();
    let is_wanted = |sheet: &&calamine::Sheet| match &reading.sheet {
        Some(name) => tidy(name.into()) == tidy(sheet.name.as_str().into()),
        None => sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible,
    };
    let names: Vec<String> = book.sheets_metadata().iter().filter(is_wanted).map(|sheet| sheet.name.clone()).collect();
    let mut best = None::<(usize, &String, Range<Data>)>;
    for name in &names {
        let sheet = book.worksheet_range(name).map_err(unreadable)?;
        let has = |wanted: &&String| {
            sheet
                .rows()
                .take(200)
                .flatten()
                .any(|cell| matches!(cell, Data::String(words) if tidy(words.trim().into()) == **wanted))
        };
        let score = usize::from(!sheet.is_empty()) + expected.iter().filter(has).count();
        if best.as_ref().is_none_or(|best| score > best.0) {
            best = Some((score, name, sheet));
        }
        if score > expected.len() {
            break;
        }
    }
    let Some((_, name, sheet)) = best else {
        let wanted = reading.sheet.as_deref().unwrap_or_default();
        return Err(Error::Call(format!(
            "{} has no sheet {}; {}",
            stored.name,
            shown(wanted),
            suggestion(wanted, all.iter())
        )));
    };
    let place: Arc<str> = format!("{}, sheet {}", stored.name, shown(name)).into();
    let origin = Origin::from(Stored::of_bytes(place, [b"\xef\xbb\xbf", &as_csv(&sheet)[..]].concat()));
    let reading = Reading { delimiter: Some(",".to_owned()), ..reading.clone() };
    let note = (names.len() > 1).then(|| format!("The rows are from the sheet {}; --sheet picks another", shown(name)));
    Ok(Text::open(origin.into(), (&reading, earlier), expected, &Context::default())?.of_sheet(note))
}
