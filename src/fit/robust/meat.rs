//! M = Σssᵀ, summed piece by piece through the gram stage.

use super::scores::Scores;
use crate::Result;
use crate::fit::backend::Backend;
use crate::matrix::{Design, Matrix, Rows};
use crate::moments::{Arithmetic, Frame, Moments, ONES, Symmetric, Wide, X, Y};

pub struct Meat<'m> {
    moments: &'m Moments,
    /// By slot. y's entries mean nothing.
    pub sums: Symmetric,
    /// The diagonal with every part counted as positive, and the error of an entry relative to it.
    pub sizes: Vec<f64>,
    pub error: f64,
    /// The most that an entry has lost to underflow. Scores carry w², which can be tiny where w is not.
    pub underflow: f64,
    pub has_sums: bool,
}

impl<'m> Meat<'m> {
    pub fn new(moments: &'m Moments) -> Self {
        let slots = moments.slots();
        Self {
            moments,
            sums: Symmetric::zeros(slots, true),
            sizes: vec![0.0; slots],
            error: 0.0,
            underflow: 0.0,
            has_sums: false,
        }
    }

    /// Adds `times` · Σ (factor · z)(factor · z)ᵀ over the design's rows, which are read where they are.
    pub async fn add_rows(
        &mut self,
        backend: &mut Backend<'_>,
        design: &Design<'_>,
        mut factors: Vec<f64>,
        times: f64,
    ) -> Result<()> {
        factors.iter_mut().for_each(|factor| *factor *= *factor);
        let rows = Rows::new(&design.x, &design.y).weights(&Matrix::vector(factors));
        let design = Design::of(&rows, design.intercept, design.first_row)?;
        let frame = self.moments.frame.clone();
        self.add(backend, &design, frame, times / design.tally().weight_scale, ONES).await
    }

    /// Adds `times` · Σssᵀ.
    pub async fn add_sums(&mut self, backend: &mut Backend<'_>, sums: &Scores, times: f64) -> Result<()> {
        if sums.rows() == 0 {
            return Ok(());
        }
        self.has_sums = true;
        self.add(backend, &sums.design()?, Frame::identity(sums.slots - X), times, Y).await
    }

    async fn add(
        &mut self,
        backend: &mut Backend<'_>,
        design: &Design<'_>,
        frame: Frame,
        times: f64,
        ones: usize,
    ) -> Result<()> {
        // Sums of scores have no frame to keep them within the range of a narrow type.
        let arithmetic =
            if ones == Y { Arithmetic::uniform(self.moments.arithmetic.wide) } else { self.moments.arithmetic };
        let summed = backend.gram(design, Some(frame), arithmetic, false).await?;
        let part = backend.read_sums(summed.sums).await?;
        let from = |slot: usize| if slot == ONES { ones } else { slot };
        for i in 0..part.order {
            for (j, index) in (i..).zip(self.sums.row(i)) {
                self.sums.set_at(index, self.sums.at(index).add_product(part.get(from(i), from(j)), Wide::from(times)));
            }
            self.sizes[i] += times.abs() * part.get(from(i), from(i)).hi;
        }
        let least = if arithmetic.product.uses_f64() { 1e-300 } else { 1e-36 };
        self.underflow += design.rows() as f64 * (times.abs() * least + 1e-300);
        self.error = self.error.max(summed.moments.rounding.lone);
        Ok(())
    }
}
