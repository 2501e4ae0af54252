//! Sums of scores by level or by window, a batch of them at a time.

use std::ops::Range;

use crate::backend::gpu::feed::{Chunk, encode_scaling, unused};
use crate::backend::gpu::gram::GramSum;
use crate::backend::gpu::{GpuBackend, packed};
use crate::data::{Design, Factor, Layout};
use crate::device::Region;
use crate::device::kernel::{Kernel, scores_segments, scores_windows};
use crate::moments::{Runs, Scaling, Scores, Symmetric, X, Y};
use crate::number::{Arithmetic, Number, Rounding};
use crate::{Error, Result};

/// The most windows that an invocation takes.
const TILE: usize = 256;
/// A window up to this long is summed on its own: reading its rows again costs less than writing its sum twice.
const SHORT_WINDOW: usize = 12;

/// The share of a submission that summing a row's score takes.
pub fn per_row(stages: &GpuBackend, columns: usize, wide: Number) -> f64 {
    stages.share((16 * packed::side(columns)) as f64, wide)
}

/// Rows of sums as a chunk, whose X is their first so many values and whose y is the sum for the ones.
pub fn sums_as_chunk(sums: &Region, (count, pitch): (usize, usize), columns: usize, wide: Number) -> Chunk {
    let (all, ones) = (Layout::packed(count, pitch, false), pitch - 4);
    let real = if wide.uses_f64() { Number::F64 } else { Number::F32 };
    let scalings = Region::constant(&encode_scaling(&Scaling::identity(columns), real));
    let [x, y] = [0..columns, ones..ones + 1].map(|columns| (sums.clone(), all.part(0..count, columns)));
    Chunk::new(x, y, scalings)
}

struct Summer<'a> {
    runs: &'a Runs<'a>,
    /// All the rows, and the type that the kernels find them in.
    rows: (Chunk, Number),
    factors: Region,
    order: Option<Region>,
    /// See [`Factor::rounds`].
    rounds: Vec<Region>,
    columns: usize,
    wide: Number,
    /// What each round writes, made when first needed.
    targets: Vec<Option<Region>>,
}

