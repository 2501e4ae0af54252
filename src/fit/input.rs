//! What the precision policy works on: one design, a stream of them, or moments already summed.

use super::backend::{Backend, Summed};
use super::gather::{Framing, pool};
use super::robust::Clusters;
use super::source::{Origin, Source};
use super::stream::Stream;
use super::{Covariance, Options, Precision, enough_rows};
use crate::matrix::{Design, Shape};
use crate::moments::{Arithmetic, Line, Moments, Pooled, Residuals};
use crate::{Error, Result};

pub struct Input<'a> {
    data: Data<'a>,
    pub shape: Shape,
    /// Counted during the first pass, so that the last can tell when a cluster is complete.
    clusters: Clusters,
    counted: bool,
}

enum Data<'a> {
    Whole { design: Design<'a>, framing: Framing, given: bool },
    Stream(Stream<'a>),
    Summed(&'a Pooled),
}

impl<'a> Input<'a> {
    /// Reads the first chunk, and refuses what can be refused before any device is opened.
    pub async fn new(source: Source<'a>, options: &Options) -> Result<Self> {
        let streamed = |(stream, shape): (Stream<'a>, Shape)| {
            (Data::Stream(stream), Shape { rows: source.about_rows.unwrap_or(u64::MAX), ..shape })
        };
        let (data, shape) = match source.origin {
            Origin::Whole(rows) => {
                let design = Design::of(&rows, options.intercept, 0)?;
                enough_rows(design.tally().rows, design.columns() + usize::from(design.intercept))?;
                let shape = design.shape();
                (Data::Whole { design, framing: Framing::default(), given: false }, shape)
            }
            Origin::Once(chunks) => {
                options.covariance.in_one_pass()?;
                streamed(Stream::new(chunks, None, options).await?)
            }
            Origin::Replay(mut open) => streamed(Stream::new(open(), Some(open), options).await?),
        };
        options.names.check(shape.columns)?;
        if (options.covariance == Covariance::Cluster) != (shape.clusters > 0) {
            return Err(Error::Clusters { reason: "`Covariance::Cluster` and `Rows::cluster` must be used together" });
        }
        Ok(Self { data, shape, clusters: Clusters::new(shape.clusters), counted: false })
    }

    pub fn summed(pooled: &'a Pooled) -> Self {
        let shape = Shape::of_sums(pooled.tally, pooled.frame.columns());
        Self { data: Data::Summed(pooled), shape, clusters: Clusters::new(0), counted: true }
    }

    /// The precision that the rows were summed in, if they already are.
    pub fn precision(&self) -> Option<Precision> {
        match self.data {
            Data::Summed(pooled) => Some(Precision::of(pooled.product)),
            _ => None,
        }
    }

    pub fn can_replay(&self) -> bool {
        match &self.data {
            Data::Whole { .. } => true,
            Data::Stream(stream) => stream.can_replay(),
            Data::Summed(_) => false,
        }
    }

    /// The next chunk, or None at the end of a pass.
    pub async fn next(&mut self) -> Result<Option<Design<'a>>> {
        match &mut self.data {
            Data::Whole { design, given, .. } => {
                *given = !*given;
                Ok(given.then(|| design.clone()))
            }
            Data::Stream(stream) => stream.next().await,
            Data::Summed(_) => unreachable!("moments cannot be replayed"),
        }
    }

    pub fn clusters(&self) -> Clusters {
        self.clusters.clone()
    }

    /// The moments of all the rows, and their first sweep.
    pub async fn gather(
        &mut self,
        backend: &mut Backend<'_>,
        options: &Options,
        arithmetic: Arithmetic,
    ) -> Result<Summed> {
        let counted = std::mem::replace(&mut self.counted, true);
        let mut count = |design: &Design| {
            if !counted {
                self.clusters.count(design);
            }
        };
        let mut total = None;
        let pooled = match &mut self.data {
            Data::Whole { design, framing, .. } => {
                count(design);
                return framing.gather(backend, design, &options.names, arithmetic, true).await;
            }
            Data::Stream(stream) => {
                while let Some(design) = stream.next().await? {
                    count(&design);
                    pool(&mut total, backend, &design, &options.names, arithmetic).await?;
                }
                let pooled = total.as_mut().ok_or(Error::SourceChanged)?;
                pooled.tally.zero_weights += stream.weightless;
                &*pooled
            }
            Data::Summed(pooled) => *pooled,
        };
        enough_rows(pooled.tally.rows, self.shape.columns + usize::from(pooled.tally.intercept))?;
        let moments = pooled.moments(arithmetic);
        let sums = backend.hold(&pooled.sums, arithmetic.wide).await?;
        let swept = Some(backend.sweep(&sums, &moments.pivots()).await?);
        Ok(Summed { moments, sums, swept })
    }

    /// Moves the next attempt's shift to the true means. False if that would gain nothing, as in pooled moments.
    pub fn recentre(&mut self, moments: &Moments) -> bool {
        match &mut self.data {
            Data::Whole { design, framing, .. } => framing.recentre(moments, design),
            _ => false,
        }
    }

    /// The sums of a residual pass, in the scale of the weights that `moments` has.
    pub async fn residuals(
        &mut self,
        backend: &mut Backend<'_>,
        line: &Line<'_>,
        moments: &Moments,
    ) -> Result<Residuals> {
        let mut total = Residuals::default();
        while let Some(design) = self.next().await? {
            let part = backend.residuals(&design, line, false).await?;
            total.add(&part, moments.tally.weight_scale / design.tally().weight_scale);
        }
        Ok(total)
    }
}
