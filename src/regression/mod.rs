//! Formulas on files and data frames: the one model layer behind the library, the command and Python.

mod by_row;
mod comparison;
mod diagnostics;
mod effects;
mod fit;
mod groups;
mod held;
mod hypotheses;
mod loading;
mod prediction;
mod saved;
mod setup;
mod table;
mod windows;

pub use by_row::TableResiduals;
pub use comparison::{Comparison, Format};
pub use fit::{GroupFit, TableFit, TableFits};
pub use olsgpu_tables::Progress;
pub use olsgpu_tables::table::Reading;
pub use prediction::TablePrediction;
pub use saved::SavedModel;
pub use table::Table;
pub use windows::TableWindows;

use olsgpu_tables::Context;
use olsgpu_tables::design::Request;
use olsgpu_tables::formula::Formula;

use crate::{Engine, Error, Options, Pending, Result};

const _: () = assert!(olsgpu_tables::MAX_COLUMNS == crate::MAX_COLUMNS);

/// A formula, and the other columns of a [`Table`] that a fit uses. Nothing is checked until then.
#[derive(Clone, Debug)]
pub struct Regression(Request);

impl Regression {
    /// Such as `log(wage) ~ tenure + C(region)`, or with effects and instruments `y ~ x | firm + year | price ~ tax`.
    pub fn new(formula: impl Into<String>) -> Self {
        Self(Request { formula: formula.into(), ..Request::default() })
    }

    /// With analytic weights from this column.
    #[must_use]
    pub fn weights(mut self, column: impl Into<String>) -> Self {
        self.0.weights = Some(column.into());
        self
    }

    /// With errors clustered by this column. Call it twice for two-way clusters.
    #[must_use]
    pub fn cluster(mut self, column: impl Into<String>) -> Self {
        self.0.clusters.push(column.into());
        self
    }

    /// On only the rows that meet a condition, such as `year >= 2000 & state != "TX"`.
    #[must_use]
    pub fn filter(mut self, condition: impl Into<String>) -> Self {
        self.0.filter = Some(condition.into());
        self
    }

    /// With a separate fit for each value of this column, or for each combination if it is called again.
    #[must_use]
    pub fn by(mut self, column: impl Into<String>) -> Self {
        self.0.by.push(column.into());
        self
    }

    /// The columns that it may read, or None if it has a `.` for all.
    pub fn columns(&self) -> Result<Option<Vec<String>>> {
        let (names, has_dot) = self.0.names().map_err(failure)?;
        Ok((!has_dot).then_some(names))
    }

    /// Whether it is one fit: of one response, and with no groups.
    pub fn is_single(&self) -> Result<bool> {
        Ok(Formula::parse(&self.0.formula, &[]).map_err(failure)?.responses.len() == 1 && self.0.by.is_empty())
    }
}

fn failure(error: olsgpu_tables::Error) -> Error {
    use olsgpu_tables::Error::{Call, Formula, Interrupted};
    match error {
        Formula { .. } | Call(_) => Error::Formula { message: error.to_string() },
        Interrupted => Error::Interrupted,
        _ => Error::Table { message: error.to_string() },
    }
}

fn context(options: &Options) -> Context {
    Context { watcher: options.watcher.0.clone(), interrupt: options.interrupt.clone() }
}

impl Engine {
    /// Fits a formula to a table, and blocks until it is done. Rows that lack a value are dropped and counted.
    ///
    /// The formula settles the intercept and the names, and clusters settle the covariance, whatever the options say.
    ///
    /// ```
    /// use olsgpu::{Device, Engine, Options, Reading, Regression, Table};
    ///
    /// let flats = Table::open("examples/flats.csv", &Reading::default())?;
    /// let model = Regression::new("log(price) ~ area + poly(age, 2)").filter("km_to_centre < 15");
    /// let fit = Engine::new(Device::Auto)?.fit_table(&flats, &model, &Options::default())?;
    /// assert_eq!(fit.summary(0.95)?.terms[3].name, "poly(age, 2)[2]");
    /// # Ok::<(), olsgpu::Error>(())
    /// ```
    pub fn fit_table(&self, table: &Table, regression: &Regression, options: &Options) -> Result<TableFit> {
        if !regression.is_single()? {
            let message = "with several responses or with groups there are many fits: use `fit_table_many`".to_owned();
            return Err(Error::Formula { message });
        }
        self.fit_table_many(table, regression, options)?.fits.remove(0).fit
    }

    /// The same for each group, and within it for each response. A group that cannot be fitted does not affect the others.
    pub fn fit_table_many(&self, table: &Table, regression: &Regression, options: &Options) -> Result<TableFits> {
        setup::fit(self, table, &regression.0, options)
    }

    /// Starts [`fit_table`](Self::fit_table), and returns at once. Only the options' interrupt ends the work early.
    pub fn spawn_fit_table(&self, table: &Table, regression: &Regression, options: &Options) -> Pending<TableFit> {
        let (engine, table, regression) = (self.clone(), table.clone(), regression.clone());
        self.spawn(options, async move |_, options| engine.fit_table(&table, &regression, options))
    }

    /// The same for [`fit_table_many`](Self::fit_table_many).
    pub fn spawn_fit_table_many(
        &self,
        table: &Table,
        regression: &Regression,
        options: &Options,
    ) -> Pending<TableFits> {
        let (engine, table, regression) = (self.clone(), table.clone(), regression.clone());
        self.spawn(options, async move |_, options| engine.fit_table_many(&table, &regression, options))
    }
}
