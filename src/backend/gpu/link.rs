//! The passes of a generalised linear model. A column is in f64 or in pairs of f32, and stays on the device.

use std::ops::Range;

use super::feed::{Feed, WeightForm, unused};
use super::project::Fused;
use super::sending::send;
use super::staging::fill_numbers;
use super::{GpuBackend, packed};
use crate::Result;
use crate::data::effects::Effects;
use crate::data::{Design, DeviceWeights, Matrix, Values, Weights};
use crate::device::kernel::{self, Kernel, KernelQuery, effects_masses, glm_link, glm_predictor, glm_weights};
use crate::device::{Batch, Region};
use crate::moments::{LinearPredictor, Link, LinkSums, Y};
use crate::number::{DoubleDouble, Number};

const WHAT: &str = "the working rows";
/// Bytes in a value of a column, and in a workgroup's totals.
const CELL: usize = 8;
const PARTIAL: usize = 64;
/// In f32 multiply-adds.
const LINK_WORK: f64 = 256.0;

/// Some rows' weights or their roots, in `number`.
pub(super) async fn factors_of(
    batch: &mut Batch<'_>,
    held: &DeviceWeights,
    rows: Range<usize>,
    (number, form): (Number, WeightForm),
) -> Result<Region> {
    let (gpu, within) = (batch.gpu, if number == Number::F32 { held.number } else { number });
    let variant =
        kernel::select(&gpu.caps, KernelQuery::new(Kernel::GlmWeights, number, within, 1), &[], &gpu.tuning())?;
    let factors = gpu.scratch("the weights", (rows.len() * number.bytes()) as u64).await?;
    let params = glm_weights::Params {
        rows: rows.len() as u32,
        first: (held.first + rows.start) as u32,
        scale: held.scale as f32,
        roots: (form == WeightForm::Root).into(),
    };
    let grid = super::folded(gpu, rows.len().div_ceil(variant.workgroup_size() as usize));
    batch
        .dispatch(
            variant,
            glm_weights::Bindings { params, weights: held.values.clone(), factors: factors.clone() },
            grid,
        )
        .await?;
    Ok(factors)
}

