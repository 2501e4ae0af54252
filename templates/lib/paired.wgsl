// The `number` module for f32x2 and f64x2: four numbers at a time, each the
// unevaluated sum of two floats. With u the float's unit roundoff, a sum is
// within 3u²(|a| + |b|) and a product within 8u²|ab|.

#if REAL == 64
// Keeps 26 of 53 bits.
const HALF_CUT = 0x4000000lu;
const KEEP = 0xfffffffff8000000lu;
#else
// Keeps 12 of 24 bits.
const HALF_CUT = 0x800u;
const KEEP = 0xfffff000u;
#endif

struct Quad {
    hi: vec4<f#{REAL}>,
    lo: vec4<f#{REAL}>,
}

// Always zero, which the shader compiler cannot know.
@group(0) @binding(15) var<uniform> opaque: vec4<u32>;

// Shader compilers treat floats as reals, and so simplify every rounding error
// to zero. They cannot see through this.
fn hide(a: vec4<f#{REAL}>) -> vec4<f#{REAL}> {
    return bitcast<vec4<f#{REAL}>>(bitcast<vec4<u#{REAL}>>(a) ^ vec4(u#{REAL}(opaque.x)));
}

// The upper half of the significand, rounded, so that the rest fits a half too.
fn upper_half(a: vec4<f#{REAL}>) -> vec4<f#{REAL}> {
    return bitcast<vec4<f#{REAL}>>((bitcast<vec4<u#{REAL}>>(a) + vec4(HALF_CUT)) & vec4(KEEP));
}

// Exact when |big| ≥ |small|.
fn renormalise(big: vec4<f#{REAL}>, small: vec4<f#{REAL}>) -> Quad {
    let rest = hide(small);
    let hi = hide(big + rest);
    return Quad(hi, hide(rest - hide(hi - big)));
}

const PARTS = 2u;

fn from_parts(hi: vec4<f#{REAL}>, lo: vec4<f#{REAL}>) -> Quad {
    return Quad(hi, lo);
}

fn from_real(a: vec4<f#{REAL}>) -> Quad {
    return Quad(a, vec4<f#{REAL}>());
}

// a + b exactly (Knuth's two-sum).
fn from_sum(a: vec4<f#{REAL}>, b: vec4<f#{REAL}>) -> Quad {
    let hi = hide(a + b);
    let of_b = hide(hi - a);
    return Quad(hi, hide(hide(a - hide(hi - of_b)) + hide(b - of_b)));
}

// The product before renormalising. Dekker's halves multiply exactly, so
// nothing depends on whether the driver fuses `fma`.
fn product(a: Quad, b: Quad) -> Quad {
    let hi = hide(a.hi * b.hi);
    let a_upper = upper_half(a.hi);
    let b_upper = upper_half(b.hi);
    let a_lower = hide(a.hi - a_upper);
    let b_lower = hide(b.hi - b_upper);
    let first = hide(a_upper * b_upper - hi);
    let second = hide(first + a_upper * b_lower);
    let third = hide(second + a_lower * b_upper);
    return Quad(hi, third + a_lower * b_lower + (a.hi * b.lo + a.lo * b.hi));
}

fn leading(a: Quad) -> vec4<f#{REAL}> {
    return a.hi;
}

fn trailing(a: Quad) -> vec4<f#{REAL}> {
    return a.lo;
}

fn zeros() -> Quad {
    return Quad(vec4<f#{REAL}>(), vec4<f#{REAL}>());
}

fn ones() -> Quad {
    return Quad(vec4<f#{REAL}>(1.0), vec4<f#{REAL}>());
}

fn negate(a: Quad) -> Quad {
    return Quad(-a.hi, -a.lo);
}

fn add(a: Quad, b: Quad) -> Quad {
    let sum = from_sum(a.hi, b.hi);
    return renormalise(sum.hi, sum.lo + (a.lo + b.lo));
}

fn mul(a: Quad, b: Quad) -> Quad {
    let raw = product(a, b);
    return renormalise(raw.hi, raw.lo);
}

fn mul_add(sum: Quad, a: Quad, b: Quad) -> Quad {
    return add(sum, product(a, b));
}

fn choose(otherwise: Quad, when: Quad, mask: vec4<bool>) -> Quad {
    return Quad(select(otherwise.hi, when.hi, mask), select(otherwise.lo, when.lo, mask));
}

fn lane(a: Quad, i: u32) -> Quad {
    let pairs = select(vec4(a.hi.xy, a.lo.xy), vec4(a.hi.zw, a.lo.zw), i >= 2u);
    let one = select(pairs.xz, pairs.yw, (i & 1u) == 1u);
    return Quad(one.xxxx, one.yyyy);
}

// 1 / a in every lane, from the first lane: two Newton steps, because the
// division that starts them may be a few units off.
fn reciprocal(a: Quad) -> Quad {
    let minus = negate(lane(a, 0u));
    let guess = from_real(hide(vec4(f#{REAL}(1.0) / a.hi.x)));
    let better = mul_add(guess, guess, mul_add(ones(), minus, guess));
    return mul_add(better, better, mul_add(ones(), minus, better));
}
