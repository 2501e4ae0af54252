//! The passes that take absorbed effects out of some columns, on tables that stay where the work is.

use futures_lite::future::yield_now;
use rayon::prelude::*;

use super::cpu::effects::{self as cpu, Reader};
use super::gpu::effects::{CELL, Tables};
use super::{Backend, gpu::GpuBackend};
use crate::data::effects::{Effects, Part, Summation, Terms, Weighting};
use crate::data::memory::untouched;
use crate::data::{Matrix, Values};
use crate::device::Region;
use crate::number::Number;
use crate::{Error, Result};

/// A row for each level or each row of the data, with a value for each column.
pub enum Table {
    Host(Vec<f64>),
    /// With its buffer, if that is its own.
    Device(Region, Option<wgpu::Buffer>),
}

impl Table {
    fn on_host(&self) -> &[f64] {
        if let Self::Host(values) = self { values } else { unreachable!("it was made on the host") }
    }

    fn host_mut(&mut self) -> &mut [f64] {
        if let Self::Host(values) = self { values } else { unreachable!("it was made on the host") }
    }

    fn on_device(&self) -> &Region {
        if let Self::Device(region, _) = self { region } else { unreachable!("it was made on the device") }
    }

    /// One in f64 that is on the host or has its own buffer.
    pub fn view(&self, pitch: usize) -> Result<Matrix<'_>> {
        match self {
            Self::Host(values) => Matrix::row_major(values, values.len() / pitch, pitch),
            Self::Device(region, buffer) => {
                let values = Values::of_buffer(buffer.as_ref().expect("it has its own"), Number::F64);
                Matrix::row_major(values, region.size as usize / CELL / pitch, pitch)
            }
        }
    }

    fn of_buffer(buffer: wgpu::Buffer, values: usize) -> Self {
        Self::Device(Region::of(&buffer, 0, (values * CELL) as u64), Some(buffer))
    }
}

impl Backend<'_> {
    /// The most columns that a table of so many rows can have: a multiple of four.
    pub fn most_table_columns(&mut self, rows: usize) -> Result<usize> {
        let Some(gpu) = self.gpu().map(|stages| stages.gpu()) else { return Ok(usize::MAX) };
        let (bytes, limit) = ((4 * CELL * rows) as u64, gpu.caps.binding_bytes.min(gpu.memory.budget() / 2));
        if bytes > limit {
            return Err(Error::TooLarge { what: "absorbing the effects", bytes, limit });
        }
        Ok(4 * (limit / bytes) as usize)
    }

    /// Single columns side by side in f64, which are all on the device or all on the host.
    pub async fn joined(&mut self, columns: &[Matrix<'static>]) -> Result<Table> {
        let count = columns.len() * columns[0].rows();
        if let Some(stages) = self.gpu().filter(|_| columns[0].is_resident()) {
            let joined = stages.side_by_side(columns, Number::F64).await?;
            return Ok(Table::of_buffer(joined.buffer().expect("it is on the device").clone(), count));
        }
        crate::error::check_memory("absorbing the effects", (CELL * count) as u128)?;
        Ok(Table::Host(Matrix::joined(columns, |value, _| value)))
    }
}

pub struct Passes<'p, 'g> {
    stages: Option<&'p mut GpuBackend<'g>>,
    tables: Tables<'p>,
    /// By column: a power of two that keeps its squares in range.
    scales: Vec<f64>,
    /// The scale and the centre of each, if the tables hold the values after those.
    taken_out: Vec<(f64, f64)>,
}

impl<'p, 'g> Passes<'p, 'g> {
    /// For tables of `pitch` columns in `number`, which on the CPU must be f64.
    pub fn new(stages: Option<&'p mut GpuBackend<'g>>, effects: &'p Effects, pitch: usize, number: Number) -> Self {
        Self { stages, tables: Tables { effects, pitch, number }, scales: vec![1.0; pitch], taken_out: Vec::new() }
    }

