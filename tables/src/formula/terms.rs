//! Parses a formula and multiplies it out into its terms, which keep the order that they are written in.

use std::collections::{HashMap, HashSet};

use super::scanner::Scanner;
use super::variables::{self, Operand};
use super::{Form, Formula, Term, Variable, effects};
use crate::MAX_COLUMNS;
use crate::error::Result;

/// The most products to form in one step, before equal ones are merged.
const MOST_PRODUCTS: usize = 1 << 18;

struct Parser<'t> {
    scanner: Scanner<'t>,
    variables: Vec<Variable>,
    /// Their positions, by form.
    known: HashMap<String, usize>,
    /// What `.` stands for.
    others: Vec<&'t String>,
    offsets: Vec<Variable>,
    has_dot: bool,
    intercept: bool,
}

/// `a:b` and `b:a` are one term.
fn identity(term: &Term) -> Term {
    let mut sorted = term.clone();
    sorted.sort_unstable();
    sorted
}

impl Parser<'_> {
    fn too_many(&self) -> crate::error::Error {
        self.scanner.error(format!("the formula up to here multiplies out to more than {MAX_COLUMNS} terms"))
    }

    fn distinct(&self, terms: impl IntoIterator<Item = Term>) -> Result<Vec<Term>> {
        let mut seen = HashSet::new();
        let terms: Vec<Term> =
            terms.into_iter().filter(|term| seen.insert(identity(term))).take(MAX_COLUMNS + 1).collect();
        if terms.len() > MAX_COLUMNS { Err(self.too_many()) } else { Ok(terms) }
    }

    fn interact(&self, left: &[Term], right: &[Term]) -> Result<Vec<Term>> {
        if left.len() * right.len() > MOST_PRODUCTS {
            return Err(self.too_many());
        }
        let product =
            |a: &Term, b: &Term| a.iter().chain(b.iter().filter(|variable| !a.contains(variable))).copied().collect();
        // The columns of one poly() are one variable, which times itself is itself.
        let is_sound = |term: &Term| {
            let mut families = HashSet::new();
            term.iter().filter_map(|&variable| self.variables[variable].family.as_ref()).all(|key| families.insert(key))
        };
        self.distinct(left.iter().flat_map(|a| right.iter().map(move |b| product(a, b))).filter(is_sound))
    }

    fn cross(&self, left: Vec<Term>, right: &[Term]) -> Result<Vec<Term>> {
        let products = self.interact(&left, right)?;
        self.distinct(left.into_iter().chain(right.iter().cloned()).chain(products))
    }

    fn sum(&mut self, outermost: bool) -> Result<Vec<Term>> {
        self.scanner.enter()?;
        let (mut terms, mut present) = (Vec::new(), HashSet::new());
        let mut adds = self.scanner.take("+") || !self.scanner.take("-");
        loop {
            adds = adds && !self.scanner.take("-");
            let (at, offsets) = (self.scanner.position(), self.offsets.len());
            match self.scanner.number()? {
                Some(value @ (0.0 | 1.0)) if outermost => self.intercept = adds == (value == 1.0),
                Some(_) => {
                    return Err(self
                        .scanner
                        .error_at(at, "only 0 and 1 are terms, outside brackets; arithmetic goes in I()"));
                }
                None if adds => terms.extend(self.product()?.into_iter().filter(|term| present.insert(identity(term)))),
                None => {
                    let gone: HashSet<Term> =
                        self.product()?.iter().map(identity).filter(|term| present.remove(term)).collect();
                    terms.retain(|term| !gone.contains(&identity(term)));
                }
            }
            if let Some(offset) = self.offsets.get(offsets)
                && !(adds && outermost && offset.label == self.scanner.since(at))
            {
                return Err(self.scanner.error_at(offset.at, "an offset is added as a term of its own"));
            }
            if terms.len() > MAX_COLUMNS {
                return Err(self.too_many());
            }
            adds = self.scanner.take("+");
            if !adds && !self.scanner.take("-") {
                self.scanner.leave();
                return Ok(terms);
            }
        }
    }

    /// `a/b` is `a + a:b`, and `(a + b)/c` is `a + b + a:b:c`.
    fn product(&mut self) -> Result<Vec<Term>> {
        let mut terms = self.nesting()?;
        while let Some(sign) = ["*", "/"].into_iter().find(|sign| self.scanner.take(sign)) {
            let right = self.nesting()?;
            terms = if sign == "*" {
                self.cross(terms, &right)?
            } else {
                let within = self.interact(&[self.all_of(&terms)?], &right)?;
                self.distinct(terms.into_iter().chain(within))?
            };
        }
        Ok(terms)
    }

    /// The product of every variable in these terms.
    fn all_of(&self, terms: &[Term]) -> Result<Term> {
        let mut seen = HashSet::new();
        let all: Term = terms.iter().flatten().copied().filter(|&variable| seen.insert(variable)).collect();
        match all.iter().map(|&variable| &self.variables[variable]).find(|variable| variable.family.is_some()) {
            Some(variable) => Err(self.scanner.error_at(variable.at, "nothing can be nested in poly()")),
            None => Ok(all),
        }
    }

    fn nesting(&mut self) -> Result<Vec<Term>> {
        let mut terms = self.interaction()?;
        while self.scanner.take("%in%") {
            let outer = self.interaction()?;
            terms = self.interact(&terms, &[self.all_of(&outer)?])?;
        }
        Ok(terms)
    }

    fn interaction(&mut self) -> Result<Vec<Term>> {
        let mut terms = self.power()?;
        while self.scanner.take(":") {
            let right = self.power()?;
            terms = self.interact(&terms, &right)?;
        }
        Ok(terms)
    }

    /// `(a + b + c)^2` is every interaction of up to two.
    fn power(&mut self) -> Result<Vec<Term>> {
        let base = self.operand()?;
        let at = self.scanner.position();
        if !self.scanner.take("^") && !self.scanner.take("**") {
            return Ok(base);
        }
        // R reads x^2 as x, which is never what was meant.
        if base.len() == 1 {
            return Err(self.scanner.error_at(at, "a power of a column goes in I(), as in I(x^2)"));
        }
        let order = self.scanner.number()?.filter(|order| order.fract() == 0.0 && *order >= 1.0);
        let order = order.ok_or_else(|| self.scanner.error_at(at, "this takes a whole number, as in (a + b + c)^2"))?;
        (1..base.len().min(order as usize)).try_fold(base.clone(), |terms, _| self.cross(terms, &base))
    }

    fn operand(&mut self) -> Result<Vec<Term>> {
        let at = self.scanner.position();
        if self.scanner.take("(") {
            let terms = self.sum(false)?;
            return self.scanner.expect(")").map(|()| terms);
        }
        let operand = match variables::operand(&mut self.scanner) {
            Err(_) if self.scanner.position() == at && self.scanner.take(".") => {
                self.has_dot = true;
                Operand::Each(
                    self.others
                        .iter()
                        .map(|&name| Variable::new(name.clone(), Form::Column(name.clone()), at))
                        .collect(),
                )
            }
            found => found?,
        };
        Ok(match operand {
            Operand::Each(variables) => variables.into_iter().map(|variable| vec![self.position(variable)]).collect(),
            Operand::Product(variables) => {
                vec![variables.into_iter().map(|variable| self.position(variable)).collect()]
            }
            Operand::Offset(variable) => {
                self.offsets.push(variable);
                Vec::new()
            }
        })
    }

    fn position(&mut self, variable: Variable) -> usize {
        let position = *self.known.entry(format!("{:?}", variable.form)).or_insert(self.variables.len());
        if position == self.variables.len() {
            self.variables.push(variable);
        }
        position
    }
}

