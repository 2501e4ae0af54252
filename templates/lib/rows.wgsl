// Loads from a chunk of X and y in any layout, shifted and scaled on the way in.
//
// Fetching and standardising are separate so that a kernel can have loads in flight
// while it computes. Every index is clamped into the chunk: a row or column past
// the end repeats the last, and the kernel discards it.

#import number::{Quad, from_sum}

// Offsets and strides count elements.
struct View {
    rows: u32,
    columns: u32,
    x_offset: u32,
    row_stride: u32,
    column_stride: u32,
    y_offset: u32,
    y_stride: u32,
    // Nonzero when every row is whole, aligned quads of adjacent elements.
    by_quads: u32,
}

// The standardised value is x · scale + offset. The scale is a power of two, so the
// product is exact. Entry 0 is y's, in every lane; entry 1 + q is for quad q of X.
struct Scaling {
    scale: vec4<f#{INPUT}>,
    offset: vec4<f#{INPUT}>,
}

@group(0) @binding(1) var<uniform> view: View;
@group(0) @binding(5) var<storage> scalings: array<Scaling>;

fn by_columns() -> bool {
    return view.row_stride < view.column_stride;
}

fn row_start(row: u32) -> u32 {
    return view.x_offset + min(row, view.rows - 1u) * view.row_stride;
}

fn cell_indices(row: u32, quad: u32) -> vec4<u32> {
    let wanted = 4u * quad + vec4(0u, 1u, 2u, 3u);
    return row_start(row) + min(wanted, vec4(view.columns - 1u)) * view.column_stride;
}

fn last_quad() -> u32 {
    return (view.columns - 1u) / 4u;
}

fn quad_index(row: u32, quad: u32) -> u32 {
    return row_start(row) / 4u + min(quad, last_quad());
}

fn y_index(row: u32) -> u32 {
    return view.y_offset + min(row, view.rows - 1u) * view.y_stride;
}

fn y_scaling() -> Scaling {
    return Scaling(scalings[0].scale.xxxx, scalings[0].offset.xxxx);
}

fn x_scaling(quad: u32) -> Scaling {
    return scalings[1u + min(quad, last_quad())];
}

#if INPUT_PAIRED == true
// f64 data for an adapter without f64: the host has standardised it and split each value.
struct Raw {
    hi: vec4<f32>,
    lo: vec4<f32>,
}

@group(0) @binding(2) var<storage> x_cells: array<vec2<f32>>;
@group(0) @binding(3) var<storage> x_quads: array<Raw>;
@group(0) @binding(4) var<storage> y_cells: array<vec2<f32>>;

fn fetch_quad(row: u32, quad: u32) -> Raw {
    let pairs = x_quads[quad_index(row, quad)];
    return Raw(vec4(pairs.hi.xz, pairs.lo.xz), vec4(pairs.hi.yw, pairs.lo.yw));
}

fn fetch_cells(row: u32, quad: u32) -> Raw {
    let at = cell_indices(row, quad);
    let front = vec4(x_cells[at.x], x_cells[at.y]);
    let back = vec4(x_cells[at.z], x_cells[at.w]);
    return Raw(vec4(front.xz, back.xz), vec4(front.yw, back.yw));
}

fn fetch_y(row: u32) -> Raw {
    let pair = y_cells[y_index(row)];
    return Raw(pair.xxxx, pair.yyyy);
}

fn standardised(raw: Raw, scaling: Scaling) -> Quad {
    return Quad(raw.hi, raw.lo);
}
#else
struct Raw {
    v: vec4<f#{INPUT}>,
}

// Both name the same memory.
@group(0) @binding(2) var<storage> x_cells: array<f#{INPUT}>;
@group(0) @binding(3) var<storage> x_quads: array<vec4<f#{INPUT}>>;
@group(0) @binding(4) var<storage> y_cells: array<f#{INPUT}>;

fn fetch_quad(row: u32, quad: u32) -> Raw {
    return Raw(x_quads[quad_index(row, quad)]);
}

fn fetch_cells(row: u32, quad: u32) -> Raw {
    let at = cell_indices(row, quad);
    return Raw(vec4(x_cells[at.x], x_cells[at.y], x_cells[at.z], x_cells[at.w]));
}

// y in every lane.
fn fetch_y(row: u32) -> Raw {
    return Raw(vec4(y_cells[y_index(row)]));
}

fn standardised(raw: Raw, scaling: Scaling) -> Quad {
    return from_sum(vec4<f#{REAL}>(raw.v * scaling.scale), vec4<f#{REAL}>(scaling.offset));
}
#endif
