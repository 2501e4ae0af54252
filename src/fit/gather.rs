//! Sums the moments, and sums them again if the sampled frame turns out not to suit the data.

use super::Precision;
use super::backend::{Backend, Summed};
use super::options::Names;
use crate::matrix::Design;
use crate::moments::{Arithmetic, Frame, Moments, Pooled, Y};
use crate::{Error, Result};

/// What is known of the frame, from one attempt to the next.
#[derive(Default)]
pub struct Framing {
    next: Option<Frame>,
    /// Every row has been seen, so a column that sums to zero is constant.
    scanned: bool,
    recentred: bool,
}

impl Framing {
    pub async fn gather(
        &mut self,
        backend: &mut Backend<'_>,
        design: &Design<'_>,
        names: &Names,
        arithmetic: Arithmetic,
        sweep: bool,
    ) -> Result<Summed> {
        let mut summed = backend.gram(design, self.next.take(), arithmetic, sweep).await?;
        let moments = &summed.moments;
        // A shift to the true means can only shrink the sums, and the ranges would undo it.
        if !self.scanned && !self.recentred && !(Y..moments.slots()).all(|slot| moments.in_range(slot)) {
            let ranges = backend.exact_ranges(design, names).await?;
            self.scanned = true;
            let constant = |slot: usize| moments.diagonal(slot) == 0.0 && ranges[slot - Y].low == ranges[slot - Y].high;
            if !(Y..moments.slots()).all(|slot| moments.in_range(slot) || constant(slot)) {
                let exact = Frame {
                    ties: moments.frame.ties.clone(),
                    ..Frame::from_ranges(&ranges, design.intercept, design.number())
                };
                summed = backend.gram(design, Some(exact), arithmetic, sweep).await?;
            }
        }
        // A frame suits the values, but cannot make up for their weights.
        let least = if arithmetic.product.uses_f64() { 1e-280 } else { 1e-30 };
        let lost = |&slot: &usize| {
            summed.moments.diagonal(slot) != 0.0 && !(least..1e37).contains(&summed.moments.diagonal(slot))
        };
        if let Some(slot) = (Y..summed.moments.slots()).filter(|_| design.weights.is_some()).find(lost) {
            return Err(Error::TinyWeights {
                column: names.of(slot),
                precision: Precision::of(arithmetic.product).name(),
            });
        }
        self.next = Some(summed.moments.frame.clone());
        Ok(summed)
    }

    /// Moves the next attempt's shift to the true means. False if that would gain nothing.
    pub fn recentre(&mut self, moments: &Moments, design: &Design) -> bool {
        let better = moments.recentred(design.number()).filter(|_| !self.recentred);
        self.recentred |= better.is_some();
        better.map(|frame| self.next = Some(frame)).is_some()
    }
}

/// The moments about a shift that is near the means, with no sweep.
pub async fn centred(
    backend: &mut Backend<'_>,
    design: &Design<'_>,
    names: &Names,
    arithmetic: Arithmetic,
) -> Result<Summed> {
    let mut framing = Framing::default();
    loop {
        let summed = framing.gather(backend, design, names, arithmetic, false).await?;
        if !framing.recentre(&summed.moments, design) {
            return Ok(summed);
        }
    }
}

/// Adds a chunk to the total, which a failure leaves as it was.
pub async fn pool(
    total: &mut Option<Pooled>,
    backend: &mut Backend<'_>,
    design: &Design<'_>,
    names: &Names,
    arithmetic: Arithmetic,
) -> Result<()> {
    let Summed { moments, sums, .. } = centred(backend, design, names, arithmetic).await?;
    let part = Pooled::new(moments, backend.read_sums(sums).await?);
    match total {
        Some(total) => total.merge(part),
        None => *total = Some(part),
    }
    Ok(())
}
