// The `number` module for f32 and f64: four numbers at a time, one float each.
// paired.wgsl exports the same names, so one template serves every number type.
// naga_oil allows no alias in a module, so the float's width comes from the REAL define.

struct Quad {
    v: vec4<f#{REAL}>,
}

// Floats in one number.
const PARTS = 1u;

fn from_parts(hi: vec4<f#{REAL}>, lo: vec4<f#{REAL}>) -> Quad {
    return Quad(hi);
}

fn from_real(a: vec4<f#{REAL}>) -> Quad {
    return Quad(a);
}

// a + b, rounded once.
fn from_sum(a: vec4<f#{REAL}>, b: vec4<f#{REAL}>) -> Quad {
    return Quad(a + b);
}

// The nearest plain floats, for comparisons.
fn leading(a: Quad) -> vec4<f#{REAL}> {
    return a.v;
}

// What those leave of each number.
fn trailing(a: Quad) -> vec4<f#{REAL}> {
    return vec4<f#{REAL}>();
}

fn zeros() -> Quad {
    return Quad(vec4<f#{REAL}>());
}

fn ones() -> Quad {
    return Quad(vec4<f#{REAL}>(1.0));
}

fn negate(a: Quad) -> Quad {
    return Quad(-a.v);
}

fn add(a: Quad, b: Quad) -> Quad {
    return Quad(a.v + b.v);
}

fn mul(a: Quad, b: Quad) -> Quad {
    return Quad(a.v * b.v);
}

fn mul_add(sum: Quad, a: Quad, b: Quad) -> Quad {
    return Quad(fma(a.v, b.v, sum.v));
}

// 1 / a in every lane, from the first lane, which must be within f32's range.
// Newton steps from an f32 guess: f64 division is slow, and Vulkan does not promise its accuracy.
fn reciprocal(a: Quad) -> Quad {
    let guess = f#{REAL}(1.0 / f32(a.v.x));
    let better = fma(guess, fma(-a.v.x, guess, f#{REAL}(1.0)), guess);
    return Quad(vec4(fma(better, fma(-a.v.x, better, f#{REAL}(1.0)), better)));
}

fn choose(otherwise: Quad, when: Quad, mask: vec4<bool>) -> Quad {
    return Quad(select(otherwise.v, when.v, mask));
}

// Lane `i` in every lane. Selects, because a run-time index can push a vector out of registers.
fn lane(a: Quad, i: u32) -> Quad {
    let pair = select(a.v.xy, a.v.zw, i >= 2u);
    return Quad(vec4(select(pair.x, pair.y, (i & 1u) == 1u)));
}
