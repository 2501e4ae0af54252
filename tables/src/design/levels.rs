//! Finds each factor's levels among the rows that are used, in a pass of its own.

use std::cmp::Ordering;
use std::collections::{BTreeMap, HashMap};

use super::Data;
use crate::MAX_COLUMNS;
use crate::error::{Error, Result, shown, suggestion};
use crate::formula::{Form, Variable};
use crate::table::{Kind, number_label, resembles_number};

/// More levels than this that look like numbers are more likely amounts than bands such as 18-24.
const MOST_BANDS: usize = 12;

/// By the variable's label, with the reference first.
pub type Levels = BTreeMap<String, Vec<String>>;

/// Each level, and where it first stands.
type Found = BTreeMap<String, String>;

/// Of the factors whose levels are not yet known.
pub fn find(data: &Data) -> Result<Levels> {
    let variables = data.plan.formula.variables.iter().enumerate();
    let mut factors: Vec<_> = variables
        .filter(|(_, variable)| {
            data.plan.is_factor(variable) && !data.plan.learned.levels.contains_key(&variable.label)
        })
        .map(|factor| (factor, Found::new()))
        .collect();
    if factors.is_empty() {
        return Ok(Levels::new());
    }
    data.table.keep()?;
    let mut rows = 0;
    for frame in data.frames("finding levels") {
        let frame = frame?;
        rows += frame.used.len();
        for ((position, variable), found) in &mut factors {
            let labels = frame.labels(*position);
            let mut seen = vec![false; labels.names.len()];
            for (&code, &row) in labels.codes.iter().zip(&frame.used) {
                if !std::mem::replace(&mut seen[code as usize], true)
                    && !found.contains_key(&labels.names[code as usize])
                {
                    found.insert(labels.names[code as usize].clone(), frame.batch.place(row));
                }
                if found.len() > MAX_COLUMNS {
                    check_is_text(data, variable, found, rows)?;
                    return Err(frame
                        .batch
                        .error(row, format!("the factor {} has more than {MAX_COLUMNS} levels", variable.label)));
                }
            }
        }
    }
    data.check_any_rows()?;
    let each = |((_, variable), found): ((usize, &Variable), Found)| {
        check_is_text(data, variable, &found, rows)?;
        Ok((variable.label.clone(), ordered(data, variable, found.into_keys().collect())?))
    };
    factors.into_iter().map(each).collect()
}

/// The order that a factor's column declares.
fn declared(data: &Data, variable: &Variable) -> Result<Vec<String>> {
    let Form::Column(name) = variable.source() else { return Ok(Vec::new()) };
    data.table.order(data.plan.wanted[data.plan.position(name, true)].column)
}

/// A warning for levels that are probably one, typed in two ways.
pub fn alike<'l>(label: &str, mut levels: impl Iterator<Item = &'l str>) -> Option<String> {
    let (mut seen, plain) = (HashMap::new(), |level: &str| level.split_whitespace().collect::<String>().to_lowercase());
    let (a, b) = levels.find_map(|level| Some((seen.insert(plain(level), level)?, level)))?;
    Some(format!("{label} has both {} and {} as levels, which differ only in case or spaces", shown(a), shown(b)))
}

/// That, and one for a declared first level that cannot be the reference.
pub fn warnings(data: &Data, variable: &Variable, levels: &[String]) -> Result<Vec<String>> {
    let (label, alike) = (&variable.label, alike(&variable.label, levels.iter().map(String::as_str)));
    let absent = declared(data, variable)?
        .into_iter()
        .next()
        .filter(|first| !levels.contains(first) && variable.references().is_empty());
    let absent = absent.map(|first| {
        format!(
            "no row that is used has {}, the first level of {label}, so {} comes first",
            shown(&first),
            shown(&levels[0])
        )
    });
    Ok(alike.into_iter().chain(absent).collect())
}

