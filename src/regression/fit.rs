//! The results of a formula.

use std::fmt;
use std::sync::Arc;

use olsgpu_tables::design::{Clustering, Counts, Data, Encoding};

use crate::moments::{X, Y};
use crate::{Fit, KernelRun, Result, Summary, Warning};

/// How a table's rows became X and y.
pub(super) struct Design {
    pub data: Data,
    pub encoding: Encoding,
    /// What knows the labels of each effect.
    pub effects: Vec<Arc<Clustering>>,
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
}

/// A formula's fit to a table, from [`Engine::fit_table`](crate::Engine::fit_table). It keeps the table, for the residuals.
#[derive(Clone)]
pub struct TableFit {
    pub(super) fit: Fit,
    pub(super) design: Arc<Design>,
    pub(super) response: usize,
    /// Its number in the plan's clustering.
    pub(super) group: Option<u64>,
    pub(super) counts: Counts,
}

impl TableFit {
    /// The estimates and their inference.
    pub fn fit(&self) -> &Fit {
        &self.fit
    }

    /// [`Fit::summary`] with the response's name, the dropped rows, and the notes and warnings about the table.
    pub fn summary(&self, level: f64) -> Result<Summary> {
        let (mut summary, design) = (self.fit.summary(level)?, &self.design);
        summary.response.clone_from(&design.data.plan.formula.responses[self.response].label);
        (summary.n_dropped, summary.missing) = (self.counts.rows - self.counts.used, self.counts.missing.clone());
        if design.data.plan.formula.terms.is_empty() {
            // With effects and no term, the only column is a constant of our own.
            let own = Warning::Absorbed { names: design.encoding.names.clone() }.to_string();
            summary.warnings.retain(|warning| *warning != own);
        }
        summary.notes.extend_from_slice(&design.notes);
        summary.warnings.extend(design.warnings.iter().cloned().chain(self.roundings()));
        Ok(summary)
    }

    /// For whole numbers beyond 2⁵³ whose spread is so small that reading them as f64 has changed it.
    fn roundings(&self) -> impl Iterator<Item = String> {
        let (Design { data, encoding, .. }, scaling) = (&*self.design, &self.fit.system().moments.scaling);
        let response = &data.plan.formula.responses[self.response];
        let response = response.program().is_none().then(|| (Y, response.columns()[0]));
        let columns = encoding.plain_columns(data).into_iter().map(|(column, name)| (X + column, name)).chain(response);
        let columns = columns.filter(|(slot, _)| *slot < scaling.scales.len());
        let is_rounded = move |&(slot, name): &(usize, &String)| {
            let centre = scaling.centres[slot].abs();
            let mut sources = data.plan.names.iter().zip(&data.plan.wanted).filter(|source| source.0 == name);
            centre > 1e6
                && centre / scaling.scales[slot] >= 2f64.powi(53)
                && sources.any(|source| data.table.rounds(source.1.column))
        };
        columns.filter(is_rounded).map(|(_, name)| {
            format!("{name} has more digits than an f64 holds, and varies only in the last of them, which were rounded: subtract a constant from it first")
        })
    }
}

impl fmt::Debug for TableFit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TableFit").field("formula", &self.design.data.plan.formula.text).finish_non_exhaustive()
    }
}

/// The results of [`Engine::fit_table_many`](crate::Engine::fit_table_many).
#[derive(Debug)]
#[non_exhaustive]
pub struct TableFits {
    /// By group in the order of their labels, and then by response.
    pub fits: Vec<GroupFit>,
    /// What concerns no one fit.
    pub warnings: Vec<String>,
    /// The variants that ran, for all the groups or for the last response.
    pub kernels: Vec<KernelRun>,
}

/// One response in one group.
#[derive(Debug)]
#[non_exhaustive]
pub struct GroupFit {
    /// Each column that the rows are grouped by, and its label. Empty if there are no groups.
    pub group: Vec<(String, String)>,
    /// As it is written in the formula.
    pub response: String,
    /// The rows that have every value.
    pub n_obs: u64,
    /// The other rows.
    pub n_dropped: u64,
    /// The fit, or why there is none.
    pub fit: Result<TableFit>,
}

impl GroupFit {
    pub(super) fn new(
        design: &Design,
        (labels, response): (Vec<String>, usize),
        counts: &Counts,
        fit: Result<TableFit>,
    ) -> Self {
        let plan = &design.data.plan;
        let (group, response) =
            (plan.request.by.iter().cloned().zip(labels).collect(), plan.formula.responses[response].label.clone());
        Self { group, response, n_obs: counts.used, n_dropped: counts.rows - counts.used, fit }
    }
}
