//! XᵀWY for many responses that are on the device, in the same submission as XᵀWX.

use super::feed::{Feed, WeightForm, unused};
use super::gram::GramSum;
use super::reduce::Total;
use super::{GpuBackend, packed};
use crate::Result;
use crate::data::Design;
use crate::device::kernel::{Kernel, Variant, gram_cross};
use crate::moments::{Crossed, Margins, Moments};
use crate::number::{Arithmetic, Number, Rounding};

/// The most terms in one running sum, and the most memory for partial sums.
const LONGEST_CHAIN: usize = 4096;
const PARTIAL_BYTES: usize = 96 << 20;

/// How a variant covers so many columns and responses. The first three are as in the template's `Params`.
struct Plan {
    across: usize,
    down: usize,
    slices: usize,
    /// Workgroups that share the same rows, and the most sets of those.
    parts: usize,
    groups: usize,
    /// Of one partial.
    quads: usize,
}

impl Plan {
    fn new(stages: &GpuBackend, variant: &Variant, columns: usize, responses: usize) -> Self {
        let (tiling, size, wanted) = (variant.tiling, variant.workgroup_size() as usize, responses.div_ceil(4));
        let down = columns.min(tiling.columns as usize).div_ceil(tiling.edge as usize);
        let sets = wanted.div_ceil(size / down);
        let (across, parts) = (wanted.div_ceil(sets), sets * columns.div_ceil(tiling.columns as usize));
        let slices = (size / (across * down)).min((tiling.rows / tiling.depth) as usize);
        let quads = (2 + columns.next_multiple_of(4)) * wanted;
        let room = PARTIAL_BYTES.min(stages.gpu().caps.binding_bytes as usize);
        // One workgroup takes all the registers of a multiprocessor, so fewer fill the device.
        let groups = (stages.workgroups / 6 / parts).min(room / (slices * quads * variant.number().quad_bytes()));
        Self { across, down, slices, parts, groups: groups.max(1), quads }
    }
}

impl GpuBackend<'_> {
    /// The sums of all the design's responses, in scalings from a sample.
    pub async fn cross(&mut self, design: &Design<'_>, number: Number) -> Result<Crossed> {
        let (gpu, arithmetic, columns) = (self.gpu(), Arithmetic::uniform(number), design.columns());
        let of_responses = design.of_responses_alone()?;
        let (responses, mut feed) = (of_responses.columns(), Feed::new(gpu, design, None, number).await?);
        let mut further = Feed::new(gpu, &of_responses, None, number).await?;
        let variant = self.select(Kernel::GramCross, feed.input, number, columns)?;
        let Plan { across, down, slices, parts, groups, quads } = Plan::new(self, variant, columns, responses);
        let mut gram = GramSum::new(self, (feed.input, arithmetic), columns, false).await?;
        let mut total = Total::of_row(self, "XᵀY", arithmetic, quads).await?;
        let partials = gpu.scratch("XᵀY", (groups * slices * quads * number.quad_bytes()) as u64).await?;
        let probed = self.probe(design, &mut feed, false).await?;
        let probed_further = self.probe(&of_responses, &mut further, false).await?;

        let (depth, per_row) = (variant.tiling.depth as usize, self.share((4 * quads) as f64, number));
        let most = (groups * slices * LONGEST_CHAIN).min(self.most_rows(per_row)).min(further.most_rows());
        let (chunks, mut chain) = (feed.chunks(most.min(gram.most_rows(self))), 0);
        for rows in chunks.clone() {
            let (chunk, beside) =
                (feed.load(&mut self.batch, rows.clone()).await?, further.load(&mut self.batch, rows.clone()).await?);
            let roots = feed.factors(&mut self.batch, rows.clone(), number, WeightForm::Root).await?;
            gram.add(self, chunk.clone(), roots).await?;
            let weights = feed.factors(&mut self.batch, rows.clone(), number, WeightForm::Plain).await?;
            let steps = rows.len().div_ceil(slices * depth);
            let groups = groups.min(steps.div_ceil(4));
            chain = chain.max(steps.div_ceil(groups) * depth);
            let params = gram_cross::Params {
                responses: responses as u32,
                offset: beside.view.x_offset,
                row_stride: beside.view.row_stride,
                column_stride: beside.view.column_stride,
                across: across as u32,
                down: down as u32,
                slices: slices as u32,
            };
            let bindings = gram_cross::Bindings {
                params,
                view: chunk.view,
                x_cells: chunk.x_cells,
                scalings: chunk.scalings,
                response_cells: beside.x_cells,
                response_scalings: beside.scalings,
                weighted: weights.is_some(),
                factors: weights.unwrap_or_else(unused),
                partials: partials.clone(),
            };
            self.batch.make_room(per_row * rows.len() as f64).await?;
            self.batch.dispatch(variant, bindings, [parts, groups, 1]).await?;
            total.add(self, &partials, groups * slices).await?;
        }

        let (sums, rounding) = gram.finish();
        let regions =
            [&sums.blocks, &total.sums, &feed.scalings, &probed.found, &further.scalings, &probed_further.found];
        let read = self.batch.read(&regions).await?;
        let rounding = rounding.max(Rounding::of_rows(arithmetic, (design.rows(), chain), chunks.len(), columns));
        let (sums, scaling) =
            (packed::decode_symmetric(read.part(0), number, columns), probed.scaling(read.part(2), read.part(3)));
        Ok(Crossed {
            moments: Moments::of_rows(design.row_counts(), scaling, arithmetic, rounding, Margins::of(&sums)),
            sums,
            responses: probed_further.scaling(read.part(4), read.part(5)),
            lines: (0..4 * quads).map(|at| packed::get(read.part(1), number, at).hi).collect(),
        })
    }
}
