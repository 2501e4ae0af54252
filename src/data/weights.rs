//! The rows' weights, checked and scaled.

use std::ops::Range;

use rayon::prelude::*;

use super::{HostView, Matrix};
use crate::{Error, Result};

/// Rows summed by one task, so that the sums do not depend on the number of threads.
const PIECE: usize = 1 << 16;

#[derive(Clone)]
pub struct Weights<'a> {
    values: Matrix<'a>,
    /// The power of two that takes the largest weight into [1, 2).
    pub scale: f64,
    /// The sum of the scaled weights.
    pub total: f64,
    /// How many are not zero, and the sum of their logarithms before scaling.
    pub positive: u64,
    pub log_sum: f64,
    /// The least that is not zero, before scaling.
    pub least: f64,
}

impl<'a> Weights<'a> {
    pub fn new(values: &Matrix<'a>, first_row: u64) -> Result<Self> {
        let view = values.host().expect("checked on entry");
        let pieces =
            || (0..values.rows().div_ceil(PIECE)).map(|index| index * PIECE..values.rows().min((index + 1) * PIECE));
        let each = |scan: &(dyn Fn(Range<usize>) -> Result<[f64; 4]> + Sync)| -> Result<Vec<[f64; 4]>> {
            let found: Vec<_> = pieces().collect::<Vec<_>>().into_par_iter().map(scan).collect();
            found.into_iter().collect()
        };
        let checked = each(&|mut rows| {
            rows.try_fold([0.0, 0.0, 0.0, f64::MAX], |[largest, positive, log_sum, least], row| {
                match view.get(row, 0) {
                    weight if !weight.is_finite() => {
                        Err(Error::NotFinite { row: first_row + row as u64, column: "the weight".to_owned() })
                    }
                    weight if weight < 0.0 => Err(Error::NegativeWeight { row: first_row + row as u64, weight }),
                    0.0 => Ok([largest, positive, log_sum, least]),
                    weight => Ok([weight.max(largest), positive + 1.0, log_sum + weight.ln(), weight.min(least)]),
                }
            })
        })?;
        let largest = checked.iter().map(|found| found[0]).fold(f64::MIN_POSITIVE, f64::max);
        let scale = f64::from_bits((2046 - (largest.to_bits() >> 52)).max(1) << 52);
        let totals = each(&|rows| Ok([rows.map(|row| view.get(row, 0) * scale).sum(), 0.0, 0.0, 0.0]))?;
        let sum = |found: &[[f64; 4]], index: usize| found.iter().map(|found| found[index]).sum::<f64>();
        Ok(Self {
            values: values.clone(),
            scale,
            total: sum(&totals, 0),
            positive: sum(&checked, 1) as u64,
            log_sum: sum(&checked, 2),
            least: checked.iter().map(|found| found[3]).fold(f64::MAX, f64::min),
        })
    }

    pub fn view(&self) -> WeightView<'_> {
        WeightView { values: self.values.host().expect("checked on entry"), scale: self.scale }
    }

    pub fn part(&self, rows: Range<usize>) -> Result<Self> {
        Self::new(&self.values.part(rows), 0)
    }
}

#[derive(Clone, Copy)]
pub struct WeightView<'a> {
    values: HostView<'a>,
    scale: f64,
}

impl WeightView<'_> {
    /// The scaled weight.
    pub fn get(&self, row: usize) -> f64 {
        self.values.get(row, 0) * self.scale
    }

    pub fn is_zero(&self, row: usize) -> bool {
        self.values.get(row, 0) == 0.0
    }
}
