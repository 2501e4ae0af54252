//! A fit to a sample of the rows, whose residuals the gram kernel then sums beside the moments.
//!
//! That is a first step of refinement without a second pass. docs/digits.md has the method.

use super::feed::Feed;
use super::gram::GramSum;
use super::invert::Floors;
use super::packed::{self, device_slot, triangle};
use super::probe::Probed;
use super::{GpuBackend, PackedSymmetric};
use crate::Result;
use crate::data::Design;
use crate::device::Region;
use crate::moments::{Guided, Moments, Pivots, Residuals, Y};
use crate::number::{Arithmetic, DoubleDouble, Number};

/// A sample's fitted values err by about √(k / this) of σ, which leaves the step too short to cost a digit.
pub const SAMPLE_ROWS: usize = 1 << 14;
/// The data must be this many times the sample, to pay for it.
const LEAST_SPACING: usize = 32;
/// The device's slot for the residuals.
const E: usize = 2;

/// The sample's sweep, on the device.
#[derive(Clone)]
pub struct Guide {
    pub swept: Region,
    pub kept: Region,
}

impl GpuBackend<'_> {
    /// For f64 on the device. None where it would not pay.
    pub(super) async fn guide(
        &mut self,
        design: &Design<'_>,
        feed: &mut Feed<'_>,
        probed: &Probed,
    ) -> Result<Option<Guide>> {
        let most_spacing = design.rows() / self.guide_rows;
        if most_spacing < LEAST_SPACING || design.weights.is_some() || feed.repacks() {
            return Ok(None);
        }
        // In step with days, months or years, the sample would miss most of their dummies.
        let spacing = (1..=most_spacing).rfind(|spacing| [2, 3, 5, 7].iter().all(|period| spacing % period != 0));
        let (spacing, mut count) = (spacing.expect("1 has no factor") as u32, 0);
        let numbers = (Number::F64, Arithmetic::uniform(Number::F64));
        let mut sample = GramSum::new(self, numbers, design.columns(), false).await?;
        for rows in feed.chunks(sample.most_rows(self).saturating_mul(spacing as usize)) {
            let mut chunk = feed.load(&mut self.batch, rows).await?;
            let view = &mut chunk.view;
            view.rows = view.rows.div_ceil(spacing);
            // A stride can overflow only if there is one row, and it is then not used.
            (view.row_stride, view.y_stride) =
                (view.row_stride.wrapping_mul(spacing), view.y_stride.wrapping_mul(spacing));
            count += view.rows;
            sample.add(self, chunk, None).await?;
        }
        let (sums, rounding) = sample.finish();
        let floors = Floors {
            relative: Pivots::relative(rounding, Number::F64),
            count: count.into(),
            noise: probed.noise.clone(),
        };
        let (swept, kept) = self.eliminate(&sums, floors).await?;
        Ok(Some(Guide { swept, kept }))
    }
}

impl Guide {
    /// What [`Self::decode`] takes: the planes that hold the coefficients and the sums with e, and the flags.
    pub fn regions(self, sums: &PackedSymmetric) -> [Region; 3] {
        let plane = (triangle(packed::side(sums.columns)) * Number::F64.quad_bytes()) as u64;
        [self.swept.part(Y as u64 * plane, plane), sums.blocks.part(E as u64 * plane, plane), self.kept]
    }

    pub fn decode([coefficients, sums, kept]: [&[u8]; 3], moments: &Moments, chain: usize) -> Guided {
        let kept: &[u32] = bytemuck::cast_slice(kept);
        let entry = |plane: &[u8], slot: usize| packed::get(plane, Number::F64, packed::position(0, 0, slot));
        let slots = || (0..moments.slots()).map(device_slot);
        let coefficient =
            |slot| if slot != Y && kept[slot] != 0 { entry(coefficients, slot) } else { DoubleDouble::ZERO };
        let sums = slots().map(|slot| entry(sums, if slot == Y { E } else { slot })).collect();
        let centred = [moments.totals[Y], moments.squares[Y]];
        Guided {
            beta: slots().map(coefficient).collect(),
            pass: Residuals { sums, centred, chain, by_row: Vec::new() },
        }
    }
}
