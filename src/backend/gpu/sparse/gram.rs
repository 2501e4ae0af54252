//! ZᵀWZ of sparse rows, summed in fixed point by integer atomics.

use super::feed::{Entries, SparseFeed};
use crate::Result;
use crate::backend::gpu::{GpuBackend, MOST_TURNS};
use crate::device::Region;
use crate::device::kernel::{Kernel, Variant, sparse_gram};
use crate::moments::{SparseRows, Symmetric, pair_index};
use crate::number::{Arithmetic, DoubleDouble, Rounding, unit_roundoff};

/// The most entries for an invocation. They pay for the sums that its workgroup keeps.
const MOST_ENTRIES: usize = 32;
/// The additions are exact. This chain of them stands for the rounding of two values and of their product.
const LIKE_CHAIN: usize = 64;

/// Sums in the fixed point of templates/sparse/gram.wgsl.tera.
pub(super) struct FixedSums {
    variant: &'static Variant,
    pub words: Region,
    count: usize,
    limbs: usize,
}

impl FixedSums {
    /// Zeros, with enough limbs that `rows` additions err by under `error` of the product of two columns' lengths.
    pub async fn new(
        stages: &mut GpuBackend<'_>,
        variant: &'static Variant,
        count: usize,
        rows: usize,
        error: f64,
    ) -> Result<Self> {
        // Each of a pair's floats can lose a last place, and a gained length can be as little as ¼.
        let limbs = ((32.0 * rows as f64 / error).log2() / 32.0).ceil() as usize;
        let words = stages.gpu().scratch("XᵀX", (4 * count * limbs) as u64).await?;
        stages.batch.clear(&words);
        Ok(Self { variant, words, count, limbs })
    }

    /// Adds the products of each row's entries with each other, or with `last_only` just with its last.
    pub async fn add(&self, stages: &mut GpuBackend<'_>, entries: &Entries, last_only: bool) -> Result<()> {
        let (tiling, partners) = (self.variant.tiling, if last_only { 1 } else { entries.longest });
        let turns_each = partners.min(tiling.depth as usize) * (4 * self.limbs + 6);
        let turns = (MOST_TURNS / turns_each).min(entries.count / (tiling.rows as usize * stages.workgroups));
        let turns = turns.clamp(1, MOST_ENTRIES);
        let params = sparse_gram::Params {
            entries: entries.count as u32,
            turns: turns as u32,
            limbs: self.limbs as u32,
            hot: self.count.min(tiling.columns as usize / self.limbs) as u32,
            last_only: last_only.into(),
        };
        let (words, values, sums) = (entries.words.clone(), entries.values.clone(), self.words.clone());
        let grid = [entries.count.div_ceil(turns * tiling.rows as usize), partners.div_ceil(tiling.depth as usize), 1];
        stages.batch.dispatch(self.variant, sparse_gram::Bindings { params, words, values, sums }, grid).await
    }

    /// One sum, from the bytes of `words`.
    pub fn get(&self, bytes: &[u8], index: usize) -> DoubleDouble {
        let limbs = &bytemuck::cast_slice::<u8, u32>(bytes)[index * self.limbs..][..self.limbs];
        // Negated first, or a small negative sum would be the difference of two large numbers.
        let is_negative = limbs[0] >> 31 == 1;
        let shift_in = |size: DoubleDouble, &limb: &u32| {
            (size + f64::from(if is_negative { !limb } else { limb }).into()).scaled(1.0 / (1u64 << 32) as f64)
        };
        let size = limbs.iter().rev().fold(f64::from(is_negative).into(), shift_in);
        if is_negative { -size } else { size }
    }
}

impl GpuBackend<'_> {
    pub async fn sparse_gram(&mut self, z: &SparseRows<'_>, arithmetic: Arithmetic) -> Result<(Symmetric, Rounding)> {
        let (number, gauge) = (arithmetic.product, z.gauge()?);
        let variant = self.select(Kernel::SparseGram, number, number, z.x.width)?;
        let sums =
            FixedSums::new(self, variant, pair_index(z.slots(), 0), z.x.count, unit_roundoff(number) / 4.0).await?;
        let mut feed = SparseFeed::new(self, z, number, Some(&gauge));
        for rows in feed.chunks(self, usize::MAX, variant.tiling.rows) {
            let entries = feed.load(self, rows).await?;
            sums.add(self, &entries, false).await?;
        }
        let read = self.batch.read(&[&sums.words]).await?;
        let (bytes, ranks) = (read.part(0), &feed.ranks);
        let sum = |a: usize, b: usize| sums.get(bytes, pair_index(ranks[a] as usize, ranks[b] as usize));
        Ok((z.ungained(&gauge, arithmetic.wide, sum), Rounding::new(arithmetic, LIKE_CHAIN, 1, z.x.width)))
    }
}
