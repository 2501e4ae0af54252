//! The polynomials that are orthogonal over a column's values, learned in one pass. The first gives the mean and the deviation.
//!
//! Each value is folded into the recurrence by plane rotations (Gragg and Harrod, 1984), so no power of it is ever summed.

use serde::{Deserialize, Serialize};

use super::program::Statistic;

/// pₖ₊₁(t) = (t − alpha[k])·pₖ(t) − beta[k]·pₖ₋₁(t), where t = x − shift. beta[0] is the number of values.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Recurrence {
    shift: f64,
    alpha: Vec<f64>,
    beta: Vec<f64>,
}

pub struct Learner {
    recurrence: Recurrence,
    degree: usize,
    /// Up to one more than the degree.
    distinct: Vec<f64>,
}

impl Learner {
    pub fn new(degree: usize) -> Self {
        Self { recurrence: Recurrence::default(), degree, distinct: Vec::new() }
    }

    pub fn add(&mut self, value: f64) {
        let Recurrence { shift, alpha, beta } = &mut self.recurrence;
        if alpha.is_empty() {
            *shift = value;
        }
        if self.distinct.len() <= self.degree && !self.distinct.contains(&value) {
            self.distinct.push(value);
        }
        let t = value - *shift;
        if alpha.len() <= self.degree {
            alpha.push(t);
            beta.push(0.0);
        }
        // The squared cosine and sine of the last rotation, the square of what it left over, and its shift of the diagonal.
        let (mut cos, mut sin, mut bulge, mut moved) = (1.0, 0.0, 1.0, 0.0);
        for (alpha, beta) in alpha.iter_mut().zip(beta) {
            let (length, old, old_sin) = (*beta + bulge, *beta, sin);
            *beta = cos * length;
            (cos, sin) = if length > 0.0 { (old / length, bulge / length) } else { (1.0, 0.0) };
            let next = sin * (*alpha - t) - cos * moved;
            *alpha -= next - moved;
            (moved, bulge) = (next, if sin > 0.0 { next * next / sin } else { old_sin * old });
        }
    }

    /// Or else the number of distinct values, which is too few for the degree.
    pub fn finish(self) -> Result<Recurrence, usize> {
        if self.distinct.len() > self.degree { Ok(self.recurrence) } else { Err(self.distinct.len()) }
    }
}

impl Recurrence {
    pub fn reaches(&self, degree: usize) -> bool {
        self.alpha.len().min(self.beta.len()) > degree
    }

    pub(super) fn apply(&self, statistic: Statistic, mut values: Vec<f64>) -> Vec<f64> {
        let Self { shift, alpha, beta } = self;
        let deviation = (beta[1] * beta[0] / (beta[0] - 1.0)).sqrt();
        let roots: Vec<f64> = beta.iter().map(|beta| beta.sqrt()).collect();
        for value in &mut values {
            let t = *value - shift;
            let step = |(before, last): (f64, f64), k: usize| {
                (last, ((t - alpha[k]) * last - roots[k] * before) / roots[k + 1])
            };
            *value = match statistic {
                Statistic::Mean => shift + alpha[0],
                Statistic::Deviation => deviation,
                Statistic::Scaled => (t - alpha[0]) / deviation,
                Statistic::Polynomial(degree) => (0..degree).fold((0.0, 1.0 / roots[0]), step).1,
            };
        }
        values
    }
}
