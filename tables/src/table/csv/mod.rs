//! CSV and TSV as people save them. docs/files.md says what is accepted.

mod blocks;
mod cell;
mod column;
mod fields;
mod footer;
mod header;
mod parse;
mod survey;
#[cfg(test)]
#[path = "../../../tests/properties/csv.rs"]
mod tests;

pub use cell::{Mark, resembles_number, sentinels};
pub use column::Style;

use std::io::Read;
use std::sync::{Arc, OnceLock};

use super::date::Order;
use super::origin::Origin;
use super::{Dialect, Kind, Reading, Table, Task, Tasks, Wanted, decode};
use crate::Context;
use crate::error::{Error, Result, shown};
use blocks::Blocks;
use cell::Spellings;
use column::{Findings, Reader};
use header::Header;
use parse::Parser;
use survey::{Marking, Survey};

pub struct Text {
    origin: Arc<Origin>,
    context: Context,
    reading: Reading,
    earlier: Dialect,
    header: Arc<Header>,
    spellings: Arc<Spellings>,
    survey: Survey,
    /// By column: the orders that its dates may be in.
    orders: Vec<OnceLock<Result<Vec<Order>>>>,
    findings: Arc<Findings>,
    about_rows: Option<u64>,
    block_bytes: usize,
}

impl Text {
    pub fn open(
        origin: Arc<Origin>,
        (reading, earlier): (&Reading, &Dialect),
        expected: &[String],
        context: &Context,
    ) -> Result<Self> {
        let (reading, fail) = (reading.or(&earlier.options), |problem: String| Error::file(origin.name(), problem));
        let head = decode::head(&origin, reading.decoder()?).map_err(|error| fail(error.to_string()))?;
        let delimiter = reading.delimiter_byte()?;
        let mut header = Header::find(&head.text, (&reading, delimiter), expected);
        // The layout of the fit's file is tried if this one's own does not show its columns.
        let is_found = |header: &Result<Header, String>| {
            header.as_ref().is_ok_and(|header| expected.iter().all(|name| header.names.contains(name)))
        };
        if !is_found(&header) && (earlier.options.no_header || earlier.options.delimiter.is_some()) {
            let layout = Reading { no_header: earlier.options.no_header, ..reading.clone() };
            let again = Header::find(&head.text, (&layout, delimiter.or(earlier.options.delimiter_byte()?)), expected);
            header = if is_found(&again) { again } else { header };
        }
        let header = Arc::new(header.map_err(fail)?);
        let spellings = Arc::new(Spellings {
            extra: reading.na.clone(),
            usual: !reading.no_default_na,
            date_format: reading.date_format.clone(),
        });
        let survey = Survey::of(&head.text[header.end..], !head.is_all, &header, &spellings, None);
        let about_rows = head.about_length.map(|length| survey.about_rows(length));
        // The kind of a column that is empty at the top takes a pass to find, and so may the order of its dates.
        let is_open =
            |column| survey.kind(column).is_none() || survey.orders(column).is_some_and(|orders| orders.len() > 1);
        if header.names.iter().enumerate().any(|(column, name)| is_open(column) && expected.contains(name)) {
            origin.keep(context)?;
        }
        let (orders, findings) = (vec![OnceLock::new(); header.names.len()], Arc::default());
        let (context, earlier) = (context.clone(), earlier.clone());
        Ok(Self {
            origin,
            context,
            reading,
            earlier,
            header,
            spellings,
            survey,
            orders,
            findings,
            about_rows,
            block_bytes: 4 << 20,
        })
    }

    /// For a workbook's sheet, with a note on which it is.
    pub fn of_sheet(mut self, note: Option<String>) -> Self {
        note.into_iter().for_each(|note| self.findings.note(0, "a sheet", note));
        self.reading.sheet.get_or_insert_default();
        self
    }

    fn blocks(&self) -> Result<Blocks> {
        let encoding = self.reading.decoder()?;
        let open = |reader| {
            let mut text = decode::text(reader, encoding)?;
            std::io::copy(&mut text.by_ref().take(self.header.end as u64), &mut std::io::sink())?;
            Ok(text)
        };
        let text = open(self.origin.read()?).map_err(|error: std::io::Error| Error::file(self.name(), error))?;
        Ok(Blocks::new(text, self.header.delimiter, self.header.next_line, self.block_bytes))
    }

