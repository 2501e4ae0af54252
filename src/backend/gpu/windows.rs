//! The first attempt at a fit for each window, in f64.

use std::ops::Range;

use bytemuck::cast_slice;
use rayon::prelude::*;

use super::GpuBackend;
use super::feed::{Feed, WeightForm, unused};
use super::sending::piece;
use crate::Result;
use crate::data::{Design, Series};
use crate::device::Region;
use crate::device::kernel::{Kernel, Variant, rolling};
use crate::moments::{Pivots, Scaling, WindowRules, X};
use crate::number::{Arithmetic, Number, Rounding, input_rounding};

/// What the kernel takes. Each tile sums its own rows, which a longer window would make the larger part of the work.
const MOST_COLUMNS: usize = 16;
const LONGEST: usize = 4096;
/// As in templates/rolling.wgsl.tera.
const RUN: usize = 64;

/// The first row of a series, and the rows that some of its windows end at.
type Tile = (usize, Range<usize>);

impl GpuBackend<'_> {
    /// Writes the line of every window. False if the device cannot take them.
    pub async fn windows(
        &mut self,
        design: &Design<'_>,
        series: Series<'_>,
        rules: WindowRules,
        lines: &mut [f64],
    ) -> Result<bool> {
        let (columns, width) = (design.columns(), rules.width());
        if columns > MOST_COLUMNS || series.length > LONGEST || !self.passes(Number::F64).await? {
            return Ok(false);
        }
        let identity = Scaling::identity(columns);
        let mut feed = Feed::new(self.gpu(), design, Some(&identity), Number::F64).await?;
        let variant = self.select(Kernel::Rolling, feed.input, Number::F64, columns)?;
        let (size, slots) = (variant.workgroup_size() as usize, X + columns);
        let per_row = self.share((slots * slots * (size + slots + series.length / size)) as f64, Number::F64);
        let bound =
            if feed.most_rows() < design.rows() { feed.most_rows().saturating_sub(series.length) } else { usize::MAX };
        let most = bound.min(piece(self.gpu(), 8 * width)).min(self.most_rows(per_row).max(size));
        if most < size {
            return Ok(false);
        }
        let (tiles, mut waiting) = (series.runs(size).collect::<Vec<_>>(), None);
        let mut rest = &tiles[..];
        while !rest.is_empty() || waiting.is_some() {
            // The device works on the next chunk while the host copies this one.
            let read = match waiting.take() {
                Some((ends, found)) => Some((ends, self.batch.read(&[&found]).await?)),
                None => None,
            };
            if let Some((_, first)) = rest.first() {
                let count = rest.partition_point(|(_, ends)| ends.end - first.start <= most);
                let some = rest.split_off(..count).expect("it has that many");
                waiting = Some(self.start_windows((variant, &mut feed), design, (series, rules), some).await?);
            }
            if let Some((Range { start, end }, read)) = read {
                let (found, lines) = (cast_slice::<u8, f64>(read.part(0)), &mut lines[start * width..end * width]);
                let per_weight = design.row_counts().weight_scale.sqrt().recip();
                lines.par_chunks_mut(1024 * width).zip(found.par_chunks(1024 * width)).for_each(|(lines, found)| {
                    lines.copy_from_slice(found);
                    lines[2 * rules.terms..].iter_mut().step_by(width).for_each(|sigma| *sigma *= per_weight);
                });
            }
        }
        Ok(true)
    }

    /// Returns the rows from the first window's end to the last one's, and their lines.
    async fn start_windows(
        &mut self,
        (variant, feed): (&'static Variant, &mut Feed<'_>),
        design: &Design<'_>,
        (series, rules): (Series<'_>, WindowRules),
        tiles: &[Tile],
    ) -> Result<(Range<usize>, Region)> {
        let (gpu, ends) = (self.gpu(), tiles[0].1.start..tiles[tiles.len() - 1].1.end);
        let first = series.first_row(tiles[0].0, ends.start);
        let chunk = feed.load(&mut self.batch, first..ends.end).await?;
        let roots = feed.factors(&mut self.batch, first..ends.end, Number::F64, WeightForm::Root).await?;
        let word =
            |(start, ends): &Tile| [start.saturating_sub(first), ends.start - first, ends.len()].map(|at| at as u32);
        let words: Vec<[u32; 3]> = tiles.iter().map(word).collect();
        let found = gpu.scratch("the windows' fits", (8 * ends.len() * rules.width()) as u64).await?;
        let rounding =
            Rounding::new(Arithmetic::uniform(Number::F64), RUN + 2 + series.length / RUN, 1, X + design.columns());
        let params = rolling::Params {
            tiles: tiles.len() as u32,
            length: series.length as u32,
            intercept: rules.intercept.into(),
            first: (ends.start - first) as u32,
            error: rounding.tied as f32,
            relative: Pivots::relative(rounding, rules.stored) as f32,
            rounding: input_rounding(rules.stored) as f32,
        };
        let bindings = rolling::Bindings {
            params,
            view: chunk.view,
            x_cells: chunk.x_cells,
            y_cells: chunk.y_cells,
            tiles: gpu.storage("the windows", cast_slice(&words)).await?,
            found: found.clone(),
            weighted: roots.is_some(),
            factors: roots.unwrap_or_else(unused),
        };
        self.batch.dispatch(variant, bindings, self.folded(tiles.len())).await?;
        self.batch.submit().await?;
        Ok((ends, found))
    }
}
