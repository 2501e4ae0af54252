//! The four number types. build.rs shares this file.

/// A number type, of stored values or of arithmetic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Number {
    /// One f32: 24 bits.
    F32,
    /// The sum of two f32: about 46 bits.
    F32x2,
    /// One f64: 53 bits.
    F64,
    /// The sum of two f64: about 104 bits.
    F64x2,
}

impl Number {
    /// The name used in kernel names: `f32`, `f32x2`, `f64` or `f64x2`.
    pub fn name(self) -> &'static str {
        match self {
            Self::F32 => "f32",
            Self::F32x2 => "f32x2",
            Self::F64 => "f64",
            Self::F64x2 => "f64x2",
        }
    }

    #[allow(dead_code, reason = "the build script shares this file, and needs only quads")]
    pub(crate) fn bytes(self) -> usize {
        self.quad_bytes() / 4
    }

    /// Bytes in four of them.
    pub(crate) fn quad_bytes(self) -> usize {
        16 << (u32::from(self.is_paired()) + u32::from(self.uses_f64()))
    }

    pub(crate) fn is_paired(self) -> bool {
        matches!(self, Self::F32x2 | Self::F64x2)
    }

    pub(crate) fn uses_f64(self) -> bool {
        matches!(self, Self::F64 | Self::F64x2)
    }
}
