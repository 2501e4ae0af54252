//! CSV and TSV as people save them.

use std::fmt::Write as _;
use std::io::Write;

use flate2::write::GzEncoder;
use serde_json::json;

use crate::{FLATS, MODEL, assert_refused, assert_same, fit, fit_with, of_terms, run};

const CLEAN: &str = "x,y,g\n1.5,3,Zoë\n2,4,b\n3,1008.25,Zoë\n-4,9,b\n7,2,b\n";

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn files_saved_in_other_ways_give_the_same_fit() {
    let clean = fit(CLEAN, "y ~ x + g");
    let german = CLEAN.replace(',', ";").replace('.', ",");
    let utf16 = |text: &str, order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect::<Vec<u8>>();
    let named = CLEAN.lines().enumerate().skip(1).map(|(row, line)| format!("\"r{row}\",{line}\n"));
    let with_row_names = format!("\"x\",\"y\",\"g\"\n{}", named.collect::<String>());
    let cases: Vec<(Vec<u8>, &[&str])> = vec![
        (format!("\u{feff}{}", CLEAN.replace('\n', "\r\n").trim_end()).into(), &[]),
        (CLEAN.replace('\n', "\r").into(), &[]),
        (CLEAN.replacen('ë', "e\u{308}", 1).into(), &[]),
        (CLEAN.replace(',', " \t").replace('\n', "\n\n  \n\t\t\n").into(), &[]),
        (CLEAN.replace(',', "|").replace('\n', "||\n").into(), &[]),
        (CLEAN.replace(',', " ").into(), &["--delimiter", " "]),
        (format!("sep=;\n\"Prices; 5\" tiles;;\n;;\n{};;\n", german.replace("1008", "1.008")).into(), &[]),
        (german.replace("1008", "1\u{a0}008").replace('-', "−").into(), &[]),
        (CLEAN.replace("1008.25", "\"1,008.25\"").replace(",b", ", \"b\" ").into(), &[]),
        (
            CLEAN.replace('\n', ",\"a, \"\"b\"\"\n1,2,c\"\n").replacen("\"a, \"\"b\"\"\n1,2,c\"", "5\" pipe", 1).into(),
            &[],
        ),
        (format!("{CLEAN}Total,1026.25,\nSource: made up\n").into(), &["--footer", "2"]),
        (format!("{CLEAN}Total SA,1,b\n").replacen("x,y,g\n", "x,y,g,\n", 1).into(), &["--footer", "1"]),
        (with_row_names.into(), &[]),
        (format!("x,y,g\n9,9,b\n{CLEAN}").into(), &["--skip", "2"]),
        (utf16(&format!("\u{feff}{german}"), u16::to_le_bytes), &[]),
        (utf16(CLEAN, u16::to_be_bytes), &[]),
        (CLEAN.chars().map(|c| c as u8).collect(), &[]),
        (CLEAN.chars().map(|c| if c == 'ë' { 0x91 } else { c as u8 }).collect(), &["--encoding", "macintosh"]),
        ([gzip(&CLEAN.as_bytes()[..20]), gzip(&CLEAN.as_bytes()[20..])].concat(), &[]),
    ];
    for (data, flags) in cases {
        assert_same(&fit_with(&[&["-", "y ~ x + g"], flags].concat(), &data), &clean, &String::from_utf8_lossy(&data));
    }
}

#[test]
fn missing_values_are_dropped_and_counted() {
    let data = format!("{CLEAN},5,b\n7,NA,b\nnan,#N/A,b\n.,1,b\n1,1,NA\n-999.0,1,b\n2,1,None\n");
    let counted = |flags: &[&str]| {
        let fit = fit_with(&[&["-", "y ~ x + g"], flags].concat(), &data);
        (fit["n_dropped"].clone(), of_terms(&fit, "name")[2..].to_vec())
    };
    assert_eq!(counted(&[]), (json!(5), vec![json!("g[T.Zoë]"), json!("g[T.b]")]));
    assert_eq!(counted(&["--na", "-999", "--na", "None"]), (json!(7), vec![json!("g[T.b]")]));
    let namibia = fit_with(&["-", "y ~ g", "--no-default-na"], format!("{CLEAN}1,1,NA\n1,1,\n"));
    assert_eq!((&namibia["n_dropped"], &namibia["terms"][1]["name"]), (&json!(1), &json!("g[T.Zoë]")));
}

