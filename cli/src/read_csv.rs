//! Reads numeric columns from a CSV or TSV file, dropping rows that lack a value.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use csv::{ByteRecord, ReaderBuilder, Terminator, Trim};

use crate::error::Error;

/// How R, pandas, SQL and spreadsheets write a missing value.
const MISSING: [&str; 7] = ["", "na", "n/a", "#n/a", "nan", "null", "<na>"];

/// A line added after the file. If it is not read as a record of its own, an open quote swallowed it.
const END: &str = "\u{0}end";

pub struct Table {
    /// The wanted columns, by rows.
    pub values: Vec<f64>,
    pub dropped: u64,
}

pub fn read(path: &Path, wanted: &[&str]) -> Result<Table, Error> {
    let from_stdin = path == Path::new("-");
    let file = if from_stdin { "standard input".to_owned() } else { path.display().to_string() };
    let table = if from_stdin {
        parse(io::stdin(), wanted)
    } else {
        File::open(path).map_err(|error| error.to_string()).and_then(|file| parse(file, wanted))
    };
    table.map_err(|problem| Error::File { file, problem })
}

fn parse(source: impl Read, wanted: &[&str]) -> Result<Table, String> {
    let mut source = BufReader::new(source);
    let start = source.fill_buf().map_err(|error| error.to_string())?;
    let delimiter = delimiter(start)?;
    // Ending records at the LF of a CRLF keeps the line count right, and trimming removes the CR.
    let terminator = if start.contains(&b'\n') { Terminator::Any(b'\n') } else { Terminator::CRLF };
    let ending = format!("\n{END}\n");
    let mut reader = ReaderBuilder::new()
        .delimiter(delimiter)
        .terminator(terminator)
        .has_headers(false)
        .flexible(true)
        .trim(Trim::All)
        .from_reader(source.chain(ending.as_bytes()));
    let mut record = ByteRecord::new();
    // The next record's line, or None at the end.
    let mut next = |record: &mut ByteRecord| -> Result<Option<u64>, String> {
        let more = reader.read_byte_record(record).map_err(|error| error.to_string())?;
        let last = record.iter().next_back().unwrap_or_default();
        // Counted back from the record's end, since its start includes any blank lines before it.
        let inside = record.as_slice().iter().filter(|&&byte| byte == b'\n').count() as u64;
        let line = reader.position().line().saturating_sub(inside + 1).max(reader.position().record());
        match last.strip_suffix(END.as_bytes()) {
            _ if !more => Ok(None),
            Some([]) if record.len() == 1 => Ok(None),
            Some(_) => {
                Err(format!("a quote near line {} is never closed", record.position().map_or(0, |start| start.line())))
            }
            None => Ok(Some(line)),
        }
    };

    next(&mut record)?.ok_or("the file is empty")?;
    let header: Vec<String> = record.iter().map(|name| String::from_utf8_lossy(name).into_owned()).collect();
    let positions = wanted.iter().map(|name| position(&header, name)).collect::<Result<Vec<_>, _>>()?;
    let mut table = Table { values: Vec::new(), dropped: 0 };
    let mut lacking = vec![0u64; wanted.len()];
    while let Some(line) = next(&mut record)? {
        if record.len() != header.len() {
            if record.iter().all(<[u8]>::is_empty) {
                continue;
            }
            return Err(format!("line {line} has {} fields, but the header has {}", record.len(), header.len()));
        }
        let start = table.values.len();
        for ((&position, name), lacking) in positions.iter().zip(wanted).zip(&mut lacking) {
            let value =
                number(&record[position]).map_err(|problem| format!("line {line}, column {name}: {problem}"))?;
            *lacking += u64::from(value.is_none());
            table.values.extend(value);
        }
        if table.values.len() - start < wanted.len() {
            table.values.truncate(start);
            table.dropped += 1;
        }
    }
    if table.values.is_empty() {
        let counts: Vec<String> = wanted
            .iter()
            .zip(lacking)
            .filter(|(_, count)| *count > 0)
            .map(|(name, count)| format!("{name} in {count}"))
            .collect();
        return Err(match table.dropped {
            0 => "there are no rows below the header".to_owned(),
            rows => format!("no rows are left: each of the {rows} lacks a value ({})", counts.join(", ")),
        });
    }
    Ok(table)
}

/// Tabs if the header has any, else commas.
fn delimiter(start: &[u8]) -> Result<u8, String> {
    let other_format = [
        (&b"\xff\xfe"[..], "UTF-16"),
        (b"\xfe\xff", "UTF-16"),
        (b"\x1f\x8b", "gzip"),
        (b"PAR1", "Parquet"),
        (b"PK\x03\x04", "a workbook or zip"),
    ];
    if let Some((_, format)) = other_format.iter().find(|(magic, _)| start.starts_with(magic)) {
        return Err(format!("this is {format}: save it as plain CSV in UTF-8"));
    }
    let header = start.split(|byte| matches!(byte, b'\n' | b'\r')).find(|line| !line.is_empty()).unwrap_or_default();
    let count = |wanted: u8| header.iter().filter(|&&byte| byte == wanted).count();
    if count(b';') > count(b',').max(count(b'\t')) {
        return Err("the header is separated by semicolons: save it with commas or tabs, and decimal points".to_owned());
    }
    Ok(if count(b'\t') > count(b',') { b'\t' } else { b',' })
}

fn position(header: &[String], name: &str) -> Result<usize, String> {
    let mut matches = header.iter().enumerate().filter(|(_, column)| *column == name);
    match (matches.next(), matches.next()) {
        (Some((position, _)), None) => Ok(position),
        (Some((first, _)), Some((second, _))) => {
            Err(format!("columns {} and {} are both named {name}", first + 1, second + 1))
        }
        (None, _) => {
            let distance = |column: &&String| strsim::damerau_levenshtein(&column.to_lowercase(), &name.to_lowercase());
            let hint = match header
                .iter()
                .min_by_key(distance)
                .filter(|nearest| distance(nearest) <= name.len().div_ceil(3))
            {
                Some(nearest) => format!("did you mean {nearest}?"),
                None => format!("the first line is taken as the header, and starts: {:.200}", header.join(", ")),
            };
            Err(format!("no column is named {name}; {hint}"))
        }
    }
}

/// None for a missing value.
fn number(cell: &[u8]) -> Result<Option<f64>, String> {
    let text = String::from_utf8_lossy(cell);
    match text.parse::<f64>() {
        Ok(value) if value.is_finite() => Ok(Some(value)),
        _ if MISSING.iter().any(|missing| text.eq_ignore_ascii_case(missing)) => Ok(None),
        Ok(_) => Err(format!("{text:.60} is not a finite number")),
        Err(_) => Err(format!("\"{text:.60}\" is not a number")),
    }
}
