//! B = A⁻¹ by the Gauss-Jordan sweep: one dispatch while A fits a workgroup, else two for each panel.

use super::margins::PendingMargins;
use super::packed::{device_slot, triangle};
use super::{GpuBackend, PackedSymmetric, packed};
use crate::backend::PlacedSymmetric;
use crate::device::Region;
use crate::device::kernel::{Kernel, invert, invert_panel, invert_update};
use crate::moments::{Guided, Margins, Pivots, Swept, X, Y};
use crate::{Error, Result};

/// [`Pivots`] as the kernels take it.
pub struct Floors {
    pub relative: f64,
    pub count: f64,
    pub noise: Region,
}

impl From<&Pivots> for Floors {
    fn from(pivots: &Pivots) -> Self {
        let mut noise = vec![Pivots::BARRED as f32; device_slot(pivots.noise.len())];
        for (slot, &value) in pivots.noise.iter().enumerate() {
            noise[device_slot(slot)] = value as f32;
        }
        Self { relative: pivots.relative, count: pivots.count, noise: Region::constant(bytemuck::cast_slice(&noise)) }
    }
}

/// See [`Swept`], whose matrix may here have stayed on the device.
pub struct Sweep {
    pub kept: Vec<bool>,
    pub margins: Margins,
    pub matrix: PlacedSymmetric,
    /// If the pass that made the sums had a guide.
    pub guided: Option<Guided>,
}

impl From<Swept> for Sweep {
    fn from(Swept { matrix, kept }: Swept) -> Self {
        Self { kept, margins: Margins::of(&matrix), matrix: PlacedSymmetric::Host(matrix), guided: None }
    }
}

/// A sweep that has been dispatched.
pub struct Sweeping {
    swept: PendingMargins,
    kept: Region,
}

impl Sweeping {
    pub fn regions(&self) -> [&Region; 2] {
        [&self.swept.region, &self.kept]
    }

    pub fn decode(&self, swept: &[u8], kept: &[u8]) -> Sweep {
        let (kept, on_device): (&[u32], _) = (bytemuck::cast_slice(kept), &self.swept.matrix);
        let matrix = match self.swept.is_whole {
            true => PlacedSymmetric::Host(packed::decode_symmetric(swept, on_device.number, on_device.columns)),
            false => PlacedSymmetric::Device(on_device.clone()),
        };
        let kept = (0..X + on_device.columns).map(|slot| slot != Y && kept[device_slot(slot)] != 0).collect();
        Sweep { kept, margins: self.swept.decode(swept), matrix, guided: None }
    }
}

impl GpuBackend<'_> {
    pub async fn sweep(&mut self, sums: &PackedSymmetric, pivots: &Pivots) -> Result<Sweep> {
        let sweeping = self.invert(sums, pivots.into()).await?;
        let read = self.batch.read(&sweeping.regions()).await?;
        Ok(sweeping.decode(read.part(0), read.part(1)))
    }

    pub(super) async fn invert(&mut self, sums: &PackedSymmetric, floors: Floors) -> Result<Sweeping> {
        let (blocks, kept) = self.eliminate(sums, floors).await?;
        Ok(Sweeping { swept: self.margins(&PackedSymmetric { blocks, ..sums.clone() }).await?, kept })
    }

    /// The swept blocks, and a flag for each slot that was kept.
    pub(super) async fn eliminate(&mut self, sums: &PackedSymmetric, floors: Floors) -> Result<(Region, Region)> {
        let &PackedSymmetric { blocks: ref moments, number, columns } = sums;
        let gpu = self.gpu();
        let (side, slots) = (packed::side(columns), device_slot(X + columns));
        let (block_count, relative, count) = (triangle(side) as u32, floors.relative as f32, floors.count as f32);
        let swept = gpu.scratch("the inverse", moments.size).await?;
        let kept = gpu.scratch("the pivots", 4 * slots as u64).await?;
        let outputs = (swept.clone(), kept.clone());

        let blocked_is_pinned = self
            .pins
            .iter()
            .any(|pin| matches!(pin.kernel, Kernel::InvertPanel | Kernel::InvertUpdate) && pin.number() == number);
        match self.select(Kernel::Invert, number, number, columns) {
            Ok(whole) if !blocked_is_pinned => {
                let params = invert::Params { block_count, end: slots as u32, relative, count };
                self.batch
                    .dispatch(
                        whole,
                        invert::Bindings { params, moments: moments.clone(), noise: floors.noise, swept, kept },
                        [1; 3],
                    )
                    .await?;
                return Ok(outputs);
            }
            Ok(_) | Err(Error::NoVariant { .. }) => {}
            Err(error) => return Err(error),
        }

        let panel = self.select(Kernel::InvertPanel, number, number, columns)?;
        let update = self.select(Kernel::InvertUpdate, number, number, columns)?;
        let pivots = panel.tiling.rows as usize;
        let record = gpu.scratch("a panel", (pivots * (side + 1) * number.quad_bytes()) as u64).await?;
        // The device starts on the sums while the host encodes the panels.
        self.batch.submit().await?;
        self.batch.copy(moments, &swept);
        for start in (0..slots).step_by(pivots) {
            let (start, end) = (start as u32, slots.min(start + pivots) as u32);
            self.batch.make_room(self.share((16 * pivots * triangle(side)) as f64, number)).await?;
            let bindings = invert_panel::Bindings {
                params: invert_panel::Params { block_count, side: side as u32, start, end, relative, count },
                moments: moments.clone(),
                noise: floors.noise.clone(),
                swept: swept.clone(),
                kept: kept.clone(),
                record: record.clone(),
            };
            self.batch.dispatch(panel, bindings, [side.div_ceil(panel.tiling.columns as usize), 1, 1]).await?;
            let params = invert_update::Params { block_count, side: side as u32, start, end };
            let bindings =
                invert_update::Bindings { params, kept: kept.clone(), record: record.clone(), swept: swept.clone() };
            self.batch
                .dispatch(update, bindings, [triangle(side).div_ceil(update.tiling.columns as usize), 1, 1])
                .await?;
        }
        Ok(outputs)
    }
}
