//! The passes of a generalised linear model, on columns that are where the rows are.

use rayon::prelude::*;

use super::gpu::GpuBackend;
use super::{Backend, Column, Place, cpu};
use crate::Result;
use crate::data::effects::Effects;
use crate::data::{Design, Matrix, Names, Values, Weights};
use crate::error::ON_DEVICE;
use crate::moments::{LinearPredictor, Link, LinkSums, Y};
use crate::number::{DoubleDouble, Number};
use crate::options::Options;

/// Where the columns of some rows are kept.
#[derive(Clone, Copy, PartialEq)]
pub enum Columns {
    Host,
    /// In f64, or in two f32.
    Device(Number),
}

/// A working response and its weights. They mean nothing if the totals overflow.
pub struct Linked<'a> {
    pub response: Matrix<'a>,
    pub weights: Option<Weights<'a>>,
    pub totals: LinkSums,
}

impl Columns {
    /// For a fit whose wide type is this.
    pub fn of(resident: bool, wide: Number) -> Self {
        if resident { Self::Device(wide.min(Number::F64)) } else { Self::Host }
    }

    pub fn number(self) -> Number {
        if let Self::Device(number) = self { number } else { Number::F64 }
    }
}

impl<'g> Backend<'g> {
    fn holder(&mut self) -> Result<&mut GpuBackend<'g>> {
        self.gpu().ok_or(ON_DEVICE)
    }

    /// A dense matrix of one column, in host memory.
    pub async fn fetched<'a>(&mut self, values: &Matrix<'a>) -> Result<Matrix<'a>> {
        if values.is_resident() { self.holder()?.column_on_host(values).await } else { Ok(values.clone()) }
    }

    /// The design with X and y on the GPU in `number`, if the work is there for good and they fit. It then keeps the weights too.
    pub async fn settled<'a>(&mut self, design: Design<'a>, number: Number) -> Result<Design<'a>> {
        let place = self.place();
        let Some((gpu, stages)) = place.gpu.as_ref().zip(self.gpu()) else { return Ok(design) };
        let has_room =
            design.rows() <= stages.most_staged(&design, number.bytes()).min(gpu.caps.binding_bytes as usize / 16);
        let mut settled = design.clone();
        if design.host().is_some() && has_room && gpu.caps.has(if place.may_leave { Number::F64x2 } else { number }) {
            let (x, y) = (
                stages.upload(&design.x, number, gpu.clone()).await?,
                stages.upload(&design.y, number, gpu.clone()).await?,
            );
            settled = design.with_values(x, y, design.weights.clone());
            settled.offset = design.offset;
        }
        let resident = settled.x.is_resident();
        if let Some(weights) = settled.weights.take_if(|weights| resident && !weights.copies.last_on(gpu)) {
            settled.weights = Some(weights.kept_in(crate::device::Copies::on(Some(gpu))));
        }
        Ok(settled)
    }

    pub async fn column(&mut self, values: &Matrix<'_>, place: Columns) -> Result<Column> {
        match place {
            Columns::Host => self.fetched(values).await?.to_vec().map(Column::Host),
            Columns::Device(number) => self.holder()?.column_of(values, number).await.map(Column::Device),
        }
    }

    pub async fn values(&mut self, column: &Column, place: Columns) -> Result<Vec<f64>> {
        match column {
            Column::Host(values) => Ok(values.clone()),
            Column::Device(region) => self.holder()?.read_column(region, place.number()).await,
        }
    }

    /// `base` plus the line's fitted values, in y's units. Or with `given`, which is a working response from which effects
    /// have been taken to give the design's y, `base` plus that less the residuals.
    pub async fn predictor(
        &mut self,
        (design, line): (&Design<'_>, &LinearPredictor<'_>),
        base: Option<&Column>,
        given: Option<&Matrix<'_>>,
    ) -> Result<Column> {
        if design.x.is_resident() {
            let whole = |given: &Matrix| given.buffer().map(crate::device::Region::whole).ok_or(ON_DEVICE);
            let (base, given) = (base.map(Column::on_device), given.map(whole).transpose()?);
            return self.holder()?.predictor((design, line), base, given.as_ref()).await.map(Column::Device);
        }
        let (unit, centre) = (1.0 / line.scaling.scales[Y], DoubleDouble::from(line.scaling.centres[Y]));
        let (base, given) = (base.map(Column::on_host), given.map(|given| given.host().ok_or(ON_DEVICE)).transpose()?);
        let (host, mut eta) = (Place::default(), Vec::with_capacity(design.rows()));
        for piece in design.unweighted().pieces(1 << 18) {
            let (first, found) =
                (eta.len(), Backend::new(&host, &Options::default()).residuals(&piece?, line, true).await?);
            eta.par_extend(found.by_row.par_iter().enumerate().with_min_len(1 << 12).map(|(row, &(fitted, e))| {
                let own =
                    given.map_or_else(|| (fitted + centre).hi * unit, |given| given.get(first + row, 0) - e * unit);
                base.map_or(own, |base| base[first + row] + own)
            }));
        }
        Ok(Column::Host(eta))
    }

    /// Halfway to the second, or to zero.
    pub async fn midpoint(&mut self, a: &Column, b: Option<&Column>, place: Columns) -> Result<Column> {
        match a {
            Column::Device(a) => {
                self.holder()?.midpoint(a, b.map(Column::on_device), place.number()).await.map(Column::Device)
            }
            Column::Host(a) => Ok(Column::Host(
                a.iter().enumerate().map(|(row, a)| 0.5 * (a + b.map_or(0.0, |b| b.on_host()[row]))).collect(),
            )),
        }
    }

    /// The working rows of the design's y. On the host their response is rounded to `stored`, and on the device to y's type.
    pub async fn link<'a>(
        &mut self,
        (design, names): (&Design<'a>, &Names),
        link: Link<&Column>,
        (place, stored): (Columns, Number),
    ) -> Result<Linked<'a>> {
        let (y, prior, family) = (&design.y, design.weights.as_ref(), link.family);
        let (response, weights, totals) = match place {
            Columns::Device(number) => {
                let (response, weights, totals) =
                    self.holder()?.link((y, prior), link.map(Column::on_device), number).await?;
                (response, Some(weights), totals)
            }
            Columns::Host => {
                let (responses, weights, totals) =
                    cpu::link(y.host().ok_or(ON_DEVICE)?, prior, link.map(Column::on_host));
                let weights = (!totals.overflows).then(|| Weights::new(&Matrix::vector(weights), 0)).transpose()?;
                (Matrix::vector(Values::rounded(responses, stored)), weights, totals)
            }
        };
        if let Some(row) = totals.bad_row {
            let value = self.fetched(&y.part(row..row + 1)).await?.to_vec()?[0];
            family.check(value, design.first_row + row as u64, || names.of(Y))?;
        }
        Ok(Linked { response, weights, totals: totals.unscaled(prior.map_or(1.0, |prior| prior.scale)) })
    }

    /// The effects under working weights. Those that are on the device stay there if they `may_stay`.
    pub async fn reweighted(
        &mut self,
        effects: &Effects,
        weights: Weights<'static>,
        may_stay: bool,
    ) -> Result<Effects> {
        let Some(held) = &weights.on_device else { return effects.reweighted(weights) };
        if may_stay {
            let numbers = self.holder()?.masses(effects, held).await?;
            return Ok(effects.reweighted_on_device(weights, numbers));
        }
        let (mut values, unit) =
            (self.holder()?.read_column(&held.values, held.number).await?, held.scale / weights.scale);
        values.par_iter_mut().with_min_len(1 << 14).for_each(|value| *value *= unit);
        effects.reweighted(Weights::new(&Matrix::vector(values), 0)?)
    }
}
