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
    let value_bytes = point.input.quad_bytes() as u32 / 4;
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
    cluster: u32,
    shared_frame: bool,
    shared_border: bool,
    wide: u32,
    y_inside: bool,
}

pub fn tiles(point: Point) -> Shape {
    let x = point.x;
    let most_fetches = if point.number == super::Number::F64x2 { 1 } else { [2, 4, 1, 3][(x & 3) as usize] };
    let shared_frame = x & 4 != 0;
    let shared_border = x & 128 != 0;
    let wide = if x & 256 != 0 { 2 } else { 1 };
    // A paired 8 × 8 tile would not fit the registers.
    let edge = if point.number.is_paired() || x & 32 != 0 { 1 } else { 2 };
    let blocked = point.blocked();
    let side = if blocked { (point.size * wide).isqrt() & !1 } else { point.k_bucket / (4 * edge) };
    let cluster = if x & 8 != 0 && side % 2 == 0 { 2 } else { 1 };
    let columns = 4 * edge * side;
    let all_tiles = if blocked { side * side } else { triangle(side / cluster) * cluster * cluster } / wide;
    let quads = if blocked { columns / 2 } else { columns / 4 };
    let parts = all_tiles.div_ceil(point.size);
    let tiles = all_tiles.div_ceil(parts).next_multiple_of(cluster * cluster / wide);
    let slices = point.size / tiles;
    let size = whole_subgroups((tiles * slices).max(quads));
    let lines = size / quads;
    let depth = (most_fetches * lines / slices).max(1);
    let most_unrolled = if point.number.is_paired() {
        1
    } else if x & 16 != 0 {
        32
    } else {
        5
    };
    let unroll = (1..=most_unrolled).rfind(|turns| depth.is_multiple_of(*turns)).unwrap_or(1);
    // An odd pitch spreads a column of staged rows over all the banks.
    let pitch = if x & 64 != 0 { quads / 8 * 8 + if quads % 8 > 4 { 12 } else { 4 } } else { quads | 1 };
    let fetches = (slices * depth).div_ceil(lines);
    let tiling = Tiling {
        rows: slices * depth,
        columns,
        depth: depth.max(fetches),
        fold: slices.max(lines),
        tiles,
        edge: 4 * edge * cluster,
        flushes: true,
    };
    let tiling = Tiling { tiles: tiling.tiles / (cluster * cluster / wide), ..tiling };
    let capacity = (2 * slices * depth * pitch).max(4 * size);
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
        cluster,
        shared_frame,
        shared_border,
        wide,
        y_inside: x & 512 != 0,
    };
    Shape::new(size, tiling, &context)
}
