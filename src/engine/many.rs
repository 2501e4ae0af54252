//! Many fits at once: by group, or of several responses.

use super::{Engine, Pending};
use crate::Result;
use crate::data::{Groups, Rows, Source};
use crate::estimate::groups::{GroupTable, Job};
use crate::estimate::responses;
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
    /// For groups that follow one another on the device, with no weights, the host reads back only a list of those that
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

    /// A fit for each column of y, all from one pass over X. It blocks until they are done.
    ///
    /// Robust errors and refinement take their passes for each response. So does a dense X that is on the device,
    /// where reading it again costs less than copying the responses in beside it.
    pub fn fit_responses<'a>(&self, rows: impl Into<Source<'a>>, options: &Options) -> Result<Vec<Fit>> {
        options.block_on(responses::fit(self.router(), rows.into(), options))
    }

    /// Starts the same fits on rows that borrow nothing, and returns at once.
    pub fn spawn_fit_responses(&self, rows: impl Into<Source<'static>>, options: &Options) -> Pending<Vec<Fit>> {
        let source = rows.into();
        self.spawn(options, async move |router, options| responses::fit(router, source, options).await)
    }
}
