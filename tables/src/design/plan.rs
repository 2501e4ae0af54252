//! Which columns of a table a formula needs, and as what.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::Learned;
use super::clustering::Clustering;
use crate::error::{Error, Result, shown, suggestion};
use crate::formula::{Filter, Form, Formula, Program, Variable};
use crate::table::{Kind, Kinds, Table, Wanted, tidy};

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Fit,
    /// There is no response, and a row needs no weight.
    Predict,
}

/// A model as the user wrote it.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub formula: String,
    pub filter: Option<String>,
    pub weights: Option<String>,
    pub clusters: Vec<String>,
    pub by: Vec<String>,
    /// Whether the offsets go with a link, and so are not taken from the responses.
    pub has_link: bool,
}

impl Request {
    /// The columns that it names, and whether it has a `.` for the others.
    pub fn names(&self) -> Result<(Vec<String>, bool)> {
        let (formula, filter) =
            (Formula::parse(&self.formula, &[])?, self.filter.as_deref().map(Filter::parse).transpose()?);
        let mentions = formula.mentions.into_iter().chain(filter.into_iter().flat_map(|filter| filter.mentions));
        let by = self.by.iter().flat_map(|names| [names.as_str()].into_iter().chain(names.split(',').map(str::trim)));
        let others = self.weights.iter().chain(&self.clusters).map(String::as_str).chain(by);
        let others = others.map(|name| tidy(name.into()).into_owned());
        Ok((mentions.map(|mention| mention.0).chain(others).collect(), formula.dot.is_some()))
    }

    /// With its names as the table has them. `a,b` in `by` is two columns, unless one has that name.
    pub(super) fn for_table(&self, table: &dyn Table) -> Self {
        let name = |name: &str| tidy(name.into()).into_owned();
        let split = |names: &String| match table.columns().contains(&name(names)) {
            true => vec![name(names)],
            false => names.split(',').map(|part| name(part.trim())).collect(),
        };
        Self {
            weights: self.weights.as_deref().map(name),
            clusters: self.clusters.iter().map(|cluster| name(cluster)).collect(),
            by: self.by.iter().flat_map(split).collect(),
            ..self.clone()
        }
    }
}

pub struct Plan {
    pub request: Request,
    /// With their programs bound.
    pub formula: Formula,
    pub(super) filter: Option<Filter>,
    pub purpose: Purpose,
    /// The kinds that were given, and all else that is known so far.
    pub learned: Learned,
    /// Of each column that is read.
    pub kinds: Kinds,
    pub wanted: Vec<Wanted>,
    /// The name of each of those, and each one's position by its name and whether it is read as labels.
    pub names: Vec<String>,
    positions: HashMap<(String, bool), usize>,
    /// For each of those: whether a row must have it to be used.
    pub required: Vec<bool>,
    pub clusters: Vec<Arc<Clustering>>,
    pub effects: Vec<Arc<Clustering>>,
    pub by: Option<Clustering>,
    /// Numbers that stand for a missing value, where the reader knows nothing of them.
    pub(super) sentinels: Vec<f64>,
}

/// Finds columns by name, and says where a name that is wrong was written.
struct Finder<'f> {
    table: &'f dyn Table,
    columns: HashMap<&'f str, Vec<usize>>,
    /// Each text with its mentions.
    texts: Vec<(&'f str, &'f [(String, usize)])>,
    purpose: Purpose,
}

impl Finder<'_> {
    fn find(&self, name: &str) -> Result<usize> {
        let table = self.table;
        match self.columns.get(name).filter(|_| !name.is_empty()).map(Vec::as_slice) {
            Some(&[column]) => return Ok(column),
            Some(&[first, second, ..]) => {
                return Err(Error::file(
                    table.name(),
                    format!("columns {} and {} are both named {}", first + 1, second + 1, shown(name)),
                ));
            }
            _ => {}
        }
        let is_number = |name: &String| name.parse().is_ok_and(f64::is_finite);
        let advice = match table.columns() {
            [only] if only.split(' ').any(|part| part == name) => {
                "if spaces separate its fields, pass --delimiter ' '".to_owned()
            }
            all if table.is_text() && 2 * all.iter().filter(|name| is_number(name)).count() >= all.len() => {
                "if its first line is data, --no-header names the columns V1, V2 and so on".to_owned()
            }
            all => suggestion(name, all.iter().filter(|name| !name.is_empty())),
        };
        let problem = format!("{} has no column {}; {advice}", table.name(), shown(name));
        let place = self
            .texts
            .iter()
            .find_map(|(text, mentions)| Some((text, mentions.iter().find(|mention| mention.0 == name)?.1)));
        Err(match place {
            _ if self.purpose == Purpose::Predict => Error::Reading(problem),
            Some((text, at)) => Error::formula(text, at, problem),
            None => Error::Call(problem),
        })
    }
}

