//! Data files as named columns, read in batches.

mod arrays;
mod batch;
mod csv;
mod date;
mod decode;
mod market;
mod npy;
mod origin;
mod parallel;
mod parquet;

pub use arrays::Arrays;
pub use batch::{Batch, Column, Labels, Places, number_label, tidy};
pub use csv::{Format, resembles_number};
pub use parallel::in_order;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use origin::Origin;

/// About how many values a batch of a binary format holds.
const BATCH_VALUES: usize = 1 << 19;

/// Whether an X with about so many entries in a row is fitted sooner if it is kept sparse.
pub fn is_worth_sparse(entries: usize, columns: usize) -> bool {
    columns >= 32 && 8 * entries <= columns
}

/// What a column holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Number,
    /// Days since 1970.
    Date,
    Boolean,
    Text,
}

/// A column to read, and whether as [`Labels`] or as numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Wanted {
    pub column: usize,
    pub kind: Kind,
    pub as_labels: bool,
    /// Labels whose names are not needed.
    pub as_keys: bool,
    /// Numbers as [`Column::Sparse`], from a column that the table says is sparse.
    pub as_sparse: bool,
}

/// The work of making one batch, which any thread can do.
pub type Task = Box<dyn FnOnce() -> Result<Batch> + Send>;
pub type Tasks = Box<dyn Iterator<Item = Result<Task>> + Send>;

pub trait Table: Send + Sync {
    /// For messages.
    fn name(&self) -> &str;

    /// A column with no name has an empty one.
    fn columns(&self) -> &[String];

    fn named_columns(&self) -> Vec<String> {
        self.columns().iter().filter(|name| !name.is_empty()).cloned().collect()
    }

    fn kind(&self, column: usize) -> Result<Kind>;

    /// Exact or estimated, unless the data comes through a pipe.
    fn about_rows(&self) -> Option<u64>;

    /// One pass over the rows. The iterator does the reading that must be done in order.
    fn tasks(&self, wanted: &[Wanted]) -> Result<Tasks>;

    /// Whether there can be more than one pass. [`Table::keep`] makes it so.
    fn can_replay(&self) -> bool {
        true
    }

    fn keep(&mut self) -> Result<()> {
        Ok(())
    }

    /// Whether the column's numbers are stored as f32.
    fn is_f32(&self, _column: usize) -> bool {
        false
    }

    fn is_sparse(&self, _column: usize) -> bool {
        false
    }

    /// Whether a column that is mostly numbers also has words, so that as a factor it is text.
    fn has_words(&self, _column: usize) -> bool {
        false
    }

    /// Whether the columns are known only by their positions.
    fn is_positional(&self) -> bool {
        false
    }

    /// What was assumed about the file, for the output.
    fn notes(&self, _wanted: &[Wanted]) -> Vec<String> {
        Vec::new()
    }
}

/// Opens a file by its contents, whatever its name. `expected` are names by which to recognise a header.
pub fn open(path: &Path, format: &Format, expected: &[String]) -> Result<Box<dyn Table>> {
    if path.is_dir() {
        format.check_unused()?;
        return Ok(Box::new(parquet::Parts::of_folder(path)?));
    }
    let mut origin = Origin::open(path)?;
    let start = origin.start()?;
    let refusals: [(&[u8], &str); 7] = [
        (b"PK\x03\x04", "a zip archive or a workbook: save the table as CSV or Parquet"),
        (b"\xd0\xcf\x11\xe0", "an Excel workbook: save the table as CSV"),
        (b"\x28\xb5\x2f\xfd", "compressed with zstd: pipe it in through zstdcat"),
        (b"\xfd7zXZ", "compressed with xz: pipe it in through xzcat"),
        (b"BZh91AY", "compressed with bzip2: pipe it in through bzcat"),
        (b"ARROW1", "an Arrow or Feather file: save the table as Parquet"),
        (b"\xff\xfe\0\0", "UTF-32: save it as UTF-8"),
    ];
    if let Some((_, what)) = refusals.iter().find(|(magic, _)| start.starts_with(magic)) {
        return Err(Error::file(origin.name(), format!("it is {what}")));
    }
    let is_array = start.starts_with(npy::MAGIC) || market::is_one(&decode::start(&origin));
    if start.starts_with(parquet::MAGIC) || is_array {
        format.check_unused()?;
    }
    if start.starts_with(parquet::MAGIC) {
        return Ok(Box::new(parquet::Parts::of_file(origin.keep()?)?));
    }
    if is_array {
        return Ok(Box::new(Arrays::new(origin)?));
    }
    Ok(Box::new(csv::Text::open(origin, format, expected)?))
}

/// The files that `open` would read. It is left to `open` to say why a folder cannot be read.
pub fn files(path: &Path) -> Vec<PathBuf> {
    if path.is_dir() { parquet::files(path) } else { vec![path.to_owned()] }
}
