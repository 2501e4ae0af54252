//! The context of the probe template.

use serde::Serialize;

use super::{Point, Shape, Tiling};

#[derive(Serialize)]
struct Probe {
    real: &'static str,
    exponents: Vec<Exponent>,
}

/// A power of two and its reciprocal, as WGSL literals.
#[derive(Serialize)]
struct Exponent {
    up: String,
    down: String,
}

pub fn probe(point: Point) -> Shape {
    // The steps add up to the largest exponent whose reciprocal is still a normal number.
    let (steps, suffix): (&[i32], _) = if point.number.uses_f64() {
        (&[511, 256, 128, 64, 32, 16, 8, 4, 2, 1], "lf")
    } else {
        (&[63, 32, 16, 8, 4, 2, 1], "f")
    };
    let literal = |exponent: i32| format!("{:e}{suffix}", 2f64.powi(exponent));
    let exponents = steps.iter().map(|&step| Exponent { up: literal(step), down: literal(-step) }).collect();
    let tiling = Tiling { rows: point.size, ..Tiling::default() };
    Shape::new(point.size, tiling, &Probe { real: point.real(), exponents })
}