/// A column that is a factor only because it is text must not be numbers or dates in a form that we do not read.
fn check_is_text(data: &Data, variable: &Variable, found: &Found, rows: usize) -> Result<()> {
    let Form::Column(name) = &variable.form else { return Ok(()) };
    if data.plan.kinds[name] == Kind::Category || !declared(data, variable)?.is_empty() {
        return Ok(());
    }
    let count = |test: fn(&str) -> bool| found.keys().filter(|level| test(level)).count();
    let is_number: fn(&str) -> bool = |level| level.parse().is_ok_and(f64::is_finite);
    let (example, problem) = if 2 * count(is_number) >= found.len() {
        match found.iter().find(|(level, _)| !is_number(level)) {
            Some(word) => (Some(word), "is not a number, as most of the column is"),
            None => (found.iter().next(), "is stored as text"),
        }
    } else if 2 * count(resembles_number) > found.len() && (found.len() > MOST_BANDS || 2 * found.len() > rows) {
        (
            found.iter().find(|(level, _)| resembles_number(level)),
            "is not a plain number, or a date such as 2024-01-31 (--date-format reads others)",
        )
    } else {
        return Ok(());
    };
    let Some((level, place)) = example else { return Ok(()) };
    let advice = "correct it, or put the column in C() if it is a factor";
    Err(Error::file(
        data.table.name(),
        format!("{place}, column {}: {} {problem}; {advice}", shown(name), shown(level)),
    ))
}

fn value(kind: Kind, level: &str) -> Option<f64> {
    level.parse::<f64>().ok().filter(|value| matches!(kind, Kind::Number | Kind::Category) && value.is_finite())
}

/// Numbers by value and before any words, which it leaves equal.
pub fn by_value(kind: Kind, a: &str, b: &str) -> Ordering {
    match (value(kind, a), value(kind, b)) {
        (Some(a), Some(b)) => a.partial_cmp(&b).unwrap_or(Ordering::Equal),
        (a, b) => a.is_none().cmp(&b.is_none()),
    }
}

/// Words stay in the order of their characters' codes, as in Python.
fn ordered(data: &Data, variable: &Variable, mut levels: Vec<String>) -> Result<Vec<String>> {
    let kind = data.plan.kind_of(variable);
    let places: HashMap<String, usize> = declared(data, variable)?.into_iter().zip(0..).collect();
    let place = |level: &String| places.get(level).copied().unwrap_or(usize::MAX);
    levels.sort_by(|a, b| place(a).cmp(&place(b)).then_with(|| by_value(kind, a, b)));
    if kind == Kind::Boolean {
        levels.sort_by_key(|level| level.to_lowercase());
        levels.dedup_by_key(|level| level.to_lowercase());
    }
    let mut references = Vec::new();
    for reference in variable.references() {
        let find = |wanted: &str| {
            levels
                .iter()
                .find(|level| *level == wanted || (kind == Kind::Boolean && level.eq_ignore_ascii_case(wanted)))
        };
        let level = find(reference).or_else(|| find(&number_label(value(kind, reference)?)));
        let problem = match level {
            Some(level) if !references.contains(level) => {
                references.push(level.clone());
                continue;
            }
            Some(_) => format!("the reference {} is listed twice", shown(reference)),
            None => format!(
                "no row that is used has the level {}; {}",
                shown(reference),
                suggestion(reference, levels.iter())
            ),
        };
        return Err(Error::formula(&data.plan.formula.text, variable.at, problem));
    }
    levels.sort_by_key(|level| !references.contains(level));
    if references.len() > 1 && references.len() == levels.len() {
        return Err(Error::formula(&data.plan.formula.text, variable.at, "every level is a reference"));
    }
    if let [only] = &levels[..] {
        let problem = format!(
            "the factor {} has only the level {} among the rows that are used, and needs two",
            variable.label,
            shown(only)
        );
        return Err(Error::file(data.table.name(), problem));
    }
    Ok(levels)
}
