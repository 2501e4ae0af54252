//! Dates and times: read from text, and given as days since 1970 or as a level.

use chrono::format::{Parsed, StrftimeItems};
use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, Utc};

#[derive(Clone, Copy)]
pub struct Date(pub DateTime<Utc>);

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

    pub fn days(self) -> f64 {
        (self.0.timestamp() as f64 + f64::from(self.0.timestamp_subsec_nanos()) / 1e9) / 86_400.0
    }

    /// The same however it was written or stored.
    pub fn label(self) -> String {
        self.0.naive_utc().to_string().trim_end_matches(" 00:00:00").to_owned()
    }
}
