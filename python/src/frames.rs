//! Tables: a file, a frame's Arrow stream, or NumPy's columns made into such a stream with no copy.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::path::PathBuf;
use std::ptr::NonNull;
use std::sync::Arc;

use arrow_array::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use arrow_array::{
    Array, ArrayRef, BooleanArray, LargeStringArray, RecordBatch, RecordBatchIterator, RecordBatchOptions,
    RecordBatchReader, make_array, new_null_array,
};
use arrow_buffer::{Buffer, NullBuffer};
use arrow_data::ArrayData;
use arrow_schema::{ArrowError, DataType, Field, Schema};
use olsgpu_tables::table::{UNORDERED, UNUSABLE, tidy};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::arrays::Flat;
use crate::call::{DataError, Link, exception};
use crate::fits::unreadable;
use crate::process::Local;

#[derive(FromPyObject)]
enum Levels {
    Text(Vec<String>),
    Values(Box<Piece>),
}

/// `olsgpu._columns.Piece`.
#[derive(FromPyObject)]
struct Piece {
    /// Arrow's name for the type of the values, or of the codes.
    kind: String,
    rows: usize,
    values: Flat<u8>,
    missing: Option<Flat<u8>>,
    levels: Option<Levels>,
}

impl FromPyObject<'_, '_> for Box<Piece> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        object.extract().map(Self::new)
    }
}

impl Piece {
    fn array(self) -> Result<ArrayRef, ArrowError> {
        let nulls = self.missing.map(|missing| missing.slice().iter().map(|&is| is == 0).collect::<NullBuffer>());
        let (kind, bytes) = (self.kind.parse::<DataType>()?, self.values.slice());
        if kind == DataType::Boolean {
            return Ok(Arc::new(BooleanArray::new(bytes.iter().map(|&byte| byte != 0).collect(), nulls)));
        }
        let (start, length) = (NonNull::from(bytes).cast(), bytes.len());
        // SAFETY: the buffer owns the `Flat`, whose memory stays where it is for as long as that lives.
        let buffer = unsafe { Buffer::from_custom_allocation(start, length, Arc::new(AssertUnwindSafe(self.values))) };
        let levels = match self.levels {
            Some(Levels::Text(names)) => Some(Arc::new(LargeStringArray::from(names)) as ArrayRef),
            Some(Levels::Values(values)) => Some(values.array()?),
            None => None,
        };
        let kind = levels
            .iter()
            .fold(kind, |codes, levels| DataType::Dictionary(codes.into(), levels.data_type().clone().into()));
        let data = ArrayData::builder(kind).len(self.rows).nulls(nulls).add_buffer(buffer).align_buffers(true);
        Ok(make_array(data.child_data(levels.iter().map(Array::to_data).collect()).build()?))
    }
}

/// `olsgpu._columns.Column`.
#[derive(FromPyObject)]
pub struct Column {
    name: String,
    /// One for each batch, or none if the column is not to be read.
    pieces: Vec<Piece>,
    ordered: bool,
    unusable: Option<String>,
}

fn not_arrow(error: ArrowError) -> PyErr {
    DataError::new_err(format!("the data frame cannot be read as Arrow: {error}"))
}

fn of_batches(
    fields: Vec<Field>,
    batches: impl Iterator<Item = Result<(Vec<ArrayRef>, usize), ArrowError>>,
) -> PyResult<olsgpu::Table> {
    let schema = Arc::new(Schema::new(fields));
    let batch = |(arrays, rows)| {
        RecordBatch::try_new_with_options(schema.clone(), arrays, &RecordBatchOptions::new().with_row_count(Some(rows)))
    };
    let batches: Vec<RecordBatch> = batches.map(|found| batch(found?)).collect::<Result<_, _>>().map_err(not_arrow)?;
    let mut stream = FFI_ArrowArrayStream::new(Box::new(RecordBatchIterator::new(batches.into_iter().map(Ok), schema)));
    // SAFETY: the stream was made just now.
    unsafe { olsgpu::Table::from_arrow_stream((&raw mut stream).cast()) }.map_err(exception)
}

