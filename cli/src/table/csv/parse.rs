//! Turns one block of text into a batch.

use std::sync::Arc;

use super::blocks::Block;
use super::cell::{self, Mark, Spellings};
use super::fields::{Field, Fields};
use super::header::Header;
use super::{Format, footer};
use crate::error::{Error, Result, shown};
use crate::table::date::Date;
use crate::table::{Batch, Column, Kind, Labels, Places, Wanted, number_label};

#[derive(Clone, Default)]
struct FieldUse {
    /// Its positions in the parser's `reads`.
    positions: Vec<usize>,
    /// Whether it is read only as numbers, and whether they are known to have decimal points.
    is_plain: bool,
    points: bool,
}

pub struct Parser {
    file: Arc<str>,
    header: Arc<Header>,
    spellings: Arc<Spellings>,
    /// Each with its decimal mark, if that is known.
    reads: Vec<(Wanted, Option<Mark>)>,
    by_field: Vec<FieldUse>,
    sentinels: Vec<f64>,
    format: Format,
}

impl Parser {
    pub fn new(
        file: Arc<str>,
        header: Arc<Header>,
        spellings: Arc<Spellings>,
        reads: Vec<(Wanted, Option<Mark>)>,
        format: Format,
    ) -> Self {
        let mut by_field = vec![FieldUse::default(); header.names.len()];
        let sentinels = spellings.sentinels();
        for (position, (wanted, mark)) in reads.iter().enumerate() {
            let FieldUse { positions, is_plain, points } = &mut by_field[wanted.column];
            *is_plain = positions.is_empty()
                && sentinels.is_empty()
                && (wanted.kind, wanted.as_labels) == (Kind::Number, false);
            *points = *mark == Some(Mark::Point);
            positions.push(position);
        }
        Self { file, header, spellings, reads, by_field, sentinels, format }
    }

    pub fn parse(&self, block: &Block) -> Result<Batch> {
        self.rows(block).map_err(|problem| Error::file(&self.file, problem))
    }

    fn rows(&self, block: &Block) -> Result<Batch, String> {
        let text =
            if block.is_last { footer::without(block, self.header.delimiter, &self.format)? } else { &block.text };
        let about_rows = memchr::memchr_iter(b'\n', text).count() + 1;
        let mut columns: Vec<Column> = self
            .reads
            .iter()
            .map(|(wanted, _)| Column::new(*wanted, about_rows.min(text.len() / self.by_field.len())))
            .collect();
        let (mut fields, mut lines, mut blank) = (Fields::new(text, self.header.delimiter, block.line), Vec::new(), 0);
        // With one column, an empty line is how a missing value is written.
        let (unused, has_one) = (FieldUse::default(), self.by_field.len() == 1);
        while if has_one { fields.at < text.len() } else { fields.start_record() } {
            let (line, start) = (fields.line, fields.clone());
            let (mut count, mut is_blank) = (0, true);
            loop {
                let FieldUse { positions, is_plain, points } = self.by_field.get(count).unwrap_or(&unused);
                if let Some(value) = if *is_plain { fields.plain_number(*points) } else { None } {
                    columns[positions[0]].push_number(value);
                    is_blank = false;
                } else {
                    let field = fields.field()?;
                    is_blank = is_blank && field.is_blank();
                    if count >= self.by_field.len() && !field.is_blank() {
                        return Err(self.wrong_width(start).unwrap_or_default());
                    }
                    for &position in positions {
                        if let Err(problem) = self.push(&mut columns[position], position, field) {
                            let name = &self.header.names[count];
                            return Err(self
                                .wrong_width(start)
                                .unwrap_or(format!("line {line}, column {}: {problem}", shown(name))));
                        }
                    }
                }
                count += 1;
                if fields.end_field() {
                    break;
                }
            }
            if count < self.by_field.len() {
                if !is_blank && count < self.header.named {
                    return Err(self.wrong_width(start).unwrap_or_default());
                }
                self.by_field[count..]
                    .iter()
                    .flat_map(|field| &field.positions)
                    .for_each(|&position| columns[position].push_missing());
            }
            blank += usize::from(is_blank);
            lines.push(line);
        }
        Ok(Batch { file: self.file.clone(), places: Places::Lines(lines), columns, blank })
    }

