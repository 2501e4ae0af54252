//! Contexts of the sparse templates.

use serde::Serialize;

use super::{Point, Shape, Tiling};

/// Products in a tile of a long row: as many as sort within WebGPU's workgroup memory in f64.
const TILE: u32 = 1024;

/// The functions of `number` that give each float of a value.
fn parts(point: Point) -> &'static [&'static str] {
    &["leading", "trailing"][..1 + usize::from(point.number.is_paired())]
}

#[derive(Serialize)]
struct Gram {
    real: &'static str,
    span: u32,
    hot_words: u32,
}

pub fn gram(point: Point) -> Shape {
    let (span, hot_words) = (512, 2048);
    let tiling = Tiling { rows: point.size, columns: hot_words, depth: span, ..Tiling::default() };
    Shape::new(point.size, tiling, &Gram { real: point.real(), span, hot_words })
}

#[derive(Serialize)]
struct Each {
    real: &'static str,
    parts: &'static [&'static str],
}

/// For a template with an invocation to each row or entry.
pub fn each(point: Point) -> Shape {
    let tiling = Tiling { rows: point.size, ..Tiling::default() };
    Shape::new(point.size, tiling, &Each { real: point.real(), parts: parts(point) })
}

#[derive(Serialize)]
struct Panel {
    real: &'static str,
    parts: &'static [&'static str],
    lanes: u32,
    slots: u32,
    unroll: u32,
}

/// The bucket is the dense matrix's rows. A panel of them is one cache line of each column.
pub fn panel(point: Point) -> Shape {
    let lanes = (128 / point.number.quad_bytes() as u32).min(point.k_bucket / 4);
    let (slots, unroll) = (point.size / lanes, if point.number.is_paired() { 1 } else { 4 });
    let tiling = Tiling { rows: 4 * lanes, columns: slots, ..Tiling::default() };
    Shape::new(point.size, tiling, &Panel { real: point.real(), parts: parts(point), lanes, slots, unroll })
}

#[derive(Serialize)]
struct Scan {
    held: u32,
}

pub fn scan(point: Point) -> Shape {
    let held = 8;
    Shape::new(point.size, Tiling { rows: point.size * held, ..Tiling::default() }, &Scan { held })
}

/// The steps of a bitonic network that make sorted runs of this length.
#[derive(Serialize)]
struct Merge {
    run: u32,
    gaps: Vec<u32>,
}

#[derive(Serialize)]
struct Tile {
    real: &'static str,
    capacity: u32,
    merges: Vec<Merge>,
    /// The comparisons that an invocation makes in one step.
    turns: u32,
}

/// The bucket is the most products in a row. A blocked variant takes any number, a tile at a time.
pub fn tile(point: Point) -> Shape {
    let capacity = point.k_bucket.min(TILE);
    let merge = |level: u32| Merge { run: 1 << level, gaps: (0..level).rev().map(|step| 1 << step).collect() };
    let (merges, turns) = ((1..=capacity.ilog2()).map(merge).collect(), (capacity / 2).div_ceil(point.size));
    let tiling = Tiling { columns: capacity, ..Tiling::default() };
    Shape::new(point.size, tiling, &Tile { real: point.real(), capacity, merges, turns })
}
