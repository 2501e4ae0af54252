//! Columns, weights and factors that are checked and uploaded once, for many fits.

mod absorbing;
mod block;
mod selection;

pub use selection::Selection;

use std::borrow::Cow;
use std::fmt;
use std::sync::{Arc, Mutex};

use futures_lite::future::block_on;

use crate::backend::{Place, Work};
use crate::data::{Factor, MOST_FACTOR_ROWS, Matrix, Weights};
use crate::device::{Copies, Spares};
use crate::error::check_count;
use crate::{Engine, Error, Options, Result};
use block::Block;
use selection::Derived;

/// The fits that `Device::Auto` expects a dataset to serve.
const EXPECTED_FITS: f64 = 100.0;

/// Named columns of one length, from [`Engine::dataset`]. Cloning it copies no values.
///
/// Each column is checked when it is added, and goes to the engine's GPU then. A factor is ordered once. A fit of a
/// [selection](Self::select) then moves only k × k values between the host and the device, whatever its covariance.
///
/// ```
/// use olsgpu::{Covariance, Device, Engine, Matrix, Options};
///
/// let engine = Engine::new(Device::Auto)?;
/// let mut data = engine.dataset();
/// data.add_columns(["dose"], &Matrix::vector(&[1.0, 2.0, 3.0, 4.0]))?;
/// data.add_columns(["growth"], &Matrix::vector(&[3.0, 4.0, 8.0, 9.0]))?;
/// data.add_factor("plot", vec![7, 8, 8, 9])?;
/// let clustered = Options::default().covariance(Covariance::Cluster);
/// let fit = engine.fit_rows(data.select("growth", ["dose"]).cluster("plot"), &clustered)?;
/// assert_eq!((fit.terms()[1].name.as_str(), fit.n_clusters()), ("dose", &[3][..]));
/// # Ok::<(), olsgpu::Error>(())
/// ```
#[derive(Clone)]
pub struct Dataset {
    engine: Engine,
    /// The number of rows and where they are, from the first thing added.
    home: Option<(usize, Place)>,
    /// Each with its block, and its place in that.
    columns: Vec<(String, (Arc<Block>, usize))>,
    weights: Vec<(String, Weights<'static>)>,
    factors: Vec<(String, Labels)>,
    derived: Arc<Mutex<Derived>>,
    spares: Arc<Spares>,
}

#[derive(Clone)]
struct Labels {
    values: Arc<Cow<'static, [u64]>>,
    /// Of all the rows, unless they are too many.
    factor: Option<Arc<Factor>>,
}

impl Engine {
    /// An empty dataset, whose selections this engine and its clones can fit.
    ///
    /// On `Device::Auto` it goes to a GPU if it is large. The CPU cannot then take over after a failure of the device.
    pub fn dataset(&self) -> Dataset {
        let (columns, weights, factors, derived, spares) = Default::default();
        Dataset { engine: self.clone(), home: None, columns, weights, factors, derived, spares }
    }
}

fn refusal(reason: String) -> Error {
    Error::Dataset { reason }
}

fn find<'d, T>(entries: &'d [(String, T)], what: &str, name: &str) -> Result<&'d T> {
    let found = entries.iter().find(|(known, _)| known == name).map(|(_, entry)| entry);
    found.ok_or_else(|| refusal(format!("it has no {what} named `{name}`")))
}

fn check_new<T>(entries: &[(String, T)], what: &str, name: &str) -> Result<()> {
    find(entries, what, name).map_or(Ok(()), |_| Err(refusal(format!("it already has {what} named `{name}`"))))
}

impl Dataset {
    /// The number of rows, or zero if nothing has been added.
    pub fn rows(&self) -> usize {
        self.home.as_ref().map_or(0, |(rows, _)| *rows)
    }

    /// Where so many rows go. They must be as many as any before.
    fn place(&self, rows: usize, columns: usize) -> Result<Place> {
        if let Some((known, place)) = &self.home {
            return check_count("the number of rows", *known, rows).map(|()| place.clone());
        }
        if rows == 0 {
            return Err(Error::Empty { rows: 0, columns });
        }
        let work = Work::of_dense(8.0 * rows as f64 * columns.max(8) as f64, columns.max(8), false);
        let work = Work { core_seconds: EXPECTED_FITS * work.core_seconds, ..work };
        Ok(self.engine.router().place_work(work, &Options::default()))
    }

