// A factor for each row of a chunk: its weight, or the square root of it.
//
// The switch is set when the pipeline is made, so work without weights compiles to
// code with no trace of them, and the catalog needs no second set of variants.

#import number::{PARTS, Quad, from_parts, mul, ones}
#import rows::view

override weighted: bool = false;

// In the arithmetic's own type, with a pair's floats side by side.
@group(0) @binding(9) var<storage> factors: array<f#{REAL}>;

// The row's factor in every lane. A row past the end repeats the last.
fn factor(row: u32) -> Quad {
    if weighted {
        let at = min(row, view.rows - 1u) * PARTS;
        return from_parts(vec4(factors[at]), vec4(factors[at + PARTS - 1u]));
    }
    return ones();
}

fn weighed(a: Quad, by: Quad) -> Quad {
    if weighted {
        return mul(a, by);
    }
    return a;
}
