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
}

pub fn sums(point: Point) -> Shape {
    let tiny = if point.number.uses_f64() { "1e-60" } else { "1e-36" };
    // Wider arithmetic takes longer than its loads, in whatever way they are made.
    let (rows, fetches): (u32, &[&str]) = match point.number {
        Number::F32 => (4, &["fetch_quad", "fetch_cells"]),
        Number::F64 => (2, &["fetch_quad", "fetch_cells"]),
        _ => (1, &["fetch_cells"]),
    };
    Shape::new(point.size, Tiling::default(), &Sums { real: point.real(), tiny, rows, fetches })
}
