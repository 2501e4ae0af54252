//! Many fits at once: by group, by window, or of several responses.

use super::{Engine, Pending};
use crate::Result;
use crate::data::{Groups, Rows, Source, Window};
use crate::estimate::groups::{GroupTable, Job};
use crate::estimate::responses;
use crate::estimate::rolling::{self, RollingFits};
use crate::inference::Fit;
use crate::options::Options;

impl Engine {
    /// A separate fit for each group, in the order of [`Groups::labels`]. It blocks until they are done.
    ///
    /// A group that cannot be fitted, for too few rows or a NaN, has its own error and does not affect the others.
    /// The outer error is for what concerns them all.
    ///
    /// ```
    /// use olsgpu::{Device, Engine, Groups, Matrix, Options, Rows};
    ///
    /// let (x, y) = (Matrix::vector(&[1.0, 1.0, 2.0, 3.0]), Matrix::vector(&[2.0, 9.0, 4.5, 6.0]));
    /// let groups = Groups::from_labels(&[7, 8, 7, 7]);
    /// let fits = Engine::new(Device::Auto)?.fit_groups(&Rows::new(&x, &y), &groups, &Options::default())?;
    /// assert_eq!(fits[0].as_ref().unwrap().coefficients()[1], 2.0);
    /// assert!(fits[1].is_err());
    /// # Ok::<(), olsgpu::Error>(())
    /// ```
    pub fn fit_groups(&self, rows: &Rows, groups: &Groups, options: &Options) -> Result<Vec<Result<Fit>>> {
        options.block_on(async { Job::new(self.router(), rows, groups, options).await?.fits().await })
    }

    /// Starts the same fits on rows that borrow nothing, and returns at once.
    pub fn spawn_fit_groups(
        &self,
        rows: &Rows<'static>,
        groups: &Groups,
        options: &Options,
    ) -> Pending<Vec<Result<Fit>>> {
        let (rows, groups) = (rows.clone(), groups.clone());
        self.spawn(options, async move |router, options| Job::new(router, &rows, &groups, options).await?.fits().await)
    }

    /// The fits of [`fit_groups`](Self::fit_groups), cut down to a table. It blocks until that is complete.
    ///
    /// For rows on the device, with no weights, the host reads back only a list of those that
    /// need more work.
    pub fn tabulate_groups(&self, rows: &Rows, groups: &Groups, options: &Options) -> Result<GroupTable> {
        options.block_on(async { Job::new(self.router(), rows, groups, options).await?.table(rows).await })
    }

    /// Starts the same table of rows that borrow nothing, and returns at once.
    pub fn spawn_tabulate_groups(
        &self,
        rows: &Rows<'static>,
        groups: &Groups,
        options: &Options,
    ) -> Pending<GroupTable> {
        let (rows, groups) = (rows.clone(), groups.clone());
        self.spawn(options, async move |router, options| {
            Job::new(router, &rows, &groups, options).await?.table(&rows).await
        })
    }

    /// A fit for the window that ends at each row, within each group if there are any. It blocks until they are done.
    ///
    /// Rows count in the order that they stand in, and one whose weight is zero is in no window. A value affects only
    /// the windows that hold it. The errors are classical, and X may have 256 columns.
    ///
    /// ```
    /// use olsgpu::{Device, Engine, Matrix, Options, Rows, Window};
    ///
    /// let rows = Rows::new(&Matrix::vector(&[1.0, 2.0, 3.0, 4.0]), &Matrix::vector(&[3.0, 4.0, 8.0, 9.0]));
    /// let fits = Engine::new(Device::Auto)?.fit_rolling(&rows, None, Window::Rolling(3), &Options::default())?;
    /// let by_row = fits.coefficients.to_vec()?;
    /// assert!(by_row[3].is_nan() && (by_row[5] - 2.5).abs() < 1e-12);
    /// # Ok::<(), olsgpu::Error>(())
    /// ```
    pub fn fit_rolling(
        &self,
        rows: &Rows,
        groups: Option<&Groups>,
        window: Window,
        options: &Options,
    ) -> Result<RollingFits> {
        options.block_on(rolling::fit(self.router(), rows, (groups, window), options))?.finish()
    }

    /// Starts the same fits on rows that borrow nothing, and returns at once.
    pub fn spawn_fit_rolling(
        &self,
        rows: &Rows<'static>,
        groups: Option<&Groups>,
        window: Window,
        options: &Options,
    ) -> Pending<RollingFits> {
        let (rows, groups) = (rows.clone(), groups.cloned());
        self.spawn(options, async move |router, options| {
            rolling::fit(router, &rows, (groups.as_ref(), window), options).await?.finish()
        })
    }

    /// A fit for each column of y, all from one pass over X. It blocks until they are done.
    ///
    /// Robust errors and refinement take their passes for each response.
    pub fn fit_responses<'a>(&self, rows: impl Into<Source<'a>>, options: &Options) -> Result<Vec<Fit>> {
        options.block_on(responses::fit(self.router(), rows.into(), options))
    }

    /// Starts the same fits on rows that borrow nothing, and returns at once.
    pub fn spawn_fit_responses(&self, rows: impl Into<Source<'static>>, options: &Options) -> Pending<Vec<Fit>> {
        let source = rows.into();
        self.spawn(options, async move |router, options| responses::fit(router, source, options).await)
    }
}