    /// The complaint, if the record has too few fields or anything in further ones.
    fn wrong_width(&self, mut fields: Fields) -> Option<String> {
        let (line, width) = (fields.line, self.by_field.len());
        let record = match fields.record() {
            Ok(record) => record,
            Err(problem) => return Some(problem),
        };
        let advice = match record.get(width..) {
            None if record.len() >= self.header.named => return None,
            None => {
                "if the file is not cut short, --footer leaves out rows at its end, and --skip says where its header is"
            }
            Some(further) if further.iter().all(Field::is_blank) => return None,
            Some(_) => {
                "a field that holds the delimiter needs quotes, and --delimiter and --skip settle what the header is"
            }
        };
        Some(format!(
            "line {line} has {} fields, and the header on line {} names {width}; {advice}",
            record.len(),
            self.header.line
        ))
    }

    fn push(&self, column: &mut Column, position: usize, field: Field) -> Result<(), String> {
        let (Wanted { kind, .. }, mark) = self.reads[position];
        match column {
            Column::Labels(labels) => {
                if !(self.sentinels.is_empty()
                    && kind != Kind::Date
                    && labels.push_whole(|| Labels::whole(field.bytes)))
                {
                    labels.push(field.bytes, || self.label(&field.text(), kind, mark));
                }
            }
            numbers => numbers.numbers_mut().push(self.value(&field.text(), kind, mark)?),
        }
        Ok(())
    }

    fn label(&self, text: &str, kind: Kind, mark: Option<Mark>) -> Option<String> {
        let canonical = match kind {
            _ if self.spellings.is_missing(text, kind != Kind::Text) => return None,
            Kind::Number => match number(text, mark) {
                Ok(value) if self.sentinels.contains(&value) => return None,
                // Long identifiers have more digits than an f64.
                value => text.parse::<i128>().ok().map(|whole| whole.to_string()).or(value.ok().map(number_label)),
            },
            Kind::Date => self.spellings.date(text).map(Date::label),
            _ => None,
        };
        Some(canonical.unwrap_or_else(|| text.to_owned()))
    }

    fn value(&self, text: &str, kind: Kind, mark: Option<Mark>) -> Result<f64, String> {
        let refuse =
            |what: &str| format!("{} is not {what}; if it stands for a missing value, pass it to --na", shown(text));
        match kind {
            _ if self.spellings.is_missing(text, true) => Ok(f64::NAN),
            Kind::Date => self.spellings.date(text).map(Date::days).ok_or_else(|| refuse("a date such as 2024-01-31")),
            Kind::Boolean => cell::boolean(text).map(f64::from).ok_or_else(|| refuse("true or false")),
            _ => number(text, mark).map(|value| if self.sentinels.contains(&value) { f64::NAN } else { value }),
        }
    }
}

fn number(text: &str, mark: Option<Mark>) -> Result<f64, String> {
    let value = match (mark.and_then(|mark| cell::number(text, mark)), mark) {
        (Some(value), _) => value,
        (None, mark) => match (cell::readings(text), mark) {
            ([Some(point), Some(comma)], _) if point != comma => {
                return Err(format!(
                    "{} is {point} with a decimal point and {comma} with a decimal comma: say which with --decimal",
                    shown(text)
                ));
            }
            ([Some(value), _] | [_, Some(value)], None) => value,
            ([Some(_), _] | [_, Some(_)], Some(mark)) => {
                return Err(format!(
                    "{} is not a number with {} as its decimal mark: correct it, or set the mark with --decimal",
                    shown(text),
                    mark.char()
                ));
            }
            ([None, None], _) => {
                let advice =
                    "pass it to --na if it stands for a missing value, or put the column in C() if it is a factor";
                return Err(format!("{} is not a number; {advice}", shown(text)));
            }
        },
    };
    if value.is_finite() { Ok(value) } else { Err(format!("{} is not a finite number", shown(text))) }
}
