//! The scores of the rows seen so far, for a fit's own last pass and for an accumulator's second.

use futures_lite::future::yield_now;

use super::clusters::{ClusterSums, by_dimension, share};
use super::{Equation, Meat, Pass, Sandwich, Windows};
use crate::backend::Backend;
use crate::data::{ClusterSizes, Design, Weights};
use crate::device::Region;
use crate::moments::{Gaps, Moments, Runs, ScoreGram, Scores};
use crate::options::Covariance;
use crate::{Error, Result};

#[derive(Clone)]
pub struct Totals {
    pub rows: u64,
    /// None if the fit leaves no residuals. The clusters are then only counted.
    pub(super) meat: Option<Meat>,
    /// By grouping: the number of clusters in all the rows. Empty if that is not known.
    pub(super) counts: Vec<usize>,
    /// By grouping. Empty until some cluster may have rows in another piece.
    pub(super) clusters: Vec<ClusterSums>,
    pub(super) windows: Option<Windows>,
}

/// What the back end found in one piece. Nothing is added until all of it is there, so that it can be tried again.
struct Found {
    gaps: Gaps,
    /// Each with what it counts for.
    grams: Vec<(ScoreGram, f64)>,
    /// What the host must add to other pieces' sums: by grouping, or the scores at the piece's start and end.
    sums: Vec<Scores>,
    /// By grouping, in their place for one that a device adds up.
    held: Vec<Option<Region>>,
}

impl Totals {
    pub fn new(equation: &Equation) -> Self {
        Self {
            rows: 0,
            meat: Meat::new(equation.of_rows(), &equation.solution),
            counts: Vec::new(),
            clusters: Vec::new(),
            windows: None,
        }
    }

    pub fn has_residuals(&self) -> bool {
        self.meat.is_some()
    }

    pub(super) fn expect(&mut self, sizes: ClusterSizes) {
        self.clusters = sizes.0.into_iter().map(ClusterSums::of_sizes).collect();
    }

    /// Adds a chunk. If the counts are known and the sizes are not, it must be all the rows.
    pub async fn add(&mut self, backend: &mut Backend<'_>, pass: &Pass<'_>, chunk: &Design<'_>) -> Result<()> {
        let (moments, length) = (pass.equation.of_rows(), self.windows.as_ref().map_or(1, |windows| windows.length));
        let (chunk, mut done) = (&pass.equation.design(chunk), 0);
        while done < chunk.rows() {
            let most = backend.most_scored((chunk, &moments.scaling), moments.arithmetic.wide, length).await?;
            let piece = chunk.part(done..chunk.rows().min(done + most))?.reread();
            let is_first = self.rows == 0 && done == 0;
            if piece.rows() < chunk.rows() && !self.counts.is_empty() && self.clusters.is_empty() {
                let mut sizes = ClusterSizes::default();
                sizes.count(chunk)?;
                self.expect(sizes);
            }
            for (clusters, &count) in
                self.clusters.iter_mut().zip(&self.counts).filter(|_| is_first && self.meat.is_some())
            {
                clusters.on_device = backend.cluster_totals(&piece, moments.arithmetic.wide, count).await?;
            }
            if piece.row_counts().rows > 0 {
                match self.find(backend, pass, &piece).await {
                    Err(Error::OutOfMemory) if backend.shrink(piece.rows()) => continue,
                    found => self.take(backend, pass, &piece, found?).await?,
                }
            }
            done += piece.rows();
            yield_now().await;
        }
        self.rows += chunk.row_counts().rows;
        Ok(())
    }

    async fn find(&self, backend: &mut Backend<'_>, pass: &Pass<'_>, piece: &Design<'_>) -> Result<Found> {
        let moments = pass.equation.of_rows();
        let (wide, mut grams, mut sums) = (moments.arithmetic.wide, Vec::new(), Vec::new());
        let mut held = vec![None; self.clusters.len()];
        let Some(meat) = &self.meat else {
            let zeros = |levels| Scores::zeros(moments.slots(), moments.row_counts.sparse, levels);
            let sums = piece.factors().iter().map(|factor| zeros(factor.levels())).collect();
            return Ok(Found { gaps: Gaps::NONE, grams, sums, held });
        };
        let scored = backend.score(piece, &pass.scoring(meat.unit)).await?;
        if let Some(&Windows { length, .. }) = self.windows.as_ref() {
            let (used, rows, lags) =
                (piece.weights.as_ref().and_then(Weights::used), piece.row_counts().rows as usize, length - 1);
            let windows = |length, firsts| Runs::Windows { used, length, firsts };
            if backend.sums_windows(piece, length) && rows > 2 * lags {
                let within = backend.gram_of_runs(&scored, wide, &windows(length, 0..rows - lags)).await?;
                grams.push((within, 1.0 / length as f64));
                for edge in [0..lags, rows - length..rows].into_iter().filter(|_| lags > 0) {
                    sums.push(backend.score_sums(&scored, wide, &windows(1, edge)).await?);
                }
            } else {
                sums.push(backend.score_sums(&scored, wide, &windows(1, 0..rows)).await?);
            }
        } else if pass.kind == Covariance::Cluster {
            for (grouping, factor) in piece.factors().iter().enumerate() {
                let levels = Runs::Levels(factor);
                if !self.counts.is_empty() && self.clusters.is_empty() {
                    grams.push((
                        backend.gram_of_runs(&scored, wide, &levels).await?,
                        share(pass, grouping, &self.counts),
                    ));
                } else if self.clusters.get(grouping).is_some_and(|clusters| clusters.on_device.is_some()) {
                    held[grouping] = Some(backend.held_score_sums(&scored, wide, &levels).await?);
                    sums.push(Scores::new(moments.slots(), false));
                } else {
                    sums.push(backend.score_sums(&scored, wide, &levels).await?);
                }
            }
        } else {
            let times = pass.times();
            let (mut gram, mut shrunk) = (backend.gram_of_scores(&scored, moments.arithmetic).await?, 1.0);
            // Over a tiny 1 − h, the squared scores can overflow f32 where the rows' own squares do not.
            while !gram.is_finite() && shrunk > 1e-12 {
                shrunk /= 65536.0;
                let smaller = backend.score(piece, &pass.scoring(meat.unit * shrunk)).await?;
                gram = backend.gram_of_scores(&smaller, moments.arithmetic).await?;
            }
            grams.push((gram, times / (shrunk * shrunk)));
        }
        Ok(Found { gaps: scored.gaps, grams, sums, held })
    }

