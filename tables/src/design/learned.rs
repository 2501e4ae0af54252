//! What must be known of all the rows before any can be encoded, and the passes that find it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Data;
use super::levels::{self, Levels};
use super::rows::Columns;
use crate::error::{Error, Result};
use crate::formula::{Formula, Inputs, Learner, Program, Recurrence, Variable};
use crate::table::{Batch, Kinds};

/// Days since 1970 are rounded to 4e-12. Over a shorter span than this, 45 minutes, that would leave a slope under 10 digits.
const LEAST_SPAN: f64 = 1.0 / 32.0;

/// A saved model keeps it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Learned {
    pub kinds: Kinds,
    pub(super) levels: Levels,
    /// The day that dates count from, if that has been looked into.
    #[serde(default)]
    pub(super) origin: Option<i64>,
    /// By the expression that they are orthogonal over.
    #[serde(default)]
    pub(super) polynomials: BTreeMap<String, Recurrence>,
}

impl Learned {
    /// Each expression that more must be learned of, with its highest degree.
    fn unknown<'f>(&self, variables: impl Iterator<Item = &'f Variable>) -> BTreeMap<&'f String, (&'f Program, usize)> {
        let mut unknown = BTreeMap::new();
        for (key, of, degree) in variables.filter_map(Variable::program).flat_map(Program::to_learn) {
            if !self.polynomials.get(key).is_some_and(|known| known.reaches(degree)) {
                let (_, most) = unknown.entry(key).or_insert((of, degree));
                *most = degree.max(*most);
            }
        }
        unknown
    }

    /// Whether it has what a prediction by this formula needs, besides the levels.
    pub fn suits(&self, formula: &Formula) -> bool {
        let is_day = self.origin.is_none_or(|origin| origin.unsigned_abs() < 1 << 30);
        is_day && self.unknown(formula.right_variables()).is_empty()
    }

    /// Adds what another formula has learned of the same rows.
    pub fn absorb(&mut self, other: &Self) {
        self.levels.extend(other.levels.clone());
        self.polynomials.extend(other.polynomials.clone());
        self.origin = other.origin;
    }
}

impl Data {
    /// With all that its formula needs, from `known` or else from passes of its own.
    pub fn learn(&self, known: &Learned) -> Result<Self> {
        let mut learned = Learned { kinds: self.plan.learned.kinds.clone(), ..known.clone() };
        learned.origin = Some(known.origin.map_or_else(|| self.find_origin(), Ok)?);
        let mut data = self.knowing(learned.clone())?;
        let unknown = learned.unknown(data.plan.formula.all_variables());
        if !unknown.is_empty() {
            learned.polynomials.extend(data.find_polynomials(unknown)?);
            data = data.knowing(learned.clone())?;
        }
        let found = levels::find(&data)?;
        if found.is_empty() {
            return Ok(data);
        }
        learned.levels.extend(found);
        data.knowing(learned)
    }

    /// What a saved model of this formula keeps.
    pub fn learned(&self) -> Learned {
        let (plan, mut learned) = (&self.plan, self.plan.learned.clone());
        let labels: std::collections::HashSet<&String> =
            plan.formula.variables.iter().map(|variable| &variable.label).collect();
        learned.levels.retain(|label, _| labels.contains(label));
        let keys = Learned::default().unknown(plan.formula.all_variables());
        learned.polynomials.retain(|key, _| keys.contains_key(key));
        Learned { kinds: plan.kinds.clone(), ..learned }
    }

    /// 1970, unless some column's times are so close together that they need a nearer day.
    fn find_origin(&self) -> Result<i64> {
        let plan = self.plan.clone();
        let mut dates = plan.dates();
        dates.retain(|&position| self.table.has_times(plan.wanted[position].column));
        if dates.is_empty() {
            return Ok(0);
        }
        self.table.keep()?;
        let mut ranges = vec![(f64::INFINITY, f64::NEG_INFINITY); dates.len()];
        let of_batch = move |batch: Batch| {
            let inputs = Columns::of(&batch, &plan);
            let picked = inputs.picked(&batch)?;
            let values = |&position: &usize| {
                inputs
                    .numbers(&plan.names[position])
                    .iter()
                    .zip(&picked)
                    .filter(|row| *row.1)
                    .map(|row| *row.0)
                    .collect()
            };
            Ok(dates.iter().map(values).collect::<Vec<Vec<f64>>>())
        };
        let is_close = |(low, high): &(f64, f64)| high - low < LEAST_SPAN;
        for columns in self.pass(("finding dates", &self.plan.wanted), of_batch) {
            for (range, values) in ranges.iter_mut().zip(columns?) {
                *range = values.into_iter().fold(*range, |(low, high), value| (low.min(value), high.max(value)));
            }
            if !ranges.iter().any(is_close) {
                break;
            }
        }
        Ok(ranges
            .into_iter()
            .find(|range| is_close(range) && range.0.is_finite())
            .map_or(0, |(low, _)| low.floor() as i64))
    }

    /// As in R, from every row that has the expression's own columns, whatever else it lacks.
    fn find_polynomials(&self, unknown: BTreeMap<&String, (&Program, usize)>) -> Result<Vec<(String, Recurrence)>> {
        self.table.keep()?;
        let programs: Vec<(String, Program)> =
            unknown.iter().map(|(&key, &(of, _))| (key.clone(), of.clone())).collect();
        let plan = self.plan.clone();
        let of_batch = move |batch: Batch| {
            let inputs = Columns::of(&batch, &plan);
            let picked = inputs.picked(&batch)?;
            let values = |(key, program): &(String, Program)| {
                let rows = program.evaluate(&inputs).into_iter().enumerate();
                let rows = rows.filter(|&(row, value)| {
                    picked[row] && (!value.is_nan() || inputs.lacking(program, row).next().is_none())
                });
                let finite = |(row, value): (usize, f64)| {
                    if value.is_finite() {
                        Ok(value)
                    } else {
                        Err(batch.error(row, format!("{key} is not a finite number")))
                    }
                };
                rows.map(finite).collect()
            };
            programs.iter().map(values).collect::<Result<Vec<Vec<f64>>>>()
        };
        let mut learners: Vec<Learner> = unknown.values().map(|&(_, degree)| Learner::new(degree)).collect();
        for columns in self.pass(("finding means", &self.plan.wanted), of_batch) {
            learners
                .iter_mut()
                .zip(columns?)
                .for_each(|(learner, values)| values.into_iter().for_each(|value| learner.add(value)));
        }
        let finish = |((&key, (_, degree)), learner): ((&&String, &(_, usize)), Learner)| {
            let problem = |count| {
                format!("{key} has {count} distinct values, and mean, sd, scale or poly needs {} here", degree + 1)
            };
            Ok((key.clone(), learner.finish().map_err(|count| Error::file(self.table.name(), problem(count)))?))
        };
        unknown.iter().zip(learners).map(finish).collect()
    }
}