    pub fn effects(&self) -> &'p Effects {
        self.tables.effects
    }

    pub fn pitch(&self) -> usize {
        self.tables.pitch
    }

    pub fn number(&self) -> Number {
        self.tables.number
    }

    fn reader<'r>(&'r self, terms: Terms<&'r Table>) -> Reader<'r> {
        Reader::new(self.tables.effects, self.tables.pitch, terms.map(Table::on_host))
    }

    pub async fn zeros(&mut self, rows: usize) -> Result<Table> {
        match &mut self.stages {
            Some(stages) => Ok(Table::Device(stages.zero_table(rows * self.tables.pitch).await?, None)),
            None => Ok(Table::Host(untouched(rows * self.tables.pitch))),
        }
    }

    /// The same for one that is to become a [matrix](Self::matrix).
    pub async fn lasting_zeros(&mut self, rows: usize) -> Result<Table> {
        let values = rows * self.tables.pitch;
        match &mut self.stages {
            Some(stages) => Ok(Table::of_buffer(stages.lasting_table(values).await?, values)),
            None => self.zeros(rows).await,
        }
    }

    /// Values by rows.
    pub async fn table(&mut self, values: Vec<f64>) -> Result<Table> {
        let Some(stages) = &mut self.stages else { return Ok(Table::Host(values)) };
        let table =
            Table::Device(stages.gpu().scratch("absorbing the effects", (values.len() * CELL) as u64).await?, None);
        stages.write_table(table.on_device(), self.tables.number, &values).await.map(|()| table)
    }

    pub async fn values(&mut self, table: Table) -> Result<Vec<f64>> {
        match (table, &mut self.stages) {
            (Table::Host(values), _) => Ok(values),
            (Table::Device(region, _), stages) => {
                stages.as_mut().expect("it was made there").read_table(&region, self.tables.number).await
            }
        }
    }

    /// Takes over what [`Backend::joined`] gave, whose columns are multiplied by these numbers for any dot. Two f32 lack
    /// the range of f64, so for them that is done now, and the centres are taken out.
    pub async fn adopt(&mut self, joined: Table, scales: &[f64], centres: &[f64]) -> Result<Table> {
        self.scales = scales.to_vec();
        let Table::Host(mut values) = joined else { return Ok(joined) };
        if self.tables.number.is_paired() {
            self.taken_out = std::mem::replace(&mut self.scales, vec![1.0; scales.len()])
                .into_iter()
                .zip(centres.to_vec())
                .collect();
            values.par_chunks_mut(scales.len()).with_min_len(1 << 10).for_each(|row| {
                row.iter_mut()
                    .zip(&self.taken_out)
                    .for_each(|(value, (scale, centre))| *value = *value * scale - centre);
            });
        }
        let Some(stages) = &mut self.stages else { return Ok(Table::Host(values)) };
        let table = Table::of_buffer(stages.lasting_table(values.len()).await?, values.len());
        stages.write_table(table.on_device(), self.tables.number, &values).await.map(|()| table)
    }

    /// The table in the data's units, on the device if it `may_stay` and is there in f64. Its first so many rows are
    /// minus the effects that have the constant, and so minus any centres.
    pub async fn matrix(&mut self, table: Table, may_stay: bool, centred_rows: usize) -> Result<Matrix<'static>> {
        let (pitch, stays) = (self.tables.pitch, may_stay && self.tables.number == Number::F64);
        if let (Table::Device(region, Some(buffer)), true) = (&table, stays) {
            return Matrix::row_major(
                Values::of_buffer(buffer, Number::F64),
                region.size as usize / CELL / pitch,
                pitch,
            );
        }
        let mut values = self.values(table).await?;
        let rows = values.len() / pitch;
        if !self.taken_out.is_empty() {
            values.par_chunks_mut(pitch).enumerate().with_min_len(1 << 10).for_each(|(row, values)| {
                for (value, (scale, centre)) in values.iter_mut().zip(&self.taken_out) {
                    *value = (*value - f64::from(row < centred_rows) * centre) / scale;
                }
            });
        }
        Matrix::row_major(values, rows, pitch)
    }

    /// Writes the levels' rows of the target, or minus them if it `negates`.
    pub async fn sum(
        &mut self,
        sum: Summation<'_>,
        negates: bool,
        terms: Terms<&Table>,
        target: &mut Table,
    ) -> Result<()> {
        match &mut self.stages {
            Some(stages) => {
                stages.level_sums(self.tables, (sum, negates), terms.map(Table::on_device), target.on_device()).await?
            }
            None => cpu::level_sums(&self.reader(terms), (sum, negates), target.host_mut()),
        }
        yield_now().await;
        Ok(())
    }

    /// Writes minus the main effect's share of D₂ times the unknowns.
    pub async fn lift(&mut self, unknowns: &Table, main: &mut Table) -> Result<()> {
        for sum in self.effects().means(Part::Main) {
            self.sum(sum, true, Terms::Lookup { main: None, others: Some(unknowns) }, main).await?;
        }
        Ok(())
    }

    /// Writes the reduced matrix times `from`, over D₂ᵀWD₂'s diagonal, without forming it. `room` is for the main unknowns.
    pub async fn reduced_product(&mut self, from: &Table, to: &mut Table, room: &mut Table) -> Result<()> {
        if self.stages.is_none() {
            cpu::reduced_product(self.effects(), self.pitch(), from.on_host(), to.host_mut());
            yield_now().await;
            return Ok(());
        }
        self.lift(from, room).await?;
        for sum in self.effects().means(Part::Others) {
            self.sum(sum, false, Terms::Lookup { main: Some(&*room), others: Some(from) }, to).await?;
        }
        Ok(())
    }

    /// A lookup leaves zeros in the rows that are in no level.
    pub async fn subtract(&mut self, terms: Terms<&Table>, from: &mut Table) -> Result<()> {
        match &mut self.stages {
            Some(stages) => stages.subtract_terms(self.tables, terms.map(Table::on_device), from.on_device()).await?,
            None => cpu::subtract(&self.reader(terms), from.host_mut()),
        }
        Ok(())
    }

    /// For each scaled column: the weighted sum of the terms' squares, and of their products with the partner.
    pub async fn dots(
        &mut self,
        weighting: Weighting<'_>,
        terms: Terms<&Table>,
        partner: Option<&Table>,
    ) -> Result<Vec<[f64; 2]>> {
        let weighting = (weighting, &self.scales[..]);
        match &mut self.stages {
            Some(stages) => {
                stages.dots(self.tables, weighting, terms.map(Table::on_device), partner.map(Table::on_device)).await
            }
            None => {
                let reader = Reader::new(self.tables.effects, self.tables.pitch, terms.map(Table::on_host));
                Ok(cpu::dots(&reader, weighting, partner.map(Table::on_host)))
            }
        }
    }

    /// The roots of those sums of squares.
    pub async fn lengths(&mut self, weighting: Weighting<'_>, terms: Terms<&Table>) -> Result<Vec<f64>> {
        Ok(self.dots(weighting, terms, None).await?.into_iter().map(|dots| dots[0].sqrt()).collect())
    }

    /// As templates/effects/step.wgsl.tera, whose tables these are.
    pub async fn step(&mut self, scalars: &[f64], state: &mut [Table; 5]) -> Result<()> {
        match &mut self.stages {
            Some(stages) => stages.gradient_step(self.tables, scalars, state.each_ref().map(Table::on_device)).await?,
            None => cpu::gradient_step(scalars, state.each_mut().map(Table::host_mut)),
        }
        Ok(())
    }
}
