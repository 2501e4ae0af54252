// Quads that hold one number in all of their lanes, and what gives one.

#import number::{Quad, add, choose, from_real, lane, leading, mul, mul_add, zeros}
#import blocks::{Block, only}

fn rough(a: Quad) -> f32 {
    return f32(leading(a).x);
}

fn exactly(a: f32) -> Quad {
    return from_real(vec4(f#{REAL}(a)));
}

// 1 / √a, by Newton steps from an f32 guess, as in `reciprocal`.
fn inverse_root(a: Quad) -> Quad {
    var inverse = exactly(inverseSqrt(max(rough(a), 1e-37)));
    for (var step = 0u; step < 2u; step++) {
        inverse = mul(inverse, mul_add(exactly(1.5), mul(a, inverse), mul(inverse, exactly(-0.5))));
    }
    return inverse;
}

// The sum of the lanes in `keep`, whatever the others hold.
fn sum_of_lanes(a: Quad, keep: vec4<bool>) -> Quad {
    let some = choose(zeros(), a, keep);
    return add(add(lane(some, 0u), lane(some, 1u)), add(lane(some, 2u), lane(some, 3u)));
}

// downᵀ·m over the rows in `keep`, lane by lane.
fn through(down: Quad, m: Block, keep: vec4<bool>) -> Quad {
    let front = mul_add(mul(lane(down, 0u), only(m.x, keep.x)), lane(down, 1u), only(m.y, keep.y));
    return mul_add(mul_add(front, lane(down, 2u), only(m.z, keep.z)), lane(down, 3u), only(m.w, keep.w));
}
