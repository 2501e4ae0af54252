//! Rounding: of single values, and the error model of the summed moments, which docs/digits.md derives.

use super::{DoubleDouble, Number};

/// The number types of a fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arithmetic {
    /// Products of data values, and runs of their sums.
    pub product: Number,
    /// Everything else.
    pub wide: Number,
}

impl Arithmetic {
    pub fn uniform(number: Number) -> Self {
        Self { product: number, wide: number }
    }
}

/// The relative error of one operation.
pub fn unit_roundoff(number: Number) -> f64 {
    let bits = match number {
        Number::F32 => 24,
        Number::F32x2 => 46,
        Number::F64 => 53,
        Number::F64x2 => 104,
    };
    0.5f64.powi(bits)
}

/// The most that underflow takes from a sum of products over so many rows. A GPU may flush f32's subnormals to zero,
/// and a pair of f32 meets that in its low half, long before its value is out of range.
pub fn underflow(number: Number, rows: u64) -> f64 {
    if number.uses_f64() { 0.0 } else { 4.0 * rows as f64 * f64::from(f32::MIN_POSITIVE) }
}

/// How many terms one running sum may take. The error of a coefficient grows
/// with this and with k, so a wide problem gets shorter runs.
pub fn run_length(columns: usize) -> usize {
    (65536 / columns).clamp(128, 1024)
}

/// Errors of an entry Mᵢⱼ, each relative to √(Mᵢᵢ·Mⱼⱼ).
#[derive(Clone, Copy, Debug)]
pub struct Rounding {
    /// Of every entry, independently.
    pub scattered: f64,
    /// Of any one entry, as after an outlier.
    pub lone: f64,
    /// Of every entry between columns of one or two distinct values, all in the same direction.
    pub tied: f64,
}

impl Rounding {
    /// For sums of `chain` additions in the product type, then of `chunks` in the
    /// wide type, and a sweep of `columns` pivots.
    pub fn new(arithmetic: Arithmetic, chain: usize, chunks: usize, columns: usize) -> Self {
        let wide = unit_roundoff(arithmetic.wide) * (2.0 + (columns as f64).sqrt() / 2.0 + (chunks as f64).sqrt());
        let after = |base: f64, share: f64| unit_roundoff(arithmetic.product) * (base + chain as f64 / share) + wide;
        Self { scattered: after(1.0, 256.0), lone: after(1.0, 48.0), tied: after(2.0, 16.0) }
    }

    /// The same for sums over so many rows. The fewer chains those make, the less their errors average out.
    pub fn of_rows(arithmetic: Arithmetic, (rows, chain): (usize, usize), chunks: usize, columns: usize) -> Self {
        let Self { scattered, lone, tied } = Self::new(arithmetic, chain, chunks, columns);
        let few = unit_roundoff(arithmetic.product) * chain as f64 / (rows as f64).sqrt();
        Self { scattered: scattered + few, lone: lone + 3.0 * few, tied }
    }

    pub fn max(self, other: Self) -> Self {
        Self {
            scattered: self.scattered.max(other.scattered),
            lone: self.lone.max(other.lone),
            tied: self.tied.max(other.tied),
        }
    }

    pub fn times(self, factor: f64) -> Self {
        Self { scattered: self.scattered * factor, lone: self.lone * factor, tied: self.tied * factor }
    }

    /// With a further error of this size in every entry.
    pub fn plus(self, share: f64) -> Self {
        Self { scattered: self.scattered + share, lone: self.lone + share, tied: self.tied + share }
    }

    /// With a further error in every value, of this share of the shortest column's length.
    pub fn quantised(self, share: f64, rows: usize) -> Self {
        let in_step = share * (rows as f64).sqrt();
        Self { scattered: self.scattered + 2.0 * share, lone: self.lone + in_step, tied: self.tied + in_step }
    }

    /// Whether this is over a hundred times the input's own error, so that it cannot tell a collinear column from a nearly collinear one.
    pub fn is_too_coarse(&self, stored: Number) -> bool {
        self.pivot() > 1e4 * input_rounding(stored).powi(2)
    }

    /// A pivot below this share of its diagonal entry could be rounding error alone.
    /// The first column always stays: however coarse its sum is, nothing before it can explain it.
    pub fn pivot(&self) -> f64 {
        (8.0 * self.tied).min(0.25)
    }
}

/// The relative error that an input value may carry: its own rounding, and that
/// of the few operations that probably made it.
pub fn input_rounding(stored: Number) -> f64 {
    4.0 * unit_roundoff(stored)
}

/// The nearest value that `number` can hold.
pub fn rounded(value: DoubleDouble, number: Number) -> DoubleDouble {
    let narrow = |value: f64| f64::from(value as f32);
    match number {
        Number::F32 => narrow(value.hi).into(),
        Number::F32x2 => (narrow(value.hi) + narrow(value.hi - narrow(value.hi))).into(),
        Number::F64 => value.hi.into(),
        Number::F64x2 => value,
    }
}

/// The power of two that takes `size` into [1, 2), as near as `stored` can hold it.
pub fn unit_scale(size: f64, stored: Number) -> f64 {
    let limit = if stored == Number::F32 { 126 } else { 1022 };
    let exponent = ((size.to_bits() >> 52) as i64 - 1023).clamp(-limit, limit);
    f64::from_bits(((1023 - exponent) as u64) << 52)
}