    /// Adds the columns of a dense matrix, with a name for each. A value that is NaN or infinite is refused.
    ///
    /// Columns that are added together and selected together are used as they lie. Any other selection is put together
    /// in memory of its own, which the dataset keeps until the next. A call that fails changes nothing.
    pub fn add_columns(&mut self, names: impl IntoIterator<Item = impl Into<String>>, values: &Matrix) -> Result<()> {
        let names: Vec<String> = names.into_iter().map(Into::into).collect();
        check_count("the number of names", values.columns(), names.len())?;
        let values = self.engine.download(values)?;
        let view = values.host().ok_or_else(|| Error::Sparse { reason: "a dataset's columns are dense".to_owned() })?;
        let place = self.place(values.rows(), names.len())?;
        if names.is_empty() {
            return Ok(());
        }
        let mut added = Vec::new();
        for name in &names {
            check_new(&self.columns, "a column", name).and(check_new(&added, "a column", name))?;
            added.push((name.clone(), ()));
        }
        if let Some((row, column)) = view.first_not_finite() {
            return Err(Error::NotFinite { row: row as u64, column: names[column].clone() });
        }
        let block = Arc::new(block_on(Block::new(&place, &values))?);
        self.columns.extend(names.into_iter().enumerate().map(|(at, name)| (name, (block.clone(), at))));
        self.added(values.rows(), place);
        Ok(())
    }

    /// Adds a column of [weights](crate::Rows::weights), which are checked here.
    pub fn add_weights(&mut self, name: impl Into<String>, weights: &Matrix) -> Result<()> {
        let (name, weights) = (name.into(), self.engine.download(weights)?);
        check_new(&self.weights, "weights", &name)?;
        check_count("the number of columns of the weights", 1, weights.columns())?;
        weights.host().ok_or_else(|| Error::Sparse { reason: "weights are dense".to_owned() })?;
        let place = self.place(weights.rows(), 1)?;
        let checked = Weights::new(&weights.owned(), 0)?.kept_in(Copies::on(place.gpu.as_ref()));
        self.weights.push((name, checked));
        self.added(weights.rows(), place);
        Ok(())
    }

    /// Adds a label for each row, and orders the rows by it. Rows with equal labels are one level.
    pub fn add_factor(&mut self, name: impl Into<String>, labels: impl Into<Vec<u64>>) -> Result<()> {
        let (name, values): (String, Vec<u64>) = (name.into(), labels.into());
        check_new(&self.factors, "a factor", &name)?;
        let (rows, place) = (values.len(), self.place(values.len(), 1)?);
        let ordered = || Arc::new(Factor::of_labels(&values, None, Copies::on(place.gpu.as_ref())));
        let factor = (rows <= MOST_FACTOR_ROWS).then(ordered);
        self.factors.push((name, Labels { values: Arc::new(values.into()), factor }));
        self.added(rows, place);
        Ok(())
    }

    fn added(&mut self, rows: usize, place: Place) {
        self.home = Some((rows, place));
        // A clone may give the same name to other values.
        if Arc::get_mut(&mut self.derived).is_none() {
            let own = crate::device::lock(&self.derived).clone();
            self.derived = Arc::new(own.into());
        }
    }

    /// The rows of one model, for [`Engine::fit_rows`]. The names become those of the fit's terms, and one that the
    /// dataset lacks is an error then.
    pub fn select(&self, response: &str, columns: impl IntoIterator<Item = impl Into<String>>) -> Selection {
        Selection::new(self.clone(), response, columns.into_iter().map(Into::into).collect())
    }
}

impl fmt::Debug for Dataset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let columns: Vec<&String> = self.columns.iter().map(|(name, _)| name).collect();
        f.debug_struct("Dataset").field("rows", &self.rows()).field("columns", &columns).finish_non_exhaustive()
    }
}
