//! The groups' results as rows of a table that stays on the device.

use super::GroupBatch;
use super::limits::RUN;
use crate::Result;
use crate::backend::gpu::feed::unused;
use crate::backend::gpu::packed::{moment_quads, push_alone};
use crate::backend::gpu::{GpuBackend, packed};
use crate::data::Values;
use crate::device::Region;
use crate::device::kernel::{Kernel, group_table};
use crate::number::{Arithmetic, Number, input_rounding, unit_roundoff};
use crate::options::Covariance;

pub struct Table {
    buffer: wgpu::Buffer,
    number: Number,
    /// The values for one group.
    width: usize,
    /// The groups that fell short.
    doubts: Region,
}

impl Table {
    pub fn values(&self) -> Values<'static> {
        Values::of_buffer(&self.buffer, self.number)
    }
}

impl GpuBackend<'_> {
    pub async fn table(&mut self, groups: usize, width: usize, number: Number) -> Result<Table> {
        let buffer = self.bindable("the groups' results", ((groups * width) as u64, number.bytes())).await?;
        let doubts = self.gpu().scratch("the groups' results", 4 * (1 + groups as u64)).await?;
        Ok(Table { buffer, number, width, doubts })
    }

    pub fn clear_doubts(&mut self, table: &Table) {
        self.batch.clear(&table.doubts.part(0, 4));
    }

    /// Fills the members' rows. The batch must be on the device, and have no weights.
    pub async fn tabulate(
        &mut self,
        table: &Table,
        batch: &GroupBatch<'_>,
        arithmetic: Arithmetic,
        aim: f64,
    ) -> Result<()> {
        let (sweeps, columns) = (self.sweep_batch(batch, arithmetic).await?, batch.design.columns());
        let variant = self.select(Kernel::GroupTable, batch.stored, arithmetic.wide, columns)?;
        let (chains, groups) = (sweeps.chains, batch.share.members.len());
        let ([relative, relative_step], [tied, tied_step]) = (chains.floors(batch.stored), chains.errors(|of| of.tied));
        let ([scattered, scattered_step], [lone, lone_step]) =
            (chains.errors(|of| of.scattered), chains.errors(|of| of.lone));
        let params = group_table::Params {
            groups: groups as u32,
            side: packed::side(columns) as u32,
            block_count: moment_quads(columns) as u32 / 4,
            end: 4 + columns as u32,
            intercept: batch.design.intercept.into(),
            relative,
            relative_step,
            scattered,
            scattered_step,
            lone,
            lone_step,
            tied,
            tied_step,
            roundoff: unit_roundoff(arithmetic.product) as f32,
            power: batch.covariance.power(),
            corrects: (batch.covariance == Covariance::Hc1).into(),
            input: input_rounding(batch.stored).powi(2) as f32,
            aim: aim as f32,
            // The table has no place for a doubt about the rank, so such a group gets a fit of its own.
            can_judge: (!sweeps.chains.of_group(RUN).is_too_coarse(batch.stored)).into(),
            is_finest: (arithmetic.product == Number::F64x2).into(),
            not_a_number: f32::NAN,
            infinity_bits: f32::INFINITY.to_bits(),
        };
        let bindings = group_table::Bindings {
            params,
            robust: sweeps.meat.is_some(),
            meat: sweeps.meat.unwrap_or_else(unused),
            spans: sweeps.spans,
            scalings: sweeps.scalings,
            moments: sweeps.moments,
            swept: sweeps.swept,
            kept: sweeps.kept,
            table: Region::whole(&table.buffer),
            doubts: table.doubts.clone(),
        };
        self.batch.dispatch(variant, bindings, self.enough(variant, groups)).await?;
        // That frees this batch's scratch for the next.
        self.batch.submit().await
    }

    /// Waits for the work, and reads the groups that have fallen short, in order.
    pub async fn doubts(&mut self, table: &Table) -> Result<Vec<usize>> {
        let [count] = self.words([(&table.doubts, 0)]).await?;
        if count == 0 {
            return Ok(Vec::new());
        }
        let read = self.batch.read(&[&table.doubts.part(4, 4 * count as u64)]).await?;
        let mut groups: Vec<usize> =
            bytemuck::cast_slice::<u8, u32>(read.part(0)).iter().map(|&group| group as usize).collect();
        groups.sort_unstable();
        Ok(groups)
    }

    /// Overwrites these groups' rows.
    pub async fn amend(&mut self, table: &Table, rows: &[(usize, Vec<f64>)]) -> Result<()> {
        let size = (table.width * table.number.bytes()) as u64;
        for some in rows.chunks(1024) {
            let mut bytes = Vec::new();
            some.iter().flat_map(|(_, row)| row).for_each(|&value| push_alone(&mut bytes, table.number, value.into()));
            let source = self.gpu().storage("the groups' results", &bytes).await?;
            for (index, (group, _)) in (0..).zip(some) {
                self.batch
                    .copy(&source.part(index * size, size), &Region::of(&table.buffer, *group as u64 * size, size));
            }
            self.batch.finish().await?;
        }
        Ok(())
    }
}
