//! CSV and TSV as people save them. docs/files.md says what is accepted.

mod blocks;
mod cell;
mod fields;
mod footer;
mod header;
mod parse;
mod survey;
#[cfg(test)]
#[path = "../../../tests/properties/csv.rs"]
mod tests;

pub use cell::resembles_number;

use std::io::Read;
use std::sync::Arc;

use encoding_rs::Encoding;

use super::origin::Origin;
use super::{Kind, Table, Task, Tasks, Wanted, decode};
use crate::error::{Error, Result};
use blocks::Blocks;
use cell::{Mark, Spellings};
use header::Header;
use parse::Parser;
use survey::Survey;

/// What settles a text file that can be read in more than one way.
#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Reading CSV and TSV")]
pub struct Format {
    /// What separates the fields, or "tab" [default: found among , ; tab |]
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    delimiter: Option<u8>,
    /// The decimal mark; the other may then group thousands [default: found from the numbers]
    #[arg(long, value_name = ".|,", value_parser = decimal)]
    decimal: Option<Mark>,
    /// Lines above the header [default: found from the columns' names]
    #[arg(long, value_name = "LINES")]
    skip: Option<usize>,
    /// Rows to leave out at the end, such as totals
    #[arg(long, value_name = "ROWS", default_value_t = 0)]
    footer: usize,
    /// A row near the end that starts with Total or the like is data
    #[arg(long)]
    keep_totals: bool,
    /// A further spelling of a missing value; may be repeated
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    na: Vec<String>,
    /// Only empty cells and those given with --na are missing: NA is a level like any other
    #[arg(long)]
    no_default_na: bool,
    /// Such as %d/%m/%Y [default: only dates with the year first are read]
    #[arg(long, value_name = "FORMAT")]
    date_format: Option<String>,
    /// Such as shift_jis [default: UTF-8, UTF-16 or Windows-1252]
    #[arg(long, value_name = "NAME", value_parser = encoding)]
    encoding: Option<&'static Encoding>,
}

impl Format {
    /// For data that is not text.
    pub fn check_unused(&self) -> Result<()> {
        let problem = "--na, --footer and the other options for reading CSV and TSV do not apply to Parquet, npy or Matrix Market";
        if *self == Self::default() { Ok(()) } else { Err(Error::Call(problem.to_owned())) }
    }
}

fn delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" | b"\t" => Ok(b'\t'),
        &[byte] if byte == b' ' || (byte.is_ascii_punctuation() && !b"\".+-".contains(&byte)) => Ok(byte),
        _ => Err("expected tab, a space, or one sign that numbers do not use"),
    }
}

fn decimal(text: &str) -> Result<Mark, &'static str> {
    match text {
        "." => Ok(Mark::Point),
        "," => Ok(Mark::Comma),
        _ => Err("expected . or ,"),
    }
}

fn encoding(text: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(text.as_bytes())
        .ok_or("expected a name such as utf-8, windows-1251 or shift_jis")
}

pub struct Text {
    origin: Origin,
    format: Format,
    header: Arc<Header>,
    spellings: Arc<Spellings>,
    survey: Survey,
    about_rows: Option<u64>,
    block_bytes: usize,
}

impl Text {
    pub fn open(mut origin: Origin, format: &Format, expected: &[String]) -> Result<Self> {
        let fail = |problem: String| Error::file(origin.name(), problem);
        let head = decode::head(&origin, format.encoding).map_err(|error| fail(error.to_string()))?;
        let header = Arc::new(Header::find(&head.text, format, expected).map_err(fail)?);
        let spellings = Arc::new(Spellings {
            extra: format.na.clone(),
            usual: !format.no_default_na,
            date_format: format.date_format.clone(),
        });
        let survey = Survey::of(&head.text[header.end..], !head.is_all, &header, &spellings, None);
        let about_rows = head.about_length.map(|length| survey.about_rows(length));
        // The kind of a column that is empty at the top takes a pass to find.
        if header
            .names
            .iter()
            .enumerate()
            .any(|(column, name)| survey.kind(column).is_none() && expected.contains(name))
        {
            origin.keep()?;
        }
        Ok(Self { origin, format: format.clone(), header, spellings, survey, about_rows, block_bytes: 4 << 20 })
    }

    fn blocks(&self) -> Result<Blocks> {
        let open = |reader| {
            let mut text = decode::text(reader, self.format.encoding)?;
            std::io::copy(&mut text.by_ref().take(self.header.end as u64), &mut std::io::sink())?;
            Ok(text)
        };
        let text = open(self.origin.read()?).map_err(|error: std::io::Error| Error::file(self.name(), error))?;
        Ok(Blocks::new(text, self.header.delimiter, self.header.next_line, self.block_bytes))
    }
}

impl Table for Text {
    fn name(&self) -> &str {
        self.origin.name()
    }

    fn columns(&self) -> &[String] {
        &self.header.names
    }

    fn kind(&self, column: usize) -> Result<Kind> {
        if let Some(kind) = self.survey.kind(column) {
            return Ok(kind);
        }
        // It is empty at the top, so look further down.
        for block in self.can_replay().then(|| self.blocks()).transpose()?.into_iter().flatten() {
            let block = block.map_err(|problem| Error::file(self.name(), problem))?;
            if let Some(kind) = Survey::of(&block.text, false, &self.header, &self.spellings, Some(column)).kind(column)
            {
                return Ok(kind);
            }
        }
        Ok(Kind::Number)
    }

    fn about_rows(&self) -> Option<u64> {
        self.about_rows
    }

    fn tasks(&self, wanted: &[Wanted]) -> Result<Tasks> {
        let mark =
            |wanted: &Wanted| self.format.decimal.or_else(|| self.survey.mark(wanted.column, self.header.delimiter));
        let reads = wanted.iter().map(|wanted| (*wanted, mark(wanted))).collect();
        let (file, stored) = (self.origin.name().clone(), self.origin.whole().cloned());
        let parser = Arc::new(Parser::new(
            file.clone(),
            self.header.clone(),
            self.spellings.clone(),
            reads,
            self.format.clone(),
        ));
        Ok(Box::new(self.blocks()?.map(move |block| {
            let (block, parser) = (block.map_err(|problem| Error::file(&file, problem))?, parser.clone());
            stored.iter().filter(|_| block.is_last).try_for_each(|stored| stored.check_unchanged())?;
            Ok(Box::new(move || parser.parse(&block)) as Task)
        })))
    }

    fn can_replay(&self) -> bool {
        self.origin.whole().is_some()
    }

    fn keep(&mut self) -> Result<()> {
        self.origin.keep().map(drop)
    }

    fn has_words(&self, column: usize) -> bool {
        self.survey.has_words(column)
    }

    fn notes(&self, wanted: &[Wanted]) -> Vec<String> {
        let mut notes = Vec::new();
        if self.header.line > 1 && self.format.skip.is_none() {
            notes.push(format!("The header is on line {}, and what is above it was skipped", self.header.line));
        }
        for &Wanted { column, .. } in wanted.iter().filter(|_| self.format.decimal.is_none()) {
            if let Some(mark) = self
                .survey
                .mark(column, self.header.delimiter)
                .filter(|&mark| self.survey.groups_on_trust(column, mark))
            {
                let (name, decimal, groups) = (&self.header.names[column], mark.char(), mark.other().char());
                notes.push(format!("In {name}, 1{groups}234 is 1234, since other columns have decimals like 1{decimal}5; --decimal changes that"));
            }
        }
        notes
    }
}
