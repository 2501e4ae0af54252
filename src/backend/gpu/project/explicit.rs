//! C = BXᵀ kept on the device, and the leverage, for which it is not kept.

use std::ops::Range;

use crate::Result;
use crate::backend::gpu::feed::Feed;
use crate::backend::gpu::{GpuBackend, packed};
use crate::data::Design;
use crate::device::Region;
use crate::device::kernel::{Kernel, Variant, project_explicit};
use crate::moments::{ONES, RowTransform, X};
use crate::number::{DoubleDouble, Number};

/// The most of C in one buffer, so that it can also be read back in one.
pub const PART_BYTES: u64 = 256 << 20;

/// C in the scaling's units: for each chunk of the data's rows, k + 1 rows of quads.
pub struct StoredProjection {
    pub(in crate::backend::gpu) parts: Vec<(Range<usize>, Region)>,
    pub(in crate::backend::gpu) number: Number,
    pub(in crate::backend::gpu) columns: usize,
}

/// The pass for one transform, chunk by chunk.
pub struct Product<'a> {
    feed: Feed<'a>,
    variant: &'static Variant,
    weights: Region,
    pub chunks: Vec<Range<usize>>,
    columns: usize,
    leverage: bool,
    /// The share of a submission that a row takes.
    per_row: f64,
}

impl<'a> Product<'a> {
    pub async fn new<'g: 'a>(
        stages: &mut GpuBackend<'g>,
        design: &'a Design<'a>,
        weights: &RowTransform<'a>,
        leverage: bool,
    ) -> Result<Self> {
        let (gpu, columns, number) = (stages.gpu(), design.columns(), weights.number);
        let feed = stages.feed(design, Some(weights.scaling), number).await?;
        let variant = stages.select(Kernel::ProjectExplicit, feed.input, number, columns)?;
        let padded = columns.next_multiple_of(4);
        let slot = |index: usize| if index == padded { Some(ONES) } else { (index < columns).then_some(X + index) };
        let entry = |index: usize| {
            slot(index / (padded + 4))
                .zip(slot(index % (padded + 4)))
                .map_or(DoubleDouble::ZERO, |(i, j)| (weights.entry)(i, j))
        };
        let weights = gpu.storage("B", &packed::encode(number, (padded + 1) * (padded / 4 + 1), entry)).await?;
        let outputs = if leverage { 1 } else { columns + 1 };
        let room = PART_BYTES.min(gpu.caps.binding_bytes) as usize / (outputs * number.quad_bytes()) * 4;
        let per_row = stages.share((padded * (padded + 4)) as f64, number);
        let chunks = feed.chunks(
            room.min(gpu.caps.workgroups as usize * variant.tiling.rows as usize).min(stages.most_rows(per_row)),
        );
        Ok(Self { feed, variant, weights, chunks, columns, leverage, per_row })
    }

    pub async fn run(&mut self, stages: &mut GpuBackend<'_>, rows: Range<usize>) -> Result<Region> {
        let tiling = self.variant.tiling;
        let outputs = if self.leverage { 1 } else { self.columns + 1 };
        let result = stages
            .gpu()
            .scratch("C", (outputs * rows.len().div_ceil(4) * self.variant.number().quad_bytes()) as u64)
            .await?;
        let groups = rows.len().div_ceil(tiling.rows as usize);
        let chunk = self.feed.load(&mut stages.batch, rows.clone()).await?;
        stages.batch.make_room(self.per_row * rows.len() as f64).await?;
        for first in (0..self.columns).step_by(tiling.columns as usize) {
            let bindings = project_explicit::Bindings {
                params: project_explicit::Params { first_quad: first as u32 / 4, leverage: self.leverage.into() },
                view: chunk.view,
                x_cells: chunk.x_cells.clone(),
                x_quads: chunk.x_quads.clone(),
                scalings: chunk.scalings.clone(),
                weights: self.weights.clone(),
                result: result.clone(),
            };
            stages.batch.dispatch(self.variant, bindings, [groups, 1, 1]).await?;
        }
        Ok(result)
    }
}

impl GpuBackend<'_> {
    pub async fn project(&mut self, design: &Design<'_>, weights: &RowTransform<'_>) -> Result<StoredProjection> {
        let mut product = Product::new(self, design, weights, false).await?;
        let mut parts = Vec::new();
        for rows in product.chunks.clone() {
            parts.push((rows.clone(), product.run(self, rows).await?));
        }
        // So that a failure is reported here.
        self.batch.finish().await?;
        Ok(StoredProjection { parts, number: weights.number, columns: design.columns() })
    }

    /// zᵀWz for each standardised row z.
    pub async fn leverage(&mut self, design: &Design<'_>, weights: &RowTransform<'_>) -> Result<Vec<f64>> {
        let mut product = Product::new(self, design, weights, true).await?;
        let mut leverage = Vec::with_capacity(design.rows());
        for rows in product.chunks.clone() {
            let result = product.run(self, rows.clone()).await?;
            let read = self.batch.read(&[&result]).await?;
            let bytes = read.part(0);
            leverage.extend((0..rows.len()).map(|row| packed::get(bytes, weights.number, row).hi));
        }
        Ok(leverage)
    }

    /// Calls `each` with every entry of C: its slot, its row of the data and its value.
    pub async fn read_projection(
        &mut self,
        stored: &StoredProjection,
        mut each: impl FnMut(usize, usize, f64),
    ) -> Result<()> {
        for (rows, region) in &stored.parts {
            let read = self.batch.read(&[region]).await?;
            let (bytes, pitch) = (read.part(0), rows.len().next_multiple_of(4));
            for (output, slot) in stored.slots().enumerate() {
                for row in rows.clone() {
                    each(slot, row, packed::get(bytes, stored.number, output * pitch + row - rows.start).hi);
                }
            }
        }
        Ok(())
    }
}

impl StoredProjection {
    /// The slot of each stored row.
    pub(super) fn slots(&self) -> impl Iterator<Item = usize> {
        (X..X + self.columns).chain([ONES])
    }
}
