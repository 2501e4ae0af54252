//! Some consecutive rows of the wanted columns.

use std::borrow::Cow;
use std::sync::Arc;

use foldhash::HashMap;
use unicode_normalization::UnicodeNormalization;

use super::{Date, Wanted};
use crate::error::Error;

/// A column of names, each stored once.
#[derive(Clone, Debug, Default)]
pub struct Labels {
    /// Positions in `names`, or `MISSING`. Among keys, also `WHOLE` plus a small whole number.
    pub codes: Vec<u32>,
    pub names: Vec<String>,
    /// Whether they only tell rows apart. A million numbered clusters then need no names.
    are_keys: bool,
    /// The code of each cell's bytes so far.
    seen: HashMap<Box<[u8]>, u32>,
}

impl Labels {
    pub const MISSING: u32 = u32::MAX;
    pub const WHOLE: u32 = 1 << 31;
    /// Such a number is less than this.
    pub const MOST_WHOLE: u32 = 1_000_000_000;

    /// The number that a text is, if it is small and written in the one usual way.
    pub fn whole(text: &[u8]) -> Option<u32> {
        let is_usual = matches!(text, [b'0'] | [b'1'..=b'9', ..]) && text.len() <= 9;
        is_usual.then(|| text.iter().try_fold(0, |value, &byte| Some(10 * value + char::from(byte).to_digit(10)?)))?
    }

    /// False and True, for the values 0 and 1.
    pub fn of_truths(values: &[f64]) -> Self {
        let codes = values.iter().map(|&value| if value.is_nan() { Self::MISSING } else { value as u32 }).collect();
        Self { codes, names: vec!["False".to_owned(), "True".to_owned()], ..Self::default() }
    }

    /// Unless it is missing or a whole key.
    pub fn name(&self, row: usize) -> Option<&str> {
        self.names.get(self.codes[row] as usize).map(String::as_str)
    }

    /// Adds a row and returns true, if these are keys and it is such a number.
    pub fn push_whole(&mut self, whole: impl FnOnce() -> Option<u32>) -> bool {
        let code = if self.are_keys { whole().filter(|&whole| whole < Self::MOST_WHOLE) } else { None };
        self.codes.extend(code.map(|whole| Self::WHOLE + whole));
        code.is_some()
    }

    /// Adds a row. `name` is asked only for bytes that are new, and gives None for a missing value.
    /// Different bytes may be given the same name.
    pub fn push(&mut self, bytes: &[u8], name: impl FnOnce() -> Option<String>) {
        let code = self.seen.get(bytes).copied().unwrap_or_else(|| {
            let code = name().map_or(Self::MISSING, |name| {
                self.names.push(name);
                self.names.len() as u32 - 1
            });
            self.seen.insert(bytes.into(), code);
            code
        });
        self.codes.push(code);
    }
}

