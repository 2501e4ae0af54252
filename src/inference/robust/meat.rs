//! M = Σssᵀ, summed piece by piece through the gram stage.

use super::scores::Scores;
use crate::Result;
use crate::backend::Backend;
use crate::data::{Design, Matrix, Rows};
use crate::moments::{Moments, ONES, Scaling, Symmetric, X, Y};
use crate::number::{Arithmetic, DoubleDouble, Number, unit_scale};
use crate::solve::solution::Solution;

#[derive(Clone)]
pub struct Meat {
    /// A power of two that brings the residuals near 1, so that their squares suit f32.
    pub unit: f64,
    /// By slot. y's entries mean nothing.
    pub sums: Symmetric,
    /// The diagonal with every part counted as positive, and the error of an entry relative to it.
    pub sizes: Vec<f64>,
    pub error: f64,
    /// The most that an entry has lost to underflow. Scores carry w², which can be tiny where w is not.
    pub underflow: f64,
    pub has_sums: bool,
    /// The least 1 − h that HC2 or HC3 divided by, and the rows that they left out.
    pub least_gap: f64,
    pub full_leverage: u64,
}

impl Meat {
    /// None if there are no residuals.
    pub fn new(moments: &Moments, solution: &Solution) -> Option<Self> {
        let slots = moments.slots();
        (!solution.exact && solution.rss.hi > 0.0).then(|| Self {
            unit: unit_scale((solution.rss.hi / moments.mass().hi).sqrt(), Number::F64),
            sums: Symmetric::zeros(slots, true),
            sizes: vec![0.0; slots],
            error: 0.0,
            underflow: 0.0,
            has_sums: false,
            least_gap: 1.0,
            full_leverage: 0,
        })
    }

    /// Adds that of other rows.
    pub fn merge(&mut self, other: &Self) {
        let ratio = (self.unit / other.unit).powi(2);
        (0..self.sums.hi.len()).for_each(|at| self.sums.set_at(at, self.sums.at(at) + other.sums.at(at).scaled(ratio)));
        self.sizes.iter_mut().zip(&other.sizes).for_each(|(size, more)| *size += more * ratio);
        (self.error, self.underflow) = (self.error.max(other.error), self.underflow + other.underflow * ratio);
        self.least_gap = self.least_gap.min(other.least_gap);
        self.full_leverage += other.full_leverage;
    }

    /// Adds `times` · Σ (factor · z)(factor · z)ᵀ over the design's rows, which are read where they are.
    pub async fn add_rows(
        &mut self,
        backend: &mut Backend<'_>,
        moments: &Moments,
        design: &Design<'_>,
        mut factors: Vec<f64>,
        times: f64,
    ) -> Result<()> {
        factors.iter_mut().for_each(|factor| *factor *= *factor);
        let rows = Rows::new(&design.x, &design.y).weights(&Matrix::vector(factors));
        let design = Design::of(&rows, design.intercept, design.first_row)?;
        self.add(
            backend,
            &design,
            (moments.scaling.clone(), moments.arithmetic),
            times / design.row_counts().weight_scale,
            ONES,
        )
        .await
    }

    /// Adds `times` · Σssᵀ.
    pub async fn add_sums(
        &mut self,
        backend: &mut Backend<'_>,
        moments: &Moments,
        sums: &Scores,
        times: f64,
    ) -> Result<()> {
        if sums.rows() == 0 {
            return Ok(());
        }
        self.has_sums = true;
        // Sums of scores have no scaling to keep them within the range of a narrow type.
        let unscaled = (Scaling::identity(sums.slots - X), Arithmetic::uniform(moments.arithmetic.wide));
        self.add(backend, &sums.design()?, unscaled, times, Y).await
    }

    async fn add(
        &mut self,
        backend: &mut Backend<'_>,
        design: &Design<'_>,
        (scaling, arithmetic): (Scaling, Arithmetic),
        times: f64,
        ones: usize,
    ) -> Result<()> {
        let summed = backend.gram(design, Some(scaling), arithmetic, false).await?;
        let part = backend.read_sums(summed.sums).await?;
        let from = |slot: usize| if slot == ONES { ones } else { slot };
        for i in 0..part.order {
            for (j, index) in (i..).zip(self.sums.row(i)) {
                self.sums.set_at(
                    index,
                    self.sums.at(index).add_product(part.get(from(i), from(j)), DoubleDouble::from(times)),
                );
            }
            self.sizes[i] += times.abs() * part.get(from(i), from(i)).hi;
        }
        let least = if arithmetic.product.uses_f64() { 1e-300 } else { 1e-36 };
        self.underflow += design.rows() as f64 * (times.abs() * least + 1e-300);
        self.error = self.error.max(summed.moments.rounding.lone);
        Ok(())
    }
}
