//! Lets tests hand a stage the input that an earlier stage would have left on the device.

use super::packed::{device_slot, encode, get, position, put, side, triangle};
use super::reduce::Total;
use super::{Stages, Sums};
use crate::kernel::Number;
use crate::moments::{Arithmetic, Symmetric, Wide, X};

impl Stages<'_> {
    /// The total of chunks of that many partials, whose values come from `value`.
    pub async fn reduce_alone(
        &mut self,
        arithmetic: Arithmetic,
        quads: usize,
        bucket: usize,
        counts: &[usize],
        value: impl Fn(usize) -> Wide,
    ) -> Vec<Wide> {
        let mut total = Total::new(self, "a test", arithmetic, quads, bucket).await.unwrap();
        for &count in counts {
            let bytes = encode(arithmetic.product, count * quads, &value);
            let partials = self.gpu().storage("a test", &bytes).await.unwrap();
            total.add(self, &partials, count).await.unwrap();
        }
        let read = self.batch.read(&[&total.sums]).await.unwrap();
        (0..4 * quads).map(|index| get(read.part(0), arithmetic.wide, index)).collect()
    }

    pub async fn upload_sums(&self, matrix: &Symmetric, number: Number) -> Sums {
        let blocks = self.gpu().storage("a test", &encode_symmetric(matrix, number)).await.unwrap();
        Sums { blocks, number, columns: matrix.order - X }
    }
}

fn encode_symmetric(matrix: &Symmetric, number: Number) -> Vec<u8> {
    let blocks = triangle(side(matrix.order - X));
    let mut bytes = vec![0; 4 * blocks * number.quad_bytes()];
    for i in 0..matrix.order {
        // A diagonal block holds both of its triangles.
        for j in (i.saturating_sub(3)..matrix.order).filter(|&j| device_slot(j) / 4 >= device_slot(i) / 4) {
            put(&mut bytes, number, position(blocks, device_slot(i), device_slot(j)), matrix.get(i, j));
        }
    }
    bytes
}
