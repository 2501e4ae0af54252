//! From a table and a formula to the rows of X and y.

mod chunk;
mod clustering;
mod encoding;
mod levels;
mod model_batch;
mod plan;

pub use encoding::Encoding;
pub use levels::{Levels, by_value};
pub use model_batch::ModelBatch;
pub use plan::{Extras, Kinds, Plan, Purpose};

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use indicatif::{ProgressBar, ProgressStyle};

use crate::error::{Error, Result, shown};
use crate::table::{Table, in_order};

/// What the latest pass saw.
#[derive(Default)]
struct Counts {
    rows: u64,
    used: u64,
    /// For each column that is read.
    missing: Vec<u64>,
}

/// A table, and what is to be read from it.
pub struct Data {
    pub table: Box<dyn Table>,
    pub plan: Arc<Plan>,
    counts: Mutex<Counts>,
}

/// On standard error, and only if that is a terminal. It goes when it is dropped.
fn progress(what: &'static str, about_rows: Option<u64>) -> ProgressBar {
    let (bar, template) = match about_rows {
        Some(rows) => (ProgressBar::new(rows), "{msg} {wide_bar} {human_pos} rows, {eta} left"),
        None => (ProgressBar::no_length(), "{msg} {spinner} {human_pos} rows"),
    };
    let style = ProgressStyle::with_template(template).expect("the templates are valid");
    bar.with_style(style).with_message(what).with_finish(indicatif::ProgressFinish::AndClear)
}

impl Data {
    pub fn new(table: Box<dyn Table>, plan: Plan) -> Self {
        Self { table, plan: plan.into(), counts: Mutex::default() }
    }

    fn counts(&self) -> MutexGuard<'_, Counts> {
        self.counts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// One pass. `what` labels its progress.
    pub fn frames(&self, what: &'static str) -> impl Iterator<Item = Result<ModelBatch>> + Send + use<'_> {
        *self.counts() = Counts { missing: vec![0; self.plan.wanted.len()], ..Counts::default() };
        let (plan, bar) = (self.plan.clone(), progress(what, self.table.about_rows()));
        in_order(self.table.tasks(&plan.wanted), move |batch| ModelBatch::new(batch, &plan)).inspect(move |frame| {
            let Ok(frame) = frame else { return };
            let mut counts = self.counts();
            counts.rows += (frame.batch.rows() - frame.batch.blank) as u64;
            counts.used += frame.used.len() as u64;
            counts.missing.iter_mut().zip(&frame.missing).for_each(|(sum, more)| *sum += more);
            bar.inc(frame.batch.rows() as u64);
        })
    }

    pub fn dropped(&self) -> u64 {
        let counts = self.counts();
        counts.rows - counts.used
    }

    /// Says why, if the latest pass found no row to use.
    pub fn check_any_rows(&self) -> Result<()> {
        let counts = self.counts();
        let lacking = self.plan.wanted.iter().zip(&counts.missing).filter(|(_, count)| **count > 0).take(12);
        let lacking: Vec<String> = lacking
            .map(|(wanted, count)| format!("{} in {count}", shown(&self.table.columns()[wanted.column])))
            .collect();
        let problem = match counts.rows {
            _ if counts.used > 0 => return Ok(()),
            0 => "it has no rows".to_owned(),
            _ if lacking.is_empty() => "no rows are left: every weight is zero".to_owned(),
            rows => {
                format!("no rows are left of {rows} once those with missing values are dropped: {}", lacking.join(", "))
            }
        };
        Err(Error::file(self.table.name(), problem))
    }
}
