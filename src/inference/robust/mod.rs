//! Robust covariances: V = B·M·B, where M is the gram of the rows' scores s = w·e·z.
//!
//! HC0 to HC3 are the gram of the scores themselves. Clusters and Newey-West first add the scores up.

mod clusters;
mod equation;
mod meat;
mod pass;
mod saved;
mod totals;
mod windows;

pub use equation::{Equation, Widening};
pub use pass::Pass;
pub use totals::Totals;

use crate::Result;
use crate::backend::Backend;
use crate::moments::{Gaps, ScoreGram, Symmetric};
use crate::options::Covariance;
use crate::solve::input::Input;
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
    /// By slot: the least that those can be in size, given their errors.
    pub least_variances: Vec<f64>,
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
        let (least_variances, zero) = (variances.clone(), vec![false; slots]);
        Self {
            matrix,
            matrix_digits: 15.0,
            variances,
            least_variances,
            zero,
            noise: 0.0,
            clusters,
            digits: 15.0,
            full_leverage: 0,
        }
    }

    /// HC0 to HC3 from the gram of all the scores. None if a row must be left out of it, or it has overflowed.
    pub async fn of_scores(
        backend: &mut Backend<'_>,
        equation: &Equation,
        kind: Covariance,
        (gram, gaps): (ScoreGram, Gaps),
    ) -> Option<Self> {
        let moments = &equation.system.moments;
        let Some(empty) = Meat::new(moments, &equation.solution) else {
            return Some(Self::zero(moments.slots(), Vec::new()));
        };
        let (pass, mut meat) = (Pass::new(backend, equation, kind).await.ok()?, Meat { unit: 1.0, gaps, ..empty });
        meat.add(&gram, pass.times()).ok()?;
        (gaps.least > pass.least_gap()).then(|| pass.close(&meat, Vec::new()))
    }

    /// Whether wider arithmetic is wanted for it, or for the coefficients beside it.
    pub fn falls_short(&self, Equation { system, solution, .. }: &Equation, aim: f64) -> bool {
        let digits = self.digits.min(solution.digits_beside(system, |slot| Some(self.least_variances[slot])));
        (digits < aim || self.zero.contains(&true)) && !solution.within_input_rounding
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

/// One for each equation, from one pass. None where the classical covariance was asked for.
pub async fn estimate(
    backend: &mut Backend<'_>,
    input: &mut Input<'_>,
    equations: &[Equation],
    kind: Covariance,
) -> Result<Vec<Sandwich>> {
    if kind == Covariance::Classical {
        return Ok(Vec::new());
    }
    let ((counts, sizes), mut each) = (input.clusters()?, Vec::new());
    let clusters = clusters::by_dimension(&counts)?;
    for equation in equations {
        let moments = equation.of_rows();
        let (rows, mut totals) = (moments.row_counts.rows, Totals { counts: counts.clone(), ..Totals::new(equation) });
        totals.expect(sizes.clone().unwrap_or_default());
        if let Covariance::Hac { lags } = kind {
            let lags = lags.unwrap_or(default_lags(rows));
            totals.windows = Some(Windows::new(lags, rows, moments.slots(), moments.row_counts.sparse)?);
        }
        let pass = if totals.has_residuals() { Some(Pass::new(backend, equation, kind).await?) } else { None };
        each.push(pass.map(|pass| (pass, totals)));
    }
    while each.iter().any(Option::is_some)
        && let Some(chunk) = input.next().await?
    {
        for (pass, totals) in each.iter_mut().flatten() {
            totals.add(backend, pass, &chunk).await?;
        }
    }
    let mut sandwiches = Vec::new();
    for (found, equation) in each.iter().zip(equations) {
        sandwiches.push(match found {
            Some((pass, totals)) => totals.sandwich(backend, pass).await?,
            None => Sandwich::zero(equation.system.moments.slots(), clusters.clone()),
        });
    }
    Ok(sandwiches)
}