impl<'a> Summer<'a> {
    async fn new(
        stages: &mut GpuBackend<'_>,
        (design, scaling): (&Design<'_>, &Scaling),
        (factors, wide): (&Region, Number),
        runs: &'a Runs<'a>,
    ) -> Result<Self> {
        let mut feed = stages.feed(design, Some(scaling), wide).await?;
        if feed.most_rows() < design.rows() {
            // There was no room to keep them.
            return Err(Error::OutOfMemory);
        }
        let (mut order, mut rounds) = (None, Vec::new());
        if let Some((factor, words)) = runs.ordering().and_then(|factor| Some((factor, factor.order()?))) {
            order = Some(stages.words_of(factor, 0, words).await?);
        }
        if let Runs::Levels(factor) = runs {
            for (form, starts) in (1..).zip(factor.rounds()) {
                rounds.push(stages.words_of(factor, form, starts).await?);
            }
        }
        let rows = (feed.load(&mut stages.batch, 0..design.rows()).await?, feed.input);
        let (columns, targets) = (design.columns(), vec![None; rounds.len().max(1)]);
        Ok(Self { runs, rows, factors: factors.clone(), order, rounds, columns, wide, targets })
    }

    /// The type of the sums.
    fn stored(&self) -> Number {
        self.wide.min(Number::F64)
    }

    /// Values in a row of sums.
    fn pitch(&self) -> usize {
        4 * packed::side(self.columns)
    }

    fn batches(&self, stages: &GpuBackend, most: usize) -> impl Iterator<Item = Range<usize>> + use<> {
        let gpu = stages.gpu();
        let bytes = stages.sum_bytes.min(gpu.caps.binding_bytes / 2).min(gpu.memory.budget() / 8) as usize;
        let (count, size) = (self.runs.count(), (bytes / (self.pitch() * self.stored().bytes())).clamp(1, most));
        (0..count).step_by(size).map(move |start| start..count.min(start + size))
    }

    async fn target(&mut self, stages: &GpuBackend<'_>, round: usize, count: usize) -> Result<Region> {
        let bytes = (count * self.pitch() * self.stored().bytes()) as u64;
        let target = match self.targets[round].take().filter(|target| target.size >= bytes) {
            Some(target) => target,
            None => stages.gpu().scratch("the sums of scores", bytes).await?,
        };
        Ok(self.targets[round].insert(target).part(0, bytes))
    }

    fn as_chunk(&self, sums: &Region, count: usize, columns: usize) -> Chunk {
        sums_as_chunk(sums, (count, self.pitch()), columns, self.wide)
    }

    /// The sums of these runs, which last until the next batch.
    async fn batch(&mut self, stages: &mut GpuBackend<'_>, runs: Range<usize>) -> Result<Region> {
        match *self.runs {
            Runs::Levels(factor) => self.levels(stages, factor, runs).await,
            Runs::Windows { length, .. } => self.windows(stages, length, runs).await,
        }
    }

    async fn levels(&mut self, stages: &mut GpuBackend<'_>, factor: &Factor, levels: Range<usize>) -> Result<Region> {
        // The positions that each round reads, and then the levels.
        let mut spans = vec![levels];
        for starts in factor.rounds().iter().rev() {
            spans.insert(0, starts[spans[0].start] as usize..starts[spans[0].end] as usize);
        }
        let (quads, mut sums) = (self.pitch() / 4, None);
        for (round, segments) in spans[1..].iter().enumerate() {
            let (is_first, positions) = (round == 0, &spans[round]);
            let (chunk, input) = sums
                .map_or(self.rows.clone(), |sums| (self.as_chunk(&sums, positions.len(), self.pitch()), self.stored()));
            let variant = stages.select(Kernel::ScoresSegments, input, self.wide, self.columns)?;
            let target = self.target(stages, round, segments.len()).await?;
            let params = scores_segments::Params {
                first: segments.start as u32,
                count: segments.len() as u32,
                base: if is_first { 0 } else { positions.start as u32 },
                quads: quads as u32,
                ordered: (is_first && self.order.is_some()).into(),
            };
            let bindings = scores_segments::Bindings {
                params,
                view: chunk.view,
                x_cells: chunk.x_cells,
                x_quads: chunk.x_quads,
                scalings: chunk.scalings,
                order: self.order.clone().unwrap_or_else(unused),
                starts: self.rounds[round].clone(),
                factors: self.factors.clone(),
                weighted: is_first,
                sums: target.clone(),
            };
            stages.batch.make_room(per_row(stages, self.columns, self.wide) * positions.len() as f64).await?;
            stages.batch.dispatch(variant, bindings, stages.enough(variant, segments.len() * quads)).await?;
            sums = Some(target);
        }
        Ok(sums.expect("there is at least one round"))
    }

    async fn windows(&mut self, stages: &mut GpuBackend<'_>, length: usize, windows: Range<usize>) -> Result<Region> {
        let tile = if length <= SHORT_WINDOW && !self.wide.is_paired() { 1 } else { length.min(TILE) };
        let ((chunk, input), quads) = (self.rows.clone(), self.pitch() / 4);
        let variant = stages.select(Kernel::ScoresWindows, input, self.wide, self.columns)?;
        let (sums, tiles) = (self.target(stages, 0, windows.len()).await?, windows.len().div_ceil(tile));
        let params = scores_windows::Params {
            first: self.runs.span(windows.start).start as u32,
            count: windows.len() as u32,
            length: length as u32,
            tile: tile as u32,
            quads: quads as u32,
            ordered: self.order.is_some().into(),
        };
        let bindings = scores_windows::Bindings {
            params,
            view: chunk.view,
            x_cells: chunk.x_cells,
            x_quads: chunk.x_quads,
            scalings: chunk.scalings,
            order: self.order.clone().unwrap_or_else(unused),
            factors: self.factors.clone(),
            weighted: true,
            sums: sums.clone(),
        };
        stages.batch.make_room(per_row(stages, self.columns, self.wide) * (tiles * (length + tile)) as f64).await?;
        stages.batch.dispatch(variant, bindings, stages.enough(variant, tiles * quads)).await?;
        Ok(sums)
    }
}

impl GpuBackend<'_> {
    /// The sums themselves, on the host. The factors are in the wide type.
    pub async fn score_sums(
        &mut self,
        rows: (&Design<'_>, &Scaling),
        factors: (&Region, Number),
        runs: &Runs<'_>,
    ) -> Result<Scores> {
        let mut summer = Summer::new(self, rows, factors, runs).await?;
        let (slots, pitch, stored) = (X + summer.columns, summer.pitch(), summer.stored());
        let mut found = Scores::new(slots, false);
        for batch in summer.batches(self, usize::MAX) {
            let sums = summer.batch(self, batch).await?;
            let read = self.batch.read(&[&sums]).await?;
            for row in read.part(0).chunks(pitch * stored.bytes()) {
                let at = |slot: usize| if slot <= Y { pitch - 4 } else { slot - X };
                found.push_dense((0..slots).map(|slot| packed::get_alone(row, stored, at(slot)).hi));
            }
        }
        Ok(found)
    }

    /// The same, left on the device.
    pub async fn held_score_sums(
        &mut self,
        rows: (&Design<'_>, &Scaling),
        factors: (&Region, Number),
        runs: &Runs<'_>,
    ) -> Result<Region> {
        let mut summer = Summer::new(self, rows, factors, runs).await?;
        let bytes = (summer.pitch() * summer.stored().bytes()) as u64;
        let all = self.gpu().scratch("the sums of scores", runs.count() as u64 * bytes).await?;
        for batch in summer.batches(self, usize::MAX) {
            let sums = summer.batch(self, batch.clone()).await?;
            self.batch.copy(&sums, &all.part(batch.start as u64 * bytes, sums.size));
        }
        Ok(all)
    }

    /// Their gram in the wide type, with the ones' sum in y's slot.
    pub async fn gram_of_sums(
        &mut self,
        rows: (&Design<'_>, &Scaling),
        factors: (&Region, Number),
        runs: &Runs<'_>,
    ) -> Result<(Symmetric, Rounding)> {
        let mut summer = Summer::new(self, rows, factors, runs).await?;
        let numbers = (summer.stored(), Arithmetic::uniform(summer.wide));
        let mut total = GramSum::new(self, numbers, summer.columns, false).await?;
        for batch in summer.batches(self, total.most_rows(self)) {
            let sums = summer.batch(self, batch.clone()).await?;
            total.add(self, summer.as_chunk(&sums, batch.len(), summer.columns), None).await?;
        }
        let (sums, rounding) = total.finish();
        Ok((self.read_sums(&sums).await?, rounding))
    }
}
