//! Reads what a fit needs of a matrix on the device: all of a small one, and O(k) values of a large one.

use super::packed::{device_slot, triangle};
use super::{GpuBackend, PackedSymmetric, packed};
use crate::Result;
use crate::device::Region;
use crate::device::kernel::{Kernel, margins};
use crate::moments::{Margins, Products, Vectors, X};
use crate::number::DoubleDouble;

/// Up to this k, the host takes less time over a whole matrix than a further round trip to the device does.
pub const MOST_READ_WHOLE: usize = 384;

/// What to read for a matrix's margins.
pub struct PendingMargins {
    pub region: Region,
    pub matrix: PackedSymmetric,
    /// Whether the region is the matrix itself.
    pub is_whole: bool,
}

/// One of the six values that the kernel writes for a slot.
fn found(bytes: &[u8], matrix: &PackedSymmetric, which: usize) -> impl Iterator<Item = DoubleDouble> {
    let at = move |slot: usize| 4 * (slot / 4 * 6 + which) + slot % 4;
    (0..X + matrix.columns).map(move |slot| packed::get(bytes, matrix.number, at(device_slot(slot))))
}

impl PendingMargins {
    pub fn decode(&self, bytes: &[u8]) -> Margins {
        let PackedSymmetric { number, columns, .. } = self.matrix;
        if self.is_whole {
            return Margins::new(X + columns, |i, j| packed::entry(bytes, number, columns, i, j));
        }
        let [diagonal, ones, mut y] = [0, 1, 2].map(|which| found(bytes, &self.matrix, which).collect::<Vec<_>>());
        // A block on the diagonal holds both triangles, and the upper one counts.
        y[0] = ones[1];
        Margins { diagonal, rows: [ones, y] }
    }
}

impl GpuBackend<'_> {
    pub(super) async fn margins(&mut self, matrix: &PackedSymmetric) -> Result<PendingMargins> {
        let is_whole = matrix.columns <= self.most_read_whole;
        let region = if is_whole { matrix.blocks.clone() } else { self.dispatch_margins(matrix, None).await? };
        Ok(PendingMargins { region, matrix: matrix.clone(), is_whole })
    }

    pub async fn products(&mut self, matrix: &PackedSymmetric, vectors: Vectors<'_>) -> Result<Products> {
        let region = self.dispatch_margins(matrix, Some(vectors)).await?;
        let read = self.batch.read(&[&region]).await?;
        let [squares, sizes] = [4, 5].map(|which| found(read.part(0), matrix, which).map(|value| value.hi).collect());
        Ok(Products { plain: found(read.part(0), matrix, 3).collect(), squares, sizes })
    }

    async fn dispatch_margins(&mut self, matrix: &PackedSymmetric, vectors: Option<Vectors<'_>>) -> Result<Region> {
        let (number, side) = (matrix.number, packed::side(matrix.columns));
        let variant = self.select(Kernel::Margins, number, number, matrix.columns)?;
        let params = margins::Params { block_count: triangle(side) as u32, side: vectors.map_or(0, |_| side as u32) };
        let mut bytes = vec![0; 3 * vectors.map_or(1, |_| side) * number.quad_bytes()];
        let Vectors { plain, lengths, tied } = vectors.unwrap_or_default();
        let widened = |values: &[f64]| values.iter().map(|&value| DoubleDouble::from(value)).collect::<Vec<_>>();
        for (which, values) in [plain, &widened(lengths), &widened(tied)].into_iter().enumerate() {
            for (slot, &value) in (0..).map(device_slot).zip(values) {
                packed::put(&mut bytes, number, 4 * (slot / 4 * 3 + which) + slot % 4, value);
            }
        }
        let result = self.gpu().scratch("the margins", (6 * side * number.quad_bytes()) as u64).await?;
        let (entries, vectors) = (matrix.blocks.clone(), Region::constant(&bytes));
        self.batch
            .dispatch(variant, margins::Bindings { params, entries, vectors, result: result.clone() }, [side, 1, 1])
            .await?;
        Ok(result)
    }
}
