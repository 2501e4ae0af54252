//! Each row's factor, from its residual and leverage, none of which leaves the device.

use crate::Result;
use crate::backend::gpu::feed::{WeightForm, unused};
use crate::backend::gpu::project::{Fused, Product};
use crate::backend::gpu::{GpuBackend, packed};
use crate::data::Design;
use crate::device::Region;
use crate::device::kernel::{Kernel, scores_factors};
use crate::moments::{Gaps, Scoring};

/// Most rows have a gap above this, and would queue to report it. It costs 0.004 digits to assume that one is there.
const WIDE_GAP: f32 = 0.99;

impl GpuBackend<'_> {
    /// `ratio` takes the design's weights to the scale that the scoring has.
    pub async fn score_factors(
        &mut self,
        design: &Design<'_>,
        scoring: &Scoring<'_>,
        ratio: f64,
    ) -> Result<(Region, Gaps)> {
        let (gpu, wide, unweighted) = (self.gpu(), scoring.line.number, design.unweighted());
        let variant = self.select(Kernel::ScoresFactors, scoring.number, wide, 1)?;
        let mut feed = self.feed(design, Some(scoring.line.scaling), wide).await?;
        let mut leverage = match scoring.power {
            0 => None,
            _ => Some(Product::new(self, &unweighted, &scoring.b, true).await?),
        };
        let most_rows = leverage.as_ref().map_or(usize::MAX, |pass| pass.chunks[0].len());
        let residuals = Fused::new(self, &feed, &scoring.line, (true, most_rows)).await?;
        let factors = gpu.scratch("the scores", (design.rows() * scoring.number.bytes()) as u64).await?;
        let gaps = gpu.scratch("the scores", 8).await?;
        self.batch.clear(&gaps);
        let multipliers =
            Region::constant(&packed::encode(wide, 1, |lane| [ratio, scoring.unit, 0.0, 0.0][lane].into()));

        for rows in &residuals.chunks {
            let chunk = feed.load(&mut self.batch, rows.clone()).await?;
            residuals.run(self, (&chunk, None), false).await?;
            drop(chunk);
            let weights = feed.factors(&mut self.batch, rows.clone(), wide, WeightForm::Plain).await?;
            let params = scores_factors::Params {
                rows: rows.len() as u32,
                first: rows.start as u32,
                has_weights: weights.is_some().into(),
                power: scoring.power,
                least_gap: scoring.least_gap as f32,
                wide_gap: WIDE_GAP,
            };
            let bindings = scores_factors::Bindings {
                params,
                multipliers: multipliers.clone(),
                by_row: residuals.by_row.clone(),
                leverage: match &mut leverage {
                    Some(pass) => pass.run(self, rows.clone()).await?,
                    None => unused(),
                },
                weights: weights.unwrap_or_else(unused),
                factors: factors.clone(),
                gaps: gaps.clone(),
            };
            self.batch.dispatch(variant, bindings, self.enough(variant, rows.len())).await?;
        }
        if leverage.is_none() {
            return Ok((factors, Gaps::NONE));
        }
        let [least, left_out] = self.words([(&gaps, 0), (&gaps, 1)]).await?;
        let least = if least == 0 { WIDE_GAP } else { f32::from_bits(!(least as u32)) };
        Ok((factors, Gaps { least: least.into(), full_leverage: left_out as u64 }))
    }
}