/// Text that looks the same is the same: accents are composed, and a no-break space is a space.
pub fn tidy(text: Cow<'_, str>) -> Cow<'_, str> {
    if text.is_ascii() {
        text
    } else {
        text.nfc().map(|c| if c == '\u{a0}' { ' ' } else { c }).collect::<String>().into()
    }
}

/// The level that a number stands for, the same however it was written or stored.
pub fn number_label(value: f64) -> String {
    if value == 0.0 || (1e-5..1e21).contains(&value.abs()) { format!("{}", value + 0.0) } else { format!("{value:e}") }
}

#[derive(Clone, Debug)]
pub enum Column {
    /// NaN where the value is missing.
    Numbers(Vec<f64>),
    Labels(Labels),
    /// The rows whose number is not zero, in order. It is made whole, and never pushed to.
    Sparse(Vec<(u32, f64)>),
}

impl Column {
    pub fn new(wanted: Wanted, rows: usize) -> Self {
        if wanted.as_labels {
            Self::Labels(Labels { are_keys: wanted.as_keys, ..Labels::default() })
        } else {
            Self::Numbers(Vec::with_capacity(rows))
        }
    }

    pub fn numbers(&self) -> &[f64] {
        if let Self::Numbers(values) = self { values } else { unreachable!("it was wanted as numbers") }
    }

    pub fn labels(&self) -> &Labels {
        if let Self::Labels(labels) = self { labels } else { unreachable!("it was wanted as labels") }
    }

    pub fn numbers_mut(&mut self) -> &mut Vec<f64> {
        if let Self::Numbers(values) = self { values } else { unreachable!("it holds numbers") }
    }

    pub fn push_missing(&mut self) {
        match self {
            Self::Labels(labels) => labels.codes.push(Labels::MISSING),
            numbers => numbers.numbers_mut().push(f64::NAN),
        }
    }

    /// Adds a number, or the level that it stands for.
    pub fn push_number(&mut self, value: f64) {
        match self {
            Self::Labels(labels) => {
                labels.push(&value.to_le_bytes(), || (!value.is_nan()).then(|| number_label(value)))
            }
            numbers => numbers.numbers_mut().push(value),
        }
    }

    /// Adds a whole number, whose level keeps every digit.
    pub fn push_integer(&mut self, value: i128) {
        match self {
            Self::Labels(labels) => {
                if !labels.push_whole(|| value.try_into().ok()) {
                    labels.push(&value.to_le_bytes(), || Some(value.to_string()));
                }
            }
            numbers => numbers.numbers_mut().push(value as f64),
        }
    }

    /// Adds a number that was stored as f32, whose level has the digits that an f32 has.
    pub fn push_single(&mut self, value: f32) {
        match self {
            Self::Labels(labels) => labels.push(&value.to_le_bytes(), || {
                value.to_string().parse().ok().filter(|_| !value.is_nan()).map(number_label)
            }),
            numbers => numbers.numbers_mut().push(value.into()),
        }
    }

    /// Adds a count since 1970, as days since `origin` or as a date's level.
    pub fn push_ticks(&mut self, ticks: i64, per_day: i64, origin: i64) {
        match self {
            Self::Labels(labels) => labels.push(&ticks.to_le_bytes(), || {
                Some(Date::of_ticks(ticks, per_day).map_or(ticks.to_string(), Date::label))
            }),
            numbers => {
                let since = i128::from(ticks) - i128::from(origin) * i128::from(per_day);
                numbers
                    .numbers_mut()
                    .push(i64::try_from(since).map_or_else(|_| since as f64, |since| since as f64) / per_day as f64)
            }
        }
    }

    /// Adds a level. As a number it is not finite.
    pub fn push_text(&mut self, bytes: &[u8]) {
        let Self::Labels(labels) = self else { return self.push_number(f64::INFINITY) };
        // Bytes that are not text, such as a UUID's, must stay distinct.
        let hexadecimal = |_| bytes.iter().map(|byte| format!("{byte:02x}")).collect();
        labels.push(bytes, || {
            Some(str::from_utf8(bytes).map_or_else(hexadecimal, |text| tidy(text.into()).into_owned()))
        });
    }

    pub fn push_boolean(&mut self, value: bool) {
        match self {
            Self::Labels(labels) => {
                labels.push(&[value.into()], || Some(if value { "True" } else { "False" }.to_owned()))
            }
            numbers => numbers.numbers_mut().push(value.into()),
        }
    }
}

/// Where each row of a batch is in its file.
#[derive(Debug)]
pub enum Places {
    Lines(Vec<u64>),
    /// Counted from 1 in a file, and from 0 in a frame.
    Rows {
        first: u64,
        count: usize,
    },
}

#[derive(Debug)]
pub struct Batch {
    pub file: Arc<str>,
    pub places: Places,
    /// In the order that they were wanted in.
    pub columns: Vec<Column>,
    /// Rows with no cell at all, which are not counted as dropped.
    pub blank: usize,
}

impl Batch {
    pub fn rows(&self) -> usize {
        match &self.places {
            Places::Lines(lines) => lines.len(),
            Places::Rows { count, .. } => *count,
        }
    }

    pub fn place(&self, row: usize) -> String {
        match &self.places {
            Places::Lines(lines) => format!("line {}", lines[row]),
            Places::Rows { first, .. } => format!("row {}", first + row as u64),
        }
    }

    pub fn error(&self, row: usize, problem: impl std::fmt::Display) -> Error {
        Error::file(&self.file, format!("{}: {problem}", self.place(row)))
    }
}
