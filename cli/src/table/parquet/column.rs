//! Turns one Parquet column's stored values into numbers or labels.

use chrono::DateTime;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::errors::{ParquetError, Result};
use parquet::schema::types::ColumnDescriptor;

use crate::table::date::Date;
use crate::table::{Column, Kind, Wanted, tidy};

const DAY: i64 = 86_400;

/// What the stored values stand for.
#[derive(Clone, Copy, PartialEq)]
pub enum Meaning {
    Null,
    Boolean,
    Float,
    Integer {
        signed: bool,
    },
    Decimal {
        scale: i32,
    },
    /// Since 1970.
    Ticks {
        per_day: i64,
    },
    Text,
}

impl Meaning {
    pub fn of(leaf: &ColumnDescriptor) -> Option<Self> {
        use ConvertedType::*;
        let ticks = |per_second: i64| Self::Ticks { per_day: DAY * per_second };
        Some(match (leaf.logical_type_ref(), leaf.converted_type(), leaf.physical_type()) {
            _ if leaf.max_rep_level() > 0 || leaf.path().parts().len() > 1 => return None,
            (Some(LogicalType::Unknown), ..) => Self::Null,
            (Some(LogicalType::Timestamp(stamp)), ..) => match stamp.unit {
                TimeUnit::MILLIS => ticks(1_000),
                TimeUnit::MICROS => ticks(1_000_000),
                TimeUnit::NANOS => ticks(1_000_000_000),
            },
            (_, TIMESTAMP_MILLIS, _) => ticks(1_000),
            (_, TIMESTAMP_MICROS, _) | (.., Type::INT96) => ticks(1_000_000),
            (_, DATE, _) => Self::Ticks { per_day: 1 },
            (_, DECIMAL, _) => Self::Decimal { scale: leaf.type_scale() },
            (Some(LogicalType::Time(_) | LogicalType::Float16), ..) | (_, TIME_MILLIS | TIME_MICROS | INTERVAL, _) => {
                return None;
            }
            (_, converted, Type::INT32 | Type::INT64) => {
                Self::Integer { signed: !matches!(converted, UINT_8 | UINT_16 | UINT_32 | UINT_64) }
            }
            (.., Type::FLOAT | Type::DOUBLE) => Self::Float,
            (.., Type::BOOLEAN) => Self::Boolean,
            (.., Type::BYTE_ARRAY | Type::FIXED_LEN_BYTE_ARRAY) => Self::Text,
        })
    }

    pub fn kind(self) -> Option<Kind> {
        match self {
            Self::Null => None,
            Self::Boolean => Some(Kind::Boolean),
            Self::Ticks { .. } => Some(Kind::Date),
            Self::Text => Some(Kind::Text),
            Self::Float | Self::Integer { .. } | Self::Decimal { .. } => Some(Kind::Number),
        }
    }

    fn push_integer(self, column: &mut Column, value: i128, bits: u32) {
        match (self, column) {
            (Self::Integer { signed: false }, column) => column.push_integer(value & ((1 << bits) - 1)),
            (Self::Decimal { scale: scale @ 1.. }, column) => column.push_number(decimal(value, scale)),
            (Self::Ticks { per_day }, Column::Labels(labels)) => {
                labels.push(&value.to_le_bytes(), || Some(date_label(value, per_day)))
            }
            (Self::Ticks { per_day }, column) => column.push_number(value as f64 / per_day as f64),
            (_, column) => column.push_integer(value),
        }
    }

    fn push_bytes(self, column: &mut Column, bytes: &[u8]) {
        match (self, column) {
            (Self::Text, Column::Labels(labels)) => labels.push(bytes, || {
                // Bytes that are not text, such as a UUID's, must stay distinct.
                Some(std::str::from_utf8(bytes).map_or_else(
                    |_| bytes.iter().map(|byte| format!("{byte:02x}")).collect(),
                    |text| tidy(text.into()).into_owned(),
                ))
            }),
            (_, column) => {
                let sign = -i128::from(bytes.first().is_some_and(|&first| first > 127));
                match bytes
                    .iter()
                    .try_fold(sign, |value, &byte| value.checked_mul(256).map(|value| value | i128::from(byte)))
                {
                    Some(value) => self.push_integer(column, value, 0),
                    None => column.push_number(f64::INFINITY),
                }
            }
        }
    }
}

/// The f64 nearest to value / 10^scale.
fn decimal(value: i128, scale: i32) -> f64 {
    if value.unsigned_abs() < 1 << 53 && scale <= 18 {
        return value as f64 / 10i64.pow(scale as u32) as f64;
    }
    format!("{value}e-{scale}").parse().unwrap_or(f64::INFINITY)
}

