//! Residuals and the sums behind the correction C·e, with C never stored.

use std::ops::Range;

use crate::Result;
use crate::backend::gpu::feed::{Chunk, Feed, WeightForm, unused, with_rows};
use crate::backend::gpu::reduce::Total;
use crate::backend::gpu::{GpuBackend, MOST_TURNS, packed};
use crate::data::Design;
use crate::device::Region;
use crate::device::kernel::{Kernel, Variant, project_fused};
use crate::moments::{LinearPredictor, ONES, Residuals, X};
use crate::number::{Arithmetic, DoubleDouble};

/// The most that is held at a time when every row's residual is wanted.
const ROW_BYTES: u64 = 64 << 20;

/// The pass for one line, chunk by chunk.
pub struct Fused {
    variant: &'static Variant,
    beta: Region,
    partials: Region,
    /// For each four rows of the last chunk, if they are stored: their fitted values, then their residuals.
    pub by_row: Region,
    store_rows: bool,
    pub chunks: Vec<Range<usize>>,
    panels: usize,
    most_groups: usize,
    /// The share of a submission that a row takes.
    per_row: f64,
}

impl Fused {
    /// No chunk has more than `most_rows`.
    pub async fn new(
        stages: &GpuBackend<'_>,
        feed: &Feed<'_>,
        line: &LinearPredictor<'_>,
        (store_rows, most_rows): (bool, usize),
    ) -> Result<Self> {
        let (gpu, columns, number) = (stages.gpu(), line.scaling.columns(), line.number);
        let variant = stages.select(Kernel::ProjectFused, feed.input, number, columns)?;
        let (quads, tiling) = (packed::side(columns), variant.tiling);
        let beta = Region::constant(&packed::encode(number, quads, |index| match index {
            0 => line.beta[ONES],
            1 => line.mean_y,
            2 | 3 => DoubleDouble::ZERO,
            _ => line.beta.get(X + index - 4).copied().unwrap_or_default(),
        }));

        let panels = columns.div_ceil(tiling.columns as usize);
        let room = gpu.caps.binding_bytes as usize / (quads * number.quad_bytes());
        let most_groups = (stages.workgroups / panels).min(room).max(1);
        let most_steps = (MOST_TURNS / (2 * panels + 5)).min(1024);
        let most_stored = match store_rows {
            true => ROW_BYTES.min(gpu.caps.binding_bytes) as usize / (2 * number.quad_bytes()) * 4,
            false => usize::MAX,
        };
        // Each panel's workgroups read the whole row.
        let per_row = stages.share((4 * quads * (panels + 1)) as f64, number);
        let most_rows = most_rows.min(most_stored).min(stages.most_rows(per_row));
        let chunks = feed.chunks(most_rows.min(most_groups * most_steps * tiling.rows as usize));
        let most_groups = most_groups.min(chunks[0].len().div_ceil(tiling.rows as usize));
        let partials = gpu.scratch("Xᵀe", (most_groups * quads * number.quad_bytes()) as u64).await?;
        let stored = if store_rows { chunks[0].len().div_ceil(4) } else { 1 };
        let by_row = gpu.scratch("the residuals", (2 * stored * number.quad_bytes()) as u64).await?;
        Ok(Self { variant, beta, partials, by_row, store_rows, chunks, panels, most_groups, per_row })
    }

    /// Returns the number of partials. Without `sums`, only the values by row are complete.
    pub async fn run(
        &self,
        stages: &mut GpuBackend<'_>,
        (chunk, weights): (&Chunk, Option<Region>),
        sums: bool,
    ) -> Result<usize> {
        let rows = chunk.view.rows as usize;
        let groups = rows.div_ceil(self.variant.tiling.rows as usize).min(self.most_groups);
        stages.batch.make_room(self.per_row * rows as f64).await?;
        let params = project_fused::Params { store_rows: self.store_rows.into() };
        let (weighted, factors) = (weights.is_some(), weights.unwrap_or_else(unused));
        let [beta, partials, by_row] = [&self.beta, &self.partials, &self.by_row].map(Region::clone);
        let bindings = with_rows!(project_fused, chunk, { params, beta, factors, weighted, partials, by_row });
        stages.batch.dispatch(self.variant, bindings, [if sums { self.panels } else { 1 }, groups, 1]).await?;
        Ok(groups)
    }
}

impl GpuBackend<'_> {
    pub async fn residuals(
        &mut self,
        design: &Design<'_>,
        line: &LinearPredictor<'_>,
        store_rows: bool,
    ) -> Result<Residuals> {
        let (columns, number) = (design.columns(), line.number);
        let mut feed = self.feed(design, Some(line.scaling), number).await?;
        let pass = Fused::new(self, &feed, line, (store_rows, usize::MAX)).await?;
        let mut total = Total::of_row(self, "Xᵀe", Arithmetic::uniform(number), packed::side(columns)).await?;

        let (mut found, tiling) = (Residuals::default(), pass.variant.tiling);
        for rows in &pass.chunks {
            let chunk = feed.load(&mut self.batch, rows.clone()).await?;
            let weights = feed.factors(&mut self.batch, rows.clone(), number, WeightForm::Plain).await?;
            let groups = pass.run(self, (&chunk, weights), true).await?;
            total.add(self, &pass.partials, groups).await?;
            let steps = rows.len().div_ceil(tiling.rows as usize).div_ceil(groups);
            found.chain = found.chain.max(steps * tiling.depth as usize + tiling.fold as usize + pass.chunks.len());
            if store_rows {
                let stored = pass.by_row.part(0, (2 * rows.len().div_ceil(4) * number.quad_bytes()) as u64);
                let read = self.batch.read(&[&stored]).await?;
                let bytes = read.part(0);
                let value = |row: usize, second: usize| packed::get(bytes, number, row / 4 * 8 + second + row % 4);
                found.by_row.extend((0..rows.len()).map(|row| (value(row, 0), value(row, 4).hi)));
            }
        }
        let read = self.batch.read(&[&total.sums]).await?;
        let sum = |index| packed::get(read.part(0), number, index);
        found.sums = (0..X + columns).map(|slot| sum(packed::device_slot(slot))).collect();
        found.centred = [sum(2), sum(3)];
        Ok(found)
    }
}
