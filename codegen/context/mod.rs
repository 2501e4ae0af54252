//! The typed context of each template: tile shapes, unrolling and workgroup
//! memory, worked out from the number type, the k bucket and the workgroup size.

pub mod gram;
pub mod group;
pub mod invert;
pub mod probe;
pub mod project;
pub mod reduce;
pub mod scores;
pub mod sparse;

use serde::Serialize;

use super::axes::{MAX_COLUMNS, Tiling};
use super::number::Number;

/// The point in the grid that a context is worked out for.
#[derive(Clone, Copy)]
pub struct Point {
    pub input: Number,
    pub number: Number,
    pub k_bucket: u32,
    /// The most invocations to use. A context may take fewer, to leave none idle.
    pub size: u32,
}

impl Point {
    fn blocked(self) -> bool {
        self.k_bucket as usize == MAX_COLUMNS
    }

    fn real(self) -> &'static str {
        if self.number.uses_f64() { "f64" } else { "f32" }
    }
}

/// What a template is rendered with, and what the runtime must know of it.
pub struct Shape {
    pub size: u32,
    pub tiling: Tiling,
    pub context: tera::Context,
}

impl Shape {
    fn new(size: u32, tiling: Tiling, context: &impl Serialize) -> Self {
        let mut context = tera::Context::from_serialize(context).expect("a context is a struct of plain values");
        context.insert("size", &size);
        Self { size, tiling, context }
    }
}

/// For a template that needs only its workgroup size.
pub fn size_only(point: Point) -> Shape {
    #[derive(Serialize)]
    struct Nothing {}
    Shape::new(point.size, Tiling::default(), &Nothing {})
}

fn triangle(side: u32) -> u32 {
    side * (side + 1) / 2
}

/// Rounds up to whole 32-lane subgroups.
fn whole_subgroups(invocations: u32) -> u32 {
    invocations.next_multiple_of(32)
}
