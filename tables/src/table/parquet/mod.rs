//! Parquet: one file or a folder of parts, of which only the wanted columns are read.

mod folder;
mod part;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::date::Date;
use super::origin::Stored;
use super::{Kind, Table, Tasks, Wanted, arrow};
use crate::error::{Error, Result};
use part::{Location, Part};

pub const MAGIC: &[u8] = b"PAR1";

/// The parts in a folder, if it can be read.
pub fn files(folder: &Path) -> Vec<PathBuf> {
    let path = |part| if let Location::Closed(path, _) = part { Some(path) } else { None };
    folder::parts(folder).unwrap_or_default().parts.into_iter().filter_map(path).collect()
}

pub struct Parts {
    name: String,
    locations: Vec<Location>,
    /// Kept open, since its footer answers for the type of nearly every column.
    first: Part,
    /// Those of the first part, and then the keys in its path.
    names: Arc<[String]>,
    rows: u64,
    /// Files in the folder that are not Parquet.
    skipped: Vec<String>,
}

impl Parts {
    pub fn of_file(stored: Stored) -> Result<Self> {
        Self::new(stored.name.to_string(), vec![Location::Open(stored)])
    }

    pub fn of_folder(folder: &Path) -> Result<Self> {
        let folder::Found { parts, skipped } =
            folder::parts(folder).map_err(|error| Error::file(folder.display(), error))?;
        Ok(Self { skipped, ..Self::new(folder.display().to_string(), parts)? })
    }

    fn new(name: String, locations: Vec<Location>) -> Result<Self> {
        let first =
            Part::open(locations.first().ok_or_else(|| Error::file(&name, "this folder has no Parquet files"))?)?;
        let rows = locations[1..]
            .iter()
            .try_fold(first.rows(), |rows, location| Part::open(location).map(|part| rows + part.rows()))?;
        Ok(Self { name, names: first.names().into(), first, locations, rows, skipped: Vec::new() })
    }
}

impl Table for Parts {
    fn name(&self) -> &str {
        &self.name
    }

    fn columns(&self) -> &[String] {
        &self.names
    }

    /// A part in which the column is all null may not know its type, and one key that is not a number makes them all text.
    fn kind(&self, column: usize) -> Result<Kind> {
        let name = &self.names[column];
        let keys: Vec<&str> = self.locations.iter().filter_map(|location| location.key(name)?).collect();
        if !keys.is_empty() && self.first.field(name).is_none() {
            return Ok(match keys {
                _ if keys.iter().all(|key| key.parse().is_ok_and(f64::is_finite)) => Kind::Number,
                _ if keys.iter().all(|key| Date::iso(key).is_some()) => Kind::Date,
                _ => Kind::Text,
            });
        }
        if let Some(kind) = self.first.kind(name)? {
            return Ok(kind);
        }
        for location in &self.locations[1..] {
            if let Some(kind) = Part::open(location)?.kind(name)? {
                return Ok(kind);
            }
        }
        Ok(Kind::Number)
    }

    fn has_times(&self, column: usize) -> bool {
        self.first.field(&self.names[column]).is_some_and(arrow::has_times)
    }

    fn is_single(&self, column: usize) -> bool {
        self.first.field(&self.names[column]).is_some_and(arrow::is_single)
    }

    fn rounds(&self, column: usize) -> bool {
        self.first.field(&self.names[column]).is_none_or(arrow::rounds)
    }

    fn order(&self, column: usize) -> Result<Vec<String>> {
        self.first.order(&self.names[column])
    }

    fn notes(&self, wanted: &[Wanted]) -> Vec<String> {
        let listed =
            self.skipped.iter().take(5).map(String::as_str).chain((self.skipped.len() > 5).then_some("and more"));
        let note = format!("Skipped as not Parquet: {}", listed.collect::<Vec<_>>().join(", "));
        let mut notes = arrow::notes(wanted.iter().filter_map(|wanted| self.first.field(&self.names[wanted.column])));
        notes.extend((!self.skipped.is_empty()).then_some(note));
        notes
    }

    fn about_rows(&self) -> Option<u64> {
        Some(self.rows)
    }

    fn tasks(&self, wanted: &[Wanted]) -> Result<Tasks> {
        let wanted: Arc<[(String, Wanted)]> =
            wanted.iter().map(|wanted| (self.names[wanted.column].clone(), *wanted)).collect();
        let batches = self.locations.clone().into_iter().flat_map(move |location| {
            let (part, failure) = match Part::open(&location) {
                Ok(part) => (Some(part.batches(wanted.clone())), None),
                Err(error) => (None, Some(Err(error))),
            };
            part.into_iter().flatten().chain(failure)
        });
        // A column's pages must be read in order, so it is the columns that are read side by side, within the iterator.
        Ok(super::ready(batches))
    }
}
