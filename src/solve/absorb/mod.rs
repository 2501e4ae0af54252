//! Takes absorbed effects out of some columns, in rounds that each start from what the last one left.
//!
//! So every round measures the error of the one before, and every test is of a length against a length of the same column.

mod gradients;

pub use gradients::method;

use crate::backend::effects::{Passes, Table};
use crate::data::effects::{Method, Part, Terms};
use crate::moments::ColumnErrors;
use crate::number::unit_roundoff;
use crate::options::Options;
use crate::{Error, Result};
use gradients::Gradients;

const MOST_ROUNDS: usize = 40;
/// After so many steps in one round a factor is tried, whatever the probes found.
const MANY_STEPS: usize = 1000;

/// One column's progress.
#[derive(Clone)]
struct Column {
    errors: ColumnErrors,
    /// What is left of it, and what was after the main effect alone.
    length: f64,
    first_length: f64,
    /// How far this round has moved it, and the one before.
    moved: f64,
    before: f64,
    /// What the steps of this round have probably left.
    rest: f64,
}

impl Column {
    fn is_rounding(&self) -> bool {
        self.length <= ColumnErrors { drift: 0.0, ..self.errors }.floor()
    }

    /// A move or an error of this length would be no surprise from rounding alone.
    fn slack(&self, unit: f64) -> f64 {
        if self.is_rounding() { f64::INFINITY } else { 1e3 * unit * self.length + 10.0 * self.errors.noise }
    }

    /// Ends a round. Returns whether another would gain anything.
    fn close(&mut self, unit: f64) -> bool {
        let is_settled = self.moved <= self.slack(unit);
        let ratio = if is_settled { 0.0 } else { self.moved / self.before };
        self.errors.drift = self.moved / (1.0 - ratio).max(1e-3) + self.rest;
        self.before = std::mem::take(&mut self.moved);
        !is_settled && ratio < 0.7
    }
}

pub struct Absorber<'a, 'p, 'g> {
    passes: &'a mut Passes<'p, 'g>,
    options: &'a Options,
    method: Method,
    columns: Vec<Column>,
    /// The columns themselves, and minus the main and the other unknowns that have been taken from them.
    cells: Table,
    taken: Vec<Table>,
    /// For one change to the main unknowns.
    room: Table,
    unit: f64,
    steps: usize,
    spread: Option<f64>,
}

/// What is left of some columns, minus the unknowns that were taken from them, and the errors of each.
pub struct Left {
    pub cells: Table,
    pub taken: Vec<Table>,
    pub errors: Vec<ColumnErrors>,
}

impl<'a, 'p, 'g> Absorber<'a, 'p, 'g> {
    /// `errors` are those that the columns come with.
    pub async fn new(
        passes: &'a mut Passes<'p, 'g>,
        (cells, errors): (Table, Vec<ColumnErrors>),
        method: Method,
        options: &'a Options,
    ) -> Result<Self> {
        let (effects, mut taken) = (passes.effects(), Vec::new());
        for rows in [Part::Main, Part::Others].map(|part| effects.unknowns(part)).into_iter().filter(|&rows| rows > 0) {
            taken.push(passes.lasting_zeros(rows).await?);
        }
        let column =
            |errors| Column { errors, length: 0.0, first_length: 0.0, moved: 0.0, before: f64::INFINITY, rest: 0.0 };
        let (room, unit) = (passes.zeros(effects.unknowns(Part::Main)).await?, unit_roundoff(passes.number()));
        let columns = errors.into_iter().map(column).collect();
        Ok(Self { passes, options, method, columns, cells, taken, room, unit, steps: 0, spread: None })
    }

    /// The error of a mean is rounding beside that mean, so a column far from zero takes a second pass.
    async fn take_main(&mut self) -> Result<()> {
        let (effects, passes) = (self.passes.effects(), &mut *self.passes);
        // A plain difference is rounded beside its result alone.
        let blur = effects.blur.max(passes.number().is_paired().into());
        for _ in 0..3 {
            for sum in effects.means(Part::Main) {
                passes.sum(sum, false, Terms::Rows(&self.cells), &mut self.room).await?;
            }
            passes.subtract(Terms::Lookup { main: Some(&self.room), others: None }, &mut self.cells).await?;
            passes.subtract(Terms::Rows(&self.room), &mut self.taken[0]).await?;
            let sizes = passes.lengths(effects.of_unknowns(Part::Main), Terms::Rows(&self.room)).await?;
            let lengths = passes.lengths(effects.of_rows(), Terms::Rows(&self.cells)).await?;
            let mut is_far = false;
            for ((column, size), length) in self.columns.iter_mut().zip(sizes).zip(lengths) {
                column.errors.noise = column.errors.noise.hypot(self.unit * (length + blur * size));
                (column.length, column.moved) = (length, column.moved.hypot(size));
                is_far |= size > 4.0 * length && !column.is_rounding();
            }
            if !is_far {
                break;
            }
        }
        Ok(())
    }

