//! The formula language. docs/formulas.md has its grammar.

mod binding;
mod effects;
mod expression;
mod functions;
mod program;
mod recurrence;
mod scanner;
mod terms;
#[cfg(test)]
#[path = "../../tests/properties/formula.rs"]
mod tests;
mod variables;

pub use program::{Inputs, Program};
pub use recurrence::{Learner, Recurrence};

use crate::error::Result;
use crate::table::tidy;

/// What a variable's values are.
#[derive(Clone, Debug, PartialEq)]
pub enum Form {
    /// A column, which is a factor if it holds text.
    Column(String),
    /// `C()` or `i()` of a column or an expression, with the reference levels that are given.
    Factor {
        of: Box<Form>,
        references: Vec<String>,
        /// For `i()`: what its columns' names start with.
        prefix: Option<String>,
    },
    Computed(Program),
}

#[derive(Clone, Debug)]
pub struct Variable {
    /// As written, without backticks.
    pub label: String,
    pub form: Form,
    /// Where it first stands in the formula, in characters.
    pub at: usize,
    /// What the columns of one `poly()` share.
    family: Option<String>,
}

impl Variable {
    fn new(label: String, form: Form, at: usize) -> Self {
        Self { label, form, at, family: None }
    }

    /// The column or the expression that gives its values.
    pub fn source(&self) -> &Form {
        if let Form::Factor { of, .. } = &self.form { of } else { &self.form }
    }

    /// If it is a column as it stands.
    pub fn plain_column(&self) -> Option<&String> {
        if let Form::Column(name) = &self.form { Some(name) } else { None }
    }

    pub fn references(&self) -> &[String] {
        if let Form::Factor { references, .. } = &self.form { references } else { &[] }
    }

    /// If it is from `i()`, what its columns' names start with.
    pub fn prefix(&self) -> Option<&String> {
        if let Form::Factor { prefix, .. } = &self.form { prefix.as_ref() } else { None }
    }

    pub fn program(&self) -> Option<&Program> {
        if let Form::Computed(program) = self.source() { Some(program) } else { None }
    }

    pub fn program_mut(&mut self) -> Option<&mut Program> {
        let source = match &mut self.form {
            Form::Factor { of, .. } => &mut **of,
            form => form,
        };
        if let Form::Computed(program) = source { Some(program) } else { None }
    }

    pub fn columns(&self) -> Vec<&String> {
        match self.source() {
            Form::Column(column) => vec![column],
            _ => self.program().iter().flat_map(|program| program.reads()).map(|read| read.0).collect(),
        }
    }
}

/// The variables that are multiplied together, as positions in [`Formula::variables`].
pub type Term = Vec<usize>;

/// An absorbed effect.
#[derive(Clone, Debug)]
pub struct Effect {
    /// It has a level for each combination of theirs.
    pub columns: Vec<String>,
    /// Numbers that have a slope for each level.
    pub slopes: Vec<Variable>,
}

#[derive(Clone, Debug)]
pub struct Formula {
    pub text: String,
    pub responses: Vec<Variable>,
    pub intercept: bool,
    /// Those that some term uses.
    pub variables: Vec<Variable>,
    /// The first so many are endogenous, and the last so many are instruments.
    pub terms: Vec<Term>,
    pub endogenous: usize,
    pub instruments: usize,
    pub effects: Vec<Effect>,
    /// Terms whose coefficient is 1.
    pub offsets: Vec<Variable>,
    /// Every column's name that is written out, and where.
    pub mentions: Vec<(String, usize)>,
    /// If it has a `.`, the columns that it was given for that.
    pub dot: Option<Vec<String>>,
}

impl Formula {
    /// `columns` are what `.` stands for, less those on the left.
    pub fn parse(text: &str, columns: &[String]) -> Result<Self> {
        terms::parse(&tidy(text.into()), columns)
    }

    /// What is left for a prediction.
    pub fn without_instruments(mut self) -> Self {
        self.terms.truncate(self.terms.len() - self.instruments);
        self.variables.truncate(self.terms.iter().flatten().max().map_or(0, |last| last + 1));
        Self { endogenous: 0, instruments: 0, ..self }
    }

    /// A term as it is written: without the degree of a `poly()`, or the second argument of an `i()` again.
    pub fn label(&self, term: &Term) -> String {
        let each = || term.iter().map(|&variable| &self.variables[variable]);
        let holds = |outer: &Variable, inner: &Variable| {
            outer.prefix().is_some()
                && inner.program().is_some()
                && inner.prefix().is_none()
                && outer.label.contains(&inner.label)
        };
        let written = |variable: &Variable| match variable.family.as_ref().and(variable.label.rsplit_once('[')) {
            Some((call, _)) => call.to_owned(),
            None => variable.label.clone(),
        };
        each().filter(|inner| !each().any(|outer| holds(outer, inner))).map(written).collect::<Vec<_>>().join(":")
    }

    pub fn slopes(&self) -> impl Iterator<Item = &Variable> {
        self.effects.iter().flat_map(|effect| &effect.slopes)
    }

    /// Those in terms, the offsets and the effects' slopes.
    pub fn right_variables(&self) -> impl Iterator<Item = &Variable> {
        self.variables.iter().chain(&self.offsets).chain(self.slopes())
    }

    /// Those and the responses.
    pub fn all_variables(&self) -> impl Iterator<Item = &Variable> {
        self.responses.iter().chain(self.right_variables())
    }

    /// The columns whose levels are absorbed.
    pub fn effect_columns(&self) -> impl Iterator<Item = &String> {
        self.effects.iter().flat_map(|effect| &effect.columns)
    }

    /// The columns that the right side reads.
    pub fn right_columns(&self) -> impl Iterator<Item = &String> {
        self.right_variables().flat_map(Variable::columns).chain(self.effect_columns())
    }

    /// Whether X may be kept sparse.
    pub fn may_be_sparse(&self) -> bool {
        self.effects.is_empty() && self.instruments == 0
    }

    /// Whether each response and each term is a column as it stands.
    pub fn is_plain(&self) -> bool {
        self.offsets.is_empty()
            && self.terms.iter().all(|term| term.len() == 1)
            && self.all_variables().all(|variable| matches!(variable.form, Form::Column(_)))
    }
}

/// The condition that a row must meet to be used.
#[derive(Clone, Debug)]
pub struct Filter {
    pub text: String,
    pub program: Program,
    pub mentions: Vec<(String, usize)>,
}

impl Filter {
    pub fn parse(text: &str) -> Result<Self> {
        let text = tidy(text.into()).into_owned();
        let mut scanner = scanner::Scanner::new(&text);
        let program = expression::expression(&mut scanner)?;
        if scanner.peek().is_some() {
            return Err(
                scanner.error("expected a comparison, & or |; a name with spaces or symbols goes in `backticks`")
            );
        }
        if program.to_learn().next().is_some() {
            return Err(
                scanner.error_at(0, "a condition cannot use mean, sd or scale, which depend on the rows that it picks")
            );
        }
        let mentions = scanner.mentions;
        Ok(Self { text, program, mentions })
    }
}
