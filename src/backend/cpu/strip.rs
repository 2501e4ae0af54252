//! Eight neighbouring values of a row, laid out so that either arithmetic fills the processor's vectors.

use super::real::Real;
use crate::number::DoubleDouble;

pub const LANES: usize = 8;

pub trait Strip: Copy + Default + Send + Sync {
    type Value: Real;

    fn get(&self, lane: usize) -> Self::Value;

    fn set(&mut self, lane: usize, value: Self::Value);

    /// self += factor · values. A few of these may come before each [`settle`](Self::settle).
    fn add_multiple(&mut self, factor: Self::Value, values: &Self);

    fn settle(&mut self) {}

    fn from_fn(value: impl Fn(usize) -> Self::Value) -> Self {
        let mut strip = Self::default();
        (0..LANES).for_each(|lane| strip.set(lane, value(lane)));
        strip
    }
}

impl Strip for [f64; LANES] {
    type Value = f64;

    #[inline(always)]
    fn get(&self, lane: usize) -> f64 {
        self[lane]
    }

    #[inline(always)]
    fn set(&mut self, lane: usize, value: f64) {
        self[lane] = value;
    }

    #[inline(always)]
    fn add_multiple(&mut self, factor: f64, values: &Self) {
        for lane in 0..LANES {
            self[lane] += factor * values[lane];
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct DoubleDoubleStrip {
    hi: [f64; LANES],
    lo: [f64; LANES],
}

impl Strip for DoubleDoubleStrip {
    type Value = DoubleDouble;

    #[inline(always)]
    fn get(&self, lane: usize) -> DoubleDouble {
        DoubleDouble { hi: self.hi[lane], lo: self.lo[lane] }
    }

    #[inline(always)]
    fn set(&mut self, lane: usize, value: DoubleDouble) {
        (self.hi[lane], self.lo[lane]) = (value.hi, value.lo);
    }

    #[inline(always)]
    fn add_multiple(&mut self, factor: DoubleDouble, values: &Self) {
        for lane in 0..LANES {
            let product = DoubleDouble::product(factor, values.get(lane));
            let sum = DoubleDouble::from_sum(self.hi[lane], product.hi);
            (self.hi[lane], self.lo[lane]) = (sum.hi, self.lo[lane] + (sum.lo + product.lo));
        }
    }

    #[inline(always)]
    fn settle(&mut self) {
        for lane in 0..LANES {
            self.set(lane, DoubleDouble::from_sum(self.hi[lane], self.lo[lane]));
        }
    }
}
