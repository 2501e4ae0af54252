//! Parses arithmetic, comparisons and logic, with R's precedence.

use super::functions::FUNCTIONS;
use super::program::{Comparison, Literal, Operator, Program, Statistic, Step};
use super::scanner::Scanner;
use crate::error::Result;

/// A sign comes before any that it starts with.
const COMPARISONS: [(&str, Comparison); 6] = [
    ("==", Comparison::Equal),
    ("!=", Comparison::Unequal),
    ("<=", Comparison::AtMost),
    (">=", Comparison::AtLeast),
    ("<", Comparison::Less),
    (">", Comparison::Greater),
];

type Rule = fn(&mut Scanner) -> Result<Program>;

fn chain(scanner: &mut Scanner, signs: &[(&str, Operator)], operand: Rule) -> Result<Program> {
    let mut program = operand(scanner)?;
    while let Some(&(_, operator)) = signs.iter().find(|(sign, _)| scanner.take_token(sign)) {
        program = program.then(operand(scanner)?.0).then([Step::Binary(operator)]);
    }
    Ok(program)
}

pub fn expression(scanner: &mut Scanner) -> Result<Program> {
    let all: Rule = |scanner| chain(scanner, &["&&", "&", "and"].map(|sign| (sign, Operator::And)), negation);
    chain(scanner, &["||", "|", "or"].map(|sign| (sign, Operator::Or)), all)
}

fn negation(scanner: &mut Scanner) -> Result<Program> {
    if !scanner.take("!") {
        return comparison(scanner, sum);
    }
    scanner.enter()?;
    let program = negation(scanner)?.then([Step::Not]);
    scanner.leave();
    Ok(program)
}

pub fn comparison(scanner: &mut Scanner, side: Rule) -> Result<Program> {
    let left = side(scanner)?;
    let Some((_, comparison)) = COMPARISONS.into_iter().find(|(sign, _)| scanner.take(sign)) else {
        return if scanner.peek() == Some('=') { Err(scanner.error("equality is written ==")) } else { Ok(left) };
    };
    let right = side(scanner)?;
    if matches!(scanner.peek(), Some('<' | '>' | '=')) {
        return Err(scanner.error("comparisons do not chain: write a < x & x < b"));
    }
    Ok(left.then(right.0).then([Step::Binary(Operator::Compare(comparison))]))
}

fn sum(scanner: &mut Scanner) -> Result<Program> {
    chain(scanner, &[("+", Operator::Add), ("-", Operator::Subtract)], product)
}

/// A sum with no plus in it, since that separates responses.
pub fn difference(scanner: &mut Scanner) -> Result<Program> {
    chain(scanner, &[("-", Operator::Subtract)], product)
}

fn product(scanner: &mut Scanner) -> Result<Program> {
    chain(scanner, &[("*", Operator::Multiply), ("/", Operator::Divide)], membership)
}

fn membership(scanner: &mut Scanner) -> Result<Program> {
    let program = chain(scanner, &[("%%", Operator::Modulo), ("%/%", Operator::Quotient)], signed)?;
    Ok(if scanner.take("%in%") { program.then([Step::Among(literals(scanner)?)]) } else { program })
}

/// -x^2 is -(x^2), and a^b^c is a^(b^c).
fn signed(scanner: &mut Scanner) -> Result<Program> {
    scanner.enter()?;
    let program = if scanner.take("-") {
        let program = signed(scanner)?;
        match program.0[..] {
            [Step::Literal(Literal::Number(value))] => number(-value),
            _ => program.then([Step::Negate]),
        }
    } else {
        let base = operand(scanner)?;
        match scanner.take("^") || scanner.take("**") {
            true => base.then(signed(scanner)?.0).then([Step::Binary(Operator::Power)]),
            false => base,
        }
    };
    scanner.leave();
    Ok(program)
}

pub fn number(value: f64) -> Program {
    Program(vec![Step::Literal(Literal::Number(value))])
}

pub fn truth(scanner: &mut Scanner) -> Option<bool> {
    ["FALSE", "False", "TRUE", "True"].iter().position(|word| scanner.take_token(word)).map(|position| position > 1)
}

fn literal(scanner: &mut Scanner) -> Result<Option<Literal>> {
    if let Some(text) = scanner.quoted("\"'")? {
        return Ok(Some(Literal::Text(text)));
    }
    Ok(scanner.number()?.or_else(|| truth(scanner).map(f64::from)).map(Literal::Number))
}

