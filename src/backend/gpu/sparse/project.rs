//! The projection of sparse rows: residuals and their sums, leverage, and C as a DSMM.

use super::Compressed;
use super::feed::{Entries, SparseFeed};
use super::gram::FixedSums;
use crate::Result;
use crate::backend::gpu::project::PART_BYTES;
use crate::backend::gpu::{GpuBackend, StoredProjection, packed};
use crate::device::Region;
use crate::device::kernel::{Kernel, sparse_leverage, sparse_residuals};
use crate::moments::{LinearPredictor, Residuals, RowTransform, SparseRows, Y, pair_index};
use crate::number::{DoubleDouble, Number, unit_roundoff, unit_scale};

/// The fewest invocations in a workgroup of the kernels here.
const LEAST_GROUP: u32 = 32;

fn encode(number: Number, values: impl IntoIterator<Item = DoubleDouble>) -> Vec<u8> {
    let mut bytes = Vec::new();
    values.into_iter().for_each(|value| packed::push_alone(&mut bytes, number, value));
    bytes
}

impl GpuBackend<'_> {
    /// Each row's product with `beta`, apart from y, and then its residual, which also replaces y among the entries.
    async fn row_products(
        &mut self,
        feed: &mut SparseFeed<'_>,
        entries: &Entries,
        beta: &Region,
        number: Number,
    ) -> Result<Region> {
        let (rows, variant) = (entries.starts.len() - 1, self.select(Kernel::SparseResiduals, number, number, 1)?);
        let by_row = self.gpu().scratch("the residuals", (2 * rows * number.bytes()) as u64).await?;
        let bindings = sparse_residuals::Bindings {
            params: sparse_residuals::Params { rows: rows as u32 },
            words: entries.words.clone(),
            values: entries.values.clone(),
            starts: feed.send(self, vec![bytemuck::cast_slice(&entries.starts)]).await?,
            beta: beta.clone(),
            by_row: by_row.clone(),
        };
        self.batch.dispatch(variant, bindings, [rows.div_ceil(variant.tiling.rows as usize), 1, 1]).await?;
        Ok(by_row)
    }

    async fn read_rows(&mut self, by_row: &Region, number: Number) -> Result<Vec<(DoubleDouble, f64)>> {
        let read = self.batch.read(&[by_row]).await?;
        let of_row = |bytes: &[u8]| (packed::get_alone(bytes, number, 0), packed::get_alone(bytes, number, 1).hi);
        Ok(read.part(0).chunks(2 * number.bytes()).map(of_row).collect())
    }

    /// The fitted value and the residual of rows that have no weights.
    pub async fn sparse_by_row(&mut self, z: &SparseRows<'_>, line: &LinearPredictor<'_>) -> Result<Residuals> {
        let factor = |slot: usize| if slot == Y { 1.0.into() } else { line.beta[slot] };
        let beta = Region::constant(&encode(line.number, (0..z.slots()).map(|position| factor(z.slot(position)))));
        let (mut feed, mut found) = (SparseFeed::new(self, z, line.number, None), Residuals::default());
        for rows in feed.chunks(self, usize::MAX, LEAST_GROUP) {
            let entries = feed.load(self, rows).await?;
            let by_row = self.row_products(&mut feed, &entries, &beta, line.number).await?;
            found.by_row.extend(self.read_rows(&by_row, line.number).await?);
        }
        Ok(found)
    }

    /// The sums behind the correction C·e.
    pub async fn sparse_residuals(&mut self, z: &SparseRows<'_>, line: &LinearPredictor<'_>) -> Result<Residuals> {
        let (number, gauge) = (line.number, z.gauge()?);
        let factor = |position: usize| match z.slot(position) {
            Y => DoubleDouble::from(1.0 / gauge.gains[position]),
            slot => line.beta[slot].scaled(1.0 / gauge.gains[position]),
        };
        // The residuals are no longer than the sum of their terms, so with this gain they too are under ½.
        let gain = 0.5 * unit_scale((0..z.slots()).map(|position| factor(position).hi.abs()).sum(), Number::F64);
        let mut feed = SparseFeed::new(self, z, number, Some(&gauge));
        let mut beta = vec![DoubleDouble::ZERO; z.slots()];
        (0..).zip(&feed.ranks).for_each(|(position, &rank)| beta[rank as usize] = factor(position).scaled(gain));
        let beta = Region::constant(&encode(number, beta));

        // The residuals may be as small as the rounding of their terms, and are squared.
        let least = (unit_roundoff(number) / z.slots() as f64).powi(2);
        let variant = self.select(Kernel::SparseGram, number, number, z.x.width)?;
        let sums = FixedSums::new(self, variant, z.slots(), z.x.count, least).await?;
        for rows in feed.chunks(self, usize::MAX, LEAST_GROUP) {
            let entries = feed.load(self, rows).await?;
            self.row_products(&mut feed, &entries, &beta, number).await?;
            sums.add(self, &entries, true).await?;
        }
        let read = self.batch.read(&[&sums.words]).await?;
        let sum = |slot: usize| {
            let position = z.position(slot);
            let own = if slot == Y { gain } else { gauge.gains[position] };
            sums.get(read.part(0), feed.ranks[position] as usize).scaled(1.0 / gain).scaled(1.0 / own)
        };
        let sums = (0..z.slots()).map(sum).collect();
        Ok(Residuals { sums, centred: z.centred(line.mean_y), chain: 16, by_row: Vec::new() })
    }

    /// zᵀWz for each standardised row z, for a symmetric W.
    pub async fn sparse_leverage(&mut self, z: &SparseRows<'_>, weights: &RowTransform<'_>) -> Result<Vec<f64>> {
        let (number, terms) = (weights.number, z.slots() - 1);
        let variant = self.select(Kernel::SparseLeverage, number, number, z.x.width)?;
        let mut triangle = Vec::with_capacity(pair_index(terms, 0) * number.bytes());
        for (a, b) in (0..terms).flat_map(|a| (0..=a).map(move |b| (a, b))) {
            packed::push_alone(&mut triangle, number, (weights.entry)(z.slot(a), z.slot(b)));
        }
        let triangle = self.gpu().storage("B", &triangle).await?;
        let ones = Region::constant(&encode(number, vec![1.0.into(); z.slots()]));
        let (mut feed, mut leverage) = (SparseFeed::new(self, z, number, None), Vec::with_capacity(z.x.count));
        for rows in feed.chunks(self, usize::MAX, LEAST_GROUP) {
            let entries = feed.load(self, rows).await?;
            let terms = self.gpu().scratch("the leverage", entries.values.size).await?;
            let bindings = sparse_leverage::Bindings {
                params: sparse_leverage::Params { entries: entries.count as u32 },
                words: entries.words.clone(),
                values: entries.values.clone(),
                triangle: triangle.clone(),
                terms: terms.clone(),
            };
            self.batch
                .dispatch(variant, bindings, [entries.count.div_ceil(variant.tiling.rows as usize), 1, 1])
                .await?;
            let by_row = self.row_products(&mut feed, &Entries { values: terms, ..entries }, &ones, number).await?;
            leverage.extend(self.read_rows(&by_row, number).await?.into_iter().map(|(sum, _)| sum.hi));
        }
        Ok(leverage)
    }

    /// The dense W times Zᵀ, whose columns are the sparse rows.
    pub async fn sparse_project(&mut self, z: &SparseRows<'_>, weights: &RowTransform<'_>) -> Result<StoredProjection> {
        let (number, outputs) = (weights.number, z.slots() - 1);
        let pitch = outputs.next_multiple_of(4);
        let entry = |index: usize| match (index / pitch, index % pitch) {
            (input, output) if input < outputs && output < outputs => (weights.entry)(z.slot(input), z.slot(output)),
            _ => DoubleDouble::ZERO,
        };
        let dense = self.gpu().storage("B", &packed::encode(number, z.slots() * pitch / 4, entry)).await?;
        let room = PART_BYTES.min(self.gpu().caps.binding_bytes) as usize / (outputs * number.quad_bytes()) * 4;
        let (mut feed, mut parts) = (SparseFeed::new(self, z, number, None), Vec::new());
        feed.counts_rest = false;
        for rows in feed.chunks(self, room, LEAST_GROUP) {
            let Entries { words: indices, values, count: entries, longest, mut starts } =
                feed.load(self, rows.clone()).await?;
            // C's rows are whole quads, which empty columns fill up.
            let count = rows.len().next_multiple_of(4);
            starts.resize(count + 1, entries as u32);
            let pointers = feed.send(self, vec![bytemuck::cast_slice(&starts)]).await?;
            let part = self.gpu().scratch("C", (outputs * count * number.bytes()) as u64).await?;
            let columns = Compressed { pointers, indices, values, count, entries, longest };
            self.dispatch_dsmm(number, (&dense, outputs, pitch / 4), &columns, &part).await?;
            parts.push((rows, part));
        }
        self.batch.finish().await?;
        Ok(StoredProjection { parts, number, columns: z.x.width })
    }
}
