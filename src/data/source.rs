//! Where a fit's rows come from: memory, or chunks that can be read once or again and again.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::sync::Arc;

use super::effects::Effects;
use super::{Factor, Matrix, Names, Rows};
use crate::device::{Gpu, Spares};
use crate::number::{Family, Number};
use crate::{Error, Result};

pub(crate) type Chunks<'a> = Box<dyn Iterator<Item = Result<Rows<'a>>> + Send + 'a>;
pub(crate) type Open<'a> = Box<dyn FnMut() -> Chunks<'a> + Send + 'a>;

/// The rows for [`Engine::fit_rows`](crate::Engine::fit_rows): [`Rows`] or a [`Selection`](crate::Selection) turned `into()` one, or a stream of rows.
///
/// Only one chunk is held at a time, once there have been as many rows as columns. All must have the same columns and types, and all or none
/// have weights. Chunks of a few megabytes or more are the fastest.
pub struct Source<'a> {
    pub(crate) origin: Origin<'a>,
    pub(crate) about_rows: Option<u64>,
    /// For options that give none.
    pub(crate) names: Option<Names>,
}

pub enum Origin<'a> {
    Whole(Box<Rows<'a>>),
    Once(Chunks<'a>),
    Replay(Open<'a>),
    /// Rows that take work to put together, which is left to the thread that fits them.
    Deferred(Box<dyn FnOnce() -> Result<Source<'a>> + Send + 'a>),
    /// The same for rows with effects to absorb.
    Absorbed(Prepare<'a>),
}

pub type Prepare<'a> = Box<dyn Fn(Dropping) -> Result<Absorbing> + Send + 'a>;

/// What is left out besides singletons: the levels that this family cannot estimate, and these rows.
#[derive(Clone, Copy, Default)]
pub struct Dropping<'r> {
    pub family: Family,
    pub rows: &'r [u64],
}

/// A dataset's columns, with the effects that are to be taken out of them.
#[derive(Clone)]
pub struct Absorbing {
    pub effects: Arc<Effects>,
    /// X's and then the responses, each alone and wherever it is.
    pub columns: Vec<Matrix<'static>>,
    /// The type that each was last rounded to.
    pub stored: Vec<Number>,
    pub responses: Vec<String>,
    pub offset: Option<Matrix<'static>>,
    /// As [`Design::clustered`](super::Design::clustered) takes them.
    pub labels: Vec<(Arc<Cow<'static, [u64]>>, usize)>,
    pub clusters: Vec<Arc<Factor>>,
    pub spares: Arc<Spares>,
    /// The dataset's device, and whether the work may leave that.
    pub gpu: Option<Arc<Gpu>>,
    pub may_leave: bool,
}

fn boxed<'a, E: Display>(chunks: impl Iterator<Item = Result<Rows<'a>, E>> + Send + 'a) -> Chunks<'a> {
    Box::new(chunks.map(|chunk| chunk.map_err(|error| Error::Source { message: error.to_string() })))
}

impl<'a> Source<'a> {
    /// Chunks that can be read only once. They are summed in the widest arithmetic, since there is
    /// no second attempt, and any covariance but the classical one is refused before the first is read.
    pub fn once<E: Display, I>(chunks: I) -> Self
    where
        I: IntoIterator<Item = Result<Rows<'a>, E>, IntoIter: Send + 'a>,
    {
        Self { origin: Origin::Once(boxed(chunks.into_iter())), about_rows: None, names: None }
    }

    /// Chunks that `open` gives from the start each time that it is called. The rows must be the same each time.
    ///
    /// A plain fit takes one pass. Robust errors, refinement and wider arithmetic each take another.
    pub fn replay<E: Display, I>(mut open: impl FnMut() -> I + Send + 'a) -> Self
    where
        I: IntoIterator<Item = Result<Rows<'a>, E>, IntoIter: Send + 'a>,
    {
        Self { origin: Origin::Replay(Box::new(move || boxed(open().into_iter()))), about_rows: None, names: None }
    }

    /// Roughly how many rows there are. It guides the choice of device and of the first arithmetic to try.
    #[must_use]
    pub fn about_rows(mut self, rows: u64) -> Self {
        self.about_rows = Some(rows);
        self
    }
}

impl<'a> From<Rows<'a>> for Source<'a> {
    fn from(rows: Rows<'a>) -> Self {
        Self { origin: Origin::Whole(rows.into()), about_rows: None, names: None }
    }
}

impl fmt::Debug for Source<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Source").field("about_rows", &self.about_rows).finish_non_exhaustive()
    }
}
