//! The line of every window: from the GPU or in f64 on the CPU, and again in two f64 where that falls short.

use std::ops::Range;

use futures_lite::future::yield_now;
use rayon::prelude::*;

use super::Backend;
use super::cpu::windows::Windows;
use crate::Result;
use crate::data::memory::untouched;
use crate::data::{Design, Series, Weights};
use crate::error::{ON_DEVICE, check_memory};
use crate::moments::WindowRules;
use crate::number::Number;

/// The windows between two looks at the interrupt, for a few columns.
const STRETCH: usize = 1 << 22;

/// A run's series, its rows, and their lines.
type Run<'l> = (usize, Range<usize>, &'l mut [f64]);

fn runs<'l>(series: Series, width: usize, mut lines: &'l mut [f64]) -> Vec<Run<'l>> {
    let mut done = 0;
    let cut = |(start, ends): (usize, Range<usize>)| {
        let own = lines.split_off_mut(..(ends.end - done) * width).expect("every row has a line");
        (start, ends.clone(), &mut own[(ends.start - std::mem::replace(&mut done, ends.end)) * width..])
    };
    series.runs(usize::MAX).map(cut).collect()
}

impl Backend<'_> {
    /// A line for each row, which means nothing unless a window ends there. With `is_extended`, two f64 are the only attempt.
    pub async fn windows(
        &mut self,
        design: &Design<'_>,
        (series, rules): (Series<'_>, WindowRules),
        is_extended: bool,
    ) -> Result<Vec<f64>> {
        let width = rules.width();
        check_memory("the windows' fits", 8 * design.rows() as u128 * width as u128)?;
        let (mut lines, mut is_first) = (untouched(design.rows() * width), true);
        if let Some(stages) = self.gpu().filter(|_| !is_extended) {
            is_first = !stages.windows(design, series, rules, &mut lines).await?;
        }
        self.left |= is_first;
        let is_done = |lines: &[f64]| lines.chunks(width).all(|line| rules.is_done(line));
        let mut runs = runs(series, width, &mut lines);
        if !is_first {
            runs = runs.into_par_iter().filter(|(.., lines)| !is_done(lines)).collect();
        }
        let (x, y) = match design.x.is_resident() && !runs.is_empty() {
            true => (self.stages().download(&design.x).await?, self.stages().download(&design.y).await?),
            false => (design.x.clone(), design.y.clone()),
        };
        let mut rest = &mut runs[..];
        while !rest.is_empty() {
            let ((x, y), weights) =
                (x.host().zip(y.host()).ok_or(ON_DEVICE)?, design.weights.as_ref().map(Weights::view));
            let (windows, end) =
                (Windows { x, y, weights, series, rules }, rest[0].1.start + STRETCH / (1 + width.pow(3) / 4096));
            let count = rest.partition_point(|(_, ends, _)| ends.start < end).max(4 * rayon::current_num_threads());
            let some = rest.split_off_mut(..count.min(rest.len())).expect("it has that many");
            some.par_iter_mut().for_each(|(start, ends, lines)| {
                if !is_extended {
                    windows.fit(Number::F64, (*start, ends.clone()), lines, is_first);
                }
                if is_extended || !is_done(lines) {
                    windows.fit(Number::F64x2, (*start, ends.clone()), lines, is_extended);
                }
            });
            yield_now().await;
        }
        Ok(lines)
    }
}
