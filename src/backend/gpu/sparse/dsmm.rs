//! DSMM: a dense matrix times a CSC one.

use super::Compressed;
use crate::Result;
use crate::backend::gpu::GpuBackend;
use crate::backend::gpu::submit_budget::FETCH;
use crate::data::{Layout, Matrix, Values};
use crate::device::Region;
use crate::device::kernel::{Kernel, MAX_COLUMNS, sparse_dsmm, sparse_transpose};
use crate::number::Number;

/// The most terms in one running sum, well within a loop's limit.
const RUN: usize = 1 << 13;
/// Roughly how many invocations a card runs at once.
const IN_FLIGHT: usize = 1 << 17;

/// How many sums share a column, up to `most`. More of them end the longest column sooner, and stand idle in short ones.
fn share(columns: &Compressed, quads: usize, most: usize) -> usize {
    let steps = |share: &usize| {
        let all = (columns.entries + 4 * columns.count * share) * quads / IN_FLIGHT;
        all.max(columns.longest / share) + 4 * share.ilog2() as usize
    };
    (0..=most.ilog2()).map(|power| 1 << power).min_by_key(steps).unwrap_or(1)
}

impl GpuBackend<'_> {
    /// Both are on the device, of one type, and the sparse one has some entries. The product is by rows.
    pub async fn dsmm(&mut self, dense: &Matrix<'_>, sparse: &Matrix<'_>) -> Result<Matrix<'static>> {
        let (gpu, number, columns) = (self.gpu(), dense.number(), self.compressed(sparse)?);
        let Layout { rows, columns: inner, offset, row_stride, column_stride } = dense.layout;
        let reach = (offset + dense.layout.span() as usize) * number.bytes();
        let cells = self.bound("a dense matrix", dense.buffer().expect("it is resident"), reach)?;
        let product = self.bindable("the product", (rows as u64 * columns.count as u64, number.bytes())).await?;

        let (quads, pitch) = if (row_stride, offset, rows % 4, column_stride % 4) == (1, 0, 0, 0) {
            (cells, column_stride / 4)
        } else {
            let variant = self.select(Kernel::SparseTranspose, number, number, rows.min(MAX_COLUMNS))?;
            let quads = gpu.scratch("a dense matrix", (inner * rows.div_ceil(4) * number.quad_bytes()) as u64).await?;
            let tiles = rows.div_ceil(variant.tiling.rows as usize) * inner.div_ceil(variant.tiling.columns as usize);
            let [rows, columns, offset, row_stride, column_stride] =
                [rows, inner, offset, row_stride, column_stride].map(|count| count as u32);
            let params = sparse_transpose::Params { rows, columns, offset, row_stride, column_stride };
            let bindings = sparse_transpose::Bindings { params, cells, quads: quads.clone() };
            self.batch.dispatch(variant, bindings, self.folded(tiles)).await?;
            (quads, rows.div_ceil(4) as usize)
        };
        self.dispatch_dsmm(number, (&quads, rows, pitch), &columns, &Region::whole(&product)).await?;
        self.batch.finish().await?;
        Matrix::row_major(Values::of_buffer(&product, number), rows, columns.count)
    }

    /// The dense matrix comes with its rows, and the quads from one of its columns to the next.
    pub(super) async fn dispatch_dsmm(
        &mut self,
        number: Number,
        (dense, rows, pitch): (&Region, usize, usize),
        columns: &Compressed,
        product: &Region,
    ) -> Result<()> {
        let variant = self.select(Kernel::SparseDsmm, number, number, rows.min(MAX_COLUMNS))?;
        let (height, slots) = (variant.tiling.rows as usize, variant.tiling.columns as usize);
        let share = share(columns, rows.div_ceil(4), slots);
        let grid = self.folded(rows.div_ceil(height) * columns.count.div_ceil(slots / share));
        // With the work of one submission, each sum takes at most `run` terms.
        let per_entry = self.share(FETCH * rows as f64, Number::F32) + self.share(rows as f64, number);
        let whole = per_entry * columns.entries as f64;
        let per_turn = per_entry * (columns.count * share) as f64;
        let run = if whole <= 1.0 { RUN } else { ((1.0 / per_turn) as usize).clamp(1, RUN) };
        for done in (0..columns.longest).step_by(share * run) {
            self.batch.make_room(whole.min(per_turn * run as f64)).await?;
            let [rows, count, pitch, share, done, most] =
                [rows, columns.count, pitch, share, done, share * run].map(|count| count as u32);
            let bindings = sparse_dsmm::Bindings {
                params: sparse_dsmm::Params { rows, columns: count, pitch, share, done, most },
                dense: dense.clone(),
                pointers: columns.pointers.clone(),
                indices: columns.indices.clone(),
                values: columns.values.clone(),
                result: product.clone(),
            };
            self.batch.dispatch(variant, bindings, grid).await?;
        }
        Ok(())
    }
}
