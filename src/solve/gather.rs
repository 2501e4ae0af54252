//! Sums the moments, and sums them again if the sampled scaling turns out not to suit the data.

use std::borrow::Cow;

use super::{enough_rows, resolution};
use crate::backend::{Backend, GramPass};
use crate::data::{Design, Names};
use crate::moments::{MergedMoments, Moments, Range, Scaling, Y};
use crate::number::Arithmetic;
use crate::options::Options;
use crate::{Error, Result};

/// What is known of the scaling, from one attempt to the next.
#[derive(Default)]
pub struct ScalingSearch {
    next: Option<Scaling>,
    /// Once every row has been seen.
    ranges: Option<Vec<Range>>,
    recentred: bool,
}

impl ScalingSearch {
    /// The moments may be in wider arithmetic than was asked for, if the weights need its range.
    pub async fn gather(
        &mut self,
        backend: &mut Backend<'_>,
        design: &Design<'_>,
        names: &Names,
        mut arithmetic: Arithmetic,
        sweep: bool,
    ) -> Result<GramPass> {
        // No sample would meet every sparse column.
        if design.sparse().is_some() && self.ranges.is_none() {
            let ranges = self.ranges.insert(backend.exact_ranges(design, names).await?);
            self.next = Some(Scaling::from_ranges(ranges, design.intercept, design.number()));
        }
        loop {
            let summed = backend.gram(design, self.next.take(), arithmetic, sweep).await?;
            let (moments, slots) = (&summed.moments, Y..summed.moments.slots());
            self.next = Some(moments.scaling.clone());
            if self.ranges.is_none() && !slots.clone().all(|slot| moments.in_range(slot)) {
                let ranges = self.ranges.insert(backend.exact_ranges(design, names).await?);
                let constant =
                    |slot: usize| moments.diagonal(slot) == 0.0 && ranges[slot - Y].low == ranges[slot - Y].high;
                // A shift to the true means can only shrink the sums, and the ranges would undo it.
                if !self.recentred && !slots.clone().all(|slot| moments.in_range(slot) || constant(slot)) {
                    let exact = Scaling::from_ranges(ranges, design.intercept, design.number());
                    self.next = Some(Scaling { ties: moments.scaling.ties.clone(), ..exact });
                    continue;
                }
            }
            let in_f32 = !arithmetic.product.uses_f64() || (sweep && backend.sweeps_in_f32());
            match slots.filter(|_| design.weights.is_some()).find(|&slot| self.is_lost(design, moments, slot, in_f32)) {
                None => return Ok(summed),
                Some(_) if arithmetic.product != arithmetic.wide => arithmetic = Arithmetic::uniform(arithmetic.wide),
                Some(slot) => return Err(Error::WeightRange { column: names.of(slot) }),
            }
        }
    }

    /// Whether a column's weighted squares left the arithmetic's range. A scaling suits the values, but cannot make up for their weights.
    fn is_lost(&self, design: &Design, moments: &Moments, slot: usize, in_f32: bool) -> bool {
        // On the device, the ranges include the rows of no weight.
        let ranges = self.ranges.as_ref().filter(|_| !design.x.is_resident() || moments.row_counts.zero_weights == 0);
        match moments.diagonal(slot) {
            0.0 => ranges.is_some_and(|ranges| ranges[slot - Y].low < ranges[slot - Y].high),
            squares => !(if in_f32 { 1e-30 } else { 1e-280 }..1e37).contains(&squares),
        }
    }

    /// Moves the next attempt's shift to the true means. False if that would gain nothing.
    pub fn recentre(&mut self, moments: &Moments, design: &Design) -> bool {
        let better = moments.recentred(design.number()).filter(|_| !self.recentred);
        self.recentred |= better.is_some();
        better.map(|scaling| self.next = Some(scaling)).is_some()
    }
}

/// The moments about a shift that is near the means, with no sweep.
pub async fn centred(
    backend: &mut Backend<'_>,
    design: &Design<'_>,
    names: &Names,
    arithmetic: Arithmetic,
) -> Result<GramPass> {
    let mut search = ScalingSearch::default();
    loop {
        let summed = search.gather(backend, design, names, arithmetic, false).await?;
        if !search.recentre(&summed.moments, design) {
            return Ok(summed);
        }
    }
}

/// Pooled moments, with the ridge if there is one, and their first sweep.
pub async fn swept(
    backend: &mut Backend<'_>,
    pooled: &MergedMoments,
    options: &Options,
    arithmetic: Arithmetic,
) -> Result<GramPass> {
    enough_rows(pooled.row_counts.rows, options.least_rows(pooled.scaling.columns()))?;
    let (given, mut pooled) = (pooled, Cow::Borrowed(pooled));
    let [penalties, unpenalised] =
        if options.ridge > 0.0 { pooled.to_mut().penalise(options.ridge) } else { Default::default() };
    let underflows = |slot: usize| {
        pooled.scaling.scales[slot] < 1e-14 * given.scaling.scales[slot] && given.sums.get(slot, slot).hi > 0.0
    };
    if !arithmetic.wide.uses_f64() && (0..penalties.len()).any(underflows) {
        return Err(Error::Ridge {
            reason: "a column is too small beside λ for a device without f64: change its units, or use the CPU engine",
        });
    }
    let moments = Moments { penalties, unpenalised, ..pooled.moments(arithmetic) };
    let sums = backend.hold(&pooled.sums, arithmetic.wide).await?;
    let swept = Some(backend.sweep(&sums, &moments.pivots()).await?);
    Ok(GramPass { moments, sums, swept })
}

/// Adds a chunk to the total, which a failure leaves as it was.
pub async fn pool(
    total: &mut Option<MergedMoments>,
    backend: &mut Backend<'_>,
    design: &Design<'_>,
    names: &Names,
    arithmetic: Arithmetic,
) -> Result<()> {
    let GramPass { moments, sums, .. } = centred(backend, design, names, arithmetic).await?;
    let resolution = Some(resolution::of(backend, design, moments.arithmetic.wide).await?);
    let part = MergedMoments::new(Moments { resolution, ..moments }, backend.read_sums(sums).await?);
    match total {
        Some(total) => total.merge(part),
        None => *total = Some(part),
    }
    Ok(())
}
