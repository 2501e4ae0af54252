//! One Parquet file, read a row group at a time in batches of bounded size.

use std::io::{BufReader, Read};
use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_schema::{DataType, Field, Schema, TimeUnit};
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::Type;
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};
use rayon::prelude::*;

use crate::Context;
use crate::error::{Error, Result, shown};
use crate::table::origin::{Origin, Stored, Tail};
use crate::table::{BATCH_VALUES, Batch, Column, Date, Kind, Places, Wanted, arrow, parallel, tidy};

/// Columns that are given by the path, each with its one value.
pub type Keys = Vec<(String, Option<String>)>;

/// A folder may have more parts than a process may have open files.
#[derive(Clone)]
pub enum Location {
    Open(Stored),
    Closed(PathBuf, Keys),
}

impl Location {
    fn keys(&self) -> &[(String, Option<String>)] {
        if let Self::Closed(_, keys) = self { keys } else { &[] }
    }

    pub fn key(&self, name: &str) -> Option<Option<&str>> {
        self.keys().iter().find(|key| key.0 == name).map(|key| key.1.as_deref())
    }
}

// The crate's own reader for a `File` shares one cursor among all the threads.
impl Length for Stored {
    fn len(&self) -> u64 {
        self.length
    }
}

impl ChunkReader for Stored {
    type T = BufReader<Tail>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        Ok(BufReader::with_capacity(1024, self.from(start)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        if start.saturating_add(length as u64) > self.length {
            return Err(ParquetError::EOF("a page reaches past the end".to_owned()));
        }
        let mut bytes = vec![0; length];
        self.from(start).read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}

pub struct Part {
    location: Location,
    stored: Stored,
    footer: ArrowReaderMetadata,
}

fn damaged(stored: &Stored, error: impl std::fmt::Display) -> Error {
    stored.error(format!("it is cut short, damaged or not Parquet ({error})"))
}

/// With the Arrow schema that the writer stored, if that can be understood.
fn footer(stored: &Stored) -> Result<ArrowReaderMetadata, ParquetError> {
    let options = ArrowReaderOptions::new;
    let plain = ArrowReaderMetadata::load(stored, options().with_skip_arrow_metadata(true))?;
    let declared = ArrowReaderMetadata::try_new(plain.metadata().clone(), options()).ok();
    let footer = declared.as_ref().unwrap_or(&plain);
    let amend = |(field, root): (&Arc<Field>, &parquet::schema::types::TypePtr)| {
        let field = Field::clone(field);
        match (root.is_primitive().then(|| root.get_physical_type()), field.data_type()) {
            // In nanoseconds, the years before 1677 and after 2262 would wrap round.
            (Some(Type::INT96), _) => field.with_data_type(DataType::Timestamp(TimeUnit::Microsecond, None)),
            (_, DataType::FixedSizeBinary(_)) if declared.is_none() => field.with_metadata([(
                arrow::UNUSABLE.to_owned(),
                "128-bit integer, or another beyond Arrow's standard".to_owned(),
            )]),
            _ => field,
        }
    };
    let fields: Vec<Field> =
        footer.schema().fields().iter().zip(footer.parquet_schema().root_schema().get_fields()).map(amend).collect();
    if fields.iter().eq(footer.schema().fields().iter().map(|field| &**field)) {
        return Ok(footer.clone());
    }
    ArrowReaderMetadata::try_new(plain.metadata().clone(), options().with_schema(Schema::new(fields).into()))
}

/// One column of a row group.
enum Reader {
    Stored(ParquetRecordBatchReader),
    /// The one value that the path gives it.
    Key(Option<String>),
}

impl Reader {
    fn next(&mut self) -> Result<Option<ArrayRef>, String> {
        let Self::Stored(batches) = self else { return Ok(None) };
        Ok(batches.next().transpose().map_err(|error| error.to_string())?.map(|batch| batch.column(0).clone()))
    }

    fn read(&mut self, count: usize, wanted: Wanted) -> Result<Column, String> {
        let Self::Key(key) = self else {
            let array = self.next()?.filter(|array| array.len() == count);
            return Ok(arrow::convert(&array.ok_or("a column has fewer rows than its row group")?, wanted));
        };
        let mut column = Column::new(wanted, count);
        let parsed = key.as_deref().map(|key| (key, key.parse(), key.parse(), Date::iso(key)));
        for _ in 0..count {
            match (wanted.kind, &parsed) {
                (_, None) => column.push_missing(),
                (Kind::Number, Some((_, Ok(whole), ..))) => column.push_integer(*whole),
                (Kind::Number, Some((_, _, Ok(number), _))) => column.push_number(*number),
                (Kind::Date, Some((key, .., Some(date)))) => match &mut column {
                    Column::Labels(labels) => labels.push(key.as_bytes(), || Some(date.label())),
                    numbers => numbers.push_number(date.days(wanted.origin)),
                },
                (_, Some((key, ..))) => column.push_text(key.as_bytes()),
            }
        }
        Ok(column)
    }
}

impl Part {
    pub fn open(location: &Location) -> Result<Self> {
        let stored = match location {
            Location::Open(stored) => stored.check_unchanged().map(|()| stored.clone())?,
            Location::Closed(path, _) => Origin::open(path)?.keep(&Context::default())?,
        };
        let footer = footer(&stored).map_err(|error| damaged(&stored, error))?;
        Ok(Self { location: location.clone(), stored, footer })
    }

    pub fn rows(&self) -> u64 {
        self.footer.metadata().file_metadata().num_rows().max(0) as u64
    }

    pub fn names(&self) -> Vec<String> {
        let stored = self.footer.schema().fields().iter().map(|field| arrow::name_of(field));
        stored
            .chain(self.location.keys().iter().map(|key| key.0.clone()).filter(|key| self.field(key).is_none()))
            .collect()
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.footer.schema().fields().iter().position(|field| tidy(field.name().into()) == name)
    }

    pub fn field(&self, name: &str) -> Option<&Field> {
        self.position(name).map(|position| self.footer.schema().field(position))
    }

    fn find(&self, name: &str) -> Result<&Field> {
        self.field(name).ok_or_else(|| self.stored.error(format!("the column {} is not in this part", shown(name))))
    }

    /// Writers put numbers in a dictionary only to save space.
    pub fn kind(&self, name: &str) -> Result<Option<Kind>> {
        let kind = arrow::kind_of(self.find(name)?).map_err(|problem| self.stored.error(problem))?;
        Ok(kind.map(|kind| if kind == Kind::Category { Kind::Number } else { kind }))
    }

    fn column(&self, group: usize, name: &str, rows: usize) -> Result<Reader> {
        let mask = ProjectionMask::roots(self.footer.parquet_schema(), self.position(name));
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(self.stored.clone(), self.footer.clone());
        let built = builder.with_row_groups(vec![group]).with_projection(mask).with_batch_size(rows).build();
        built.map(Reader::Stored).map_err(|error| damaged(&self.stored, error))
    }

    /// From the dictionary that comes with the first row of each row group.
    pub fn order(&self, name: &str) -> Result<Vec<String>> {
        let Some(field) = self.field(name).filter(|field| arrow::declares_order(field)) else { return Ok(Vec::new()) };
        if let Some(levels) = polars_enum(field) {
            return Ok(levels);
        }
        let first = |group| self.column(group, name, 1)?.next().map_err(|error| damaged(&self.stored, error));
        let arrays = (0..self.footer.metadata().num_row_groups()).map(first).collect::<Result<Vec<_>>>()?;
        Ok(arrow::declared_levels(arrays.iter().flatten().map(|array| &**array)))
    }

    fn readers(&self, (group, rows): (usize, usize), wanted: &[(String, Wanted)]) -> Result<Vec<Reader>> {
        let reader = |(name, wanted): &(String, Wanted)| {
            if let Some(key) = self.location.key(name).filter(|_| self.field(name).is_none()) {
                return Ok(Reader::Key(key.map(str::to_owned)));
            }
            arrow::check(self.find(name)?, *wanted).map_err(|problem| self.stored.error(problem))?;
            self.column(group, name, rows)
        };
        wanted.iter().map(reader).collect()
    }

    pub fn batches(self, wanted: Arc<[(String, Wanted)]>) -> impl Iterator<Item = Result<Batch>> + Send {
        let most = (BATCH_VALUES / wanted.len().max(1)).max(256);
        let (mut groups, mut readers) = (0..self.footer.metadata().num_row_groups(), Vec::new());
        let (mut left, mut size, mut first) = (0, 0, 1);
        let mut next = move || -> Result<Option<Batch>> {
            while left == 0 {
                let Some(group) = groups.next() else { return Ok(None) };
                left = self.footer.metadata().row_group(group).num_rows().max(0) as usize;
                // Equal batches, so that no row group ends in a sliver.
                size = left.div_ceil(left.div_ceil(most).max(1)).max(1);
                readers = self.readers((group, size), &wanted)?;
            }
            let count = size.min(left);
            let read = |(reader, (_, wanted)): (&mut Reader, &(String, Wanted))| reader.read(count, *wanted);
            let columns: Result<_, _> =
                parallel::pool()?.install(|| readers.par_iter_mut().zip(&*wanted).map(read).collect());
            let (columns, places) =
                (columns.map_err(|error| damaged(&self.stored, error))?, Places::Rows { first, count });
            (left, first) = (left - count, first + count as u64);
            Ok(Some(Batch { file: self.stored.name.clone(), places, columns, blank: 0 }))
        };
        std::iter::from_fn(move || next().transpose())
    }
}

/// Polars lists an `Enum`'s levels in the field's metadata, each after its length and a semicolon.
fn polars_enum(field: &Field) -> Option<Vec<String>> {
    let (mut rest, mut levels) =
        (field.metadata().iter().find(|(key, _)| key.starts_with("_PL_ENUM_VALUES"))?.1.as_str(), Vec::new());
    while let Some((length, after)) = rest.split_once(';') {
        let (level, more) = after.split_at_checked(length.parse().ok()?)?;
        levels.push(tidy(level.into()).into_owned());
        rest = more;
    }
    Some(levels)
}
