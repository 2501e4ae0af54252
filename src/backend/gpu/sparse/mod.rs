//! The GPU engine's work on sparse matrices.

mod dsmm;
mod feed;
mod gram;
mod long_rows;
mod project;
mod scan;
mod spgemm;

use super::GpuBackend;
use crate::data::{Matrix, Parts};
use crate::device::Region;
use crate::{Error, Result};

/// The lines of a canonical sparse matrix, as kernels bind them.
struct Compressed {
    pointers: Region,
    indices: Region,
    values: Region,
    count: usize,
    entries: usize,
    /// No line has more entries.
    longest: usize,
}

impl GpuBackend<'_> {
    /// The start of a buffer, if a kernel can bind that much.
    fn bound(&self, what: &'static str, buffer: &wgpu::Buffer, bytes: usize) -> Result<Region> {
        let (bytes, limit) = (bytes as u64, self.gpu().caps.binding_bytes);
        match bytes {
            _ if bytes > limit => Err(Error::TooLarge { what, bytes, limit }),
            _ if !buffer.usage().contains(wgpu::BufferUsages::STORAGE) => {
                Err(Error::Buffer { reason: "it lacks STORAGE usage" })
            }
            _ => Ok(Region::of(buffer, 0, bytes)),
        }
    }

    /// For a sparse matrix on the device that has some entries.
    fn compressed(&self, matrix: &Matrix) -> Result<Compressed> {
        let ((Parts::Csr { pointers, indices, values }, count, _)
        | (Parts::Csc { pointers, indices, values }, _, count)) = (matrix.parts(), matrix.rows(), matrix.columns())
        else {
            unreachable!("the matrix is sparse")
        };
        let sparsity = matrix.sparsity().expect("the matrix is sparse");
        let bound = |buffer: Option<_>, bytes| self.bound("a sparse matrix", buffer.expect("it is resident"), bytes);
        Ok(Compressed {
            pointers: bound(pointers.buffer(), 4 * (count + 1))?,
            indices: bound(indices.buffer(), 4 * sparsity.entries)?,
            values: bound(values.buffer(), matrix.number().bytes() * sparsity.entries)?,
            count,
            entries: sparsity.entries,
            longest: sparsity.longest,
        })
    }
}
