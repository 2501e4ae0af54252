//! A formula's fit for each window of a table's rows.

use std::collections::BTreeMap;

use olsgpu_tables::design::{Data, Learned, ModelBatch};

use super::setup::{Setup, Stop, attempts, rows};
use super::{Regression, Table};
use crate::estimate::rolling::{self, RollingFits};
use crate::{Engine, Error, Groups, Options, Pending, Result, Window};

/// From [`Engine::fit_table_rolling`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TableWindows {
    /// With a row for each of the table's. One that lacks a value or fails the condition is in no window.
    pub fits: RollingFits,
    /// Of the coefficients.
    pub names: Vec<String>,
    /// The columns that the rows are grouped by.
    pub by: Vec<String>,
    /// For each group, its label in each of those.
    pub labels: Vec<Vec<String>>,
    /// For each row, its group's position there, or None if it was not used.
    pub groups: Vec<Option<u32>>,
    /// By column: the dropped rows that lack it.
    pub missing: BTreeMap<String, u64>,
    /// The fits' own, and those about the table.
    pub warnings: Vec<String>,
}

fn attempt(engine: &Engine, data: &Data, window: Window, options: &Options) -> Result<TableWindows, Stop> {
    let formula = &data.plan.formula;
    let others =
        [(!formula.effects.is_empty(), "absorbed effects"), (formula.responses.len() > 1, "several responses")];
    if let Some((_, with)) = others.into_iter().find(|(is_asked, _)| *is_asked) {
        return Err(Error::Unavailable { what: "a window", with }.into());
    }
    let setup = Setup::new(engine, data, &Learned::default(), options)?;
    let (options, mut places, mut count) = (&setup.options, Vec::new(), 0);
    rolling::check(options, setup.encoding.names.len(), window)?;
    let mut place = |frame: ModelBatch| {
        places.extend(frame.used.iter().map(|row| count + row));
        count += frame.batch.rows();
        frame
    };
    let (chunk, numbers) = setup.encoding.whole(setup.data.frames("fitting").map(|frame| frame.map(&mut place)))?;
    setup.data.check_any_rows()?;
    let rows = rows(&setup, chunk.ok_or(Error::NoRows { zero_weights: 0 })?, 1)?.remove(0);
    let by = setup.data.plan.by.as_ref();
    let division = if by.is_some() { Groups::from_labels(&numbers) } else { Groups::from_sizes([places.len()]) };
    let mut lines = options.block_on(rolling::fit(engine.router(), &rows, (Some(&division), window), options))?;
    drop(rows);
    if places.len() < count {
        lines.values = rolling::spread(&lines.values, lines.width, &places, count)?;
    }

    let mut groups = vec![None; count];
    for group in 0..division.labels().len() {
        let row = |at: usize| places[division.order().map_or(at, |order| order[at])];
        division.span(group).for_each(|at| groups[row(at)] = Some(group as u32));
    }
    let labels = division.labels().iter().map(|&number| by.map(|by| by.labels(number)).unwrap_or_default()).collect();
    let names =
        setup.encoding.intercept.then(|| "Intercept".to_owned()).into_iter().chain(setup.encoding.names.clone());
    let (names, missing, fits) = (names.collect(), setup.data.counts().missing, lines.finish()?);
    let warnings = fits.warnings.iter().map(ToString::to_string).chain(setup.finish(Vec::new())?.warnings.clone());
    Ok(TableWindows {
        warnings: warnings.collect(),
        fits,
        names,
        by: data.plan.request.by.clone(),
        labels,
        groups,
        missing,
    })
}

impl Engine {
    /// [`fit_rolling`](Self::fit_rolling) for a formula, within the regression's groups if it has any. The rows count in
    /// the table's order, and are all held in memory.
    pub fn fit_table_rolling(
        &self,
        table: &Table,
        regression: &Regression,
        window: Window,
        options: &Options,
    ) -> Result<TableWindows> {
        attempts(table, &regression.0, options, |data, options, _| attempt(self, data, window, options))
    }

    /// Starts the same fits, and returns at once.
    pub fn spawn_fit_table_rolling(
        &self,
        table: &Table,
        regression: &Regression,
        window: Window,
        options: &Options,
    ) -> Pending<TableWindows> {
        let (engine, table, regression) = (self.clone(), table.clone(), regression.clone());
        self.spawn(options, async move |_, options| engine.fit_table_rolling(&table, &regression, window, options))
    }
}
