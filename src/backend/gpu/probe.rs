//! Column ranges and a scaling for data that lives on the device.

use super::feed::{Feed, scaling_position};
use super::submit_budget::FETCH;
use super::{GpuBackend, MOST_TURNS, packed};
use crate::Result;
use crate::data::Design;
use crate::device::Region;
use crate::device::kernel::{Kernel, probe};
use crate::moments::probe::SAMPLE;
use crate::moments::{Range, Scaling, X, Y};
use crate::number::{Number, input_rounding};

/// Workgroups that share a column when every row is visited.
const SHARES: usize = 64;

/// What a probe leaves on the device besides the feed's scaling.
pub struct Probed {
    pub found: Region,
    pub noise: Region,
    input: Number,
    columns: usize,
    visits: usize,
    starts: Vec<usize>,
}

/// The template's `Found`: three floats, three u32, and padding to the floats' size.
fn found_bytes(input: Number) -> usize {
    if input.uses_f64() { 40 } else { 24 }
}

impl GpuBackend<'_> {
    /// Visits a sample of each chunk, or every row, and fills the feed's scaling.
    pub(super) async fn probe(&mut self, design: &Design<'_>, feed: &mut Feed<'_>, every_row: bool) -> Result<Probed> {
        let (input, columns) = (feed.input, design.columns());
        let variant = self.select(Kernel::Probe, input, input, columns)?;
        let size = variant.tiling.rows as usize;
        let shares = if every_row { SHARES.min(design.rows().div_ceil(size)).min(self.workgroups) } else { 1 };
        let chunks = feed.chunks(if every_row { shares * size * MOST_TURNS } else { usize::MAX });
        let visits_of = |rows: usize| if every_row { rows } else { rows.min(SAMPLE) };
        let probed = Probed {
            found: self
                .gpu()
                .scratch("the columns' ranges", (shares * (columns + 1) * found_bytes(input)) as u64)
                .await?,
            noise: self.gpu().scratch("the columns' noise", 16 * packed::side(columns) as u64).await?,
            input,
            columns,
            visits: chunks.iter().map(|rows| visits_of(rows.len())).sum(),
            starts: chunks.iter().map(|rows| rows.start).collect(),
        };
        for (index, rows) in chunks.into_iter().enumerate() {
            let visits = visits_of(rows.len());
            self.batch.make_room(self.share(FETCH * (visits * (columns + 1)) as f64, Number::F32)).await?;
            let params = probe::Params {
                visits: visits as u32,
                spacing: (rows.len() / visits) as u32,
                chunk: index as u32,
                intercept: design.intercept.into(),
                has_weights: design.weights.is_some().into(),
                weight: 1.0 / probed.visits as f32,
                rounding: input_rounding(input) as f32,
            };
            let chunk = feed.load(&mut self.batch, rows).await?;
            let bindings = probe::Bindings {
                params,
                view: chunk.view,
                x_cells: chunk.x_cells,
                y_cells: chunk.y_cells,
                found: probed.found.clone(),
                scaling_values: chunk.scalings,
                noise: probed.noise.clone(),
            };
            self.batch.dispatch(variant, bindings, [columns + 1, shares, 1]).await?;
        }
        Ok(probed)
    }

    /// The ranges of y and of X's columns over all the rows.
    pub async fn exact_ranges(&mut self, design: &Design<'_>) -> Result<Vec<Range>> {
        let mut feed = Feed::new(self.gpu(), design, None, design.number()).await?;
        let probed = self.probe(design, &mut feed, true).await?;
        Ok(probed.ranges(self.batch.read(&[&probed.found]).await?.part(0)))
    }
}

impl Probed {
    fn ranges(&self, found: &[u8]) -> Vec<Range> {
        let mut ranges = vec![Range::EMPTY; self.columns + 1];
        for (index, entry) in found.chunks(found_bytes(self.input)).enumerate() {
            let float = |at| packed::get(entry, self.input, at).hi;
            let counts = &entry[3 * self.input.bytes()..][..12];
            let [ties, bad_chunk, bad_row] =
                bytemuck::pod_read_unaligned::<[u32; 3]>(counts).map(|count| count as usize);
            let bad_row = self.starts.get(bad_chunk).map(|start| (start + bad_row) as u64);
            let range = &mut ranges[index % (self.columns + 1)];
            let ties = ties as f64 / self.visits as f64;
            *range =
                range.merge(Range { low: float(0), high: float(1), mean: float(2), ties, bad_row, ..Range::EMPTY });
        }
        ranges
    }

    /// The scaling that the kernels used, from the bytes of `scalings` and `found`.
    pub fn scaling(&self, scalings: &[u8], found: &[u8]) -> Scaling {
        let mut scaling = Scaling::identity(self.columns);
        for (slot, range) in (Y..X + self.columns).zip(self.ranges(found)) {
            scaling.scales[slot] = packed::get(scalings, self.input, scaling_position(slot)).hi;
            scaling.centres[slot] = -packed::get(scalings, self.input, scaling_position(slot) + 4).hi;
            scaling.ties[slot] = range.ties;
        }
        scaling
    }
}
