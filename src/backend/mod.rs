//! The passes over rows, on the CPU or on a GPU. Nothing above this layer asks which.

pub mod cpu;
pub mod gpu;
mod place;

pub use gpu::{PlacedSymmetric, Sweep};
pub use place::{Place, Router, Work};

use crate::data::{Design, Names, Shape, Weights};
use crate::device::DeviceInfo;
use crate::device::kernel::KernelRun;
use crate::error::ON_DEVICE;
use crate::moments::{
    LinearPredictor, Margins, Moments, Pivots, Products, Range, Residuals, RowTransform, Scaling, SparseRows,
    Symmetric, Vectors, Y, probe,
};
use crate::number::{Arithmetic, Number, Rounding};
use crate::options::{Options, Precision};
use crate::{Error, Result};
use gpu::GpuBackend;

/// Whether the GPU is at fault, and not the data or the call.
pub fn is_cured_by_cpu(error: &Error) -> bool {
    use Error::{Device, NoVariant, OutOfMemory, Precision, TooLarge};
    matches!(error, Device { .. } | OutOfMemory | TooLarge { .. } | NoVariant { .. } | Precision { .. })
}

pub struct GramPass {
    pub moments: Moments,
    pub sums: PlacedSymmetric,
    pub swept: Option<Sweep>,
}

pub struct Backend<'a> {
    place: &'a Place,
    stages: Option<GpuBackend<'a>>,
    /// Whether the work has moved to the CPU, though there is a GPU.
    left: bool,
    /// The GPU's failure, if the CPU took over any of this result's work for one.
    pub failure: Option<Error>,
    /// Variants that ran for this result before this backend was made.
    pub earlier: Vec<KernelRun>,
}

pub fn host_data<'a>(design: &'a Design, scaling: &'a Scaling) -> Result<cpu::Data<'a>> {
    let weights = design.weights.as_ref().map(Weights::view);
    design.host().map(|(x, y)| cpu::Data { x, y, weights, scaling }).ok_or(ON_DEVICE)
}

impl<'a> Backend<'a> {
    pub fn new(place: &'a Place, options: &Options) -> Self {
        let stages = place
            .gpu
            .as_deref()
            .map(|gpu| GpuBackend::new(gpu, options.pins.clone(), options.chunk_rows, options.profile));
        let failure = place.gpu.as_ref().filter(|_| place.may_leave).and_then(|gpu| gpu.loss());
        Self { place, stages, left: failure.is_some(), failure, earlier: Vec::new() }
    }

