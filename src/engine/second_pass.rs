//! Robust errors for an accumulator's fit, from chunks that may be on many machines.

use std::fmt;

use crate::backend::Backend;
use crate::data::{Design, Rows, Shape};
use crate::device::kernel::fingerprint;
use crate::error::check_count;
use crate::inference::robust::{Pass, Totals};
use crate::inference::{Fit, Inverse};
use crate::moments::words::{Reader, Writer};
use crate::options::Covariance;
use crate::solve::solution::Solution;
use crate::{Error, Result};

const MAGIC: &[u8; 16] = b"olsgpu scores \r\n";
const VERSION: u64 = 1;

/// The scores of the rows seen again so far, from [`Accumulator::second_pass`](crate::Accumulator::second_pass).
///
/// It holds k × k values, and k for each cluster. A call that fails changes nothing.
#[derive(Clone)]
pub struct SecondPass {
    inverse: Inverse,
    solution: Solution,
    /// Stands for the moments, the covariance and the columns that were kept.
    identity: u64,
    totals: Totals,
}

impl SecondPass {
    pub(crate) fn new(inverse: Inverse, solution: Solution, of_moments: u64) -> Result<Self> {
        let (system, options) = (&*inverse.system, &inverse.record.options);
        if matches!(options.covariance, Covariance::Classical | Covariance::Hac { .. }) || options.ridge > 0.0 {
            return Err(Error::SecondPass);
        }
        let totals = Totals::new(&system.moments, &solution);
        let facts = (of_moments, options.covariance.name(), &system.swept.kept, totals.has_residuals());
        let identity = fingerprint(format!("{facts:?}").as_bytes());
        Ok(Self { inverse, solution, identity, totals })
    }

    /// Adds a chunk, in any order. Its labels must mean the same clusters as every other chunk's.
    pub fn push(&mut self, rows: &Rows) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let (system, options) = (&*self.inverse.system, &self.inverse.record.options);
        let design = Design::of(rows, options.intercept, 0)?;
        let (shape, known) =
            (design.shape(), Shape::of_sums(system.moments.row_counts, system.moments.scaling.columns()));
        options.check(shape)?;
        Shape { resident: shape.resident, clusters: shape.clusters, ..known }.admits(shape)?;
        let mut backend = self.inverse.record.backend();
        let attempt = async |backend: &mut Backend<'_>| {
            let pass = Pass::new(backend, system, &self.solution, options.covariance).await?;
            let mut more = Totals::new(&system.moments, &self.solution);
            more.add(backend, &pass, &design).await.map(|()| more)
        };
        let more = options.block_on(backend.or_on_cpu(attempt))?;
        self.totals.merge(&more, &system.moments)?;
        if let Some(failure) = backend.failure.take() {
            drop(backend);
            self.inverse.record.failure = Some(failure);
        }
        Ok(())
    }

    /// What [`merge_bytes`](Self::merge_bytes) takes.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut out = Writer::new(MAGIC, VERSION);
        out.words(&[self.identity]);
        self.totals.write(&mut out, &self.inverse.system.moments);
        out.finish()
    }

    /// Adds the rows of another pass, which must have started from the same moments with the same covariance.
    pub fn merge_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        let (mut reader, moments) = (Reader::new(bytes, "scores", MAGIC, VERSION)?, &self.inverse.system.moments);
        if reader.word()? != self.identity {
            return Err(reader.invalid("they belong to other moments, another covariance or another rank"));
        }
        let more = self.totals.read(&mut reader, moments)?;
        self.totals.merge(&more, moments)
    }

    /// The fit with its robust covariance, once every row has been seen.
    pub fn solve(&self) -> Result<Fit> {
        let (system, options) = (&*self.inverse.system, &self.inverse.record.options);
        check_count(
            "the number of rows in the second pass",
            system.moments.row_counts.rows as usize,
            self.totals.rows as usize,
        )?;
        self.inverse.record.run(async |backend| {
            let pass = Pass::new(backend, system, &self.solution, options.covariance).await?;
            let sandwich = self.totals.sandwich(backend, &pass).await?;
            let mut inverse = self.inverse.clone();
            inverse.record.failure = inverse.record.failure.or(backend.failure.clone());
            Fit::new(inverse, self.solution.clone(), Some(sandwich))
        })
    }
}

impl fmt::Debug for SecondPass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SecondPass").field("rows", &self.totals.rows).finish_non_exhaustive()
    }
}
