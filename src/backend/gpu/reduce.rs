//! Sums partials in a fixed tree, chunk after chunk, in the wide number type.

use super::GpuBackend;
use crate::Result;
use crate::device::Region;
use crate::device::kernel::{Kernel, reduce};
use crate::number::Arithmetic;

/// A running total on the device.
pub struct Total {
    pub sums: Region,
    what: &'static str,
    arithmetic: Arithmetic,
    quads: usize,
    /// The k of moments this long, which is what the variants are bucketed by.
    bucket: usize,
    started: bool,
    /// The two buffers that passes swap, made when first needed.
    between: [Option<Region>; 2],
}

impl Total {
    pub async fn new(
        stages: &GpuBackend<'_>,
        what: &'static str,
        arithmetic: Arithmetic,
        quads: usize,
        bucket: usize,
    ) -> Result<Self> {
        let sums = stages.gpu().scratch(what, (quads * arithmetic.wide.quad_bytes()) as u64).await?;
        Ok(Self { sums, what, arithmetic, quads, bucket, started: false, between: [None, None] })
    }

    /// For partials that are one row long, not a triangle.
    pub async fn of_row(
        stages: &GpuBackend<'_>,
        what: &'static str,
        arithmetic: Arithmetic,
        quads: usize,
    ) -> Result<Self> {
        Self::new(stages, what, arithmetic, quads, (8 * quads).isqrt()).await
    }

    /// Adds `count` partials in the product type.
    pub async fn add(&mut self, stages: &mut GpuBackend<'_>, partials: &Region, mut count: usize) -> Result<()> {
        let (gpu, wide) = (stages.gpu(), self.arithmetic.wide);
        let (mut source, mut input) = (partials.clone(), self.arithmetic.product);
        loop {
            let variant = stages.select(Kernel::Reduce, input, wide, self.bucket)?;
            let left = count.div_ceil(variant.tiling.rows as usize);
            let target = if left == 1 {
                self.sums.clone()
            } else {
                let bytes = left as u64 * self.sums.size;
                self.between.swap(0, 1);
                let spare = match self.between[0].take().filter(|spare| spare.size >= bytes) {
                    Some(spare) => spare,
                    None => gpu.scratch(self.what, bytes).await?,
                };
                self.between[0].insert(spare).clone()
            };
            let across = self.quads.div_ceil(variant.tiling.columns as usize);
            let layers = across.div_ceil(gpu.caps.workgroups as usize);
            let params = reduce::Params {
                quads: self.quads as u32,
                count: count as u32,
                accumulate: (left == 1 && self.started).into(),
            };
            let bindings = reduce::Bindings { params, partials: source, sums: target.clone() };
            stages.batch.dispatch(variant, bindings, [across.div_ceil(layers), left, layers]).await?;
            if left == 1 {
                self.started = true;
                return Ok(());
            }
            (source, input, count) = (target, wide, left);
        }
    }
}