#[test]
fn dates_are_days_since_1970() {
    let dated = fit(
        "t,y\n1970-01-03,1\n1970/01/05,4\n1970-01-06T12:00:00Z,2\n1970-01-08 08:00+02:00,9\n1969-12-31 18:00:00.000,3\n",
        "y ~ t",
    );
    assert_same(&dated, &fit("t,y\n2,1\n4,4\n5.5,2\n7.25,9\n-0.25,3\n", "y ~ t"), "dates");
    let european =
        fit_with(&["-", "y ~ t", "--date-format", "%d.%m.%Y"], "t,y\n03.01.1970,1\n1.2.1970,4\n05.01.1970,2\n");
    assert_same(&european, &fit("t,y\n2,1\n31,4\n4,2\n", "y ~ t"), "day first");
    let zoned = fit_with(
        &["-", "y ~ t", "--date-format", "%d/%m/%Y %H %z"],
        "t,y\n03/01/1970 06 +0000,1\n01/02/1970 12 +1200,4\n05/01/1970 00 -0600,2\n",
    );
    assert_same(&zoned, &fit("t,y\n2.25,1\n31,4\n4.25,2\n", "y ~ t"), "hours and zones");
    assert_refused(
        run(&["fit", "-", "y ~ t", "--date-format", "%d/%m/%Y"], b"t,y\n31/12/99,1\n01/01/00,2\n"),
        1,
        "line 3",
    );
    assert_eq!(dated["notes"], json!(["Dates are days since 1970-01-01: t"]));
}

#[test]
fn an_ambiguous_mark_is_settled_by_a_flag() {
    let data = "x;y\n1,250;3\n2,500;4\n7;8\n";
    assert_refused(
        run(&["fit", "-", "y ~ x"], data.as_bytes()),
        1,
        "line 2, column \"x\": \"1,250\" is 1250 with a decimal point",
    );
    let late = format!("x\ty\n{}1.022\t5\n", "12\t1\n".repeat(30_000));
    assert_refused(run(&["fit", "-", "y ~ x"], late.as_bytes()), 1, "line 30002");
    assert!(
        fit("x;y\n1.250;3,5\n2.500;4\n7;8\n", "y ~ x")["notes"][0].as_str().unwrap().starts_with("In x, 1.234 is 1234")
    );
    for (mark, plain) in [(",", "x,y\n1.25,3\n2.5,4\n7,8\n"), (".", "x,y\n1250,3\n2500,4\n7,8\n")] {
        assert_same(&fit_with(&["-", "y ~ x", "--decimal", mark], data), &fit(plain, "y ~ x"), mark);
    }
}

