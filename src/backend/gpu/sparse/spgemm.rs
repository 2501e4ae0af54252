//! SpGEMM: CSR times CSR. The rows are binned by their products, counted, and then summed and written.

use std::sync::Arc;

use super::Compressed;
use super::long_rows::LongRows;
use crate::Result;
use crate::backend::gpu::GpuBackend;
use crate::data::{Home, Matrix, SparsityStats, Values};
use crate::device::kernel::{
    Kernel, KernelQuery, MAX_COLUMNS, Variant, sparse_bin, sparse_count, sparse_measure, sparse_sort,
};
use crate::device::{Grid, Region, kernel};
use crate::number::Number;

/// The bucket of the sort for each bin of short rows.
const BINS: [usize; 3] = [64, 256, MAX_COLUMNS];

/// What the kernels know of a product's rows.
pub(super) struct Plan {
    pub number: Number,
    a: Compressed,
    b: Compressed,
    pub sorts: [&'static Variant; 3],
    /// For each of A's entries: the products before its own, modulo 2³², and where its row of B starts.
    offsets: Region,
    sources: Region,
    /// A's pointers, and then the parts below. They share a buffer because WebGPU lets a kernel bind only eight.
    pub words: Region,
    /// The rows in each bin, and then the most products in any row.
    pub tallies: usize,
    /// By row, and one more: the tiles of long rows before it, and the product's pointers.
    pub tiles: usize,
    pointers: usize,
    /// Each bin's rows.
    lists: usize,
    list_length: usize,
    /// Each bin's indirect dispatch, and the most workgroups along its first dimension.
    launches: Region,
    width: u32,
}

impl Plan {
    pub fn rows(&self) -> usize {
        self.a.count
    }

    /// The bins that the operands' longest rows could reach. One more than there are stands for long rows.
    fn reach(&self) -> usize {
        let most = self.a.longest.saturating_mul(self.b.longest).min(self.b.entries);
        1 + self.sorts.iter().filter(|sort| most > sort.tiling.columns as usize).count()
    }

    fn launch(&self, bin: usize) -> Grid {
        Grid::Indirect(self.launches.part(12 * bin as u64, 12))
    }

    /// For the rows of a bin, written to `out`'s indices and values.
    pub fn sorting(&self, bin: usize, out: &[Region; 2]) -> sparse_sort::Bindings<Region> {
        let [rows, tally, list, pointers, tiles] =
            [self.rows(), self.tallies + bin, self.lists + bin * self.list_length, self.pointers, self.tiles]
                .map(|word| word as u32);
        sparse_sort::Bindings {
            params: sparse_sort::Params {
                rows,
                tally,
                list,
                pointers,
                tiles,
                width: self.width,
                first_tile: 0,
                tile_count: 0,
                slots: 0,
            },
            plan: self.words.clone(),
            offsets: self.offsets.clone(),
            sources: self.sources.clone(),
            a_values: self.a.values.clone(),
            b_indices: self.b.indices.clone(),
            b_values: self.b.values.clone(),
            indices: out[0].clone(),
            values: out[1].clone(),
            tiled: false,
        }
    }
}

impl GpuBackend<'_> {
    /// Both are CSR on the device, of one type, and have some entries.
    pub async fn spgemm(&mut self, a: &Matrix<'_>, b: &Matrix<'_>, home: Arc<dyn Home>) -> Result<Matrix<'static>> {
        let (rows, number) = (a.rows(), a.number());
        let pointers = self.bindable("the product", (rows as u64 + 1, 4)).await?;
        let counts = Region::whole(&pointers);
        let plan = self.plan(a, b, &counts).await?;

        self.count_short_rows(&plan, &counts).await?;
        let mut long_rows = if plan.reach() > BINS.len() { LongRows::new(self, &plan).await? } else { None };
        if let Some(long_rows) = &mut long_rows {
            long_rows.count(self, &plan, &counts).await?;
        }
        self.scan(&counts, 0..rows + 1, true).await?;
        let [entries, most_products] = self.words([(&counts, rows), (&plan.words, plan.tallies + BINS.len())]).await?;

