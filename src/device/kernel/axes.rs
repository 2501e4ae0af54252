//! What build.rs and the library must agree on: the axes along which kernels are specialised.

/// The most columns that X may have.
pub const MAX_COLUMNS: usize = 8192;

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
    /// Gram workgroups that share the same rows, where that does not depend on k.
    pub parts: u32,
    /// Whether a gram variant can also sum the residuals of a sample's fit.
    pub takes_guide: bool,
}

/// FNV-1a, which is the same on every platform and in every release.
pub fn fingerprint(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}
