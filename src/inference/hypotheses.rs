//! What follows from a fit's covariance: intervals and tests. And its likelihood.

use std::f64::consts::TAU;

use super::Fit;
use crate::backend::cpu;
use crate::error::check_count;
use crate::moments::{ONES, Pivots, Symmetric, X, Y};
use crate::number::{DoubleDouble, Number, distributions, unit_scale};
use crate::solve::system::{Contrast, between};
use crate::{Error, Result};

/// An F test of linear restrictions, from [`Fit::wald`] or [`Fit::f_test`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct FTest {
    /// Wald's statistic over the number of restrictions.
    pub statistic: f64,
    /// The chance of a larger one if the restrictions hold.
    pub p_value: f64,
    /// The degrees of freedom: the number of restrictions, and [`Fit::df_inference`]. With a family other than gaussian
    /// the second is `u64::MAX`, for infinity: the test is then χ² over the first.
    pub df: (u64, u64),
}

impl Fit {
    /// The degrees of freedom of every t and F: the residual ones, or with clusters the smallest G − 1.
    pub fn df_inference(&self) -> u64 {
        self.n_clusters().iter().min().map_or(self.df_resid(), |count| count - 1)
    }

    /// The same, or infinitely many for a family, whose tests are z and χ².
    pub(crate) fn df_tests(&self) -> u64 {
        if self.family().is_gaussian() { self.df_inference() } else { distributions::NORMAL }
    }

    /// The number of clusters in each dimension.
    pub fn n_clusters(&self) -> &[u64] {
        self.sandwich.as_ref().map_or(&[], |sandwich| &sandwich.clusters)
    }

