//! Which rows of a batch are used: those that meet the condition, and have every value and some weight.

use super::{Plan, Purpose};
use crate::error::{Result, shown};
use crate::formula::{Inputs, Program, Recurrence, Variable};
use crate::table::{Batch, Column, Labels};

/// The plan's columns, for its programs.
pub struct Columns<'c> {
    pub plan: &'c Plan,
    pub columns: &'c [Column],
    pub rows: usize,
}

impl Inputs for Columns<'_> {
    fn rows(&self) -> usize {
        self.rows
    }

    fn numbers(&self, column: &str) -> &[f64] {
        self.columns[self.plan.position(column, false)].numbers()
    }

    fn labels(&self, column: &str) -> &Labels {
        self.columns[self.plan.position(column, true)].labels()
    }

    fn recurrence(&self, key: &str) -> &Recurrence {
        &self.plan.learned.polynomials[key]
    }
}

impl<'c> Columns<'c> {
    pub fn of(batch: &'c Batch, plan: &'c Plan) -> Self {
        Self { plan, columns: &batch.columns, rows: batch.rows() }
    }

    /// The columns of a program that this row lacks.
    pub fn lacking<'p>(&self, program: &'p Program, row: usize) -> impl Iterator<Item = &'p String> {
        let lacks = move |&(name, as_labels): &(&String, bool)| match as_labels {
            true => self.labels(name).codes[row] == Labels::MISSING,
            false => self.numbers(name)[row].is_nan(),
        };
        program.reads().into_iter().filter(lacks).map(|read| read.0)
    }

    /// Whether each row meets the condition. One that lacks a value that would decide it does not.
    pub fn picked(&self, batch: &Batch) -> Result<Vec<bool>> {
        let Some(filter) = &self.plan.filter else { return Ok(vec![true; self.rows]) };
        let truth = |(row, value): (usize, f64)| match value {
            0.0 | 1.0 => Ok(value == 1.0),
            _ if value.is_nan() && self.lacking(&filter.program, row).next().is_some() => Ok(false),
            _ => Err(batch.error(row, format!("the condition {} is {value}, and must be true or false", filter.text))),
        };
        filter.program.evaluate(self).into_iter().enumerate().map(truth).collect()
    }
}

/// The first that is not finite. Without an early exit the search is vectorised.
pub fn first_unusable(values: &[f64]) -> Option<usize> {
    if values.iter().fold(true, |all, value| all & value.is_finite()) {
        None
    } else {
        values.iter().position(|value| !value.is_finite())
    }
}

pub struct Usable {
    pub picked: Vec<bool>,
    pub used: Vec<usize>,
    /// Each column that some dropped rows lack, and how many do.
    pub missing: Vec<(String, u64)>,
}

pub fn usable(batch: &Batch, plan: &Plan) -> Result<Usable> {
    let inputs = Columns::of(batch, plan);
    let picked = inputs.picked(batch)?;
    let mut lacks: Vec<(&String, usize)> = Vec::new();
    for ((column, name), &is_required) in batch.columns.iter().zip(&plan.names).zip(&plan.required) {
        let mut check = |row: usize, value: f64| {
            if value.is_infinite() && picked[row] && (is_required || plan.request.weights.as_ref() == Some(name)) {
                return Err(batch.error(row, format!("{} is not a finite number", shown(name))));
            }
            lacks.extend((value.is_nan() && is_required && picked[row]).then_some((name, row)));
            Ok(())
        };
        match column {
            Column::Labels(labels) => (0..batch.rows())
                .filter(|&row| labels.codes[row] == Labels::MISSING)
                .try_for_each(|row| check(row, f64::NAN))?,
            Column::Numbers(values) => (first_unusable(values).unwrap_or(values.len())..values.len())
                .try_for_each(|row| check(row, values[row]))?,
            Column::Sparse(entries) => entries.iter().try_for_each(|&(row, value)| check(row as usize, value))?,
        }
    }
    for program in plan.formula.all_variables().filter_map(Variable::program).filter(|program| program.takes_missing())
    {
        for (row, _) in
            program.evaluate(&inputs).into_iter().enumerate().filter(|&(row, value)| value.is_nan() && picked[row])
        {
            lacks.extend(inputs.lacking(program, row).map(|name| (name, row)));
        }
    }
    // A column may be read in two ways.
    lacks.sort();
    lacks.dedup();
    let mut complete = picked.clone();
    lacks.iter().for_each(|&(_, row)| complete[row] = false);
    // A blank row lacks every column, and is not counted.
    let blank = if plan.filter.is_none() { batch.blank } else { 0 };
    let counted = lacks.chunk_by(|a, b| a.0 == b.0).filter(|run| run.len() > blank);
    let missing = counted.map(|run| (run[0].0.clone(), (run.len() - blank) as u64)).collect();

    let mut used: Vec<usize> = (0..batch.rows()).filter(|&row| complete[row]).collect();
    if let Some(name) = &plan.request.weights {
        let weights = inputs.numbers(name);
        if let Some(&row) = used.iter().find(|&&row| weights[row] < 0.0) {
            return Err(batch.error(row, format!("the weight {} is negative: {}", shown(name), weights[row])));
        }
        used.retain(|&row| weights[row] != 0.0 || plan.purpose == Purpose::Predict);
    }
    Ok(Usable { picked, used, missing })
}
