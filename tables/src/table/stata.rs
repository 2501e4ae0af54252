//! Stata's .dta files, with their value labels, missing codes and dates.

use std::collections::BTreeMap;
use std::io::BufReader;
use std::sync::{Arc, OnceLock};

use dta::stata::dta::characteristic_reader::CharacteristicReader;
use dta::stata::dta::dta_error::DtaError;
use dta::stata::dta::dta_reader::DtaReader;
use dta::stata::dta::value::Value;
use dta::stata::dta::value_label_table::ValueLabelTable;
use dta::stata::dta::variable::Variable;
use dta::stata::dta::variable_type::VariableType;
use dta::stata::temporal::TemporalKind;

use super::origin::{Stored, Tail};
use super::{BATCH_VALUES, Batch, Column, Kind, Places, Table, Tasks, Wanted, number_label, tidy};
use crate::error::{Error, Result, shown};

/// Stata counts from 1960.
const EPOCH_DAYS: f64 = 3653.0;
const MILLISECONDS: i64 = 86_400_000;

pub struct Stata {
    file: Arc<File>,
    names: Vec<String>,
    /// By column: whether every value has a label. One pass finds them all.
    labelled: OnceLock<Result<Vec<bool>>>,
}

struct File {
    stored: Stored,
    variables: Vec<Variable>,
    rows: u64,
    /// By column. A label that several values share is followed by the value.
    labels: Vec<BTreeMap<i32, String>>,
    /// Long strings, by the variable and the observation that first have each.
    strings: BTreeMap<(u32, u64), String>,
}

fn damaged(stored: &Stored, error: DtaError) -> Error {
    stored.error(format!("it is cut short, damaged or not a Stata file ({error})"))
}

fn start(stored: &Stored) -> Result<CharacteristicReader<BufReader<Tail>>, DtaError> {
    DtaReader::new().from_reader(BufReader::with_capacity(1 << 16, stored.from(0))).read_header()?.read_schema()
}

/// None for text, and for each of the 27 missing codes.
fn number(value: &Value) -> Option<f64> {
    match value {
        Value::Byte(value) => value.present().map(f64::from),
        Value::Int(value) => value.present().map(f64::from),
        Value::Long(value) => value.present().map(f64::from),
        Value::Float(value) => value.present().map(f64::from),
        Value::Double(value) => value.present(),
        _ => None,
    }
}

impl File {
    fn open(stored: &Stored) -> Result<Self, DtaError> {
        let records = start(stored)?.seek_records()?;
        let (variables, rows) = (records.schema().variables().to_vec(), records.header().observation_count());
        let (mut strings, mut sets, encoding) = (BTreeMap::new(), ValueLabelTable::new(), records.encoding());
        if variables.iter().any(|variable| variable.variable_type() == VariableType::LongString) {
            let mut reader = start(stored)?.seek_long_strings()?;
            while let Some(string) = reader.read_long_string()? {
                let text =
                    string.data_str(encoding).map_or_else(|| string.data().escape_ascii().to_string(), Into::into);
                strings.insert((string.variable(), string.observation()), text);
            }
        }
        records.seek_value_labels()?.read_remaining_into(&mut sets)?;
        let labels = |variable: &Variable| {
            let entries = sets.get(variable.value_label_name()).map_or(&[][..], |set| set.entries());
            let mut uses = BTreeMap::<&str, usize>::new();
            entries.iter().for_each(|entry| *uses.entry(entry.label()).or_default() += 1);
            let label = |value: i32, text: &str| {
                if uses[text] > 1 { format!("{text} ({value})") } else { tidy(text.into()).into_owned() }
            };
            entries.iter().map(|entry| (entry.value(), label(entry.value(), entry.label()))).collect()
        };
        Ok(Self { stored: stored.clone(), labels: variables.iter().map(labels).collect(), variables, rows, strings })
    }

    /// What a value is multiplied by to give milliseconds, if the column holds dates.
    fn tick(&self, column: usize) -> Option<f64> {
        match TemporalKind::from_format(self.variables[column].format())? {
            TemporalKind::Date => Some(MILLISECONDS as f64),
            TemporalKind::DateTime | TemporalKind::DateTimeLeap => Some(1.0),
            _ => None,
        }
    }

    fn is_text(&self, column: usize) -> bool {
        matches!(self.variables[column].variable_type(), VariableType::FixedString(_) | VariableType::LongString)
    }

    fn label(&self, column: usize, value: f64) -> Option<&String> {
        self.labels[column].get(&(value as i32)).filter(|_| f64::from(value as i32) == value)
    }

    fn push(&self, column: &mut Column, value: &Value, (wanted, tick): (Wanted, Option<f64>)) {
        let mut push_text = |text: &str| {
            if text.trim().is_empty() { column.push_missing() } else { column.push_text(text.trim().as_bytes()) }
        };
        match (value, number(value), tick) {
            (Value::String(text), ..) => push_text(text),
            (Value::LongStringRef(place), ..) => {
                push_text(self.strings.get(&(place.variable(), place.observation())).map_or("", String::as_str))
            }
            (_, None, _) => column.push_missing(),
            (_, Some(count), Some(tick)) => column.push_ticks(
                (count * tick - EPOCH_DAYS * MILLISECONDS as f64).round() as i64,
                MILLISECONDS,
                wanted.origin,
            ),
            (_, Some(number), None) => match (column, value) {
                (Column::Labels(labels), _) if !self.labels[wanted.column].is_empty() => labels
                    .push(&number.to_le_bytes(), || {
                        Some(self.label(wanted.column, number).cloned().unwrap_or_else(|| number_label(number)))
                    }),
                (column, Value::Float(_)) => column.push_single(number as f32),
                (column, Value::Double(_)) => column.push_number(number),
                (column, _) => column.push_integer(number as i128),
            },
        }
    }