/// A column to read: its name, whether as labels, and whether a row needs it.
type Read = (String, bool, bool);

fn is_factor(variable: &Variable, kinds: &Kinds) -> bool {
    match &variable.form {
        Form::Column(name) => matches!(kinds[name], Kind::Text | Kind::Boolean | Kind::Category),
        Form::Factor { .. } => true,
        Form::Computed(program) => program.is_logical(),
    }
}

fn of_program(program: &Program, is_required: bool) -> Vec<Read> {
    program.reads().into_iter().map(|(name, as_labels)| (name.clone(), as_labels, is_required)).collect()
}

fn of_variable(variable: &Variable, as_labels: bool) -> Vec<Read> {
    match variable.program() {
        Some(program) => of_program(program, !program.takes_missing()),
        None => vec![(variable.columns()[0].clone(), as_labels, true)],
    }
}

impl Plan {
    /// `dot` is what a `.` stands for.
    pub(super) fn new(
        table: &dyn Table,
        (request, dot): (&Request, &[String]),
        purpose: Purpose,
        learned: Learned,
    ) -> Result<Self> {
        let (mut formula, filter) =
            (Formula::parse(&request.formula, dot)?, request.filter.as_deref().map(Filter::parse).transpose()?);
        let mut columns: HashMap<&str, Vec<usize>> = HashMap::new();
        table.columns().iter().enumerate().for_each(|(column, name)| columns.entry(name).or_default().push(column));
        let (text, mentions) = (formula.text.clone(), formula.mentions.clone());
        let texts = [(&*text, &*mentions)]
            .into_iter()
            .chain(filter.iter().map(|filter| (&*filter.text, &*filter.mentions)))
            .collect();
        let finder = Finder { table, columns, texts, purpose };
        // A name that is only subtracted is not read, but a misspelt one would leave its column in.
        mentions.iter().filter(|_| purpose == Purpose::Fit).try_for_each(|(name, _)| finder.find(name).map(drop))?;
        if purpose == Purpose::Predict {
            formula = Formula { responses: Vec::new(), ..formula.without_instruments() };
        }

        let mut kinds = Kinds::new();
        let used = formula
            .all_variables()
            .flat_map(Variable::columns)
            .chain(formula.effect_columns())
            .chain(filter.iter().flat_map(|filter| filter.mentions.iter().map(|mention| &mention.0)));
        for name in used.chain(&request.weights).chain(&request.clusters).chain(&request.by) {
            let column = finder.find(name)?;
            kinds.insert(name.clone(), learned.kinds.get(name).map_or_else(|| table.kind(column), |&kind| Ok(kind))?);
        }
        let bound = |kinds| Self::bound((request, purpose), (formula.clone(), filter.clone()), kinds, &learned);
        // A column that is only ever a label keeps its spelling if it has words: among those, 1.1 and 1.10 are two codes.
        let reads = bound(kinds.clone())?.reads();
        let as_numbers: HashSet<&String> = reads.iter().flatten().filter(|read| !read.1).map(|read| &read.0).collect();
        let is_open = |name: &String| !as_numbers.contains(name) && !learned.kinds.contains_key(name);
        for (name, kind) in &mut kinds {
            if is_open(name) && matches!(kind, Kind::Number | Kind::Date) && table.has_words(finder.find(name)?) {
                *kind = Kind::Text;
            }
        }

        let mut plan = bound(kinds)?;
        let is_plain = plan.formula.is_plain() && plan.formula.may_be_sparse() && plan.filter.is_none();
        for (role, reads) in plan.reads().into_iter().enumerate() {
            for (name, as_labels, is_required) in reads {
                let position = *plan.positions.entry((name.clone(), as_labels)).or_insert(plan.wanted.len());
                if position == plan.wanted.len() {
                    // Text where a number is needed is then refused by the reader, with its place.
                    let kind =
                        Some(plan.kinds[&name]).filter(|&kind| kind != Kind::Text || as_labels).unwrap_or(Kind::Number);
                    let column = finder.find(&name)?;
                    plan.wanted.push(Wanted {
                        as_sparse: role == 1
                            && is_plain
                            && table.is_sparse(column)
                            && request.weights.as_ref() != Some(&name),
                        as_keys: role == 2,
                        may_be_codes: is_open(&name),
                        origin: learned.origin.unwrap_or(0),
                        ..Wanted::new(column, kind, as_labels)
                    });
                    plan.names.push(name);
                    plan.required.push(false);
                }
                plan.required[position] |= is_required;
            }
        }
        Ok(plan)
    }

