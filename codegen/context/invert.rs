//! Contexts of the three invert templates.

use serde::Serialize;

use super::{Point, Shape, Tiling, triangle, whole_subgroups};

/// Blocks along a panel: 32 pivots.
const PANEL: u32 = 8;

/// Four pivots a turn make each one's lane a constant. Paired code is too long to repeat.
fn unroll(point: Point) -> u32 {
    if point.number.is_paired() { 1 } else { 4 }
}

#[derive(Serialize)]
struct Whole {
    side: u32,
    held: u32,
    unroll: u32,
}

pub fn whole(point: Point) -> Shape {
    let side = point.k_bucket / 4 + 1;
    let held = triangle(side).div_ceil(point.size);
    let size = whole_subgroups(triangle(side).div_ceil(held));
    Shape::new(size, Tiling::default(), &Whole { side, held, unroll: unroll(point) })
}

#[derive(Serialize)]
struct Panel {
    panel: u32,
    strip: u32,
    unroll: u32,
}

pub fn panel(point: Point) -> Shape {
    let strip = point.size / PANEL - PANEL;
    let tiling = Tiling { rows: 4 * PANEL, columns: strip, ..Tiling::default() };
    Shape::new(point.size, tiling, &Panel { panel: PANEL, strip, unroll: unroll(point) })
}

#[derive(Serialize)]
struct Update {
    unroll: u32,
}

pub fn update(point: Point) -> Shape {
    let tiling = Tiling { columns: point.size, ..Tiling::default() };
    Shape::new(point.size, tiling, &Update { unroll: unroll(point) })
}
