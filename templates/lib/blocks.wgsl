// 4 × 4 blocks in registers, and the packed layout of a symmetric matrix of them.
//
// The moments are indexed by slot: 0 is the column of ones, 1 is y, 2 and 3 are
// unused, and 4 + j is column j of X. So y and the intercept never push X into a
// larger bucket. Only blocks on or above the diagonal are stored, numbered down
// each block column. Row r of block b is quad r · count + b, so that neighbouring
// invocations touch neighbouring memory. Unused slots and those past k hold
// anything, NaN included: no kernel lets one slot's values reach another's.

#import number::{Quad, add, choose, lane, mul_add, zeros}

const LANES = vec4(0u, 1u, 2u, 3u);

struct Block {
    x: Quad,
    y: Quad,
    z: Quad,
    w: Quad,
}

// sum + down · acrossᵀ
fn rank_one(sum: Block, down: Quad, across: Quad) -> Block {
    return Block(
        mul_add(sum.x, lane(down, 0u), across),
        mul_add(sum.y, lane(down, 1u), across),
        mul_add(sum.z, lane(down, 2u), across),
        mul_add(sum.w, lane(down, 3u), across),
    );
}

fn row_of(m: Block, i: u32) -> Quad {
    let odd = vec4((i & 1u) == 1u);
    return choose(choose(m.x, m.y, odd), choose(m.z, m.w, odd), vec4(i >= 2u));
}

fn column_of(m: Block, i: u32) -> Quad {
    let front = choose(lane(m.x, i), lane(m.y, i), LANES == vec4(1u));
    let back = choose(lane(m.z, i), lane(m.w, i), LANES == vec4(3u));
    return choose(front, back, LANES >= vec4(2u));
}

fn transposed(m: Block) -> Block {
    return Block(column_of(m, 0u), column_of(m, 1u), column_of(m, 2u), column_of(m, 3u));
}

// A diagonal block from its upper triangle alone, which lets the compiler drop
// the work that made the lower.
fn mirrored(m: Block) -> Block {
    return Block(
        m.x,
        choose(m.y, column_of(m, 1u), LANES < vec4(1u)),
        choose(m.z, column_of(m, 2u), LANES < vec4(2u)),
        choose(m.w, column_of(m, 3u), LANES < vec4(3u)),
    );
}

fn sum_of_rows(m: Block) -> Quad {
    return add(add(m.x, m.y), add(m.z, m.w));
}

// `a` where `keep`, else zero, even if `a` is NaN.
fn only(a: Quad, keep: bool) -> Quad {
    return choose(zeros(), a, vec4(keep));
}

// The number of block (row, column), row ≤ column.
fn triangle_index(at: vec2<u32>) -> u32 {
    return at.y * (at.y + 1u) / 2u + at.x;
}

// The inverse of `triangle_index`. The square root is within one of the answer.
fn triangle_position(index: u32) -> vec2<u32> {
    var across = u32(sqrt(2.0 * f32(index))) + 1u;
    across -= u32(triangle_index(vec2(0u, across)) > index);
    across -= u32(triangle_index(vec2(0u, across)) > index);
    return vec2(index - triangle_index(vec2(0u, across)), across);
}
