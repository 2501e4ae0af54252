//! Hypotheses and patterns of terms, from text. docs/statistics.md has the grammar.

use std::collections::BTreeMap;

/// Why the text cannot be used.
type Parsed<T> = Result<T, String>;

/// The deepest nesting of signs and brackets, and the longest text.
const DEEPEST: usize = 32;
const LONGEST: usize = 1 << 17;

/// Σ share · term = value.
#[derive(Debug, PartialEq)]
pub struct Restriction {
    pub shares: Vec<(usize, f64)>,
    pub value: f64,
}

/// What a text can name.
pub struct Known {
    /// By term: its name, and whether it was estimated.
    pub names: Vec<String>,
    pub kept: Vec<bool>,
    /// The formula's terms, each with its columns.
    pub sets: Vec<(String, Vec<usize>)>,
}

/// By term, with the constant under None.
type Sum = BTreeMap<Option<usize>, f64>;

fn plus(mut sum: Sum, factor: f64, more: &Sum) -> Sum {
    more.iter().for_each(|(term, share)| *sum.entry(*term).or_default() += factor * share);
    sum
}

fn constant(sum: &Sum) -> Option<f64> {
    sum.keys().all(Option::is_none).then(|| sum.get(&None).copied().unwrap_or(0.0))
}

fn solid(text: &str) -> impl Iterator<Item = char> {
    text.chars().filter(|c| !c.is_whitespace())
}

/// Whether the name fits a pattern in which `*` stands for any text and `?` for one character. Spaces do not count.
fn fits(pattern: &[char], name: &str) -> bool {
    let name: Vec<char> = solid(name).collect();
    let (mut at, mut taken, mut retry) = (0, 0, None);
    while taken < name.len() {
        match (pattern.get(at), retry) {
            (Some('*'), _) => (at, retry) = (at + 1, Some((at + 1, taken))),
            (Some(&c), _) if c == '?' || c == name[taken] => (at, taken) = (at + 1, taken + 1),
            (_, Some((after, from))) => (at, taken, retry) = (after, from + 1, Some((after, from + 1))),
            _ => return false,
        }
    }
    pattern[at..].iter().all(|&c| c == '*')
}

/// How much of the text spells the name, whatever the spaces in either, if a word ends there.
fn spelled(text: &str, name: &str) -> Option<usize> {
    let (mut given, mut end) = (text.char_indices().filter(|(_, c)| !c.is_whitespace()), None);
    for wanted in solid(name) {
        end = Some(given.next().filter(|(_, c)| *c == wanted).map(|(at, c)| at + c.len_utf8())?);
    }
    end.filter(|&end| text[end..].chars().next().is_none_or(|c| c.is_whitespace() || "+-−*/=,)".contains(c)))
}

/// The text up to the first of these signs that is outside brackets and quotes.
pub fn up_to<'t>(text: &'t str, signs: &str) -> &'t str {
    let (mut depth, mut quote) = (0usize, None);
    let is_end = |c: char| {
        match (quote, c) {
            (Some(open), _) => quote = (open != c).then_some(open),
            (_, '"' | '`') => quote = Some(c),
            (_, '(' | '[') => depth += 1,
            _ if depth == 0 && signs.contains(c) => return true,
            (_, ')' | ']') => depth = depth.saturating_sub(1),
            _ => {}
        }
        false
    };
    &text[..text.find(is_end).unwrap_or(text.len())]
}

impl Known {
    /// The terms of that name, those of that term of the formula, or else those that it matches as a pattern.
    pub fn matching(&self, text: &str) -> Vec<usize> {
        let (pattern, all): (Vec<char>, _) = (solid(text).filter(|&c| c != '`').collect(), 0..self.names.len());
        let is_named = |name: &str| solid(name).eq(pattern.iter().copied());
        let named: Vec<usize> = all.clone().filter(|&term| is_named(&self.names[term])).collect();
        match self.sets.iter().find(|(label, _)| is_named(label)) {
            _ if !named.is_empty() => named,
            Some((_, terms)) => terms.clone(),
            None => all.filter(|&term| fits(&pattern, &self.names[term])).collect(),
        }
    }

    pub fn unknown(&self, text: &str) -> String {
        let listed: Vec<String> = self.names.iter().take(12).map(|name| format!("{name:?}")).collect();
        let (text, more) = (text.trim().chars().take(60).collect::<String>(), self.names.len() > listed.len());
        format!("{text:?} names no term; there are {}{}", listed.join(", "), if more { " and more" } else { "" })
    }

    pub fn restrictions(&self, text: &str) -> Parsed<Vec<Restriction>> {
        if text.len() > LONGEST {
            return Err(format!("it is longer than {LONGEST} bytes: a pattern can stand for many terms"));
        }
        let (mut parser, mut found) = (Parser { known: self, rest: text }, Vec::new());
        while found.is_empty() || (parser.take(",") && !parser.rest.trim().is_empty()) {
            let mut sides = vec![parser.side()?];
            while parser.take("==") || parser.take("=") {
                sides.push(parser.side()?);
            }
            if sides.len() == 1 {
                sides.push(vec![Sum::new()]);
            }
            // Each equals the last that is one sum.
            let common = sides.iter().rposition(|side| side.len() == 1);
            let common =
                sides.remove(common.ok_or("a pattern can equal a number or one term, but not another pattern")?);
            for sum in sides.concat() {
                let sum = plus(sum, -1.0, &common[0]);
                let shares: Vec<_> = sum.iter().filter_map(|(term, &share)| Some(((*term)?, share))).collect();
                if let Some(&(term, _)) = shares.iter().find(|(term, _)| !self.kept[*term]) {
                    return Err(format!("{:?} was left out of the fit as collinear", self.names[term]));
                }
                if shares.is_empty() {
                    return Err(
                        "a restriction names no term; one whose name is a number goes in `backticks`".to_owned()
                    );
                }
                found.push(Restriction { shares, value: -sum.get(&None).copied().unwrap_or(0.0) });
            }
            if found.len() > self.names.len() {
                return Err("it has more restrictions than there are terms".to_owned());
            }
        }
        Ok(found)
    }
}

