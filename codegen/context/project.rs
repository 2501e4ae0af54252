//! Contexts of the three project templates.

use serde::Serialize;

use super::{Number, Point, Shape, Tiling};

#[derive(Serialize)]
struct Fused {
    blocked: bool,
    quads: u32,
    lanes: u32,
    slots: u32,
    radix: u32,
    /// Sums of a row left when the tree stops.
    last_width: u32,
}

pub fn fused(point: Point) -> Shape {
    let blocked = point.blocked();
    let quads = if point.number.is_paired() || point.k_bucket == 4 { 1 } else { 2 };
    let lanes = if blocked { point.size } else { point.k_bucket / (4 * quads) };
    let size = point.size.max(lanes);
    let slots = size / lanes;
    // Each step of the tree costs a barrier, so the last few sums are simply read by everyone.
    let radix = 8;
    let mut last_width = lanes;
    while last_width >= radix {
        last_width /= radix;
    }
    let tiling = Tiling { rows: 4 * slots, columns: 4 * quads * lanes, depth: 1, fold: 20, ..Tiling::default() };
    Shape::new(size, tiling, &Fused { blocked, quads, lanes, slots, radix, last_width })
}

#[derive(Serialize)]
struct Explicit {
    quads: u32,
    lanes: u32,
    slots: u32,
    depth: u32,
    unroll: u32,
    capacity: u32,
}

pub fn explicit(point: Point) -> Shape {
    let registers = match point.number {
        Number::F32 => 4,
        Number::F64 => 2,
        _ => 1,
    };
    let outputs = if point.blocked() { registers * (point.size / 32).max(4) } else { point.k_bucket / 4 };
    let lanes = outputs.div_ceil(registers).max(point.size / 128).min(outputs);
    let (quads, slots) = (outputs / lanes, point.size / lanes);
    // About 8 KiB are staged at a time.
    let depth = (2048 / point.number.quad_bytes() as u32 / slots).clamp(1, outputs.min(4));
    let unroll = if point.number.is_paired() { 1 } else { 4 };
    let capacity = (4 * depth * (slots + 1)).max(point.size);
    let tiling = Tiling { rows: 4 * slots, columns: 4 * outputs, ..Tiling::default() };
    Shape::new(point.size, tiling, &Explicit { quads, lanes, slots, depth, unroll, capacity })
}

#[derive(Serialize)]
struct Apply {
    rows: u32,
}

pub fn apply(point: Point) -> Shape {
    // One more than the bucket, for the intercept.
    let rows = match (point.blocked(), point.number.is_paired()) {
        (false, _) => point.k_bucket + 1,
        (true, false) => 9,
        (true, true) => 2,
    };
    let tiling = Tiling { rows: 4 * point.size, columns: rows, depth: 1, fold: 16, ..Tiling::default() };
    Shape::new(point.size, tiling, &Apply { rows })
}
