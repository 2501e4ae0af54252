//! Residuals and the sums behind the correction C·e, with C never stored.

use crate::Result;
use crate::backend::gpu::feed::{Feed, with_rows};
use crate::backend::gpu::reduce::Total;
use crate::backend::gpu::{GpuBackend, MOST_TURNS, packed};
use crate::data::Design;
use crate::device::Region;
use crate::device::kernel::{Kernel, project_fused};
use crate::moments::{LinearPredictor, ONES, Residuals, X};
use crate::number::{Arithmetic, DoubleDouble};

/// The most that is read back at a time when every row's residual is wanted.
const ROW_BYTES: u64 = 64 << 20;

impl GpuBackend<'_> {
    pub async fn residuals(
        &mut self,
        design: &Design<'_>,
        line: &LinearPredictor<'_>,
        store_rows: bool,
    ) -> Result<Residuals> {
        let (gpu, columns, number) = (self.gpu(), design.columns(), line.number);
        let mut feed = Feed::new(gpu, design, Some(line.scaling), number).await?;
        let variant = self.select(Kernel::ProjectFused, feed.input, number, columns)?;
        let (quads, tiling) = (packed::side(columns), variant.tiling);
        let beta = Region::constant(&packed::encode(number, quads, |index| match index {
            0 => line.beta[ONES],
            1 => line.mean_y,
            2 | 3 => DoubleDouble::ZERO,
            _ => line.beta.get(X + index - 4).copied().unwrap_or_default(),
        }));

        let panels = columns.div_ceil(tiling.columns as usize);
        let room = gpu.caps.binding_bytes as usize / (quads * number.quad_bytes());
        let most_groups = (self.workgroups / panels).min(room).max(1);
        let most_steps = (MOST_TURNS / (2 * panels + 5)).min(1024);
        let most_stored = if store_rows {
            ROW_BYTES.min(gpu.caps.binding_bytes) as usize / (2 * number.quad_bytes()) * 4
        } else {
            usize::MAX
        };
        // Each panel's workgroups read the whole row.
        let per_row = self.share((4 * quads * (panels + 1)) as f64, number);
        let chunks = feed
            .chunks((most_groups * most_steps * tiling.rows as usize).min(most_stored).min(self.most_rows(per_row)));
        let most_groups = most_groups.min(chunks[0].len().div_ceil(tiling.rows as usize));
        let partials = gpu.scratch("Xᵀe", (most_groups * quads * number.quad_bytes()) as u64).await?;
        let stored_bytes =
            |rows: usize| (2 * if store_rows { rows.div_ceil(4) } else { 1 } * number.quad_bytes()) as u64;
        let by_row = gpu.scratch("the residuals", stored_bytes(chunks[0].len())).await?;
        let mut total = Total::of_row(self, "Xᵀe", Arithmetic::uniform(number), quads).await?;

        let mut found = Residuals::default();
        for rows in &chunks {
            let steps = rows.len().div_ceil(tiling.rows as usize);
            let groups = steps.min(most_groups);
            found.chain =
                found.chain.max(steps.div_ceil(groups) * tiling.depth as usize + tiling.fold as usize + chunks.len());
            let chunk = feed.load(&mut self.batch, rows.clone()).await?;
            let factors = feed.factors(&mut self.batch, rows.clone(), number, DoubleDouble::from).await?;
            self.batch.make_room(per_row * rows.len() as f64).await?;
            let params = project_fused::Params { store_rows: store_rows.into() };
            let (beta, weighted) = (beta.clone(), design.weights.is_some());
            let bindings = with_rows!(project_fused, chunk, {
                params, beta, factors, weighted, partials: partials.clone(), by_row: by_row.clone()
            });
            self.batch.dispatch(variant, bindings, [panels, groups, 1]).await?;
            total.add(self, &partials, groups).await?;
            if store_rows {
                let read = self.batch.read(&[&by_row.part(0, stored_bytes(rows.len()))]).await?;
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
