//! What the precision policy works on: one design, a stream of them, or moments already summed.

use super::gather::{ScalingSearch, pool, swept};
use super::{enough_rows, resolution};
use crate::backend::{Backend, GramPass};
use crate::data::{ClusterSizes, Design, MOST_FACTOR_ROWS, Origin, Shape, Source, Stream};
use crate::moments::{Absorbed, LinearPredictor, MergedMoments, Moments, Residuals};
use crate::number::Arithmetic;
use crate::options::Options;
use crate::{Error, Result};

pub struct Input<'a> {
    data: Data<'a>,
    pub shape: Shape,
    /// The column of y that is being fitted.
    response: usize,
    /// What the next `gather` gives without a pass.
    ready: Option<GramPass>,
    /// Counted during a stream's first pass, so that the last can tell when a cluster is complete.
    clusters: ClusterSizes,
    counted: bool,
    /// If effects have been absorbed from the rows.
    pub absorbed: Option<Absorbed>,
    /// What a stream's chunks are turned into as they are read.
    pub working: Option<Working<'a>>,
    /// For a step of an iteration: the error in a typical fitted value that needs no refinement.
    pub slack: Option<f64>,
}

pub type Working<'a> = Box<dyn FnMut(Design<'a>) -> Result<Option<Design<'a>>> + 'a>;

enum Data<'a> {
    Whole {
        design: Box<Design<'a>>,
        search: ScalingSearch,
        given: bool,
    },
    Stream(Stream<'a>),
    /// Only the moments are left.
    Gone,
}

impl<'a> Input<'a> {
    /// Reads the first chunk, and refuses what can be refused before any device is opened.
    pub async fn new(source: Source<'a>, options: &Options) -> Result<Self> {
        let input = Self::of_responses(source, options).await?;
        input.shape.check_one_response().map(|()| input)
    }

    /// The same where y may have several columns.
    pub async fn of_responses(source: Source<'a>, options: &Options) -> Result<Self> {
        let streamed = |(stream, shape): (Stream<'a>, Shape)| {
            (Data::Stream(stream), Shape { rows: source.about_rows.unwrap_or(u64::MAX), ..shape })
        };
        let least_rows = |columns| options.least_rows(columns);
        let (data, shape) = match source.origin {
            Origin::Whole(rows) => {
                let design = Design::of(&rows, options.intercept, 0)?.reread();
                if design.row_counts().rows == 0 {
                    return Err(Error::NoRows { zero_weights: design.rows() as u64 });
                }
                enough_rows(design.row_counts().rows, options.least_rows(design.columns()))?;
                let shape = design.shape();
                (Data::Whole { design: design.into(), search: ScalingSearch::default(), given: false }, shape)
            }
            Origin::Deferred(prepare) => return Box::pin(Self::of_responses(prepare()?, options)).await,
            Origin::Absorbed(_) => unreachable!("the effects are taken out first"),
            Origin::Once(chunks) => {
                if !options.family.is_gaussian() {
                    return Err(Error::OnePass { what: "a family other than gaussian" });
                }
                options.covariance.in_one_pass()?;
                streamed(Stream::new(chunks, None, options.intercept, least_rows).await?)
            }
            Origin::Replay(mut open) => streamed(Stream::new(open(), Some(open), options.intercept, least_rows).await?),
        };
        options.check(shape)?;
        Ok(Self {
            data,
            shape,
            response: 0,
            ready: None,
            clusters: ClusterSizes::default(),
            counted: false,
            absorbed: None,
            working: None,
            slack: None,
        })
    }

    pub fn summed(summed: GramPass) -> Self {
        let shape = Shape::of_sums(summed.moments.row_counts, summed.moments.scaling.columns());
        Self {
            data: Data::Gone,
            shape,
            response: 0,
            ready: Some(summed),
            clusters: ClusterSizes::default(),
            counted: true,
            absorbed: None,
            working: None,
            slack: None,
        }
    }

    /// Turns to this column of y, whose first attempt may already have been summed.
    pub fn respond(&mut self, response: usize, ready: Option<GramPass>) {
        (self.response, self.ready) = (response, ready);
        if let Data::Whole { design, search, .. } = &mut self.data {
            (**design, *search) = (design.with_responses(response..response + 1).reread(), ScalingSearch::default());
        }
    }

    /// Gives the next attempt its sums.
    pub fn prepare(&mut self, ready: GramPass) {
        self.ready = Some(ready);
    }

