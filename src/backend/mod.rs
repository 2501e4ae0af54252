//! The passes over rows, on the CPU or on a GPU. Nothing above this layer asks which.

mod column;
pub mod cpu;
pub mod effects;
pub mod gpu;
mod link;
mod passes;
mod place;
mod product;
mod scores;
mod windows;

pub use column::Column;
pub use gpu::{PlacedSymmetric, Sweep};
pub use link::{Columns, Linked};
pub use passes::StoredProjection;
pub use place::{Place, Router, Work};
pub use product::multiply;

use crate::data::Shape;
use crate::device::DeviceInfo;
use crate::device::kernel::KernelRun;
use crate::error::ON_DEVICE;
use crate::moments::{Moments, Pivots, Products, Symmetric, Vectors};
use crate::number::{Arithmetic, Number};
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

impl<'a> Backend<'a> {
    pub fn new(place: &'a Place, options: &Options) -> Self {
        let stages = place
            .gpu
            .as_deref()
            .map(|gpu| GpuBackend::new(gpu, options.pins.clone(), options.chunk_rows, options.profile));
        let failure = place.gpu.as_ref().filter(|_| place.may_leave).and_then(|gpu| gpu.loss());
        Self { place, stages, left: failure.is_some(), failure, earlier: Vec::new() }
    }

    /// Whether a sweep judges its pivots in f32, as a GPU's does.
    pub fn sweeps_in_f32(&self) -> bool {
        self.stages.is_some() && !self.left
    }

    /// After a lack of memory: makes the chunks of so many rows smaller, if that could help.
    pub fn shrink(&mut self, rows: usize) -> bool {
        self.gpu().is_some_and(|stages| stages.shrink(rows))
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

    /// Whether passes in two f64 work where the work now is.
    pub async fn has_extended(&mut self) -> Result<bool> {
        match self.gpu() {
            Some(stages) => stages.passes(Number::F64x2).await,
            None => Ok(true),
        }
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
}
