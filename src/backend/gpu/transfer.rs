//! Moves whole matrices between the host and the device.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;
use futures_lite::future::block_on;
use wgpu::WriteOnly;

use super::GpuBackend;
use super::sending::{piece, send};
use super::staging::{fill, fill_rows};
use crate::data::{Home, Matrix, Parts, Values};
use crate::device::{Gpu, Region};
use crate::number::Number;
use crate::{Error, Result};

impl Home for Gpu {
    fn fetch(&self, matrix: &Matrix) -> Result<Matrix<'static>> {
        block_on(GpuBackend::plain(self).download(matrix))
    }
}

impl fmt::Debug for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.info.name)
    }
}

impl GpuBackend<'_> {
    /// A buffer of the caller's own, for so many values of so many bytes, that one binding covers.
    pub(super) async fn bindable(&self, what: &'static str, (count, size): (u64, usize)) -> Result<wgpu::Buffer> {
        self.gpu().buffer(what, count.saturating_mul(size as u64), self.gpu().caps.binding_bytes).await
    }

    /// The same with unspecified contents, which may be a spare.
    pub(super) async fn reused(&self, what: &'static str, (count, size): (u64, usize)) -> Result<wgpu::Buffer> {
        match self.spares.take(count.saturating_mul(size as u64)) {
            Some(buffer) => Ok(buffer),
            None => self.bindable(what, (count, size)).await,
        }
    }

    /// A new buffer of so many values of so many bytes.
    async fn filled(
        &mut self,
        (count, size): (usize, usize),
        write: impl Fn(Range<usize>, WriteOnly<'_, [u8]>),
    ) -> Result<wgpu::Buffer> {
        let (gpu, bytes) = (self.gpu(), (count as u64).saturating_mul(size as u64));
        let buffer = gpu.buffer("the matrix", bytes, gpu.device.limits().max_buffer_size).await?;
        send(&mut self.batch, &Region::of(&buffer, 0, bytes), size, write).await?;
        Ok(buffer)
    }

    async fn send<T: Pod>(&mut self, count: usize, value: impl Fn(usize) -> T + Sync) -> Result<wgpu::Buffer> {
        self.filled((count, size_of::<T>()), |part, out| fill(part, &value, out)).await
    }

    /// A row-major copy of a dense matrix in host memory. Nothing shows that it arrived until the next readback.
    pub async fn send_by_rows(&mut self, matrix: &Matrix<'_>, number: Number) -> Result<Matrix<'static>> {
        let (view, (rows, columns)) = (matrix.host().expect("it is dense and in host memory"), matrix.shape());
        let buffer = match columns * number.bytes() {
            size if size > 0 && size <= piece(self.gpu(), 1) => {
                self.filled((rows, size), |part, out| fill_rows(view.rows(part), number, out)).await?
            }
            _ => {
                let values =
                    self.send_values(rows.saturating_mul(columns), number, |at| view.get(at / columns, at % columns));
                return Matrix::row_major(values.await?, rows, columns);
            }
        };
        Matrix::row_major(Values::of_buffer(&buffer, number), rows, columns)
    }

    /// Nothing shows that they arrived until the next readback, or [`finish`](Self::finish).
    pub async fn send_values(
        &mut self,
        count: usize,
        number: Number,
        value: impl Fn(usize) -> f64 + Sync,
    ) -> Result<Values<'static>> {
        let buffer = match number {
            Number::F32 => self.send(count, |at| value(at) as f32).await?,
            _ => self.send(count, value).await?,
        };
        Ok(Values::of_buffer(&buffer, number))
    }

    /// A copy on the device of a matrix in host memory, in `number`. A dense one is packed, and a sparse one sorted.
    /// It waits for the copy, since no later readback would show that a part was dropped.
    pub async fn upload(
        &mut self,
        matrix: &Matrix<'_>,
        number: Number,
        home: Arc<dyn Home>,
    ) -> Result<Matrix<'static>> {
        let (rows, columns) = matrix.shape();
        match matrix.parts() {
            Parts::Dense { .. } => {
                let sent = match matrix.layout.by_columns() && columns > 1 {
                    true => self.send_by_rows(&matrix.transposed(), number).await?.transposed(),
                    false => self.send_by_rows(matrix, number).await?,
                };
                self.batch.finish().await.map(|()| sent)
            }
            Parts::Csc { .. } => Ok(Box::pin(self.upload(&matrix.transposed(), number, home)).await?.transposed()),
            Parts::Csr { .. } => {
                let sorted = matrix.sorted_rows()?;
                let (lines, sparsity) = sorted.lines().zip(sorted.sparsity()).expect("it is sparse and in host memory");
                let (first, bytes) = (lines.span(0..0).start, 4 * sparsity.entries as u64);
                if sparsity.entries > u32::MAX as usize {
                    return Err(Error::TooLarge { what: "a sparse matrix", bytes, limit: 4 * u64::from(u32::MAX) });
                }
                let pointers = self.send(rows + 1, |row| lines.span(0..row).len() as u32).await?;
                let indices = self.send(sparsity.entries, |entry| lines.index(first + entry) as u32).await?;
                let values = self.send_values(sparsity.entries, number, |entry| lines.value(first + entry)).await?;
                self.batch.finish().await?;
                Ok(Matrix::csr_on_device((rows, columns), [pointers, indices], values, sparsity, home))
            }
        }
    }

    /// `count` values from the `first`.
    pub async fn receive<T: Pod>(&mut self, buffer: &wgpu::Buffer, first: usize, count: usize) -> Result<Vec<T>> {
        if !buffer.usage().contains(wgpu::BufferUsages::COPY_SRC) {
            return Err(Error::Buffer { reason: "it must be read back, and lacks COPY_SRC usage" });
        }
        let size = size_of::<T>();
        if (first as u128 + count as u128) * size as u128 > buffer.size().into() {
            return Err(Error::Buffer { reason: "it is too short for the matrix" });
        }
        let (mut values, most) = (Vec::with_capacity(count), piece(self.gpu(), size));
        for start in (0..count).step_by(most) {
            let part = Region::of(buffer, ((first + start) * size) as u64, (most.min(count - start) * size) as u64);
            values.extend_from_slice(bytemuck::cast_slice(self.batch.read(&[&part]).await?.part(0)));
        }
        Ok(values)
    }

    pub async fn receive_values(&mut self, values: &Values<'_>, first: usize, count: usize) -> Result<Values<'static>> {
        let buffer = values.buffer().ok_or(Error::Buffer { reason: "the values must be in a buffer too" })?;
        Ok(match values.number() {
            Number::F32 => self.receive::<f32>(buffer, first, count).await?.into(),
            _ => self.receive::<f64>(buffer, first, count).await?.into(),
        })
    }

    /// A copy in host memory of a matrix on the device.
    pub async fn download(&mut self, matrix: &Matrix<'_>) -> Result<Matrix<'static>> {
        match matrix.parts() {
            Parts::Dense { values, strides, offset } => {
                let span = matrix.layout.span() as usize;
                Matrix::strided(self.receive_values(values, offset, span).await?, matrix.shape(), strides, 0)
            }
            Parts::Csc { .. } => Ok(Box::pin(self.download(&matrix.transposed())).await?.transposed()),
            Parts::Csr { pointers, indices, values } => {
                let (pointers, indices) = pointers.buffer().zip(indices.buffer()).expect("it is resident");
                self.receive_rows(matrix.shape(), [pointers, indices], values).await
            }
        }
    }

    /// A checked copy of the CSR matrix in these buffers.
    pub async fn receive_rows(
        &mut self,
        shape: (usize, usize),
        [pointers, indices]: [&wgpu::Buffer; 2],
        values: &Values<'_>,
    ) -> Result<Matrix<'static>> {
        let pointers = self.receive::<u32>(pointers, 0, shape.0.saturating_add(1)).await?;
        let entries = pointers[shape.0] as usize;
        let indices = self.receive::<u32>(indices, 0, entries).await?;
        Matrix::csr(shape, pointers, indices, self.receive_values(values, 0, entries).await?)
    }
}
