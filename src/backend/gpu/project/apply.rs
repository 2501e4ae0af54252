//! D = Cy for a stored C.

use super::StoredProjection;
use crate::Result;
use crate::backend::gpu::feed::Feed;
use crate::backend::gpu::reduce::Total;
use crate::backend::gpu::{GpuBackend, packed};
use crate::data::Design;
use crate::device::kernel::{Kernel, project_apply};
use crate::moments::{Scaling, X};
use crate::number::{Arithmetic, DoubleDouble, Number};

/// The most terms in one running sum of the product type.
const RUN: usize = 256;

impl GpuBackend<'_> {
    /// C times the design's standardised y, by slot.
    pub async fn apply(
        &mut self,
        stored: &StoredProjection,
        design: &Design<'_>,
        scaling: &Scaling,
        wide: Number,
    ) -> Result<Vec<DoubleDouble>> {
        let (gpu, number, outputs) = (self.gpu(), stored.number, stored.columns + 1);
        let mut feed = Feed::new(gpu, design, Some(scaling), number).await?;
        let variant = self.select(Kernel::ProjectApply, feed.input, number, stored.columns)?;
        let parts = outputs.div_ceil(variant.tiling.columns as usize);
        let groups = |rows: usize| {
            let steps = rows.div_ceil(variant.tiling.rows as usize);
            steps.min(self.workgroups.div_ceil(parts)).max(steps.div_ceil(RUN))
        };
        let counts: Vec<usize> = stored.parts.iter().map(|(rows, _)| groups(rows.len())).collect();
        let most = counts.iter().copied().max().unwrap_or(1);
        let partials = gpu.scratch("Cy", (most * outputs * number.quad_bytes()) as u64).await?;
        let mut total = Total::of_row(self, "Cy", Arithmetic { product: number, wide }, outputs).await?;
        for ((rows, projection), groups) in stored.parts.iter().zip(counts) {
            let chunk = feed.load(&mut self.batch, rows.clone()).await?;
            let bindings = project_apply::Bindings {
                params: project_apply::Params { outputs: outputs as u32 },
                view: chunk.view,
                y_cells: chunk.y_cells,
                scalings: chunk.scalings,
                projection: projection.clone(),
                partials: partials.clone(),
            };
            self.batch.dispatch(variant, bindings, [parts, groups, 1]).await?;
            total.add(self, &partials, groups).await?;
        }
        let read = self.batch.read(&[&total.sums]).await?;
        let mut product = vec![DoubleDouble::ZERO; X + stored.columns];
        for (output, slot) in stored.slots().enumerate() {
            product[slot] = (0..4).map(|lane| packed::get(read.part(0), wide, 4 * output + lane)).sum();
        }
        Ok(product)
    }
}
