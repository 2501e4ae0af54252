//! Lets tests hand a stage the input that an earlier stage would have left on the device.

use super::GpuBackend;
use super::packed::{encode, get, get_alone};
use super::reduce::Total;
use crate::device::Region;
use crate::number::{Arithmetic, DoubleDouble, Number};

impl GpuBackend<'_> {
    /// The words after a prefix sum of all but the first.
    pub async fn scan_alone(&mut self, words: &[u32], saturates: bool) -> Vec<u32> {
        let counts = self.gpu().storage("a test", bytemuck::cast_slice(words)).await.unwrap();
        self.scan(&counts, 1..words.len(), saturates).await.unwrap();
        bytemuck::cast_slice(self.batch.read(&[&counts]).await.unwrap().part(0)).to_vec()
    }

    /// The numbers of a column on the device.
    pub async fn read_alone(&mut self, column: &Region, number: Number) -> Vec<DoubleDouble> {
        let read = self.batch.read(&[column]).await.unwrap();
        read.part(0).chunks(number.bytes()).map(|bytes| get_alone(bytes, number, 0)).collect()
    }

    /// The total of chunks of that many partials, whose values come from `value`.
    pub async fn reduce_alone(
        &mut self,
        arithmetic: Arithmetic,
        quads: usize,
        bucket: usize,
        counts: &[usize],
        value: impl Fn(usize) -> DoubleDouble,
    ) -> Vec<DoubleDouble> {
        let mut total = Total::new(self, "a test", arithmetic, quads, bucket).await.unwrap();
        for &count in counts {
            let bytes = encode(arithmetic.product, count * quads, &value);
            let partials = self.gpu().storage("a test", &bytes).await.unwrap();
            total.add(self, &partials, count).await.unwrap();
        }
        let read = self.batch.read(&[&total.sums]).await.unwrap();
        (0..4 * quads).map(|index| get(read.part(0), arithmetic.wide, index)).collect()
    }
}