    /// The first answer that `look` has from a survey of the column in each block in turn.
    fn further_down<T>(&self, column: usize, mut look: impl FnMut(Survey) -> Option<T>) -> Result<Option<T>> {
        for block in self.can_replay().then(|| self.blocks()).transpose()?.into_iter().flatten() {
            self.context.check()?;
            let block = block.map_err(|problem| Error::file(self.name(), problem))?;
            if let Some(found) = look(Survey::of(&block.text, false, &self.header, &self.spellings, Some(column))) {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    fn earlier(&self, column: usize) -> Style {
        self.earlier.columns.get(&self.header.names[column]).cloned().unwrap_or_default()
    }

    fn marking(&self, column: usize) -> Marking {
        let found = || self.survey.marking(column, self.header.delimiter, self.earlier(column).mark);
        self.reading.mark().ok().flatten().map_or_else(found, Marking::Known)
    }

    fn orders(&self, column: usize) -> Result<Vec<Order>> {
        let find = || {
            let mut orders = self.survey.orders(column).unwrap_or(Order::ALL.to_vec());
            if self.reading.date_format.is_some() {
                return Ok(Vec::new());
            }
            if orders.len() > 1 && (self.survey.orders(column).is_some() || self.survey.kind(column).is_none()) {
                self.further_down(column, |survey| {
                    let possible =
                        survey.orders(column).filter(|possible| orders.iter().any(|order| possible.contains(order)))?;
                    orders.retain(|order| possible.contains(order));
                    (orders.len() == 1).then_some(())
                })?;
            }
            Ok(self.earlier(column).order.filter(|order| orders.contains(order)).map_or(orders, |order| vec![order]))
        };
        self.orders[column].get_or_init(find).clone()
    }

    fn reader(&self, wanted: Wanted) -> Result<Reader> {
        let (column, name) = (wanted.column, self.header.names[wanted.column].clone());
        let (orders, unit) = match wanted.kind {
            Kind::Date => (self.orders(column)?, None),
            _ => (Vec::new(), self.survey.unit(column).filter(|_| !wanted.as_labels)),
        };
        if let [order] = orders[..] {
            self.findings.note(column, "order", format!("In {name}, dates are in the order {}", order.words()));
        }
        match (unit, self.earlier(column).unit) {
            (Some(unit), Some(earlier)) if unit != earlier => {
                return Err(Error::file(
                    self.name(),
                    format!("the column {} is in {unit}, and was in {earlier} for the fit", shown(&name)),
                ));
            }
            (Some("%"), _) => self.findings.note(column, "unit", format!("{name} is in percentage points: 5% is 5")),
            (Some(unit), _) => self.findings.note(column, "unit", format!("{name} is in {unit}")),
            (None, Some(earlier)) if earlier == "%" => self.findings.note(
                column,
                "no unit",
                format!("{name} is taken to be in {earlier}, as it was for the fit"),
            ),
            (None, _) => {}
        }
        Ok(Reader {
            wanted,
            marking: self.marking(column),
            orders,
            unit: unit.map(str::to_owned),
            is_zero_led: wanted.kind == Kind::Number && self.survey.is_zero_led(column),
            spellings: self.spellings.clone(),
            sentinels: sentinels(&self.spellings.extra),
            findings: self.findings.clone(),
            has_noted_groups: false.into(),
            name,
        })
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
        // If it is empty at the top, the rest is searched.
        let further = || self.further_down(column, |survey| survey.kind(column));
        Ok(self.survey.kind(column).map_or_else(further, |kind| Ok(Some(kind)))?.unwrap_or(Kind::Number))
    }

    fn about_rows(&self) -> Option<u64> {
        self.about_rows
    }

    fn tasks(&self, wanted: &[Wanted]) -> Result<Tasks> {
        let readers = wanted.iter().map(|&wanted| self.reader(wanted)).collect::<Result<_>>()?;
        let (file, stored, options) =
            (self.origin.name().clone(), self.origin.whole(), (self.reading.clone(), self.findings.clone()));
        let parser = Arc::new(Parser::new(file.clone(), self.header.clone(), readers, options));
        Ok(Box::new(self.blocks()?.map(move |block| {
            let (block, parser) = (block.map_err(|problem| Error::file(&file, problem))?, parser.clone());
            stored.iter().filter(|_| block.is_last).try_for_each(|stored| stored.check_unchanged())?;
            Ok(Box::new(move || parser.parse(&block)) as Task)
        })))
    }

    fn can_replay(&self) -> bool {
        self.origin.whole().is_some()
    }

    fn keep(&self) -> Result<()> {
        self.origin.keep(&self.context).map(drop)
    }

    fn has_words(&self, column: usize) -> bool {
        self.survey.has_words(column)
    }

    fn has_times(&self, column: usize) -> bool {
        self.survey.has_times(column)
    }

    fn rounds(&self, _column: usize) -> bool {
        true
    }

    fn is_text(&self) -> bool {
        true
    }

    fn dialect(&self, wanted: &[Wanted]) -> Dialect {
        let is_sheet = self.reading.sheet.is_some();
        let style = |wanted: &Wanted| Style {
            mark: self
                .marking(wanted.column)
                .mark()
                .filter(|_| self.marking(wanted.column) != Marking::Presumed && !is_sheet),
            order: self.orders[wanted.column]
                .get()
                .and_then(|orders| Some(*orders.as_ref().ok().filter(|orders| orders.len() == 1)?.first()?)),
            unit: self.survey.unit(wanted.column).filter(|_| !wanted.as_labels).map(str::to_owned),
        };
        let styled = wanted.iter().filter(|wanted| wanted.kind != Kind::Text);
        let columns = styled.map(|wanted| (self.header.names[wanted.column].clone(), style(wanted))).collect();
        Dialect {
            options: Reading {
                delimiter: self.reading.delimiter.clone().filter(|_| !is_sheet),
                ..self.reading.clone()
            },
            columns,
        }
    }

    fn notes(&self, _wanted: &[Wanted]) -> Vec<String> {
        let mut notes = Vec::new();
        if self.header.line > 1 && self.reading.skip.is_none() && !self.reading.no_header {
            notes.push(format!("The header is on line {}, and what is above it was skipped", self.header.line));
        }
        if self.header.has_row_names {
            notes.push(
                "The rows have one field more than the header, so their first is taken for a row's name".to_owned(),
            );
        }
        notes.extend(self.findings.notes(|_| true));
        notes
    }

    fn doubts(&self) -> Vec<String> {
        self.findings.notes(|topic| ["groups", "a sheet", "no unit"].contains(&topic))
    }

    fn warnings(&self) -> Vec<String> {
        self.findings.warnings()
    }
}