impl GpuBackend<'_> {
    /// One column of a matrix that is anywhere.
    pub async fn column_of(&mut self, values: &Matrix<'_>, number: Number) -> Result<Region> {
        let bytes = (CELL * values.rows()) as u64;
        if values.is_resident() && number == Number::F64 {
            let copy = self.side_by_side(std::slice::from_ref(values), number).await?;
            return Ok(Region::of(copy.buffer().expect("it is on the device"), 0, bytes));
        }
        let values = if values.is_resident() { &self.column_on_host(values).await? } else { values };
        let (view, column) = (values.host().expect("it is dense"), self.gpu().scratch(WHAT, bytes).await?);
        send(&mut self.batch, &column, CELL, |part, out| {
            fill_numbers(part, number, |row| view.get(row, 0).into(), out)
        })
        .await?;
        Ok(column)
    }

    pub async fn read_column(&mut self, column: &Region, number: Number) -> Result<Vec<f64>> {
        let (mut values, most) =
            (Vec::with_capacity(column.size as usize / CELL), CELL * super::sending::piece(self.gpu(), CELL));
        for start in (0..column.size).step_by(most) {
            let read = self.batch.read(&[&column.part(start, (column.size - start).min(most as u64))]).await?;
            let bytes = read.part(0);
            values.extend((0..bytes.len() / CELL).map(|at| packed::get_alone(bytes, number, at).hi));
        }
        Ok(values)
    }

    async fn combine(
        &mut self,
        (number, rows): (Number, Range<usize>),
        [base, given]: [Option<(&Region, f32)>; 2],
        found: Option<(&Region, u32, &Region)>,
        eta: &Region,
    ) -> Result<()> {
        let variant = self.select(Kernel::GlmPredictor, number, number, 1)?;
        let [(base, of_base), (given, of_given)] =
            [base, given].map(|term| term.map_or((unused(), 0.0), |(column, times)| (column.clone(), times)));
        let (by_row, takes, units) =
            found.map_or((unused(), 0, unused()), |found| (found.0.clone(), found.1, found.2.clone()));
        let params =
            glm_predictor::Params { rows: rows.len() as u32, first: rows.start as u32, of_base, of_given, takes };
        let bindings = glm_predictor::Bindings { params, units, by_row, base, given, eta: eta.clone() };
        self.batch.dispatch(variant, bindings, self.enough(variant, rows.len())).await
    }

    /// See [`Backend::predictor`](crate::backend::Backend::predictor).
    pub async fn predictor(
        &mut self,
        (design, line): (&Design<'_>, &LinearPredictor<'_>),
        base: Option<&Region>,
        given: Option<&Region>,
    ) -> Result<Region> {
        let (design, unit) = (design.unweighted(), 1.0 / line.scaling.scales[Y]);
        let mut feed = self.feed(&design, Some(line.scaling), line.number).await?;
        let pass = Fused::new(self, &feed, line, (true, usize::MAX)).await?;
        let eta = self.gpu().scratch(WHAT, (CELL * design.rows()) as u64).await?;
        let (takes, units) =
            if given.is_some() { (2, [-unit, 0.0]) } else { (1, [unit, line.scaling.centres[Y] * unit]) };
        let units = Region::constant(&packed::encode(line.number, 1, |lane| units[lane % 2].into()));
        for rows in &pass.chunks {
            let chunk = feed.load(&mut self.batch, rows.clone()).await?;
            pass.run(self, (&chunk, None), false).await?;
            let terms = [base, given].map(|column| column.zip(Some(1.0)));
            self.combine((line.number, rows.clone()), terms, Some((&pass.by_row, takes, &units)), &eta).await?;
        }
        Ok(eta)
    }

    pub async fn midpoint(&mut self, a: &Region, b: Option<&Region>, number: Number) -> Result<Region> {
        let eta = self.gpu().scratch(WHAT, a.size).await?;
        self.combine((number, 0..a.size as usize / CELL), [Some((a, 0.5)), b.zip(Some(0.5))], None, &eta).await?;
        Ok(eta)
    }

    /// The working response in y's type, its weights, and the totals in the units of the scaled prior weights.
    pub async fn link<'a>(
        &mut self,
        (y, prior): (&Matrix<'a>, Option<&Weights<'a>>),
        link: Link<&Region>,
        number: Number,
    ) -> Result<(Matrix<'a>, Weights<'a>, LinkSums)> {
        let (gpu, rows, mut design) = (self.gpu(), y.rows(), Design::new(y, y, false)?);
        design.weights = prior.cloned();
        let variant = self.select_for(KernelQuery {
            link: link.family.name(),
            ..KernelQuery::new(Kernel::GlmLink, y.number(), number, 1)
        })?;
        let mut feed = Feed::new(gpu, &design, None, number).await?;
        let weights = gpu.scratch(WHAT, (CELL * rows) as u64).await?;
        let responses = gpu.scratch(WHAT, (y.number().bytes() * rows) as u64).await?;
        let (size, per_row, mut partials) =
            (variant.workgroup_size() as usize, self.share(LINK_WORK, number), Vec::new());
        // A row may take 50 turns of a loop.
        for part in feed.chunks(self.most_rows(per_row).min(self.workgroups * size * super::MOST_TURNS / 64)) {
            let groups = part.len().div_ceil(4 * size).min(self.workgroups);
            let chunk = feed.load(&mut self.batch, part.clone()).await?;
            let factors = feed.factors(&mut self.batch, part.clone(), number, WeightForm::Plain).await?;
            let params = glm_link::Params {
                first: part.start as u32,
                starts: link.eta.is_none().into(),
                floor: link.floor as f32,
                has_before: link.before.is_some().into(),
                has_base: link.base.is_some().into(),
                expected: link.expected.into(),
                scale: prior.map_or(1.0, |prior| prior.scale as f32),
            };
            let [eta, before, base] =
                [link.eta, link.before, link.base].map(|column| column.cloned().unwrap_or_else(unused));
            partials.push(gpu.scratch(WHAT, (PARTIAL * groups) as u64).await?);
            let bindings = glm_link::Bindings {
                params,
                view: chunk.view,
                y_cells: chunk.y_cells,
                weighted: factors.is_some(),
                factors: factors.unwrap_or_else(unused),
                eta,
                before,
                base,
                weights: weights.clone(),
                responses: responses.clone(),
                partials: partials[partials.len() - 1].clone(),
            };
            self.batch.make_room(per_row * part.len() as f64).await?;
            self.batch.dispatch(variant, bindings, [groups, 1, 1]).await?;
        }

        let read = self.batch.read(&partials.iter().collect::<Vec<_>>()).await?;
        let (mut sums, mut words) = ([DoubleDouble::ZERO; 4], [0u32; 8]);
        for bytes in (0..partials.len()).flat_map(|part| read.part(part).chunks(PARTIAL)) {
            let own: [u32; 8] = bytemuck::pod_read_unaligned(&bytes[PARTIAL / 2..]);
            sums = std::array::from_fn(|lane| sums[lane] + packed::get(bytes, number, lane));
            words = std::array::from_fn(|lane| words[lane].max(own[lane]));
        }
        let [largest, most, wrong, least] =
            [words[0], words[1], words[2], !words[3]].map(|bits| f64::from(f32::from_bits(bits)));
        let totals = LinkSums {
            deviance: sums[0],
            saturated: sums[3],
            sizes: sums[2].hi,
            most,
            wrong,
            bad_row: (words[4] != 0).then_some(!words[4] as usize),
            has_fractions: words[5] != 0,
            overflows: largest.is_nan() || largest > LinkSums::HEAVIEST,
        };
        let z = Matrix::row_major(Values::of_buffer(responses.buffer(), y.number()), rows, 1)?;
        let held = DeviceWeights { values: weights, number, first: 0, scale: 1.0, _responses: responses };
        Ok((z, Weights::of_device(prior, rows, held, [sums[1].hi, least, largest]), totals))
    }

    /// What the effects take from these weights, in the order of their own numbers. They have no slopes.
    pub async fn masses(&mut self, effects: &Effects, held: &DeviceWeights) -> Result<Region> {
        let (gpu, total, mut first) = (self.gpu(), effects.total(), 0);
        let variant = self.select(Kernel::EffectsMasses, Number::F64, Number::F64, 1)?;
        let weights = factors_of(&mut self.batch, held, 0..effects.rows, (Number::F64, WeightForm::Plain)).await?;
        let numbers = gpu.scratch(WHAT, (CELL * (2 * total + effects.rows)) as u64).await?;
        self.batch.copy(&weights, &numbers.part((2 * CELL * total) as u64, weights.size));
        for factor in effects.blocks.iter().map(|block| &*block.factor) {
            let (rounds, mut terms) = (factor.rounds(), weights.clone());
            for (round, starts) in rounds.iter().enumerate() {
                let (is_last, segments, order) =
                    (round + 1 == rounds.len(), starts.len() - 1, factor.order().filter(|_| round == 0));
                let sums = if is_last { numbers.clone() } else { gpu.scratch(WHAT, (CELL * segments) as u64).await? };
                let (place, inverses) = if is_last { ((total + first) as u32, first as u32) } else { (0, u32::MAX) };
                let bindings = effects_masses::Bindings {
                    params: effects_masses::Params {
                        segments: segments as u32,
                        ordered: order.is_some().into(),
                        first: place,
                        inverses,
                    },
                    terms: std::mem::replace(&mut terms, sums.clone()),
                    order: match order {
                        Some(words) => self.words_of(factor, 0, words).await?,
                        None => unused(),
                    },
                    starts: self.words_of(factor, 1 + round as u64, starts).await?,
                    sums,
                };
                self.batch.dispatch(variant, bindings, self.enough(variant, segments)).await?;
            }
            first += factor.levels();
        }
        Ok(numbers)
    }
}
