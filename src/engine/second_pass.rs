//! Robust errors for an accumulator's fit, from chunks that may be on many machines.

use std::fmt;

use crate::backend::Backend;
use crate::data::{Design, Rows, Shape};
use crate::device::kernel::fingerprint;
use crate::error::check_count;
use crate::estimate::instruments::Equations;
use crate::inference::robust::{Equation, Pass, Totals};
use crate::inference::{Fit, Record};
use crate::moments::Moments;
use crate::moments::words::{Reader, Writer};
use crate::options::Covariance;
use crate::{Error, Result};

const MAGIC: &[u8; 16] = b"olsgpu scores \r\n";
const VERSION: u64 = 1;

/// The scores of the rows seen again so far, from [`Accumulator::second_pass`](crate::Accumulator::second_pass).
///
/// It holds k × k values, and k for each cluster. A call that fails changes nothing.
#[derive(Clone)]
pub struct SecondPass {
    equations: Equations,
    record: Record,
    /// Stands for the moments, the covariance and the columns that were kept.
    identity: u64,
    /// By equation.
    totals: Vec<Totals>,
}

impl SecondPass {
    pub(crate) fn new(equations: Equations, record: Record, of_moments: u64) -> Result<Self> {
        let options = &record.options;
        if matches!(options.covariance, Covariance::Classical | Covariance::Hac { .. }) || options.ridge > 0.0 {
            return Err(Error::SecondPass);
        }
        options.check_alone()?;
        let totals: Vec<Totals> = equations.all.iter().map(Totals::new).collect();
        let facts = |(equation, totals): (&Equation, &Totals)| {
            format!(
                "{:?}",
                (of_moments, options.covariance.name(), &equation.system.swept.kept, totals.has_residuals())
            )
        };
        let identity = fingerprint(equations.all.iter().zip(&totals).map(facts).collect::<String>().as_bytes());
        Ok(Self { equations, record, identity, totals })
    }

    fn moments(&self) -> &Moments {
        self.equations.all[0].of_rows()
    }

    fn merge(&mut self, more: &[Totals]) -> Result<()> {
        let moments = self.equations.all[0].of_rows();
        self.totals.iter_mut().zip(more).try_for_each(|(totals, more)| totals.merge(more, moments))
    }

    /// Adds a chunk, in any order. Its labels must mean the same clusters as every other chunk's.
    pub fn push(&mut self, rows: &Rows) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let (moments, options) = (self.moments(), &self.record.options);
        let design = Design::of(rows, options.intercept, 0)?;
        let (shape, known) = (design.shape(), Shape::of_sums(moments.row_counts, moments.scaling.columns()));
        options.check(shape)?;
        Shape { resident: shape.resident, clusters: shape.clusters, ..known }.admits(shape)?;
        let mut backend = self.record.backend();
        let attempt = async |backend: &mut Backend<'_>| {
            let mut all = Vec::new();
            for equation in &self.equations.all {
                let (pass, mut more) = (Pass::new(backend, equation, options.covariance).await?, Totals::new(equation));
                more.add(backend, &pass, &design).await?;
                all.push(more);
            }
            Ok(all)
        };
        let more = options.block_on(backend.or_on_cpu(attempt))?;
        let failure = backend.failure.take();
        drop(backend);
        self.merge(&more)?;
        self.record.failure = failure.or(self.record.failure.take());
        Ok(())
    }

    /// What [`merge_bytes`](Self::merge_bytes) takes.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut out = Writer::new(MAGIC, VERSION);
        out.words(&[self.identity]);
        self.totals.iter().for_each(|totals| totals.write(&mut out, self.moments()));
        out.finish()
    }

    /// Adds the rows of another pass, which must have started from the same moments with the same covariance.
    pub fn merge_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        let mut reader = Reader::new(bytes, "scores", MAGIC, VERSION)?;
        if reader.word()? != self.identity {
            return Err(reader.invalid("they belong to other moments, another covariance or another rank"));
        }
        let more =
            self.totals.iter().map(|totals| totals.read(&mut reader, self.moments())).collect::<Result<Vec<_>>>()?;
        self.merge(&more)
    }

    /// The fit with its robust covariance, once every row has been seen.
    pub fn solve(&self) -> Result<Fit> {
        let rows = self.moments().row_counts.rows;
        check_count("the number of rows in the second pass", rows as usize, self.totals[0].rows as usize)?;
        self.record.run(async |backend| {
            let mut sandwiches = Vec::new();
            for (equation, totals) in self.equations.all.iter().zip(&self.totals) {
                let pass = Pass::new(backend, equation, self.record.options.covariance).await?;
                sandwiches.push(totals.sandwich(backend, &pass).await?);
            }
            let failure = self.record.failure.clone().or(backend.failure.clone());
            self.equations.fit(&Record { failure, ..self.record.clone() }, sandwiches)
        })
    }
}

impl fmt::Debug for SecondPass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SecondPass").field("rows", &self.totals[0].rows).finish_non_exhaustive()
    }
}
