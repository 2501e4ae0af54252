//! Robust covariances: V = B·M·B, where M is the gram of the rows' scores s = w·e·z.
//!
//! HC0 to HC3 are the gram of the rows themselves, weighted by (w·e)². Clusters and
//! Newey-West first add the scores up, in O(nk) on the host, and take the gram of the sums.

mod clusters;
mod meat;
mod scores;
mod windows;

pub use clusters::Clusters;

use super::Covariance;
use super::backend::Backend;
use super::input::Input;
use super::solution::Solution;
use super::system::{Entries, System, between, digits};
use crate::kernel::Number;
use crate::matrix::Design;
use crate::moments::{Line, ONES, Symmetric, Weights, Wide, rounded, unit_roundoff, unit_scale};
use crate::{Error, Result, cpu};
use meat::Meat;
use scores::Scores;
use windows::Windows;

/// The most values of X whose residuals or scores are on the host at once.
const PIECE: usize = 1 << 22;

/// A robust covariance of the framed, shifted coefficients.
#[derive(Debug)]
pub struct Sandwich {
    pub matrix: Symmetric,
    /// Correct digits of aᵀVa for the worst a, as in a prediction or a test.
    pub matrix_digits: f64,
    /// By slot, for the unshifted model.
    pub variances: Vec<f64>,
    /// The number of clusters in each dimension.
    pub clusters: Vec<u64>,
    /// Correct digits of the worst standard error.
    pub digits: f64,
    /// Rows that HC2 or HC3 left out because their leverage cannot be told from 1.
    pub full_leverage: u64,
}

/// One pass, which turns each piece of the rows into its scores.
struct Pass<'s> {
    system: &'s System,
    b: Entries<'s>,
    line: Line<'s>,
    /// A power of two that brings the residuals near 1, so that their squares suit f32.
    unit: f64,
    /// The power of 1 − h that a squared score is divided by.
    power: i32,
    least_gap: f64,
    full_leverage: u64,
}

