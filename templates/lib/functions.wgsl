// exp, log and two special functions to the last digits of f64 or two f32. SPIR-V has them only in f32.
//
// Each takes one number in every lane, within the range of f32.

#import number::{Quad, add, from_parts, from_real, leading, mul, mul_add, negate, ones, reciprocal}

// The sum of three f32.
fn constant(first: f32, second: f32, third: f32) -> Quad {
#if REAL == 64
    return from_real(vec4(f64(first) + (f64(second) + f64(third))));
#else
    return from_parts(vec4(first), vec4(second));
#endif
}

fn exactly(a: f32) -> Quad {
    return from_real(vec4(f#{REAL}(a)));
}

fn rough(a: Quad) -> f32 {
    return f32(leading(a).x);
}

// For |x| ≤ 80: a power of two, times Taylor's series of what that leaves.
fn exponential(x: Quad) -> Quad {
    let power = round(rough(x) * 1.442695);
    let rest = mul_add(x, exactly(-power), constant(0.6931472, -1.9046542e-9, -8.783184e-17));
    var sum = constant(1.6059044e-10, -5.3525265e-18, -1.6836047e-25);
    sum = mul_add(constant(2.0876756e-9, 1.1082839e-16, 3.1879879e-24), sum, rest);
    sum = mul_add(constant(2.5052108e-8, 4.417623e-16, 1.1786076e-23), sum, rest);
    sum = mul_add(constant(2.755732e-7, -7.575112e-15, -1.8799053e-22), sum, rest);
    sum = mul_add(constant(2.7557319e-6, 3.7935712e-14, 1.5082265e-21), sum, rest);
    sum = mul_add(constant(2.4801588e-5, -3.406996e-13, 6.797776e-21), sum, rest);
    sum = mul_add(constant(1.984127e-4, -2.7255969e-12, 5.438221e-20), sum, rest);
    sum = mul_add(constant(0.0013888889, -3.3631094e-11, 1.4648776e-18), sum, rest);
    sum = mul_add(constant(0.008333334, -4.346172e-10, 1.8503718e-18), sum, rest);
    sum = mul_add(constant(0.041666668, -1.2417635e-9, 3.7007435e-17), sum, rest);
    sum = mul_add(constant(0.16666667, -4.967054e-9, 1.4802974e-16), sum, rest);
    sum = mul_add(constant(0.5, 0.0, 0.0), sum, rest);
    sum = mul_add(constant(1.0, 0.0, 0.0), sum, rest);
    sum = mul_add(constant(1.0, 0.0, 0.0), sum, rest);
    return mul(sum, exactly(bitcast<f32>(u32(127.0 + power) << 23u)));
}

// An f32 guess, corrected by the series of ln(1 + gap). Below 10⁻³⁴ it is the logarithm of about that.
fn logarithm(x: Quad) -> Quad {
    // `log` ends in a product, which a compiler would fuse into some of the sums below. Clearing a bit prevents that.
    let guess = exactly(bitcast<f32>(bitcast<u32>(log(max(rough(x), 1e-34))) & 0xfffffffeu));
    let gap = mul_add(negate(ones()), x, exponential(negate(guess)));
    return mul_add(guess, gap, mul_add(ones(), gap, mul_add(exactly(-0.5), gap, constant(0.33333334, -9.934108e-9, 2.9605948e-16))));
}

// Φ(−a)/φ(a) for a ≥ 0. The polynomial is (a + 5) times that, interpolated at the 23 Chebyshev nodes of t = (a − 5)/(a + 5).
fn mills_ratio(a: Quad) -> Quad {
    let inverse = reciprocal(add(a, exactly(5.0)));
    let t = mul(add(a, exactly(-5.0)), inverse);
    var sum = constant(-2.0469608e-9, -1.09782134e-16, -2.732264e-24);
    sum = mul_add(constant(1.2626644e-9, -2.3683102e-17, 3.892652e-25), sum, t);
    sum = mul_add(constant(2.3679686e-8, -8.0138904e-16, 6.568035e-25), sum, t);
    sum = mul_add(constant(-1.257237e-8, -1.4300718e-16, 2.1802254e-24), sum, t);
    sum = mul_add(constant(-1.7001345e-7, 1.2035529e-15, 2.727003e-23), sum, t);
    sum = mul_add(constant(8.978341e-8, 2.7795484e-15, 4.3523567e-23), sum, t);
    sum = mul_add(constant(1.0879425e-6, 4.3157565e-14, -1.2230218e-21), sum, t);
    sum = mul_add(constant(-8.2986895e-7, 1.2737922e-14, 2.272541e-22), sum, t);
    sum = mul_add(constant(-6.9417006e-6, -3.3429754e-14, 3.317084e-22), sum, t);
    sum = mul_add(constant(9.971148e-6, 4.5196868e-13, 7.493168e-22), sum, t);
    sum = mul_add(constant(4.1813313e-5, 1.5496237e-12, 3.9258893e-20), sum, t);
    sum = mul_add(constant(-1.2473426e-4, -3.7987703e-12, -1.0322353e-19), sum, t);
    sum = mul_add(constant(-1.4883274e-4, -1.6886756e-12, -2.8487466e-21), sum, t);
    sum = mul_add(constant(0.0013658588, -1.2299277e-11, -2.9500153e-19), sum, t);
    sum = mul_add(constant(-0.001999962, -1.1049839e-10, 2.7289549e-18), sum, t);
    sum = mul_add(constant(-0.0075032827, -2.4215586e-11, 3.628837e-19), sum, t);
    sum = mul_add(constant(0.052125502, 3.833219e-11, -7.112274e-19), sum, t);
    sum = mul_add(constant(-0.17325473, -5.774258e-9, -4.1696686e-17), sum, t);
    sum = mul_add(constant(0.4136447, 1.4490095e-8, 8.5147405e-17), sum, t);
    sum = mul_add(constant(-0.7859111, 7.67506e-9, 1.1977589e-16), sum, t);
    sum = mul_add(constant(1.2415471, -4.6122665e-8, -5.5495576e-16), sum, t);
    sum = mul_add(constant(-1.6678666, -7.550107e-9, 1.863336e-16), sum, t);
    sum = mul_add(constant(1.928081, 1.1539144e-8, 1.1425078e-16), sum, t);
    return mul(sum, inverse);
}

fn log_root_tau() -> Quad {
    return constant(0.9189385, 1.5634177e-8, 5.163286e-16);
}

// ln x! − x ln x + x for x ≥ 0, by Stirling's series, which a small x reaches in 16 steps.
fn factorial_rest(x: Quad) -> Quad {
    var far = x;
    var product = ones();
    for (var step = select(16u, 0u, rough(x) < 16.0); step < 16u; step++) {
        far = add(far, ones());
        product = mul(product, far);
    }
    let inverse = reciprocal(far);
    let square = mul(inverse, inverse);
    var sum = constant(8.417508e-4, 2.0186495e-11, 3.6213083e-19);
    sum = mul_add(constant(-5.952381e-4, 2.2728706e-11, -3.7998705e-19), sum, square);
    sum = mul_add(constant(7.936508e-4, -1.09023875e-11, 2.1752883e-19), sum, square);
    sum = mul_add(constant(-0.0027777778, 6.726219e-11, -2.9297552e-18), sum, square);
    sum = mul_add(constant(0.083333336, -2.483527e-9, 7.401487e-17), sum, square);
    let of_far = logarithm(far);
    var rest = mul_add(mul_add(log_root_tau(), of_far, exactly(0.5)), sum, inverse);
    if rough(x) < 16.0 {
        let gained = mul_add(mul_add(exactly(-16.0), far, of_far), negate(x), logarithm(x));
        rest = add(rest, add(gained, negate(logarithm(product))));
    }
    return rest;
}