/// The terms of a formula's instrumented part.
#[derive(Default)]
struct Instrumented {
    endogenous: Vec<Term>,
    instruments: Vec<Term>,
}

impl Parser<'_> {
    fn instrumented(&mut self, exogenous: &[Term]) -> Result<Instrumented> {
        let (at, endogenous) = (self.scanner.position(), self.sum(false)?);
        self.scanner.expect("~")?;
        let instruments = self.sum(false)?;
        let others: HashSet<Term> = exogenous.iter().chain(&instruments).map(identity).collect();
        if let Some(term) = endogenous.iter().find(|term| others.contains(&identity(term))) {
            let label = term.iter().map(|&variable| &*self.variables[variable].label).collect::<Vec<_>>().join(":");
            return Err(self
                .scanner
                .error_at(at, format!("{label} is endogenous, so it cannot also be exogenous or an instrument")));
        }
        if endogenous.is_empty() || instruments.is_empty() {
            return Err(self
                .scanner
                .error_at(at, "instruments are written as endogenous ~ instruments, with terms on each side"));
        }
        Ok(Instrumented { endogenous, instruments })
    }
}

pub fn parse(text: &str, columns: &[String]) -> Result<Formula> {
    // What follows a bar is no part of the dot, and is known only once it has been read.
    let after_bar = if text.contains('|') { parse_without(text, &[], &[])?.1 } else { Vec::new() };
    Ok(parse_without(text, columns, &after_bar)?.0)
}

