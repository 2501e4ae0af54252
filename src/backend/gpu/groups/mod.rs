//! Many small fits in a few dispatches: each group's scaling, sums and sweep, and the gram of its scores.

mod gather;
mod limits;
mod readback;
mod table;

pub use limits::{MOST_GROUP_COLUMNS, share_of};
pub use readback::GroupSweep;

use bytemuck::cast_slice;

use super::feed::{Chunk, Feed, WeightForm, encode_scaling, unused, with_rows};
use super::packed::{device_slot, moment_quads};
use super::sending::{copy_of, send};
use super::staging::fill;
use super::{GpuBackend, packed};
use crate::Result;
use crate::data::{Design, Member, Share};
use crate::device::kernel::{Kernel, group_scaling, group_scores, group_sums, group_sweep};
use crate::device::{Batch, Region};
use crate::moments::{Pivots, Scaling};
use crate::number::{Arithmetic, Number, input_rounding};
use crate::options::Covariance;
use limits::{Chains, RUN, TURNS};

/// The invocations to a run in templates/group/scores.wgsl.tera.
const TAKERS: usize = 16;

/// Groups whose rows one dispatch can bind.
pub struct GroupBatch<'a> {
    /// Each group's weights are scaled by themselves.
    pub design: &'a Design<'a>,
    pub share: &'a Share,
    /// The type of the caller's X.
    pub stored: Number,
    /// For rows in host memory. Unless the products are in f64, the rows are already in these.
    pub scalings: Option<&'a [Scaling]>,
    /// The classical one, or in uniform arithmetic HC0 to HC3.
    pub covariance: Covariance,
}

/// What the device holds of a batch once it is swept.
struct Sweeps {
    spans: Region,
    scalings: Region,
    moments: Region,
    swept: Region,
    kept: Region,
    /// The gram of the scores, for a robust covariance.
    meat: Option<Region>,
    chains: Chains,
}

/// What the dispatches of a batch share.
struct Loaded {
    chunk: Chunk,
    input: Number,
    owners: Region,
    noise: Region,
    partials: Region,
    params: group_sums::Params,
}

