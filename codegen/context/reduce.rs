//! The context of the reduce template.

use serde::Serialize;

use super::{Point, Shape, Tiling};

#[derive(Serialize)]
struct Reduce {
    real: &'static str,
    widens: bool,
    columns: u32,
    lanes: u32,
    fan: u32,
}

pub fn reduce(point: Point) -> Shape {
    // A small k has many short partials, and a large k a few long ones.
    let columns = match point.k_bucket {
        ..=16 => 4,
        17..=64 => 16,
        _ => point.size / 4,
    };
    let lanes = point.size / columns;
    let fan = if point.number.is_paired() { 4 } else { 16 };
    let tiling = Tiling { rows: lanes * fan, columns, ..Tiling::default() };
    let context = Reduce { real: point.real(), widens: point.input != point.number, columns, lanes, fan };
    Shape::new(point.size, tiling, &context)
}
