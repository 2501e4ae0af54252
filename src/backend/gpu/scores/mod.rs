//! The passes behind a robust covariance: the rows' factors, the sums of their scores, and the gram of either.

mod factors;
mod sums;
mod totals;

use super::GpuBackend;
use super::feed::{Feed, bindable_part};
use super::gram::GramSum;
use crate::Result;
use crate::data::Design;
use crate::device::Region;
use crate::moments::{Scaling, Symmetric};
use crate::number::{Arithmetic, Number, Rounding};

impl GpuBackend<'_> {
    /// The most rows whose factors fit one binding, and which one dispatch can read in any order.
    pub async fn most_scored(&self, design: &Design<'_>, scaling: &Scaling, wide: Number) -> Result<usize> {
        let design = design.unweighted();
        let feed = Feed::new(self.gpu(), &design, Some(scaling), wide).await?;
        let staged = feed.staging.as_ref().map_or(0, |_| self.most_staged(&design, feed.input.bytes()));
        let factors = self.gpu().caps.binding_bytes as usize / wide.bytes();
        Ok(feed.most_rows().max(staged).min(factors).min(self.most_rows(sums::per_row(self, design.columns(), wide))))
    }

    /// The gram of the rows, each times its factor in the product type.
    pub async fn gram_of_scores(
        &mut self,
        (design, scaling): (&Design<'_>, &Scaling),
        factors: &Region,
        arithmetic: Arithmetic,
    ) -> Result<(Symmetric, Rounding)> {
        let mut feed = self.feed(design, Some(scaling), arithmetic.product).await?;
        let mut total = GramSum::new(self, (feed.input, arithmetic), design.columns(), false).await?;
        for rows in feed.chunks(total.most_rows(self)) {
            let chunk = feed.load(&mut self.batch, rows.clone()).await?;
            let factors = bindable_part(&mut self.batch, factors, rows, arithmetic.product.bytes()).await?;
            total.add(self, chunk, Some(factors)).await?;
        }
        let (sums, rounding) = total.finish();
        Ok((self.read_sums(&sums).await?, rounding))
    }
}
