//! Each group's sums and sweep, brought to the host.

use bytemuck::cast_slice;
use rayon::prelude::*;

use super::GroupBatch;
use crate::Result;
use crate::backend::gpu::feed::scaling_position;
use crate::backend::gpu::{GpuBackend, packed};
use crate::data::Member;
use crate::moments::{Gaps, Scaling, ScoreGram, Swept, Symmetric, X, Y};
use crate::number::{Arithmetic, Rounding};

pub struct GroupSweep {
    pub scaling: Scaling,
    pub rounding: Rounding,
    pub sums: Symmetric,
    pub swept: Swept,
    /// The finest step of y, if the device picked the scaling.
    pub step: Option<f64>,
    /// For a robust covariance. No row has been left out, however small its gap.
    pub scores: Option<(ScoreGram, Gaps)>,
}

impl GpuBackend<'_> {
    /// What `finish` makes of each member's position and sweep. It runs on every core.
    pub async fn sweep_groups<T: Send>(
        &mut self,
        batch: &GroupBatch<'_>,
        arithmetic: Arithmetic,
        finish: impl Fn(usize, GroupSweep) -> T + Sync,
    ) -> Result<Vec<T>> {
        let sweeps = self.sweep_batch(batch, arithmetic).await?;
        let mut regions = vec![&sweeps.moments, &sweeps.swept, &sweeps.kept];
        regions.extend(batch.scalings.is_none().then_some(&sweeps.scalings).into_iter().chain(&sweeps.meat));
        let read = self.batch.read(&regions).await?;
        let parts: Vec<&[u8]> = (0..regions.len()).map(|part| read.part(part)).collect();
        let (columns, groups, chains) = (batch.design.columns(), batch.share.members.len(), sweeps.chains);
        let meat = sweeps.meat.is_some().then(|| parts.len() - 1);
        let each = |(index, member): (usize, &Member)| {
            let own = |part: usize| &parts[part][index * (parts[part].len() / groups)..][..parts[part].len() / groups];
            let probed = || {
                let value = |at: usize| packed::get(own(3), batch.stored, at).hi;
                // Eight rows say too little about ties.
                let mut scaling = Scaling { ties: vec![1.0; X + columns], ..Scaling::identity(columns) };
                for (slot, at) in (Y..X + columns).map(|slot| (slot, scaling_position(slot))) {
                    (scaling.scales[slot], scaling.centres[slot]) = (value(at), -value(at + 4));
                }
                scaling
            };
            let bits: &[u32] = cast_slice(own(2));
            let kept = (0..X + columns).map(packed::device_slot).map(|slot| bits[slot / 4] >> (slot % 4) & 1 == 1);
            let matrix = |part: usize| packed::decode_symmetric(own(part), arithmetic.wide, columns);
            let scaling = batch.scalings.map_or_else(probed, |scalings| scalings[index].clone());
            let (count, rounding) = (member.rows.len(), chains.of_group(member.rows.len()));
            let step = batch.scalings.is_none().then(|| packed::get(own(3), batch.stored, 2).hi / scaling.scales[Y]);
            let scores = meat.map(|part| {
                let gram =
                    ScoreGram { sums: matrix(part), rounding, product: arithmetic.product, count, of_sums: false };
                (gram, Gaps { least: f32::from_bits(bits[bits.len() - 1]).into(), full_leverage: 0 })
            });
            let swept = Swept { matrix: matrix(1), kept: kept.collect() };
            finish(index, GroupSweep { scaling, rounding, sums: matrix(0), swept, step, scores })
        };
        Ok(batch.share.members.par_iter().enumerate().map(each).collect())
    }
}
