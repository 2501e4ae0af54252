//! Contexts of the gram templates.

use serde::Serialize;

use super::{Number, Point, Shape, Tiling, triangle, whole_subgroups};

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
    let tiling = Tiling { rows: rows * size, columns: k_bucket, depth: rows, fold: 16, parts: 1, ..Tiling::default() };
    Shape::new(size, tiling, &Registers { quads: k_bucket / 4, rows, last_width })
}

/// The choices within the tiled kernel. They trade registers against loads in flight,
/// and each bucket's are the fastest of those swept on a Hopper card.
#[derive(Clone, Copy, Serialize)]
struct Style {
    /// Blocks along a tile's side.
    edge: u32,
    /// Tiles along the side of the square that neighbouring invocations take.
    cluster: u32,
    /// Quads that an invocation has in flight.
    most_fetches: u32,
    most_unrolled: u32,
    shared_scaling: bool,
}

fn style(point: Point) -> Style {
    let base = Style { edge: 2, cluster: 1, most_fetches: 2, most_unrolled: 5, shared_scaling: false };
    let unrolled = Style { most_unrolled: 32, ..base };
    match (point.number, point.k_bucket) {
        (Number::F32, ..=64) => Style { most_fetches: 4, ..unrolled },
        (Number::F32, ..=128) => Style { most_fetches: 4, ..base },
        (Number::F32, ..=192) => base,
        (Number::F32, ..=256) => Style { cluster: 2, ..base },
        (Number::F32, _) => Style { cluster: 2, shared_scaling: true, ..unrolled },
        (Number::F64, ..=32) => Style { edge: 1, cluster: 2, ..unrolled },
        (Number::F64, ..=128) => base,
        (Number::F64, _) => Style { shared_scaling: true, ..unrolled },
        // An 8 × 8 tile of pairs would not fit the registers.
        (Number::F32x2, _) => Style { edge: 1, most_unrolled: 1, ..base },
        (Number::F64x2, _) => Style { edge: 1, most_unrolled: 1, most_fetches: 1, ..base },
    }
}

#[derive(Serialize)]
struct Tiles {
    #[serde(flatten)]
    style: Style,
    blocked: bool,
    planes: bool,
    parts: u32,
    quads: u32,
    pitch: u32,
    spread: u32,
    tiles: u32,
    slices: u32,
    depth: u32,
    unroll: u32,
    lines: u32,
    fetches: u32,
    capacity: u32,
}

pub fn tiles(point: Point) -> Shape {
    let (style, blocked) = (style(point), point.blocked());
    let (edge, members) = (style.edge, style.cluster * style.cluster);
    // In tiles: the side of a panel, or of the whole triangle.
    let side = if blocked { point.size.isqrt() & !1 } else { point.k_bucket / (4 * edge) };
    assert!(side.is_multiple_of(style.cluster), "k = {} is not whole clusters", point.k_bucket);
    let all_tiles = if blocked { side * side } else { triangle(side / style.cluster) * members };
    let quads = if blocked { 2 * edge * side } else { edge * side };

    let parts = all_tiles.div_ceil(point.size);
    let tiles = all_tiles.div_ceil(parts).next_multiple_of(members);
    let slices = point.size / tiles;
    let size = whole_subgroups((tiles * slices).max(quads));
    let lines = size / quads;
    let depth = (style.most_fetches * lines / slices).max(1);
    let fetches = (slices * depth).div_ceil(lines);
    let unroll = (1..=style.most_unrolled).rfind(|turns| depth.is_multiple_of(*turns)).unwrap_or(1);
    // An odd pitch spreads a column of staged rows over all the banks. Where a row
    // is exactly one of each bank, it is better to put the next half a row along.
    let pitch = if !point.number.is_paired() && quads == 8 { 12 } else { quads | 1 };
    let capacity = (2 * slices * depth * pitch).max(4 * size);

    let tiling = Tiling {
        rows: slices * depth,
        columns: 4 * edge * side,
        depth: depth.max(fetches),
        fold: slices.max(lines),
        blocked,
        tiles: tiles / members,
        edge: 4 * edge * style.cluster,
        flushes: true,
        ..Tiling::default()
    };
    let (spread, planes) = (quads / edge, point.number == Number::F64);
    Shape::new(
        size,
        tiling,
        &Tiles {
            style,
            blocked,
            planes,
            parts,
            quads,
            pitch,
            spread,
            tiles,
            slices,
            depth,
            unroll,
            lines,
            fetches,
            capacity,
        },
    )
}

