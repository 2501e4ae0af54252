//! Columns that were added together, and how some of them become a matrix.

use std::ops::Range;
use std::sync::Arc;

use crate::Result;
use crate::backend::Place;
use crate::backend::gpu::GpuBackend;
use crate::data::{Matrix, Values};
use crate::device::{Gpu, Spares};
use crate::number::Number;

pub struct Block {
    /// Consecutive rows. On the device each is row-major, and fits a binding.
    pieces: Vec<Matrix<'static>>,
}

/// All the rows if a binding holds them at so many bytes each. Otherwise a power of two, so that all such pieces nest.
pub fn piece_rows(gpu: &Gpu, rows: usize, row_bytes: usize) -> usize {
    let most = ((gpu.caps.binding_bytes - 2 * gpu.caps.binding_alignment) as usize / row_bytes).max(1);
    if rows <= most { rows } else { 1 << most.ilog2() }
}

impl Block {
    /// f64 stays on the host if the device has none. A fit then sends it as pairs of f32, which the device keeps.
    pub async fn new(place: &Place, values: &Matrix<'_>) -> Result<Self> {
        let (rows, number) = (values.rows(), values.number());
        let Some(gpu) = place.gpu.as_ref().filter(|gpu| gpu.caps.has(number)) else {
            return Ok(Self { pieces: vec![values.owned()] });
        };
        let (mut stages, size) = (GpuBackend::plain(gpu), piece_rows(gpu, rows, values.columns() * number.bytes()));
        let mut pieces = Vec::new();
        for start in (0..rows).step_by(size) {
            pieces.push(stages.send_by_rows(&values.part(start..rows.min(start + size)), number).await?);
        }
        stages.finish().await.map(|()| Self { pieces })
    }

    /// Its first piece, which has the type, the place and the most rows of any.
    pub fn first(&self) -> &Matrix<'static> {
        &self.pieces[0]
    }

    pub fn has(&self, buffer: &wgpu::Buffer) -> bool {
        self.pieces.iter().any(|piece| piece.buffer() == Some(buffer))
    }

    /// One whole column. It is brought to the host if it is in several pieces, or `on_host`.
    pub async fn column(&self, gpu: Option<&Gpu>, place: usize, on_host: bool) -> Result<Matrix<'static>> {
        let mut parts: Vec<Matrix> = self.pieces.iter().map(|piece| piece.some_columns(place..place + 1)).collect();
        let Some(gpu) = gpu.filter(|_| parts[0].is_resident() && (on_host || parts.len() > 1)) else {
            return Ok(parts.remove(0));
        };
        let mut values = Vec::new();
        for part in &parts {
            values.extend(GpuBackend::plain(gpu).column_on_host(part).await?.to_vec()?);
        }
        Ok(Matrix::vector(Values::rounded(values, parts[0].number())))
    }

    /// Rows that lie within one piece.
    pub fn rows(&self, rows: Range<usize>) -> Matrix<'static> {
        let size = self.first().rows();
        self.pieces[rows.start / size].part(rows.start % size..rows.start % size + rows.len())
    }
}

/// These rows of these columns in `number`, on the device if `resident`.
pub async fn matrix(
    (gpu, spares): (Option<&Gpu>, &Arc<Spares>),
    (columns, rows): (&[(&Block, usize)], Range<usize>),
    (number, resident): (Number, bool),
) -> Result<Matrix<'static>> {
    let (block, first) = (columns[0].0.rows(rows.clone()), columns[0].1);
    let is_run =
        (first..).zip(columns).all(|(place, column)| std::ptr::eq(column.0, columns[0].0) && column.1 == place);
    // The device would read the block's other columns too.
    let is_tight = columns.len() == block.columns() || !resident;
    if is_run && is_tight && (block.number(), block.is_resident()) == (number, resident) {
        return Ok(block.some_columns(first..first + columns.len()));
    }
    let mut parts: Vec<Matrix> =
        columns.iter().map(|&(block, place)| block.rows(rows.clone()).some_columns(place..place + 1)).collect();
    let Some(mut stages) = gpu.map(GpuBackend::plain) else { return Ok(Matrix::side_by_side(&parts, number)) };
    if resident {
        stages.spares = spares.clone();
        let joined = stages.side_by_side(&parts, number).await?;
        return stages.finish().await.map(|()| joined);
    }
    for part in parts.iter_mut().filter(|part| part.is_resident()) {
        *part = stages.column_on_host(part).await?;
    }
    Ok(Matrix::side_by_side(&parts, number))
}
