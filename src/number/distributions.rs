//! The distributions behind p-values and intervals.

use std::cell::RefCell;
use std::f64::consts::FRAC_2_SQRT_PI;

use foldhash::HashMap;
use libm::erfc;
use statrs::function::beta::checked_beta_reg;
use statrs::function::gamma::checked_gamma_ur;

use crate::{Error, Result};

/// From here on the incomplete beta function loses digits in its gamma functions,
/// and an expansion is better.
const MANY: f64 = 1e5;

/// The degrees of freedom that make t normal, and F a χ² over its own.
pub const NORMAL: u64 = u64::MAX;

/// P(|T| > |t|) for Student's t with `df` degrees of freedom.
pub fn t_two_sided(t: f64, df: f64) -> f64 {
    if df < MANY {
        // Whichever of the two arguments is small is the one known to full precision.
        let ratio = t * t / df;
        let tail = match t.abs() < 1.0 {
            true => checked_beta_reg(0.5, df / 2.0, ratio / (1.0 + ratio)).map(|lower| 1.0 - lower),
            false => checked_beta_reg(df / 2.0, 0.5, 1.0 / (1.0 + ratio)),
        };
        return tail.unwrap_or(f64::NAN);
    }
    // Hill's transformation to a normal deviate (CACM algorithm 395), to its first correction.
    let a = df - 0.5;
    let z = (a * (t * t / df).ln_1p()).sqrt();
    erfc((z + (z.powi(3) + 3.0 * z) / (48.0 * a * a)) / std::f64::consts::SQRT_2)
}

/// P(χ² > x), for x ≥ 0 and at least one degree of freedom.
pub fn chi_squared_upper(x: f64, df: u64) -> f64 {
    checked_gamma_ur(df as f64 / 2.0, x / 2.0).unwrap_or(1.0)
}

pub fn finite(value: f64) -> Option<f64> {
    value.is_finite().then_some(value)
}

/// The interval of `t` standard errors about an estimate.
pub fn interval(estimate: f64, std_error: Option<f64>, t: Option<f64>) -> Option<(f64, f64)> {
    let half = std_error? * t?;
    finite(estimate - half).zip(finite(estimate + half))
}

/// The t that leaves `1 − level` in the two tails, if there are any degrees of freedom.
pub fn t_critical(level: f64, df: u64) -> Result<Option<f64>> {
    if !(level > 0.0 && level < 1.0) {
        return Err(Error::Level { level });
    }
    // The search takes longer than a small fit, and groups tend to be of a few sizes.
    thread_local!(static KNOWN: RefCell<HashMap<(u64, u64), Option<f64>>> = RefCell::default());
    Ok(KNOWN.with_borrow_mut(|known| {
        if known.len() >= 1024 {
            known.clear();
        }
        *known.entry((level.to_bits(), df)).or_insert_with(|| search(level, df))
    }))
}

fn search(level: f64, df: u64) -> Option<f64> {
    // The bits of positive floats are ordered as the floats are.
    let (mut low, mut high) = (0, 1e150f64.to_bits());
    while high - low > 1 {
        let middle = low + (high - low) / 2;
        if t_two_sided(f64::from_bits(middle), df as f64) > 1.0 - level { low = middle } else { high = middle }
    }
    (df > 0).then(|| f64::from_bits(high))
}

/// P(F > f) for Fisher's F with those degrees of freedom, of which the first is a whole number.
///
/// That is the incomplete beta function Iₓ(a, b) at a = `df_resid`/2 and b = `df_model`/2. Each step from b to b + 1 adds
/// a positive term (DLMF 8.17.21), so a sum from b = 0 or ½ keeps its digits however large a and b are.
pub fn f_upper(f: f64, df_model: f64, df_resid: f64) -> f64 {
    if df_resid == 0.0 {
        return f64::NAN;
    }
    let (a, ratio) = (df_resid / 2.0, f * df_model / df_resid);
    let y = 1.0 / (1.0 + 1.0 / ratio);
    let (mut b, start, mut term) = match df_model % 2.0 {
        0.0 => (0.0, 0.0, 1.0),
        _ => (0.5, t_two_sided((f * df_model).sqrt(), df_resid), FRAC_2_SQRT_PI * y.sqrt() * half_step(a)),
    };
    // The terms leave out their common factor xᵃ, which can underflow where their sum does not.
    let (mut sum, mut log_factor) = (0.0, -a * ratio.ln_1p());
    while b < df_model / 2.0 {
        sum += term;
        term *= y * (a + b) / (b + 1.0);
        b += 1.0;
        if sum > 1e100 {
            (sum, term, log_factor) = (1.0, term / sum, log_factor + sum.ln());
        }
    }
    let tail = start + (log_factor + sum.ln()).exp();
    if tail > 1.0 { 1.0 } else { tail }
}

/// Γ(a + ½)/Γ(a), by Stirling's series once a is large enough for it.
fn half_step(a: f64) -> f64 {
    if a < 30.0 {
        return half_step(a + 1.0) * a / (a + 0.5);
    }
    let square = a * a;
    a.sqrt() * ((-0.125 + (1.0 / 192.0 + (17.0 / 14336.0 / square - 1.0 / 640.0) / square) / square) / a).exp()
}
