//! The working rows of a model with no effects: made once an iteration if the rows are whole, and otherwise as each chunk is read.

use std::cell::RefCell;
use std::rc::Rc;

use futures_lite::future::block_on;

use super::estimates::{Estimates, Path};
use super::{Accuracy, Solved, Work, slack, started};
use crate::backend::{Backend, Column, Columns, Linked};
use crate::data::{Design, Rows, Shape};
use crate::device::kernel::KernelRun;
use crate::estimate::ols;
use crate::inference::robust::{Equation, Sandwich};
use crate::moments::{LinearPredictor, Link, LinkSums, MergedMoments};
use crate::number::{DoubleDouble, Number};
use crate::options::Options;
use crate::solve::gather::swept;
use crate::solve::input::Input;
use crate::solve::policy::{self, LEAST_DIGITS, Ladder};
use crate::solve::system::System;
use crate::{Error, Result};

/// What stops a pass at a chunk whose weights overflow.
const OVERFLOW: Error = Error::NoMaximum { iterations: 0 };

/// Some rows, and their columns so far.
struct Chunk<'a> {
    design: Design<'a>,
    place: (Columns, Number),
    offset: Option<Column>,
    eta: Option<Column>,
    before: Option<Column>,
}

impl<'a> Chunk<'a> {
    async fn new(backend: &mut Backend<'_>, design: Design<'a>, place: (Columns, Number)) -> Result<Self> {
        let offset = match &design.offset {
            Some(offset) => Some(backend.column(offset, place.0).await?),
            None => None,
        };
        Ok(Self { design, place, offset, eta: None, before: None })
    }

    async fn along(
        &self,
        backend: &mut Backend<'_>,
        (path, line): (&Path, &Estimates),
        base: Option<&Column>,
    ) -> Result<Column> {
        let Path { scaling, number, .. } = path;
        let beta = &line.standardised(scaling, *number);
        let line = LinearPredictor { scaling, number: *number, beta, mean_y: DoubleDouble::ZERO };
        backend.predictor((&self.design, &line), base, None).await
    }

    async fn go_to(&mut self, backend: &mut Backend<'_>, along: (&Path, &Estimates)) -> Result<()> {
        self.eta = Some(self.along(backend, along, self.offset.as_ref()).await?);
        Ok(())
    }

    /// The working rows, unless their weights overflow.
    async fn link(
        &self,
        backend: &mut Backend<'_>,
        options: &Options,
        expected: bool,
    ) -> Result<(Option<Design<'a>>, LinkSums)> {
        let [eta, before, base] = [&self.eta, &self.before, &self.offset].map(Option::as_ref);
        let link = Link { family: options.family, eta, floor: 0.0, before, base, expected };
        let Linked { response, weights, totals } = match eta {
            None => started(backend, (&self.design, options), base, self.place).await?,
            Some(_) => backend.link((&self.design, &options.names), link, self.place).await?,
        };
        Ok(((!totals.overflows).then(|| self.design.with_values(self.design.x.clone(), response, weights)), totals))
    }

    async fn each_move(
        &self,
        backend: &mut Backend<'_>,
        along: (&Path, &Estimates),
        visit: &mut impl FnMut(u64, f64, f64),
    ) -> Result<()> {
        let (moves, y) = (self.along(backend, along, None).await?, backend.fetched(&self.design.y).await?.to_vec()?);
        let moves = backend.values(&moves, self.place.0).await?;
        self.design.used_rows().for_each(|row| visit(self.design.first_row + row as u64, y[row], moves[row]));
        Ok(())
    }
}

/// All the rows as they were given, those in use, their latest working form, and that of the last solve.
struct Whole<'a> {
    given: Design<'a>,
    chunk: Chunk<'a>,
    working: Option<Design<'a>>,
    solved: Option<Input<'a>>,
}

pub struct Plain<'p, 'a> {
    input: &'p mut Input<'a>,
    options: &'p Options,
    whole: Option<Whole<'a>>,
    /// For a stream: the rows that are left out, and the sums that its last pass also found.
    dropped: Rc<[u64]>,
    pooled: Option<MergedMoments>,
    ladder: Ladder,
    place: (Columns, Number),
}

impl<'p, 'a> Plain<'p, 'a> {
    pub async fn new(backend: &mut Backend<'_>, input: &'p mut Input<'a>, options: &'p Options) -> Result<Self> {
        let mut shape = input.shape;
        let mut stored =
            if policy::aim_of(options.precision, shape) > LEAST_DIGITS { Number::F64 } else { shape.number() };
        let given = match input.whole() {
            Some(design) => Some(backend.settled(design.clone(), stored).await?),
            None => None,
        };
        if let Some(design) = given.as_ref().filter(|design| design.x.is_resident()) {
            shape = Shape { resident: true, y_stored: design.number(), ..shape };
        }
        let mut ladder = Ladder::new(backend, shape, options.precision, true).await?;
        if shape.resident {
            (ladder, stored) = (ladder.keeping_pairs(), shape.y_stored);
        }
        let place = (Columns::of(shape.resident, ladder.arithmetic.wide), stored);
        let whole = given.map(|given| {
            let chunk = Chunk { design: given.clone(), place, offset: None, eta: None, before: None };
            Whole { given, chunk, working: None, solved: None }
        });
        Ok(Self { input, options, whole, dropped: Rc::new([]), pooled: None, ladder, place })
    }