impl Pass<'_> {
    /// w·e for each row, with HC2's or HC3's correction.
    async fn factors(&mut self, backend: &mut Backend<'_>, design: &Design<'_>) -> Result<Vec<f64>> {
        let (system, moments) = (self.system, &self.system.moments);
        let weights =
            design.weights.as_ref().map(|weights| (weights.view(), moments.tally.weight_scale / weights.scale));
        let weight = |row: usize| weights.map_or(1.0, |(view, ratio)| view.get(row) * ratio);
        let design = design.unweighted();
        let by_row = backend.residuals(&design, &self.line, true).await?.by_row;
        let mut factors: Vec<f64> = by_row
            .iter()
            .enumerate()
            .map(|(row, (_, e))| if weight(row) > 0.0 { weight(row) * e * self.unit } else { 0.0 })
            .collect();
        if self.power > 0 {
            let inverse = self.b;
            let b = Weights {
                frame: &moments.frame,
                number: moments.arithmetic.product,
                entry: &|i, j| inverse.inverse(i, j),
            };
            let blur = 100.0 * 0.1f64.powf(system.digits());
            for (row, (factor, leverage)) in factors.iter_mut().zip(backend.leverage(&design, &b).await?).enumerate() {
                let gap = 1.0 - weight(row) * leverage;
                if weight(row) == 0.0 {
                    continue;
                } else if gap > blur.min(0.01) {
                    *factor /= gap.sqrt().powi(self.power);
                    self.least_gap = self.least_gap.min(gap);
                } else {
                    *factor = 0.0;
                    self.full_leverage += 1;
                }
            }
        }
        if factors.iter().all(|factor| factor.is_finite()) {
            Ok(factors)
        } else {
            Err(Error::OutOfRange { term: "a residual".to_owned() })
        }
    }

    fn close(&self, meat: &Meat, clusters: Vec<u64>) -> Sandwich {
        let (system, moments, unit) = (self.system, &self.system.moments, 1.0 / self.unit);
        let entry = |i, j| meat.sums.get(i, j).scaled(unit).scaled(unit);
        // The two products err by u·condition³, where B itself errs by u·condition².
        let inflation = |slot: usize| self.b.inverse(slot, slot).hi * moments.diagonal(slot);
        let condition = system.kept().map(inflation).fold(1.0, f64::max).sqrt();
        let number = if condition > 100.0 { Number::F64x2 } else { moments.arithmetic.product.max(Number::F64) };
        let matrix = cpu::sandwich(&|i, j| self.b.inverse(i, j), &entry, moments.slots(), number == Number::F64x2);
        let mut variances: Vec<f64> = (0..moments.slots()).map(|slot| matrix.get(slot, slot).hi).collect();
        if moments.tally.intercept {
            let row = system.kept().map(|slot| (slot, self.b.weight(slot, ONES))).collect();
            variances[ONES] = between(&row, &row, entry).hi;
        }

        let of_term = |slot: usize| {
            let size = |input: usize| (self.b.weight(input, slot).hi * unit).powi(2) * meat.sizes[input];
            let (spread, variance) = (system.kept().map(size).sum::<f64>(), variances[slot].abs());
            // The sums of scores are rounded to f64 before their gram.
            let of_sums = f64::from(meat.has_sums) * 2.0 * unit_roundoff(Number::F64) * (spread * variance).sqrt();
            let reach: f64 = system.kept().map(|input| (self.b.weight(input, slot).hi * unit).powi(2)).sum();
            digits(meat.error * spread + of_sums + meat.underflow * reach, 2.0 * variance)
        };
        let matrix_digits = digits(unit_roundoff(number) * condition.powi(3), 1.0);
        let digits = system.kept().map(of_term).fold(system.digits() + self.least_gap.log10(), f64::min).max(0.0);
        Sandwich { matrix, matrix_digits, variances, clusters, digits, full_leverage: self.full_leverage }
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
    let moments = &system.moments;
    let (rows, slots, number) = (moments.tally.rows, moments.slots(), moments.arithmetic.wide);
    let mut clusters = input.clusters();
    let counts = clusters.counts()?;
    let mut windows = match kind {
        Covariance::Classical => return Ok(None),
        Covariance::Hac { lags } => {
            Some(Windows::new(lags.unwrap_or(default_lags(rows)), rows, slots, moments.tally.sparse)?)
        }
        _ => None,
    };
    if solution.exact || solution.rss.hi <= 0.0 {
        let (matrix, variances) = (Symmetric::zeros(slots, false), vec![0.0; slots]);
        return Ok(Some(Sandwich {
            matrix,
            matrix_digits: 15.0,
            variances,
            clusters: counts,
            digits: 15.0,
            full_leverage: 0,
        }));
    }

    let beta: Vec<Wide> = solution.beta.iter().map(|&value| rounded(value, number)).collect();
    let mut pass = Pass {
        system,
        b: system.entries(backend).await?,
        line: Line { frame: &moments.frame, number, beta: &beta, mean_y: Wide::ZERO },
        unit: unit_scale((solution.rss.hi / moments.mass().hi).sqrt(), Number::F64),
        power: i32::from(kind == Covariance::Hc2) + 2 * i32::from(kind == Covariance::Hc3),
        least_gap: 1.0,
        full_leverage: 0,
    };
    let (n, df) = (rows as f64, (rows - system.kept().count() as u64) as f64);
    let mut meat = Meat::new(moments);
    while let Some(chunk) = input.next().await? {
        // A window's sum has the entries of all its rows.
        let reach = windows.as_ref().map_or(1, |windows| windows.length);
        let width = chunk.shape().row_entries.map_or(slots, |entries| ((entries + 2.0) * reach as f64) as usize);
        for design in chunk.pieces(PIECE / width.min(slots)) {
            let design = design?;
            let factors = pass.factors(backend, &design).await?;
            if windows.is_none() && kind != Covariance::Cluster {
                meat.add_rows(backend, &design, factors, if kind == Covariance::Hc1 { n / df } else { 1.0 }).await?;
                continue;
            }
            let scores = Scores::of(backend, &design, &moments.frame, number, &factors).await?;
            let sums = match &mut windows {
                Some(windows) => vec![windows.advance(&scores, design.used_rows())],
                None => clusters.advance(&design, &scores, (n - 1.0) / df)?,
            };
            for (sums, factor) in sums {
                meat.add_sums(backend, &sums, factor).await?;
            }
        }
    }
    if let Some((sums, factor)) = windows.map(Windows::finish) {
        meat.add_sums(backend, &sums, factor).await?;
    }
    clusters.finish()?;

    Ok(Some(pass.close(&meat, counts)))
}
