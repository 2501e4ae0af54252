//! Moves matrices between the host and the device.

use futures_lite::future::block_on;

use crate::backend::gpu::GpuBackend;
use crate::data::{Matrix, Values};
use crate::{Engine, Result};

impl Engine {
    /// A copy on this engine's device of a dense or sparse matrix. A sparse one gets u32 indices, sorted and without duplicates.
    pub fn upload(&self, matrix: &Matrix) -> Result<Matrix<'static>> {
        let gpu = self.gpu()?;
        let on_host = if matrix.is_resident() { &self.download(matrix)? } else { matrix };
        block_on(GpuBackend::plain(gpu).upload(on_host, matrix.number(), gpu.clone()))
    }

    /// A copy in host memory of a matrix on this engine's device, whose buffers must have `COPY_SRC` usage.
    /// One that is already in host memory is returned as it is.
    pub fn download<'a>(&self, matrix: &Matrix<'a>) -> Result<Matrix<'a>> {
        if !matrix.is_resident() {
            return Ok(matrix.clone());
        }
        block_on(GpuBackend::plain(self.gpu()?).download(matrix))
    }

    /// [`Matrix::csr`] for buffers on this engine's device, with u32 pointers and indices. They need `STORAGE`
    /// and `COPY_SRC` usage, and must not change while the matrix is in use. For CSC, take the [transpose](Matrix::transposed).
    ///
    /// They are read back once, to be checked. If a row is out of order, the result is a sorted copy.
    pub fn csr_from_buffers(
        &self,
        shape: (usize, usize),
        pointers: &wgpu::Buffer,
        indices: &wgpu::Buffer,
        values: Values<'static>,
    ) -> Result<Matrix<'static>> {
        let gpu = self.gpu()?;
        let checked = block_on(GpuBackend::plain(gpu).receive_rows(shape, [pointers, indices], &values))?;
        match checked.sparsity().filter(|sparsity| sparsity.is_canonical) {
            Some(sparsity) => {
                Ok(Matrix::csr_on_device(shape, [pointers.clone(), indices.clone()], values, sparsity, gpu.clone()))
            }
            None => self.upload(&checked),
        }
    }
}
