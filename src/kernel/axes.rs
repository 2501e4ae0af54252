//! What build.rs and the library must agree on: the axes along which kernels are specialised.

/// The most columns that X may have.
pub const MAX_COLUMNS: usize = 8192;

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

/// How a variant divides its work. The planner dispatches from this record, so
/// the host never repeats a template's arithmetic. Zero means "does not apply".
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tiling {
    /// Rows, partials or pivots that a workgroup takes in one step.
    pub rows: u32,
    /// Columns that a workgroup covers: quads in `reduce`, blocks in `invert`.
    pub columns: u32,
    /// Terms that an invocation adds to one sum in a step.
    pub depth: u32,
    /// Additions that gather one sum from the invocations that share it.
    pub fold: u32,
    /// Whether a gram workgroup takes a pair of panels, each `columns` wide.
    pub blocked: bool,
    /// Tiles of the triangle that a workgroup owns.
    pub tiles: u32,
    /// Columns along one side of a tile.
    pub edge: u32,
    /// Whether the sums can be flushed and restarted within a dispatch.
    pub flushes: bool,
}

/// FNV-1a, which is the same on every platform and in every release.
pub fn fingerprint(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}
