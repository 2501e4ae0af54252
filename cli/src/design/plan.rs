//! Which columns of a table a formula needs, and as what.

use std::collections::{BTreeMap, HashMap};

use super::clustering::Clustering;
use crate::error::{Error, Result, shown, suggestion};
use crate::formula::{Form, Formula, Variable};
use crate::table::{Kind, Table, Wanted};

/// The kind of each column that is read, by name.
pub type Kinds = BTreeMap<String, Kind>;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Fit,
    /// There is no response, and a row needs no weight.
    Predict,
}

/// The columns that are read besides the formula's.
#[derive(Clone, Copy, Default)]
pub struct Extras<'a> {
    pub weights: Option<&'a String>,
    pub clusters: &'a [String],
    pub by: Option<&'a String>,
}

pub struct Plan {
    pub formula: Formula,
    pub purpose: Purpose,
    pub kinds: Kinds,
    pub wanted: Vec<Wanted>,
    /// The name of each of those, and each one's position by its name and whether it is read as labels.
    pub(super) names: Vec<String>,
    positions: HashMap<(String, bool), usize>,
    /// Those before this position must have a value for a row to be used.
    pub(super) required: usize,
    pub weights: Option<String>,
    pub(super) clusters: Vec<Clustering>,
    pub by: Option<Clustering>,
}

impl Plan {
    /// `kinds` are those already known. The table is asked for the others.
    pub fn new(
        table: &dyn Table,
        formula: Formula,
        purpose: Purpose,
        kinds: Kinds,
        Extras { weights, clusters, by }: Extras,
    ) -> Result<Self> {
        let mut plan = Self {
            formula: formula.clone(),
            purpose,
            kinds,
            wanted: Vec::new(),
            names: Vec::new(),
            positions: HashMap::new(),
            required: 0,
            weights: weights.cloned(),
            clusters: clusters.iter().map(Clustering::new).collect(),
            by: by.map(Clustering::new),
        };
        let mut columns: HashMap<&str, Vec<usize>> = HashMap::new();
        table.columns().iter().enumerate().for_each(|(column, name)| columns.entry(name).or_default().push(column));
        let find = |name: &str| match columns.get(name).filter(|_| !name.is_empty()).map(Vec::as_slice) {
            Some(&[column]) => Ok(column),
            Some(&[first, second, ..]) => Err(Error::file(
                table.name(),
                format!("columns {} and {} are both named {}", first + 1, second + 1, shown(name)),
            )),
            _ => {
                let nearest = suggestion(name, table.columns().iter().filter(|name| !name.is_empty()));
                let is_unsplit = matches!(table.columns(), [only] if only.split(' ').any(|part| part == name));
                let nearest =
                    if is_unsplit { "if spaces separate its fields, pass --delimiter ' '".to_owned() } else { nearest };
                let problem = format!("{} has no column {}; {nearest}", table.name(), shown(name));
                Err(match formula.mentions.iter().find(|mention| mention.0 == name) {
                    _ if purpose == Purpose::Predict => Error::Reading(problem),
                    Some(&(_, at)) => Error::formula(&formula.text, at, problem),
                    None => Error::Call(problem),
                })
            }
        };
        // A name that is only subtracted is not read, but a misspelt one would leave its column in.
        formula.mentions.iter().filter(|_| purpose == Purpose::Fit).try_for_each(|(name, _)| find(name).map(drop))?;

        let want = |plan: &mut Self, name: &String, as_labels: fn(Kind) -> bool| -> Result<()> {
            let column = find(name)?;
            let kind = plan.kinds.get(name).map_or_else(|| table.kind(column), |&kind| Ok(kind))?;
            let as_labels = as_labels(kind);
            // Among words, 1.1 and 1.10 are two codes and not one number.
            let is_text =
                as_labels && !plan.kinds.contains_key(name) && kind == Kind::Number && table.has_words(column);
            let kind = if is_text { Kind::Text } else { kind };
            plan.kinds.insert(name.clone(), kind);
            if *plan.positions.entry((name.clone(), as_labels)).or_insert(plan.wanted.len()) == plan.wanted.len() {
                // Text where a number is needed is then refused by the reader, with its place.
                plan.wanted.push(Wanted {
                    column,
                    kind: if kind == Kind::Text && !as_labels { Kind::Number } else { kind },
                    as_labels,
                    as_keys: false,
                    as_sparse: false,
                });
                plan.names.push(name.clone());
            }
            Ok(())
        };
        for name in
            formula.responses.iter().flat_map(Variable::columns).chain(weights).filter(|_| purpose == Purpose::Fit)
        {
            want(&mut plan, name, |_| false)?;
        }
        let only_variables = plan.wanted.len();
        for variable in &formula.variables {
            variable.columns().into_iter().try_for_each(|name| want(&mut plan, name, is_factor_if(&variable.form)))?;
        }
        let only_clusters = plan.wanted.len();
        for (wanted, name) in plan.wanted.iter_mut().zip(&plan.names).skip(only_variables) {
            wanted.as_sparse = formula.is_plain() && table.is_sparse(wanted.column) && weights != Some(name);
        }
        clusters.iter().chain(by).try_for_each(|name| want(&mut plan, name, |_| true))?;
        plan.wanted[only_clusters..].iter_mut().for_each(|wanted| wanted.as_keys = true);
        plan.required = plan.wanted.len();
        weights.into_iter().try_for_each(|name| want(&mut plan, name, |_| false))?;
        Ok(plan)
    }

    pub(super) fn position(&self, name: &str, as_labels: bool) -> usize {
        self.positions[&(name.to_owned(), as_labels)]
    }

    pub fn is_factor(&self, variable: &Variable) -> bool {
        variable.columns().first().is_some_and(|&name| is_factor_if(&variable.form)(self.kinds[name]))
    }

    /// The columns whose dates are used as numbers.
    pub fn dates(&self) -> Vec<&str> {
        let dates =
            self.wanted.iter().zip(&self.names).filter(|(wanted, _)| wanted.kind == Kind::Date && !wanted.as_labels);
        dates.map(|(_, name)| name.as_str()).collect()
    }
}

/// The kinds of column that make a variable of this form a factor.
fn is_factor_if(form: &Form) -> fn(Kind) -> bool {
    match form {
        Form::Column(_) => |kind| matches!(kind, Kind::Text | Kind::Boolean),
        Form::Factor { .. } => |_| true,
        Form::Computed(_) => |_| false,
    }
}
