//! Seeded properties of the CSV reader, which src/table/csv mounts.

use fastrand::Rng;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::Text;
use crate::Context;
use crate::error::Result;
use crate::table::origin::{Origin, Stored};
use crate::table::{Column, Dialect, Kind, Labels, Places, Reading, Table, Wanted};

/// A row's line, its number and its word.
type Row = (u64, Option<f64>, Option<String>);

fn read(bytes: Vec<u8>, block_bytes: usize) -> Result<Vec<Row>> {
    let (origin, expected) = (Origin::from(Stored::of_bytes("test".into(), bytes)), ["x", "word"].map(String::from));
    let table = Text::open(origin.into(), (&Reading::default(), &Dialect::default()), &expected, &Context::default())?;
    let table = Text { block_bytes, ..table };
    let position = |name: &str| table.columns().iter().position(|found| found == name).unwrap_or(0);
    let (x, word) = (position("x"), position("word"));
    let wanted = [Wanted::new(x, table.kind(x)?, false), Wanted::new(word, Kind::Text, true)];
    let mut rows = Vec::new();
    for task in table.tasks(&wanted)? {
        let batch = task?()?;
        let ([Column::Numbers(numbers), Column::Labels(words)], Places::Lines(lines)) =
            (&batch.columns[..], &batch.places)
        else {
            panic!()
        };
        assert_eq!([numbers.len(), words.codes.len()], [lines.len(); 2]);
        let word = |code: u32| (code != Labels::MISSING).then(|| words.names[code as usize].clone());
        rows.extend(
            (0..lines.len())
                .map(|row| (lines[row], Some(numbers[row]).filter(|x| !x.is_nan()), word(words.codes[row]))),
        );
    }
    Ok(rows)
}

/// A random table in a random dialect, and what it holds.
fn written(seed: u64, count: usize) -> (Vec<u8>, Vec<Row>) {
    let mut random = Rng::with_seed(seed);
    let (delimiter, end) =
        (*random.choice(&[",", ";", "\t", "|"]).unwrap(), *random.choice(&["\n", "\r\n", "\r"]).unwrap());
    let (has_commas, always_quotes, pad, number_first) =
        (random.bool(), random.bool(), if random.bool() { " " } else { "" }, random.bool());
    let field =
        |text: &str| match always_quotes || text.contains(delimiter) || text.contains('\n') || text.starts_with('"') {
            true => format!("{pad}\"{}\"{pad}", text.replace('"', "\"\"")),
            false => format!("{pad}{text}{pad}"),
        };
    let record = |x: &str, word: &str, unused: &str| {
        if number_first { [x, unused, word] } else { [word, x, unused] }.map(field).join(delimiter) + end
    };
    let word = |random: &mut Rng| {
        let middle: String = (0..random.usize(..9))
            .map(|_| *random.choice(&['a', 'é', 'ß', ' ', ',', ';', '\t', '|', '"', '\n', '1']).unwrap())
            .collect();
        format!("{}{middle}z", random.choice(&['a', '"']).unwrap())
    };
    let titles = random.usize(..3);
    let (mut text, mut rows, mut line) =
        (format!("A title, 2024{end}").repeat(titles) + &record("x", "word", "unused"), Vec::new(), titles as u64 + 2);
    for row in 0..count {
        // The first shows which the decimal mark is.
        let x = match random.u8(..4) {
            _ if row == 0 => Some(0.5),
            0 => None,
            1 => Some(f64::from(random.i32(-99_999..99_999)) / 1000.0),
            _ => Some((random.f64() - 0.5) * 10f64.powi(random.i32(-300..300))),
        };
        let cell = x.map_or((*random.choice(&["", "NA", "nan", "#N/A"]).unwrap()).to_owned(), |x| format!("{x:?}"));
        let (kept, unused) = (word(&mut random), word(&mut random));
        text += &record(&if has_commas { cell.replace('.', ",") } else { cell }, &kept, &unused);
        let blank = usize::from(random.u8(..20) == 0);
        text += &end.repeat(blank);
        let lines = 1 + blank + kept.matches('\n').count() + unused.matches('\n').count();
        rows.push((line, x, Some(kept)));
        line += lines as u64;
    }
    let bytes = match random.u8(..4) {
        0 => "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect(),
        1 => encoding_rs::WINDOWS_1252.encode(&text).0.into_owned(),
        2 => format!("\u{feff}{text}").into(),
        _ => text.into(),
    };
    (bytes, rows)
}

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() }
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn any_dialect_reads_back_exactly(seed: u64, count in 1..40usize) {
        let (bytes, rows) = written(seed, count);
        prop_assert_eq!(read(bytes, 1 << 20).unwrap(), rows);
    }

    #[test]
    fn damage_gives_rows_or_an_error_and_never_a_panic(seed: u64, edits in prop::collection::vec((any::<usize>(), any::<u8>()), 1..9)) {
        let mut bytes = written(seed, 6).0;
        for (at, byte) in edits {
            let (at, awkward) = (at % bytes.len(), b"\",;\n\r\0");
            bytes[at] = if byte < 128 { awkward[usize::from(byte) % awkward.len()] } else { byte };
        }
        match read(bytes, 1 << 20) {
            Ok(rows) => prop_assert!(rows.is_sorted_by(|a, b| a.0 < b.0)),
            Err(error) => prop_assert!(error.to_string().starts_with("test: ")),
        }
    }
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn blocks_may_be_cut_anywhere(seed: u64, block_bytes in 100..3000usize) {
        let (bytes, rows) = written(seed, 8000);
        let found = read(bytes, block_bytes).unwrap();
        prop_assert_eq!(found.iter().zip(&rows).find(|(found, row)| found != row), None);
        prop_assert_eq!(found.len(), rows.len());
    }
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn a_date_reads_back_in_each_written_form(days in 0..36_000i64, form in 0..8usize) {
        use crate::table::date::{Date, Order::{Dmy, Mdy, Ymd}};
        let (format, order) = [
            ("%-m/%-d/%y", Mdy), ("%d.%m.%Y", Dmy), ("%y-%m-%d", Ymd), ("%Y-%-m-%-d", Dmy),
            ("%b %-d, %Y", Dmy), ("%d%b%Y", Mdy), ("%-d-%b-%y", Ymd), ("%-d/%-m/%Y %-I:%M %p", Dmy),
        ][form];
        let text = chrono::DateTime::from_timestamp(86_400 * days, 0).unwrap().format(format).to_string();
        prop_assert_eq!(Date::in_order(&text, order).map(|date| date.days(0)), Some(days as f64), "{}", text);
    }
}
