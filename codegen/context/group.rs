//! Contexts of the templates for grouped fits.

use serde::Serialize;

use super::{Number, Point, Shape, Tiling};

#[derive(Serialize)]
struct Each {
    real: &'static str,
    widens: bool,
    columns: u32,
    /// The table's type, the powers of ten that it spans, and the digits that it holds.
    stored: &'static str,
    decades: u32,
    digits: &'static str,
}

pub fn each(point: Point) -> Shape {
    let (stored, decades, digits) = if point.input == Number::F32 { ("f32", 37, "7.0") } else { ("f64", 300, "15.0") };
    let (widens, columns) = (point.input != point.number, point.k_bucket);
    Shape::new(point.size, Tiling::default(), &Each { real: point.real(), widens, columns, stored, decades, digits })
}

#[derive(Serialize)]
struct Sums {
    real: &'static str,
    /// Far below any error that matters, and not zero.
    tiny: &'static str,
    /// Rows whose loads are in flight together.
    rows: u32,
    fetches: &'static [&'static str],
    quads: u32,
}

impl Sums {
    fn new(point: Point, rows: u32, fetches: &'static [&'static str]) -> Self {
        let tiny = if point.number.uses_f64() { "1e-60" } else { "1e-36" };
        Self { real: point.real(), tiny, rows, fetches, quads: point.k_bucket / 4 }
    }
}

/// The whole triangle is one tile.
pub fn registers(point: Point) -> Shape {
    let rows = (64 * 4 / (point.k_bucket * point.input.quad_bytes() as u32)).max(1);
    let tiling = Tiling { tiles: 1, edge: point.k_bucket, ..Tiling::default() };
    Shape::new(point.size, tiling, &Sums::new(point, rows, &["fetch_quad", "fetch_cells"]))
}

pub fn sums(point: Point) -> Shape {
    // Wider arithmetic takes longer than its loads, in whatever way they are made.
    let (rows, fetches): (u32, &[&str]) = match point.number {
        Number::F32 => (4, &["fetch_quad", "fetch_cells"]),
        Number::F64 => (2, &["fetch_quad", "fetch_cells"]),
        _ => (1, &["fetch_cells"]),
    };
    Shape::new(point.size, Tiling::default(), &Sums::new(point, rows, fetches))
}
