//! Parses what terms are made of: columns, factors and calls.

use super::expression::{self, comparison, difference, expression, learned_from, literals, truth};
use super::program::{Literal, Operator, Program, Statistic, Step};
use super::scanner::Scanner;
use super::{Form, Variable};
use crate::error::Result;
use crate::table::number_label;

/// The highest degree of `poly`.
const MOST_DEGREE: f64 = 25.0;

pub enum Operand {
    /// Each is a term.
    Each(Vec<Variable>),
    /// They are one term.
    Product(Vec<Variable>),
    Offset(Variable),
}

/// A lone column stays one, and so is a factor if it holds text.
pub fn form_of(program: Program) -> Form {
    if let [Step::Column(name)] = &program.0[..] { Form::Column(name.clone()) } else { Form::Computed(program) }
}

fn levels(scanner: &mut Scanner) -> Result<Vec<String>> {
    let at = scanner.position();
    if let Some(truth) = truth(scanner) {
        return Ok(vec![if truth { "True" } else { "False" }.to_owned()]);
    }
    let found = literals(scanner)?;
    let is_lone = found.len() == 1 && !scanner.since(at).contains(['(', ':']);
    let level = |literal| match literal {
        Literal::Text(text) => text,
        // As it is written, since a long identifier has more digits than an f64.
        Literal::Number(_) if is_lone => scanner.since(at),
        Literal::Number(value) => number_label(value),
    };
    Ok(found.into_iter().map(level).collect())
}

/// The arguments of C() or its like.
fn factor(scanner: &mut Scanner) -> Result<Form> {
    let is_wrapped = ["factor", "as.factor", "C"].iter().any(|name| scanner.take_call(name));
    let of = form_of(expression(scanner)?).into();
    is_wrapped.then(|| scanner.expect(")")).transpose()?;
    let mut references = Vec::new();
    if scanner.take(",") {
        let (at, is_patsy) = (scanner.position(), scanner.take_call("Treatment"));
        if !(scanner.take_keyword("ref") || scanner.take_keyword("reference") || is_patsy || is_wrapped) {
            return Err(scanner.error("expected ref=\"LEVEL\""));
        }
        references = levels(scanner)?;
        if references.len() > 1 {
            return Err(scanner.error_at(at, "a factor has one reference level; i() takes several"));
        }
        is_patsy.then(|| scanner.expect(")")).transpose()?;
    }
    scanner.expect(")").map(|()| Form::Factor { of, references, prefix: None })
}

/// The arguments of i(): a factor, perhaps a number that its columns are multiplied by, and perhaps its references.
fn indicators(scanner: &mut Scanner, at: usize) -> Result<Vec<Variable>> {
    let start = scanner.position();
    let of = form_of(expression(scanner)?).into();
    let (prefix, mut times, mut references) = (Some(scanner.since(start)), None, Vec::new());
    while references.is_empty() && scanner.take(",") {
        let at = scanner.position();
        if scanner.take_keyword("ref")
            || times.is_some()
            || matches!(scanner.peek(), Some('"' | '\'' | '-' | '0'..='9'))
        {
            references = levels(scanner)?;
        } else {
            let form = Form::Computed(
                expression(scanner)?.then([Step::Literal(Literal::Number(1.0)), Step::Binary(Operator::Multiply)]),
            );
            times = Some(Variable::new(scanner.since(at), form, at));
        }
    }
    scanner.expect(")")?;
    let factor = Variable::new(scanner.since(at), Form::Factor { of, references, prefix }, at);
    Ok([factor].into_iter().chain(times).collect())
}

/// The arguments of poly().
fn polynomials(scanner: &mut Scanner, at: usize) -> Result<Vec<Variable>> {
    let ((key, of), mut degree, mut is_raw) = (learned_from(scanner)?, 1, false);
    while scanner.take(",") {
        if scanner.take_keyword("raw") {
            let short =
                |scanner: &mut Scanner| ["F", "T"].iter().position(|word| scanner.take_token(word)).map(|at| at == 1);
            is_raw =
                truth(scanner).or_else(|| short(scanner)).ok_or_else(|| scanner.error("expected TRUE or FALSE"))?;
            continue;
        }
        scanner.take_keyword("degree");
        let start = scanner.position();
        let given = scanner.number()?.filter(|degree| degree.fract() == 0.0 && (1.0..=MOST_DEGREE).contains(degree));
        degree = given.ok_or_else(|| scanner.error_at(start, format!("expected a degree from 1 to {MOST_DEGREE}")))?
            as usize;
    }
    scanner.expect(")")?;
    let family = scanner.since(at);
    let each = |power: usize| {
        let program = match is_raw {
            true => of.clone().then(expression::number(power as f64).0).then([Step::Binary(Operator::Power)]),
            false => Program(vec![Step::Learned {
                statistic: Statistic::Polynomial(power),
                key: key.clone(),
                of: of.clone(),
            }]),
        };
        Variable {
            family: Some(key.clone()),
            ..Variable::new(format!("{family}[{power}]"), Form::Computed(program), at)
        }
    };
    Ok((1..=degree).map(each).collect())
}

pub fn operand(scanner: &mut Scanner) -> Result<Operand> {
    let at = scanner.position();
    let name = scanner.call();
    let form = match name.as_deref() {
        None => Form::Column(scanner.column()?),
        Some("C" | "factor" | "as.factor" | "as.character" | "relevel") => factor(scanner)?,
        Some("i") => return indicators(scanner, at).map(Operand::Product),
        Some("poly") => return polynomials(scanner, at).map(Operand::Each),
        Some("offset") => Form::Computed(expression::call(scanner, "I", at)?),
        Some(name) => Form::Computed(expression::call(scanner, name, at)?),
    };
    let variable = Variable::new(scanner.since(at), form, at);
    Ok(if name.as_deref() == Some("offset") { Operand::Offset(variable) } else { Operand::Each(vec![variable]) })
}

/// The left side: expressions that are separated by +, or listed in cbind().
pub fn responses(scanner: &mut Scanner) -> Result<Vec<Variable>> {
    let (is_listed, mut responses) = (scanner.take_call("cbind"), Vec::<Variable>::new());
    let mut has_difference = false;
    while responses.is_empty() || scanner.take(if is_listed { "," } else { "+" }) {
        let at = scanner.position();
        if ["C", "factor", "as.factor"].iter().any(|name| scanner.take_call(name)) {
            return Err(scanner.error_at(at, "the response must be a number, not a factor"));
        }
        let program = if is_listed { expression(scanner) } else { comparison(scanner, difference) }?;
        let label = scanner.since(at);
        has_difference |=
            !is_listed && program.0.last() == Some(&Step::Binary(Operator::Subtract)) && !label.ends_with(')');
        let (has_column, form) = (!program.reads().is_empty() || label.contains('('), form_of(program));
        let problem = match () {
            _ if !has_column => "the response needs a column; a name that starts with a digit goes in `backticks`",
            _ if has_difference && !responses.is_empty() => {
                "+ separates responses, so arithmetic among them goes in I()"
            }
            _ if responses.iter().any(|other| other.form == form) => "this response is listed twice",
            _ if responses.len() == crate::MAX_COLUMNS => "there are more responses than X may have columns",
            _ => {
                responses.push(Variable::new(label, form, at));
                continue;
            }
        };
        return Err(scanner.error_at(at, problem));
    }
    if is_listed { scanner.expect(")").map(|()| responses) } else { Ok(responses) }
}
