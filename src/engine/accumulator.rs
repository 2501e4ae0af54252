//! Moments that grow as chunks of rows are pushed, and can be solved, merged and saved.

use std::fmt;

use super::SecondPass;
use crate::backend::Backend;
use crate::data::{Design, Names, Rows, Shape};
use crate::device::kernel::{KernelRun, fingerprint};
use crate::estimate::instruments::Equations;
use crate::inference::robust::Equation;
use crate::inference::{Fit, Inverse, Record};
use crate::moments::saved::State;
use crate::moments::{MergedMoments, X, Y, saved};
use crate::options::{Covariance, GAUSSIAN_OFFSET, Options, Precision};
use crate::solve::gather::{pool, swept};
use crate::solve::policy;
use crate::{Engine, Error, Result};

/// The sums of the rows seen so far, from [`Engine::accumulator`]. Its memory depends on k and not on n.
///
/// The rows are not kept, so there is no refinement, and robust errors need a [second pass](Self::second_pass).
/// To make up for the first, `Precision::Auto` means the widest arithmetic here. A call that fails changes nothing.
///
/// ```
/// # use olsgpu::{Device, Engine, Matrix, Options, Rows};
/// let mut sums = Engine::new(Device::Auto)?.accumulator(&Options::default())?;
/// for (x, y) in [([1.0, 2.0], [3.0, 4.0]), ([3.0, 4.0], [8.0, 9.0])] {
///     sums.push(&Rows::new(&Matrix::vector(&x), &Matrix::vector(&y)))?;
/// }
/// assert_eq!(sums.solve()?.coefficients(), [0.5, 2.2]);
/// # Ok::<(), olsgpu::Error>(())
/// ```
#[derive(Clone)]
pub struct Accumulator {
    engine: Engine,
    options: Options,
    state: State,
    kernels: Vec<KernelRun>,
    /// See [`Backend::failure`].
    failure: Option<Error>,
}

impl Engine {
    /// An empty accumulator. Any covariance but the classical one is refused.
    pub fn accumulator(&self, options: &Options) -> Result<Accumulator> {
        options.covariance.in_one_pass()?;
        options.check_is_gaussian("an accumulator")?;
        Ok(Accumulator {
            engine: self.clone(),
            options: options.clone(),
            state: State { pooled: None, weightless: 0 },
            kernels: Vec::new(),
            failure: None,
        })
    }

    /// The accumulator that [`Accumulator::to_bytes`] saved, on any machine and in any release up to this one.
    ///
    /// It keeps its saved intercept whatever `options` says, and its names if it has any.
    pub fn restore(&self, bytes: &[u8], options: &Options) -> Result<Accumulator> {
        let (state, intercept, names) = saved::from_bytes(bytes)?;
        let mut restored = self.accumulator(&options.clone().intercept(intercept))?;
        if !names.is_empty() {
            restored.options = restored.options.names(names);
        }
        if let Some(pooled) = &state.pooled {
            restored.options.names.check(pooled.scaling.columns())?;
        }
        Ok(Accumulator { state, ..restored })
    }
}

impl Accumulator {
    /// The rows so far, without those whose weight was zero.
    pub fn n_obs(&self) -> u64 {
        self.state.pooled.as_ref().map_or(0, |pooled| pooled.row_counts.rows)
    }

    fn shape(&self) -> Option<Shape> {
        self.state.pooled.as_ref().map(|pooled| Shape::of_sums(pooled.row_counts, pooled.scaling.columns()))
    }

    fn count_weightless(&mut self, rows: u64) {
        self.state.weightless += rows;
        if let Some(pooled) = &mut self.state.pooled {
            pooled.row_counts.zero_weights += std::mem::take(&mut self.state.weightless);
        }
    }

