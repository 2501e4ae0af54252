//! A saved model's terms, and joint tests of them.

use super::SavedModel;
use crate::inference::restrictions::{Known, Restriction};
use crate::inference::wald::{Estimates, NO_RIDGE};
use crate::moments::{Pivots, Y};
use crate::number::DoubleDouble;
use crate::solve::system::{Contrast, between};
use crate::{Error, Result, WaldTest};

impl SavedModel {
    pub(super) fn known(&self) -> Known {
        let (first, columns) = (usize::from(self.has_intercept()), self.model().names());
        let names: Vec<String> =
            std::iter::repeat_n("Intercept".to_owned(), first).chain(columns.iter().cloned()).collect();
        // Names may repeat, so the summary's order tells which was left out.
        let mut estimated = self.summary().map(|summary| summary.terms.iter().peekable());
        let is_kept = |name: &String| match &mut estimated {
            Some(terms) => terms.next_if(|term| term.name == *name).is_some() || !self.aliased().contains(name),
            None => !self.aliased().contains(name),
        };
        let sets =
            self.0.terms.iter().map(|span| (span.label.clone(), span.columns.iter().map(|at| first + at).collect()));
        Known { kept: names.iter().map(is_kept).collect(), names, sets: sets.collect() }
    }

    /// By term, as the fit gave them.
    pub(super) fn std_errors(&self, known: &Known) -> Vec<Option<f64>> {
        let (parts, mut given) = (&self.model().0, self.summary().map(|summary| summary.terms.iter()));
        let each = |((contrast, unit), &is_kept): ((Contrast, f64), &bool)| match &mut given {
            _ if !is_kept => None,
            Some(terms) => terms.next()?.std_error,
            None => {
                parts.sigma.map(|_| between(&contrast, &contrast, |i, j| parts.covariance_entry(i, j)).hi.sqrt() * unit)
            }
        };
        self.contrasts()
            .into_iter()
            .zip(&known.kept)
            .map(each)
            .map(|found| found.filter(|value| value.is_finite()))
            .collect()
    }

    fn estimates(&self, known: &Known) -> Result<Estimates<'_>> {
        let (parts, summary, contrasts) = (&self.model().0, self.summary(), self.contrasts());
        if summary.is_some_and(|summary| summary.ridge > 0.0) {
            return Err(NO_RIDGE);
        }
        let mut has_variance = vec![false; parts.scales.len()];
        for ((contrast, _), std_error) in contrasts.iter().zip(self.std_errors(known)) {
            has_variance[contrast[0].0] = std_error.is_some();
        }
        let (is_extended, digits) =
            (!parts.covariance_low.is_empty(), summary.and_then(|summary| summary.std_error_digits));
        let relative =
            if is_extended { 1e-26 } else { 0.1f64.powf(digits.map_or(12.0, |digits| (digits + 1.0).min(12.0))) };
        let floor = move |contrast: &Contrast| {
            let spread = |&(slot, share): &(usize, DoubleDouble)| {
                share.hi.abs() * parts.covariance_entry(slot, slot).hi.abs().sqrt()
            };
            let is_defined = contrast.iter().any(|&(slot, _)| has_variance[slot]);
            if is_defined { relative * contrast.iter().map(spread).sum::<f64>().powi(2) } else { Pivots::BARRED }
        };
        let is_clustered = summary.filter(|summary| !summary.n_clusters.is_empty());
        Ok(Estimates {
            beta: parts.coefficients.iter().map(|&[hi, lo]| DoubleDouble { hi, lo }).collect(),
            covariance: Box::new(|i, j| parts.covariance_entry(i, j)),
            terms: contrasts.into_iter().zip(&known.kept).map(|(term, is_kept)| is_kept.then_some(term)).collect(),
            y_centre: parts.centres[Y],
            floor: Box::new(floor),
            relative,
            is_extended,
            df: parts.df,
            most_restrictions: parts.sigma.map_or(0, |_| is_clustered.map_or(u64::MAX, |summary| summary.df_inference)),
        })
    }

    /// As [`Fit::test`](crate::Fit::test). A term of the formula, such as `C(region)`, also stands for each of its columns.
    pub fn test(&self, hypothesis: &str) -> Result<WaldTest> {
        let known = self.known();
        self.estimates(&known)?.of_text(hypothesis, &known)
    }

    /// For each term of the formula that has an estimate: the test that all its columns are zero, or why there is none.
    pub fn test_terms(&self) -> Result<Vec<Result<WaldTest>>> {
        let mut known = self.known();
        if known.sets.is_empty() {
            let columns = usize::from(self.has_intercept())..known.names.len();
            known.sets = columns.map(|term| (known.names[term].clone(), vec![term])).collect();
        }
        let estimates = self.estimates(&known)?;
        let of_term = |(label, terms): &(String, Vec<usize>)| {
            let estimated = terms.iter().filter(|&&term| known.kept[term]);
            let zeros: Vec<_> = estimated.map(|&term| Restriction { shares: vec![(term, 1.0)], value: 0.0 }).collect();
            let refuse = |error: Error| Error::Terms { text: label.clone(), reason: error.to_string() };
            (!zeros.is_empty()).then(|| estimates.wald(&zeros).map(|test| WaldTest::new(label, test)).map_err(refuse))
        };
        Ok(known.sets.iter().filter_map(of_term).collect())
    }
}
