//! What a sample of the rows says of each column: its kind and its decimal mark.

use std::borrow::Cow;
use std::collections::HashSet;

use super::cell::{self, Mark, Spellings};
use super::fields::Fields;
use super::header::Header;
use crate::table::Kind;

/// The most cells that are looked at, unless they are fewer than a hundred rows.
const CELLS: usize = 40_000;
const KINDS: [Kind; 4] = [Kind::Number, Kind::Date, Kind::Boolean, Kind::Text];

#[derive(Clone, Default)]
struct Evidence {
    /// For each of `KINDS`: the cells, and the distinct ones.
    cells: [usize; 4],
    distinct: [usize; 4],
    /// For each of `Mark::BOTH`: cells that are numbers only with it, and cells like 1.234 that hold it and could be either.
    certain: [usize; 2],
    doubtful: [usize; 2],
    /// Numbers with no mark, such as those under a thousand would be.
    unmarked: usize,
}

pub struct Survey {
    columns: Vec<Evidence>,
    rows: usize,
    bytes: usize,
}

impl Survey {
    /// `is_cut` if the last record may not be whole. With `only`, every row of that one column is looked at.
    pub fn of(text: &[u8], is_cut: bool, header: &Header, spellings: &Spellings, only: Option<usize>) -> Self {
        let width = header.names.len();
        let (mut columns, mut seen) = (vec![Evidence::default(); width], HashSet::<(usize, Cow<str>)>::new());
        let (mut fields, mut rows) = (Fields::new(text, header.delimiter, 0), 0);
        while (only.is_some() || rows < (CELLS / width).max(100)) && fields.start_record() {
            // The parser reports what is wrong, with its line.
            let Some(record) = fields.record().ok().filter(|_| !is_cut || fields.at < text.len()) else { break };
            rows += 1;
            for (column, field) in
                record.iter().enumerate().take(width).filter(|(column, _)| only.is_none_or(|only| only == *column))
            {
                let text = field.text();
                if !spellings.is_missing(&text, true) {
                    let kind = columns[column].note(&text, spellings);
                    columns[column].distinct[kind] += usize::from(seen.insert((column, text)));
                }
            }
        }
        Self { columns, rows, bytes: fields.at }
    }

    pub fn about_rows(&self, length: u64) -> u64 {
        (length as f64 * self.rows as f64 / self.bytes.max(1) as f64) as u64
    }

    /// None if every cell was missing. A few words among numbers, or one word many times, do not make text.
    pub fn kind(&self, column: usize) -> Option<Kind> {
        let Evidence { cells, distinct, .. } = &self.columns[column];
        let (all, all_distinct) = (cells.iter().sum::<usize>(), distinct.iter().sum::<usize>());
        let prevails = |index: usize| 2 * cells[index] > all || 2 * distinct[index] >= all_distinct;
        let found = (0..2).find(|&index| prevails(index)).map(|index| KINDS[index]);
        (all > 0).then(|| found.unwrap_or(if cells[2] == all { Kind::Boolean } else { Kind::Text }))
    }

    /// By the column's own numbers, else by the other columns', else by the delimiter. None leaves it to each cell.
    pub fn mark(&self, column: usize, delimiter: u8) -> Option<Mark> {
        let own = &self.columns[column];
        let numeric = || (0..self.columns.len()).filter(|&other| self.kind(other) == Some(Kind::Number));
        let others = [0, 1].map(|index| numeric().map(|other| self.columns[other].certain[index]).sum::<usize>());
        match (own.certain, others) {
            ([points, commas], _) if points + commas > 0 => {
                Some(if points >= commas { Mark::Point } else { Mark::Comma })
            }
            // Between semicolons, another column's points are as likely to be in dates or item numbers.
            (_, [(1..), 0]) if delimiter != b';' => Some(Mark::Point),
            (_, [0, (1..)]) if delimiter != b',' || own.doubtful[0] == 0 => Some(Mark::Comma),
            _ if own.doubtful[1] > 0 || delimiter == b';' => None,
            _ if delimiter == b',' || (own.doubtful[0] > 0 && own.unmarked == 0) => Some(Mark::Point),
            _ => None,
        }
    }

    /// Whether that mark makes thousands of cells such as 1.234, with nothing in their own column to say so.
    pub fn groups_on_trust(&self, column: usize, mark: Mark) -> bool {
        let own = &self.columns[column];
        own.certain == [0; 2] && own.doubtful[usize::from(mark == Mark::Point)] > 0
    }

    pub fn has_words(&self, column: usize) -> bool {
        self.columns[column].cells[3] > 0
    }
}

impl Evidence {
    /// Counts a cell, and gives its kind's position in `KINDS`.
    fn note(&mut self, text: &str, spellings: &Spellings) -> usize {
        let readings = cell::readings(text);
        match readings {
            [Some(a), Some(b)] if a == b => self.unmarked += 1,
            [Some(_), Some(_)] => self.doubtful[usize::from(text.contains(','))] += 1,
            [None, None] => {}
            [point, _] => self.certain[usize::from(point.is_none())] += 1,
        }
        let kind = match readings {
            _ if spellings.date(text).is_some() => 1,
            [None, None] if cell::boolean(text).is_some() => 2,
            [None, None] => 3,
            _ => 0,
        };
        self.cells[kind] += 1;
        kind
    }
}
