//! What a sample of the rows says of each column: its kind, its decimal mark, its unit and the order of its dates.

use std::borrow::Cow;
use std::collections::HashSet;

use super::cell::{self, Mark, Spellings};
use super::fields::Fields;
use super::header::Header;
use crate::table::Kind;
use crate::table::date::{Date, Order};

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
    /// The first that a number has.
    unit: Option<&'static str>,
    /// Whether a whole number starts with a zero, and whether a date has a time of day.
    zero_led: bool,
    times: bool,
    /// Dates that are not in the standard form: all of them, and for each of `Order::ALL` those that it can read.
    loose: usize,
    ordered: [usize; 3],
    /// Whether any of them depends on the order.
    order_matters: bool,
}

/// A column's decimal mark, and what that rests on.
#[derive(Clone, Copy, PartialEq)]
pub enum Marking {
    /// The user's word or the column's own numbers.
    Known(Mark),
    /// Other columns, or the file of the fit.
    Borrowed(Mark),
    /// Only on the delimiter or the like. A point is a decimal point, and 1,234 is ambiguous.
    Presumed,
    /// Each cell must settle it.
    Unknown,
}

impl Marking {
    pub fn mark(self) -> Option<Mark> {
        match self {
            Self::Known(mark) | Self::Borrowed(mark) => Some(mark),
            Self::Presumed => Some(Mark::Point),
            Self::Unknown => None,
        }
    }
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

    /// By the column's own numbers, else by the other columns' and the `earlier` file's, else by the delimiter.
    pub fn marking(&self, column: usize, delimiter: u8, earlier: Option<Mark>) -> Marking {
        let own = &self.columns[column];
        let numeric = || (0..self.columns.len()).filter(|&other| self.kind(other) == Some(Kind::Number));
        let others = [0, 1].map(|index| numeric().map(|other| self.columns[other].certain[index]).sum::<usize>());
        let found = match (own.certain, others) {
            ([points, commas], _) if points + commas > 0 => {
                return Marking::Known(if points >= commas { Mark::Point } else { Mark::Comma });
            }
            // Between semicolons, another column's points are as likely to be in dates or item numbers.
            (_, [(1..), 0]) if delimiter != b';' => Marking::Borrowed(Mark::Point),
            (_, [0, (1..)]) if delimiter != b',' || own.doubtful[0] == 0 => Marking::Borrowed(Mark::Comma),
            _ if own.doubtful[1] > 0 || delimiter == b';' => Marking::Unknown,
            _ if delimiter == b',' || (own.doubtful[0] > 0 && own.unmarked == 0) => Marking::Presumed,
            _ => Marking::Unknown,
        };
        match (found, earlier) {
            (Marking::Borrowed(mark), Some(earlier)) if mark != earlier => Marking::Unknown,
            (_, earlier) => earlier.map_or(found, Marking::Borrowed),
        }
    }

    pub fn has_words(&self, column: usize) -> bool {
        let own = &self.columns[column];
        (own.cells[3] > 0 && self.kind(column) == Some(Kind::Number)) || own.unit.is_some() || own.loose > 0
    }

    pub fn unit(&self, column: usize) -> Option<&'static str> {
        self.columns[column].unit
    }

    pub fn is_zero_led(&self, column: usize) -> bool {
        self.columns[column].zero_led
    }

    pub fn has_times(&self, column: usize) -> bool {
        self.columns[column].times
    }

    /// The orders that read the most of the column's dates, unless that makes no difference to any.
    pub fn orders(&self, column: usize) -> Option<Vec<Order>> {
        let own = &self.columns[column];
        let reads_most = |order: &Order| Some(&own.ordered[*order as usize]) == own.ordered.iter().max();
        own.order_matters.then(|| Order::ALL.into_iter().filter(reads_most).collect())
    }
}

impl Evidence {
    /// Counts a cell, and gives its kind's position in `KINDS`.
    fn note(&mut self, text: &str, spellings: &Spellings) -> usize {
        let mut readings = cell::readings(text);
        if let Some((bare, unit)) = if readings == [None; 2] { cell::amount(text) } else { None } {
            (readings, self.unit) = (cell::readings(&bare), self.unit.or(Some(unit)));
            readings[1] = readings[1].filter(|_| !cell::settles_point(&bare, unit));
        }
        match readings {
            [Some(a), Some(b)] if a == b => self.unmarked += 1,
            [Some(_), Some(_)] => self.doubtful[usize::from(text.contains(','))] += 1,
            [None, None] => {}
            [point, _] => self.certain[usize::from(point.is_none())] += 1,
        }
        self.zero_led |= matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..]);
        let date = spellings
            .date(text)
            .or_else(|| self.note_loose(text, readings == [None; 2] && spellings.date_format.is_none()));
        self.times |= date.is_some_and(Date::has_time);
        let kind = match readings {
            _ if date.is_some() => 1,
            [None, None] if cell::boolean(text).is_some() => 2,
            [None, None] => 3,
            _ => 0,
        };
        self.cells[kind] += 1;
        kind
    }

    fn note_loose(&mut self, text: &str, may_be: bool) -> Option<Date> {
        let dates = (may_be && text.len() < 50).then(|| Order::ALL.map(|order| Date::in_order(text, order)))?;
        let first = dates.into_iter().flatten().next()?;
        self.loose += 1;
        self.ordered.iter_mut().zip(dates).for_each(|(count, date)| *count += usize::from(date.is_some()));
        self.order_matters |= dates != [Some(first); 3];
        Some(first)
    }
}
