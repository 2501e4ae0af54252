//! A table with its plan, and the passes over it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::{Learned, ModelBatch, Plan, Purpose, Request};
use crate::error::{Error, Result, shown};
use crate::formula::Formula;
use crate::table::{Batch, Dialect, Kinds, Source, Table, Wanted, in_order};
use crate::{Context, Progress};

/// What a pass saw.
#[derive(Clone, Debug, Default)]
pub struct Counts {
    /// Rows that meet the condition, and those of them that are used.
    pub rows: u64,
    pub used: u64,
    /// By column: the rows that were dropped and lack it.
    pub missing: BTreeMap<String, u64>,
}

#[derive(Clone)]
pub struct Data {
    pub table: Arc<dyn Table>,
    pub plan: Arc<Plan>,
    context: Context,
    /// Of the latest pass.
    counts: Arc<Mutex<Counts>>,
}

/// Tells the watcher when a pass is over, however it ends.
struct Pass {
    context: Context,
    done: u64,
}

impl Drop for Pass {
    fn drop(&mut self) {
        self.context.tell(Progress::End);
    }
}

impl Data {
    /// `kinds` are those already known. The table is asked for the others.
    pub fn for_fit(source: &Source, request: &Request, kinds: Kinds, context: &Context) -> Result<Self> {
        let table = source.open(&request.names()?.0, &Dialect::default(), context)?;
        let request = request.for_table(&*table);
        let dot: Vec<String> = table.named_columns().into_iter().filter(|name| !request.by.contains(name)).collect();
        let plan = Plan::new(&*table, (&request, &dot), Purpose::Fit, Learned { kinds, ..Learned::default() })?;
        Ok(Self { table, plan: plan.into(), context: context.clone(), counts: Arc::default() })
    }

    /// The weights are read if the table has them.
    pub fn for_prediction(
        source: &Source,
        (formula, weights): (&Formula, Option<&String>),
        (learned, dialect): (&Learned, &Dialect),
        context: &Context,
    ) -> Result<Self> {
        let expected: Vec<String> = formula.right_columns().cloned().collect();
        let (table, dot) = (source.open(&expected, dialect, context)?, formula.dot.as_deref().unwrap_or_default());
        if table.is_positional() && !dot.is_empty() && table.columns().len() != dot.len() {
            let problem =
                format!("it has {} columns, and the model was fitted to {}", table.columns().len(), dot.len());
            return Err(Error::file(table.name(), problem));
        }
        let weights = weights.filter(|name| table.columns().contains(name)).cloned();
        let request = Request { formula: formula.text.clone(), weights, ..Request::default() };
        let mut plan = Plan::new(&*table, (&request, dot), Purpose::Predict, learned.clone())?;
        plan.sentinels.extend(dialect.sentinels().into_iter().filter(|_| !table.is_text()));
        Ok(Self { table, plan: plan.into(), context: context.clone(), counts: Arc::default() })
    }

    /// With more that is known.
    pub(super) fn knowing(&self, learned: Learned) -> Result<Self> {
        let Plan { request, formula, purpose, .. } = &*self.plan;
        let plan = Plan::new(&*self.table, (request, formula.dot.as_deref().unwrap_or_default()), *purpose, learned)?;
        Ok(Self { plan: plan.into(), ..self.clone() })
    }

    /// For passes that are counted and watched apart from any others.
    pub fn apart(&self, context: Context) -> Self {
        Self { context, counts: Arc::default(), ..self.clone() }
    }

    fn held_counts(&self) -> MutexGuard<'_, Counts> {
        self.counts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn counts(&self) -> Counts {
        self.held_counts().clone()
    }

    /// One pass over some columns, with `then` of each batch on any thread. `stage` labels its progress.
    pub fn pass<T: Send + 'static, F: Fn(Batch) -> Result<T> + Send + Sync + 'static>(
        &self,
        (stage, wanted): (&'static str, &[Wanted]),
        then: F,
    ) -> impl Iterator<Item = Result<T>> + Send + use<T, F> {
        let (mut pass, about) = (Pass { context: self.context.clone(), done: 0 }, self.table.about_rows());
        let counted = move |batch: Batch| Ok((batch.rows() as u64, then(batch)?));
        let (batches, failure) = match self.table.tasks(wanted).and_then(|tasks| in_order(tasks, counted)) {
            Ok(batches) => (Some(batches), None),
            Err(error) => (None, Some(Err(error))),
        };
        self.context.tell(Progress::Rows { stage, done: 0, about });
        batches.into_iter().flatten().chain(failure).map(move |batch| {
            let (Pass { context, done }, (rows, found)) = (&mut pass, batch?);
            *done += rows;
            context.tell(Progress::Rows { stage, done: *done, about });
            context.check().map(|()| found)
        })
    }

    /// One pass over the model's rows.
    pub fn frames(&self, stage: &'static str) -> impl Iterator<Item = Result<ModelBatch>> + Send + use<> {
        *self.held_counts() = Counts::default();
        let (plan, data) = (self.plan.clone(), self.clone());
        self.pass((stage, &self.plan.wanted), move |batch| ModelBatch::new(batch, &plan)).inspect(move |frame| {
            let Ok(frame) = frame else { return };
            let mut counts = data.held_counts();
            counts.rows += frame.picked as u64;
            counts.used += frame.used.len() as u64;
            for (name, more) in &frame.missing {
                *counts.missing.entry(name.clone()).or_default() += more;
            }
        })
    }

    /// Says why, if the latest pass found no row to use.
    pub fn check_any_rows(&self) -> Result<()> {
        let counts = self.held_counts();
        let lacking: Vec<String> =
            counts.missing.iter().take(12).map(|(name, count)| format!("{} in {count}", shown(name))).collect();
        let problem = match (counts.rows, &self.plan.filter) {
            _ if counts.used > 0 => return Ok(()),
            (0, Some(filter)) => format!("no row meets the condition {}", filter.text),
            (0, None) => "it has no rows".to_owned(),
            _ if lacking.is_empty() => "no rows are left: every weight is zero".to_owned(),
            (rows, _) => {
                format!("no rows are left of {rows} once those with missing values are dropped: {}", lacking.join(", "))
            }
        };
        Err(Error::file(self.table.name(), problem))
    }

    /// What was assumed about the table, once it has been read.
    pub fn notes(&self) -> Vec<String> {
        let (plan, mut notes) = (&self.plan, self.table.notes(&self.plan.wanted));
        let dates: Vec<&str> = plan.dates().into_iter().map(|position| plan.names[position].as_str()).collect();
        let origin = crate::table::Date::of_ticks(plan.learned.origin.unwrap_or(0), 1).filter(|_| !dates.is_empty());
        notes.extend(origin.map(|origin| format!("Dates are days since {}: {}", origin.label(), dates.join(", "))));
        if plan.formula.dot.is_some() && self.table.columns().iter().any(String::is_empty) {
            notes.push("A column with no name was left out".to_owned());
        }
        notes.extend(plan.filter.iter().map(|filter| format!("Only rows where {}", filter.text)));
        notes
    }
}
