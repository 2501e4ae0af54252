//! Many small fits in a few dispatches: each group's scaling, sums and sweep.

mod limits;
mod table;

pub use limits::{MOST_GROUP_COLUMNS, Member};

use bytemuck::cast_slice;
use rayon::prelude::*;

use super::feed::{Feed, WeightForm, encode_scaling, scaling_position, unused, with_rows};
use super::packed::{device_slot, moment_quads};
use super::{GpuBackend, packed};
use crate::Result;
use crate::data::Design;
use crate::device::Region;
use crate::device::kernel::{Kernel, group_scaling, group_sums, group_sweep};
use crate::moments::{Pivots, Scaling, Swept, Symmetric, X, Y};
use crate::number::{Arithmetic, Number, Rounding, input_rounding};
use limits::{Chains, RUN, TURNS};

/// Groups whose rows one dispatch can bind.
pub struct GroupBatch<'a> {
    /// Each group's weights are scaled by themselves.
    pub design: &'a Design<'a>,
    pub members: &'a [Member],
    /// The type of the caller's X.
    pub stored: Number,
    /// For rows in host memory. Unless the products are in f64, the rows are already in these.
    pub scalings: Option<&'a [Scaling]>,
}

/// What the device holds of a batch once it is swept.
struct Sweeps {
    spans: Region,
    scalings: Region,
    moments: Region,
    swept: Region,
    kept: Region,
    chains: Chains,
}

/// One group's, on the host.
pub struct GroupSweep {
    pub scaling: Scaling,
    pub rounding: Rounding,
    pub sums: Symmetric,
    pub swept: Swept,
    /// The finest step of y, if the device picked the scaling.
    pub step: Option<f64>,
}

