//! The formula language. docs/command.md has its grammar.

mod arithmetic;
mod scanner;
mod terms;
#[cfg(test)]
#[path = "../../tests/properties/formula.rs"]
mod tests;

pub use arithmetic::Program;

use crate::error::Result;
use crate::table::tidy;

/// What a variable's values are.
#[derive(Clone, Debug, PartialEq)]
pub enum Form {
    /// A column, which is a factor if it holds text.
    Column(String),
    /// `C(column)`, with the reference level if one is given.
    Factor {
        column: String,
        reference: Option<String>,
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
}

impl Variable {
    pub fn columns(&self) -> Vec<&String> {
        match &self.form {
            Form::Column(column) | Form::Factor { column, .. } => vec![column],
            Form::Computed(program) => program.columns().collect(),
        }
    }
}

/// The variables that are multiplied together, as positions in [`Formula::variables`].
pub type Term = Vec<usize>;

#[derive(Clone, Debug)]
pub struct Formula {
    pub text: String,
    pub responses: Vec<Variable>,
    pub intercept: bool,
    /// Those that some term uses.
    pub variables: Vec<Variable>,
    pub terms: Vec<Term>,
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

    /// Whether each response and each term is a column as it stands.
    pub fn is_plain(&self) -> bool {
        self.terms.iter().all(|term| term.len() == 1)
            && self.variables.iter().chain(&self.responses).all(|variable| matches!(variable.form, Form::Column(_)))
    }
}
