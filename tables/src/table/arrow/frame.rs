//! A data frame: Arrow batches in memory, from the C stream interface.

use std::ffi::c_void;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::ffi_stream::RecordBatchStreamReader;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchReader, downcast_integer_array};
use arrow_schema::{ArrowError, Field, Fields};
use rayon::prelude::*;

use super::{convert, declared_levels};
use crate::error::{Error, Result};
use crate::table::{BATCH_VALUES, Batch, Floats, Kind, Labels, Places, Table, Task, Tasks, Wanted};

const NAME: &str = "the data frame";

pub struct Frame {
    fields: Fields,
    names: Vec<String>,
    batches: Vec<RecordBatch>,
}

/// The tasks for one Arrow batch, whose columns are those wanted and whose first row has that number.
pub(super) fn tasks(
    (file, first): (Arc<str>, u64),
    (arrays, rows): (Vec<ArrayRef>, usize),
    wanted: Arc<[Wanted]>,
) -> impl Iterator<Item = Result<Task>> + Send {
    let size = rows.div_ceil(rows.div_ceil((BATCH_VALUES / wanted.len().max(1)).max(256)).max(1)).max(1);
    (0..rows).step_by(size).map(move |start| {
        let (file, wanted, count) = (file.clone(), wanted.clone(), size.min(rows - start));
        let arrays: Vec<ArrayRef> = arrays.iter().map(|array| array.slice(start, count)).collect();
        Ok(Box::new(move || {
            let columns = arrays.iter().zip(&*wanted).map(|(array, &wanted)| convert(array, wanted)).collect();
            Ok(Batch { file, places: Places::Rows { first: first + start as u64, count }, columns, blank: 0 })
        }) as Task)
    })
}

impl Frame {
    /// Takes over a stream, and holds its batches without copying them.
    ///
    /// # Safety
    ///
    /// `stream` must point to a valid `ArrowArrayStream`, which is left released.
    pub unsafe fn from_stream(stream: *mut c_void) -> Result<Self> {
        let unreadable = |error: ArrowError| Error::file(NAME, format!("it cannot be read as Arrow: {error}"));
        // SAFETY: the caller's promise is the one that this call asks for.
        let reader = unsafe { RecordBatchStreamReader::from_raw(stream.cast()) }.map_err(unreadable)?;
        let fields = reader.schema().fields().clone();
        let names = fields.iter().map(|field| super::name_of(field)).collect();
        Ok(Self { fields, names, batches: reader.collect::<Result<_, _>>().map_err(unreadable)? })
    }

    fn field(&self, column: usize) -> &Field {
        &self.fields[column]
    }
}

impl Table for Frame {
    fn name(&self) -> &str {
        NAME
    }

    fn columns(&self) -> &[String] {
        &self.names
    }

    fn kind(&self, column: usize) -> Result<Kind> {
        Ok(super::kind_of(self.field(column)).map_err(|problem| Error::file(NAME, problem))?.unwrap_or(Kind::Number))
    }

    fn about_rows(&self) -> Option<u64> {
        Some(self.batches.iter().map(|batch| batch.num_rows() as u64).sum())
    }

    fn tasks(&self, wanted: &[Wanted]) -> Result<Tasks> {
        let check = |wanted: &Wanted| super::check(self.field(wanted.column), *wanted);
        wanted.iter().try_for_each(check).map_err(|problem| Error::file(NAME, problem))?;
        let (wanted, file, mut next): (Arc<[Wanted]>, Arc<str>, _) = (wanted.into(), NAME.into(), 0);
        Ok(Box::new(self.batches.clone().into_iter().flat_map(move |batch| {
            let arrays = wanted.iter().map(|wanted| batch.column(wanted.column).clone()).collect();
            let first = next;
            next += batch.num_rows() as u64;
            tasks((file.clone(), first), (arrays, batch.num_rows()), wanted.clone())
        })))
    }

    fn floats(&self, column: usize) -> Option<Vec<Floats>> {
        let piece = |batch: &RecordBatch| {
            let array =
                batch.column(column).as_primitive_opt::<Float64Type>().filter(|array| array.null_count() == 0)?;
            Some(Arc::new(array.values().clone()) as Floats)
        };
        self.batches.iter().map(piece).collect()
    }

    fn is_integers(&self, column: usize) -> bool {
        self.field(column).data_type().is_integer()
            && self.batches.iter().all(|batch| batch.column(column).null_count() == 0)
    }

    fn write_keys(&self, column: usize, mut keys: &mut [u64]) -> bool {
        fn write<T: Copy + Sync + Into<i128>>(values: &[T], keys: &mut [u64]) -> bool {
            keys.par_chunks_mut(1 << 14).zip(values.par_chunks(1 << 14)).all(|(keys, values)| {
                keys.iter_mut().zip(values).for_each(|(key, &value)| *key = value.into() as u64);
                keys.iter().max().is_none_or(|&most| most < Labels::MOST_WHOLE.into())
            })
        }
        let pieces = self.batches.iter().map(|batch| (&**batch.column(column), keys.split_off_mut(..batch.num_rows())));
        self.is_integers(column)
            && pieces.collect::<Vec<_>>().into_par_iter().all(|(array, keys)| {
                keys.is_some_and(|keys| downcast_integer_array!(array => write(array.values(), keys), _ => false))
            })
    }

    fn has_times(&self, column: usize) -> bool {
        super::has_times(self.field(column))
    }

    fn is_single(&self, column: usize) -> bool {
        super::is_single(self.field(column))
    }

    fn rounds(&self, column: usize) -> bool {
        super::rounds(self.field(column))
    }

    fn order(&self, column: usize) -> Result<Vec<String>> {
        let batches = self.batches.iter().filter(|_| super::declares_order(self.field(column)));
        Ok(declared_levels(batches.map(|batch| &**batch.column(column))))
    }

    fn notes(&self, wanted: &[Wanted]) -> Vec<String> {
        super::notes(wanted.iter().map(|wanted| self.field(wanted.column)))
    }
}
