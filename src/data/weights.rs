//! The rows' weights, checked and scaled.

use std::f64::consts::LN_2;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use super::factor::built;
use super::memory::untouched;
use super::{Factor, HostView, Matrix};
use crate::device::{Copies, Region};
use crate::number::{Number, unit_scale};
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
    /// If there are any, the values above tell only which rows have no weight.
    pub on_device: Option<DeviceWeights>,
}

/// Weights that a kernel made, and that the host never sees.
#[derive(Clone)]
pub struct DeviceWeights {
    /// In f64, or as pairs of f32.
    pub values: Region,
    pub number: Number,
    /// Where these rows start in those, and the power of two that they are yet to be multiplied by.
    pub first: usize,
    pub scale: f64,
    /// The memory of the response that was made with them, which must not be lent out while they are in use.
    pub _responses: Region,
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
        let (values, total) = (values.clone(), totals.iter().sum());
        Ok(Self { values, scale, total, positive, log_sum, least, copies, used, on_device: None })
    }

    /// So many weights, or ones, with zeros in these rows.
    pub fn without(given: Option<&Weights>, count: usize, rows: impl Iterator<Item = usize>) -> Result<Self> {
        let (view, mut weights) = (given.map(Weights::view), untouched(count));
        let each = weights.par_iter_mut().enumerate().with_min_len(PIECE);
        each.for_each(|(row, weight)| *weight = view.map_or(1.0, |view| view.unscaled(row)));
        rows.for_each(|row| weights[row] = 0.0);
        Self::new(&Matrix::vector(weights), 0)
    }

    /// Multiples of the scaled prior weights of so many rows, given their sum, the least that is not zero, and the largest.
    pub fn of_device(prior: Option<&Self>, rows: usize, held: DeviceWeights, [sum, least, largest]: [f64; 3]) -> Self {
        let (further, before) = (unit_scale(largest, Number::F32), prior.map_or(1.0, |prior| prior.scale));
        let ones = || Matrix::strided(&[1.0f32], (rows, 1), (0, 1), 0).expect("one value serves every row");
        Self {
            values: prior.map_or_else(ones, |prior| prior.values.clone()),
            scale: before * further,
            total: sum * further,
            positive: prior.map_or(rows as u64, |prior| prior.positive),
            log_sum: 0.0,
            least: least / before,
            copies: Arc::default(),
            used: prior.map(|prior| prior.used.clone()).unwrap_or_default(),
            on_device: Some(DeviceWeights { scale: further, ..held }),
        }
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
        let own = Self::new(&self.values.part(rows.clone()), 0)?;
        let Some(held) = self.on_device.clone() else { return Ok(own) };
        // Their sum serves only the floors of pivots.
        let (total, first) = (self.total * own.positive as f64 / self.positive as f64, held.first + rows.start);
        Ok(Self {
            scale: self.scale,
            total,
            least: self.least,
            on_device: Some(DeviceWeights { first, ..held }),
            ..own
        })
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
