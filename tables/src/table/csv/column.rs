//! Reads the cells of one column in its own style, and keeps what the user should hear of them.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::cell::{self, Mark, Spellings};
use super::fields::Field;
use super::survey::Marking;
use crate::error::shown;
use crate::table::date::{Date, Order};
use crate::table::{Column, Kind, Labels, Wanted, number_label};

/// What a saved model keeps of a column.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Style {
    pub mark: Option<Mark>,
    pub order: Option<Order>,
    pub unit: Option<String>,
}

/// What reading has shown, each thing once.
#[derive(Default)]
pub struct Findings {
    /// By column and topic.
    notes: Mutex<BTreeMap<(usize, &'static str), String>>,
    warnings: Mutex<BTreeMap<usize, String>>,
    /// By column and level: how a number that is a level was first spelt.
    spelt: Mutex<HashMap<(usize, String), String>>,
}

fn held<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Findings {
    pub fn note(&self, column: usize, topic: &'static str, note: String) {
        held(&self.notes).insert((column, topic), note);
    }

    pub fn notes(&self, is_wanted: fn(&str) -> bool) -> Vec<String> {
        held(&self.notes).iter().filter(|((_, topic), _)| is_wanted(topic)).map(|(_, note)| note.clone()).collect()
    }

    pub fn warnings(&self) -> Vec<String> {
        held(&self.warnings).values().cloned().collect()
    }
}

/// Why a cell cannot be read.
pub enum Fault {
    Cell(String),
    /// It and an earlier one are the same number, and two codes.
    Codes([String; 2]),
}

pub struct Reader {
    pub wanted: Wanted,
    pub name: String,
    pub marking: Marking,
    /// Those that its dates may be in.
    pub orders: Vec<Order>,
    pub unit: Option<String>,
    /// Whether 01 may stand beside 1, so that every spelling of a level must be seen.
    pub is_zero_led: bool,
    pub spellings: Arc<Spellings>,
    pub sentinels: Vec<f64>,
    pub findings: Arc<Findings>,
    pub has_noted_groups: AtomicBool,
}

impl Reader {
    /// Whether a cell that is a plain number needs none of this.
    pub fn is_plain(&self) -> bool {
        self.sentinels.is_empty()
            && self.wanted.kind == Kind::Number
            && !self.wanted.as_labels
            && self.unit.as_deref() != Some("%")
    }

    pub fn push(&self, column: &mut Column, field: Field) -> Result<(), Fault> {
        let Column::Labels(labels) = column else {
            column.numbers_mut().push(self.value(&field.text()).map_err(Fault::Cell)?);
            return Ok(());
        };
        let is_simple = self.sentinels.is_empty() && self.wanted.kind != Kind::Date && !self.is_zero_led;
        if is_simple && labels.push_whole(|| Labels::whole(field.bytes)) {
            return Ok(());
        }
        let mut fault = Ok(());
        labels.push(field.bytes, || {
            let text = field.text();
            let label = self.label(&text)?;
            if self.wanted.may_be_codes && self.wanted.kind == Kind::Number {
                fault = self.compare(&label, &text, field.quoted);
            }
            Some(label)
        });
        fault
    }

    /// 1 and 1.0 are one level, and 1.1 and 1.10 are two. So are "01" and "1", and without their quotes they may be either.
    fn compare(&self, label: &str, text: &str, is_quoted: bool) -> Result<(), Fault> {
        let is_whole = label.parse::<i128>().is_ok();
        if is_whole && !self.is_zero_led && !text.contains(['e', 'E']) {
            return Ok(());
        }
        let mut spelt = held(&self.findings.spelt);
        let first = spelt.entry((self.wanted.column, label.to_owned())).or_insert_with(|| text.to_owned());
        let mut pair = [first.clone(), text.to_owned()];
        pair.sort();
        let leading_zeros = |text: &str| text.len() - text.trim_start_matches('0').len();
        if pair[0] == pair[1]
            || (is_whole && leading_zeros(&pair[0]) == leading_zeros(&pair[1]) && !text.contains(['e', 'E']))
        {
            return Ok(());
        }
        if !is_whole || is_quoted || text.contains(['e', 'E']) {
            return Err(Fault::Codes(pair));
        }
        let warning =
            format!("in {}, {} and {} are one level; in quotes they would be two", self.name, pair[0], pair[1]);
        held(&self.findings.warnings).entry(self.wanted.column).or_insert(warning);
        Ok(())
    }

