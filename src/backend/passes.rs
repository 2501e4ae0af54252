//! The passes over a design's rows, and the one switch between their implementations.

use super::gpu::GpuBackend;
use super::{Backend, GramPass, PlacedSymmetric, cpu, gpu};
use crate::data::{Design, Names, Weights};
use crate::error::ON_DEVICE;
use crate::moments::{
    LinearPredictor, Margins, Moments, Range, Residuals, RowTransform, Scaling, SparseRows, Symmetric, Y, probe,
};
use crate::number::{Arithmetic, DoubleDouble, Number, Rounding};
use crate::{Error, Result};

/// Which implementation takes some rows.
pub(super) enum Route<'b, 'g, 'd> {
    Cpu(cpu::Data<'d>),
    SparseCpu(SparseRows<'d>),
    Gpu(&'b mut GpuBackend<'g>),
    SparseGpu(&'b mut GpuBackend<'g>, SparseRows<'d>),
}

/// C, where it was made.
pub enum StoredProjection {
    Gpu(gpu::StoredProjection),
    Cpu(cpu::StoredProjection),
}

fn host_data<'a>(design: &'a Design, scaling: &'a Scaling) -> Result<cpu::Data<'a>> {
    let weights = design.weights.as_ref().map(Weights::view);
    design.host().map(|(x, y)| cpu::Data { x, y, weights, factors: None, scaling }).ok_or(ON_DEVICE)
}

impl<'g> Backend<'g> {
    pub(super) fn route<'d>(&mut self, design: &'d Design, scaling: &'d Scaling) -> Result<Route<'_, 'g, 'd>> {
        Ok(match (self.gpu(), SparseRows::of(design, scaling)) {
            (None, None) => Route::Cpu(host_data(design, scaling)?),
            (None, Some(z)) => Route::SparseCpu(z),
            (Some(stages), None) => Route::Gpu(stages),
            (Some(stages), Some(z)) => Route::SparseGpu(stages, z),
        })
    }

    /// Repeats a pass over so many rows in ever smaller chunks, while it runs out of memory.
    async fn shrinking<T>(&mut self, rows: usize, mut pass: impl AsyncFnMut(&mut Self) -> Result<T>) -> Result<T> {
        loop {
            match pass(self).await {
                Err(Error::OutOfMemory) if self.shrink(rows) => {}
                result => return result,
            }
        }
    }

    /// An error at once if the device cannot hold so much, which no smaller chunk would make up for.
    fn check_room(&mut self, bytes: usize) -> Result<()> {
        self.gpu().map_or(Ok(()), |stages| stages.gpu().memory.check(bytes as u64))
    }

    /// The ranges of y and of X's columns over all the rows, which must be finite.
    pub async fn exact_ranges(&mut self, design: &Design<'_>, names: &Names) -> Result<Vec<Range>> {
        let ranges = match probe::exact_ranges(design) {
            Some(ranges) => ranges,
            None => self.gpu().ok_or(ON_DEVICE)?.exact_ranges(design).await?,
        };
        // X before y, which may only be standing in for one of its columns.
        let bad = (Y..).zip(&ranges).filter_map(|(slot, range)| Some((range.bad_row?, slot == Y, slot))).min();
        bad.map_or(Ok(ranges), |(row, _, slot)| {
            Err(Error::NotFinite { row: design.first_row + row, column: names.of(slot) })
        })
    }

    /// The moments in the given scaling or one from a sample, and with `sweep` their first sweep.
    pub async fn gram(
        &mut self,
        design: &Design<'_>,
        scaling: Option<Scaling>,
        arithmetic: Arithmetic,
        sweep: bool,
    ) -> Result<GramPass> {
        let scaling = scaling.or_else(|| probe::sampled_scaling(design));
        // The sums, and their copy for the host.
        self.check_room(design.columns().pow(2) * arithmetic.wide.bytes())?;
        let on_device = async |stages: &mut GpuBackend<'_>| {
            let (moments, sums, swept) = stages.gram(design, scaling.as_ref(), arithmetic, sweep).await?;
            Ok(GramPass { moments, sums: PlacedSymmetric::Device(sums), swept })
        };
        let pass = async |backend: &mut Self| {
            let Some(scaling) = &scaling else { return on_device(backend.gpu().ok_or(ON_DEVICE)?).await };
            let found = match backend.route(design, scaling)? {
                Route::Cpu(data) => cpu::gram(data, arithmetic).await,
                Route::SparseCpu(z) => cpu::sparse::gram(&z, arithmetic.wide)?,
                Route::Gpu(stages) => return on_device(stages).await,
                Route::SparseGpu(stages, z) => stages.sparse_gram(&z, arithmetic).await?,
            };
            backend.summed(design, scaling.clone(), arithmetic, found, sweep).await
        };
        self.shrinking(design.rows(), pass).await
    }

    /// From sums that are on the host.
    async fn summed(
        &mut self,
        design: &Design<'_>,
        scaling: Scaling,
        arithmetic: Arithmetic,
        (sums, rounding): (Symmetric, Rounding),
        sweep: bool,
    ) -> Result<GramPass> {
        let moments = Moments::of_rows(design.row_counts(), scaling, arithmetic, rounding, Margins::of(&sums));
        if !sweep {
            return Ok(GramPass { moments, sums: PlacedSymmetric::Host(sums), swept: None });
        }
        let sums = self.sweepable(PlacedSymmetric::Host(sums), arithmetic.wide).await?;
        Ok(GramPass { swept: Some(self.sweep(&sums, &moments.pivots()).await?), moments, sums })
    }

    /// With `store_rows`, the design must have no weights, and only the values by row may be used.
    pub async fn residuals(
        &mut self,
        design: &Design<'_>,
        line: &LinearPredictor<'_>,
        store_rows: bool,
    ) -> Result<Residuals> {
        let pass = async |backend: &mut Self| match backend.route(design, line.scaling)? {
            Route::Cpu(data) => Ok(cpu::residuals(data, line, store_rows)),
            Route::SparseCpu(z) => Ok(cpu::sparse::residuals(&z, line, store_rows)),
            Route::Gpu(stages) => stages.residuals(design, line, store_rows).await,
            Route::SparseGpu(stages, z) if store_rows => stages.sparse_by_row(&z, line).await,
            Route::SparseGpu(stages, z) => stages.sparse_residuals(&z, line).await,
        };
        self.shrinking(design.rows(), pass).await
    }

    /// zᵀWz for each standardised row z.
    pub async fn leverage(&mut self, design: &Design<'_>, transform: &RowTransform<'_>) -> Result<Vec<f64>> {
        let pass = async |backend: &mut Self| match backend.route(design, transform.scaling)? {
            Route::Cpu(data) => Ok(cpu::leverage(data, transform)),
            Route::SparseCpu(z) => Ok(cpu::sparse::leverage(&z, transform)),
            Route::Gpu(stages) => stages.leverage(design, transform).await,
            Route::SparseGpu(stages, z) => stages.sparse_leverage(&z, transform).await,
        };
        self.shrinking(design.rows(), pass).await
    }

    /// Wz for each standardised row z.
    pub async fn project(&mut self, design: &Design<'_>, transform: &RowTransform<'_>) -> Result<StoredProjection> {
        use StoredProjection::{Cpu, Gpu};
        self.check_room(design.rows() * (design.columns() + 1) * transform.number.bytes())?;
        let pass = async |backend: &mut Self| match backend.route(design, transform.scaling)? {
            Route::Cpu(data) => Ok(Cpu(cpu::project(data, transform))),
            Route::SparseCpu(z) => Ok(Cpu(cpu::sparse::project(&z, transform))),
            Route::Gpu(stages) => stages.project(design, transform).await.map(Gpu),
            Route::SparseGpu(stages, z) => stages.sparse_project(&z, transform).await.map(Gpu),
        };
        self.shrinking(design.rows(), pass).await
    }

    /// C times the design's standardised y, by slot.
    pub async fn apply(
        &mut self,
        stored: &StoredProjection,
        (design, scaling): (&Design<'_>, &Scaling),
        wide: Number,
    ) -> Result<Vec<DoubleDouble>> {
        match stored {
            StoredProjection::Gpu(stored) => self.stages().apply(stored, design, scaling, wide).await,
            StoredProjection::Cpu(stored) => Ok(stored.apply(host_data(design, scaling)?)),
        }
    }

    /// Calls `each` with every entry of C: its slot, its row of the data and its value.
    pub async fn read_projection(
        &mut self,
        stored: &StoredProjection,
        each: impl FnMut(usize, usize, f64),
    ) -> Result<()> {
        match stored {
            StoredProjection::Gpu(stored) => self.stages().read_projection(stored, each).await?,
            StoredProjection::Cpu(stored) => stored.read(each),
        }
        Ok(())
    }
}
