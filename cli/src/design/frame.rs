//! A batch's usable rows, with the value of each variable.

use super::{Plan, Purpose};
use crate::error::{Result, shown};
use crate::formula::{Form, Variable};
use crate::table::{Batch, Column, Labels};

pub struct Frame {
    /// For its places. Its columns have been taken.
    pub batch: Batch,
    /// The rows that have every value and some weight. The fields below hold only these.
    pub used: Vec<usize>,
    /// Empty in a prediction.
    pub y: Vec<f64>,
    pub(super) variables: Vec<Column>,
    pub weights: Option<Vec<f64>>,
    pub clusters: Vec<Vec<u64>>,
    /// For each column that is read, the rows that lack it.
    pub(super) missing: Vec<u64>,
}

fn numbers(column: &Column) -> &[f64] {
    if let Column::Numbers(values) = column { values } else { unreachable!("the plan reads it as numbers") }
}

fn labels(column: &Column) -> &Labels {
    if let Column::Labels(labels) = column { labels } else { unreachable!("the plan reads it as labels") }
}

/// The first that is not finite. Without an early exit the search is vectorised.
fn first_unusable(values: &[f64]) -> Option<usize> {
    if values.iter().fold(true, |all, value| all & value.is_finite()) {
        None
    } else {
        values.iter().position(|value| !value.is_finite())
    }
}

/// The rows that are used, and how many rows lack each column.
fn usable(batch: &Batch, plan: &Plan) -> Result<(Vec<usize>, Vec<u64>)> {
    let (mut complete, mut missing) = (vec![true; batch.rows()], vec![0; batch.columns.len()]);
    for (position, column) in batch.columns.iter().enumerate() {
        let mut check = |row: usize, value: f64| {
            if value.is_infinite() {
                return Err(batch.error(row, format!("{} is not a finite number", shown(&plan.names[position]))));
            }
            if value.is_nan() {
                complete[row] &= position >= plan.required;
                missing[position] += 1;
            }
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
    let mut used: Vec<usize> = (0..batch.rows()).filter(|&row| complete[row]).collect();
    if let Some(name) = &plan.weights {
        let weights = numbers(&batch.columns[plan.position(name, false)]);
        if let Some(&row) = used.iter().find(|&&row| weights[row] < 0.0) {
            return Err(batch.error(row, format!("the weight {} is negative: {}", shown(name), weights[row])));
        }
        used.retain(|&row| weights[row] != 0.0 || plan.purpose == Purpose::Predict);
    }
    Ok((used, missing))
}

impl Frame {
    pub fn new(mut batch: Batch, plan: &Plan) -> Result<Self> {
        let (used, missing) = usable(&batch, plan)?;
        let mut columns = std::mem::take(&mut batch.columns);
        for column in columns.iter_mut().filter(|_| used.len() < batch.rows()) {
            match column {
                Column::Numbers(values) => *values = used.iter().map(|&row| values[row]).collect(),
                Column::Labels(labels) => labels.codes = used.iter().map(|&row| labels.codes[row]).collect(),
                Column::Sparse(entries) => entries.retain_mut(|(row, _)| {
                    used.binary_search(&(*row as usize)).map(|index| *row = index as u32).is_ok()
                }),
            }
        }
        let column = |name: &str| numbers(&columns[plan.position(name, false)]);
        let evaluate = |variable: &Variable| {
            let Form::Computed(program) = &variable.form else { return Ok(column(variable.columns()[0]).to_vec()) };
            let values = program.evaluate(used.len(), column);
            let Some(index) = first_unusable(&values) else { return Ok(values) };
            let inputs: Vec<String> =
                program.columns().take(4).map(|name| format!(", where {name} is {:?}", column(name)[index])).collect();
            Err(batch.error(used[index], format!("{} is not a finite number{}", variable.label, inputs.concat())))
        };
        let y = if plan.purpose == Purpose::Fit { evaluate(&plan.formula.response)? } else { Vec::new() };
        let weights = plan.weights.as_ref().map(|name| column(name).to_vec());
        let clusters =
            plan.clusters.iter().map(|by| by.numbers(labels(&columns[plan.position(&by.column, true)]))).collect();

        // A plain column is moved and not copied, so it waits until everything that reads it has.
        let derived = |variable: &Variable| match &variable.form {
            _ if plan.is_factor(variable) => Ok(Some(columns[plan.position(variable.columns()[0], true)].clone())),
            Form::Computed(_) => evaluate(variable).map(|values| Some(Column::Numbers(values))),
            _ => Ok(None),
        };
        let derived = plan.formula.variables.iter().map(derived).collect::<Result<Vec<_>>>()?;
        let mut take = |variable: &Variable| {
            std::mem::replace(&mut columns[plan.position(variable.columns()[0], false)], Column::Numbers(Vec::new()))
        };
        let variables = derived
            .into_iter()
            .zip(&plan.formula.variables)
            .map(|(found, variable)| found.unwrap_or_else(|| take(variable)))
            .collect();
        Ok(Self { batch, used, y, variables, weights, clusters, missing })
    }

    pub(super) fn numbers(&self, variable: usize) -> &[f64] {
        numbers(&self.variables[variable])
    }

    pub(super) fn labels(&self, variable: usize) -> &Labels {
        labels(&self.variables[variable])
    }
}
