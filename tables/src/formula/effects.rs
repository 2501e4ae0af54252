//! Parses the absorbed effects of a formula: `| worker + firm^year + state[trend]`.

use super::expression::expression;
use super::scanner::Scanner;
use super::variables::form_of;
use super::{Effect, Variable};
use crate::error::Result;

/// The components of every pair are found, and a pass looks up each for every row.
const MOST_BLOCKS: usize = 128;

/// An effect is a factor whatever it holds, so C() changes nothing.
fn column(scanner: &mut Scanner) -> Result<String> {
    let is_wrapped = ["factor", "as.factor", "C"].iter().any(|name| scanner.take_call(name));
    let (at, name) = (scanner.position(), scanner.column()?);
    if scanner.peek() == Some('(') {
        return Err(scanner.error_at(at, "an effect is a column, or several joined by ^"));
    }
    if is_wrapped { scanner.expect(")").map(|()| name) } else { Ok(name) }
}

fn slopes(scanner: &mut Scanner) -> Result<Vec<Variable>> {
    let mut slopes = Vec::new();
    if !scanner.take("[") {
        return Ok(slopes);
    }
    if scanner.peek() == Some('[') {
        return Err(scanner.error("slopes come with their effect, as in firm[x]"));
    }
    while slopes.is_empty() || scanner.take(",") {
        let (at, program) = (scanner.position(), expression(scanner)?);
        if program.reads().is_empty() {
            return Err(scanner.error_at(at, "a slope needs a column"));
        }
        slopes.push(Variable::new(scanner.since(at), form_of(program), at));
    }
    scanner.expect("]").map(|()| slopes)
}

/// Adds those of one part. An effect that is named again gets the further slopes.
pub fn parse(scanner: &mut Scanner, effects: &mut Vec<Effect>) -> Result<()> {
    if scanner.take_token("0") {
        return Ok(());
    }
    loop {
        let mut columns = Vec::new();
        while columns.is_empty() || scanner.take("^") || scanner.take(":") {
            let name = column(scanner)?;
            columns.extend((!columns.contains(&name)).then_some(name));
        }
        let is_same = |effect: &Effect| {
            effect.columns.len() == columns.len() && effect.columns.iter().all(|name| columns.contains(name))
        };
        let place = effects.iter().position(is_same).unwrap_or(effects.len());
        effects.extend((place == effects.len()).then(|| Effect { columns, slopes: Vec::new() }));
        for slope in slopes(scanner)? {
            let known = &mut effects[place].slopes;
            known.extend(known.iter().all(|other| other.form != slope.form).then_some(slope));
        }
        if effects.iter().map(|effect| 1 + effect.slopes.len()).sum::<usize>() > MOST_BLOCKS {
            return Err(scanner.error(format!("there can be at most {MOST_BLOCKS} effects and slopes")));
        }
        if !scanner.take("+") {
            return match scanner.peek() {
                None | Some('|') => Ok(()),
                _ => Err(scanner.error("expected + between effects, ^ to combine them, or [x] for slopes")),
            };
        }
    }
}
