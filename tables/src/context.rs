//! What a caller can see of a long read, and how it stops one.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::error::{Error, Result};

/// What long work has come to.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Progress<'a> {
    /// A pass over the rows has started, or has got further.
    #[non_exhaustive]
    Rows {
        /// What the pass is for, such as "fitting".
        stage: &'static str,
        /// The rows that it has read.
        done: u64,
        /// Roughly how many there are, unless they come through a pipe.
        about: Option<u64>,
    },
    /// A solver has taken another step.
    #[non_exhaustive]
    Steps {
        /// What it is for, such as "absorbing effects".
        stage: &'static str,
        /// Its steps so far. How many it will need is not known.
        done: u64,
    },
    /// That pass or that solver is over.
    End,
    /// Something slow is about to be done, which the user may be able to avoid.
    Note(&'a str),
}

impl Progress<'_> {
    #[doc(hidden)]
    pub fn steps(stage: &'static str, done: u64) -> Self {
        Self::Steps { stage, done }
    }
}

pub type Watcher = Arc<dyn Fn(Progress) + Send + Sync>;

#[derive(Clone, Default)]
pub struct Context {
    pub watcher: Option<Watcher>,
    pub interrupt: Option<Arc<AtomicBool>>,
}

impl Context {
    pub(crate) fn tell(&self, progress: Progress) {
        self.watcher.iter().for_each(|watcher| watcher(progress));
    }

    pub(crate) fn check(&self) -> Result<()> {
        let is_set = self.interrupt.as_ref().is_some_and(|flag| flag.load(Ordering::Relaxed));
        if is_set { Err(Error::Interrupted) } else { Ok(()) }
    }
}
