//! Tests a cooperative variant on a known answer, before its first use on a device.
//!
//! wgpu checks neither a matrix's shape nor the subgroups' layout, and a driver that lacks either gives wrong sums silently.

use super::GpuBackend;
use crate::data::{Design, Matrix};
use crate::device::kernel::{Kernel, Variant};
use crate::device::lock;
use crate::moments::{ONES, Scaling, Symmetric, X};
use crate::number::{Arithmetic, Number, unit_roundoff};
use crate::{Error, Result};

/// Three whole steps and part of another.
const ROWS: usize = 100;
/// For a blocked variant: more than two panels.
const MOST_COLUMNS: usize = 264;

impl GpuBackend<'_> {
    /// Whether the design's sums may go to the matrix units, where those have a variant for them.
    pub(super) async fn takes_matrix_units(&self, design: &Design<'_>, arithmetic: Arithmetic) -> Result<bool> {
        // They take no weights. Behind an upload their speed gains nothing, and their rounding costs a pass.
        if design.weights.is_some() || design.host().is_some() {
            return Ok(false);
        }
        let (input, number, columns) = (design.number(), arithmetic.product, design.columns());
        let chosen = self.select(Kernel::Gram, input, number, columns);
        let Some(variant) = chosen.ok().filter(|variant| variant.cooperative) else { return Ok(true) };
        match self.trusts(variant, arithmetic).await? {
            false if self.pins.iter().any(|pin| pin.name() == variant.name()) => {
                Err(Error::Pinned { name: variant.name(), reason: "it failed its self-test on this device".to_owned() })
            }
            verdict => Ok(verdict),
        }
    }

    async fn trusts(&self, variant: &'static Variant, arithmetic: Arithmetic) -> Result<bool> {
        let gpu = self.gpu();
        if let Some(&known) = lock(&gpu.variant_verdicts).get(variant.name()) {
            return Ok(known);
        }
        // Apart from this work's own log and chunks.
        let mut apart = GpuBackend::new(gpu, vec![variant], usize::MAX, false);
        let verdict = gpu.compiles(variant).await?
            && match apart.run_known_sums(variant, arithmetic).await {
                Ok(sums) => are_known_sums(&sums),
                // The work itself may need less memory, and a later test may find more.
                Err(Error::OutOfMemory | Error::TooLarge { .. }) => return Ok(false),
                Err(error) => return Err(error),
            };
        lock(&gpu.variant_verdicts).insert(variant.name(), verdict);
        Ok(verdict)
    }

    /// The sums of the known rows, from the pinned variant at its widest.
    pub(crate) async fn run_known_sums(&mut self, variant: &Variant, arithmetic: Arithmetic) -> Result<Symmetric> {
        let columns = variant.k_bucket().min(MOST_COLUMNS);
        let x = self.send_values(ROWS * columns, Number::F32, |at| known(at / columns, X + at % columns)).await?;
        let y = self.send_values(ROWS, Number::F32, |row| known(row, X - 1)).await?;
        let design = Design::new(&Matrix::row_major(x, ROWS, columns)?, &Matrix::row_major(y, ROWS, 1)?, true)?;
        let (_, sums, _) = self.sum(&design, Some(&Scaling::identity(columns)), arithmetic, false, true).await?;
        self.read_sums(&sums).await
    }
}

/// Values between −1 and 1 with all 24 bits in use, so that both halves of each count.
fn known(row: usize, slot: usize) -> f64 {
    if slot == ONES { 1.0 } else { f64::from(((1 + row * (slot + 7) + slot * slot) as f64).sin() as f32) }
}

/// Whether each sum is within its rounding. Without the values' low halves, most would be several times further off.
pub fn are_known_sums(sums: &Symmetric) -> bool {
    let columns: Vec<Vec<f64>> = (0..sums.order).map(|slot| (0..ROWS).map(|row| known(row, slot)).collect()).collect();
    (0..sums.order).flat_map(|i| (i..sums.order).map(move |j| (i, j))).all(|(i, j)| {
        let terms = || columns[i].iter().zip(&columns[j]).map(|(a, b)| a * b);
        let (want, size) = (terms().sum::<f64>(), terms().map(f64::abs).sum::<f64>());
        (sums.get(i, j).hi - want).abs() <= 128.0 * unit_roundoff(Number::F32) * size
    })
}