#[test]
fn bad_files_are_refused_with_the_place_and_the_cause() {
    let cut_short = gzip(CLEAN.repeat(9).as_bytes());
    let cases: [(&[u8], &str); 25] = [
        (b"", "empty"),
        (b"x,y\n", "no rows"),
        (b"x,y\n,1\n2,\n", "no rows are left of 2"),
        (b"x,x,y\n1,2,3\n", "columns 1 and 2"),
        (b"x,y\n1,2\n\n2,two\n", "line 4, column \"y\": \"two\""),
        (b"x,y,z\r\n1,2,\"a\r\nb\"\r\n2,3,c\r\n#DIV/0!,1,d\r\n", "line 5, column \"x\""),
        (b"x,y\n0,1\n?,2\n?,3\n?,3\n", "line 3, column \"x\": \"?\" is not a number"),
        (b"x,y\nm,kg\n1,2\n2,3\n3,5\n", "line 2"),
        (b"x,y\n1 kg,2\n2 kg,3\n3 kg,3\n", "line 2, column \"x\": \"1 kg\" is not a plain number"),
        (b"x,y\n01/02/2024,2\n03/02/2024,3\n", "may be 2024-01-02 or 2024-02-01"),
        (b"x,y\n2024-02-01,2\n2024-02-02,2\n2024-02-30,3\n", "line 4"),
        (b"x;y\n1,5;2\n2,5;2\n2.5;3\n", "line 4, column \"x\": \"2.5\" is not a number with ,"),
        (b"x\ty\n1.234\t2\n987\t3\n", "--decimal"),
        (b"x,y\n1,2\n1e999,3\n", "not a finite number"),
        (b"x,y\n1,2\n3,4,5\n", "line 3 has 3 fields"),
        (b"x,y,z\n1,2,3\n3,4", "line 3 has 2 fields"),
        (b"x,y,note\n1,2,a\n2,3,b\n4,4,\"open\n5,7,c\n", "line 4 is never closed"),
        (b"x,y,note\n1,2,\"open\n2,3,b\n4,4,\"c\"\n", "opens on line 2 is closed on line 4"),
        (b"id,x,y\na,1,2\nb,2,5\nc,4,1\nTotal,7,8\n", "--footer 1"),
        (&cut_short[..cut_short.len() - 5], "gzip"),
        (b"id,x,y\na,1,2\nb,2,5\nc,4,1\nTotal (all),7,8\nSource: us,,\n", "--footer 2"),
        (b"month;x;y\n01.2024;850;1\n02.2024;1.700;2\n", "line 3, column \"x\": \"1.700\" is 1.7"),
        (b"x,y\nUSD 1.5,2\nUSD 2.5,3\nEUR 4,3\n", "line 4"),
        (b"PK\x03\x04", "workbook"),
        (b"x,y\n1,2\n", "1 rows cannot determine 2"),
    ];
    for (data, cause) in cases {
        assert_refused(run(&["fit", "-", "y ~ x"], data), 1, cause);
    }
    assert_refused(run(&["fit", "absent.csv", "y ~ x"], b""), 1, "absent.csv");
    assert_refused(run(&["fit", FLATS, MODEL, "--device", "tpu"], b""), 2, "auto, cpu, gpu");
}

/// Longer than what is held of a pipe, with a column that is empty until late and a level that only the last row has.
#[test]
fn a_long_pipe_gives_what_its_file_does() {
    let (mut data, mut random, padding) =
        ("y,x,g,late,note\n".to_owned(), fastrand::Rng::with_seed(1), "z".repeat(500));
    for row in 0..70_000 {
        let late = if row < 60_000 { "" } else { ["u", "v"][row % 2] };
        writeln!(data, "{},{},{},{late},{padding}", random.f64(), random.f64(), ["b", "c"][row % 2]).unwrap();
    }
    data += "5,1,a,u,\n";
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &data).unwrap();
    for (call, is_copied) in
        [(&["y ~ x"][..], false), (&["y ~ x", "--cov", "hc1"], true), (&["y ~ x + g"], true), (&["y ~ late"], true)]
    {
        let piped = run(&[&["fit", "--json", "-"], call].concat(), data.as_bytes());
        assert_eq!(String::from_utf8_lossy(&piped.stderr).contains("temporary file"), is_copied, "{piped:?}");
        let (piped, stored) = (
            serde_json::from_slice(&piped.stdout).unwrap(),
            fit_with(&[&[file.path().to_str().unwrap()], call].concat(), ""),
        );
        assert_same(&piped, &stored, call[0]);
        assert!(call[0] != "y ~ x + g" || of_terms(&stored, "name")[2..] == [json!("g[T.b]"), json!("g[T.c]")]);
        assert!(is_copied || piped["precision"] == "extended");
    }
    assert_refused(run(&["fit", "-", "y ~ x"], format!("{data}1,oops,a,,\n").as_bytes()), 1, "line 70003");
}