    fn label(&self, text: &str) -> Option<String> {
        let kind = self.wanted.kind;
        if self.spellings.is_missing(text, kind != Kind::Text) {
            if kind == Kind::Text && text == "NA" && !self.spellings.extra.iter().any(|word| word == text) {
                let note = format!("In {}, NA is missing; --no-default-na makes it a level", self.name);
                self.findings.note(self.wanted.column, "missing", note);
            }
            return None;
        }
        let canonical = match kind {
            Kind::Number | Kind::Category => match self.number(text) {
                Ok(value) if self.sentinels.contains(&value) => return None,
                // Long identifiers have more digits than an f64.
                value => text.parse::<i128>().ok().map(|whole| whole.to_string()).or(value.ok().map(number_label)),
            },
            Kind::Date => self.date(text).ok().map(Date::label),
            _ => None,
        };
        Some(canonical.unwrap_or_else(|| text.to_owned()))
    }

    fn value(&self, text: &str) -> Result<f64, String> {
        match self.wanted.kind {
            _ if self.spellings.is_missing(text, true) => Ok(f64::NAN),
            Kind::Date => self.date(text).map(|date| date.days(self.wanted.origin)),
            Kind::Boolean => cell::boolean(text).map(f64::from).ok_or_else(|| refusal(text, "true or false")),
            _ => self.amount(text).map(|value| if self.sentinels.contains(&value) { f64::NAN } else { value }),
        }
    }

    fn date(&self, text: &str) -> Result<Date, String> {
        if let Some(date) = self.spellings.date(text) {
            return Ok(date);
        }
        let mut dates = self.orders.iter().filter_map(|&order| Date::in_order(text, order));
        match (dates.next(), &self.orders[..]) {
            (Some(first), _) => match dates.find(|&other| other != first) {
                Some(other) => Err(format!(
                    "{} may be {} or {}, and no other date in the column settles it: say which with --date-format, as in %d/%m/%Y",
                    shown(text),
                    first.label(),
                    other.label()
                )),
                None => Ok(first),
            },
            (None, [order]) => Err(refusal(text, &format!("a date in the column's order of {}", order.words()))),
            (None, _) => Err(refusal(text, "a date such as 2024-01-31")),
        }
    }

    fn amount(&self, text: &str) -> Result<f64, String> {
        let Some(unit) = self.unit.as_deref() else { return self.number(text) };
        match cell::amount(text) {
            Some((bare, found)) if found == unit => self.number(&bare),
            Some(_) => Err(format!("{} is not in {unit}, as the column is", shown(text))),
            None => match self.number(text)? {
                value if unit == "%" && value != 0.0 && !self.sentinels.contains(&value) => {
                    Err(format!("{} has no %, as the column has, so it may be a share or a percentage", shown(text)))
                }
                value => Ok(value),
            },
        }
    }

    fn number(&self, text: &str) -> Result<f64, String> {
        let mark = self.marking.mark();
        let groups = mark.is_some_and(|mark| text.contains(mark.other().char()));
        let is_doubtful = || matches!(cell::readings(text), [Some(point), Some(comma)] if point != comma);
        match self.marking {
            Marking::Presumed if groups && is_doubtful() => return number(text, None),
            Marking::Borrowed(mark) if groups && !self.has_noted_groups.load(Relaxed) && is_doubtful() => {
                let (name, decimal, groups) = (&self.name, mark.char(), mark.other().char());
                let note = format!(
                    "In {name}, 1{groups}234 is 1234, since other numbers have decimals like 1{decimal}5; --decimal changes that"
                );
                self.findings.note(self.wanted.column, "groups", note);
                self.has_noted_groups.store(true, Relaxed);
            }
            _ => {}
        }
        number(text, mark)
    }
}

fn refusal(text: &str, what: &str) -> String {
    format!("{} is not {what}; if it stands for a missing value, pass it to --na", shown(text))
}

fn number(text: &str, mark: Option<Mark>) -> Result<f64, String> {
    let value = match (mark.and_then(|mark| cell::number(text, mark)), mark) {
        (Some(value), _) => value,
        (None, mark) => match (cell::readings(text), mark) {
            ([Some(point), Some(comma)], _) if point != comma => {
                return Err(format!(
                    "{} is {point} with a decimal point and {comma} with a decimal comma: say which with --decimal",
                    shown(text)
                ));
            }
            ([Some(value), _] | [_, Some(value)], None) => value,
            ([Some(_), _] | [_, Some(_)], Some(mark)) => {
                return Err(format!(
                    "{} is not a number with {} as its decimal mark: correct it, or set the mark with --decimal",
                    shown(text),
                    mark.char()
                ));
            }
            ([None, None], _) => {
                let advice =
                    "pass it to --na if it stands for a missing value, or put the column in C() if it is a factor";
                return Err(format!("{} is not a number; {advice}", shown(text)));
            }
        },
    };
    if value.is_finite() { Ok(value) } else { Err(format!("{} is not a finite number", shown(text))) }
}
