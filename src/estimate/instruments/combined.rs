//! Regressions among combinations of the columns, from their moments alone. They are solved on the host in two f64.

use std::sync::Arc;

use crate::Result;
use crate::backend::{Backend, GramPass, Place, PlacedSymmetric};
use crate::inference::robust::{Equation, Widening};
use crate::moments::{Absorbed, ColumnErrors, MergedMoments, Moments, ONES, Symmetric, X, Y};
use crate::number::{Arithmetic, DoubleDouble, Number};
use crate::options::Options;
use crate::solve::policy;
use crate::solve::system::{Contrast, between};

/// A combination of the standardised columns.
#[derive(Clone)]
pub struct Combined {
    /// The slot whose units it is in.
    pub like: usize,
    pub terms: Contrast,
    /// The length of whatever else its errors are relative to.
    pub reach: f64,
}

impl Combined {
    pub fn plain(slot: usize) -> Self {
        Self { like: slot, terms: vec![(slot, 1.0.into())], reach: 0.0 }
    }

    /// What a regression on these columns fits, in the units of its response.
    pub fn fitted(response: usize, columns: &[Self], beta: &[DoubleDouble]) -> Self {
        let constant = Self { like: response, terms: vec![(ONES, beta[ONES])], reach: 0.0 };
        columns.iter().zip(&beta[X..]).fold(constant, |sum, (column, &times)| sum.plus(times, column))
    }

    pub fn plus(mut self, times: DoubleDouble, other: &Self) -> Self {
        self.terms.extend(other.terms.iter().filter(|_| times.hi != 0.0).map(|&(slot, share)| (slot, share * times)));
        Self { reach: self.reach.hypot(times.hi * other.reach), ..self }
    }

    pub fn minus(self, other: &Self) -> Self {
        self.plus((-1.0).into(), other)
    }
}

pub struct Columns<'c> {
    pub pooled: &'c MergedMoments,
    /// In the arithmetic that the rows were summed in.
    pub moments: Moments,
    pub options: &'c Options,
}

impl Columns<'_> {
    /// What the errors of its sums are relative to.
    pub fn reach(&self, column: &Combined) -> f64 {
        let lengths = column.terms.iter().map(|(slot, share)| share.hi * self.pooled.own_squares[*slot].sqrt());
        lengths.fold(column.reach, f64::hypot)
    }

    pub fn product(&self, a: &Combined, b: &Combined) -> DoubleDouble {
        between(&a.terms, &b.terms, |i, j| self.pooled.sums.get(i, j))
    }

    fn errors(&self, column: &Combined) -> ColumnErrors {
        let none = ColumnErrors { input: 0.0, noise: 0.0, drift: 0.0, ..self.moments.errors(column.like) };
        column.terms.iter().fold(none, |sum, &(slot, share)| sum.plus(share.hi, self.moments.errors(slot)))
    }

    pub async fn regress(&self, response: &Combined, columns: &[Combined]) -> Result<Equation> {
        let ones = Combined::plain(ONES);
        let all: Vec<&Combined> = [&ones, response].into_iter().chain(columns).collect();
        let mut own = self.pooled.select(response.like, columns.iter().map(|column| column.like));
        own.sums = Symmetric::from_fn(all.len(), true, |i, j| self.product(all[i], all[j]));
        own.own_squares = all.iter().map(|column| self.reach(column).powi(2)).collect();
        own.keep_squares_above_errors();
        let errors = || all.iter().map(|column| self.errors(column)).collect();
        let absorbed = self.moments.absorbed.as_ref().map(|absorbed| Absorbed { columns: errors(), ..*absorbed });
        // Such a column is rounding, whose sums say nothing of the others' errors.
        for slot in (Y..all.len()).filter(|&slot| self.moments.is_inside(all[slot].like)) {
            own.own_squares[slot] = 0.0;
        }

        let (place, moments) =
            (Place::default(), Moments { absorbed, ..own.moments(Arithmetic::uniform(Number::F64x2)) });
        let (mut host, sums) = (Backend::new(&place, self.options), PlacedSymmetric::Host(own.sums));
        let swept = Some(host.sweep(&sums, &moments.pivots()).await?);
        let (mut system, solution) =
            policy::solve_sums(&mut host, GramPass { moments, sums, swept }, self.options).await?;
        system.moments.arithmetic = self.moments.arithmetic;
        Ok(Equation { system: Arc::new(system), solution, widening: None })
    }

    /// For the scores of a regression on `columns`, whose residuals are the slot `response` less `fitted`.
    pub fn widening(&self, response: usize, fitted: &Combined, columns: &[Combined]) -> Widening {
        let (mut moments, mut beta) = (self.moments.clone(), vec![DoubleDouble::ZERO; self.moments.slots()]);
        fitted.terms.iter().for_each(|&(slot, share)| beta[slot] = beta[slot] + share);
        let scaling = &mut moments.scaling;
        (scaling.scales[Y], scaling.centres[Y]) = (scaling.scales[response], scaling.centres[response]);
        let map =
            [vec![(ONES, 1.0.into())], Vec::new()].into_iter().chain(columns.iter().map(|column| column.terms.clone()));
        Widening { moments, response: response.checked_sub(X), beta, map: map.collect() }
    }
}
