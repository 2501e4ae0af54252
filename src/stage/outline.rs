//! Reads what a fit needs of a matrix on the device: all of a small one, and O(k) values of a large one.

use super::packed::{self, device_slot, triangle};
use super::{Stages, Sums};
use crate::Result;
use crate::gpu::Region;
use crate::kernel::{Kernel, outline};
use crate::moments::{Outline, Products, Vectors, Wide, X};

/// Up to this k, the host takes less time over a whole matrix than a further round trip to the device does.
pub const MOST_READ_WHOLE: usize = 384;

/// What to read for a matrix's outline.
pub struct Outlining {
    pub region: Region,
    pub matrix: Sums,
    /// Whether the region is the matrix itself.
    pub is_whole: bool,
}

/// One of the six values that the kernel writes for a slot.
fn found(bytes: &[u8], matrix: &Sums, which: usize) -> impl Iterator<Item = Wide> {
    let at = move |slot: usize| 4 * (slot / 4 * 6 + which) + slot % 4;
    (0..X + matrix.columns).map(move |slot| packed::get(bytes, matrix.number, at(device_slot(slot))))
}

impl Outlining {
    pub fn decode(&self, bytes: &[u8]) -> Outline {
        let Sums { number, columns, .. } = self.matrix;
        if self.is_whole {
            return Outline::new(X + columns, |i, j| packed::entry(bytes, number, columns, i, j));
        }
        let [diagonal, ones, mut y] = [0, 1, 2].map(|which| found(bytes, &self.matrix, which).collect::<Vec<_>>());
        // A block on the diagonal holds both triangles, and the upper one counts.
        y[0] = ones[1];
        Outline { diagonal, rows: [ones, y] }
    }
}

impl Stages<'_> {
    pub(super) async fn outline(&mut self, matrix: &Sums) -> Result<Outlining> {
        let is_whole = matrix.columns <= self.most_read_whole;
        let region = if is_whole { matrix.blocks.clone() } else { self.dispatch_outline(matrix, None).await? };
        Ok(Outlining { region, matrix: matrix.clone(), is_whole })
    }

    pub async fn products(&mut self, matrix: &Sums, vectors: Vectors<'_>) -> Result<Products> {
        let region = self.dispatch_outline(matrix, Some(vectors)).await?;
        let read = self.batch.read(&[&region]).await?;
        let [squares, sizes] = [4, 5].map(|which| found(read.part(0), matrix, which).map(|value| value.hi).collect());
        Ok(Products { plain: found(read.part(0), matrix, 3).collect(), squares, sizes })
    }

    async fn dispatch_outline(&mut self, matrix: &Sums, vectors: Option<Vectors<'_>>) -> Result<Region> {
        let (number, side) = (matrix.number, packed::side(matrix.columns));
        let variant = self.select(Kernel::Outline, number, number, matrix.columns)?;
        let params = outline::Params { block_count: triangle(side) as u32, side: vectors.map_or(0, |_| side as u32) };
        let mut bytes = vec![0; 3 * vectors.map_or(1, |_| side) * number.quad_bytes()];
        let Vectors { plain, lengths, tied } = vectors.unwrap_or_default();
        let widened = |values: &[f64]| values.iter().map(|&value| Wide::from(value)).collect::<Vec<_>>();
        for (which, values) in [plain, &widened(lengths), &widened(tied)].into_iter().enumerate() {
            for (slot, &value) in (0..).map(device_slot).zip(values) {
                packed::put(&mut bytes, number, 4 * (slot / 4 * 3 + which) + slot % 4, value);
            }
        }
        let result = self.gpu().scratch("an outline", (6 * side * number.quad_bytes()) as u64).await?;
        let (entries, vectors) = (matrix.blocks.clone(), Region::constant(&bytes));
        self.batch
            .dispatch(variant, outline::Bindings { params, entries, vectors, result: result.clone() }, [side, 1, 1])
            .await?;
        Ok(result)
    }
}