impl GpuBackend<'_> {
    /// The most rows of a design on the device that a batch can span.
    pub async fn rows_in_place(&self, design: &Design<'_>) -> Result<usize> {
        let feed = Feed::new(self.gpu(), design, None, design.number()).await?;
        Ok(feed.most_rows())
    }

    /// The bindings of templates/lib/spans.wgsl, with rows counted from the first member's, and the owners of the further runs.
    async fn spans(&self, members: &[Member]) -> Result<(Region, Region, usize)> {
        let mut owners: Vec<u32> = Vec::new();
        let span = |(index, Member { group, rows }): (u32, &Member)| {
            let further = members.len() + owners.len();
            owners.extend(std::iter::repeat_n(index, (rows.len() - 1) / RUN));
            [rows.start - members[0].rows.start, rows.len(), further, *group].map(|count| count as u32)
        };
        let spans: Vec<[u32; 4]> = (0..).zip(members).map(span).collect();
        let runs = members.len() + owners.len();
        // A binding cannot be empty.
        owners.push(0);
        let gpu = self.gpu();
        Ok((
            gpu.storage("the groups", cast_slice(&spans)).await?,
            gpu.storage("the groups", cast_slice(&owners)).await?,
            runs,
        ))
    }

    async fn sweep_batch(&mut self, batch: &GroupBatch<'_>, arithmetic: Arithmetic) -> Result<Sweeps> {
        let (gpu, design, Arithmetic { product, wide }) = (self.gpu(), batch.design, arithmetic);
        let (columns, groups, identity) = (design.columns(), batch.members.len(), Scaling::identity(design.columns()));
        let (side, quads) = (packed::side(columns), moment_quads(columns));
        let (block_count, rows) = (quads / 4, batch.members[0].rows.start..batch.members[groups - 1].rows.end);
        let mut feed = Feed::new(gpu, design, Some(&identity), product).await?;
        let mut chunk = feed.load(&mut self.batch, rows.clone()).await?;
        let factors = feed.factors(&mut self.batch, rows, product, WeightForm::Root).await?.unwrap_or_else(unused);
        let (spans, owners, runs) = self.spans(batch.members).await?;

        let noise;
        let is_standardised = batch.scalings.is_some() && !product.uses_f64();
        if let Some(scalings) = batch.scalings {
            let mut all = vec![Pivots::BARRED as f32; 4 * side * groups];
            for (scaling, out) in scalings.iter().zip(all.chunks_mut(4 * side)) {
                let each = Pivots::noise(scaling, design.intercept, batch.stored).into_iter().enumerate();
                each.for_each(|(slot, value)| out[device_slot(slot)] = value as f32);
            }
            noise = gpu.storage("the groups' scalings", cast_slice(&all)).await?;
            if !is_standardised {
                let bytes: Vec<u8> = scalings.iter().flat_map(|scaling| encode_scaling(scaling, Number::F64)).collect();
                chunk.scalings = gpu.storage("the groups' scalings", &bytes).await?;
            }
        } else {
            let variant = self.select(Kernel::GroupScaling, feed.input, feed.input, columns)?;
            noise = gpu.scratch("the groups' scalings", (16 * side * groups) as u64).await?;
            chunk.scalings =
                gpu.scratch("the groups' scalings", (2 * side * groups * feed.input.quad_bytes()) as u64).await?;
            let (intercept, rounding) = (design.intercept.into(), input_rounding(batch.stored) as f32);
            let bindings = group_scaling::Bindings {
                params: group_scaling::Params { groups: groups as u32, side: side as u32, intercept, rounding },
                view: chunk.view,
                x_cells: chunk.x_cells.clone(),
                y_cells: chunk.y_cells.clone(),
                spans: spans.clone(),
                found: chunk.scalings.clone(),
                noise: noise.clone(),
            };
            self.batch.dispatch(variant, bindings, self.enough(variant, side * groups)).await?;
        }

        let variant = self.select(Kernel::GroupSums, feed.input, product, columns)?;
        let partials = gpu.scratch("the groups' sums", (runs * quads * product.quad_bytes()) as u64).await?;
        let params = group_sums::Params {
            groups: groups as u32,
            runs: runs as u32,
            block_count: block_count as u32,
            scaling_pitch: if is_standardised { 0 } else { side as u32 },
        };
        let weighted = design.weights.is_some();
        let bindings = with_rows!(group_sums, chunk, {
            params, factors, weighted, owners, spans: spans.clone(), partials: partials.clone()
        });
        self.batch.dispatch(variant, bindings, self.enough(variant, TURNS * block_count * runs)).await?;

        let longest = batch.members.iter().map(|member| member.rows.len()).max().unwrap_or(0);
        let bytes = (groups * quads * wide.quad_bytes()) as u64;
        let sweeps = Sweeps {
            spans,
            scalings: chunk.scalings,
            moments: gpu.scratch("the groups' sums", bytes).await?,
            swept: gpu.scratch("the groups' sums", bytes).await?,
            kept: gpu.scratch("the groups' sums", (4 * side * groups) as u64).await?,
            chains: Chains { arithmetic, columns, runs: longest.div_ceil(RUN) },
        };
        let variant = self.select(Kernel::GroupSweep, product, wide, columns)?;
        let grid = self.folded(groups.div_ceil(variant.workgroup_size() as usize / block_count));
        let [relative, relative_step] = sweeps.chains.floors(batch.stored);
        let [groups, side, block_count, end] = [groups, side, block_count, 4 + columns].map(|count| count as u32);
        let bindings = group_sweep::Bindings {
            params: group_sweep::Params { groups, side, block_count, end, relative, relative_step },
            partials,
            noise,
            spans: sweeps.spans.clone(),
            moments: sweeps.moments.clone(),
            swept: sweeps.swept.clone(),
            kept: sweeps.kept.clone(),
        };
        self.batch.dispatch(variant, bindings, grid).await?;
        Ok(sweeps)
    }

    /// What `finish` makes of each member's position and sweep. It runs on every core.
    pub async fn sweep_groups<T: Send>(
        &mut self,
        batch: &GroupBatch<'_>,
        arithmetic: Arithmetic,
        finish: impl Fn(usize, GroupSweep) -> T + Sync,
    ) -> Result<Vec<T>> {
        let sweeps = self.sweep_batch(batch, arithmetic).await?;
        let mut regions = vec![&sweeps.moments, &sweeps.swept, &sweeps.kept];
        regions.extend(batch.scalings.is_none().then_some(&sweeps.scalings));
        let read = self.batch.read(&regions).await?;
        let parts: Vec<&[u8]> = (0..regions.len()).map(|part| read.part(part)).collect();
        let (columns, groups, chains) = (batch.design.columns(), batch.members.len(), sweeps.chains);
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
            let kept = (0..X + columns).map(device_slot).map(|slot| bits[slot / 4] >> (slot % 4) & 1 == 1).collect();
            let [sums, matrix] = [0, 1].map(|part| packed::decode_symmetric(own(part), arithmetic.wide, columns));
            let scaling = batch.scalings.map_or_else(probed, |scalings| scalings[index].clone());
            let rounding = chains.of_group(member.rows.len());
            let step = batch.scalings.is_none().then(|| packed::get(own(3), batch.stored, 2).hi / scaling.scales[Y]);
            finish(index, GroupSweep { scaling, rounding, sums, swept: Swept { matrix, kept }, step })
        };
        Ok(batch.members.par_iter().enumerate().map(each).collect())
    }
}
