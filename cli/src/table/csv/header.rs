//! Finds the delimiter and the header, under any title rows.

use std::collections::HashSet;

use super::Format;
use super::fields::{Fields, is_line_end};

const DELIMITERS: [u8; 4] = *b",;\t|";
/// How far down the header is looked for.
const MOST_LINES: usize = 200;

pub struct Header {
    pub delimiter: u8,
    pub names: Vec<String>,
    /// How many there are up to the last that is not empty. Every row must have that many fields.
    pub named: usize,
    pub line: u64,
    /// Where the rows start: the byte and the line.
    pub end: usize,
    pub next_line: u64,
}

/// What makes a line more likely to be the header, most telling first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Score {
    /// Names that the formula uses: in any case, and exactly.
    matches: (usize, usize),
    /// Whether the next row is as wide.
    fits_rows: bool,
    names: usize,
}

impl Header {
    pub fn find(text: &[u8], format: &Format, expected: &[String]) -> Result<Self, String> {
        let exact: HashSet<&str> = expected.iter().map(String::as_str).collect();
        let loose: HashSet<String> = expected.iter().map(|name| name.to_lowercase()).collect();
        // By lines and not by records, since a title's quotes need not pair up.
        let ends = (0..text.len()).filter(|&at| is_line_end(text[at]) && !text[at..].starts_with(b"\r\n"));
        let starts = (1..).zip([0].into_iter().chain(ends.map(|end| end + 1)));
        let starts = starts.skip(format.skip.unwrap_or(0)).take(if format.skip.is_some() { 1 } else { MOST_LINES });
        let (mut best, mut problem) = (None::<(Score, Self)>, None);
        for (line, start) in starts {
            for delimiter in format.delimiter.map_or(DELIMITERS.to_vec(), |given| vec![given]) {
                let (header, fits_rows) = match Self::at(text, start, line, delimiter) {
                    Ok(Some(found)) => found,
                    Ok(None) => continue,
                    Err(error) => {
                        problem.get_or_insert(error);
                        continue;
                    }
                };
                let named: HashSet<&str> =
                    header.names.iter().map(String::as_str).filter(|name| !name.is_empty()).collect();
                let loosely = named.iter().filter(|name| loose.contains(&name.to_lowercase())).count();
                let names = header.names.iter().filter(|name| name.chars().any(char::is_alphabetic)).count();
                let score = Score { matches: (loosely, named.intersection(&exact).count()), fits_rows, names };
                if best.as_ref().is_none_or(|best| score > best.0) {
                    best = Some((score, header));
                }
            }
            // Nothing further down could be better, and a wide file's lines are long.
            if best
                .as_ref()
                .is_some_and(|(score, _)| score.matches.1 == exact.len() && score.fits_rows && score.names > 1)
            {
                break;
            }
        }
        match best.map(|best| best.1) {
            Some(header) if header.names.iter().any(|name| name.contains('\0')) => {
                Err("it is not CSV, TSV, Parquet or npy".to_owned())
            }
            Some(header) => Ok(header),
            None => Err(problem.unwrap_or("it is empty".to_owned())),
        }
    }

    /// The line as a header, and whether the next row has as many fields.
    fn at(text: &[u8], start: usize, line: u64, delimiter: u8) -> Result<Option<(Self, bool)>, String> {
        let mut fields = Fields::new(&text[start..], delimiter, line);
        if !fields.start_record() {
            return Ok(None);
        }
        let (line, record) = (fields.line, fields.record()?);
        let mut names: Vec<String> = record.iter().map(|field| field.text().into_owned()).collect();
        let (end, next_line) = (start + fields.at, fields.line);
        let row = fields.start_record().then(|| fields.record().ok()).flatten().unwrap_or_default();
        // R's write.table gives its quoted row names no heading.
        if row.len() == record.len() + 1
            && row[0].quoted
            && !row[record.len()].is_blank()
            && record.iter().all(|field| field.quoted)
        {
            names.insert(0, String::new());
        }
        let fits_rows = row.len() == names.len() && names.len() > 1;
        let named = names.iter().rposition(|name| !name.is_empty()).map(|last| last + 1);
        Ok(named.map(|named| (Self { delimiter, names, named, line, end, next_line }, fits_rows)))
    }
}
