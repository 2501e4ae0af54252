//! The functions of a formula, with R's conventions.

type Function = (&'static str, fn(f64) -> f64);

/// Those of one argument.
pub const FUNCTIONS: [Function; 23] = [
    ("log", f64::ln),
    ("log2", f64::log2),
    ("log10", f64::log10),
    ("log1p", f64::ln_1p),
    ("exp", f64::exp),
    ("expm1", f64::exp_m1),
    ("sqrt", f64::sqrt),
    ("abs", f64::abs),
    ("sign", |x| if x == 0.0 { 0.0 } else { x.signum() }),
    ("floor", f64::floor),
    ("ceiling", f64::ceil),
    ("trunc", f64::trunc),
    ("round", f64::round_ties_even),
    ("sin", f64::sin),
    ("cos", f64::cos),
    ("tan", f64::tan),
    ("asin", f64::asin),
    ("acos", f64::acos),
    ("atan", f64::atan),
    ("tanh", f64::tanh),
    ("asinh", f64::asinh),
    ("as.numeric", |x| x),
    ("as.integer", f64::trunc),
];

/// With the sign of the divisor.
pub fn modulo(a: f64, b: f64) -> f64 {
    let rest = a % b;
    if rest != 0.0 && (rest < 0.0) != (b < 0.0) { rest + b } else { rest }
}

pub fn log(x: f64, base: f64) -> f64 {
    match base {
        2.0 => x.log2(),
        10.0 => x.log10(),
        _ => x.ln() / base.ln(),
    }
}

/// To the nearer of the two neighbours with so many decimals, or the even one.
pub fn round(x: f64, decimals: f64) -> f64 {
    let (scale, is_fine) = (10f64.powi(decimals.abs().min(300.0) as i32), decimals >= 0.0);
    let (scaled, back) =
        (if is_fine { x * scale } else { x / scale }, |v: f64| if is_fine { v / scale } else { v * scale });
    let (low, high) = (back(scaled.floor()), back(scaled.ceil()));
    match () {
        _ if scaled.abs() >= 2f64.powi(52) => x,
        _ if x - low < high - x || (x - low == high - x && scaled.floor() % 2.0 == 0.0) => low,
        _ => high,
    }
}
