//! A generated problem on the device, on which variants are timed and their answers checked.

use std::time::Duration;

use futures_lite::future::block_on;
use rayon::prelude::*;

use super::clock::Clock;
use crate::backend::gpu::GpuBackend;
use crate::device::kernel::Kernel;
use crate::{Device, Engine, Fit, Matrix, Number, Options, Precision, Result, Values, Variant};

/// Uniform on [0, 2), from the index alone (SplitMix64's mixing).
pub fn scattered(index: usize) -> f32 {
    let mut bits = (index as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    (bits >> 40) as f32 / (1 << 23) as f32
}

/// Values on the host and on the device, from which an X of any width is cut.
pub struct Pool<'e> {
    engine: &'e Engine,
    stored: Number,
    host: Vec<f32>,
    device: Values<'static>,
}

impl<'e> Pool<'e> {
    pub fn new(engine: &'e Engine, stored: Number, count: usize) -> Result<Self> {
        let host: Vec<f32> = (0..count).into_par_iter().map(scattered).collect();
        Ok(Self { engine, stored, device: upload(engine, &host, stored)?, host })
    }

    /// The fit is close, so that it takes the residual pass too.
    pub fn trial(&self, columns: usize) -> Result<Trial<'e>> {
        let rows = self.host.len() / columns;
        let noise = 1e-3 * (columns as f32).sqrt();
        let response = |(index, row): (usize, &[f32])| {
            row.iter().zip([1.0, -1.5].iter().cycle()).map(|(x, slope)| x * slope).sum::<f32>()
                + 2.0
                + noise * scattered(!index)
        };
        let y: Vec<f32> = self.host.par_chunks_exact(columns).enumerate().map(response).collect();
        let on_host = Matrix::strided(&self.host, (rows, columns), (columns, 1), 0)?;
        let options = Options::default().precision(Precision::Double);
        let reference = Engine::new(Device::Cpu)?.fit(&on_host, &Matrix::vector(&y), &options)?;
        let x = Matrix::strided(self.device.clone(), (rows, columns), (columns, 1), 0)?;
        Ok(Trial {
            engine: self.engine,
            clock: Clock::new(self.engine.gpu()?),
            x,
            y: Matrix::vector(upload(self.engine, &y, self.stored)?),
            reference,
        })
    }
}

fn upload(engine: &Engine, values: &[f32], stored: Number) -> Result<Values<'static>> {
    let mut stages = GpuBackend::plain(engine.gpu()?);
    block_on(async {
        let sent = stages.send_values(values.len(), stored, |at| values[at].into()).await?;
        stages.finish().await.map(|()| sent)
    })
}

pub struct Trial<'e> {
    engine: &'e Engine,
    x: Matrix<'static>,
    y: Matrix<'static>,
    clock: Clock,
    /// From the CPU engine in f64.
    reference: Fit,
}

impl Trial<'_> {
    /// The variant's median time in work that it is pinned to, if the answer is right.
    pub fn time(&self, variant: &'static Variant) -> Result<Duration> {
        let narrow = matches!(variant.kernel, Kernel::Reduce | Kernel::ProjectFused) && variant.input() == Number::F32;
        let single = narrow || variant.number() == Number::F32;
        let options = Options::default()
            .precision(if single { Precision::Single } else { Precision::Double })
            .pin(variant)
            .profile(true);
        let fit = self.engine.fit(&self.x, &self.y, &options)?;
        let project = || fit.inverse().project(&self.x);
        let projection =
            matches!(variant.kernel, Kernel::ProjectExplicit | Kernel::ProjectApply).then(project).transpose()?;
        let applied = projection.as_ref().map(|projection| projection.apply(&self.y)).transpose()?;
        let coefficients = applied.as_ref().map_or(fit.coefficients(), |applied| &applied.values);
        // Refinement would mend the coefficients after a wrong XᵀX, but not the standard errors.
        let pairs = coefficients.iter().copied().zip(self.reference.coefficients().iter().copied());
        let errors = fit
            .std_errors()
            .iter()
            .zip(self.reference.std_errors())
            .map(|(got, want)| (got.unwrap_or(f64::NAN), want.unwrap_or(f64::NAN)));
        let tolerance = if single { 2e-3 } else { 1e-8 };
        let is_right = pairs.chain(errors).all(|(got, want)| (got - want).abs() <= tolerance * want.abs());
        self.clock.time(variant, is_right, || {
            Ok(match (&projection, variant.kernel) {
                (Some(projection), Kernel::ProjectApply) => projection.apply(&self.y)?.kernels,
                (Some(_), _) => project()?.kernels().to_vec(),
                (None, _) => self.engine.fit(&self.x, &self.y, &options)?.kernels().to_vec(),
            })
        })
    }
}