/// With the columns that are named after a bar.
fn parse_without(text: &str, columns: &[String], taken: &[String]) -> Result<(Formula, Vec<String>)> {
    let mut scanner = Scanner::new(text);
    if matches!(scanner.peek(), None | Some('~')) {
        return Err(scanner.error("a formula starts with the response, as in y ~ a + b"));
    }
    let responses = variables::responses(&mut scanner)?;
    if !scanner.take("~") {
        return Err(scanner.error("expected ~ after the response; a name with spaces or symbols goes in `backticks`"));
    }
    let on_left: HashSet<&String> = responses.iter().flat_map(Variable::columns).chain(taken).collect();
    let others = columns.iter().filter(|name| !on_left.contains(name)).collect();
    let (variables, known, offsets) = Default::default();
    let mut parser = Parser { scanner, variables, known, others, offsets, has_dot: false, intercept: true };
    let exogenous = parser.sum(true)?;
    let (before_bar, mut effects, mut instrumented) =
        (parser.scanner.mentions.len(), Vec::new(), Instrumented::default());
    parser.others.clear();
    while parser.scanner.take("|") {
        match parser.scanner.part_has_tilde() {
            false => effects::parse(&mut parser.scanner, &mut effects)?,
            true if instrumented.endogenous.is_empty() => instrumented = parser.instrumented(&exogenous)?,
            true => return Err(parser.scanner.error("all the instruments go in one part, as in | a + b ~ z1 + z2")),
        }
    }
    let Parser { scanner, variables: all, offsets, has_dot, intercept, .. } = parser;
    if scanner.peek().is_some() {
        return Err(scanner
            .error("expected +, -, *, / or :; arithmetic and logic go in I(), and a name with spaces or symbols in `backticks`"));
    }
    let (endogenous, instruments) = (instrumented.endogenous.len(), instrumented.instruments.len());
    let mut terms = [instrumented.endogenous, exogenous, instrumented.instruments].concat();
    let after_bar = scanner.mentions[before_bar..].iter().map(|mention| mention.0.clone()).collect();

    let (mut variables, mut renumbered) = (Vec::new(), HashMap::new());
    for position in terms.iter_mut().flatten() {
        let variable = &all[*position];
        if responses.iter().any(|response| variable.form == response.form) {
            return Err(scanner.error_at(variable.at, "the response cannot also be on the right"));
        }
        *position = *renumbered.entry(*position).or_insert_with(|| {
            variables.push(variable.clone());
            variables.len() - 1
        });
    }
    let formula = Formula {
        text: text.to_owned(),
        responses,
        intercept: intercept && effects.is_empty(),
        variables,
        terms,
        endogenous,
        instruments,
        effects,
        offsets,
        mentions: scanner.mentions,
        dot: has_dot.then(|| columns.to_vec()),
    };
    Ok((formula, after_bar))
}
