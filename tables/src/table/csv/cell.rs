//! What a cell's text means: nothing, a number, a date or a truth value.

use serde::{Deserialize, Serialize};

use crate::table::date::Date;

/// Missing in any column.
const MISSING: [&str; 10] = ["NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N"];
/// Missing among numbers and dates, in any case. Among text they could be levels.
const NOT_A_NUMBER: [&str; 9] = [".", "na", "n/a", "n.a.", "nan", "-nan", "nat", "none", "null"];
/// Besides the decimal mark's opposite: spaces of three widths, and apostrophes.
const GROUPING: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];

/// A unit comes before any that it starts or ends with.
const UNITS: [&str; 27] = [
    "%", "US$", "R$", "A$", "C$", "$", "£", "¥", "₹", "€", "USD", "EUR", "GBP", "JPY", "CHF", "CNY", "CAD", "AUD",
    "INR", "BRL", "SEK", "NOK", "DKK", "PLN", "Rs", "kr", "Fr",
];
/// Currencies whose amounts have commas only between thousands.
const WITH_POINTS: [&str; 5] = ["US$", "$", "£", "¥", "₹"];

/// How the user says that missing values and dates are written.
pub struct Spellings {
    pub extra: Vec<String>,
    pub usual: bool,
    pub date_format: Option<String>,
}

impl Spellings {
    pub fn date(&self, text: &str) -> Option<Date> {
        self.date_format.as_ref().and_then(|format| Date::formatted(text, format)).or_else(|| Date::iso(text))
    }

    pub fn is_missing(&self, text: &str, among_numbers: bool) -> bool {
        let not_a_number = || among_numbers && NOT_A_NUMBER.iter().any(|word| word.eq_ignore_ascii_case(text));
        text.is_empty()
            || self.extra.iter().any(|word| word == text)
            || (self.usual && (MISSING.contains(&text) || not_a_number()))
    }
}

/// The spellings of a missing value that are numbers, such as -999, however a cell then writes them.
pub fn sentinels(spellings: &[String]) -> Vec<f64> {
    spellings.iter().filter_map(|word| number(word, Mark::Point).or_else(|| number(word, Mark::Comma))).collect()
}

/// The decimal mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mark {
    Point,
    Comma,
}

impl Mark {
    pub const BOTH: [Self; 2] = [Self::Point, Self::Comma];

    pub fn char(self) -> char {
        if self == Self::Point { '.' } else { ',' }
    }

    pub fn other(self) -> Self {
        if self == Self::Point { Self::Comma } else { Self::Point }
    }
}

/// The number, which may be infinite. Thousands must be in whole groups of three.
pub fn number(text: &str, mark: Mark) -> Option<f64> {
    let parse = |plain: &[u8]| fast_float2::parse::<f64, _>(plain).ok().filter(|value| !value.is_nan());
    let (sign, unsigned) =
        text.strip_prefix(['-', '−']).map_or((1.0, text.strip_prefix('+').unwrap_or(text)), |rest| (-1.0, rest));
    if unsigned.starts_with(['-', '+']) {
        return None;
    }
    // Most cells need no more than their mark changed, which needs no allocation.
    let mut short = [0; 40];
    if let Some(plain) = short.get_mut(..unsigned.len()).filter(|_| !unsigned.contains(mark.other().char())) {
        plain.iter_mut().zip(unsigned.bytes()).for_each(|(to, from)| *to = if from == b',' { b'.' } else { from });
        if let Some(value) = parse(plain) {
            return Some(sign * value);
        }
    }
    let (whole, fraction) = unsigned.split_once(mark.char()).unwrap_or((unsigned, ""));
    let separator = whole.chars().find(|c| *c == mark.other().char() || GROUPING.contains(c));
    let groups: Vec<&str> = separator.map_or(vec![whole], |separator| whole.split(separator).collect());
    let is_grouped = (1..=3).contains(&groups[0].len())
        && !whole.starts_with('0')
        && groups[1..].iter().all(|group| group.len() == 3);
    let plain = format!("{}.{fraction}", groups.concat());
    parse(plain.as_bytes()).filter(|_| separator.is_none() || is_grouped).map(|value| sign * value)
}

/// The number under each of [`Mark::BOTH`].
pub fn readings(text: &str) -> [Option<f64>; 2] {
    Mark::BOTH.map(|mark| number(text, mark))
}

/// A number without its currency or per cent sign, and that unit. Accountants put a negative amount in brackets.
pub fn amount(text: &str) -> Option<(String, &'static str)> {
    let bracketed = |text: &'_ str| text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')).map(str::to_owned);
    let outer = bracketed(text).or_else(|| text.strip_prefix(['-', '−']).map(str::to_owned));
    let unsigned = outer.as_deref().unwrap_or(text);
    let split = |&unit: &&'static str| {
        Some((unsigned.strip_prefix(unit).or_else(|| unsigned.strip_suffix(unit))?.trim(), unit))
    };
    let (bare, unit) = UNITS.iter().find_map(split)?;
    let inner = bracketed(bare);
    let bare =
        format!("{}{}", if outer.is_some() || inner.is_some() { "-" } else { "" }, inner.as_deref().unwrap_or(bare));
    (bare.contains(|c: char| c.is_ascii_digit()) && readings(&bare) != [None; 2]).then_some((bare, unit))
}

/// Whether an amount in this unit has a decimal point, whatever the rest of the file has.
pub fn settles_point(bare: &str, unit: &str) -> bool {
    WITH_POINTS.contains(&unit) && bare.contains(',') && number(bare, Mark::Point).is_some()
}

pub fn boolean(text: &str) -> Option<bool> {
    ["false", "true"].iter().position(|word| word.eq_ignore_ascii_case(text)).map(|position| position == 1)
}

/// Whether the text is a number or a date in some dress, such as `R$5`, `12 kg`, `(3)`, `USD 1.50` or `Jan 10, 2024`.
pub fn resembles_number(text: &str) -> bool {
    let Some(before) = text.find(char::is_numeric).map(|first| &text[..first]) else { return false };
    let word = before.trim_matches(|c: char| !c.is_alphabetic());
    word.is_empty()
        || before.contains(['$', '€', '£', '¥', '₹'])
        || UNITS.contains(&word)
        || word.parse::<chrono::Month>().is_ok()
}
