//! From each row's residual and leverage to its score, and from the scores' gram to the covariance.

use futures_lite::future::yield_now;

use super::Sandwich;
use super::meat::Meat;
use super::scores::Scores;
use crate::backend::{Backend, cpu};
use crate::data::Design;
use crate::moments::{LinearPredictor, ONES, RowTransform};
use crate::number::{DoubleDouble, Number, rounded, unit_roundoff};
use crate::options::Covariance;
use crate::solve::solution::Solution;
use crate::solve::system::{Entries, System, between, digits};
use crate::{Error, Result};

/// The most values of X whose residuals or scores are on the host at once.
const PIECE: usize = 1 << 22;

/// One pass, which turns each piece of the rows into its scores.
pub struct Pass<'s> {
    system: &'s System,
    b: Entries<'s>,
    solution: &'s Solution,
    beta: Vec<DoubleDouble>,
    kind: Covariance,
}

impl<'s> Pass<'s> {
    pub async fn new(
        backend: &mut Backend<'_>,
        system: &'s System,
        solution: &'s Solution,
        kind: Covariance,
    ) -> Result<Self> {
        let beta = solution.beta.iter().map(|&value| rounded(value, system.moments.arithmetic.wide)).collect();
        Ok(Self { system, b: system.entries(backend).await?, solution, beta, kind })
    }

    /// (n − `less`)/(n − k).
    pub fn correction(&self, less: u64) -> f64 {
        (self.system.moments.row_counts.rows - less) as f64 / self.system.df_resid() as f64
    }

