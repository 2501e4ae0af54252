//! One Parquet file, read a row group at a time in batches of bounded size.

use std::io::{BufReader, Read};
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, FileReader, Length, SerializedFileReader};
use rayon::prelude::*;

use super::column::{Meaning, Reader};
use crate::error::{Error, Result, shown};
use crate::table::origin::{Origin, Stored, Tail};
use crate::table::{BATCH_VALUES, Batch, Kind, Places, Wanted, tidy};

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
    file: SerializedFileReader<Stored>,
}

fn damaged(stored: &Stored, error: ParquetError) -> Error {
    stored.error(format!("it is cut short, damaged or not Parquet ({error})"))
}

impl Part {
    pub fn open(location: &Location) -> Result<Self> {
        let stored = match location {
            Location::Open(stored) => stored.check_unchanged().map(|()| stored.clone())?,
            Location::Closed(path, _) => Origin::open(path)?.keep()?,
        };
        let file = SerializedFileReader::new(stored.clone()).map_err(|error| damaged(&stored, error))?;
        Ok(Self { location: location.clone(), stored, file })
    }

    pub fn rows(&self) -> u64 {
        self.file.metadata().file_metadata().num_rows().max(0) as u64
    }

    /// The index that pandas stores has no name.
    pub fn names(&self) -> Vec<String> {
        let stored = self.file.metadata().file_metadata().schema().get_fields().iter().map(|field| field.name());
        let keys = self.location.keys().iter().map(|key| key.0.as_str()).filter(|key| !self.stores(key));
        stored
            .chain(keys)
            .map(|name| if name.starts_with("__index_level_") { String::new() } else { tidy(name.into()).into_owned() })
            .collect()
    }

    pub fn stores(&self, name: &str) -> bool {
        self.file.metadata().file_metadata().schema().get_fields().iter().any(|field| tidy(field.name().into()) == name)
    }

    fn find(&self, name: &str) -> Result<(usize, Meaning)> {
        let leaves = self.file.metadata().file_metadata().schema_descr().columns();
        let refuse = |problem: &str| self.stored.error(format!("the column {} {problem}", shown(name)));
        let leaf = leaves
            .iter()
            .position(|leaf| tidy(leaf.path().parts()[0].as_str().into()) == name)
            .ok_or_else(|| refuse("is not in this part"))?;
        Ok((leaf, Meaning::of(&leaves[leaf]).ok_or_else(|| refuse("is nested, or of a type that a model cannot use"))?))
    }

    pub fn kind(&self, name: &str) -> Result<Option<Kind>> {
        Ok(self.find(name)?.1.kind())
    }

    fn readers(&self, group: usize, wanted: &[(String, Wanted)]) -> Result<Vec<Reader>> {
        let group = self.file.get_row_group(group).map_err(|error| damaged(&self.stored, error))?;
        let reader = |(name, wanted): &(String, Wanted)| {
            if let Some(key) = self.location.key(name).filter(|_| !self.stores(name)) {
                return Ok(Reader::constant(key, *wanted));
            }
            let (leaf, meaning) = self.find(name)?;
            if let Some(found) =
                meaning.kind().filter(|&found| found != wanted.kind && (!wanted.as_labels || found == Kind::Date))
            {
                let kinds = [found, wanted.kind].map(|kind| format!("{kind:?}").to_lowercase());
                return Err(self.stored.error(format!(
                    "the column {} is of the type {}, where a {} is needed",
                    shown(name),
                    kinds[0],
                    kinds[1]
                )));
            }
            let pages = group.get_column_reader(leaf).map_err(|error| damaged(&self.stored, error))?;
            Ok(Reader::paged(pages, meaning, *wanted))
        };
        wanted.iter().map(reader).collect()
    }

    pub fn batches(self, wanted: Arc<[(String, Wanted)]>) -> impl Iterator<Item = Result<Batch>> + Send {
        let size = (BATCH_VALUES / wanted.len().max(1)).max(256);
        let (mut groups, mut readers, mut left, mut first) = (0..self.file.num_row_groups(), Vec::new(), 0, 1);
        let mut next = move || -> Result<Option<Batch>> {
            while left == 0 {
                let Some(group) = groups.next() else { return Ok(None) };
                (readers, left) =
                    (self.readers(group, &wanted)?, self.file.metadata().row_group(group).num_rows().max(0) as usize);
            }
            // Equal batches, so that no row group ends in a sliver.
            let count = left.div_ceil(left.div_ceil(size));
            let columns = readers.par_iter_mut().map(|reader| reader.read(count)).collect::<Result<_, _>>();
            let (columns, places) =
                (columns.map_err(|error| damaged(&self.stored, error))?, Places::Rows { first, count });
            (left, first) = (left - count, first + count as u64);
            Ok(Some(Batch { file: self.stored.name.clone(), places, columns, blank: 0 }))
        };
        std::iter::from_fn(move || next().transpose())
    }
}
