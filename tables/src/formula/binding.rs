//! Settles what each comparison in a program is of, once the columns' kinds are known: numbers, dates or labels.

use super::program::{Comparison, Literal, Operator, Program, Step};
use crate::error::shown;
use crate::table::{Date, Kind, Kinds, number_label};

/// The steps for whether a column compares so with any of the literals. Dates count from the day `origin`.
fn test(
    column: &str,
    comparison: Comparison,
    literals: &[Literal],
    (kind, origin): (Kind, i64),
) -> Result<Vec<Step>, String> {
    let is_equality = matches!(comparison, Comparison::Equal | Comparison::Unequal);
    let number = |literal: &Literal| match (literal, kind) {
        (_, Kind::Text) | (Literal::Text(_), Kind::Category) => None,
        (Literal::Number(days), Kind::Date) => Some(days - origin as f64),
        (Literal::Number(value), _) => Some(*value),
        (Literal::Text(text), Kind::Date) => Date::iso(text).map(|date| date.days(origin)),
        (Literal::Text(text), Kind::Boolean) => text.to_lowercase().parse::<bool>().ok().map(f64::from),
        // A number in quotes is matched as a label, which keeps every digit of a long identifier.
        (Literal::Text(text), _) => text.parse().ok().filter(|value: &f64| value.is_finite() && !is_equality),
    };
    let numbers = literals.iter().map(|literal| number(literal).map(Literal::Number)).collect::<Option<Vec<_>>>();
    match numbers {
        Some(set) if set.len() > 1 => Ok(vec![Step::Column(column.to_owned()), Step::Among(set)]),
        Some(mut one) => Ok(vec![
            Step::Column(column.to_owned()),
            Step::Literal(one.remove(0)),
            Step::Binary(Operator::Compare(comparison)),
        ]),
        None if kind == Kind::Date => {
            Err(format!("{} holds dates, which are written like \"2024-01-31\"", shown(column)))
        }
        None if !is_equality => Err(format!("{} can be compared with this only by ==, != or %in%", shown(column))),
        None => {
            let text = |literal: &Literal| match literal {
                Literal::Number(value) => number_label(*value),
                Literal::Text(text) => match (kind, text.parse::<i128>(), text.parse()) {
                    (Kind::Number, Ok(whole), _) => whole.to_string(),
                    (Kind::Number, _, Ok(value)) => number_label(value),
                    _ => text.clone(),
                },
            };
            Ok(vec![Step::Label { column: column.to_owned(), comparison, texts: literals.iter().map(text).collect() }])
        }
    }
}

impl Program {
    /// `kinds` has every column that it reads.
    pub fn bind(&self, kinds: &Kinds, origin: i64) -> Result<Self, String> {
        use Step::{Among, Binary, Column, IsMissing, Label};
        let mut bound: Vec<Step> = Vec::new();
        let of = |column: &String| (kinds[column], origin);
        let is_text = |column: &String| kinds[column] == Kind::Text;
        for step in &self.0 {
            let (taken, steps) = match (&bound[..], step) {
                ([.., Column(column), Step::Literal(literal)], &Binary(Operator::Compare(comparison))) => {
                    (2, test(column, comparison, std::slice::from_ref(literal), of(column))?)
                }
                ([.., Step::Literal(literal), Column(column)], Binary(Operator::Compare(comparison))) => {
                    (2, test(column, comparison.mirrored(), std::slice::from_ref(literal), of(column))?)
                }
                ([.., Column(a), Column(b)], &Binary(Operator::Compare(comparison))) if is_text(a) || is_text(b) => {
                    if !matches!(comparison, Comparison::Equal | Comparison::Unequal) {
                        return Err("text can be compared only by ==, != or %in%".to_owned());
                    }
                    (2, vec![Step::Labels { columns: [a.clone(), b.clone()], comparison }])
                }
                ([.., Column(column)], Among(set)) => (1, test(column, Comparison::Equal, set, of(column))?),
                ([.., Column(column)], IsMissing) if is_text(column) => (
                    1,
                    vec![Label { column: column.clone(), comparison: Comparison::Equal, texts: Vec::new() }, IsMissing],
                ),
                (_, Step::Learned { statistic, key, of }) => {
                    (0, vec![Step::Learned { statistic: *statistic, key: key.clone(), of: of.bind(kinds, origin)? }])
                }
                _ => (0, vec![step.clone()]),
            };
            bound.splice(bound.len() - taken.., steps);
        }
        let has_text = |step: &Step| match step {
            Among(set) => set.iter().any(|literal| matches!(literal, Literal::Text(_))),
            step => matches!(step, Step::Literal(Literal::Text(_))),
        };
        if bound.iter().any(has_text) {
            return Err(
                "text in quotes can only be compared with a column; a column's name goes in `backticks`".to_owned()
            );
        }
        Ok(Self(bound))
    }
}
