//! The totals of a second pass as bytes. docs/formats.md has the layout.

use super::clusters::ClusterSums;
use super::{Meat, Totals};
use crate::Result;
use crate::moments::words::{Reader, Writer};
use crate::moments::{Gaps, Moments, Scores, Symmetric, Y};

impl Totals {
    pub fn write(&self, out: &mut Writer, moments: &Moments) {
        out.words(&[self.rows, self.clusters.len() as u64]);
        if let Some(Meat { unit, sums, sizes, error, underflow, gaps, .. }) = &self.meat {
            out.words(&[gaps.full_leverage]);
            [&[*unit, *error, *underflow, gaps.least][..], sizes, &sums.hi, &sums.lo]
                .into_iter()
                .for_each(|values| out.floats(values));
        }
        for clusters in &self.clusters {
            let remaining = clusters.remaining(moments.slots(), moments.row_counts.sparse);
            let (keys, sums) = remaining.expect("a second pass expects no sizes");
            out.words(&[keys.len() as u64]);
            for (row, key) in keys.iter().enumerate() {
                out.words(key);
                if sums.is_sparse() {
                    out.words(&[sums.values(row).len() as u64]);
                    sums.entries(row).for_each(|(slot, _)| out.words(&[slot.into()]));
                }
                out.floats(sums.values(row));
            }
        }
    }

    /// What `write` wrote of another part of the same fit's rows.
    pub fn read(&self, reader: &mut Reader, moments: &Moments) -> Result<Self> {
        let (slots, rows, count) = (moments.slots(), reader.word()?, reader.word()?);
        if rows > moments.row_counts.rows || ![0, 1, 3].contains(&count) {
            return Err(reader.invalid("a count is out of range"));
        }
        let mut meat = None;
        if self.has_residuals() {
            let full_leverage = reader.word()?.min(rows);
            let [unit, error, underflow, least] = reader.floats(4)?.try_into().expect("four floats");
            let (sizes, entries) = (reader.floats(slots)?, slots * (slots + 1) / 2);
            let sums = Symmetric { order: slots, hi: reader.floats(entries)?, lo: reader.floats(entries)? };
            let gaps = Gaps { least, full_leverage };
            meat = Some(Meat { unit, sums, sizes, error, underflow, has_sums: false, gaps });
        }
        let mut clusters = vec![ClusterSums::default(); count as usize];
        for grouping in &mut clusters {
            let (mut sums, mut keys) = (Scores::new(slots, moments.row_counts.sparse), Vec::new());
            for _ in 0..reader.word()? {
                keys.push(([reader.word()?, reader.word()?], 0));
                if !sums.is_sparse() {
                    sums.push_dense(reader.floats(slots)?);
                    continue;
                }
                let at = (0..reader.word()?).map(|_| reader.word()).collect::<Result<Vec<u64>>>()?;
                if at.first() != Some(&(Y as u64)) || !at.is_sorted_by(|a, b| a < b) || at[at.len() - 1] >= slots as u64
                {
                    return Err(reader.invalid("a column is out of range"));
                }
                sums.push_sparse(at.iter().map(|&slot| slot as u32).zip(reader.floats(at.len())?));
            }
            grouping.add(&sums, keys.into_iter())?;
        }
        Ok(Self { rows, meat, counts: Vec::new(), clusters, windows: None })
    }
}
