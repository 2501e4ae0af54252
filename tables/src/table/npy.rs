//! NumPy's .npy arrays.

use std::io::{Cursor, Read};
use std::ops::Range;

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

use super::origin::Stored;
use super::{Column, Wanted};
use crate::error::Result;

pub const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy itself refuses a header over 10,000 bytes.
const MOST_HEADER: u64 = 1 << 16;

#[derive(Clone)]
pub struct Npy {
    pub stored: Stored,
    /// Where the values start.
    offset: u64,
    pub rows: u64,
    pub columns: usize,
    by_columns: bool,
    kind: TypeChar,
    size: usize,
    big_endian: bool,
}

/// The parser allocates whatever length a header claims, takes exponential time over brackets, and overflows on a huge shape.
fn beyond_the_parser(start: &[u8]) -> Option<&'static str> {
    let (length, text) = match *start.get(6..)? {
        [1, _, a, b, ref text @ ..] | [_, _, a, b, 0, 0, ref text @ ..] => (u16::from_le_bytes([a, b]), text),
        [_, _, _, _, _, _, ..] => return Some("its .npy header is damaged: it claims to be longer than any is"),
        _ => return None,
    };
    let text = String::from_utf8_lossy(&text[..text.len().min(length.into())]);
    let numbers = text
        .split(|c: char| !c.is_ascii_hexdigit() && !"_xo".contains(c))
        .filter(|word| word.contains(char::is_numeric));
    let size = |word: &str| word.parse().unwrap_or(16f64.powi(word.len() as i32)).max(1.0);
    if text.matches(['(', '[', '{']).count() > 2 {
        Some("it holds records or nested values, and not f32, f64, integers or booleans")
    } else {
        (numbers.map(size).product::<f64>() > 1e19).then_some("its .npy header is damaged: no file has so many values")
    }
}

impl Npy {
    pub fn new(stored: Stored) -> Result<Self> {
        let mut start = Vec::new();
        stored.from(0).take(MOST_HEADER).read_to_end(&mut start).map_err(|error| stored.error(error))?;
        if let Some(problem) = beyond_the_parser(&start) {
            return Err(stored.error(problem));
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
            [rows, columns] if (1..=crate::MAX_COLUMNS as u64).contains(&columns) => (rows, columns as usize),
            ref shape => {
                return Err(stored.error(format!(
                    "its shape is {shape:?}, and must be (rows) or (rows, 1 to {} columns)",
                    crate::MAX_COLUMNS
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

    /// An array that is stored by rows is read once for all its columns, into `held`.
    pub fn column(
        &self,
        column: usize,
        rows: Range<u64>,
        wanted: Wanted,
        held: &mut Option<Vec<u8>>,
    ) -> Result<Column> {
        let count = (rows.end - rows.start) as usize;
        let mut values = Column::new(wanted, count);
        if self.by_columns {
            self.push(&self.bytes(column as u64 * self.rows + rows.start, count)?, 1, &mut values);
            return Ok(values);
        }
        let bytes = match held {
            Some(bytes) => bytes,
            None => held.insert(self.bytes(rows.start * self.columns as u64, count * self.columns)?),
        };
        self.push(&bytes[column * self.size..], self.columns, &mut values);
        Ok(values)
    }

    pub fn has_integers(&self) -> bool {
        self.kind != TypeChar::Float
    }

    pub fn is_f32(&self) -> bool {
        (self.kind, self.size) == (TypeChar::Float, 4)
    }
}
