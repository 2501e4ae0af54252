//! The sums of clusters whose rows come in several pieces, added up on the device in f64.

use super::sums::sums_as_chunk;
use crate::Result;
use crate::backend::gpu::feed::bindable_part;
use crate::backend::gpu::gram::GramSum;
use crate::backend::gpu::{GpuBackend, packed};
use crate::device::Region;
use crate::device::kernel::{Kernel, scores_gather};
use crate::moments::Symmetric;
use crate::number::{Arithmetic, Number, Rounding};

fn row_bytes(columns: usize) -> usize {
    packed::side(columns) * Number::F64.quad_bytes()
}

impl GpuBackend<'_> {
    /// Zeros for so many clusters, if there is room for them.
    pub async fn cluster_totals(&mut self, count: usize, columns: usize) -> Result<Option<Region>> {
        let (gpu, bytes) = (self.gpu(), (count * row_bytes(columns)) as u64);
        if bytes > gpu.caps.binding_bytes.min(gpu.memory.budget() / 8) {
            return Ok(None);
        }
        let totals = gpu.scratch("the sums of scores", bytes).await?;
        self.batch.clear(&totals);
        // A piece that runs out of memory discards what has not been submitted.
        self.batch.submit().await.map(|()| Some(totals))
    }

    /// Adds each row of the sums to the one at its place.
    pub async fn add_to_totals(&mut self, sums: &Region, places: &[u32], totals: &Region) -> Result<()> {
        let variant = self.select(Kernel::ScoresGather, Number::F64, Number::F64, 1)?;
        let count = sums.size as usize / Number::F64.quad_bytes();
        let params = scores_gather::Params { count: count as u32, quads: (count / places.len()) as u32 };
        let places = self.gpu().storage("the clusters", bytemuck::cast_slice(places)).await?;
        let bindings = scores_gather::Bindings { params, sums: sums.clone(), places, totals: totals.clone() };
        self.batch.dispatch(variant, bindings, self.enough(variant, count)).await?;
        self.batch.submit().await
    }

    /// Their gram in the wide type, with the ones' sum in y's slot.
    pub async fn gram_of_totals(
        &mut self,
        totals: &Region,
        columns: usize,
        wide: Number,
    ) -> Result<(Symmetric, Rounding)> {
        let mut gram = GramSum::new(self, (Number::F64, Arithmetic::uniform(wide)), columns, false).await?;
        let (count, most) = (totals.size as usize / row_bytes(columns), gram.most_rows(self));
        for rows in (0..count).step_by(most).map(|start| start..count.min(start + most)) {
            let sums = bindable_part(&mut self.batch, totals, rows.clone(), row_bytes(columns)).await?;
            gram.add(self, sums_as_chunk(&sums, (rows.len(), 4 * packed::side(columns)), columns, wide), None).await?;
        }
        let (sums, rounding) = gram.finish();
        Ok((self.read_sums(&sums).await?, rounding))
    }
}