    /// The other effects' unknowns for what is left of the columns.
    async fn solve(&mut self, forcing: f64) -> Result<Table> {
        let effects = self.passes.effects();
        let reduced = if self.method == Method::Formed { effects.reduced() } else { None };
        let mut side = self.passes.zeros(effects.unknowns(Part::Others)).await?;
        for sum in effects.means(Part::Others) {
            let sum = reduced.map_or(sum, |reduced| reduced.preconditioned(sum));
            self.passes.sum(sum, false, Terms::Rows(&self.cells), &mut side).await?;
        }
        if let Some(cholesky) = (self.method == Method::Factored).then(|| effects.cholesky()).flatten() {
            let mut values = self.passes.values(side).await?;
            cholesky.solve(&mut values);
            self.columns.iter_mut().for_each(|column| column.rest = 0.0);
            self.steps += 1;
            self.options.tell_steps(Some(self.steps));
            return self.passes.table(values).await;
        }

        // The right side has rounding errors of about this length.
        let goal = |column: &Column| match column.is_rounding() {
            true => f64::INFINITY,
            false => f64::hypot(4.0 * self.unit * column.length, 0.05 * column.errors.noise),
        };
        let goals: Vec<f64> = self.columns.iter().map(goal).collect();
        let mut gradients = Gradients::new(self.passes, reduced, side).await?;
        gradients.forcing = forcing;
        while gradients.advance(self.passes, &goals, &mut self.room).await? {
            self.steps += 1;
            self.options.tell_steps(Some(self.steps));
            if self.steps >= self.options.most_steps {
                return Err(Error::NotConverged { steps: self.steps });
            }
            if gradients.steps == MANY_STEPS && effects.cholesky().is_some() {
                self.method = Method::Factored;
                break;
            }
        }
        // A later round starts from rounding errors, and shows nothing of the matrix.
        let spread = *self.spread.get_or_insert(gradients.spread);
        self.columns
            .iter_mut()
            .zip(gradients.residuals())
            .for_each(|(column, length)| column.rest = length * spread.sqrt());
        Ok(gradients.solution())
    }

    async fn take_others(&mut self, forcing: f64) -> Result<()> {
        let others = self.solve(forcing).await?;
        let (effects, passes) = (self.passes.effects(), &mut *self.passes);
        passes.lift(&others, &mut self.room).await?;
        let both = Terms::Lookup { main: Some(&self.room), others: Some(&others) };
        passes.subtract(both, &mut self.cells).await?;
        passes.subtract(Terms::Rows(&self.room), &mut self.taken[0]).await?;
        passes.subtract(Terms::Rows(&others), &mut self.taken[1]).await?;
        let moves = passes.lengths(effects.of_rows(), both).await?;
        // The main effect's share is no longer than what it is a share of.
        let sizes = passes.lengths(effects.of_unknowns(Part::Others), Terms::Rows(&others)).await?;
        for ((column, moved), size) in self.columns.iter_mut().zip(moves).zip(sizes) {
            column.errors.noise =
                column.errors.noise.hypot(self.unit * (column.length + 2.0 * effects.blur.max(1.0) * size));
            column.moved = column.moved.hypot(moved);
        }
        Ok(())
    }

    /// One round, which leaves this share of the other effects' residual. Returns what is left of the columns.
    pub async fn roughly(mut self, forcing: f64) -> Result<Table> {
        self.take_main().await?;
        if self.taken.len() > 1 {
            self.take_others(forcing).await?;
        }
        Ok(self.cells)
    }

    /// `name` is for errors.
    pub async fn run(mut self, name: impl Fn(usize) -> String) -> Result<Left> {
        for round in 0..MOST_ROUNDS {
            self.take_main().await?;
            if let Some(column) = self.columns.iter().position(|column| !column.length.is_finite()) {
                return Err(Error::OutOfRange { term: name(column) });
            }
            if round == 0 {
                self.columns.iter_mut().for_each(|column| column.first_length = column.length);
            }
            if self.taken.len() > 1 {
                self.take_others(0.0).await?;
            }
            let gaining = self.columns.iter_mut().filter_map(|column| column.close(self.unit).then_some(())).count();
            if gaining > 0 || round == 0 {
                continue;
            }
            // A few loose links can escape the probes, and steps then end short of what a factor reaches.
            let is_short = self.columns.iter().any(|column| column.errors.drift > 3.0 * column.slack(self.unit));
            if !(is_short
                && self.taken.len() > 1
                && self.method != Method::Factored
                && self.passes.effects().cholesky().is_some())
            {
                break;
            }
            self.method = Method::Factored;
            self.columns.iter_mut().for_each(|column| column.before = f64::INFINITY);
        }
        let is_near = |column: &Column| {
            column.errors.drift <= f64::max(1e-5 * column.length, 1e-9 * column.first_length) || column.is_rounding()
        };
        if !self.columns.iter().all(is_near) {
            return Err(Error::NotConverged { steps: self.steps });
        }
        let errors =
            |column: &Column| ColumnErrors { is_inside: column.length <= column.errors.floor(), ..column.errors };
        Ok(Left { errors: self.columns.iter().map(errors).collect(), cells: self.cells, taken: self.taken })
    }
}
