//! NumPy's .npy arrays, side by side as one table. X's columns are x1, x2, ….

use std::io::{Cursor, Read};
use std::path::Path;
use std::sync::Arc;

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

use super::origin::{Origin, Stored};
use super::{BATCH_VALUES, Batch, Column, Kind, Places, Table, Task, Tasks, Wanted};
use crate::error::Result;

pub const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy itself refuses a header over 10,000 bytes.
const MOST_HEADER: u64 = 1 << 16;

#[derive(Clone)]
struct Array {
    stored: Stored,
    /// Where the values start.
    offset: u64,
    rows: u64,
    columns: usize,
    by_columns: bool,
    kind: TypeChar,
    size: usize,
    big_endian: bool,
}

impl Array {
    fn new(stored: Stored) -> Result<Self> {
        let mut start = Vec::new();
        stored.from(0).take(MOST_HEADER).read_to_end(&mut start).map_err(|error| stored.error(error))?;
        // The parser would allocate whatever length a header claims.
        if !start.starts_with(MAGIC) || matches!(start.get(6..12), Some(&[2 | 3, _, _, _, a, b]) if (a, b) != (0, 0)) {
            return Err(stored.error("it is not a .npy file"));
        }
        let mut cursor = Cursor::new(start);
        let header = NpyHeader::from_reader(&mut cursor)
            .map_err(|error| stored.error(format!("its .npy header is damaged: {error}")))?;
        let unusable =
            || stored.error(format!("it holds {}, and not f32, f64, integers or booleans", header.dtype().descr()));
        let DType::Plain(dtype) = header.dtype() else { return Err(unusable()) };
        let (kind, size) = (dtype.type_char(), dtype.size_field() as usize);
        if !matches!(
            (kind, size),
            (TypeChar::Float, 4 | 8) | (TypeChar::Int | TypeChar::Uint | TypeChar::Bool, 1 | 2 | 4 | 8)
        ) {
            return Err(unusable());
        }
        let (rows, columns) = match *header.shape() {
            [rows] => (rows, 1),
            [rows, columns] if (1..=olsgpu::MAX_COLUMNS as u64).contains(&columns) => (rows, columns as usize),
            ref shape => {
                return Err(stored.error(format!(
                    "its shape is {shape:?}, and must be (rows) or (rows, 1 to {} columns)",
                    olsgpu::MAX_COLUMNS
                )));
            }
        };
        let (offset, needed) = (cursor.position(), u128::from(rows) * (columns * size) as u128);
        if u128::from(stored.length - offset) != needed {
            let found = stored.length - offset;
            return Err(stored.error(format!(
                "it is cut short or damaged: its header calls for {needed} bytes of values, and it has {found}"
            )));
        }
        let (by_columns, big_endian) = (header.order() == Order::Fortran, dtype.endianness() == Endianness::Big);
        Ok(Self { stored, offset, rows, columns, by_columns, kind, size, big_endian })
    }

    /// `count` values from the `first`.
    fn bytes(&self, first: u64, count: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; count * self.size];
        self.stored
            .from(self.offset + first * self.size as u64)
            .read_exact(&mut bytes)
            .map_err(|error| self.stored.error(error))?;
        if self.big_endian {
            bytes.chunks_mut(self.size).for_each(<[u8]>::reverse);
        }
        Ok(bytes)
    }

    /// Adds the value at the start of every `stride` values.
    fn push(&self, bytes: &[u8], stride: usize, column: &mut Column) {
        for cell in bytes.chunks(stride * self.size) {
            match (self.kind, cell.first_chunk(), cell.first_chunk()) {
                (TypeChar::Float, Some(&wide), _) if self.size == 8 => column.push_number(f64::from_le_bytes(wide)),
                (TypeChar::Float, _, Some(&narrow)) => column.push_number(f32::from_le_bytes(narrow).into()),
                _ => {
                    let mut whole = [if self.kind == TypeChar::Int && cell[self.size - 1] > 127 { 255 } else { 0 }; 16];
                    whole[..self.size].copy_from_slice(&cell[..self.size]);
                    column.push_integer(i128::from_le_bytes(whole));
                }
            }
        }
    }
}

#[derive(Clone)]
pub struct Arrays {
    names: Vec<String>,
    /// X, and then arrays of one column each.
    arrays: Vec<Array>,
}

impl Arrays {
    pub fn new(x: Stored) -> Result<Self> {
        let x = Array::new(x)?;
        Ok(Self { names: (1..=x.columns).map(|column| format!("x{column}")).collect(), arrays: vec![x] })
    }

    pub fn open(x: &Path) -> Result<Self> {
        Self::new(Origin::open(x)?.keep()?)
    }

    /// Adds another file's one column under that name.
    pub fn join(&mut self, name: &str, path: &Path) -> Result<()> {
        let (array, x) = (Array::new(Origin::open(path)?.keep()?)?, &self.arrays[0]);
        if (array.rows, array.columns) != (x.rows, 1) {
            let (found, rows) = (format!("{} × {}", array.rows, array.columns), x.rows);
            return Err(array
                .stored
                .error(format!("it is {found}, and must be one column with the {rows} rows of {}", x.stored.name)));
        }
        self.names.push(name.to_owned());
        self.arrays.push(array);
        Ok(())
    }

    /// The array that holds a column of the table, and its column there.
    fn find(&self, column: usize) -> (usize, usize) {
        column.checked_sub(self.arrays[0].columns).map_or((0, column), |beyond| (1 + beyond, 0))
    }

    fn batch(&self, wanted: &[Wanted], first: u64, count: usize) -> Result<Batch> {
        let x = &self.arrays[0];
        let rows = (!x.by_columns).then(|| x.bytes(first * x.columns as u64, count * x.columns)).transpose()?;
        let mut columns: Vec<Column> = wanted.iter().map(|wanted| Column::new(*wanted, count)).collect();
        for (wanted, values) in wanted.iter().zip(&mut columns) {
            match (self.find(wanted.column), &rows) {
                ((0, column), Some(rows)) => x.push(&rows[column * x.size..], x.columns, values),
                ((array, column), _) => {
                    let array = &self.arrays[array];
                    array.push(&array.bytes(column as u64 * array.rows + first, count)?, 1, values);
                }
            }
        }
        Ok(Batch { file: x.stored.name.clone(), places: Places::Rows { first: first + 1, count }, columns, blank: 0 })
    }
}

impl Table for Arrays {
    fn name(&self) -> &str {
        &self.arrays[0].stored.name
    }

    fn columns(&self) -> &[String] {
        &self.names
    }

    fn kind(&self, _column: usize) -> Result<Kind> {
        Ok(Kind::Number)
    }

    fn about_rows(&self) -> Option<u64> {
        Some(self.arrays[0].rows)
    }

    fn tasks(&self, wanted: &[Wanted]) -> Result<Tasks> {
        self.arrays.iter().try_for_each(|array| array.stored.check_unchanged())?;
        let (shared, rows, size) = (
            Arc::new((self.clone(), wanted.to_vec())),
            self.arrays[0].rows,
            (BATCH_VALUES / self.names.len()).max(256),
        );
        Ok(Box::new((0..rows).step_by(size).map(move |first| {
            let shared = shared.clone();
            Ok(Box::new(move || shared.0.batch(&shared.1, first, (rows - first).min(size as u64) as usize)) as Task)
        })))
    }

    fn is_positional(&self) -> bool {
        true
    }

    fn is_f32(&self, column: usize) -> bool {
        let array = &self.arrays[self.find(column).0];
        (array.kind, array.size) == (TypeChar::Float, 4)
    }
}
