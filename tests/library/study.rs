//! A sample with weights and clusters, and the ways to feed it to an engine.

use std::convert::Infallible;
use std::ops::Range;

use super::exact::worst;
use super::sample::{Order, Sample, normal};
use super::textbook::Textbook;
use crate::{Covariance, Engine, Fit, Matrix, Rows, Source};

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
    assert!(fit.digits() <= of_estimates + 1.0, "{label}: claims {} digits and has {of_estimates:.1}", fit.digits());
}
