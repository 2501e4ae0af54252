//! Wald's test, from what a fit and a saved model both have.

use super::FTest;
use super::restrictions::{Known, Restriction};
use crate::backend::cpu;
use crate::moments::{ONES, Pivots, Symmetric, X, Y};
use crate::number::{DoubleDouble, Number, distributions, unit_scale};
use crate::solve::system::{Contrast, between};
use crate::{Error, Result};

pub const NO_RIDGE: Error = Error::Restrictions { reason: "a ridge fit has no tests" };

/// A joint test that was written as text, under the fit's covariance.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct WaldTest {
    /// As it was written, or a term of the formula.
    pub hypothesis: String,
    /// Wald's statistic over the number of restrictions.
    pub f_statistic: f64,
    /// The number of restrictions, and [`Fit::df_inference`](crate::Fit::df_inference). With a family other than gaussian
    /// there is no second, and their product with the statistic is χ².
    pub df: (u64, Option<u64>),
    /// The chance of a larger statistic if the hypothesis holds.
    pub p_value: f64,
}

impl WaldTest {
    pub(crate) fn new(hypothesis: &str, FTest { statistic, p_value, df }: FTest) -> Self {
        let df = (df.0, Some(df.1).filter(|&df| df != distributions::NORMAL));
        Self { hypothesis: hypothesis.trim().to_owned(), f_statistic: statistic, df, p_value }
    }
}

/// The standardised, shifted coefficients and their covariance, by slot.
pub struct Estimates<'a> {
    pub beta: Vec<DoubleDouble>,
    pub covariance: Box<dyn Fn(usize, usize) -> DoubleDouble + 'a>,
    /// For each term that was estimated: what gives it from those, and its unit.
    pub terms: Vec<Option<(Contrast, f64)>>,
    pub y_centre: f64,
    /// The variance under which a contrast's is only noise, or `Pivots::BARRED` if it has none.
    pub floor: Box<dyn Fn(&Contrast) -> f64 + 'a>,
    /// The same for what other contrasts leave of it, as a share.
    pub relative: f64,
    pub is_extended: bool,
    pub df: u64,
    /// The covariance has no higher rank.
    pub most_restrictions: u64,
}

impl Estimates<'_> {
    pub fn of_text(&self, hypothesis: &str, known: &Known) -> Result<WaldTest> {
        let refuse = |reason| Error::Terms { text: hypothesis.trim().chars().take(200).collect(), reason };
        match self.wald(&known.restrictions(hypothesis).map_err(refuse)?) {
            Err(Error::Restrictions { reason }) => Err(refuse(format!("its restrictions cannot be tested: {reason}"))),
            found => Ok(WaldTest::new(hypothesis, found?)),
        }
    }

    pub fn wald(&self, restrictions: &[Restriction]) -> Result<FTest> {
        let refuse = |reason| Err(Error::Restrictions { reason });
        let is_finite = |row: &Restriction| row.value.is_finite() && row.shares.iter().all(|share| share.1.is_finite());
        if restrictions.is_empty() || !restrictions.iter().all(is_finite) {
            return refuse("there must be at least one, and all their numbers finite");
        }
        const REDUNDANT: &str = "one is empty, or follows from the others";
        if restrictions.len() > self.terms.len() {
            return refuse(REDUNDANT);
        }
        let mut rows = Vec::new();
        for Restriction { shares, value } in restrictions {
            let (mut row, mut target) = (vec![DoubleDouble::ZERO; self.beta.len()], DoubleDouble::from(*value));
            for &(term, share) in shares.iter().filter(|(_, share)| *share != 0.0) {
                let Some((contrast, unit)) = &self.terms[term] else {
                    return refuse("one involves a column that was left out as collinear");
                };
                let entry = DoubleDouble::from(share * unit);
                contrast.iter().for_each(|&(at, share)| row[at] = row[at].add_product(entry, share));
                if contrast[0].0 == ONES {
                    target = target - entry * self.y_centre.into();
                }
            }
            row[Y] = target;
            rows.push(row);
        }
        let spreads: Vec<f64> =
            (0..self.beta.len()).map(|slot| (self.covariance)(slot, slot).hi.abs().sqrt()).collect();
        let Some(tests) = reduced(rows, &spreads) else { return refuse(REDUNDANT) };
        self.test(&tests).map_or(
            refuse("F is not finite: their covariance is singular, as with too few clusters or an exact fit, or a value is huge"),
            Ok,
        )
    }

    /// Sweeps [RVRᵀ, d] with d = Rβ − target in y's place, which leaves −dᵀ(RVRᵀ)⁻¹d there.
    pub fn test(&self, tests: &[(Contrast, DoubleDouble)]) -> Option<FTest> {
        let df = (tests.len() as u64, self.df);
        if df.0 > self.most_restrictions {
            return None;
        }
        let (mut matrix, mut noise) = (Symmetric::zeros(X + tests.len(), self.is_extended), vec![Pivots::BARRED; X]);
        for (i, (contrast, target)) in (X..).zip(tests) {
            let estimate: DoubleDouble = contrast.iter().map(|&(slot, entry)| entry * self.beta[slot]).sum();
            matrix.set(Y, i, estimate - *target);
            for (j, (other, _)) in (X..).zip(tests).skip(i - X) {
                matrix.set(i, j, between(contrast, other, &self.covariance));
            }
            noise.push(if matrix.get(i, i).hi > 0.0 { (self.floor)(contrast) } else { Pivots::BARRED });
        }
        let swept = cpu::sweep(&matrix, &Pivots { relative: self.relative, count: 1.0, noise });
        FTest::new(-swept.matrix.get(Y, Y).hi / df.0 as f64, df).filter(|_| swept.kept[X..].iter().all(|&kept| kept))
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
