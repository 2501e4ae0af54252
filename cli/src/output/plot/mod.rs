//! The diagnostic plots, from sums whose size does not depend on the number of rows.

mod cloud;
mod draw;
mod quantiles;

use cloud::Cloud;
use quantiles::Quantiles;

/// A standardised residual is at most √n, so a larger one than this is rounding error over a σ of next to nothing.
const MOST_STANDARDISED: f64 = 1e100;

#[derive(Default)]
pub struct Plot {
    rows: u64,
    /// Rows whose fitted value or weighted residual is beyond f64.
    overflowed: u64,
    /// Residuals against fitted values, and standardised residuals against leverage.
    by_fitted: Cloud,
    by_leverage: Cloud,
    standardised: Quantiles,
}

impl Plot {
    /// The residual is scaled by the root of its weight. A row with a leverage of 1 has no standardised one.
    pub fn add(&mut self, fitted: f64, residual: f64, leverage: f64, sigma: Option<f64>) {
        self.rows += 1;
        if !(fitted.is_finite() && residual.is_finite()) {
            self.overflowed += 1;
            return;
        }
        self.by_fitted.add([fitted, residual]);
        let standardised = sigma
            .filter(|_| leverage.is_finite() && leverage < 1.0 - 1e-9)
            .map(|sigma| residual / sigma / (1.0 - leverage).sqrt());
        if let Some(standardised) = standardised.filter(|value| value.abs() < MOST_STANDARDISED) {
            self.by_leverage.add([leverage, standardised]);
            self.standardised.add(standardised);
        }
    }

    pub fn svg(&self, title: &str) -> String {
        draw::svg(self, title)
    }
}