    /// One pass over a stream, at a path or at the start. Every later pass then gives the same working rows.
    async fn pass(&mut self, backend: &mut Backend<'_>, path: Option<&Path>, expected: bool) -> Result<LinkSums> {
        let seen = Rc::new(RefCell::new((LinkSums::default(), Vec::new())));
        let (home, options, place) = (backend.place(), self.options.clone(), self.place);
        let (path, dropped, shared) = (path.cloned(), self.dropped.clone(), seen.clone());
        let working = move |design: Design<'a>| {
            let (design, backend) = (design.without(&dropped)?, &mut Backend::new(&home, &options));
            if design.row_counts().rows == 0 {
                return Ok(None);
            }
            let (working, totals) = block_on(async {
                let mut chunk = Chunk::new(backend, design, place).await?;
                for (path, line) in
                    path.iter().flat_map(|path| path.before.iter().chain([&path.line]).map(move |line| (path, line)))
                {
                    chunk.before = chunk.eta.take();
                    chunk.go_to(backend, (path, line)).await?;
                }
                chunk.link(backend, &options, expected).await
            })?;
            let (total, kernels) = &mut *shared.borrow_mut();
            *total = total.merge(totals);
            KernelRun::combine(kernels, &backend.kernels());
            working.ok_or(OVERFLOW).map(Some)
        };
        self.input.working = Some(Box::new(working));
        let pooled = self.input.pooled(backend, self.options, self.ladder.arithmetic).await;
        let (totals, kernels) = seen.take();
        KernelRun::combine(&mut backend.earlier, &kernels);
        match pooled {
            Err(OVERFLOW | Error::WeightRange { .. }) if self.pooled.is_some() => {
                self.input.restart();
                Ok(LinkSums { overflows: true, ..totals })
            }
            pooled => pooled.map(|pooled| self.pooled = Some(pooled)).map(|()| totals),
        }
    }
}

impl Work for Plain<'_, '_> {
    const HAS_EFFECTS: bool = false;

    async fn start(&mut self, backend: &mut Backend<'_>, dropped: &[u64]) -> Result<LinkSums> {
        let Some(whole) = &mut self.whole else {
            (self.dropped, self.pooled) = (dropped.into(), None);
            if !dropped.is_empty() {
                self.input.restart();
            }
            return self.pass(backend, None, false).await;
        };
        let design = backend.settled(whole.given.without(dropped)?, whole.given.number()).await?;
        whole.chunk = Chunk::new(backend, design, self.place).await?;
        let (working, totals) = whole.chunk.link(backend, self.options, false).await?;
        whole.working = working;
        Ok(totals)
    }

    async fn solve(&mut self, backend: &mut Backend<'_>, accuracy: Accuracy) -> Result<Solved> {
        let input = match &mut self.whole {
            Some(whole) => {
                let rows = Rows::prepared(whole.working.take().ok_or(OVERFLOW)?);
                let input = whole.solved.insert(Input::new(rows.into(), self.options).await?);
                input.shape.stored = self.input.shape.stored;
                input
            }
            None => {
                let pooled = self.pooled.as_ref().expect("a pass comes first");
                self.input.prepare(swept(backend, pooled, self.options, self.ladder.arithmetic).await?);
                &mut *self.input
            }
        };
        input.slack = slack(accuracy);
        policy::solve(backend, input, self.options, &mut self.ladder).await
    }

    async fn advance(&mut self, backend: &mut Backend<'_>, path: &Path, _: &Solved) -> Result<()> {
        self.whole.iter_mut().for_each(|whole| whole.chunk.before = whole.chunk.eta.take());
        self.retreat(backend, path).await
    }

    async fn retreat(&mut self, backend: &mut Backend<'_>, path: &Path) -> Result<()> {
        match &mut self.whole {
            Some(whole) => whole.chunk.go_to(backend, (path, &path.line)).await,
            None => Ok(()),
        }
    }

    async fn link(&mut self, backend: &mut Backend<'_>, path: &Path, is_closing: bool) -> Result<LinkSums> {
        let Some(whole) = &mut self.whole else { return self.pass(backend, Some(path), is_closing).await };
        let (working, totals) = whole.chunk.link(backend, self.options, is_closing).await?;
        whole.working = working;
        Ok(totals)
    }

    async fn each_move(
        &mut self,
        backend: &mut Backend<'_>,
        along: (&Path, &Estimates),
        mut visit: impl FnMut(u64, f64, f64),
    ) -> Result<()> {
        if let Some(whole) = &self.whole {
            return whole.chunk.each_move(backend, along, &mut visit).await;
        }
        self.input.working = None;
        self.input.restart();
        while let Some(design) = self.input.next().await? {
            let chunk = Chunk {
                design: design.without(&self.dropped)?,
                place: self.place,
                offset: None,
                eta: None,
                before: None,
            };
            chunk.each_move(backend, along, &mut visit).await?;
        }
        Ok(())
    }

    fn number(&self, system: &System) -> Number {
        let wide = system.moments.arithmetic.wide;
        if self.place.0 == Columns::Host { wide.max(Number::F64) } else { wide }
    }

    fn stored(&self) -> Number {
        self.place.1
    }

    async fn close(&mut self, backend: &mut Backend<'_>, solved: Solved) -> Result<(Equation, Option<Sandwich>)> {
        let input = self.whole.as_mut().and_then(|whole| whole.solved.as_mut()).unwrap_or(self.input);
        ols::with_covariance(backend, (input, &mut self.ladder), self.options, solved).await
    }
}
