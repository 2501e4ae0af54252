//! Files and data frames as named columns, read in batches.

mod arrays;
mod arrow;
mod batch;
mod csv;
mod date;
mod decode;
mod market;
mod npy;
mod origin;
mod parallel;
mod parquet;
mod reading;
mod source;
mod stata;
mod workbook;

pub use arrow::{Frame, UNORDERED, UNUSABLE};
pub use batch::{Batch, Column, Labels, Places, number_label, tidy};
pub use csv::resembles_number;
pub use date::Date;
pub use parallel::in_order;
pub use reading::{Dialect, Reading};
pub use source::{Source, files};

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::error::Result;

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
    /// Numbers that stand for levels: a factor as a term, and numbers in arithmetic.
    Category,
}

/// By the columns' names.
pub type Kinds = BTreeMap<String, Kind>;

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
    /// Whether two spellings of one number are [`Error::Codes`](crate::Error::Codes), and not one level.
    pub may_be_codes: bool,
    /// The day that dates count from, itself in days since 1970.
    pub origin: i64,
}

impl Wanted {
    pub fn new(column: usize, kind: Kind, as_labels: bool) -> Self {
        Self { column, kind, as_labels, as_keys: false, as_sparse: false, may_be_codes: false, origin: 0 }
    }
}

/// The work of making one batch, which any thread can do.
pub type Task = Box<dyn FnOnce() -> Result<Batch> + Send>;
pub type Tasks = Box<dyn Iterator<Item = Result<Task>> + Send>;

pub type Floats = std::sync::Arc<dyn AsRef<[f64]> + Send + Sync>;

pub trait Table: Send + Sync {
    /// For messages.
    fn name(&self) -> &str;

    /// A column with no name has an empty one.
    fn columns(&self) -> &[String];

    /// What `.` stands for.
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

    fn keep(&self) -> Result<()> {
        Ok(())
    }

    /// The column's own memory in consecutive pieces, if it is f64 in memory with no nulls.
    fn floats(&self, _column: usize) -> Option<Vec<Floats>> {
        None
    }

    /// Whether it is integers in memory with no nulls.
    fn is_integers(&self, _column: usize) -> bool {
        false
    }

    /// Writes such a column's values. False if they are not all what [`Labels::whole`] gives.
    fn write_keys(&self, _column: usize, _keys: &mut [u64]) -> bool {
        false
    }

    /// Whether the column's numbers are stored as f32, and are to be fitted as that.
    fn is_f32(&self, _column: usize) -> bool {
        false
    }

    /// Whether they have been rounded to f32, however they are fitted.
    fn is_single(&self, column: usize) -> bool {
        self.is_f32(column)
    }

    fn is_sparse(&self, _column: usize) -> bool {
        false
    }

    /// Whether a column of numbers or dates has words, units or the like, so that as a factor it is text.
    fn has_words(&self, _column: usize) -> bool {
        false
    }

    /// Whether a column of dates may have times of day.
    fn has_times(&self, _column: usize) -> bool {
        false
    }

    /// Whether a column's numbers may have more digits than an f64.
    fn rounds(&self, _column: usize) -> bool {
        false
    }

    /// The levels in the order that the column declares, if it declares one.
    fn order(&self, _column: usize) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Whether the columns are known only by their positions.
    fn is_positional(&self) -> bool {
        false
    }

    /// Whether the options for reading text apply to it.
    fn is_text(&self) -> bool {
        false
    }

    /// What a saved model keeps of how these columns were read.
    fn dialect(&self, _wanted: &[Wanted]) -> Dialect {
        Dialect::default()
    }

    /// What was assumed about the file, once it has been read.
    fn notes(&self, _wanted: &[Wanted]) -> Vec<String> {
        Vec::new()
    }

    /// Those of the notes that a prediction must pass on, since the fit's did not cover them.
    fn doubts(&self) -> Vec<String> {
        Vec::new()
    }

    /// What may be wrong with it.
    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }
}

/// A pass whose batches must be made in order, so that nothing is left to the tasks.
fn ready(batches: impl Iterator<Item = Result<Batch>> + Send + 'static) -> Tasks {
    Box::new(batches.map(|batch| batch.map(|batch| Box::new(|| Ok(batch)) as Task)))
}
