//! A = XᵀX, with Xᵀy and yᵀy: partial sums by workgroup, then the reduction.

use super::feed::{Chunk, WeightForm, unused, with_rows};
use super::guide::Guide;
use super::invert::{Floors, Sweep};
use super::packed::triangle;
use super::reduce::Total;
use super::{GpuBackend, MOST_TURNS, packed};
use crate::Result;
use crate::data::Design;
use crate::device::Region;
use crate::device::kernel::{Kernel, KernelQuery, Variant, gram};
use crate::moments::{Moments, Pivots, Scaling, Symmetric, X};
use crate::number::{Arithmetic, Number, Rounding};

/// The most memory for partial sums, unless a single one is larger.
const PARTIAL_BYTES: usize = 96 << 20;
/// The most runs added into one partial, which is itself a running sum in the product type.
const MOST_RUNS: usize = 96;
/// The rows that an invocation sums in f64, where a shorter run costs only more workgroups. It often saves a second pass.
const SHORT_RUN: usize = 64;

/// The error of a standardised value that is too small for two f16 to hold in full: half their last place, over the gain.
const QUANTUM: f64 = 1.0 / (1u64 << 31) as f64;

/// How a variant covers a shape. Scratch memory depends on k and never on n.
#[derive(Debug)]
pub(super) struct Plan {
    variant: &'static Variant,
    /// Workgroups that share the same rows.
    parts: usize,
    run_steps: usize,
    wanted_groups: usize,
    most_groups: usize,
    most_steps: usize,
}

impl Plan {
    pub fn new(variant: &'static Variant, stages: &GpuBackend, columns: usize) -> Self {
        let (caps, workgroups) = (&stages.gpu().caps, stages.workgroups);
        let tiling = variant.tiling;
        let parts = if tiling.parts > 0 {
            tiling.parts as usize
        } else if tiling.blocked {
            triangle(columns.div_ceil(tiling.columns as usize))
        } else {
            triangle(columns.div_ceil(tiling.edge as usize)).div_ceil(tiling.tiles as usize)
        };
        let run_steps = ((stages.run_length)(columns) / tiling.depth as usize).max(2);
        let partial_bytes = packed::moment_quads(columns) * variant.number().quad_bytes();
        let room = (PARTIAL_BYTES.min(caps.binding_bytes as usize) / partial_bytes).clamp(1, caps.workgroups as usize);
        // Halving keeps the waves whole.
        let halvings = (workgroups / parts).div_ceil(room).next_power_of_two().ilog2();
        let wanted_groups = ((workgroups / parts) >> halvings).max(1);
        let (most_groups, most_steps) = if tiling.flushes {
            let turns = tiling.depth as usize + 2 + (20 * tiling.fold as usize).div_ceil(run_steps);
            (wanted_groups, (MOST_RUNS * run_steps).min(MOST_TURNS / turns))
        } else {
            (room.min(16 * workgroups), run_steps)
        };
        Self { variant, parts, run_steps, wanted_groups, most_groups, most_steps }
    }

    pub fn most_rows(&self) -> usize {
        (self.most_groups * self.most_steps).saturating_mul(self.variant.tiling.rows as usize)
    }

    fn steps(&self, rows: usize) -> usize {
        rows.div_ceil(self.variant.tiling.rows as usize)
    }

    /// A workgroup takes at least a few steps, to pay for its flush.
    pub fn groups(&self, rows: usize) -> usize {
        let (steps, tiling) = (self.steps(rows), self.variant.tiling);
        let wanted = match self.variant.input() == Number::F64 && !tiling.flushes {
            true => (steps * tiling.depth as usize / SHORT_RUN).min(self.most_groups).max(self.wanted_groups),
            false => self.wanted_groups,
        };
        steps.div_ceil(8).min(wanted).max(steps.div_ceil(self.most_steps))
    }

    /// The longest chain of additions behind one partial sum.
    fn chain(&self, rows: usize) -> usize {
        let steps = self.steps(rows).div_ceil(self.groups(rows));
        let tiling = self.variant.tiling;
        (steps.min(self.run_steps) * tiling.depth as usize + tiling.fold as usize + steps.div_ceil(self.run_steps))
            .min(rows)
    }
}

