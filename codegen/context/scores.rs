//! Contexts of the templates for scores and their sums.

use serde::Serialize;

use super::{Point, Shape, Tiling};

#[derive(Serialize)]
struct Each {
    real: &'static str,
    stored: &'static str,
    widens: bool,
    paired: bool,
}

/// For a template with an invocation to each row.
pub fn each(point: Point) -> Shape {
    let stored = if point.input.uses_f64() { "f64" } else { "f32" };
    let (widens, paired) = (point.input != point.number, point.number.is_paired());
    Shape::new(point.size, Tiling::default(), &Each { real: point.real(), stored, widens, paired })
}

#[derive(Serialize)]
struct Sums {
    /// Rows whose loads are in flight together.
    rows: u32,
    fetches: &'static [&'static str],
}

pub fn sums(point: Point) -> Shape {
    // Paired arithmetic takes longer than its loads, in whatever way they are made.
    let sums = match point.number.is_paired() {
        false => Sums { rows: 4, fetches: &["fetch_quad", "fetch_cells"] },
        true => Sums { rows: 1, fetches: &["fetch_cells"] },
    };
    Shape::new(point.size, Tiling::default(), &sums)
}