struct Parser<'p> {
    known: &'p Known,
    rest: &'p str,
}

const NOT_LINEAR: &str = "it is not linear: a term can only be multiplied or divided by a number";

impl Parser<'_> {
    fn take(&mut self, sign: &str) -> bool {
        self.rest.trim_start().strip_prefix(sign).map(|rest| self.rest = rest).is_some()
    }

    /// One sum, or each estimated term of a set. What follows is the end, `,` or `=`.
    fn side(&mut self) -> Parsed<Vec<Sum>> {
        let start = self.rest;
        let problem = match (self.sum(0), self.rest.trim_start().chars().next()) {
            (Ok(sum), None | Some(',' | '=')) => return Ok(vec![sum]),
            (Ok(_), Some('<' | '>' | '!')) => return Err("only equalities can be tested".to_owned()),
            (Ok(_), Some(other)) => format!("expected +, -, =, or a comma, and not {other:?}"),
            (Err(problem), _) if problem == NOT_LINEAR => return Err(problem),
            (Err(problem), _) => problem,
        };
        let text = up_to(start, ",=");
        let (terms, alone) = (self.known.matching(text), |&term: &usize| Sum::from([(Some(term), 1.0)]));
        let estimated: Vec<Sum> = terms.iter().filter(|&&term| self.known.kept[term]).map(alone).collect();
        self.rest = &start[text.len()..];
        match () {
            _ if terms.is_empty() || text.trim().is_empty() => Err(problem),
            _ if terms.len() > 1 && terms.iter().all(|&term| self.known.names[term] == self.known.names[terms[0]]) => {
                Err(problem)
            }
            _ if estimated.is_empty() => Err(format!("all of {:?} was left out of the fit as collinear", text.trim())),
            _ => Ok(estimated),
        }
    }

    fn sum(&mut self, depth: usize) -> Parsed<Sum> {
        let mut sum = self.product(depth)?;
        while let Some(sign) = self.sign() {
            sum = plus(sum, sign, &self.product(depth)?);
        }
        Ok(sum)
    }

    fn sign(&mut self) -> Option<f64> {
        [("+", 1.0), ("-", -1.0), ("−", -1.0)].into_iter().find(|(sign, _)| self.take(sign)).map(|(_, value)| value)
    }

    fn product(&mut self, depth: usize) -> Parsed<Sum> {
        let mut product = self.factor(depth)?;
        while let Some(sign) = ["*", "/"].into_iter().find(|sign| self.take(sign)) {
            let next = self.factor(depth)?;
            product = match (sign, constant(&product), constant(&next)) {
                ("/", _, Some(divisor)) => product.into_iter().map(|(term, share)| (term, share / divisor)).collect(),
                ("*", _, Some(factor)) => plus(Sum::new(), factor, &product),
                ("*", Some(factor), _) => plus(Sum::new(), factor, &next),
                _ => return Err(NOT_LINEAR.to_owned()),
            };
        }
        Ok(product)
    }

    fn factor(&mut self, depth: usize) -> Parsed<Sum> {
        let text = self.rest.trim_start();
        let (number, named) = (number(text), self.longest_name(text)?);
        let (end, sum) = match (number, named) {
            _ if depth > DEEPEST => return Err("its brackets are nested too deeply".to_owned()),
            (Some((end, value)), _) if named.is_none_or(|named| named.0 <= end) => (end, [(None, value)]),
            (_, Some((end, term))) => (end, [(Some(term), 1.0)]),
            _ if self.take("(") => {
                let inner = self.sum(depth + 1)?;
                return if self.take(")") { Ok(inner) } else { Err("a bracket is not closed".to_owned()) };
            }
            _ => {
                let Some(sign) = self.sign() else {
                    return Err(match up_to(text, ",=+-)<>!").trim() {
                        "" => "a term or a number is missing".to_owned(),
                        word => self.known.unknown(word),
                    });
                };
                return Ok(plus(Sum::new(), sign, &self.factor(depth + 1)?));
            }
        };
        self.rest = &text[end..];
        Ok(sum.into())
    }

    /// The term whose name the text starts with, in backticks or not, and where that ends.
    fn longest_name(&self, text: &str) -> Parsed<Option<(usize, usize)>> {
        let quoted = text.strip_prefix('`').and_then(|rest| Some(rest.split_once('`')?.0));
        let rank = |(term, name): (usize, &String)| {
            let end =
                quoted.map_or_else(|| spelled(text, name), |quoted| (quoted == name).then_some(name.len() + 2))?;
            Some(((end, text[..end] == *name), term))
        };
        let found: Vec<_> = self.known.names.iter().enumerate().filter_map(rank).collect();
        let Some(&(best, term)) = found.iter().max() else { return Ok(None) };
        match found.iter().filter(|(rank, _)| *rank == best).count() {
            1 => Ok(Some((best.0, term))),
            _ => Err(format!("several terms are named {:?}", self.known.names[term])),
        }
    }
}

/// The number that the text starts with, and where that ends.
fn number(text: &str) -> Option<(usize, f64)> {
    let run = text.find(|c: char| !c.is_ascii_digit() && !".eE+-".contains(c)).unwrap_or(text.len()).min(400);
    let starts = text.starts_with(|c: char| c.is_ascii_digit() || c == '.');
    (1..=run).rev().filter(|_| starts).find_map(|end| Some((end, text[..end].parse().ok()?)))
}
