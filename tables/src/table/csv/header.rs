//! Finds the delimiter and the header, under any title rows.

use std::collections::HashSet;

use super::cell;
use super::fields::{Field, Fields, is_line_end};
use crate::table::Reading;

const DELIMITERS: [u8; 5] = *b",;\t| ";
/// How far down the header is looked for.
const MOST_LINES: usize = 200;

pub struct Header {
    pub delimiter: u8,
    pub names: Vec<String>,
    /// How many there are up to the last that is not empty. Every row must have that many fields.
    pub named: usize,
    pub line: u64,
    /// Whether the rows start with a name that the header has no heading for.
    pub has_row_names: bool,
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
    pub fn find(text: &[u8], (format, given): (&Reading, Option<u8>), expected: &[String]) -> Result<Self, String> {
        let exact: HashSet<&str> = expected.iter().map(String::as_str).collect();
        let loose: HashSet<String> = expected.iter().map(|name| name.to_lowercase()).collect();
        // By lines and not by records, since a title's quotes need not pair up.
        let ends = (0..text.len()).filter(|&at| is_line_end(text[at]) && !text[at..].starts_with(b"\r\n"));
        let starts = (1..).zip([0].into_iter().chain(ends.map(|end| end + 1)));
        let starts = starts.skip(format.skip.unwrap_or(0)).take(if format.skip.is_some() || format.no_header {
            1
        } else {
            MOST_LINES
        });
        let (mut best, mut problem) = (None::<(Score, Self)>, None);
        for (line, start) in starts {
            for delimiter in given.map_or(DELIMITERS.to_vec(), |given| vec![given]) {
                let (header, fits_rows) = match Self::at(text, (start, line), delimiter, format.no_header) {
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
                // Titles and cells have spaces in them too.
                let is_plausible = delimiter != b' '
                    || given.is_some()
                    || (fits_rows
                        && score.matches.1 == exact.len()
                        && best.as_ref().is_none_or(|best| score.matches > best.0.matches));
                if is_plausible && best.as_ref().is_none_or(|best| score > best.0) {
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
                Err("it is not CSV, TSV, Parquet, Feather, npy, a Stata file or a workbook".to_owned())
            }
            Some(header) => Ok(header),
            None => Err(problem.unwrap_or("it is empty".to_owned())),
        }
    }

    /// The line as a header, and whether the next row has as many fields.
    fn at(
        text: &[u8],
        (start, line): (usize, u64),
        delimiter: u8,
        is_data: bool,
    ) -> Result<Option<(Self, bool)>, String> {
        let mut fields = Fields::new(&text[start..], delimiter, line);
        if !fields.start_record() {
            return Ok(None);
        }
        let (before, record) = ((start + fields.at, fields.line), fields.record()?);
        let (line, (end, next_line)) = (before.1, if is_data { before } else { (start + fields.at, fields.line) });
        let name =
            |(number, field): (usize, &Field)| if is_data { format!("V{number}") } else { field.text().into_owned() };
        let mut names: Vec<String> = (1..).zip(&record).map(name).collect();
        let mut next = || fields.start_record().then(|| fields.record().ok()).flatten();
        let mut rows: Vec<Vec<Field>> = next().into_iter().collect();
        let is_longer = |row: &Vec<Field>| row.len() == record.len() + 1;
        let has_row_names = !is_data && rows.iter().any(is_longer) && {
            rows.extend(std::iter::from_fn(next).take(20));
            rows.iter().all(is_longer) && are_named(&rows, delimiter)
        };
        if has_row_names {
            names.insert(0, String::new());
        }
        let fits_rows = rows.first().is_some_and(|row| row.len() == names.len()) && names.len() > 1;
        let named = names.iter().rposition(|name| !name.is_empty()).map(|last| last + 1);
        Ok(named.map(|named| (Self { delimiter, names, named, line, has_row_names, end, next_line }, fits_rows)))
    }
}

/// Whether these rows start with names, to which R's write.table gives no heading.
/// A further field could also come from a delimiter at the end, or from a decimal comma.
fn are_named(rows: &[Vec<Field>], delimiter: u8) -> bool {
    let firsts: HashSet<_> = rows.iter().map(|row| row[0].text()).collect();
    let is_name = |(number, row): (usize, &Vec<Field>)| {
        row[0].quoted
            || delimiter != b','
            || cell::readings(&row[0].text()) == [None; 2]
            || (rows.len() > 3 && row[0].text() == number.to_string())
    };
    firsts.len() == rows.len() && rows.iter().any(|row| !row[row.len() - 1].is_blank()) && (1..).zip(rows).all(is_name)
}
