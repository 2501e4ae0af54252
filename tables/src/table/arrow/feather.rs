//! Feather, which is Arrow's own file format, and its stream format. One batch is held at a time.

use std::io::BufReader;
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::{ArrowError, Field, Fields};

use super::{declared_levels, frame};
use crate::error::{Error, Result};
use crate::table::origin::Stored;
use crate::table::{Kind, Table, Tasks, Wanted};

const FILE: &[u8] = b"ARROW1";
const STREAM: &[u8] = b"\xff\xff\xff\xff";

pub struct Feather {
    stored: Stored,
    fields: Fields,
    names: Vec<String>,
}

fn damaged(stored: &Stored, error: ArrowError) -> Error {
    stored.error(format!("it is cut short, damaged or not Feather ({error})"))
}

fn reader(stored: &Stored, columns: Option<Vec<usize>>) -> Result<Box<dyn RecordBatchReader + Send>> {
    stored.check_unchanged()?;
    let (mut start, bytes) = ([0; FILE.len()], BufReader::new(stored.from(0)));
    let is_file = std::io::Read::read_exact(&mut stored.from(0), &mut start).is_ok() && start == FILE;
    let open = || -> Result<Box<dyn RecordBatchReader + Send>, ArrowError> {
        Ok(if is_file {
            Box::new(FileReader::try_new(bytes, columns)?)
        } else {
            Box::new(StreamReader::try_new(bytes, columns)?)
        })
    };
    open().map_err(|error| damaged(stored, error))
}

impl Feather {
    pub fn is_one(start: &[u8]) -> bool {
        start.starts_with(FILE) || start.starts_with(STREAM)
    }

    pub fn open(stored: Stored) -> Result<Self> {
        let fields = reader(&stored, None)?.schema().fields().clone();
        Ok(Self { names: fields.iter().map(|field| super::name_of(field)).collect(), fields, stored })
    }

    fn field(&self, column: usize) -> &Field {
        &self.fields[column]
    }
}

impl Table for Feather {
    fn name(&self) -> &str {
        &self.stored.name
    }

    fn columns(&self) -> &[String] {
        &self.names
    }

    fn kind(&self, column: usize) -> Result<Kind> {
        Ok(super::kind_of(self.field(column)).map_err(|problem| self.stored.error(problem))?.unwrap_or(Kind::Number))
    }

    fn about_rows(&self) -> Option<u64> {
        Some(self.stored.length / (8 * self.names.len().max(1)) as u64)
    }

    fn tasks(&self, wanted: &[Wanted]) -> Result<Tasks> {
        let check = |wanted: &Wanted| super::check(self.field(wanted.column), *wanted);
        wanted.iter().try_for_each(check).map_err(|problem| self.stored.error(problem))?;
        let mut columns: Vec<usize> = wanted.iter().map(|wanted| wanted.column).collect();
        columns.sort_unstable();
        columns.dedup();
        let (wanted, stored, mut next): (Arc<[Wanted]>, _, _) = (wanted.into(), self.stored.clone(), 1);
        Ok(Box::new(reader(&stored, Some(columns.clone()))?.flat_map(move |batch| -> Tasks {
            let batch = match batch {
                Ok(batch) => batch,
                Err(error) => return Box::new(std::iter::once(Err(damaged(&stored, error)))),
            };
            let array =
                |wanted: &Wanted| batch.column(columns.partition_point(|&column| column < wanted.column)).clone();
            let first = next;
            next += batch.num_rows() as u64;
            Box::new(frame::tasks(
                (stored.name.clone(), first),
                (wanted.iter().map(array).collect(), batch.num_rows()),
                wanted.clone(),
            ))
        })))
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
        if !super::declares_order(self.field(column)) {
            return Ok(Vec::new());
        }
        let first: Option<RecordBatch> = reader(&self.stored, Some(vec![column]))?
            .next()
            .transpose()
            .map_err(|error| damaged(&self.stored, error))?;
        Ok(declared_levels(first.iter().map(|batch| &**batch.column(0))))
    }

    fn notes(&self, wanted: &[Wanted]) -> Vec<String> {
        super::notes(wanted.iter().map(|wanted| self.field(wanted.column)))
    }
}