impl GpuBackend<'_> {
    /// The most rows of a design on the device that a batch can span.
    pub async fn rows_in_place(&self, design: &Design<'_>) -> Result<usize> {
        let feed = Feed::new(self.gpu(), design, None, design.number()).await?;
        Ok(feed.most_rows())
    }

    /// The bindings of templates/lib/spans.wgsl, with rows counted from the first member's, and the owners of the further runs.
    async fn spans(&mut self, Share { members, runs, copies, .. }: &Share) -> Result<(Region, Region)> {
        // A binding cannot be empty, and must start where the device allows.
        let start = (16 * members.len() as u64).next_multiple_of(self.gpu().caps.binding_alignment);
        let further = 4 * (runs - members.len() + 1) as u64;
        let write = async |batch: &mut Batch<'_>, to: &Region| {
            let (mut words, mut owners) = (Vec::new(), Vec::new());
            for (index, Member { group, rows }) in (0..).zip(members) {
                let span = [rows.start - members[0].rows.start, rows.len(), members.len() + owners.len(), *group];
                words.extend(span.map(|count| count as u32));
                owners.extend(std::iter::repeat_n(index, (rows.len() - 1) / RUN));
            }
            words.resize(start as usize / 4, 0);
            words.extend(owners.into_iter().chain([0]));
            send(batch, to, 4, |part, out| fill(part, |at| words[at], out)).await
        };
        let both = copy_of(&mut self.batch, (copies, &[]), ("the groups", (start + further) as usize), write).await?;
        Ok((both.part(0, 16 * members.len() as u64), both.part(start, further)))
    }

    /// Gives the chunk each group's scaling, and returns the noise of each group's slots.
    async fn scale_groups(
        &mut self,
        batch: &GroupBatch<'_>,
        (chunk, input): (&mut Chunk, Number),
        (spans, is_standardised): (&Region, bool),
    ) -> Result<Region> {
        let (gpu, design, groups) = (self.gpu(), batch.design, batch.share.members.len());
        let side = packed::side(design.columns());
        if let Some(scalings) = batch.scalings {
            let mut all = vec![Pivots::BARRED as f32; 4 * side * groups];
            for (scaling, out) in scalings.iter().zip(all.chunks_mut(4 * side)) {
                let each = Pivots::noise(scaling, design.intercept, batch.stored).into_iter().enumerate();
                each.for_each(|(slot, value)| out[device_slot(slot)] = value as f32);
            }
            if !is_standardised {
                let bytes: Vec<u8> = scalings.iter().flat_map(|scaling| encode_scaling(scaling, Number::F64)).collect();
                chunk.scalings = gpu.storage("the groups' scalings", &bytes).await?;
            }
            return gpu.storage("the groups' scalings", cast_slice(&all)).await;
        }
        let variant = self.select(Kernel::GroupScaling, input, input, design.columns())?;
        let noise = gpu.scratch("the groups' scalings", (16 * side * groups) as u64).await?;
        chunk.scalings = gpu.scratch("the groups' scalings", (2 * side * groups * input.quad_bytes()) as u64).await?;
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
        Ok(noise)
    }

    /// Sums each group's rows times their factors into `sums`, and if asked sweeps them.
    async fn sum_groups(
        &mut self,
        (loaded, sweeps, stored): (&Loaded, &Sweeps, Number),
        factors: Option<Region>,
        (sums, is_swept): (&Region, bool),
    ) -> Result<()> {
        let (Chains { arithmetic: Arithmetic { product, wide }, columns, .. }, params) = (sweeps.chains, loaded.params);
        let variant = self.select(Kernel::GroupSums, loaded.input, product, columns)?;
        let (weighted, factors) = (factors.is_some(), factors.unwrap_or_else(unused));
        let bindings = with_rows!(group_sums, loaded.chunk, {
            params, factors, weighted, owners: loaded.owners.clone(), spans: sweeps.spans.clone(), partials: loaded.partials.clone()
        });
        let tiles = if variant.tiling.tiles == 1 { 1 } else { params.block_count as usize };
        self.batch.dispatch(variant, bindings, self.enough(variant, TURNS * tiles * params.runs as usize)).await?;

        let variant = self.select(Kernel::GroupSweep, product, wide, columns)?;
        let group_sums::Params { groups, block_count, .. } = params;
        let grid = self.folded(groups.div_ceil(variant.workgroup_size() / block_count) as usize);
        let [relative, relative_step] = sweeps.chains.floors(stored);
        let (side, end) = (packed::side(columns) as u32, if is_swept { 4 + columns as u32 } else { 0 });
        let bindings = group_sweep::Bindings {
            params: group_sweep::Params { groups, side, block_count, end, relative, relative_step },
            partials: loaded.partials.clone(),
            noise: loaded.noise.clone(),
            spans: sweeps.spans.clone(),
            moments: sums.clone(),
            swept: sweeps.swept.clone(),
            kept: sweeps.kept.clone(),
        };
        self.batch.dispatch(variant, bindings, grid).await
    }

    /// The factor of each row's score, which takes the place of its weight's root.
    async fn score_groups(
        &mut self,
        (loaded, sweeps): (&Loaded, &Sweeps),
        roots: Option<Region>,
        covariance: Covariance,
    ) -> Result<Region> {
        let (Chains { arithmetic, columns, .. }, chunk, weighted) = (sweeps.chains, &loaded.chunk, roots.is_some());
        let variant = self.select(Kernel::GroupScores, loaded.input, arithmetic.wide, columns)?;
        let factors = match roots {
            Some(roots) => roots,
            None => {
                self.gpu().scratch("the scores", u64::from(chunk.view.rows) * arithmetic.wide.bytes() as u64).await?
            }
        };
        let group_sums::Params { groups, runs, block_count, scaling_pitch } = loaded.params;
        let (side, power) = (packed::side(columns) as u32, covariance.power());
        let bindings = group_scores::Bindings {
            params: group_scores::Params { groups, runs, side, block_count, scaling_pitch, power },
            view: chunk.view,
            x_cells: chunk.x_cells.clone(),
            y_cells: chunk.y_cells.clone(),
            scalings: chunk.scalings.clone(),
            owners: loaded.owners.clone(),
            spans: sweeps.spans.clone(),
            swept: sweeps.swept.clone(),
            kept: sweeps.kept.clone(),
            factors: factors.clone(),
            weighted,
        };
        self.batch.dispatch(variant, bindings, self.enough(variant, TAKERS * runs as usize)).await?;
        Ok(factors)
    }

    async fn sweep_batch(&mut self, batch: &GroupBatch<'_>, arithmetic: Arithmetic) -> Result<Sweeps> {
        let (gpu, design, Arithmetic { product, wide }) = (self.gpu(), batch.design, arithmetic);
        let (columns, Share { members, runs, longest, .. }) = (design.columns(), batch.share);
        let (side, quads, groups) = (packed::side(columns), moment_quads(columns), members.len());
        let (identity, rows) = (Scaling::identity(columns), members[0].rows.start..members[groups - 1].rows.end);
        let (spans, owners) = self.spans(batch.share).await?;
        let mut feed = Feed::new(gpu, design, Some(&identity), product).await?;
        let mut chunk = feed.load(&mut self.batch, rows.clone()).await?;
        let roots = feed.factors(&mut self.batch, rows, product, WeightForm::Root).await?;
        let is_standardised = batch.scalings.is_some() && !product.uses_f64();
        let noise = self.scale_groups(batch, (&mut chunk, feed.input), (&spans, is_standardised)).await?;

        let matrices = async || gpu.scratch("the groups' sums", (groups * quads * wide.quad_bytes()) as u64).await;
        let mut sweeps = Sweeps {
            spans,
            scalings: chunk.scalings.clone(),
            moments: matrices().await?,
            swept: matrices().await?,
            kept: gpu.scratch("the groups' sums", (4 * (side + 1) * groups) as u64).await?,
            meat: None,
            chains: Chains { arithmetic, columns, runs: longest.div_ceil(RUN) },
        };
        let params = group_sums::Params {
            groups: groups as u32,
            runs: *runs as u32,
            block_count: quads as u32 / 4,
            scaling_pitch: if is_standardised { 0 } else { side as u32 },
        };
        let partials = gpu.scratch("the groups' sums", (runs * quads * product.quad_bytes()) as u64).await?;
        let loaded = Loaded { chunk, input: feed.input, owners, noise, partials, params };
        self.sum_groups((&loaded, &sweeps, batch.stored), roots.clone(), (&sweeps.moments, true)).await?;
        if batch.covariance != Covariance::Classical {
            let (factors, meat) =
                (self.score_groups((&loaded, &sweeps), roots, batch.covariance).await?, matrices().await?);
            self.sum_groups((&loaded, &sweeps, batch.stored), Some(factors), (&meat, false)).await?;
            sweeps.meat = Some(meat);
        }
        Ok(sweeps)
    }
}