/// One, a range such as 2001:2005, or a list of those in c().
pub fn literals(scanner: &mut Scanner) -> Result<Vec<Literal>> {
    let one = |scanner: &mut Scanner| {
        let sign = if scanner.take("-") { -1.0 } else { 1.0 };
        match literal(scanner)? {
            Some(Literal::Number(value)) => Ok(Literal::Number(sign * value)),
            Some(text) if sign > 0.0 => Ok(text),
            _ => Err(scanner.error("expected a level in quotes, or a number")),
        }
    };
    let (is_list, mut found) = (scanner.take_call("c"), Vec::new());
    while found.is_empty() || (is_list && scanner.take(",")) {
        let (at, first) = (scanner.position(), one(scanner)?);
        match (first, scanner.take(":").then(|| one(scanner)).transpose()?) {
            (first, None) => found.push(first),
            (Literal::Number(low), Some(Literal::Number(high))) if (0.0..1e4).contains(&(high - low)) => {
                found.extend((0..=(high - low) as u32).map(|step| Literal::Number(low + f64::from(step))));
            }
            _ => return Err(scanner.error_at(at, "a range rises, through at most 10,000 numbers")),
        }
    }
    if is_list { scanner.expect(")").map(|()| found) } else { Ok(found) }
}

fn operand(scanner: &mut Scanner) -> Result<Program> {
    let at = scanner.position();
    if scanner.take("(") {
        let program = expression(scanner)?;
        return scanner.expect(")").map(|()| program);
    }
    if let Some(name) = scanner.call() {
        return call(scanner, &name, at);
    }
    Ok(Program(vec![match literal(scanner)? {
        Some(literal) => Step::Literal(literal),
        None => Step::Column(scanner.column()?),
    }]))
}

/// An expression that a statistic is learned from, and its key.
pub fn learned_from(scanner: &mut Scanner) -> Result<(String, Program)> {
    let at = scanner.position();
    let program = expression(scanner)?;
    if program.to_learn().next().is_some() {
        return Err(scanner.error_at(at, "mean, sd, scale and poly cannot be taken of one another"));
    }
    Ok((scanner.written(at), program))
}

/// The rest of a call whose name, which stands at `at`, and opening bracket have been read.
pub fn call(scanner: &mut Scanner, name: &str, at: usize) -> Result<Program> {
    let name = name.strip_prefix("np.").unwrap_or(name);
    let statistics = [("mean", Statistic::Mean), ("sd", Statistic::Deviation), ("scale", Statistic::Scaled)];
    let further = |scanner: &mut Scanner, keyword: &str| {
        scanner.expect(",")?;
        scanner.take_keyword(keyword);
        Ok(expression(scanner)?.0)
    };
    let program = if let Some((_, statistic)) = statistics.into_iter().find(|known| known.0 == name) {
        let (key, of) = learned_from(scanner)?;
        Program(vec![Step::Learned { statistic, key, of }])
    } else {
        let function = FUNCTIONS.iter().position(|function| function.0 == name);
        if function.is_none() && !["I", "ifelse", "is.na", "pmin", "pmax"].contains(&name) {
            let known = FUNCTIONS.map(|function| function.0).join(", ");
            let problem = format!(
                "there is no function {name} here; there are I, {known}, ifelse, is.na, pmin, pmax, mean, sd and scale, \
                 and for a whole term C, i, poly and offset"
            );
            return Err(scanner.error_at(at, problem));
        }
        let (first, has_more) = (expression(scanner)?, scanner.peek() == Some(','));
        match name {
            "log" if has_more => first.then(further(scanner, "base")?).then([Step::Binary(Operator::Log)]),
            "round" if has_more => first.then(further(scanner, "digits")?).then([Step::Binary(Operator::Round)]),
            "pmin" => first.then(further(scanner, "y")?).then([Step::Binary(Operator::Least)]),
            "pmax" => first.then(further(scanner, "y")?).then([Step::Binary(Operator::Greatest)]),
            "ifelse" => first.then(further(scanner, "yes")?).then(further(scanner, "no")?).then([Step::IfElse]),
            "is.na" => first.then([Step::IsMissing]),
            _ => first.then(function.map(Step::Call)),
        }
    };
    scanner.expect(")").map(|()| program)
}
