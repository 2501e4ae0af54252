// The scores f·z of a chunk's rows, taken in some order, and the rows of their sums.
//
// A row of sums has X's quads and then one for the ones. It is stored as gram reads its input:
// in f64, or as pairs of f32 side by side.

#import number::{Quad, choose, from_parts, leading, ones, trailing}
#import rows::{Raw, Scaling, last_quad, standardised}
#import weights::weighed

@group(0) @binding(6) var<storage> order: array<u32>;
@group(0) @binding(7) var<storage, read_write> sums: array<vec4<f#{REAL}>>;

fn row_at(position: u32, ordered: u32) -> u32 {
    if ordered != 0u {
        return order[position];
    }
    return position;
}

fn score(raw: Raw, scaling: Scaling, quad: u32, by: Quad) -> Quad {
    return weighed(choose(standardised(raw, scaling), ones(), vec4(quad > last_quad())), by);
}

#if REAL == 64
fn put_sum(at: u32, value: Quad) {
    sums[at] = leading(value);
}

fn sum_at(at: u32) -> Quad {
    return from_parts(sums[at], vec4<f64>());
}
#else
fn put_sum(at: u32, value: Quad) {
    let hi = leading(value);
    let lo = trailing(value);
    sums[2u * at] = vec4(hi.x, lo.x, hi.y, lo.y);
    sums[2u * at + 1u] = vec4(hi.z, lo.z, hi.w, lo.w);
}

fn sum_at(at: u32) -> Quad {
    let front = sums[2u * at];
    let back = sums[2u * at + 1u];
    return from_parts(vec4(front.xz, back.xz), vec4(front.yw, back.yw));
}
#endif
