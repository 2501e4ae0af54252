//! The distributions behind p-values and intervals.

use std::cell::RefCell;

use foldhash::HashMap;
use statrs::distribution::{ContinuousCDF, Gamma};
use statrs::function::beta::checked_beta_reg;
use statrs::function::erf::erfc;

use crate::{Error, Result};

/// From here on the incomplete beta function loses digits in its gamma functions,
/// and the expansions below are better.
const MANY: f64 = 1e5;

/// P(|T| > |t|) for Student's t with `df` degrees of freedom.
pub fn t_two_sided(t: f64, df: f64) -> f64 {
    if df < MANY {
        return f_upper(t * t, 1.0, df);
    }
    // Hill's transformation to a normal deviate (CACM algorithm 395), to its first correction.
    let a = df - 0.5;
    let z = (a * (t * t / df).ln_1p()).sqrt();
    erfc((z + (z.powi(3) + 3.0 * z) / (48.0 * a * a)) / std::f64::consts::SQRT_2)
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

/// P(F > f) for Fisher's F with those degrees of freedom.
pub fn f_upper(f: f64, df_model: f64, df_resid: f64) -> f64 {
    let ratio = f * df_model / df_resid;
    if df_resid < MANY.max(1e3 * df_model) {
        // Whichever of the two arguments is small is the one known to full precision.
        let near_one = checked_beta_reg(df_model / 2.0, df_resid / 2.0, ratio / (1.0 + ratio)).map(|lower| 1.0 - lower);
        let tail = checked_beta_reg(df_resid / 2.0, df_model / 2.0, 1.0 / (1.0 + ratio));
        return if f < 1.0 { near_one } else { tail }.unwrap_or(f64::NAN);
    }
    // Bartlett's transformation to χ².
    let half_chi_squared = (df_resid / 2.0 + df_model / 4.0 - 0.5) * ratio.ln_1p();
    Gamma::new(df_model / 2.0, 1.0).map_or(f64::NAN, |gamma| gamma.sf(half_chi_squared))
}
