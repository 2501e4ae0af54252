//! Double-double arithmetic on the host: about 104 bits.

use std::iter::Sum;
use std::ops::{Add, Div, Mul, Neg, Sub};

/// The unevaluated sum `hi + lo`, with `lo` within half a unit of `hi`'s last place.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct DoubleDouble {
    pub hi: f64,
    pub lo: f64,
}

impl DoubleDouble {
    pub const ZERO: Self = Self { hi: 0.0, lo: 0.0 };

    /// a + b exactly.
    #[inline(always)]
    pub fn from_sum(a: f64, b: f64) -> Self {
        let hi = a + b;
        let of_b = hi - a;
        Self { hi, lo: (a - (hi - of_b)) + (b - of_b) }
    }

    /// Exact when |big| ≥ |small|.
    #[inline(always)]
    fn renormalised(big: f64, small: f64) -> Self {
        let hi = big + small;
        Self { hi, lo: small - (hi - big) }
    }

    /// Not renormalised.
    #[inline(always)]
    pub fn product(a: Self, b: Self) -> Self {
        let hi = a.hi * b.hi;
        Self { hi, lo: a.hi.mul_add(b.lo, a.lo.mul_add(b.hi, a.hi.mul_add(b.hi, -hi))) }
    }

    /// Times a power of two, which is exact.
    #[inline(always)]
    pub fn scaled(self, factor: f64) -> Self {
        Self { hi: self.hi * factor, lo: self.lo * factor }
    }

    /// √value, by one Newton step from the f64's.
    pub fn root(value: f64) -> Self {
        let hi = value.sqrt();
        Self { hi, lo: if hi > 0.0 { hi.mul_add(-hi, value) / (2.0 * hi) } else { 0.0 } }
    }

    /// self + a · b.
    #[inline(always)]
    pub fn add_product(self, a: Self, b: Self) -> Self {
        self + Self::product(a, b)
    }
}

impl From<f64> for DoubleDouble {
    #[inline(always)]
    fn from(hi: f64) -> Self {
        Self { hi, lo: 0.0 }
    }
}

impl Add for DoubleDouble {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        let sum = Self::from_sum(self.hi, other.hi);
        Self::renormalised(sum.hi, sum.lo + (self.lo + other.lo))
    }
}

impl Neg for DoubleDouble {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self { hi: -self.hi, lo: -self.lo }
    }
}

impl Sub for DoubleDouble {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl Mul for DoubleDouble {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        let raw = Self::product(self, other);
        Self::renormalised(raw.hi, raw.lo)
    }
}

impl Div for DoubleDouble {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        let first = self.hi / other.hi;
        let rest = self - other * first.into();
        Self::renormalised(first, rest.hi / other.hi)
    }
}

impl Sum for DoubleDouble {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self::ZERO, Add::add)
    }
}