fn date_label(ticks: i128, per_day: i64) -> String {
    let nanoseconds = ticks * i128::from(DAY * 1_000_000_000 / per_day);
    let time = DateTime::from_timestamp(
        nanoseconds.div_euclid(1_000_000_000) as i64,
        nanoseconds.rem_euclid(1_000_000_000) as u32,
    );
    time.map_or(ticks.to_string(), |time| Date(time).label())
}

pub struct Reader {
    values: Values,
    wanted: Wanted,
}

enum Values {
    Paged(Box<ColumnReader>, Meaning),
    Constant(Option<String>),
}

/// The next `count` rows: the values that are there, and a level for each row, which is 0 for a null.
fn stored<T: DataType>(pages: &mut ColumnReaderImpl<T>, count: usize) -> Result<(Vec<T::T>, Vec<i16>)> {
    let (mut values, mut levels) = (Vec::with_capacity(count), Vec::with_capacity(count));
    if pages.read_records(count, Some(&mut levels), None, &mut values)?.0 != count {
        return Err(ParquetError::EOF("a column has fewer rows than its row group".to_owned()));
    }
    levels.resize(count, 1);
    Ok((values, levels))
}

fn spread<T>((values, levels): (Vec<T>, Vec<i16>), wanted: Wanted, push: impl Fn(&mut Column, T)) -> Column {
    let (mut column, mut values) = (Column::new(wanted, levels.len()), values.into_iter());
    for level in levels {
        match if level == 0 { None } else { values.next() } {
            Some(value) => push(&mut column, value),
            None => column.push_missing(),
        }
    }
    column
}

impl Reader {
    pub fn paged(pages: ColumnReader, meaning: Meaning, wanted: Wanted) -> Self {
        Self { values: Values::Paged(pages.into(), meaning), wanted }
    }

    pub fn constant(value: Option<&str>, wanted: Wanted) -> Self {
        Self { values: Values::Constant(value.map(str::to_owned)), wanted }
    }

    pub fn read(&mut self, count: usize) -> Result<Column> {
        use ColumnReader::*;
        let wanted @ Wanted { kind, as_labels, .. } = self.wanted;
        let (pages, meaning) = match &mut self.values {
            Values::Paged(pages, meaning) => (&mut **pages, *meaning),
            Values::Constant(value) => {
                let push = |column: &mut Column, key: &str| match (kind, key.parse(), key.parse(), Date::iso(key)) {
                    (Kind::Number, Ok(whole), ..) => column.push_integer(whole),
                    (Kind::Number, _, Ok(number), _) => column.push_number(number),
                    (Kind::Date, _, _, Some(date)) => match column {
                        Column::Labels(labels) => labels.push(key.as_bytes(), || Some(date.label())),
                        numbers => numbers.push_number(date.days()),
                    },
                    _ if as_labels => Meaning::Text.push_bytes(column, key.as_bytes()),
                    _ => column.push_number(f64::INFINITY),
                };
                return Ok(spread(
                    (value.as_deref().map_or(Vec::new(), |key| vec![key; count]), vec![1; count]),
                    wanted,
                    push,
                ));
            }
        };
        Ok(match pages {
            DoubleColumnReader(pages) => match stored(pages, count)? {
                (values, _) if values.len() == count && !as_labels => Column::Numbers(values),
                found => spread(found, wanted, Column::push_number),
            },
            FloatColumnReader(pages) => {
                spread(stored(pages, count)?, wanted, |column, value: f32| match as_labels {
                    // The level is named by the digits that an f32 has.
                    true => column.push_number(value.to_string().parse().unwrap_or(f64::NAN)),
                    false => column.push_number(value.into()),
                })
            }
            BoolColumnReader(pages) => spread(stored(pages, count)?, wanted, Column::push_boolean),
            Int32ColumnReader(pages) => {
                spread(stored(pages, count)?, wanted, |column, value| meaning.push_integer(column, value.into(), 32))
            }
            Int64ColumnReader(pages) => {
                spread(stored(pages, count)?, wanted, |column, value| meaning.push_integer(column, value.into(), 64))
            }
            Int96ColumnReader(pages) => spread(stored(pages, count)?, wanted, |column, value| {
                meaning.push_integer(column, value.to_micros().into(), 64)
            }),
            ByteArrayColumnReader(pages) => {
                spread(stored(pages, count)?, wanted, |column, value| meaning.push_bytes(column, value.data()))
            }
            FixedLenByteArrayColumnReader(pages) => {
                spread(stored(pages, count)?, wanted, |column, value| meaning.push_bytes(column, value.data()))
            }
        })
    }
}
