//! What follows from a fit's covariance: intervals and tests. And its likelihood.

use std::f64::consts::TAU;

use super::restrictions::{Known, Restriction};
use super::wald::{Estimates, NO_RIDGE};
use super::{Fit, WaldTest};
use crate::Result;
use crate::error::check_count;
use crate::moments::{ONES, Pivots, Y};
use crate::number::{DoubleDouble, Number, distributions};
use crate::solve::system::{Contrast, between};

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
        let terms = self.coefficients().len();
        check_count("the number of entries in the restrictions", values.len() * terms, restrictions.len())?;
        let each =
            |(row, &value): (&[f64], &f64)| Restriction { shares: row.iter().copied().enumerate().collect(), value };
        self.estimates()?.wald(&restrictions.chunks(terms).zip(values).map(each).collect::<Vec<_>>())
    }

    /// The same test from text, such as `a = 0, b = 2*c`. A pattern such as `period::*` stands for each term that it matches.
    ///
    /// ```
    /// # use olsgpu::{Device, Engine, Matrix, Options};
    /// let (x, y) = (Matrix::vector(&[1.0, 2.0, 3.0, 4.0]), Matrix::vector(&[3.0, 4.0, 8.0, 9.0]));
    /// let fit = Engine::new(Device::Auto)?.fit(&x, &y, &Options::default().names(["dose"]))?;
    /// assert_eq!(fit.test("dose = 2, Intercept = 0")?.df, (2, Some(2)));
    /// # Ok::<(), olsgpu::Error>(())
    /// ```
    pub fn test(&self, hypothesis: &str) -> Result<WaldTest> {
        let (system, names) = (self.system(), &self.inverse().record.options.names);
        let known = Known {
            names: system.terms().map(|slot| names.of(slot)).collect(),
            kept: system.terms().map(|slot| system.swept.kept[slot]).collect(),
            sets: Vec::new(),
        };
        self.estimates()?.of_text(hypothesis, &known)
    }

    fn estimates(&self) -> Result<Estimates<'_>> {
        let (system, scaling) = (self.system(), &self.system().moments.scaling);
        if !system.moments.penalties.is_empty() {
            return Err(NO_RIDGE);
        }
        let term = |slot: usize| {
            let unit = system.in_units(slot, 1.0, scaling.scales[Y]);
            system.swept.kept[slot].then(|| (system.contrast(slot), unit))
        };
        // The pass for a robust covariance has left B on the host.
        let robust = self.sandwich.as_ref().and_then(|found| Some((found, self.inverse().entries().ok()?)));
        let floor = move |contrast: &Contrast| match robust {
            Some((found, _)) if contrast.iter().all(|&(slot, _)| found.zero[slot]) => Pivots::BARRED,
            Some((found, b)) => (found.noise * between(contrast, contrast, |i, j| b.inverse(i, j)).hi).abs(),
            None => 0.0,
        };
        let has_variance = self.df_resid() > 0 || self.known_variance.is_some();
        let most = if self.n_clusters().is_empty() { u64::MAX } else { self.df_inference() };
        Ok(Estimates {
            beta: self.beta.clone(),
            covariance: self.standardised_covariance()?,
            terms: system.terms().map(term).collect(),
            y_centre: scaling.centres[Y],
            floor: Box::new(floor),
            relative: (16.0 * system.moments.rounding.pivot()).max(1e-28),
            is_extended: system.moments.arithmetic.product == Number::F64x2,
            df: self.df_tests(),
            most_restrictions: if has_variance { most } else { 0 },
        })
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
        self.estimates().ok()?.test(&tests)
    }

    /// The test that the terms from this slot on are zero.
    pub(crate) fn test_from(&self, first: usize) -> Result<Option<FTest>> {
        let slots = self.system().kept().filter(|&slot| slot >= first);
        let tests: Vec<_> = slots.map(|slot| (vec![(slot, 1.0.into())], DoubleDouble::ZERO)).collect();
        Ok(self.estimates()?.test(&tests))
    }

    /// For each of the [coefficients](Self::coefficients): how many times larger its classical variance is than if its
    /// column were unrelated to the others. That is after any absorbed effects, and uncentred with no intercept.
    ///
    /// There is none for the intercept or an aliased column, nor with a ridge or instruments.
    pub fn variance_inflation(&self) -> Vec<Option<f64>> {
        let (system, moments) = (self.system(), &self.system().moments);
        let is_plain = moments.penalties.is_empty() && self.instrumented.is_none();
        let squares =
            |slot| if moments.row_counts.intercept { moments.centred(slot).hi } else { moments.diagonal(slot) };
        let is_defined = |slot: usize| is_plain && slot != ONES && system.swept.kept[slot];
        system.terms().map(|slot| is_defined(slot).then(|| (system.variances[slot] * squares(slot)).max(1.0))).collect()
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

impl FTest {
    pub(super) fn new(statistic: f64, df: (u64, u64)) -> Option<Self> {
        let p_value = distributions::finite(distributions::f_upper(
            distributions::finite(statistic)?.abs(),
            df.0 as f64,
            df.1 as f64,
        ))?;
        Some(Self { statistic: statistic.abs(), p_value, df })
    }
}
