//! The passes that take absorbed effects out of some columns. A table is rows of whole quads, in f64 or two f32.

use super::feed::unused;
use super::sending::{copy_of, piece, send};
use super::staging::{fill, fill_numbers};
use super::submit_budget::FETCH;
use super::{GpuBackend, packed};
use crate::Result;
use crate::data::effects::{Effects, Mirrored, Summation, Terms, Weighting};
use crate::device::kernel::{Kernel, Lookup, effects_dots, effects_step, effects_subtract, effects_sums};
use crate::device::{Batch, Region};
use crate::number::{DoubleDouble, Number};

/// Bytes in a value of either type.
pub const CELL: usize = 8;
/// The most workgroups that share one quad's dots.
const MOST_SHARES: usize = 512;

/// What every table of one piece of work has in common.
#[derive(Clone, Copy)]
pub struct Tables<'e> {
    pub effects: &'e Effects,
    pub pitch: usize,
    pub number: Number,
}

/// The bindings of templates/lib/levels.wgsl, but for its numbers.
struct Found {
    lookup: Lookup,
    codes: Region,
    values: Region,
    main_table: Region,
    other_table: Region,
}

fn index(place: Option<usize>) -> u32 {
    place.map_or(u32::MAX, |place| place as u32)
}

impl GpuBackend<'_> {
    async fn numbers_of(&mut self, numbers: &Mirrored<f64>, number: Number) -> Result<Region> {
        let write = async |batch: &mut Batch<'_>, to: &Region| {
            send(batch, to, CELL, |part, out| fill_numbers(part, number, |at| numbers.values[at].into(), out)).await
        };
        let bytes = CELL * numbers.values.len();
        copy_of(&mut self.batch, (&numbers.copies, &[number as u64]), ("absorbing the effects", bytes), write).await
    }

    async fn found(&mut self, tables: Tables<'_>, terms: Terms<&Region>, rows: usize) -> Result<Found> {
        let (Tables { effects, pitch, number }, blocks) = (tables, tables.effects.blocks_in(&terms));
        let Mirrored { values: words, copies } = &*effects.codes;
        let write = async |batch: &mut Batch<'_>, to: &Region| {
            send(batch, to, 4, |part, out| fill(part, |at| words[at], out)).await
        };
        let codes = copy_of(&mut self.batch, (copies, &[]), ("absorbing the effects", 4 * words.len()), write).await?;
        let values = match &effects.values {
            Some(values) => self.numbers_of(values, number).await?,
            None => unused(),
        };
        let [main_table, other_table] = match terms {
            Terms::Rows(table) => [None, Some(table)],
            Terms::Lookup { main, others } => [main, others],
        }
        .map(|table| table.cloned().unwrap_or_else(unused));
        let lookup = Lookup {
            quads: pitch as u32 / 4,
            blocks: effects.blocks.len() as u32,
            main_blocks: effects.main_blocks as u32,
            first: blocks.start as u32,
            end: blocks.end as u32,
            has_values: effects.values.is_some().into(),
        };
        self.batch.make_room(self.share(FETCH * (rows * pitch * (blocks.len() + 1)) as f64, number)).await?;
        Ok(Found { lookup, codes, values, main_table, other_table })
    }

    /// A table of zeros in a buffer of its own.
    pub async fn lasting_table(&mut self, values: usize) -> Result<wgpu::Buffer> {
        let buffer = self.reused("absorbing the effects", (values as u64, CELL)).await?;
        self.batch.clear(&Region::whole(&buffer));
        Ok(buffer)
    }

    pub async fn zero_table(&mut self, values: usize) -> Result<Region> {
        let table = self.gpu().scratch("absorbing the effects", (values * CELL) as u64).await?;
        self.batch.clear(&table);
        Ok(table)
    }

    pub async fn write_table(&mut self, to: &Region, number: Number, values: &[f64]) -> Result<()> {
        let paired = |quad: usize| {
            let pairs: [[f32; 2]; 4] = std::array::from_fn(|lane| packed::two_f32(values[4 * quad + lane].into()));
            [0, 1].map(|part| pairs.map(|pair| pair[part]))
        };
        match number {
            Number::F64 => send(&mut self.batch, to, CELL, |part, out| fill(part, |at| values[at], out)).await,
            _ => send(&mut self.batch, to, 4 * CELL, |part, out| fill(part, paired, out)).await,
        }
    }

    pub async fn read_table(&mut self, table: &Region, number: Number) -> Result<Vec<f64>> {
        let (mut values, most) =
            (Vec::with_capacity(table.size as usize / CELL), 4 * CELL * piece(self.gpu(), 4 * CELL));
        for start in (0..table.size).step_by(most) {
            let read = self.batch.read(&[&table.part(start, (table.size - start).min(most as u64))]).await?;
            let bytes = read.part(0);
            values.extend((0..bytes.len() / CELL).map(|at| packed::get(bytes, number, at).hi));
        }
        Ok(values)
    }

    pub async fn level_sums(
        &mut self,
        tables: Tables<'_>,
        (sum, negates): (Summation<'_>, bool),
        terms: Terms<&Region>,
        target: &Region,
    ) -> Result<()> {
        let variant = self.select(Kernel::EffectsSums, tables.number, tables.number, 1)?;
        let (rounds, numbers) = (sum.factor.rounds(), self.numbers_of(sum.numbers, tables.number).await?);
        let order = match sum.factor.order() {
            Some(words) => self.words_of(sum.factor, 0, words).await?,
            None => unused(),
        };
        let mut partial: Option<Region> = None;
        for (round, starts) in rounds.iter().enumerate() {
            let (is_first, is_last, segments) = (round == 0, round + 1 == rounds.len(), starts.len() - 1);
            let sums = match is_last {
                true => target.clone(),
                false => self.gpu().scratch("absorbing the effects", (segments * tables.pitch * CELL) as u64).await?,
            };
            let params = effects_sums::Params {
                segments: segments as u32,
                ordered: (is_first && sum.factor.order().is_some()).into(),
                weights: index(sum.weights.filter(|_| is_first)),
                by_position: sum.by_position.into(),
                block: index(sum.block.filter(|_| is_first)),
                scales: index(is_last.then_some(sum.scales)),
                negates: (is_last && negates).into(),
                first: if is_last { sum.first as u32 } else { 0 },
            };
            let Found { lookup, codes, values, main_table, other_table } =
                self.found(tables, partial.as_ref().map_or(terms, Terms::Rows), starts[segments] as usize).await?;
            let bindings = effects_sums::Bindings {
                params,
                lookup,
                codes,
                values,
                numbers: numbers.clone(),
                main_table,
                other_table,
                order: order.clone(),
                starts: self.words_of(sum.factor, 1 + round as u64, starts).await?,
                sums: sums.clone(),
            };
            self.batch.dispatch(variant, bindings, self.enough(variant, segments * tables.pitch / 4)).await?;
            partial = Some(sums);
        }
        Ok(())
    }

    pub async fn subtract_terms(&mut self, tables: Tables<'_>, terms: Terms<&Region>, cells: &Region) -> Result<()> {
        let variant = self.select(Kernel::EffectsSubtract, tables.number, tables.number, 1)?;
        let rows = cells.size as usize / CELL / tables.pitch;
        let Found { lookup, codes, values, main_table, other_table } = self.found(tables, terms, rows).await?;
        let (params, cells) = (effects_subtract::Params { rows: rows as u32 }, cells.clone());
        let bindings = effects_subtract::Bindings { params, lookup, codes, values, main_table, other_table, cells };
        self.batch.dispatch(variant, bindings, self.enough(variant, rows * tables.pitch / 4)).await
    }

    pub async fn dots(
        &mut self,
        tables: Tables<'_>,
        (weighting, scales): (Weighting<'_>, &[f64]),
        terms: Terms<&Region>,
        partner: Option<&Region>,
    ) -> Result<Vec<[f64; 2]>> {
        let (Tables { pitch, number, .. }, rows) = (tables, weighting.rows);
        let variant = self.select(Kernel::EffectsDots, number, number, 1)?;
        let shares = rows.div_ceil(8 * variant.workgroup_size() as usize).min(MOST_SHARES);
        let dots = self.gpu().scratch("absorbing the effects", (2 * shares * pitch * CELL) as u64).await?;
        let params = effects_dots::Params {
            rows: rows as u32,
            shares: shares as u32,
            weights: index(weighting.first),
            has_partner: partner.is_some().into(),
        };
        let numbers = self.numbers_of(weighting.numbers, number).await?;
        let Found { lookup, codes, values, main_table, other_table } = self.found(tables, terms, rows).await?;
        let bindings = effects_dots::Bindings {
            params,
            lookup,
            codes,
            values,
            numbers,
            main_table,
            other_table,
            partner: partner.cloned().unwrap_or_else(unused),
            scales: Region::constant(&packed::encode(number, pitch / 4, |column| scales[column].into())),
            dots: dots.clone(),
        };
        self.batch.dispatch(variant, bindings, self.folded(shares * pitch / 4)).await?;
        let read = self.batch.read(&[&dots]).await?;
        let total = |column: usize, which: usize| {
            let at = |share: usize| 2 * share * pitch + 8 * (column / 4) + 4 * which + column % 4;
            (0..shares).map(|share| packed::get(read.part(0), number, at(share))).sum::<DoubleDouble>().hi
        };
        Ok((0..pitch).map(|column| [total(column, 0), total(column, 1)]).collect())
    }

    /// The tables are in the order of the template's bindings.
    pub async fn gradient_step(&mut self, tables: Tables<'_>, scalars: &[f64], state: [&Region; 5]) -> Result<()> {
        let variant = self.select(Kernel::EffectsStep, tables.number, tables.number, 1)?;
        let [solution, residual, direction, of_residual, of_direction] = state.map(Region::clone);
        let count = solution.size as usize / CELL / 4;
        let params = effects_step::Params { count: count as u32, quads: tables.pitch as u32 / 4 };
        let scalars = Region::constant(&packed::encode(tables.number, scalars.len() / 4, |at| scalars[at].into()));
        let bindings =
            effects_step::Bindings { params, scalars, solution, residual, direction, of_residual, of_direction };
        self.batch.dispatch(variant, bindings, self.enough(variant, count)).await
    }
}