#[derive(Serialize)]
struct Ring {
    quads: u32,
    units: u32,
    tiles: u32,
    parts: u32,
    slices: u32,
    step: u32,
    depth: u32,
    fetches: u32,
    plane: u32,
    pad: u32,
    /// The first width of the tree over a step's rows.
    corner_width: u32,
}

pub fn ring(point: Point) -> Shape {
    let Point { k_bucket, size, .. } = point;
    let (quads, units) = (k_bucket / 4, k_bucket / 16);
    let tiles = (2 * units * units).min(size);
    let (parts, slices, lines) = (2 * units * units / tiles, size / tiles, size / quads);
    // A tile takes half of the registers. These are the counts that leave none spilled on a Hopper card.
    let fetches = if (k_bucket, size) == (64, 128) { 3 } else { 2 };
    let step = fetches * lines;
    let depth = step / slices;
    let tiling = Tiling {
        rows: step,
        columns: k_bucket,
        depth: depth.max(fetches),
        fold: slices.max(lines),
        parts,
        flushes: true,
        // With more parts, the residuals do not fit the registers.
        takes_guide: parts == 1,
        ..Tiling::default()
    };
    let (plane, pad) = ((step * (quads + 2)).max(4 * size), if quads == 8 { 2 } else { 1 });
    let corner_width = step.next_power_of_two() / 2;
    let context = Ring { quads, units, tiles, parts, slices, step, depth, fetches, plane, pad, corner_width };
    Shape::new(size, tiling, &context)
}

/// The side of a cooperative matrix, and the invocations that hold one.
const SIDE: u32 = 16;
const SUBGROUP: u32 = 32;

#[derive(Serialize)]
struct Cooperative {
    blocked: bool,
    side: u32,
    subgroup: u32,
    tiles: u32,
    quads: u32,
    step: u32,
    lines: u32,
    fetches: u32,
    held: u32,
    capacity: u32,
}

pub fn cooperative(point: Point) -> Shape {
    let (blocked, size, tile, step) = (point.blocked(), point.size, 2 * SIDE, 2 * SIDE);
    // In tiles: the side of a panel, or of the whole triangle.
    let edge = if blocked { (size / SUBGROUP).isqrt() } else { point.k_bucket.div_ceil(tile) };
    let (tiles, quads) = match blocked {
        true => (edge * edge, edge * tile / 2),
        false => (triangle(edge).min(size / SUBGROUP), edge * tile / 4),
    };
    let (lines, held) = (size / quads, tiles.min(8));
    let tiling = Tiling {
        rows: step,
        columns: edge * tile,
        depth: 1,
        // Splitting and truncation can cost a product about 14 roundings, as this many additions could.
        fold: 192,
        blocked,
        tiles,
        edge: tile,
        ..Tiling::default()
    };
    let (fetches, capacity) = (step.div_ceil(lines), size.max(held * SIDE * SIDE / 4));
    let context =
        Cooperative { blocked, side: SIDE, subgroup: SUBGROUP, tiles, quads, step, lines, fetches, held, capacity };
    Shape::new(size, tiling, &context)
}

#[derive(Serialize)]
struct Cross {
    stored: &'static str,
    panel: u32,
    held: u32,
    depth: u32,
}

/// An invocation stages one quad of a step, and keeps as many sums as the registers hold.
pub fn cross(point: Point) -> Shape {
    let (panel, stored) = (8, if point.input.uses_f64() { "f64" } else { "f32" });
    let (held, depth) = match (point.input, point.number) {
        (Number::F32, Number::F64) => (4, 6),
        (_, Number::F64) => (4, 3),
        _ => (1, 2),
    };
    let tiling = Tiling { rows: point.size / panel, columns: 4 * panel, depth, edge: 4 * held, ..Tiling::default() };
    Shape::new(point.size, tiling, &Cross { stored, panel, held, depth })
}