    /// The entries of the covariance of the standardised, shifted coefficients.
    pub(crate) fn standardised_covariance(&self) -> Result<Box<dyn Fn(usize, usize) -> DoubleDouble + '_>> {
        if let Some(sandwich) = &self.sandwich {
            return Ok(Box::new(|i, j| sandwich.matrix.get(i, j)));
        }
        let variance = DoubleDouble::from(self.known_variance.unwrap_or(self.rss.hi / self.df_resid() as f64));
        let b = self.inverse().entries()?;
        Ok(Box::new(move |i, j| b.inverse(i, j) * variance))
    }

    /// The covariance matrix of the [coefficients](Self::coefficients), by rows, with zeros for aliased columns.
    /// An entry beyond the range of f64 is infinite or zero.
    pub fn covariance_matrix(&self) -> Result<Option<Vec<f64>>> {
        let (system, covariance) = (self.system(), self.standardised_covariance()?);
        let y_scale = system.moments.scaling.scales[Y];
        let terms: Vec<(usize, Contrast)> = system.terms().map(|slot| (slot, system.contrast(slot))).collect();
        let entry = |(i, a): &(usize, Contrast), (j, b): &(usize, Contrast)| {
            if let Some(std_error) = self.std_errors()[system.term_index(*i)].filter(|_| i == j) {
                return std_error * std_error;
            }
            let is_zero = self.sandwich.as_ref().is_some_and(|found| found.zero[*i] || found.zero[*j]);
            let standardised = if is_zero { 0.0 } else { between(a, b, &covariance).hi };
            system.in_units(*j, system.in_units(*i, standardised, y_scale), y_scale)
        };
        let pairs = (0..terms.len()).flat_map(|i| (0..terms.len()).map(move |j| (i.min(j), i.max(j))));
        Ok(self.has_inference().then(|| pairs.map(|(i, j)| entry(&terms[i], &terms[j])).collect()))
    }

    /// The confidence interval of each of the [coefficients](Self::coefficients), at a `level` such as 0.95.
    pub fn confidence_intervals(&self, level: f64) -> Result<Vec<Option<(f64, f64)>>> {
        let t = distributions::t_critical(level, self.df_tests())?;
        let each = self.coefficients().iter().zip(self.std_errors());
        Ok(each.map(|(&estimate, &std_error)| distributions::interval(estimate, std_error, t)).collect())
    }

    /// Tests that Rβ = `values`. R is `restrictions`, by rows, each with an entry for every one of the
    /// [coefficients](Self::coefficients).
    ///
    /// ```
    /// # use olsgpu::{Device, Engine, Matrix, Options};
    /// let (x, y) = (Matrix::vector(&[1.0, 2.0, 3.0, 4.0]), Matrix::vector(&[3.0, 4.0, 8.0, 9.0]));
    /// let fit = Engine::new(Device::Auto)?.fit(&x, &y, &Options::default())?;
    /// let slope_is_two = fit.wald(&[0.0, 1.0], &[2.0])?;
    /// assert!(slope_is_two.p_value > 0.5);
    /// # Ok::<(), olsgpu::Error>(())
    /// ```
    pub fn wald(&self, restrictions: &[f64], values: &[f64]) -> Result<FTest> {
        let (system, terms) = (self.system(), self.coefficients().len());
        let (scaling, refuse) = (&system.moments.scaling, |reason| Err(Error::Restrictions { reason }));
        check_count("the number of entries in the restrictions", values.len() * terms, restrictions.len())?;
        if values.is_empty() || !restrictions.iter().chain(values).all(|value| value.is_finite()) {
            return refuse("there must be at least one, and all their numbers finite");
        }
        if !system.moments.penalties.is_empty() {
            return refuse("a ridge fit has no tests");
        }
        let mut rows = Vec::new();
        for (row, &value) in restrictions.chunks(terms).zip(values) {
            let (mut contrast, mut target) =
                (vec![DoubleDouble::ZERO; scaling.scales.len()], DoubleDouble::from(value));
            for (slot, &entry) in system.terms().zip(row).filter(|(_, entry)| **entry != 0.0) {
                if !system.swept.kept[slot] {
                    return refuse("one involves a column that was left out as collinear");
                }
                let entry = DoubleDouble::from(system.in_units(slot, entry, scaling.scales[Y]));
                system
                    .contrast(slot)
                    .into_iter()
                    .for_each(|(at, share)| contrast[at] = contrast[at].add_product(entry, share));
                if slot == ONES {
                    target = target - entry * scaling.centres[Y].into();
                }
            }
            contrast[Y] = target;
            rows.push(contrast);
        }
        let covariance = self.standardised_covariance()?;
        let spreads: Vec<f64> = (0..scaling.scales.len()).map(|slot| covariance(slot, slot).hi.abs().sqrt()).collect();
        let Some(tests) = reduced(rows, &spreads) else { return refuse("one is empty, or follows from the others") };
        self.test(&tests, covariance).map_or(
            refuse("F is not finite: their covariance is singular, as with too few clusters or an exact fit, or a value is huge"),
            Ok,
        )
    }

    /// The test that every term but the constant and any effects is zero. Under a robust covariance, with instruments or
    /// with a family it is Wald's, which needs more clusters than terms.
    pub fn f_test(&self) -> Option<FTest> {
        let system = self.has_inference().then(|| self.system())?;
        if self.sandwich.is_none() && self.instrumented.is_none() && self.family().is_gaussian() {
            let df = (self.df_model(), self.df_resid());
            return FTest::new(self.explained() / df.0 as f64 / (self.rss.hi / df.1 as f64), df);
        }
        let slopes = || system.kept().filter(|&slot| slot != ONES);
        let alone = |slot: usize| vec![(slot, DoubleDouble::from(1.0))];
        let contrasts: Vec<Contrast> = if self.centred && !system.moments.row_counts.intercept {
            // The coefficients may be any multiple of the combination that makes the constant.
            let constant = system.coefficients(ONES);
            let size = |slot: &usize| constant[*slot].hi.abs() * system.lengths[*slot];
            let main = slopes().max_by(|a, b| size(a).total_cmp(&size(b)))?;
            let against_main = |slot: usize| [alone(slot), vec![(main, -(constant[slot] / constant[main]))]].concat();
            slopes().filter(|&slot| slot != main).map(against_main).collect()
        } else {
            slopes().map(alone).collect()
        };
        let tests: Vec<_> = contrasts.into_iter().map(|contrast| (contrast, DoubleDouble::ZERO)).collect();
        self.test(&tests, self.standardised_covariance().ok()?)
    }

    /// Sweeps [RVRᵀ, d] with d = Rβ − target in y's place, which leaves −dᵀ(RVRᵀ)⁻¹d there.
    pub(super) fn test(
        &self,
        tests: &[(Contrast, DoubleDouble)],
        covariance: impl Fn(usize, usize) -> DoubleDouble,
    ) -> Option<FTest> {
        let (system, df) = (self.system(), (tests.len() as u64, self.df_tests()));
        if (self.df_resid() == 0 && self.known_variance.is_none())
            || (!self.n_clusters().is_empty() && df.0 > self.df_inference())
        {
            return None;
        }
        let mut matrix = Symmetric::zeros(X + tests.len(), system.moments.arithmetic.product == Number::F64x2);
        for (i, (contrast, target)) in (X..).zip(tests) {
            matrix.set(
                Y,
                i,
                contrast.iter().map(|&(slot, entry)| entry * self.beta[slot]).sum::<DoubleDouble>() - *target,
            );
            for (j, (other, _)) in (X..).zip(tests).skip(i - X) {
                matrix.set(i, j, between(contrast, other, &covariance));
            }
        }
        let mut noise = vec![Pivots::BARRED; X];
        // The pass for a robust covariance has left B on the host.
        let robust = self.sandwich.as_ref().and_then(|found| Some((found, self.inverse().entries().ok()?)));
        for (slot, (contrast, _)) in (X..).zip(tests) {
            let floor =
                robust.map_or(0.0, |(found, b)| found.noise * between(contrast, contrast, |i, j| b.inverse(i, j)).hi);
            let is_zero = robust.is_some_and(|(found, _)| contrast.iter().all(|&(slot, _)| found.zero[slot]));
            noise.push(if is_zero || matrix.get(slot, slot).hi <= 0.0 { Pivots::BARRED } else { floor.abs() });
        }
        let relative = (16.0 * system.moments.rounding.pivot()).max(1e-28);
        let swept = cpu::sweep(&matrix, &Pivots { relative, count: 1.0, noise });
        FTest::new(-swept.matrix.get(Y, Y).hi / df.0 as f64, df).filter(|_| swept.kept[X..].iter().all(|&kept| kept))
    }

    /// The log-likelihood, as R has it. Undefined for an exact fit by least squares, and with instruments.
    pub fn log_likelihood(&self) -> Option<f64> {
        if let Some(found) = &self.likelihood {
            return distributions::finite(found.log_likelihood);
        }
        let (moments, n) = (&self.system().moments, self.n_obs() as f64);
        let log_units = 2.0 * moments.scaling.scales[Y].ln() + moments.row_counts.weight_scale.ln();
        distributions::finite(
            0.5 * moments.row_counts.log_weights - 0.5 * n * ((TAU * self.rss.hi / n).ln() - log_units + 1.0),
        )
        .filter(|_| self.instrumented.is_none())
    }

    fn parameters(&self) -> f64 {
        self.df_effective() + f64::from(self.family().is_gaussian())
    }

    /// Akaike's criterion. For least squares, σ² counts as a parameter.
    pub fn aic(&self) -> Option<f64> {
        Some(2.0 * self.parameters() - 2.0 * self.log_likelihood()?)
    }

    /// Schwarz's criterion, with the same parameters.
    pub fn bic(&self) -> Option<f64> {
        Some((self.n_obs() as f64).ln() * self.parameters() - 2.0 * self.log_likelihood()?)
    }
}

