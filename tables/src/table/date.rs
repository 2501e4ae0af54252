//! Dates and times: read from text, and given as days since 1970 or as a level.

use chrono::format::{Parsed, StrftimeItems};
use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, Utc};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, PartialEq)]
pub struct Date(DateTime<Utc>);

/// Of the year, the month and the day, in a date such as 01/02/03.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Order {
    Mdy,
    Dmy,
    Ymd,
}

impl Order {
    pub const ALL: [Self; 3] = [Self::Mdy, Self::Dmy, Self::Ymd];

    pub fn words(self) -> &'static str {
        ["month, day, year", "day, month, year", "year, month, day"][self as usize]
    }
}

/// Three runs of digits or of letters. Two-digit years are from 1969 to 2068.
fn day_in_order(text: &str, order: Order) -> Option<NaiveDate> {
    let runs = text.as_bytes().chunk_by(|a, b| {
        (a.is_ascii_digit(), a.is_ascii_alphabetic()) == (b.is_ascii_digit(), b.is_ascii_alphabetic())
    });
    let runs = runs.map(|run| str::from_utf8(run).unwrap_or("?"));
    let (fields, signs): (Vec<&str>, Vec<&str>) =
        runs.partition(|run| run.starts_with(|c: char| c.is_ascii_alphanumeric()));
    let [a, b, c] = fields[..] else { return None };
    let named = |field: &str| field.parse::<chrono::Month>().ok().map(|month| month.number_from_month());
    let is_padded = [a, b, c].iter().all(|field| field.len() == 2);
    let (year, month, day) = match (named(a), named(b), &signs[..]) {
        _ if signs.iter().any(|sign| !sign.bytes().all(|byte| b"/-., ".contains(&byte))) => return None,
        (Some(_), ..) => (c, a, b),
        (_, Some(_), _) if a.len() == 4 => (a, b, c),
        (_, Some(_), _) => (c, b, a),
        // Codes such as 1.2.10 and 1-2-10 are not dates.
        (.., &[first @ ("/" | "-" | "."), second]) if first == second => match order {
            _ if a.len() == 4 => (a, b, c),
            _ if c.len() == 2 && first != "/" && !is_padded => return None,
            Order::Dmy => (c, b, a),
            Order::Mdy if first != "." || c.len() == 4 => (c, a, b),
            Order::Ymd if first != "." && is_padded => (a, b, c),
            _ => return None,
        },
        _ => return None,
    };
    let short = |field: &str| field.parse::<u32>().ok().filter(|_| field.len() <= 2);
    let year = match (year.len(), year.parse().ok()?) {
        (2, year) => year + if year < 69 { 2000 } else { 1900 },
        (4, year @ 1500..2500) => year,
        _ => return None,
    };
    NaiveDate::from_ymd_opt(year, named(month).or(short(month))?, short(day)?)
}

impl Date {
    /// With the year first and perhaps a time. One with no zone is taken as UTC.
    pub fn iso(text: &str) -> Option<Self> {
        let &[a, b, c, d, first @ (b'-' | b'/'), _, _, second, _, _, ..] = text.as_bytes() else { return None };
        if ![a, b, c, d].iter().all(u8::is_ascii_digit) || first != second {
            return None;
        }
        let day = NaiveDate::from_ymd_opt(
            text.get(..4)?.parse().ok()?,
            text.get(5..7)?.parse().ok()?,
            text.get(8..10)?.parse().ok()?,
        )?;
        let Some(clock) = text.get(10..)?.strip_prefix(['T', ' ']) else {
            return day.and_hms_opt(0, 0, 0).filter(|_| text.len() == 10).map(|time| Self(time.and_utc()));
        };
        let whole = format!("{day} {}", clock.trim_end_matches('Z').trim_end_matches(" UTC"));
        let zoneless = |format| NaiveDateTime::parse_from_str(&whole, format).ok().map(|time| time.and_utc());
        let zoned = |format| DateTime::parse_from_str(&whole, format).ok().map(|time| time.to_utc());
        zoneless("%F %T%.f")
            .or_else(|| zoneless("%F %R"))
            .or_else(|| zoned("%F %T%.f%#z"))
            .or_else(|| zoned("%F %R%#z"))
            .map(Self)
    }

    /// In any of the forms that people write, such as 2/20/18 3:05 PM or 20 Feb 2018.
    pub fn in_order(text: &str, order: Order) -> Option<Self> {
        let Some(colon) = text.find(':') else { return Self::iso(&day_in_order(text, order)?.to_string()) };
        let space = text[..colon].rfind([' ', 'T'])?;
        let whole =
            format!("{} {}", day_in_order(text[..space].trim_end_matches([' ', ',']), order)?, &text[space + 1..]);
        Self::iso(&whole)
            .or_else(|| ["%F %I:%M:%S %p", "%F %I:%M %p"].iter().find_map(|format| Self::formatted(&whole, format)))
    }

    /// From a count since 1970, of which a day has so many.
    pub fn of_ticks(ticks: i64, per_day: i64) -> Option<Self> {
        let nanoseconds = i128::from(ticks) * i128::from(86_400_000_000_000 / per_day);
        let seconds = nanoseconds.div_euclid(1_000_000_000).try_into().ok()?;
        DateTime::from_timestamp(seconds, nanoseconds.rem_euclid(1_000_000_000) as u32).map(Self)
    }

    pub fn has_time(self) -> bool {
        self.0.time() != chrono::NaiveTime::MIN
    }

    /// What the format leaves out is the start of the month, the day or the hour, in UTC.
    pub fn formatted(text: &str, format: &str) -> Option<Self> {
        let mut parts = Parsed::new();
        chrono::format::parse(&mut parts, text, StrftimeItems::new(format)).ok()?;
        if parts.month().is_some() && parts.day().is_none() {
            parts.set_day(1).ok()?;
        }
        if parts.timestamp().is_none() {
            parts.set_minute(parts.minute().unwrap_or(0).into()).ok()?;
            if parts.hour_mod_12().is_none() {
                parts.set_hour(0).ok()?;
            }
        }
        parts.set_offset(parts.offset().unwrap_or(0).into()).ok()?;
        // %Y would take 99 for the year 99.
        parts.to_datetime().ok().filter(|time| time.year() >= 1000).map(|time| Self(time.to_utc()))
    }

    /// Since the day `origin`.
    pub fn days(self, origin: i64) -> f64 {
        ((self.0.timestamp() - 86_400 * origin) as f64 + f64::from(self.0.timestamp_subsec_nanos()) / 1e9) / 86_400.0
    }

    /// The same however it was written or stored.
    pub fn label(self) -> String {
        self.0.naive_utc().to_string().trim_end_matches(" 00:00:00").to_owned()
    }
}
