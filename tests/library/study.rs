//! A sample with weights and clusters, and the ways to feed it to an engine.

use std::convert::Infallible;
use std::ops::Range;

use super::exact::worst;
use super::sample::{Order, Sample, normal};
use super::textbook::Textbook;
use crate::{Covariance, Engine, Fit, Matrix, Rows, Selection, Source, Warning};

#[derive(Clone)]
pub struct Study {
    pub sample: Sample,
    pub weights: Option<Vec<f64>>,
    pub clusters: Vec<Vec<u64>>,
}

impl From<Sample> for Study {
    fn from(sample: Sample) -> Self {
        Self { sample, weights: None, clusters: Vec::new() }
    }
}

impl Study {
    /// A trend in years, a dummy and a skewed column, with errors that grow with the last and persist from row to row.
    pub fn panel(rows: usize, as_f32: bool) -> Self {
        let mut shock = 0.0;
        Self::from(Sample::new(rows, 3, as_f32, 11, |index, row, random| {
            row.copy_from_slice(&[
                1990.0 + 30.0 * index as f64 / rows as f64,
                f64::from(random.bool()),
                normal(random).exp(),
            ]);
            shock = 0.6 * shock + normal(random);
            0.2 * row[0] - 3.0 * row[1] + 1.5 * row[2] + shock * (1.0 + row[2])
        }))
    }

    /// Over four orders of magnitude, with every ninth zero.
    pub fn weighted(self) -> Self {
        let mut random = fastrand::Rng::with_seed(4);
        let weight = |row: usize| if row % 9 == 4 { 0.0 } else { 1e3 * (1.5 * normal(&mut random)).exp() };
        Self { weights: Some((0..self.sample.rows()).map(weight).collect()), ..self }
    }

    /// The first dimension is sorted, and the second is not.
    pub fn clustered(self, dimensions: usize) -> Self {
        let rows = 0..self.sample.rows() as u64;
        let both = [rows.clone().map(|row| u64::MAX - row / 23).collect(), rows.map(|row| row * 7 % 13).collect()];
        Self { clusters: both[..dimensions].to_vec(), ..self }
    }

    /// The same without these columns.
    pub fn without(&self, left_out: &[usize]) -> Self {
        Self { sample: self.sample.without(left_out), ..self.clone() }
    }

    pub fn part(&self, rows: Range<usize>, order: Order, on: Option<&Engine>) -> Rows<'static> {
        let columns = self.sample.columns;
        let (x, y) =
            (self.sample.x[rows.start * columns..rows.end * columns].to_vec(), self.sample.y[rows.clone()].to_vec());
        let (x, y) = Sample { x, y, columns, as_f32: self.sample.as_f32 }.laid_out(order, on);
        let mut part = Rows::new(&x, &y);
        if let Some(weights) = &self.weights {
            part = part.weights(&Matrix::vector(weights[rows.clone()].to_vec()));
        }
        self.clusters.iter().fold(part, |part, labels| part.cluster(labels[rows.clone()].to_vec()))
    }

    pub fn whole(&self, on: Option<&Engine>) -> Rows<'static> {
        self.part(0..self.sample.rows(), Order::Rows, on)
    }

    pub fn chunks(&self, size: usize) -> Vec<Rows<'static>> {
        let rows = self.sample.rows();
        (0..rows).step_by(size).map(|start| self.part(start..rows.min(start + size), Order::Columns, None)).collect()
    }

    pub fn replayed(&self, size: usize) -> Source<'static> {
        let chunks = self.chunks(size);
        Source::replay(move || chunks.clone().into_iter().map(Ok::<_, Infallible>))
    }

    /// With a block for X, or else for each of its columns.
    pub fn selected(&self, engine: &Engine, together: bool) -> Selection {
        let (mut data, (x, y)) = (engine.dataset(), self.sample.laid_out(Order::Columns, None));
        let names: Vec<String> = (0..x.columns()).map(|column| format!("c{column}")).collect();
        match together {
            true => data.add_columns(&names, &x).unwrap(),
            false => (0..x.columns())
                .rev()
                .for_each(|at| data.add_columns([&names[at]], &x.some_columns(at..at + 1)).unwrap()),
        }
        data.add_columns(["response"], &y).unwrap();
        self.weights.iter().for_each(|weights| data.add_weights("w", &Matrix::vector(weights)).unwrap());
        let factors = || ["a", "b"].into_iter().zip(&self.clusters);
        factors().for_each(|(name, labels)| data.add_factor(name, labels.clone()).unwrap());
        let selection = self.weights.iter().fold(data.select("response", names), |selection, _| selection.weights("w"));
        factors().fold(selection, |selection, (name, _)| selection.cluster(name))
    }

    pub fn textbook(&self, intercept: bool, kind: Covariance) -> Textbook {
        Textbook::of(&self.sample, intercept, self.weights.as_deref(), kind, &self.clusters)
    }
}

