//! Matrix Market files. Their entries come in any order, so one is held in memory whole.

use std::io::{BufRead, BufReader, Read};
use std::ops::Range;
use std::sync::Arc;

use super::origin::Reader;
use super::{Column, Wanted};
use crate::error::{Error, Result, shown};

const BANNER: &str = "%%MatrixMarket";
const LONGEST_LINE: u64 = 1 << 20;

/// Whether decoded text starts as one does.
pub fn is_one(start: &[u8]) -> bool {
    start.trim_ascii_start().get(..BANNER.len()).is_some_and(|word| word.eq_ignore_ascii_case(BANNER.as_bytes()))
}

pub struct Market {
    pub name: Arc<str>,
    pub rows: u64,
    /// Whether its last line has a line break.
    pub is_ended: bool,
    /// Each column's rows and values, in order and without zeros.
    pub columns: Vec<Vec<(u32, f64)>>,
}

struct Banner {
    is_array: bool,
    is_pattern: bool,
    is_integer: bool,
    /// If only one triangle is stored, what an entry is multiplied by in the other.
    mirror: Option<f64>,
}

impl Banner {
    fn parse(line: &str) -> Result<Self, String> {
        let line = line.to_ascii_lowercase();
        let [_, "matrix", format, field, symmetry] = line.split_whitespace().collect::<Vec<_>>()[..] else {
            return Err(format!("it must start like \"{BANNER} matrix coordinate real general\""));
        };
        let choose = |word: &str, known: &[&str]| {
            let refusal = || format!("it says {}, which must be one of {}", shown(word), known.join(", "));
            known.iter().position(|&known| known == word).ok_or_else(refusal)
        };
        let is_array = choose(format, &["coordinate", "array"])? == 1;
        let field = choose(
            field,
            &["real", "double", "integer", "unsigned-integer", "pattern"][..if is_array { 4 } else { 5 }],
        )?;
        let mirror = [None, Some(1.0), Some(-1.0), Some(1.0)]
            [choose(symmetry, &["general", "symmetric", "skew-symmetric", "hermitian"])?];
        Ok(Self { is_array, is_pattern: field == 4, is_integer: matches!(field, 2 | 3), mirror })
    }
}

/// Also as Fortran writes one: 1.5D+02, 1.5E 02, or 1.5-100 with no letter.
fn number(text: &str) -> Option<f64> {
    fast_float2::parse(text).ok().or_else(|| {
        let (mantissa, rest) = text.split_at(1 + text.get(1..)?.find(|c: char| !c.is_ascii_digit() && c != '.')?);
        let exponent = match rest.strip_prefix(['d', 'D', 'e', 'E', 'q', 'Q']) {
            Some(exponent) => exponent.strip_prefix(' ').unwrap_or(exponent),
            None => {
                Some(rest).filter(|rest| rest.len() == 4 && rest.starts_with(['+', '-']) && mantissa.contains('.'))?
            }
        };
        fast_float2::parse(format!("{mantissa}e{exponent}")).ok()
    })
}

/// The whole number at the front, and what follows it.
fn count(text: &str) -> Option<(u64, &str)> {
    let (word, rest) = text.split_once([' ', '\t']).unwrap_or((text, ""));
    Some((word.parse().ok()?, rest.trim_start()))
}

struct Lines {
    reader: BufReader<Reader>,
    number: u64,
    bytes: Vec<u8>,
    /// Whether the last line that was not a comment had a line break.
    is_ended: bool,
}

impl Lines {
    /// The next that is not blank, and after the banner not a comment.
    fn next(&mut self, comments: bool) -> Result<Option<&str>, String> {
        loop {
            self.bytes.clear();
            let line = self.reader.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut self.bytes);
            match line.map_err(|error| error.to_string())? as u64 {
                0 => return Ok(None),
                LONGEST_LINE => return Err(format!("the line after it is over {LONGEST_LINE} bytes long")),
                _ => self.number += 1,
            }
            if self.bytes.trim_ascii().first().is_some_and(|&first| first != b'%' || !comments) {
                self.is_ended = self.bytes.ends_with(b"\n");
                return str::from_utf8(self.bytes.trim_ascii()).map(Some).map_err(|_| "it is not text".to_owned());
            }
        }
    }
}

impl Market {
    /// From decoded text.
    pub fn read(name: Arc<str>, text: Reader) -> Result<Self> {
        let mut lines =
            Lines { reader: BufReader::with_capacity(1 << 16, text), number: 0, bytes: Vec::new(), is_ended: true };
        let mut market = Self { name, rows: 0, is_ended: true, columns: Vec::new() };
        market
            .fill(&mut lines)
            .map_err(|problem| Error::file(&market.name, format!("line {}: {problem}", lines.number)))?;
        market.is_ended = lines.is_ended;
        for column in &mut market.columns {
            column.sort_by_key(|entry| entry.0);
            column.dedup_by(|next, kept| (next.0 == kept.0).then(|| kept.1 += next.1).is_some());
        }
        Ok(market)
    }

