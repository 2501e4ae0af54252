//! What a fit gives its pass for scores, and how the scores' gram becomes the covariance.

use super::meat::Meat;
use super::{Equation, Sandwich};
use crate::Result;
use crate::backend::{Backend, cpu};
use crate::moments::{LinearPredictor, ONES, RowTransform, Scoring};
use crate::number::{DoubleDouble, Number, rounded, unit_roundoff};
use crate::options::Covariance;
use crate::solve::solution::Solution;
use crate::solve::system::{Entries, System, between, digits};

pub struct Pass<'s> {
    pub equation: &'s Equation,
    system: &'s System,
    b: Entries<'s>,
    entry: Box<dyn Fn(usize, usize) -> DoubleDouble + Sync + 's>,
    solution: &'s Solution,
    beta: Vec<DoubleDouble>,
    pub kind: Covariance,
}

impl<'s> Pass<'s> {
    pub async fn new(backend: &mut Backend<'_>, equation: &'s Equation, kind: Covariance) -> Result<Self> {
        let (system, solution) = (&*equation.system, &equation.solution);
        let beta = equation.beta().iter().map(|&value| rounded(value, system.moments.arithmetic.wide)).collect();
        let b = system.entries(backend).await?;
        Ok(Self { equation, system, b, entry: Box::new(move |i, j| b.inverse(i, j)), solution, beta, kind })
    }

    /// (n − `less`)/(n − k).
    pub fn correction(&self, less: u64) -> f64 {
        let df = if self.kind == Covariance::Cluster { self.system.df_clustered() } else { self.system.df_resid() };
        (self.system.moments.row_counts.rows - less) as f64 / df.max(1) as f64
    }

    /// What the gram of single scores is multiplied by.
    pub fn times(&self) -> f64 {
        if self.kind == Covariance::Hc1 { self.correction(0) } else { 1.0 }
    }

    /// A row whose 1 − h is no more than this cannot be told from one of full leverage.
    pub fn least_gap(&self) -> f64 {
        (100.0 * 0.1f64.powf(self.system.digits())).min(0.01)
    }

    /// For residuals that are multiplied by `unit`.
    pub fn scoring(&self, unit: f64) -> Scoring<'_> {
        let moments = self.equation.of_rows();
        let (scaling, arithmetic) = (&moments.scaling, moments.arithmetic);
        let is_summed = matches!(self.kind, Covariance::Cluster | Covariance::Hac { .. });
        Scoring {
            line: LinearPredictor { scaling, number: arithmetic.wide, beta: &self.beta, mean_y: DoubleDouble::ZERO },
            unit,
            weight_scale: moments.row_counts.weight_scale,
            number: if is_summed { arithmetic.wide } else { arithmetic.product },
            power: self.kind.power(),
            b: RowTransform { scaling, number: arithmetic.product, entry: &self.entry },
            least_gap: self.least_gap(),
        }
    }

    pub fn close(&self, meat: &Meat, clusters: Vec<u64>) -> Sandwich {
        let meat = &*self.equation.narrowed(meat);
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
        let drift = self.solution.drift(system) / meat.gaps.least.sqrt().powi(self.kind.power() as i32)
            * self.correction(0).sqrt();
        // B is in the product twice. The estimate of its error has room for that, unless a few rows swamp a sum.
        let uses = if system.kept().any(|slot| moments.rests_on_few_rows(slot)) { 2.0 } else { 1.0 };
        let inverse_error = system.inverse_error();
        let mut least = digits(uses * inverse_error, 2.0) + meat.gaps.least.log10();
        let mut zero = vec![false; moments.slots()];
        let of_stored = unit_roundoff(moments.arithmetic.wide.min(Number::F64));
        let mut least_variances = vec![0.0; moments.slots()];
        let bread_error = inverse_error.min(1.0);
        for slot in system.kept() {
            let size = |input: usize| (self.b.weight(input, slot).hi * unit).powi(2) * meat.sizes[input];
            let (spread, variance) = (system.kept().map(size).sum::<f64>(), variances[slot].abs());
            let reach: f64 = system.kept().map(|input| (self.b.weight(input, slot).hi * unit).powi(2)).sum();
            // The sums of scores are rounded to f64 or less before their gram. Where they cancel, the scores are the larger.
            let classical = self.solution.least_sigma(system).powi(2) * system.variances[slot];
            let of_sums = f64::from(meat.has_sums) * 8.0 * of_stored * (spread + classical).sqrt();
            let of_root = of_sums + drift * system.variances[slot].sqrt();
            // An error in B turns the other terms' scores into this one's.
            let of_bread = bread_error * bread_error * classical;
            let at_zero = meat.error * spread + meat.underflow * reach + of_root * of_root + of_bread;
            zero[slot] =
                variance <= 16.0 * at_zero && at_zero <= 1e-4 * classical && !self.solution.within_input_rounding;
            if !zero[slot] {
                let error = at_zero + 2.0 * of_root * variance.sqrt();
                // The cross term with `of_bread` counts where the variance is far under the classical one.
                let of_turning = 0.5 * uses * (of_bread * variance).sqrt();
                least = least.min(digits(error.max(of_turning), 2.0 * variance));
                least_variances[slot] = (variance - 2.0 * error).max(0.0);
            }
        }
        let matrix_digits = digits(unit_roundoff(number) * condition.powi(3), 1.0);
        let of_sums = of_stored * self.solution.least_sigma(system);
        let (noise, digits, full_leverage) =
            (16.0 * (drift + of_sums).powi(2), least.max(0.0), meat.gaps.full_leverage);
        Sandwich { matrix, matrix_digits, variances, least_variances, zero, noise, clusters, digits, full_leverage }
    }
}
