//! The options for reading text, and what a saved model keeps of them.

use std::collections::BTreeMap;

use encoding_rs::Encoding;
use serde::{Deserialize, Serialize};

use super::csv::{Mark, Style};
use crate::error::{Error, Result};

/// What settles a CSV file or a workbook that can be read in more than one way. By default all is found from its contents.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Reading {
    /// What separates the fields: one character, or `tab`.
    pub delimiter: Option<String>,
    /// The decimal mark, `.` or `,`. The other may then group thousands.
    pub decimal: Option<String>,
    /// The lines above the header.
    pub skip: Option<usize>,
    /// The rows to leave out at the end, such as totals.
    pub footer: usize,
    /// Whether a row near the end that looks like a total is data.
    pub keep_totals: bool,
    /// Further spellings of a missing value.
    pub na: Vec<String>,
    /// Whether only empty cells and those in `na` are missing.
    pub no_default_na: bool,
    /// Such as `%d/%m/%Y`.
    pub date_format: Option<String>,
    /// Such as `shift_jis`.
    pub encoding: Option<String>,
    /// Whether the first line is data. The columns are then `V1`, `V2`, ….
    pub no_header: bool,
    /// The name of a workbook's sheet.
    pub sheet: Option<String>,
}

fn parsed<T>(
    given: &Option<String>,
    (option, expected): (&str, &str),
    parse: fn(&str) -> Option<T>,
) -> Result<Option<T>> {
    let refusal = |text: &str| Error::Call(format!("--{option} is {text:?}, and must be {expected}"));
    given.as_deref().map(|text| parse(text).ok_or_else(|| refusal(text))).transpose()
}

impl Reading {
    pub(super) fn delimiter_byte(&self) -> Result<Option<u8>> {
        parsed(&self.delimiter, ("delimiter", "tab, a space, or one sign that numbers do not use"), |text| {
            match text.as_bytes() {
                b"tab" | b"\\t" | b"\t" => Some(b'\t'),
                &[byte] => (byte == b' ' || (byte.is_ascii_punctuation() && !b"\".+-".contains(&byte))).then_some(byte),
                _ => None,
            }
        })
    }

    pub(super) fn mark(&self) -> Result<Option<Mark>> {
        parsed(&self.decimal, ("decimal", ". or ,"), |text| {
            Mark::BOTH.into_iter().find(|mark| text == mark.char().to_string())
        })
    }

    pub(super) fn decoder(&self) -> Result<Option<&'static Encoding>> {
        parsed(&self.encoding, ("encoding", "a name such as utf-8, windows-1251 or shift_jis"), |text| {
            Encoding::for_label_no_replacement(text.as_bytes())
        })
    }

    pub(super) fn check(&self) -> Result<()> {
        self.delimiter_byte().and(self.mark()).and(self.decoder()).map(drop)
    }

    /// For data that is not text.
    pub fn check_unused(&self) -> Result<()> {
        let problem =
            "--na, --footer and the other options for reading CSV and workbooks do not apply to other formats";
        if *self == Self::default() { Ok(()) } else { Err(Error::Call(problem.to_owned())) }
    }

    /// With what the cells of an earlier file meant, where these say nothing.
    pub(super) fn or(&self, earlier: &Self) -> Self {
        Self {
            na: [&self.na[..], &earlier.na].concat(),
            no_default_na: self.no_default_na || earlier.no_default_na,
            date_format: self.date_format.clone().or(earlier.date_format.clone()),
            encoding: self.encoding.clone().or(earlier.encoding.clone()),
            ..self.clone()
        }
    }
}

/// How the file of a fit was read, so that the same cells mean the same in a prediction.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Dialect {
    pub(super) options: Reading,
    pub(super) columns: BTreeMap<String, Style>,
}

impl Dialect {
    /// Numbers that stand for a missing value.
    pub fn sentinels(&self) -> Vec<f64> {
        super::csv::sentinels(&self.options.na)
    }
}