    pub fn gpu(&mut self) -> Option<&mut GpuBackend<'a>> {
        self.stages.as_mut().filter(|_| !self.left)
    }

    /// Whether the work is on a GPU that it may leave.
    pub fn may_leave(&self) -> bool {
        self.place.may_leave && self.stages.is_some() && !self.left
    }

    /// Does `work`, and if the GPU fails and the work may leave it, does it again on the CPU, where later work then stays.
    pub async fn or_on_cpu<T>(&mut self, mut work: impl AsyncFnMut(&mut Self) -> Result<T>) -> Result<T> {
        let result = match work(self).await {
            Err(failure) if self.may_leave() && is_cured_by_cpu(&failure) => {
                self.stages().release();
                (self.left, self.failure) = (true, Some(failure));
                work(self).await
            }
            result => result,
        };
        // A later stage may have been given rows on the device, though the fit was not.
        result.map_err(|error| self.failure.clone().filter(|_| error == ON_DEVICE).unwrap_or(error))
    }

    /// Where the work is now running.
    pub fn place(&self) -> Place {
        Place { gpu: self.place.gpu.clone().filter(|_| !self.left), may_leave: self.place.may_leave }
    }

    pub fn device(&self) -> DeviceInfo {
        DeviceInfo::of(self.place().gpu.as_ref().map(|gpu| &gpu.info))
    }

    pub fn kernels(&self) -> Vec<KernelRun> {
        let mut log = self.earlier.clone();
        KernelRun::combine(&mut log, self.stages.as_ref().map_or(&[], GpuBackend::log));
        log
    }

    /// Chooses the number types for a precision, or None if there are none that work.
    pub async fn arithmetic(&mut self, precision: Precision, shape: Shape) -> Result<Option<Arithmetic>> {
        use Number::{F32, F32x2, F64, F64x2};
        // No kernel narrows f64 that is already on the device.
        let keeps_f64 = shape.resident && shape.number() == F64;
        if self.stages.as_ref().is_some_and(|stages| keeps_f64 && !stages.gpu().caps.f64) {
            return Err(Error::Buffer { reason: "it holds f64, and the device was opened without SHADER_F64" });
        }
        let product = |wide| if precision == Precision::Single && !keeps_f64 { F32 } else { wide };
        if let Some(stages) = self.gpu() {
            let candidates: &[Number] = match precision {
                Precision::Extended => &[F64x2],
                _ if keeps_f64 => &[F64],
                _ if stages.prefers_paired() => &[F32x2, F64],
                _ => &[F64, F32x2],
            };
            for &wide in candidates {
                if stages.passes(wide).await? && stages.passes(product(wide)).await? {
                    return Ok(Some(Arithmetic { product: product(wide), wide }));
                }
            }
            if !self.place.may_leave {
                return Ok(None);
            }
            self.left = true;
        }
        let wide = if precision == Precision::Extended { F64x2 } else { F64 };
        Ok(Some(Arithmetic { product: product(wide), wide }))
    }

    /// The ranges of y and of X's columns over all the rows, which must be finite.
    pub async fn exact_ranges(&mut self, design: &Design<'_>, names: &Names) -> Result<Vec<Range>> {
        let ranges = match (probe::exact_ranges(design), self.gpu()) {
            (Some(ranges), _) => ranges,
            (None, Some(stages)) => stages.exact_ranges(design).await?,
            (None, None) => return Err(ON_DEVICE),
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
        // No chunk is small enough to make up for the sums and their copy for the host.
        self.gpu().map_or(Ok(()), |stages| {
            stages.gpu().memory.check((design.columns().pow(2) * arithmetic.wide.bytes()) as u64)
        })?;
        if let Some(z) = scaling.as_ref().and_then(|scaling| SparseRows::of(design, scaling)) {
            let found = match self.gpu() {
                Some(stages) => {
                    stages.shrinking(design.rows(), async |stages| stages.sparse_gram(&z, arithmetic).await).await?
                }
                None => cpu::sparse::gram(&z, arithmetic.wide)?,
            };
            return self.summed(design, z.scaling.clone(), arithmetic, found, sweep).await;
        }
        if let Some(stages) = self.gpu() {
            let (moments, sums, swept) = stages
                .shrinking(design.rows(), async |stages| stages.gram(design, scaling.as_ref(), arithmetic, sweep).await)
                .await?;
            return Ok(GramPass { moments, sums: PlacedSymmetric::Device(sums), swept });
        }
        let scaling = scaling.ok_or(ON_DEVICE)?;
        let found = cpu::gram(host_data(design, &scaling)?, arithmetic).await;
        self.summed(design, scaling, arithmetic, found, sweep).await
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
        let moments = Moments::new(design.row_counts(), scaling, arithmetic, rounding, Margins::of(&sums));
        if !sweep {
            return Ok(GramPass { moments, sums: PlacedSymmetric::Host(sums), swept: None });
        }
        let sums = self.sweepable(PlacedSymmetric::Host(sums), arithmetic.wide).await?;
        Ok(GramPass { swept: Some(self.sweep(&sums, &moments.pivots()).await?), moments, sums })
    }

    /// Moves sums in `number` to the GPU, if the work is there and they are not.
    pub async fn sweepable(&mut self, sums: PlacedSymmetric, number: Number) -> Result<PlacedSymmetric> {
        match sums {
            PlacedSymmetric::Host(sums) if self.gpu().is_some() => self.hold(&sums, number).await,
            held => Ok(held),
        }
    }

    /// The stages for a result that is on the GPU.
    pub fn stages(&mut self) -> &mut GpuBackend<'a> {
        self.stages.as_mut().expect("later stages run where the earlier ones did")
    }

    pub async fn read_sums(&mut self, sums: PlacedSymmetric) -> Result<Symmetric> {
        match sums {
            PlacedSymmetric::Device(sums) => self.stages().read_sums(&sums).await,
            PlacedSymmetric::Host(sums) => Ok(sums),
        }
    }

    /// Puts pooled sums where they can be swept in `number`.
    pub async fn hold(&mut self, sums: &Symmetric, number: Number) -> Result<PlacedSymmetric> {
        if let Some(stages) = self.gpu() {
            return stages.upload_sums(sums, number).await.map(PlacedSymmetric::Device);
        }
        let lo = if number == Number::F64x2 { sums.lo.clone() } else { Vec::new() };
        Ok(PlacedSymmetric::Host(Symmetric { order: sums.order, hi: sums.hi.clone(), lo }))
    }

    /// The standardised [1, y, X] on the host, by rows. y's values may be missing.
    pub async fn standardised_rows(
        &mut self,
        design: &Design<'_>,
        scaling: &Scaling,
        number: Number,
    ) -> Result<Vec<f64>> {
        if let Ok(data) = host_data(design, scaling) {
            return Ok(data.standardised_rows());
        }
        // The caller's buffers may not allow a copy, so the rows are projected by the identity.
        let (slots, stages) = (scaling.scales.len(), self.gpu().ok_or(ON_DEVICE)?);
        let (mut z, mut done) = (vec![0.0; design.rows() * slots], 0);
        let identity = RowTransform { scaling, number, entry: &|i, j| f64::from(i == j).into() };
        let rest = async |stages: &mut GpuBackend<'_>| {
            for piece in design.part(done..design.rows())?.pieces(stages.most_rows(0.0)) {
                let piece = piece?;
                let stored = stages.project(&piece, &identity).await?;
                stages.read_projection(&stored, |slot, row, value| z[(done + row) * slots + slot] = value).await?;
                done += piece.rows();
            }
            Ok(())
        };
        stages.shrinking(design.rows(), rest).await?;
        Ok(z)
    }

    pub async fn products(&mut self, matrix: &PlacedSymmetric, vectors: Vectors<'_>) -> Result<Products> {
        match matrix {
            PlacedSymmetric::Device(matrix) => self.stages().products(matrix, vectors).await,
            PlacedSymmetric::Host(matrix) => Ok(Products::of(matrix, vectors)),
        }
    }

    pub async fn sweep(&mut self, sums: &PlacedSymmetric, pivots: &Pivots) -> Result<Sweep> {
        match sums {
            PlacedSymmetric::Device(sums) => self.stages().sweep(sums, pivots).await,
            PlacedSymmetric::Host(sums) => Ok(cpu::sweep(sums, pivots).into()),
        }
    }

    /// With `store_rows`, the design must have no weights, and only the values by row may be used.
    pub async fn residuals(
        &mut self,
        design: &Design<'_>,
        line: &LinearPredictor<'_>,
        store_rows: bool,
    ) -> Result<Residuals> {
        match (self.gpu(), SparseRows::of(design, line.scaling)) {
            (Some(stages), z) => {
                let pass = async |stages: &mut GpuBackend<'_>| match &z {
                    Some(z) if store_rows => stages.sparse_by_row(z, line).await,
                    Some(z) => stages.sparse_residuals(z, line).await,
                    None => stages.residuals(design, line, store_rows).await,
                };
                stages.shrinking(design.rows(), pass).await
            }
            (None, Some(z)) => Ok(cpu::sparse::residuals(&z, line, store_rows)),
            (None, None) => Ok(cpu::residuals(host_data(design, line.scaling)?, line, store_rows)),
        }
    }

    pub async fn leverage(&mut self, design: &Design<'_>, weights: &RowTransform<'_>) -> Result<Vec<f64>> {
        match (self.gpu(), SparseRows::of(design, weights.scaling)) {
            (Some(stages), z) => {
                let pass = async |stages: &mut GpuBackend<'_>| match &z {
                    Some(z) => stages.sparse_leverage(z, weights).await,
                    None => stages.leverage(design, weights).await,
                };
                stages.shrinking(design.rows(), pass).await
            }
            (None, Some(z)) => Ok(cpu::sparse::leverage(&z, weights)),
            (None, None) => Ok(cpu::leverage(host_data(design, weights.scaling)?, weights)),
        }
    }
}
