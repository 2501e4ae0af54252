//! Turns one block of text into a batch.

use std::sync::Arc;

use super::blocks::Block;
use super::cell::Mark;
use super::column::{Fault, Findings, Reader};
use super::fields::{Field, Fields};
use super::footer;
use super::header::Header;
use crate::error::{Error, Result, shown};
use crate::table::{Batch, Column, Places, Reading};

#[derive(Clone, Default)]
struct FieldUse {
    /// Its positions in the parser's `readers`.
    positions: Vec<usize>,
    /// Whether it is read only as numbers, and whether they are known to have decimal points.
    is_plain: bool,
    points: bool,
}

pub struct Parser {
    file: Arc<str>,
    header: Arc<Header>,
    readers: Vec<Reader>,
    by_field: Vec<FieldUse>,
    reading: Reading,
    findings: Arc<Findings>,
}

impl Parser {
    pub fn new(
        file: Arc<str>,
        header: Arc<Header>,
        readers: Vec<Reader>,
        (reading, findings): (Reading, Arc<Findings>),
    ) -> Self {
        let mut by_field = vec![FieldUse::default(); header.names.len()];
        for (position, reader) in readers.iter().enumerate() {
            let FieldUse { positions, is_plain, points } = &mut by_field[reader.wanted.column];
            (*is_plain, *points) =
                (positions.is_empty() && reader.is_plain(), reader.marking.mark() == Some(Mark::Point));
            positions.push(position);
        }
        Self { file, header, readers, by_field, reading, findings }
    }

    pub fn parse(&self, block: &Block) -> Result<Batch> {
        let fail = |problem: String| Error::file(&self.file, problem);
        let text = match block.is_last {
            true => footer::without(block, &self.header, (&self.reading, &self.findings)).map_err(fail)?,
            false => &block.text,
        };
        let about_rows = memchr::memchr_iter(b'\n', text).count() + 1;
        let mut columns: Vec<Column> = self
            .readers
            .iter()
            .map(|reader| Column::new(reader.wanted, about_rows.min(text.len() / self.by_field.len())))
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
                    let field = fields.field().map_err(fail)?;
                    is_blank = is_blank && field.is_blank();
                    if count >= self.by_field.len() && !field.is_blank() {
                        return Err(fail(self.wrong_width(start).unwrap_or_default()));
                    }
                    for &position in positions {
                        let column = &self.header.names[count];
                        match self.readers[position].push(&mut columns[position], field) {
                            Ok(()) => {}
                            Err(Fault::Codes(spellings)) => {
                                return Err(Error::Codes { column: column.clone(), spellings });
                            }
                            Err(Fault::Cell(problem)) => {
                                let of_cell = format!("line {line}, column {}: {problem}", shown(column));
                                return Err(fail(self.wrong_width(start).unwrap_or(of_cell)));
                            }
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
                    return Err(fail(self.wrong_width(start).unwrap_or_default()));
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
}