/// ZᵀZ of the chunks so far.
pub(super) struct GramSum {
    plan: Plan,
    arithmetic: Arithmetic,
    columns: usize,
    total: Total,
    partials: Option<Region>,
    /// The share of a submission that a row takes.
    per_row: f64,
    /// The rows of each chunk.
    chunks: Vec<usize>,
    guide: Option<Guide>,
}

impl GramSum {
    pub async fn new(
        stages: &GpuBackend<'_>,
        (input, arithmetic): (Number, Arithmetic),
        columns: usize,
        matrix_units: bool,
    ) -> Result<Self> {
        let query = KernelQuery { matrix_units, ..KernelQuery::new(Kernel::Gram, input, arithmetic.product, columns) };
        let (plan, quads) = (Plan::new(stages.select_for(query)?, stages, columns), packed::moment_quads(columns));
        let total = Total::new(stages, "XᵀX", arithmetic, quads, columns).await?;
        let per_row = stages.share((4 * quads) as f64, arithmetic.product);
        Ok(Self { plan, arithmetic, columns, total, partials: None, per_row, chunks: Vec::new(), guide: None })
    }

    pub fn most_rows(&self, stages: &GpuBackend) -> usize {
        self.plan.most_rows().min(stages.most_rows(self.per_row))
    }

    /// Adds the chunk's rows, each times its factor.
    pub async fn add(&mut self, stages: &mut GpuBackend<'_>, chunk: Chunk, factors: Option<Region>) -> Result<()> {
        let (rows, quads) = (chunk.view.rows as usize, packed::moment_quads(self.columns));
        let groups = self.plan.groups(rows);
        let bytes = (groups * quads * self.arithmetic.product.quad_bytes()) as u64;
        let partials = match self.partials.take().filter(|partials| partials.size >= bytes) {
            Some(partials) => partials,
            None => stages.gpu().scratch("XᵀX", bytes).await?,
        };
        stages.batch.make_room(self.per_row * rows as f64).await?;
        let params = gram::Params { block_count: quads as u32 / 4, run_steps: self.plan.run_steps as u32 };
        let (weighted, factors) = (factors.is_some(), factors.unwrap_or_else(unused));
        let guided = self.guide.is_some();
        let (guide, guide_kept) = self.guide.clone().map_or_else(|| (unused(), unused()), |it| (it.swept, it.kept));
        let written = self.partials.insert(partials.clone());
        let bindings = with_rows!(gram, chunk, { params, factors, weighted, guide, guide_kept, guided, partials });
        stages.batch.dispatch(self.plan.variant, bindings, [self.plan.parts, groups, 1]).await?;
        self.total.add(stages, written, groups).await?;
        self.chunks.push(rows);
        Ok(())
    }

    /// The longest chain of additions behind one partial sum.
    fn chain(&self) -> usize {
        self.chunks.iter().map(|&rows| self.plan.chain(rows)).max().unwrap_or(0)
    }

    pub fn finish(self) -> (PackedSymmetric, Rounding) {
        let chain = self.chain();
        let rounding =
            Rounding::of_rows(self.arithmetic, (self.chunks.iter().sum(), chain), self.chunks.len(), self.columns);
        (PackedSymmetric { blocks: self.total.sums, number: self.arithmetic.wide, columns: self.columns }, rounding)
    }
}

/// A symmetric matrix, wherever it is.
#[derive(Clone)]
pub enum PlacedSymmetric {
    Device(PackedSymmetric),
    Host(Symmetric),
}

/// ZᵀZ or its sweep on the device, in packed blocks.
#[derive(Clone)]
pub struct PackedSymmetric {
    pub(super) blocks: Region,
    pub(super) number: Number,
    pub(super) columns: usize,
}