    /// With nothing wanted yet.
    fn bound(
        (request, purpose): (&Request, Purpose),
        (mut formula, mut filter): (Formula, Option<Filter>),
        kinds: Kinds,
        learned: &Learned,
    ) -> Result<Self> {
        let origin = learned.origin.unwrap_or(0);
        let slopes = formula.effects.iter_mut().flat_map(|effect| &mut effect.slopes);
        for variable in
            formula.responses.iter_mut().chain(&mut formula.variables).chain(&mut formula.offsets).chain(slopes)
        {
            let at = variable.at;
            if let Some(program) = variable.program_mut() {
                *program =
                    program.bind(&kinds, origin).map_err(|problem| Error::formula(&formula.text, at, problem))?;
            }
        }
        if let Some(Filter { text, program, .. }) = &mut filter {
            *program = program.bind(&kinds, origin).map_err(|problem| Error::formula(text, 0, problem))?;
        }
        let (wanted, names, positions, required, sentinels) = Default::default();
        let clusters = request.clusters.chunks(1).map(|name| Clustering::new(name).into()).collect();
        let effects = formula.effects.iter().map(|effect| Clustering::new(&effect.columns).into()).collect();
        let by = (!request.by.is_empty()).then(|| Clustering::new(&request.by));
        let (request, learned) = (request.clone(), learned.clone());
        Ok(Self {
            request,
            formula,
            filter,
            purpose,
            learned,
            kinds,
            wanted,
            names,
            positions,
            required,
            clusters,
            effects,
            by,
            sentinels,
        })
    }

    /// By role: what is never sparse, the terms, and the labels that only tell rows apart.
    fn reads(&self) -> [Vec<Read>; 3] {
        let Self { formula, request, .. } = self;
        let numbers = formula
            .responses
            .iter()
            .chain(&formula.offsets)
            .chain(formula.slopes())
            .flat_map(|variable| of_variable(variable, false));
        let weights = request.weights.iter().map(|name| (name.clone(), false, self.purpose == Purpose::Fit));
        let filter = self.filter.iter().flat_map(|filter| of_program(&filter.program, false));
        [
            numbers.chain(weights).chain(filter).collect(),
            formula.variables.iter().flat_map(|variable| of_variable(variable, self.is_factor(variable))).collect(),
            request
                .clusters
                .iter()
                .chain(&request.by)
                .chain(formula.effect_columns())
                .map(|name| (name.clone(), true, true))
                .collect(),
        ]
    }

    pub fn position(&self, name: &str, as_labels: bool) -> usize {
        self.positions[&(name.to_owned(), as_labels)]
    }

    pub fn is_factor(&self, variable: &Variable) -> bool {
        is_factor(variable, &self.kinds)
    }

    /// What a factor's levels are.
    pub(super) fn kind_of(&self, variable: &Variable) -> Kind {
        match variable.program() {
            Some(program) if program.is_logical() => Kind::Boolean,
            Some(_) => Kind::Number,
            None => self.kinds[variable.columns()[0]],
        }
    }

    /// The positions of the columns whose dates are used as numbers by the formula.
    pub fn dates(&self) -> Vec<usize> {
        let used: HashSet<&String> = self
            .formula
            .all_variables()
            .filter(|variable| variable.program().is_none_or(|program| !program.is_logical()))
            .flat_map(Variable::columns)
            .collect();
        let is_date = |&position: &usize| {
            self.wanted[position].kind == Kind::Date
                && !self.wanted[position].as_labels
                && used.contains(&self.names[position])
        };
        (0..self.wanted.len()).filter(is_date).collect()
    }
}
