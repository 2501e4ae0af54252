//! The two arithmetics that the CPU engine's own loops are written for.

use std::ops::{Add, Neg};

use crate::number::DoubleDouble;

pub trait Real: Copy + Default + Send + Sync + Add<Output = Self> + Neg<Output = Self> + Into<DoubleDouble> {
    fn narrowed(value: DoubleDouble) -> Self;

    /// a − b, exactly where the type can hold it.
    fn difference(a: f64, b: f64) -> Self;

    /// self + a · b.
    fn add_product(self, a: Self, b: Self) -> Self;

    fn reciprocal(self) -> Self;
}

impl Real for f64 {
    #[inline(always)]
    fn narrowed(value: DoubleDouble) -> Self {
        value.hi
    }

    #[inline(always)]
    fn difference(a: f64, b: f64) -> Self {
        a - b
    }

    #[inline(always)]
    fn add_product(self, a: Self, b: Self) -> Self {
        self + a * b
    }

    #[inline(always)]
    fn reciprocal(self) -> Self {
        1.0 / self
    }
}

impl Real for DoubleDouble {
    #[inline(always)]
    fn narrowed(value: DoubleDouble) -> Self {
        value
    }

    #[inline(always)]
    fn difference(a: f64, b: f64) -> Self {
        DoubleDouble::from_sum(a, -b)
    }

    #[inline(always)]
    fn add_product(self, a: Self, b: Self) -> Self {
        DoubleDouble::add_product(self, a, b)
    }

    #[inline(always)]
    fn reciprocal(self) -> Self {
        Self::from(1.0) / self
    }
}

/// Runs `work` compiled for the processor's widest vectors. Only what is inlined into it benefits.
pub fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    pulp::Arch::new().dispatch(work)
}

/// Follows each of faer's products, whose kernels leave the upper halves of the vector registers in use. Until those are
/// cleared, recent Intel cores stall at every change between SSE and AVX code, such as each scalar `mul_add`.
#[inline]
pub fn clear_wide_registers() {
    #[cfg(target_arch = "x86_64")]
    if let Some(simd) = pulp::x86::V3::try_new() {
        simd.avx._mm256_zeroupper();
    }
}

/// sums += factor · values.
#[inline(always)]
pub fn add_multiple<R: Real>(sums: &mut [R], factor: R, values: &[R]) {
    for (sum, &value) in sums.iter_mut().zip(values) {
        *sum = sum.add_product(factor, value);
    }
}

/// Σ aᵢbᵢ, as eight sums side by side because the compiler may not reorder one.
#[inline(always)]
pub fn dot<R: Real>(a: &[R], b: &[R]) -> R {
    let ((a_whole, a_left), (b_whole, b_left)) = (a.as_chunks::<8>(), b[..a.len()].as_chunks::<8>());
    let mut sums = [R::default(); 8];
    for (a, b) in a_whole.iter().zip(b_whole) {
        for lane in 0..8 {
            sums[lane] = sums[lane].add_product(a[lane], b[lane]);
        }
    }
    let mut total = R::default();
    for (&a, &b) in a_left.iter().zip(b_left) {
        total = total.add_product(a, b);
    }
    for sum in sums {
        total = total + sum;
    }
    total
}
