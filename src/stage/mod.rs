//! The GPU engine: one file a stage, each planning and dispatching its templates.

mod feed;
mod gram;
mod invert;
mod packed;
mod probe;
mod project;
mod reduce;
mod self_test;
mod staging;

pub use project::StoredProjection;

use crate::Result;
use crate::gpu::{Batch, Gpu};
use crate::kernel::{self, Kernel, KernelRun, Need, Number, Variant};

/// No invocation takes more loop turns than this, since Mesa 22's software
/// driver silently ends its loops at 65,535.
const MOST_TURNS: usize = 50_000;

pub fn knob(name: &str, default: usize) -> usize {
    std::env::var(name).ok().and_then(|v| v.parse().ok()).unwrap_or(default)
}

/// The stages of one piece of work on one device.
pub struct Stages<'g> {
    batch: Batch<'g>,
    pins: Vec<&'static Variant>,
    chunk_rows: usize,
}

impl<'g> Stages<'g> {
    pub fn new(gpu: &'g Gpu, pins: Vec<&'static Variant>, chunk_rows: usize, profile: bool) -> Self {
        Self { batch: Batch::new(gpu, profile), pins, chunk_rows }
    }

    pub fn gpu(&self) -> &'g Gpu {
        self.batch.gpu
    }

    pub fn log(&self) -> &[KernelRun] {
        &self.batch.log
    }

    /// Whether a pin asks for two f32 where the device's f64 would otherwise be used.
    pub fn prefers_paired(&self) -> bool {
        self.pins.iter().any(|pin| pin.number() == Number::F32x2)
    }

    fn select(&self, kernel: Kernel, input: Number, number: Number, columns: usize) -> Result<&'static Variant> {
        kernel::select(&self.gpu().facts, Need { kernel, input, number, columns }, &self.pins)
    }

    /// Enough workgroups to fill the device several times over, which evens out
    /// the last wave. wgpu does not say how many multiprocessors there are.
    fn workgroups(&self) -> usize {
        let facts = &self.gpu().facts;
        if facts.software { 8 } else { knob("X_GROUPS", 1056) }.min(facts.workgroups as usize)
    }
}