    /// Adds the chunk's scores to `meat`: each by itself, or for clusters and windows the sums that `add_up` makes of them.
    /// `reach` is the number of rows in such a sum.
    pub async fn add(
        &self,
        backend: &mut Backend<'_>,
        meat: &mut Meat,
        (chunk, reach): (&Design<'_>, usize),
        mut add_up: impl FnMut(&Design, &Scores) -> Result<Vec<(Scores, f64)>>,
    ) -> Result<()> {
        let (moments, slots) = (&self.system.moments, self.system.moments.slots());
        let width = chunk.shape().row_entries.map_or(slots, |entries| ((entries + 2.0) * reach as f64) as usize);
        for design in chunk.pieces(PIECE / width.min(slots)) {
            let design = design?;
            let factors = self.factors(backend, meat, &design).await?;
            if matches!(self.kind, Covariance::Cluster | Covariance::Hac { .. }) {
                let scores = Scores::of(backend, &design, &moments.scaling, moments.arithmetic.wide, &factors).await?;
                for (sums, factor) in add_up(&design, &scores)? {
                    meat.add_sums(backend, moments, &sums, factor).await?;
                }
            } else {
                let times = if self.kind == Covariance::Hc1 { self.correction(0) } else { 1.0 };
                meat.add_rows(backend, moments, &design, factors, times).await?;
            }
            yield_now().await;
        }
        Ok(())
    }

    /// The power of 1 − h that a squared score is divided by.
    fn power(&self) -> i32 {
        i32::from(self.kind == Covariance::Hc2) + 2 * i32::from(self.kind == Covariance::Hc3)
    }

    /// w·e for each row, with HC2's or HC3's correction.
    async fn factors(&self, backend: &mut Backend<'_>, meat: &mut Meat, design: &Design<'_>) -> Result<Vec<f64>> {
        let (system, moments) = (self.system, &self.system.moments);
        let weights =
            design.weights.as_ref().map(|weights| (weights.view(), moments.row_counts.weight_scale / weights.scale));
        let weight = |row: usize| weights.map_or(1.0, |(view, ratio)| view.get(row) * ratio);
        let design = design.unweighted();
        let line = LinearPredictor {
            scaling: &moments.scaling,
            number: moments.arithmetic.wide,
            beta: &self.beta,
            mean_y: DoubleDouble::ZERO,
        };
        let by_row = backend.residuals(&design, &line, true).await?.by_row;
        let mut factors: Vec<f64> = by_row
            .iter()
            .enumerate()
            .map(|(row, (_, e))| if weight(row) > 0.0 { weight(row) * e * meat.unit } else { 0.0 })
            .collect();
        let power = self.power();
        if power > 0 {
            let inverse = self.b;
            let b = RowTransform {
                scaling: &moments.scaling,
                number: moments.arithmetic.product,
                entry: &|i, j| inverse.inverse(i, j),
            };
            let blur = 100.0 * 0.1f64.powf(system.digits());
            for (row, (factor, leverage)) in factors.iter_mut().zip(backend.leverage(&design, &b).await?).enumerate() {
                let gap = 1.0 - weight(row) * leverage;
                if weight(row) == 0.0 {
                    continue;
                } else if gap > blur.min(0.01) {
                    *factor /= gap.sqrt().powi(power);
                    meat.least_gap = meat.least_gap.min(gap);
                } else {
                    *factor = 0.0;
                    meat.full_leverage += 1;
                }
            }
        }
        if factors.iter().all(|factor| factor.is_finite()) {
            Ok(factors)
        } else {
            Err(Error::OutOfRange { term: "a residual".to_owned() })
        }
    }

    pub fn close(&self, meat: &Meat, clusters: Vec<u64>) -> Sandwich {
        let (system, moments, unit) = (self.system, &self.system.moments, 1.0 / meat.unit);
        let entry = |i, j| meat.sums.get(i, j).scaled(unit).scaled(unit);
        // The two products err by u·condition³, where B itself errs by u·condition².
        let inflation = |slot: usize| self.b.inverse(slot, slot).hi * moments.diagonal(slot);
        let condition = system.kept().map(inflation).fold(1.0, f64::max).sqrt();
        let number = if condition > 100.0 { Number::F64x2 } else { moments.arithmetic.product.max(Number::F64) };
        let matrix = cpu::sandwich(&|i, j| self.b.inverse(i, j), &entry, moments.slots(), number == Number::F64x2);
        let mut variances: Vec<f64> = (0..moments.slots()).map(|slot| matrix.get(slot, slot).hi).collect();
        if moments.row_counts.intercept {
            let row = system.kept().map(|slot| (slot, self.b.weight(slot, ONES))).collect();
            variances[ONES] = between(&row, &row, entry).hi;
        }

        // What the residuals' errors can add to a standard error, over the root of its entry of B.
        let drift = self.solution.drift(system) / meat.least_gap.sqrt().powi(self.power()) * self.correction(0).sqrt();
        let (mut zero, mut least) = (vec![false; moments.slots()], system.digits() + meat.least_gap.log10());
        let bread_error = system.inverse_error().min(1.0);
        for slot in system.kept() {
            let size = |input: usize| (self.b.weight(input, slot).hi * unit).powi(2) * meat.sizes[input];
            let (spread, variance) = (system.kept().map(size).sum::<f64>(), variances[slot].abs());
            let reach: f64 = system.kept().map(|input| (self.b.weight(input, slot).hi * unit).powi(2)).sum();
            // The sums of scores are rounded to f64 before their gram. Where they cancel, the scores are the larger.
            let classical = self.solution.least_sigma(system).powi(2) * system.variances[slot];
            let of_sums = f64::from(meat.has_sums) * 8.0 * unit_roundoff(Number::F64) * (spread + classical).sqrt();
            let of_root = of_sums + drift * system.variances[slot].sqrt();
            // An error in B turns the other terms' scores into this one's.
            let of_bread = bread_error * bread_error * classical;
            let at_zero = meat.error * spread + meat.underflow * reach + of_root * of_root + of_bread;
            zero[slot] =
                variance <= 16.0 * at_zero && at_zero <= 1e-4 * classical && !self.solution.within_input_rounding;
            if !zero[slot] {
                least = least.min(digits(at_zero + 2.0 * of_root * variance.sqrt(), 2.0 * variance));
            }
        }
        let matrix_digits = digits(unit_roundoff(number) * condition.powi(3), 1.0);
        let of_sums = unit_roundoff(Number::F64) * self.solution.least_sigma(system);
        let (noise, digits, full_leverage) = (16.0 * (drift + of_sums).powi(2), least.max(0.0), meat.full_leverage);
        Sandwich { matrix, matrix_digits, variances, zero, noise, clusters, digits, full_leverage }
    }
}