        let values = self.bindable("the product", (entries as u64, number.bytes())).await?;
        self.gpu().keep_block_of(&values, 0).await;
        let indices = self.bindable("the product", (entries as u64, 4)).await?;
        self.gpu().keep_block_of(&indices, 1).await;
        let out = [&indices, &values].map(Region::whole);
        self.batch.copy(&counts.part(0, 4 * (rows as u64 + 1)), &plan.words.part(4 * plan.pointers as u64, 4));
        for (bin, &sort) in plan.sorts.iter().enumerate().take(plan.reach()) {
            self.batch.dispatch(sort, plan.sorting(bin, &out), plan.launch(bin)).await?;
        }
        if let Some(long_rows) = &mut long_rows {
            long_rows.scatter(self, &plan, &counts, &out).await?;
        }
        self.batch.finish().await?;
        let sparsity = SparsityStats { entries, longest: most_products.min(b.columns()), is_canonical: true };
        Ok(Matrix::csr_on_device(
            (rows, b.columns()),
            [pointers, indices],
            Values::of_buffer(&values, number),
            sparsity,
            home,
        ))
    }

    /// A pin holds only for the bin of its own bucket.
    fn select_for_bin(&self, kernel: Kernel, number: Number, bin: usize) -> Result<&'static Variant> {
        let pins: Vec<_> = self.pins.iter().copied().filter(|pin| pin.k_bucket() == BINS[bin]).collect();
        kernel::select(&self.gpu().caps, KernelQuery::new(kernel, number, number, BINS[bin]), &pins, &self.tuning)
    }

    /// Measures and bins the rows, and sets their counts to zero.
    async fn plan(&mut self, a: &Matrix<'_>, b: &Matrix<'_>, counts: &Region) -> Result<Plan> {
        const WHAT: &str = "planning the product";
        let (gpu, number, a, b) = (self.gpu(), a.number(), self.compressed(a)?, self.compressed(b)?);
        let (rows, entries, list_length) = (a.count, a.entries, a.count.min(a.entries));
        let (tallies, tiles) = (rows + 1, rows + 2 + BINS.len());
        let (pointers, lists) = (tiles + rows + 1, tiles + 2 * (rows + 1));
        let sort = |bin: usize| self.select_for_bin(Kernel::SparseSort, number, bin);
        let plan = Plan {
            sorts: [sort(0)?, sort(1)?, sort(2)?],
            offsets: gpu.scratch(WHAT, 4 * (entries as u64 + 1)).await?,
            sources: gpu.scratch(WHAT, 4 * entries as u64).await?,
            words: gpu.scratch(WHAT, 4 * (lists + BINS.len() * list_length) as u64).await?,
            launches: gpu.scratch(WHAT, 12 * BINS.len() as u64).await?,
            // Narrow enough that rounding a list up to whole layers wastes little.
            width: gpu.caps.workgroups.min((rows as u32).div_ceil(gpu.caps.workgroups).max(1024)),
            number,
            a,
            b,
            tallies,
            tiles,
            pointers,
            lists,
            list_length,
        };
        self.batch.copy(&Region::constant(bytemuck::cast_slice(&[[0u32, 0, 1]; BINS.len()])), &plan.launches);
        self.batch.copy(&plan.a.pointers, &plan.words);
        self.batch.clear(&plan.words.part(4 * tallies as u64, 4 * (tiles - tallies) as u64));

        let measure = self.select(Kernel::SparseMeasure, Number::F32, Number::F32, 1)?;
        let bindings = sparse_measure::Bindings {
            params: sparse_measure::Params { entries: entries as u32 },
            a_indices: plan.a.indices.clone(),
            b_pointers: plan.b.pointers.clone(),
            sources: plan.sources.clone(),
            offsets: plan.offsets.clone(),
        };
        self.batch.dispatch(measure, bindings, self.folded(entries / measure.tiling.rows as usize + 1)).await?;
        self.scan(&plan.offsets, 0..entries + 1, false).await?;

        let bin = self.select(Kernel::SparseBin, Number::F32, Number::F32, 1)?;
        let grid = self.folded(rows / bin.tiling.rows as usize + 1);
        let [small, medium, large] = plan.sorts.map(|sort| sort.tiling.columns);
        let [rows, tallies, tiles, lists, list_length] = [rows, tallies, tiles, lists, list_length].map(|at| at as u32);
        let width = plan.width;
        let bindings = sparse_bin::Bindings {
            params: sparse_bin::Params { rows, small, medium, large, width, tallies, tiles, lists, list_length },
            offsets: plan.offsets.clone(),
            plan: plan.words.clone(),
            launches: plan.launches.clone(),
            counts: counts.clone(),
        };
        self.batch.dispatch(bin, bindings, grid).await?;
        Ok(plan)
    }

    async fn count_short_rows(&mut self, plan: &Plan, counts: &Region) -> Result<()> {
        for bin in 0..plan.reach().min(BINS.len()) {
            let (tally, list) = ((plan.tallies + bin) as u32, (plan.lists + bin * plan.list_length) as u32);
            let bindings = sparse_count::Bindings {
                params: sparse_count::Params { tally, list, width: plan.width },
                plan: plan.words.clone(),
                offsets: plan.offsets.clone(),
                sources: plan.sources.clone(),
                b_indices: plan.b.indices.clone(),
                counts: counts.clone(),
            };
            let variant = self.select_for_bin(Kernel::SparseCount, Number::F32, bin)?;
            self.batch.dispatch(variant, bindings, plan.launch(bin)).await?;
        }
        Ok(())
    }
}