pub fn relative(got: Option<f64>, want: f64) -> f64 {
    (got.unwrap() / want - 1.0).abs()
}

/// Correct digits of the coefficients, and of the standard errors.
pub fn digits(fit: &Fit, want: &Textbook) -> (f64, f64) {
    let each = || fit.coefficients().iter().zip(fit.std_errors()).zip(want.coefficients.iter().zip(&want.std_errors));
    let of_estimates = worst(each().map(|((got, _), (want, se))| (got - want).abs() / want.abs().max(*se)));
    (of_estimates, worst(each().map(|((_, got), (_, want))| relative(*got, *want))))
}

pub fn check(fit: &Fit, want: &Textbook, least: f64, label: &str) {
    let (of_estimates, of_errors) = digits(fit, want);
    let mut others = vec![relative(fit.sigma(), want.sigma), relative(fit.log_likelihood(), want.log_likelihood)];
    others.extend(fit.has_constant().then(|| (fit.r_squared().unwrap() - want.r_squared).abs()));
    let found = [of_estimates, of_errors, worst(others)];
    assert!(found.iter().all(|&digits| digits >= least), "{label}: {found:?}\n{fit}");
    assert!(fit.digits() <= of_estimates, "{label}: claims {} digits and has {of_estimates:.1}", fit.digits());
}

/// Asserts that the terms have the digits that are claimed for them, and that a claim under 4 comes with a warning.
pub fn check_claims(fit: &Fit, want: &Textbook, label: &str) {
    let terms = fit.terms();
    assert_eq!(terms.len(), want.coefficients.len(), "{label}");
    let each = || terms.iter().zip(want.coefficients.iter().zip(&want.std_errors));
    let warns = |kind: fn(&Warning) -> bool| fit.warnings().iter().any(kind);
    let is_exact = warns(|warning| matches!(warning, Warning::ExactFit | Warning::ConstantResponse));
    let of_estimates = worst(each().map(|(term, (want, std_error))| match term.estimate {
        0.0 if is_exact && want.abs() < 1e-9 => 0.0,
        got => (got - want).abs() / want.abs().max(*std_error),
    }));
    assert!(fit.digits() <= of_estimates, "{label}: it has {of_estimates:.2} digits\n{fit}");
    assert!(fit.digits() >= 4.0 || warns(|warning| matches!(warning, Warning::FewDigits { .. })), "{label}\n{fit}");
    // A row that was taken to have a leverage of 1 is left out, and the warning says so.
    if let Some(claimed) = fit.std_error_digits().filter(|_| !warns(|w| matches!(w, Warning::FullLeverage { .. }))) {
        let of_errors = worst(each().filter_map(|(term, (_, want))| Some((term.std_error? / want - 1.0).abs())));
        assert!(claimed <= of_errors, "{label}: its standard errors have {of_errors:.2} digits\n{fit}");
        assert!(claimed >= 4.0 || warns(|w| matches!(w, Warning::FewStdErrorDigits { .. })), "{label}\n{fit}");
    }
}
