//! Checks each number type on the device before it is used.
//!
//! Shader compilers delete compensation terms, and some devices emulate f64 badly.

use super::{GpuBackend, packed};
use crate::Result;
use crate::device::kernel::{Kernel, self_test};
use crate::device::{Region, lock};
use crate::number::{DoubleDouble, Number, rounded, unit_roundoff};

/// Results for each pair of operands.
const CHECKS: usize = 6;

impl GpuBackend<'_> {
    /// Whether the device has the type and computes it correctly. Tested once for each device.
    pub async fn passes(&self, number: Number) -> Result<bool> {
        let gpu = self.gpu();
        if !gpu.caps.has(number) {
            return Ok(false);
        }
        if let Some(&known) = lock(&gpu.verdicts).get(&number) {
            return Ok(known);
        }
        // Apart from this work's own log and pins.
        let mut apart = GpuBackend::plain(gpu);
        // A driver that cannot compile the type does not have it, but that may be no lasting fact.
        if number != Number::F32
            && !gpu.compiles(apart.select(Kernel::SelfTest, number, number, 1)?).await?
            && Box::pin(self.passes(Number::F32)).await?
        {
            return Ok(false);
        }
        let verdict = within_bounds(number, &apart.run_self_test(number).await?);
        lock(&gpu.verdicts).insert(number, verdict);
        Ok(verdict)
    }

    pub(crate) async fn run_self_test(&mut self, number: Number) -> Result<Vec<DoubleDouble>> {
        let variant = self.select(Kernel::SelfTest, number, number, 1)?;
        let pairs = variant.workgroup_size() as usize;
        let operands = Region::constant(&packed::encode(number, 2 * pairs, |index| operand(number, index)));
        let results = self.gpu().scratch("the self-test", (CHECKS * pairs * number.quad_bytes()) as u64).await?;
        self.batch.dispatch(variant, self_test::Bindings { operands, results: results.clone() }, [1; 3]).await?;
        let read = self.batch.read(&[&results]).await?;
        Ok((0..4 * CHECKS * pairs).map(|index| packed::get(read.part(0), number, index)).collect())
    }
}

/// Values of both signs and many sizes, with every bit in use.
fn operand(number: Number, index: usize) -> DoubleDouble {
    let ratio =
        DoubleDouble::from((7 * index % 101 + 1) as f64) / DoubleDouble::from((2 * (index % 53) + 3) as f64 + 0.1);
    let sign = if index.is_multiple_of(3) { -1.0 } else { 1.0 };
    rounded(ratio * (sign * 2f64.powi((5 * index % 17) as i32 - 8)).into(), number)
}

/// Compares the results with the host's, each within a few roundings of its operands' size.
pub fn within_bounds(number: Number, results: &[DoubleDouble]) -> bool {
    let plain = if number.uses_f64() { Number::F64 } else { Number::F32 };
    results.iter().enumerate().all(|(index, &found)| {
        let (pair, check, lane) = (index / (4 * CHECKS), index / 4 % CHECKS, index % 4);
        let [a, b, first] = [lane, 4 + lane, 0].map(|at| operand(number, 8 * pair + at));
        let (p, q) = (a.hi.abs(), b.hi.abs());
        let (expected, size) = match check {
            0 => (a + b, p + q),
            1 => (a * b, p * q),
            2 => (b + a * a, q + p * p),
            3 => (DoubleDouble::from(1.0) / first, 1.0 / first.hi.abs()),
            4 => (rounded(a, plain) + rounded(b, plain), p + q),
            _ => (a + b + a * b - b * b, p + q + p * q + q * q),
        };
        (found - expected).hi.abs() <= 8.0 * unit_roundoff(number) * size
    })
}
