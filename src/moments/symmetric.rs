//! A symmetric matrix on the host, stored as its upper triangle by rows.

use std::ops::Range;
use std::sync::Mutex;

use rayon::prelude::*;

use crate::number::DoubleDouble;

/// The storage of the last large matrix dropped. Faulting in fresh pages for each fit's
/// inverse takes longer at k = 1,024 than the GPU takes to compute it.
static SPARE: Mutex<Option<Vec<f64>>> = Mutex::new(None);
/// The lengths worth keeping: 128 KiB to 32 MiB.
const SPARE_LENGTHS: Range<usize> = 1 << 14..1 << 22;

#[derive(Clone, Debug)]
pub struct Symmetric {
    pub order: usize,
    pub hi: Vec<f64>,
    /// Empty unless the values need more than an f64.
    pub lo: Vec<f64>,
}

/// Where entry (i, j) is in an upper triangle stored by rows.
pub fn triangle_index(order: usize, i: usize, j: usize) -> usize {
    i.min(j) * (2 * order + 1 - i.min(j)) / 2 + i.abs_diff(j)
}

impl Symmetric {
    pub fn zeros(order: usize, extended: bool) -> Self {
        let mut matrix = Self::unspecified(order, extended);
        matrix.hi.fill(0.0);
        matrix
    }

    /// For a caller that sets every entry.
    pub fn unspecified(order: usize, extended: bool) -> Self {
        let len = order * (order + 1) / 2;
        let spare = SPARE.try_lock().ok().and_then(|mut spare| spare.take_if(|values| values.len() == len));
        let hi = spare.unwrap_or_else(|| vec![0.0; len]);
        Self { order, hi, lo: vec![0.0; if extended { len } else { 0 }] }
    }

    /// `entry` is asked once for each i ≤ j, on every core.
    pub fn from_fn(order: usize, extended: bool, entry: impl Fn(usize, usize) -> DoubleDouble + Sync) -> Self {
        let mut matrix = Self::unspecified(order, extended);
        let (mut hi, mut lo) = (&mut matrix.hi[..], &mut matrix.lo[..]);
        let rows: Vec<_> =
            (0..order).map(|i| (i, hi.split_off_mut(..order - i), lo.split_off_mut(..order - i))).collect();
        rows.into_par_iter().with_min_len(64).for_each(|(i, hi, mut lo)| {
            for (at, hi) in hi.into_iter().flatten().enumerate() {
                let value = entry(i, i + at);
                *hi = value.hi;
                lo.iter_mut().for_each(|lo| lo[at] = value.lo);
            }
        });
        matrix
    }

    /// Where the entries from (i, i) to the end of row i are.
    pub fn row(&self, i: usize) -> Range<usize> {
        let start = triangle_index(self.order, i, i);
        start..start + self.order - i
    }

    pub fn get(&self, i: usize, j: usize) -> DoubleDouble {
        self.at(triangle_index(self.order, i, j))
    }

    pub fn at(&self, index: usize) -> DoubleDouble {
        DoubleDouble { hi: self.hi[index], lo: self.lo.get(index).copied().unwrap_or(0.0) }
    }

    pub fn set(&mut self, i: usize, j: usize, value: DoubleDouble) {
        self.set_at(triangle_index(self.order, i, j), value);
    }

    pub fn set_at(&mut self, index: usize, value: DoubleDouble) {
        self.hi[index] = value.hi;
        if let Some(lo) = self.lo.get_mut(index) {
            *lo = value.lo;
        }
    }

    /// The product with a vector, in the matrix's own precision.
    pub fn times(&self, vector: &[DoubleDouble]) -> Vec<DoubleDouble> {
        if self.lo.is_empty() {
            let vector: Vec<f64> = vector.iter().map(|value| value.hi).collect();
            return self.mapped_times(|entry| entry, &vector).into_iter().map(DoubleDouble::from).collect();
        }
        (0..self.order).map(|i| (0..self.order).map(|j| self.get(i, j) * vector[j]).sum()).collect()
    }

    /// For each i, Σⱼ map(aᵢⱼ) · vector[j], in f64.
    pub fn mapped_times(&self, map: impl Fn(f64) -> f64, vector: &[f64]) -> Vec<f64> {
        pulp::Arch::new().dispatch(
            #[inline(always)]
            || self.mapped_times_inline(map, vector),
        )
    }

    #[inline(always)]
    fn mapped_times_inline(&self, map: impl Fn(f64) -> f64, vector: &[f64]) -> Vec<f64> {
        let mut result = vec![0.0; self.order];
        for i in 0..self.order {
            let row = &self.hi[self.row(i)];
            for (sum, &entry) in result[i + 1..].iter_mut().zip(&row[1..]) {
                *sum += map(entry) * vector[i];
            }
            // Eight sums side by side, because the compiler may not reorder one.
            let mut sums = [0.0; 8];
            let ((entries, entries_left), (weights, weights_left)) =
                (row.as_chunks::<8>(), vector[i..].as_chunks::<8>());
            for (entries, weights) in entries.iter().zip(weights) {
                for lane in 0..8 {
                    sums[lane] += map(entries[lane]) * weights[lane];
                }
            }
            let left: f64 = entries_left.iter().zip(weights_left).map(|(&entry, weight)| map(entry) * weight).sum();
            result[i] += sums.iter().sum::<f64>() + left;
        }
        result
    }
}

impl Drop for Symmetric {
    fn drop(&mut self) {
        if SPARE_LENGTHS.contains(&self.hi.len())
            && let Ok(mut spare) = SPARE.try_lock()
        {
            *spare = Some(std::mem::take(&mut self.hi));
        }
    }
}
