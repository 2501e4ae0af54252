//! A batch's usable rows, with the value of each variable.

use super::{Plan, Purpose};
use crate::error::{Result, shown};
use crate::formula::{Form, Variable};
use crate::table::{Batch, Column, Labels};

pub struct ModelBatch {
    /// For its places. Its columns have been taken.
    pub batch: Batch,
    /// The rows that have every value and some weight. The fields below hold only these.
    pub used: Vec<usize>,
    /// By response. Empty in a prediction.
    pub y: Vec<Vec<f64>>,
    pub(super) variables: Vec<Column>,
    pub weights: Option<Vec<f64>>,
    pub clusters: Vec<Vec<u64>>,
    /// With `--by`: the group of each row, and of each dropped row that has one.
    pub groups: Vec<u64>,
    pub dropped_groups: Vec<u64>,
    /// For each column that is read, the rows that lack it.
    pub(super) missing: Vec<u64>,
}

fn numbers(column: &Column) -> &[f64] {
    if let Column::Numbers(values) = column { values } else { unreachable!("the plan reads it as numbers") }
}

fn labels(column: &Column) -> &Labels {
    if let Column::Labels(labels) = column { labels } else { unreachable!("the plan reads it as labels") }
}

fn pick<T: Copy>(values: &mut Vec<T>, rows: &[usize]) {
    *values = rows.iter().map(|&row| values[row]).collect();
}

/// Leaves only these rows, which are in order.
fn keep(column: &mut Column, rows: &[usize]) {
    match column {
        Column::Numbers(values) => pick(values, rows),
        Column::Labels(labels) => pick(&mut labels.codes, rows),
        Column::Sparse(entries) => {
            entries.retain_mut(|(row, _)| rows.binary_search(&(*row as usize)).map(|index| *row = index as u32).is_ok())
        }
    }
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

impl ModelBatch {
    pub fn new(mut batch: Batch, plan: &Plan) -> Result<Self> {
        let (used, missing) = usable(&batch, plan)?;
        let mut columns = std::mem::take(&mut batch.columns);
        let (mut groups, mut dropped_groups) = (Vec::new(), Vec::new());
        if let Some(by) = &plan.by {
            let labels = labels(&columns[plan.position(&by.column, true)]);
            groups = by.numbers(labels, used.iter().copied());
            if used.len() < batch.rows() {
                dropped_groups = by.numbers(labels, (0..batch.rows()).filter(|row| used.binary_search(row).is_err()));
            }
        }
        columns.iter_mut().filter(|_| used.len() < batch.rows()).for_each(|column| keep(column, &used));
        let column = |name: &str| numbers(&columns[plan.position(name, false)]);
        let evaluate = |variable: &Variable| {
            let Form::Computed(program) = &variable.form else { return Ok(column(variable.columns()[0]).to_vec()) };
            let values = program.evaluate(used.len(), column);
            let Some(index) = first_unusable(&values) else { return Ok(values) };
            let inputs: Vec<String> =
                program.columns().take(4).map(|name| format!(", where {name} is {:?}", column(name)[index])).collect();
            Err(batch.error(used[index], format!("{} is not a finite number{}", variable.label, inputs.concat())))
        };
        let y = plan
            .formula
            .responses
            .iter()
            .filter(|_| plan.purpose == Purpose::Fit)
            .map(evaluate)
            .collect::<Result<_>>()?;
        let weights = plan.weights.as_ref().map(|name| column(name).to_vec());
        let clusters = plan
            .clusters
            .iter()
            .map(|by| by.numbers(labels(&columns[plan.position(&by.column, true)]), 0..used.len()))
            .collect();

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
        Ok(Self { batch, used, y, variables, weights, clusters, groups, dropped_groups, missing })
    }

    /// Only the rows whose group is wanted.
    pub fn of_groups(mut self, is_wanted: impl Fn(u64) -> bool) -> Self {
        let rows: Vec<usize> = (0..self.used.len()).filter(|&index| is_wanted(self.groups[index])).collect();
        pick(&mut self.used, &rows);
        self.y.iter_mut().chain(&mut self.weights).for_each(|values| pick(values, &rows));
        self.clusters.iter_mut().chain([&mut self.groups]).for_each(|labels| pick(labels, &rows));
        self.variables.iter_mut().for_each(|column| keep(column, &rows));
        self
    }

    pub(super) fn numbers(&self, variable: usize) -> &[f64] {
        numbers(&self.variables[variable])
    }

    pub(super) fn labels(&self, variable: usize) -> &Labels {
        labels(&self.variables[variable])
    }
}