impl GpuBackend<'_> {
    /// Puts sums that were pooled on the host where a sweep can take them.
    pub async fn upload_sums(&self, matrix: &Symmetric, number: Number) -> Result<PackedSymmetric> {
        let blocks = self.gpu().storage("XᵀX", &packed::encode_symmetric(matrix, number)).await?;
        Ok(PackedSymmetric { blocks, number, columns: matrix.order - X })
    }

    pub async fn read_sums(&mut self, sums: &PackedSymmetric) -> Result<Symmetric> {
        Ok(packed::decode_symmetric(self.batch.read(&[&sums.blocks]).await?.part(0), sums.number, sums.columns))
    }

    /// The moments, and with `sweep` their first sweep, in one submission if the data is on the device.
    ///
    /// Data on the host comes with a scaling. Without one, a sample on the device picks it.
    pub async fn gram(
        &mut self,
        design: &Design<'_>,
        scaling: Option<&Scaling>,
        arithmetic: Arithmetic,
        sweep: bool,
    ) -> Result<(Moments, PackedSymmetric, Option<Sweep>)> {
        let matrix_units = self.takes_matrix_units(design, arithmetic).await?;
        self.sum(design, scaling, arithmetic, sweep, matrix_units).await
    }

    /// The same, where `matrix_units` says whether a cooperative variant may run.
    pub(super) async fn sum(
        &mut self,
        design: &Design<'_>,
        scaling: Option<&Scaling>,
        arithmetic: Arithmetic,
        sweep: bool,
        matrix_units: bool,
    ) -> Result<(Moments, PackedSymmetric, Option<Sweep>)> {
        let mut feed = self.feed(design, scaling, arithmetic.product).await?;
        let mut total = GramSum::new(self, (feed.input, arithmetic), design.columns(), matrix_units).await?;
        if sweep {
            // The sums, their sweep and a copy to read.
            self.gpu().memory.check(3 * total.total.sums.size)?;
        }
        let probed = match scaling {
            None => Some(self.probe(design, &mut feed, false).await?),
            Some(_) => None,
        };
        let variant = total.plan.variant;
        let guide = match &probed {
            Some(probed) if sweep && variant.tiling.takes_guide => self.guide(design, &mut feed, probed).await?,
            _ => None,
        };
        total.guide.clone_from(&guide);
        for rows in feed.chunks(total.most_rows(self)) {
            let chunk = feed.load(&mut self.batch, rows.clone()).await?;
            let roots = feed.factors(&mut self.batch, rows, arithmetic.product, WeightForm::Root).await?;
            total.add(self, chunk, roots).await?;
        }

        let (mass, stored, chain) = (design.mass(), design.x.number(), total.chain() + total.chunks.len());
        let (sums, rounding) = total.finish();
        let pending = self.margins(&sums).await?;
        let mut regions = vec![&pending.region];
        regions.extend(probed.iter().flat_map(|probed| [&feed.scalings, &probed.found]));
        let floors = match (&probed, scaling) {
            (Some(probed), _) if sweep => {
                Some(Floors { relative: Pivots::relative(rounding, stored), count: mass, noise: probed.noise.clone() })
            }
            (_, Some(scaling)) if sweep => {
                Some(Floors::from(&Pivots::new(scaling, mass, design.intercept, stored, rounding)))
            }
            _ => None,
        };
        let sweeping = match floors {
            Some(floors) => Some(self.invert(&sums, floors).await?),
            None => None,
        };
        let before_sweep = regions.len();
        regions.extend(sweeping.iter().flat_map(|sweeping| sweeping.regions()));
        let (before_guide, of_guide) = (regions.len(), guide.map(|guide| guide.regions(&sums)));
        regions.extend(of_guide.iter().flatten());
        let read = self.batch.read(&regions).await?;

        let scaling = scaling
            .cloned()
            .or(probed.as_ref().map(|probed| probed.scaling(read.part(1), read.part(2))))
            .expect("given or probed");
        let mut moments =
            Moments::of_rows(design.row_counts(), scaling, arithmetic, rounding, pending.decode(read.part(0)));
        if variant.cooperative {
            moments.rounding =
                moments.rounding.quantised(QUANTUM / moments.shortest(X..moments.slots()), design.rows());
        }
        let swept = sweeping.map(|sweeping| {
            let guided =
                of_guide.map(|_| Guide::decode([0, 1, 2].map(|at| read.part(before_guide + at)), &moments, chain));
            Sweep { guided, ..sweeping.decode(read.part(before_sweep), read.part(before_sweep + 1)) }
        });
        Ok((moments, sums, swept))
    }
}
