//! Passes over a source's chunks, each checked against the first.

use std::collections::VecDeque;

use futures_lite::future::yield_now;

use super::source::{Chunks, Open};
use super::{Design, Shape};
use crate::{Error, Result};

pub struct Stream<'a> {
    /// None if there can be only one pass.
    open: Option<Open<'a>>,
    chunks: Chunks<'a>,
    intercept: bool,
    /// The first chunks, which are read early for their shape and to see that there are enough rows.
    waiting: VecDeque<Design<'a>>,
    shape: Option<Shape>,
    /// Rows so far in this pass, those of them with any weight, and both for the first whole pass.
    seen: u64,
    used: u64,
    whole: Option<(u64, u64)>,
    /// Whether this pass has ended.
    ended: bool,
    /// Rows of the chunks that were passed over because every weight was zero.
    pub weightless: u64,
}

impl<'a> Stream<'a> {
    /// Also returns the shape of the first chunk that has any rows to use.
    /// `least_rows` gives the fewest rows that so many columns need.
    pub async fn new(
        chunks: Chunks<'a>,
        open: Option<Open<'a>>,
        intercept: bool,
        least_rows: impl Fn(usize) -> usize,
    ) -> Result<(Self, Shape)> {
        let (waiting, shape) = (VecDeque::new(), None);
        let mut stream = Self {
            open,
            chunks,
            intercept,
            waiting,
            shape,
            seen: 0,
            used: 0,
            whole: None,
            ended: false,
            weightless: 0,
        };
        let first = stream.read().await?.ok_or(Error::NoRows { zero_weights: stream.weightless })?;
        let (shape, terms) = (first.shape(), least_rows(first.columns()));
        stream.waiting.push_back(first);
        // Fewer rows than columns take less memory than their sums would.
        while stream.used < terms as u64 {
            let more = stream.read().await?.ok_or(Error::TooFewRows { rows: stream.used, terms })?;
            stream.waiting.push_back(more);
        }
        Ok((stream, shape))
    }

    pub fn restart(&mut self) {
        (self.waiting, self.ended) = (VecDeque::new(), true);
    }

    pub fn can_replay(&self) -> bool {
        self.open.is_some()
    }

    /// The next chunk, or None at the end of a pass. The call after that starts another.
    pub async fn next(&mut self) -> Result<Option<Design<'a>>> {
        match self.waiting.pop_front() {
            None => self.read().await,
            early => Ok(early),
        }
    }

    async fn read(&mut self) -> Result<Option<Design<'a>>> {
        if std::mem::take(&mut self.ended) {
            self.chunks = self.open.as_mut().expect("only a source that can be replayed is read twice")();
            (self.seen, self.used, self.weightless) = (0, 0, 0);
        }
        // Lets a worker abandon the fit if its handle was dropped.
        yield_now().await;
        for rows in self.chunks.by_ref() {
            let rows = rows?;
            if rows.is_empty() {
                continue;
            }
            let design = Design::of(&rows, self.intercept, self.seen)?;
            self.shape.get_or_insert(design.shape()).admits(design.shape())?;
            self.seen += design.rows() as u64;
            self.used += design.row_counts().rows;
            if design.row_counts().rows > 0 {
                return Ok(Some(design));
            }
            self.weightless += design.rows() as u64;
        }
        self.ended = true;
        match *self.whole.get_or_insert((self.seen, self.used)) {
            first if first != (self.seen, self.used) => Err(Error::SourceChanged),
            _ => Ok(None),
        }
    }
}