    /// Sets the shape, and returns the number of lines that are to follow.
    fn size(&mut self, banner: &Banner, line: &str) -> Result<u64, String> {
        let counts: Option<Vec<u64>> = line.split_whitespace().map(|word| word.parse().ok()).collect();
        let (rows, columns, entries) = match (counts.as_deref(), banner.is_array) {
            (Some(&[rows, columns]), true) => (rows, columns, None),
            (Some(&[rows, columns, entries]), false) => (rows, columns, Some(entries)),
            (_, true) => return Err(format!("{} is not the numbers of rows and columns", shown(line))),
            (_, false) => return Err(format!("{} is not the numbers of rows, columns and entries", shown(line))),
        };
        let most = crate::MAX_COLUMNS as u64;
        if rows > u32::MAX.into() || !(1..=most).contains(&columns) {
            return Err(format!(
                "it is {rows} × {columns}, and can have up to {} rows and 1 to {most} columns",
                u32::MAX
            ));
        }
        if banner.mirror.is_some() && rows != columns {
            return Err(format!("it is {rows} × {columns}, and a symmetric matrix is square"));
        }
        (self.rows, self.columns) = (rows, vec![Vec::new(); columns as usize]);
        Ok(entries.unwrap_or(match banner.mirror {
            None => rows * columns,
            Some(1.0) => rows * (rows + 1) / 2,
            Some(_) => rows * (rows - 1) / 2,
        }))
    }

    fn fill(&mut self, lines: &mut Lines) -> Result<(), String> {
        let banner = Banner::parse(lines.next(false)?.unwrap_or_default())?;
        let entries = self.size(&banner, lines.next(true)?.ok_or("it is cut short before its size")?)?;
        let (rows, columns) = (self.rows, self.columns.len() as u64);
        let first_row = |column: u64| banner.mirror.map_or(1, |mirror| column + u64::from(mirror < 0.0));
        let mut places = (1..=columns).flat_map(|column| (first_row(column)..=rows).map(move |row| (row, column)));
        let mut is_lower = None;
        for found in 0..entries {
            let cut_short = || format!("it is cut short: it ends after {found} of its {entries} entries");
            let line = lines.next(true)?.ok_or_else(cut_short)?;
            let placed = match banner.is_array {
                true => places.next().map(|place| (place, line)),
                false => count(line).and_then(|(row, rest)| count(rest).map(|(column, rest)| ((row, column), rest))),
            };
            let ((row, column), text) =
                placed.ok_or_else(|| format!("{} does not start with a row and a column", shown(line)))?;
            if !(1..=rows).contains(&row) || !(1..=columns).contains(&column) {
                return Err(format!("row {row}, column {column} is outside {rows} × {columns}, counted from 1"));
            }
            let value = match text {
                "" if banner.is_pattern => 1.0,
                _ if banner.is_pattern => {
                    return Err(format!("it has the value {}, and a pattern has none", shown(text)));
                }
                _ => number(text).ok_or_else(|| format!("its value is {}, and must be one number", shown(text)))?,
            };
            if banner.is_integer && value.abs() >= 2f64.powi(53) {
                return Err(format!("the integer {text} is too large to be held exactly"));
            }
            self.push(row, column, value);
            match banner.mirror {
                Some(-1.0) if row == column && value != 0.0 => {
                    return Err("a skew-symmetric matrix has no diagonal".to_owned());
                }
                Some(_) if row != column && *is_lower.get_or_insert(row > column) != (row > column) => {
                    return Err(
                        "a symmetric matrix must be stored as one triangle, and this entry is in the other".to_owned()
                    );
                }
                Some(mirror) if row != column => self.push(column, row, mirror * value),
                _ => {}
            }
        }
        lines
            .next(true)?
            .map_or(Ok(()), |_| Err(format!("it goes on after the {entries} entries that its size calls for")))
    }

    /// Counted from 1.
    fn push(&mut self, row: u64, column: u64, value: f64) {
        self.columns[column as usize - 1].extend((value != 0.0).then_some((row as u32 - 1, value)));
    }

    pub fn entries(&self) -> u64 {
        self.columns.iter().map(|column| column.len() as u64).sum()
    }

    pub fn column(&self, column: usize, rows: Range<u64>, wanted: Wanted) -> Column {
        let entries = &self.columns[column];
        let from = |row: u64| entries.partition_point(|entry| u64::from(entry.0) < row);
        let entries =
            entries[from(rows.start)..from(rows.end)].iter().map(move |&(row, value)| (row - rows.start as u32, value));
        if wanted.as_sparse {
            return Column::Sparse(entries.collect());
        }
        let (mut values, mut entries) = (Column::new(wanted, rows.clone().count()), entries.peekable());
        for row in 0..rows.count() as u32 {
            values.push_number(entries.next_if(|entry| entry.0 == row).map_or(0.0, |entry| entry.1));
        }
        values
    }
}