    /// The rows, unless they come in chunks.
    pub fn whole(&self) -> Option<&Design<'a>> {
        if let Data::Whole { design, .. } = &self.data { Some(design) } else { None }
    }

    /// Forgets a pass that was given up.
    pub fn restart(&mut self) {
        (self.clusters, self.counted, self.ready) = (ClusterSizes::default(), false, None);
        match &mut self.data {
            Data::Whole { search, given, .. } => (*search, *given) = (ScalingSearch::default(), false),
            Data::Stream(stream) => stream.restart(),
            Data::Gone => {}
        }
    }

    /// The arithmetic that the rows were summed in, if they already are.
    pub fn arithmetic(&self) -> Option<Arithmetic> {
        self.ready.as_ref().map(|summed| summed.moments.arithmetic)
    }

    pub fn can_replay(&self) -> bool {
        match &self.data {
            Data::Whole { .. } => true,
            Data::Stream(stream) => stream.can_replay(),
            Data::Gone => false,
        }
    }

    /// The next chunk, or None at the end of a pass.
    pub async fn next(&mut self) -> Result<Option<Design<'a>>> {
        match &mut self.data {
            Data::Whole { design, given, .. } => {
                *given = !*given;
                Ok(given.then(|| Design::clone(design)))
            }
            Data::Stream(stream) => {
                while let Some(chunk) = stream.next().await? {
                    let (rows, chunk) = (chunk.rows() as u64, chunk.with_responses(self.response..self.response + 1));
                    let Some(working) = &mut self.working else { return Ok(Some(chunk)) };
                    match working(chunk)? {
                        None => stream.weightless += rows,
                        chunk => return Ok(chunk),
                    }
                }
                Ok(None)
            }
            Data::Gone => unreachable!("moments cannot be replayed"),
        }
    }

    /// By grouping, the number of clusters; and their sizes, unless every pass has all the rows as one chunk.
    pub fn clusters(&self) -> Result<(Vec<usize>, Option<ClusterSizes>)> {
        let mut sizes = self.clusters.clone();
        match &self.data {
            Data::Whole { design, .. } if design.rows() <= MOST_FACTOR_ROWS => {
                return Ok((design.factors().iter().map(|factor| factor.levels()).collect(), None));
            }
            Data::Whole { design, .. } => sizes.count(design)?,
            _ => {}
        }
        Ok((sizes.counts(), Some(sizes)))
    }

    /// One pass, which counts the clusters if it is the first. Returns the rows of chunks that had no weight at all.
    pub async fn each(&mut self, mut visit: impl AsyncFnMut(&Design<'a>) -> Result<()>) -> Result<u64> {
        let counted = std::mem::replace(&mut self.counted, true);
        while let Some(design) = self.next().await? {
            if !counted && matches!(self.data, Data::Stream(_)) {
                self.clusters.count(&design)?;
            }
            visit(&design).await?;
        }
        Ok(if let Data::Stream(stream) = &self.data { stream.weightless } else { 0 })
    }

    /// The moments of all the rows, and their first sweep.
    pub async fn gather(
        &mut self,
        backend: &mut Backend<'_>,
        options: &Options,
        arithmetic: Arithmetic,
    ) -> Result<GramPass> {
        if let Some(summed) = self.ready.take() {
            return Ok(summed);
        }
        if let Data::Whole { design, search, .. } = &mut self.data
            && options.ridge == 0.0
        {
            return search.gather(backend, design, &options.names, arithmetic, true).await;
        }
        let pooled = self.pooled(backend, options, arithmetic).await?;
        swept(backend, &pooled, options, arithmetic).await
    }

    /// The moments of all the rows, on the host.
    pub async fn pooled(
        &mut self,
        backend: &mut Backend<'_>,
        options: &Options,
        arithmetic: Arithmetic,
    ) -> Result<MergedMoments> {
        let mut total = None;
        let weightless =
            self.each(async |design| pool(&mut total, backend, design, &options.names, arithmetic).await).await?;
        let mut pooled = total.ok_or(Error::SourceChanged)?;
        pooled.row_counts.zero_weights += weightless;
        Ok(pooled)
    }

    /// Moves the next attempt's shift to the true means. False if that would gain nothing, as in pooled moments.
    pub fn recentre(&mut self, moments: &Moments) -> bool {
        match &mut self.data {
            Data::Whole { design, search, .. } if moments.penalties.is_empty() => search.recentre(moments, design),
            _ => false,
        }
    }

    /// See [`Moments::resolution`]. It is zero if the rows are gone and it was not kept.
    pub async fn resolution(&self, backend: &mut Backend<'_>, moments: &Moments) -> Result<f64> {
        match (moments.resolution, &self.data) {
            (None, Data::Whole { design, .. }) => resolution::of(backend, design, moments.arithmetic.wide).await,
            (known, _) => Ok(known.unwrap_or(0.0)),
        }
    }

    /// The sums of a residual pass, in the scale of the weights that `moments` has.
    pub async fn residuals(
        &mut self,
        backend: &mut Backend<'_>,
        line: &LinearPredictor<'_>,
        moments: &Moments,
    ) -> Result<Residuals> {
        let mut total = Residuals::default();
        while let Some(design) = self.next().await? {
            let part = backend.residuals(&design, line, false).await?;
            total.add(&part, moments.row_counts.weight_scale / design.row_counts().weight_scale);
        }
        Ok(total)
    }
}