/// The same restrictions after Gaussian elimination, from rows by slot with the target in y's place.
///
/// Two that share a coefficient far less certain than their others would otherwise be all but collinear.
/// So the coefficient that counts for most in one is taken out of the rest.
fn reduced(mut rows: Vec<Vec<DoubleDouble>>, spreads: &[f64]) -> Option<Vec<(Contrast, DoubleDouble)>> {
    let mut tests = Vec::new();
    while let Some(row) = rows.pop() {
        let slots = || (0..row.len()).filter(|&slot| row[slot].hi != 0.0);
        let weight = |slot: &usize| row[*slot].hi.abs() * spreads[*slot];
        let pivot = slots().filter(|&slot| slot != Y).max_by(|a, b| weight(a).total_cmp(&weight(b)))?;
        for other in rows.iter_mut().filter(|other| other[pivot].hi != 0.0) {
            let factor = other[pivot] / row[pivot];
            for slot in slots() {
                let left = other[slot] - factor * row[slot];
                // What is within the rounding of the caller's numbers has cancelled.
                let is_noise = slot != Y && left.hi.abs() <= 4.0 * f64::EPSILON * other[slot].hi.abs();
                other[slot] = if is_noise { DoubleDouble::ZERO } else { left };
            }
        }
        let unit = unit_scale(row[pivot].hi.abs(), Number::F64);
        tests.push((
            slots().filter(|&slot| slot != Y).map(|slot| (slot, row[slot].scaled(unit))).collect(),
            row[Y].scaled(unit),
        ));
    }
    Some(tests)
}

impl FTest {
    fn new(statistic: f64, df: (u64, u64)) -> Option<Self> {
        let p_value = distributions::finite(distributions::f_upper(
            distributions::finite(statistic)?.abs(),
            df.0 as f64,
            df.1 as f64,
        ))?;
        Some(Self { statistic: statistic.abs(), p_value, df })
    }
}