    fn batches(self: Arc<Self>, wanted: &[Wanted]) -> Result<impl Iterator<Item = Result<Batch>> + Send + use<>> {
        self.stored.check_unchanged()?;
        let records = start(&self.stored).and_then(CharacteristicReader::seek_records);
        let mut records = records.map_err(|error| damaged(&self.stored, error))?;
        let reads: Vec<_> = wanted.iter().map(|&wanted| (wanted, self.tick(wanted.column))).collect();
        let size = (BATCH_VALUES / reads.len().max(1)).max(256);
        Ok((0..self.rows).step_by(size).map(move |first| {
            let count = (self.rows - first).min(size as u64) as usize;
            let mut columns: Vec<Column> = reads.iter().map(|read| Column::new(read.0, count)).collect();
            for _ in 0..count {
                let record = records.read_lazy_record().map_err(|error| damaged(&self.stored, error))?;
                let record = record.ok_or_else(|| self.stored.error("it is cut short"))?;
                for (column, &read) in columns.iter_mut().zip(&reads) {
                    self.push(
                        column,
                        &record.value(read.0.column).map_err(|error| damaged(&self.stored, error))?,
                        read,
                    );
                }
            }
            Ok(Batch {
                file: self.stored.name.clone(),
                places: Places::Rows { first: first + 1, count },
                columns,
                blank: 0,
            })
        }))
    }
}

impl Stata {
    /// Before version 117 a file starts with its version, its byte order, a 1 and a 0.
    pub fn is_one(start: &[u8]) -> bool {
        start.starts_with(b"<stata_dta>") || matches!(start, [102..=115, 1 | 2, 1, 0, ..])
    }

    pub fn open(stored: Stored) -> Result<Self> {
        let file = File::open(&stored).map_err(|error| damaged(&stored, error))?;
        let names = file.variables.iter().map(|variable| tidy(variable.name().into()).into_owned()).collect();
        Ok(Self { file: file.into(), names, labelled: OnceLock::new() })
    }

    fn find_labelled(&self) -> Result<Vec<bool>> {
        let mut labelled: Vec<bool> = self.file.labels.iter().map(|labels| !labels.is_empty()).collect();
        let columns = (0..labelled.len()).filter(|&column| labelled[column] && !self.file.is_text(column));
        let wanted: Vec<Wanted> = columns.map(|column| Wanted::new(column, Kind::Number, false)).collect();
        for batch in self.file.clone().batches(&wanted)? {
            for (mut values, &Wanted { column, .. }) in batch?.columns.into_iter().zip(&wanted) {
                labelled[column] &= values
                    .numbers_mut()
                    .iter()
                    .all(|&value| value.is_nan() || self.file.label(column, value).is_some());
            }
        }
        Ok(labelled)
    }
}

impl Table for Stata {
    fn name(&self) -> &str {
        &self.file.stored.name
    }

    fn columns(&self) -> &[String] {
        &self.names
    }

    fn is_single(&self, column: usize) -> bool {
        self.file.variables[column].variable_type() == VariableType::Float
    }

    fn kind(&self, column: usize) -> Result<Kind> {
        Ok(match () {
            _ if self.file.is_text(column) => Kind::Text,
            _ if self.file.tick(column).is_some() => Kind::Date,
            _ if self.file.labels[column].is_empty() => Kind::Number,
            _ if self.labelled.get_or_init(|| self.find_labelled()).as_ref().map_err(Clone::clone)?[column] => {
                Kind::Category
            }
            _ => Kind::Number,
        })
    }

    fn about_rows(&self) -> Option<u64> {
        Some(self.file.rows)
    }

    fn tasks(&self, wanted: &[Wanted]) -> Result<Tasks> {
        for wanted in wanted.iter().filter(|wanted| !wanted.as_labels) {
            let is_date = self.file.tick(wanted.column).is_some();
            if self.file.is_text(wanted.column) || is_date != (wanted.kind == Kind::Date) {
                let needed = if wanted.kind == Kind::Date { "dates" } else { "numbers" };
                return Err(self
                    .file
                    .stored
                    .error(format!("the column {} does not hold {needed}", shown(&self.names[wanted.column]))));
            }
        }
        self.file.clone().batches(wanted).map(super::ready)
    }

    fn has_times(&self, column: usize) -> bool {
        self.file.tick(column) == Some(1.0)
    }

    /// By value, unless some have no label.
    fn order(&self, column: usize) -> Result<Vec<String>> {
        Ok(if self.kind(column)? == Kind::Category {
            self.file.labels[column].values().cloned().collect()
        } else {
            Vec::new()
        })
    }

    fn notes(&self, wanted: &[Wanted]) -> Vec<String> {
        let note = |&Wanted { column, kind, as_labels, as_keys, .. }: &Wanted| {
            let name = &self.names[column];
            let unit = match TemporalKind::from_format(self.file.variables[column].format()) {
                Some(TemporalKind::Week) => "weeks",
                Some(TemporalKind::Month) => "months",
                Some(TemporalKind::Quarter) => "quarters",
                Some(TemporalKind::HalfYear) => "half-years",
                _ if self.file.labels[column].is_empty() || as_keys => return None,
                _ if kind == Kind::Category && as_labels => {
                    return Some(format!(
                        "Every value of {name} has a label, so it is a factor; I({name}) takes its numbers"
                    ));
                }
                _ if kind == Kind::Number && !as_labels => {
                    return Some(format!(
                        "Only some values of {name} have labels, so all are numbers, even any that mean no answer"
                    ));
                }
                _ => return None,
            };
            Some(format!("{name} counts {unit} since 1960, as in Stata"))
        };
        wanted.iter().filter_map(note).collect()
    }
}
