//! A batch's usable rows, with the value of each variable.

use super::Plan;
use super::rows::{Columns, Usable, first_unusable, usable};
use crate::error::Result;
use crate::formula::{Inputs, Variable};
use crate::table::{Batch, Column, Labels};

pub struct ModelBatch {
    /// For its places. Its columns have been taken.
    pub batch: Batch,
    /// How many rows meet the condition, and are not blank.
    pub(super) picked: usize,
    /// The rows that have every value and some weight. The fields below hold only these.
    pub used: Vec<usize>,
    /// By response. Each is less the offsets, unless there is a link. Empty in a prediction.
    pub y: Vec<Vec<f64>>,
    /// The sum of the offsets.
    pub offset: Option<Vec<f64>>,
    pub(super) variables: Vec<Column>,
    pub weights: Option<Vec<f64>>,
    pub clusters: Vec<Vec<u64>>,
    /// By effect, and by slope of any effect.
    pub effects: Vec<Vec<u64>>,
    pub slopes: Vec<Vec<f64>>,
    /// With `--by`: the group of each row, and of each dropped row that has one.
    pub groups: Vec<u64>,
    pub dropped_groups: Vec<u64>,
    pub(super) missing: Vec<(String, u64)>,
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

impl ModelBatch {
    pub(super) fn new(mut batch: Batch, plan: &Plan) -> Result<Self> {
        for values in
            batch.columns.iter_mut().filter(|column| !plan.sentinels.is_empty() && matches!(column, Column::Numbers(_)))
        {
            values
                .numbers_mut()
                .iter_mut()
                .filter(|value| plan.sentinels.contains(value))
                .for_each(|value| *value = f64::NAN);
        }
        let Usable { picked, used, missing } = usable(&batch, plan)?;
        let (mut groups, mut dropped_groups) = (Vec::new(), Vec::new());
        if let Some(by) = &plan.by {
            let all = Columns::of(&batch, plan);
            groups = by.numbers(&all, used.iter().copied())?;
            if used.len() < batch.rows() {
                dropped_groups = by
                    .numbers(&all, (0..batch.rows()).filter(|&row| picked[row] && used.binary_search(&row).is_err()))?;
            }
        }
        let mut columns = std::mem::take(&mut batch.columns);
        columns.iter_mut().filter(|_| used.len() < batch.rows()).for_each(|column| keep(column, &used));
        let inputs = Columns { plan, columns: &columns, rows: used.len() };
        let evaluate = |variable: &Variable| {
            let Some(program) = variable.program() else { return Ok(inputs.numbers(variable.columns()[0]).to_vec()) };
            let values = program.evaluate(&inputs);
            let Some(index) = first_unusable(&values) else { return Ok(values) };
            let numbers = program.reads().into_iter().filter(|read| !read.1).take(4);
            let given: Vec<String> =
                numbers.map(|(name, _)| format!(", where {name} is {:?}", inputs.numbers(name)[index])).collect();
            Err(batch.error(used[index], format!("{} is not a finite number{}", variable.label, given.concat())))
        };
        let combine =
            |a: Vec<f64>, b: &[f64], sign: f64| a.into_iter().zip(b).map(|(a, b)| a + sign * b).collect::<Vec<f64>>();
        let offsets = plan.formula.offsets.iter().map(evaluate).collect::<Result<Vec<_>>>()?;
        let offset = offsets.into_iter().reduce(|sum, more| combine(sum, &more, 1.0));
        let taken = offset.as_ref().filter(|_| !plan.request.has_link);
        let response = |variable| Ok(taken.iter().fold(evaluate(variable)?, |y, offset| combine(y, offset, -1.0)));
        let y = plan.formula.responses.iter().map(response).collect::<Result<_>>()?;
        let weights = plan.request.weights.as_ref().map(|name| inputs.numbers(name).to_vec());
        let [clusters, effects] = [&plan.clusters, &plan.effects]
            .map(|all| all.iter().map(|by| by.numbers(&inputs, 0..used.len())).collect::<Result<Vec<_>>>());
        let (clusters, effects, slopes) =
            (clusters?, effects?, plan.formula.slopes().map(evaluate).collect::<Result<_>>()?);

        // A plain column is moved and not copied, so it waits until everything that reads it has.
        let derived = |variable: &Variable| {
            Ok(match (variable.program(), plan.is_factor(variable)) {
                (None, false) => None,
                (None, true) => Some(columns[plan.position(variable.columns()[0], true)].clone()),
                (Some(_), false) => Some(Column::Numbers(evaluate(variable)?)),
                (Some(program), true) if program.is_logical() => {
                    Some(Column::Labels(Labels::of_truths(&evaluate(variable)?)))
                }
                (Some(_), true) => {
                    let mut levels = Column::Labels(Labels::default());
                    evaluate(variable)?.into_iter().for_each(|value| levels.push_number(value));
                    Some(levels)
                }
            })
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
        let picked = if plan.filter.is_none() {
            batch.rows() - batch.blank
        } else {
            picked.into_iter().filter(|&is| is).count()
        };
        Ok(Self {
            batch,
            picked: picked.max(used.len()),
            used,
            y,
            offset,
            variables,
            weights,
            clusters,
            effects,
            slopes,
            groups,
            dropped_groups,
            missing,
        })
    }

    /// Values of the used rows as a value for every row, with NaN for the others.
    pub fn spread(&self, values: impl IntoIterator<Item = f64>) -> Vec<f64> {
        let mut all = vec![f64::NAN; self.batch.rows()];
        self.used.iter().zip(values).for_each(|(&row, value)| all[row] = value);
        all
    }

    /// Only the rows whose group is wanted.
    pub fn of_groups(mut self, is_wanted: impl Fn(u64) -> bool) -> Self {
        let rows: Vec<usize> = (0..self.used.len()).filter(|&index| is_wanted(self.groups[index])).collect();
        pick(&mut self.used, &rows);
        self.y
            .iter_mut()
            .chain(&mut self.slopes)
            .chain(&mut self.weights)
            .chain(&mut self.offset)
            .for_each(|values| pick(values, &rows));
        self.clusters
            .iter_mut()
            .chain(&mut self.effects)
            .chain([&mut self.groups])
            .for_each(|labels| pick(labels, &rows));
        self.variables.iter_mut().for_each(|column| keep(column, &rows));
        self
    }

    pub(super) fn numbers(&self, variable: usize) -> &[f64] {
        self.variables[variable].numbers()
    }

    pub(super) fn labels(&self, variable: usize) -> &Labels {
        self.variables[variable].labels()
    }
}
