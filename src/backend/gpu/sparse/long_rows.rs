//! The rows of an SpGEMM with too many products for a workgroup: a merge sort in tiles, in a bounded scratch.

use super::spgemm::Plan;
use crate::Result;
use crate::backend::gpu::GpuBackend;
use crate::backend::gpu::submit_budget::FETCH;
use crate::device::Region;
use crate::device::kernel::{Kernel, sparse_merge, sparse_scatter, sparse_sort};
use crate::number::Number;

const WHAT: &str = "the longest row of the product";

pub(super) struct LongRows {
    /// Of all the long rows, and of the longest.
    tiles: usize,
    most_tiles: usize,
    /// A batch is the rows that start within so many tiles. The scratch also has room for the end of the last.
    batch_tiles: usize,
    slots: usize,
    /// The keys and the terms, each in two halves that the merge swaps.
    scratch: [Region; 2],
    by_tile: Region,
    /// The first tile of the batch that is in the scratch.
    held: Option<usize>,
}

impl LongRows {
    /// Waits for the number of tiles, which sets the number of batches. None if no row is long.
    pub async fn new(stages: &mut GpuBackend<'_>, plan: &Plan) -> Result<Option<Self>> {
        let (gpu, tile, end) = (stages.gpu(), plan.sorts[2].tiling.columns as usize, plan.tiles + plan.rows());
        stages.scan(&plan.words, plan.tiles..end + 1, true).await?;
        let [tiles, most_products] = stages.words([(&plan.words, end), (&plan.words, plan.tallies + 3)]).await?;
        if tiles == 0 {
            return Ok(None);
        }
        let (most_tiles, slot_bytes) =
            (most_products.div_ceil(tile), [4 * (2 * tile + 3), 2 * tile * plan.number.bytes()]);
        let room = gpu.caps.binding_bytes as usize / slot_bytes[0].max(slot_bytes[1]);
        let batch_tiles = stages.batch_tiles.min((room + 1).saturating_sub(most_tiles)).max(1);
        let slots = tiles.min(batch_tiles + most_tiles - 1);
        let [keys, terms] = slot_bytes.map(|bytes| (slots * bytes) as u64);
        let scratch = [gpu.scratch(WHAT, keys).await?, gpu.scratch(WHAT, terms).await?];
        let by_tile = gpu.scratch("counting the product's entries", 4 * tiles as u64).await?;
        Ok(Some(Self { tiles, most_tiles, batch_tiles, slots, scratch, by_tile, held: None }))
    }

    /// Adds each long row's entries to its count.
    pub async fn count(&mut self, stages: &mut GpuBackend<'_>, plan: &Plan, counts: &Region) -> Result<()> {
        let unused = [stages.gpu().scratch(WHAT, 16).await?, stages.gpu().scratch(WHAT, 16).await?];
        for first_tile in (0..self.tiles).step_by(self.batch_tiles) {
            self.take(stages, plan, first_tile, (counts, &unused), true).await?;
        }
        stages.scan(&self.by_tile, 0..self.tiles, false).await
    }

    /// Writes them. It starts with the batch that is still in the scratch, and sorts the others again.
    pub async fn scatter(
        &mut self,
        stages: &mut GpuBackend<'_>,
        plan: &Plan,
        pointers: &Region,
        out: &[Region; 2],
    ) -> Result<()> {
        for first_tile in (0..self.tiles).step_by(self.batch_tiles).rev() {
            self.take(stages, plan, first_tile, (pointers, out), false).await?;
        }
        Ok(())
    }

    async fn take(
        &mut self,
        stages: &mut GpuBackend<'_>,
        plan: &Plan,
        first_tile: usize,
        (by_row, [indices, values]): (&Region, &[Region; 2]),
        symbolic: bool,
    ) -> Result<()> {
        let (number, grid, slots) = (plan.number, stages.folded(self.slots), self.slots as u32);
        let [keys, terms] = self.scratch.clone();
        // A product is fetched about once for each step of its sort and its merges.
        let steps = 55 + 10 * self.most_tiles.next_power_of_two().ilog2();
        let products = self.slots * plan.sorts[2].tiling.columns as usize;
        stages.batch.make_room(stages.share(FETCH * f64::from(steps) * products as f64, Number::F32)).await?;
        if self.held.replace(first_tile) != Some(first_tile) {
            let short = plan.sorting(0, &self.scratch);
            let (first_tile, tile_count) = (first_tile as u32, self.batch_tiles as u32);
            let params = sparse_sort::Params { width: grid[0] as u32, first_tile, tile_count, slots, ..short.params };
            stages.batch.dispatch(plan.sorts[2], sparse_sort::Bindings { params, tiled: true, ..short }, grid).await?;
            let merge = stages.select(Kernel::SparseMerge, number, number, 1)?;
            for level in 0..self.most_tiles.next_power_of_two().ilog2() {
                let params = sparse_merge::Params { slots, level };
                let bindings = sparse_merge::Bindings { params, keys: keys.clone(), terms: terms.clone() };
                stages.batch.dispatch(merge, bindings, grid).await?;
            }
        }
        let params = sparse_scatter::Params { slots, first_tile: first_tile as u32 };
        let [by_tile, by_row, indices, values] = [&self.by_tile, by_row, indices, values].map(Region::clone);
        let bindings = sparse_scatter::Bindings { params, keys, terms, by_tile, by_row, indices, values, symbolic };
        let scatter = stages.select(Kernel::SparseScatter, number, number, 1)?;
        stages.batch.dispatch(scatter, bindings, grid).await?;
        Ok(())
    }
}
