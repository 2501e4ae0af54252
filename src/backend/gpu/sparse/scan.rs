//! Prefix sums on the device.

use std::ops::Range;

use crate::Result;
use crate::backend::gpu::GpuBackend;
use crate::device::Region;
use crate::device::kernel::{Kernel, sparse_scan};
use crate::number::Number;

impl GpuBackend<'_> {
    /// Replaces each of these words by the sum of those before it. A sum wraps round, or if it `saturates` stops at `u32::MAX`.
    pub(in crate::backend::gpu) async fn scan(
        &mut self,
        counts: &Region,
        words: Range<usize>,
        saturates: bool,
    ) -> Result<()> {
        let variant = self.select(Kernel::SparseScan, Number::F32, Number::F32, 1)?;
        let groups = words.len().div_ceil(variant.tiling.rows as usize);
        let (totals, grid) = (self.gpu().scratch("a prefix sum", 4 * groups as u64).await?, self.folded(groups));
        let (offset, count, saturates) = (words.start as u32, words.len() as u32, u32::from(saturates));
        let bindings = |adds| sparse_scan::Bindings {
            params: sparse_scan::Params { offset, count, saturates, adds },
            counts: counts.clone(),
            totals: totals.clone(),
        };
        self.batch.dispatch(variant, bindings(0), grid).await?;
        if groups > 1 {
            Box::pin(self.scan(&totals, 0..groups, saturates != 0)).await?;
            self.batch.dispatch(variant, bindings(1), grid).await?;
        }
        Ok(())
    }
}
