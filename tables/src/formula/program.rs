//! An expression as a postfix program over whole columns. NaN stands for a missing value, and a truth is 0 or 1.

use std::cmp::Ordering;

use super::Recurrence;
use super::functions::{self, FUNCTIONS};
use crate::table::Labels;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Comparison {
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

impl Comparison {
    fn holds(self, order: Ordering) -> bool {
        match self {
            Self::Equal => order.is_eq(),
            Self::Unequal => order.is_ne(),
            Self::Less => order.is_lt(),
            Self::AtMost => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::AtLeast => order.is_ge(),
        }
    }

    /// With its sides exchanged.
    pub(super) fn mirrored(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::AtMost => Self::AtLeast,
            Self::Greater => Self::Less,
            Self::AtLeast => Self::AtMost,
            same => same,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Power,
    Modulo,
    Quotient,
    Compare(Comparison),
    And,
    Or,
    Least,
    Greatest,
    Log,
    Round,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    Number(f64),
    Text(String),
}

/// What is learned from all the values of an expression.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Statistic {
    Mean,
    Deviation,
    Scaled,
    /// The orthonormal polynomial of this degree.
    Polynomial(usize),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Literal(Literal),
    Column(String),
    Negate,
    Not,
    /// By position in `FUNCTIONS`.
    Call(usize),
    Binary(Operator),
    Among(Vec<Literal>),
    IsMissing,
    IfElse,
    /// `key` is the expression as it is written, by which a saved model keeps what was learned.
    Learned {
        statistic: Statistic,
        key: String,
        of: Program,
    },
    /// Binding makes this and the next: whether a column's label compares so with any of the texts.
    Label {
        column: String,
        comparison: Comparison,
        texts: Vec<String>,
    },
    Labels {
        columns: [String; 2],
        comparison: Comparison,
    },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Program(pub(super) Vec<Step>);

/// Some rows of the columns that a program reads.
pub trait Inputs {
    fn rows(&self) -> usize;
    fn numbers(&self, column: &str) -> &[f64];
    fn labels(&self, column: &str) -> &Labels;
    fn recurrence(&self, key: &str) -> &Recurrence;
}

impl Program {
    pub(super) fn then(mut self, steps: impl IntoIterator<Item = Step>) -> Self {
        self.0.extend(steps);
        self
    }

    /// Each column that it reads, and whether as labels.
    pub fn reads(&self) -> Vec<(&String, bool)> {
        let mut reads = Vec::new();
        for step in &self.0 {
            match step {
                Step::Column(name) => reads.push((name, false)),
                Step::Label { column, .. } => reads.push((column, true)),
                Step::Labels { columns, .. } => reads.extend(columns.iter().map(|name| (name, true))),
                Step::Learned { of, .. } => reads.extend(of.reads()),
                _ => {}
            }
        }
        reads
    }

    /// Each expression that must be learned from, with its key and the degree that is needed.
    pub fn to_learn(&self) -> impl Iterator<Item = (&String, &Self, usize)> {
        self.0.iter().filter_map(|step| match step {
            Step::Learned { statistic: Statistic::Polynomial(degree), key, of } => Some((key, of, *degree)),
            Step::Learned { key, of, .. } => Some((key, of, 1)),
            _ => None,
        })
    }

    /// Whether its value is true or false, which as a term makes a factor.
    pub fn is_logical(&self) -> bool {
        use Operator::{And, Compare, Or};
        use Step::{Among, Binary, IsMissing, Label, Labels, Not};
        let last = self.0.last();
        matches!(last, Some(Not | Binary(Compare(_) | And | Or) | Among(_) | IsMissing | Label { .. } | Labels { .. }))
    }

    /// Whether it can have a value where one of its columns has none.
    pub fn takes_missing(&self) -> bool {
        use Step::{Binary, IfElse, IsMissing};
        self.0.iter().any(|step| matches!(step, Binary(Operator::And | Operator::Or) | IsMissing | IfElse))
    }

    /// It must have been [bound](Self::bind).
    pub fn evaluate(&self, inputs: &impl Inputs) -> Vec<f64> {
        const WELL_FORMED: &str = "the parser leaves an operand for every step";
        let (mut stack, rows) = (Vec::<Vec<f64>>::new(), inputs.rows());
        let known = |value: f64, truth: bool| if value.is_nan() { value } else { truth.into() };
        for step in &self.0 {
            let mut pop = || stack.pop().expect(WELL_FORMED).into_iter();
            let values = match step {
                Step::Literal(Literal::Number(value)) => vec![*value; rows],
                Step::Literal(Literal::Text(_)) => unreachable!("binding leaves no text"),
                Step::Column(name) => inputs.numbers(name).to_vec(),
                Step::Negate => pop().map(|value| -value).collect(),
                Step::Not => pop().map(|value| known(value, value == 0.0)).collect(),
                Step::Call(function) => pop().map(FUNCTIONS[*function].1).collect(),
                Step::Binary(operator) => {
                    let right = pop();
                    pop().zip(right).map(|(a, b)| binary(*operator, a, b)).collect()
                }
                Step::Among(set) => pop().map(|value| known(value, set.contains(&Literal::Number(value)))).collect(),
                Step::IsMissing => pop().map(|value| value.is_nan().into()).collect(),
                Step::IfElse => {
                    let (no, yes) = (pop(), pop());
                    let choose = |(test, (yes, no)): (f64, (f64, f64))| match test {
                        0.0 => no,
                        _ if test.is_nan() => test,
                        _ => yes,
                    };
                    pop().zip(yes.zip(no)).map(choose).collect()
                }
                Step::Learned { statistic, key, of } => inputs.recurrence(key).apply(*statistic, of.evaluate(inputs)),
                Step::Label { column, comparison, texts } => {
                    let labels = inputs.labels(column);
                    let holds = |name: &String| texts.iter().any(|text| comparison.holds(name.cmp(text))).into();
                    let by_code: Vec<f64> = labels.names.iter().map(holds).collect();
                    labels.codes.iter().map(|&code| by_code.get(code as usize).copied().unwrap_or(f64::NAN)).collect()
                }
                Step::Labels { columns, comparison } => {
                    let [a, b] = columns.each_ref().map(|column| inputs.labels(column));
                    let holds = |(a, b): (&str, &str)| comparison.holds(a.cmp(b)).into();
                    (0..rows).map(|row| a.name(row).zip(b.name(row)).map_or(f64::NAN, holds)).collect()
                }
            };
            stack.push(values);
        }
        stack.pop().expect(WELL_FORMED)
    }
}

fn binary(operator: Operator, a: f64, b: f64) -> f64 {
    match operator {
        Operator::Add => a + b,
        Operator::Subtract => a - b,
        Operator::Multiply => a * b,
        Operator::Divide => a / b,
        Operator::Power if b == 2.0 => a * a,
        Operator::And if a == 0.0 || b == 0.0 => 0.0,
        Operator::Or if a.abs() > 0.0 || b.abs() > 0.0 => 1.0,
        _ if a.is_nan() || b.is_nan() => f64::NAN,
        Operator::And => 1.0,
        Operator::Or => 0.0,
        Operator::Power => a.powf(b),
        Operator::Modulo => functions::modulo(a, b),
        Operator::Quotient => ((a - functions::modulo(a, b)) / b).round(),
        Operator::Compare(comparison) => a.partial_cmp(&b).is_some_and(|order| comparison.holds(order)).into(),
        Operator::Least => a.min(b),
        Operator::Greatest => a.max(b),
        Operator::Log => functions::log(a, b),
        Operator::Round => functions::round(a, b),
    }
}
