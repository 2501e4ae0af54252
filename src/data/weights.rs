//! The rows' weights, checked and scaled.

use std::f64::consts::LN_2;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use super::factor::built;
use super::{Factor, HostView, Matrix};
use crate::device::Copies;
use crate::{Error, Result};

/// Rows summed by one task, so that the sums do not depend on the number of threads.
const PIECE: usize = 1 << 16;
/// So many significands multiply to less than the largest f64.
const BLOCK: usize = 512;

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
    pub copies: Arc<Copies>,
    used: Arc<OnceLock<Factor>>,
}

/// What one pass finds of some weights, before scaling.
#[derive(Clone, Copy)]
struct Scan {
    largest: f64,
    least: f64,
    positive: u64,
    log_sum: f64,
}

impl Scan {
    const EMPTY: Self = Self { largest: f64::MIN_POSITIVE, least: f64::MAX, positive: 0, log_sum: 0.0 };

    /// With one logarithm for a whole block.
    fn of(view: HostView, rows: Range<usize>, first_row: u64) -> Result<Self> {
        let (mut found, mut block) = (Self::EMPTY, [0.0; BLOCK]);
        for start in rows.clone().step_by(BLOCK) {
            let block = &mut block[..BLOCK.min(rows.end - start)];
            view.rows(start..start + block.len()).load((&[1.0], &[0.0]), block, BLOCK, true, |value, _| value);
            let (mut product, mut exponents) = (1.0, 0);
            for (row, &weight) in (first_row + start as u64..).zip(&*block) {
                if (f64::MIN_POSITIVE..=f64::MAX).contains(&weight) {
                    product *= f64::from_bits(weight.to_bits() & !(0x7ff << 52) | 1023 << 52);
                    exponents += (weight.to_bits() >> 52) as i64 - 1023;
                } else if !weight.is_finite() {
                    return Err(Error::NotFinite { row, column: "the weight".to_owned() });
                } else if weight < 0.0 {
                    return Err(Error::NegativeWeight { row, weight });
                } else if weight == 0.0 {
                    continue;
                } else {
                    found.log_sum += weight.ln();
                }
                found.largest = if weight > found.largest { weight } else { found.largest };
                found.least = if weight < found.least { weight } else { found.least };
                found.positive += 1;
            }
            found.log_sum += product.ln() + exponents as f64 * LN_2;
        }
        Ok(found)
    }

    fn merge(self, other: Self) -> Self {
        Self {
            largest: self.largest.max(other.largest),
            least: self.least.min(other.least),
            positive: self.positive + other.positive,
            log_sum: self.log_sum + other.log_sum,
        }
    }
}

impl<'a> Weights<'a> {
    pub fn new(values: &Matrix<'a>, first_row: u64) -> Result<Self> {
        let view = values.host().expect("checked on entry");
        let rows = values.rows();
        let pieces = || (0..rows).into_par_iter().step_by(PIECE).map(|start| start..rows.min(start + PIECE));
        let scans: Vec<Result<Scan>> = pieces().map(|rows| Scan::of(view, rows, first_row)).collect();
        let Scan { largest, least, positive, log_sum } =
            scans.into_iter().try_fold(Scan::EMPTY, |all, scan| scan.map(|scan| all.merge(scan)))?;
        let scale = f64::from_bits((2046 - (largest.to_bits() >> 52)).max(1) << 52);
        let totals: Vec<f64> = pieces().map(|rows| rows.map(|row| view.get(row, 0) * scale).sum()).collect();
        let (copies, used) = Default::default();
        Ok(Self { values: values.clone(), scale, total: totals.iter().sum(), positive, log_sum, least, copies, used })
    }

    pub fn kept_in(self, copies: Copies) -> Self {
        Self { copies: copies.into(), ..self }
    }

    pub fn has_zeros(&self) -> bool {
        self.positive < self.values.rows() as u64
    }

    /// The rows whose weight is not zero as one level, unless that is all of them.
    pub fn used(&self) -> Option<&Factor> {
        let view = self.view();
        let build = || Factor::new(self.values.rows(), |row| (!view.is_zero(row)).then_some(0), self.copies.sibling());
        self.has_zeros().then(|| built(&self.used, build))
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
    #[inline(always)]
    pub fn get(&self, row: usize) -> f64 {
        self.values.get(row, 0) * self.scale
    }

    pub fn unscaled(&self, row: usize) -> f64 {
        self.values.get(row, 0)
    }

    #[inline(always)]
    pub fn is_zero(&self, row: usize) -> bool {
        self.values.get(row, 0) == 0.0
    }
}
