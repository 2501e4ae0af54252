//! Sums the moments, and sums them again if the sampled frame turns out not to suit the data.

use super::backend::{Backend, Summed};
use super::options::Names;
use crate::Result;
use crate::matrix::Design;
use crate::moments::{Arithmetic, Frame, Moments, Y};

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
        if !self.scanned && !(Y..moments.slots()).all(|slot| moments.in_range(slot)) {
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