    /// Adds a chunk. A row number in an error counts from the start of this chunk.
    pub fn push(&mut self, rows: &Rows) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let design = Design::of(rows, self.options.intercept, 0)?;
        let shape = design.shape();
        shape.check_one_response()?;
        self.options.names.check(shape.columns)?;
        if shape.has_offset {
            return Err(GAUSSIAN_OFFSET);
        }
        if shape.clusters > 0 {
            return Err(Error::OnePass { what: "a clustered covariance" });
        }
        self.shape().map_or(Ok(()), |known| Shape { resident: shape.resident, ..known }.admits(shape))?;
        if design.row_counts().rows == 0 {
            self.count_weightless(design.rows() as u64);
            return Ok(());
        }
        let place = self.engine.place(shape, &self.options);
        let mut backend = Backend::new(&place, &self.options);
        self.options.block_on(backend.or_on_cpu(async |backend| {
            let arithmetic = policy::start(backend, shape, self.options.precision, Precision::Extended).await?;
            pool(&mut self.state.pooled, backend, &design, &self.options.names, arithmetic).await
        }))?;
        self.failure = self.failure.take().or(backend.failure.take());
        self.count_weightless(0);
        KernelRun::combine(&mut self.kernels, &backend.kernels());
        Ok(())
    }

    /// Adds the rows that `other` has seen, which may have been on another machine.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        if self.options.intercept != other.options.intercept {
            return Err(Error::Mismatch { what: "intercept" });
        }
        let names = Names::common(&self.options.names, &other.options.names)?;
        if let Some(theirs) = other.shape() {
            names.check(theirs.columns)?;
            self.shape().map_or(Ok(()), |ours| ours.admits(theirs))?;
        }
        self.shape().map_or(Ok(()), |ours| names.check(ours.columns))?;
        self.options.names = names;
        match (&mut self.state.pooled, other.state.pooled.clone()) {
            (Some(ours), Some(theirs)) => ours.merge(theirs),
            (ours, theirs) => *ours = ours.take().or(theirs),
        }
        self.count_weightless(other.state.weightless);
        KernelRun::combine(&mut self.kernels, &other.kernels);
        self.failure = self.failure.take().or(other.failure.clone());
        Ok(())
    }

    fn pooled(&self) -> Result<&MergedMoments> {
        self.state.pooled.as_ref().ok_or(Error::NoRows { zero_weights: self.state.weightless })
    }

    /// `rows` is what the choice of device is to count on.
    fn solved(&self, pooled: &MergedMoments, options: &Options, rows: u64) -> Result<(Equations, Record)> {
        let shape = Shape::of_sums(pooled.row_counts, pooled.scaling.columns());
        options.check(shape)?;
        let place = self.engine.place(Shape { rows, ..shape }, options);
        let mut backend = Backend::new(&place, options);
        backend.earlier.clone_from(&self.kernels);
        backend.failure = self.failure.clone().or(backend.failure.take());
        options.block_on(backend.or_on_cpu(async |backend| {
            let arithmetic = policy::first(backend, shape, Precision::of(pooled.product), false).await?;
            if options.has_instruments() {
                return Ok((Equations::new(pooled, None, arithmetic, options).await?, Record::new(backend, options)));
            }
            let summed = swept(backend, pooled, options, arithmetic).await?;
            let (system, solution) = policy::solve_sums(backend, summed, options).await?;
            let inverse = Inverse::new(system, Record::new(backend, options))?;
            Ok((Equations::plain(Equation { system: inverse.system, solution, widening: None }), inverse.record))
        }))
    }

    fn fit(&self, pooled: &MergedMoments, options: &Options) -> Result<Fit> {
        // Only the sweep is left, which costs about as much as k rows.
        let (equations, record) = self.solved(pooled, options, pooled.scaling.columns() as u64)?;
        equations.classical(&record)
    }

    /// The fit of the rows so far. More can be pushed afterwards.
    pub fn solve(&self) -> Result<Fit> {
        self.fit(self.pooled()?, &self.options)
    }

    /// The fit on these columns of X in this order, counted from zero, with a [ridge](Options::ridge) of λ or of zero.
    /// It needs only the moments, so many models can be tried after one pass.
    pub fn refit(&self, columns: &[usize], ridge: f64) -> Result<Fit> {
        let pooled = self.pooled()?;
        let (mut seen, refuse) = (vec![false; pooled.scaling.columns()], |reason| Err(Error::Subset { reason }));
        for &column in columns {
            match seen.get_mut(column).map(|seen| std::mem::replace(seen, true)) {
                None => return refuse(format!("there is no column {column}: X has {}, counted from 0", seen.len())),
                Some(true) => return refuse(format!("column {column} is listed twice")),
                Some(false) => {}
            }
        }
        if self.options.has_instruments() {
            return refuse("with instruments, each column's part is given by its place".to_owned());
        }
        if columns.is_empty() {
            return refuse("none is listed".to_owned());
        }
        let slots = columns.iter().map(|column| X + column);
        let options = self.options.clone().ridge(ridge).names(slots.clone().map(|slot| self.options.names.of(slot)));
        self.fit(&pooled.select(Y, slots), &options)
    }

    /// Starts a pass over the same rows again, for a robust covariance. Newey and West's needs the rows in order, and is refused.
    pub fn second_pass(&self, covariance: Covariance) -> Result<SecondPass> {
        let pooled = self.pooled()?;
        let (equations, mut record) = self.solved(pooled, &self.options, pooled.row_counts.rows / pooled.chunks)?;
        record.options.covariance = covariance;
        SecondPass::new(equations, record, fingerprint(&self.to_bytes()))
    }

    /// The moments and the columns' names, for [`Engine::restore`]. That is about 8k² bytes.
    pub fn to_bytes(&self) -> Vec<u8> {
        saved::to_bytes(&self.state, self.options.intercept, self.options.names.given())
    }
}

impl fmt::Debug for Accumulator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Accumulator")
            .field("n_obs", &self.n_obs())
            .field("options", &self.options)
            .finish_non_exhaustive()
    }
}
