//! Robust covariances: V = B·M·B, where M is the gram of the rows' scores s = w·e·z.
//!
//! HC0 to HC3 are the gram of the scores themselves. Clusters and Newey-West first add the scores up.

mod clusters;
mod meat;
mod pass;
mod saved;
mod totals;
mod windows;

pub use pass::Pass;
pub use totals::Totals;

use crate::Result;
use crate::backend::Backend;
use crate::moments::Symmetric;
use crate::options::Covariance;
use crate::solve::input::Input;
use crate::solve::solution::Solution;
use crate::solve::system::System;
use meat::Meat;
use windows::Windows;

/// A robust covariance of the standardised, shifted coefficients.
#[derive(Debug)]
pub struct Sandwich {
    pub matrix: Symmetric,
    /// Correct digits of aᵀVa for the worst a, as in a prediction or a test.
    pub matrix_digits: f64,
    /// By slot, for the unshifted model.
    pub variances: Vec<f64>,
    /// By slot: whether that variance cannot be told from zero, though the fit has residuals.
    pub zero: Vec<bool>,
    /// A variance aᵀVa cannot be told from zero under this times aᵀBa.
    pub noise: f64,
    /// The number of clusters in each dimension.
    pub clusters: Vec<u64>,
    /// Correct digits of the worst standard error.
    pub digits: f64,
    /// Rows that HC2 or HC3 left out because their leverage cannot be told from 1.
    pub full_leverage: u64,
}

impl Sandwich {
    /// For a fit that leaves no residuals.
    fn zero(slots: usize, clusters: Vec<u64>) -> Self {
        let (matrix, variances) = (Symmetric::zeros(slots, false), vec![0.0; slots]);
        let zero = vec![false; slots];
        Self { matrix, matrix_digits: 15.0, variances, zero, noise: 0.0, clusters, digits: 15.0, full_leverage: 0 }
    }

    /// A term's variance, unless it gives no standard error. Only V₁ + V₂ − V₁₂ can be negative by more than rounding.
    pub fn variance(&self, slot: usize) -> Option<f64> {
        let is_negative = self.variances[slot] < 0.0 && self.clusters.len() == 2;
        (!self.zero[slot] && !is_negative).then(|| self.variances[slot].abs())
    }
}

/// Newey and West's rule of thumb, as in statsmodels.
pub fn default_lags(rows: u64) -> u64 {
    ((4.0 * (rows as f64 / 100.0).powf(2.0 / 9.0)) as u64).min(rows - 1)
}

/// None where the classical covariance was asked for.
pub async fn estimate(
    backend: &mut Backend<'_>,
    input: &mut Input<'_>,
    system: &System,
    solution: &Solution,
    kind: Covariance,
) -> Result<Option<Sandwich>> {
    if kind == Covariance::Classical {
        return Ok(None);
    }
    let (moments, (counts, sizes)) = (&system.moments, input.clusters()?);
    let (rows, slots, clusters) = (moments.row_counts.rows, moments.slots(), clusters::by_dimension(&counts)?);
    let mut totals = Totals { counts, ..Totals::new(moments, solution) };
    totals.expect(sizes.unwrap_or_default());
    if let Covariance::Hac { lags } = kind {
        totals.windows =
            Some(Windows::new(lags.unwrap_or(default_lags(rows)), rows, slots, moments.row_counts.sparse)?);
    }
    if !totals.has_residuals() {
        return Ok(Some(Sandwich::zero(slots, clusters)));
    }
    let pass = Pass::new(backend, system, solution, kind).await?;
    while let Some(chunk) = input.next().await? {
        totals.add(backend, &pass, &chunk).await?;
    }
    totals.sandwich(backend, &pass).await.map(Some)
}