    async fn take(
        &mut self,
        backend: &mut Backend<'_>,
        pass: &Pass<'_>,
        piece: &Design<'_>,
        found: Found,
    ) -> Result<()> {
        if let Some(meat) = &mut self.meat {
            meat.gaps = meat.gaps.merge(found.gaps);
            found.grams.iter().try_for_each(|(gram, times)| meat.add(gram, *times))?;
        }
        if let Some((windows, start)) = self.windows.as_mut().zip(found.sums.first()) {
            let (sums, times) = (windows.advance(start), 1.0 / windows.length as f64);
            found.sums.get(1).inspect(|end| windows.restart(end));
            return add_sums(&mut self.meat, backend, pass, (&sums, times)).await;
        }
        self.clusters.resize_with(self.clusters.len().max(found.sums.len()), ClusterSums::default);
        for (grouping, sums) in found.sums.iter().enumerate() {
            if let Some((totals, Some(sums))) = self.clusters[grouping].on_device.clone().zip(found.held.get(grouping))
            {
                let places = self.clusters[grouping].places(piece.cluster_sizes(grouping))?;
                backend.stages().add_to_totals(sums, &places, &totals).await?;
                continue;
            }
            let complete = self.clusters[grouping].add(sums, piece.cluster_sizes(grouping))?;
            if !self.counts.is_empty() {
                add_sums(&mut self.meat, backend, pass, (&complete, share(pass, grouping, &self.counts))).await?;
            }
        }
        Ok(())
    }

    /// Adds those of other rows. Neither may know its clusters' sizes.
    pub fn merge(&mut self, other: &Self, moments: &Moments) -> Result<()> {
        if !self.clusters.is_empty() && !other.clusters.is_empty() && self.clusters.len() != other.clusters.len() {
            return Err(Error::Mismatch { what: "dimensions of clusters" });
        }
        let mut ratio = 0.0;
        if let Some((ours, theirs)) = self.meat.as_mut().zip(other.meat.as_ref()) {
            ratio = ours.unit / theirs.unit;
            ours.merge(theirs);
        }
        self.clusters.resize_with(self.clusters.len().max(other.clusters.len()), ClusterSums::default);
        for (ours, theirs) in self.clusters.iter_mut().zip(&other.clusters) {
            let (keys, sums) = theirs.remaining(moments.slots(), moments.row_counts.sparse)?;
            ours.add(&sums.times(ratio), keys.into_iter().map(|key| (key, 0)))?;
        }
        self.rows += other.rows;
        Ok(())
    }

    /// The covariance, once every row has been seen.
    pub async fn sandwich(&self, backend: &mut Backend<'_>, pass: &Pass<'_>) -> Result<Sandwich> {
        let (moments, mut meat, mut counts) = (pass.equation.of_rows(), self.meat.clone(), self.counts.clone());
        for (grouping, clusters) in self.clusters.iter().enumerate() {
            let (keys, sums) = clusters.remaining(moments.slots(), moments.row_counts.sparse)?;
            counts.extend(self.counts.is_empty().then_some(keys.len()));
            by_dimension(&counts)?;
            if let Some((totals, meat)) = clusters.on_device.as_ref().zip(meat.as_mut()) {
                let gram = backend
                    .gram_of_totals(totals, (counts[grouping], moments.scaling.columns()), moments.arithmetic.wide)
                    .await?;
                meat.add(&gram, share(pass, grouping, &counts))?;
            }
            add_sums(&mut meat, backend, pass, (&sums, share(pass, grouping, &counts))).await?;
        }
        if let Some(windows) = self.windows.clone() {
            let times = 1.0 / windows.length as f64;
            add_sums(&mut meat, backend, pass, (&windows.finish(), times)).await?;
        }
        let counts = by_dimension(&counts)?;
        Ok(match meat {
            Some(meat) => pass.close(&meat, counts),
            None => Sandwich::zero(pass.equation.system.moments.slots(), counts),
        })
    }
}

/// Adds a multiple of the gram of sums that are on the host.
async fn add_sums(
    meat: &mut Option<Meat>,
    backend: &mut Backend<'_>,
    pass: &Pass<'_>,
    (sums, times): (&Scores, f64),
) -> Result<()> {
    match meat.as_mut().filter(|_| sums.rows() > 0) {
        Some(meat) => meat.add(&backend.gram_of_sums(sums, pass.equation.of_rows().arithmetic.wide).await?, times),
        None => Ok(()),
    }
}
