//! Contexts of the two gram templates.

use serde::Serialize;

use super::{Point, Shape, Tiling, triangle, whole_subgroups};

#[derive(Serialize)]
struct Registers {
    quads: u32,
    rows: u32,
    /// Sums left when the radix-4 tree stops.
    last_width: u32,
}

pub fn registers(point: Point) -> Shape {
    let Point { k_bucket, size, .. } = point;
    // About 64 bytes in flight for each invocation, which is what hides the memory's latency.
    let value_bytes = if point.input.uses_f64() { 8 } else { 4 };
    let rows = (64 / (k_bucket * value_bytes)).max(1);
    let last_width = if size.ilog2().is_multiple_of(2) { 4 } else { 8 };
    let tiling = Tiling {
        rows: rows * size,
        columns: k_bucket,
        depth: rows,
        fold: 16,
        tiles: 1,
        edge: k_bucket,
        flushes: false,
    };
    Shape::new(size, tiling, &Registers { quads: k_bucket / 4, rows, last_width })
}

#[derive(Serialize)]
struct Tiles {
    blocked: bool,
    parts: u32,
    quads: u32,
    pitch: u32,
    edge: u32,
    spread: u32,
    tiles: u32,
    slices: u32,
    depth: u32,
    unroll: u32,
    lines: u32,
    fetches: u32,
    capacity: u32,
}

/// Quads that an invocation keeps in flight. A flush needs as much workgroup memory anyway.
const FETCHES: u32 = 4;

pub fn tiles(point: Point) -> Shape {
    // A paired 8 × 8 tile would not fit the registers.
    let edge = if point.number.is_paired() { 1 } else { 2 };
    let blocked = point.blocked();
    let (columns, all_tiles) = if blocked {
        let side = point.size.isqrt();
        (side * 4 * edge, side * side)
    } else {
        (point.k_bucket, triangle(point.k_bucket / (4 * edge)))
    };
    let quads = if blocked { columns / 2 } else { columns / 4 };
    let parts = all_tiles.div_ceil(point.size);
    let tiles = all_tiles.div_ceil(parts);
    let slices = point.size / tiles;
    let size = whole_subgroups((tiles * slices).max(quads));
    let lines = size / quads;
    let depth = FETCHES * lines / slices;
    let most_unrolled = if point.number.is_paired() { 1 } else { 8 };
    let unroll = (1..=most_unrolled).rfind(|turns| depth.is_multiple_of(*turns)).unwrap_or(1);
    // An odd pitch spreads a column of staged rows over all the banks.
    let pitch = quads | 1;
    let fetches = (slices * depth).div_ceil(lines);
    let tiling = Tiling {
        rows: slices * depth,
        columns,
        depth: depth.max(fetches),
        fold: slices.max(lines),
        tiles,
        edge: 4 * edge,
        flushes: true,
    };
    let capacity = (slices * depth * pitch).max(4 * size);
    let context = Tiles {
        blocked,
        parts,
        quads,
        pitch,
        edge,
        spread: quads / edge,
        tiles,
        slices,
        depth,
        unroll,
        lines,
        fetches,
        capacity,
    };
    Shape::new(size, tiling, &context)
}
