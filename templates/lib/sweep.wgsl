// One step of the symmetric sweep operator (Gauss-Jordan in place) on one block.
//
// With c the pivot's row and d = c[p]: a[i][j] -= c[i]·c[j]/d, a[p][j] = c[j]/d and
// a[p][p] = -1/d. After a set of pivots the matrix holds minus their inverse, the
// coefficients of every other column on them, and what they leave unexplained.

#import number::{Quad, choose, lane, leading, mul, negate, ones, zeros}
#import blocks::{Block, LANES, rank_one}

// The pivot is lane `pivot.y` of block `pivot.x`. Where the lane is a constant, most of the selects fold away.
fn eliminate(m: Block, at: vec2<u32>, pivot: vec2<u32>, down: Quad, across: Quad, inverse: Quad) -> Block {
    var cleared = m;
    var left = negate(down);
    var right = across;
    // With the pivot's row and column cleared and c[p] = -1, all three rules are one update.
    if any(at == pivot.xx) {
        let in_row = vec4(at.x == pivot.x) & (LANES == pivot.yyyy);
        let in_column = vec4(at.y == pivot.x) & (LANES == pivot.yyyy);
        cleared = Block(
            choose(m.x, zeros(), in_column | in_row.xxxx),
            choose(m.y, zeros(), in_column | in_row.yyyy),
            choose(m.z, zeros(), in_column | in_row.zzzz),
            choose(m.w, zeros(), in_column | in_row.wwww),
        );
        left = choose(left, ones(), in_row);
        right = choose(right, negate(ones()), in_column);
    }
    return rank_one(cleared, left, mul(right, inverse));
}

// The largest pivot that is only noise. `of_input` is the squared rounding of one
// input value at the column's shift, or negative to leave the column out.
fn pivot_floor(diagonal: Quad, slot: u32, relative: f32, count: f32, of_input: f32) -> f32 {
    let size = f32(leading(lane(diagonal, slot % 4u)).x);
    return select(relative * size + count * of_input, 1e38, of_input < 0.0);
}

// Never for NaN, which is told by its bits: a compiler may assume that there is none to compare.
fn is_pivot(remaining: Quad, least: f32) -> bool {
    let size = f32(leading(remaining).x);
    return bitcast<u32>(size) < 0x7f800000u && size > least;
}

// Slots 1 to 3 are never pivots.
fn is_candidate(slot: u32, end: u32) -> bool {
    return slot < end && (slot == 0u || slot >= 4u);
}