/// It holds a device only if it is resident.
#[pyclass(frozen, module = "olsgpu._native")]
pub struct Table {
    plain: olsgpu::Table,
    resident: Option<Local<olsgpu::Table>>,
}

impl Table {
    fn new(plain: olsgpu::Table) -> Self {
        Self { plain, resident: None }
    }

    /// A forked process has the values, but not what its parent made of them.
    pub fn table(&self) -> olsgpu::Table {
        self.resident.as_ref().and_then(|resident| resident.get().ok()).map_or(&self.plain, |table| table).clone()
    }
}

#[pymethods]
impl Table {
    /// `reading` is the options as JSON.
    #[staticmethod]
    fn of_path(py: Python, path: PathBuf, reading: &str) -> PyResult<Self> {
        let reading = serde_json::from_str(reading).map_err(unreadable)?;
        Link::default().run(py, move |_| Ok(olsgpu::Table::open(path, &reading)?.replayable())).map(Self::new)
    }

    /// With `wanted`, the other columns are let go as they come. `unusable` has the types of some that only stand in.
    #[staticmethod]
    fn of_stream(
        py: Python,
        capsule: &Bound<PyCapsule>,
        wanted: Option<Vec<String>>,
        unusable: HashMap<String, String>,
    ) -> PyResult<Self> {
        let stream = capsule.pointer_checked(Some(c"arrow_array_stream"))?;
        // SAFETY: Arrow's protocol gives that name to a capsule that holds a stream, which its consumer takes over.
        let mut reader = unsafe { RecordBatchStreamReader::from_raw(stream.as_ptr().cast()) }.map_err(not_arrow)?;
        let schema = reader.schema();
        let is_wanted = |field: &Field| {
            wanted.as_ref().is_none_or(|wanted| wanted.iter().any(|name| *name == tidy(field.name().into())))
        };
        let field = |field: &Arc<Field>| {
            if let Some(what) = unusable.get(field.name()) {
                Field::new(field.name(), DataType::Null, true)
                    .with_metadata(HashMap::from([(UNUSABLE.to_owned(), what.clone())]))
            } else if is_wanted(field) {
                Field::clone(field).with_nullable(true)
            } else {
                Field::new(field.name(), DataType::Null, true)
            }
        };
        let (fields, mut batches) = (schema.fields().iter().map(field).collect::<Vec<_>>(), Vec::new());
        while let Some(batch) = py.detach(|| reader.next()).transpose().map_err(not_arrow)? {
            py.check_signals()?;
            let kept = |(array, field): (&ArrayRef, &Field)| match field.data_type() {
                DataType::Null => new_null_array(&DataType::Null, array.len()),
                _ => array.clone(),
            };
            batches.push(Ok((batch.columns().iter().zip(&fields).map(kept).collect(), batch.num_rows())));
        }
        of_batches(fields, batches.into_iter()).map(Self::new)
    }

    /// `sizes` are the rows of each batch, of which there is at least one.
    #[staticmethod]
    fn of_columns(columns: Vec<Column>, sizes: Vec<usize>) -> PyResult<Self> {
        let (mut fields, mut batches) = (Vec::new(), sizes.iter().map(|&rows| (Vec::new(), rows)).collect::<Vec<_>>());
        for Column { name, pieces, ordered, unusable } in columns {
            let mut pieces = pieces.into_iter();
            for (arrays, rows) in &mut batches {
                arrays.push(
                    pieces
                        .next()
                        .map_or_else(|| Ok(new_null_array(&DataType::Null, *rows)), Piece::array)
                        .map_err(not_arrow)?,
                );
            }
            let notes = unusable
                .map(|what| (UNUSABLE.to_owned(), what))
                .into_iter()
                .chain((!ordered).then(|| (UNORDERED.to_owned(), String::new())));
            let kind = batches[0].0[fields.len()].data_type().clone();
            fields.push(Field::new(name, kind, true).with_metadata(notes.collect::<HashMap<_, _>>()));
        }
        of_batches(fields, batches.into_iter().map(Ok)).map(Self::new)
    }

    fn resident(&self) -> Self {
        Self { plain: self.plain.clone(), resident: Some(Local::new(self.plain.clone().resident(), true)) }
    }
}
