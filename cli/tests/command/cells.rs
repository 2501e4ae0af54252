//! Cells that are not plain numbers or words, and what a saved model keeps of how they were read.

use serde_json::json;

use crate::text::gzip;
use crate::{assert_close, assert_refused, assert_same, fit, fit_with, fixture, of_terms, printed, run};

fn table(cells: &str) -> String {
    let rows = cells.split('|').zip([3, 4, 8, 9, 7, 1]).map(|(cell, y)| format!("\"{cell}\",{y}\n"));
    "x,y\n".to_owned() + &rows.collect::<String>()
}

#[test]
fn amounts_and_dates_equal_their_plain_numbers() {
    for (dressed, plain, note) in [
        ("$1.50|$1,200.00|-$3|($4.25)", "1.5|1200|-3|-4.25", "$"),
        ("2,5 €|1.200,5 €|3 €|-1 €", "2.5|1200.5|3|-1", "€"),
        ("USD 1.5|USD 2|4|USD 7", "1.5|2|4|7", "USD"),
        ("12%|7.5%|0|-3 %", "12|7.5|0|-3", "%"),
        ("1/2/1970|1/13/1970|2/1/1970|1/5/1970", "1|12|31|4", "1970"),
        ("02.01.1970|13.01.1970|01.02.1970|05.01.1970", "1|12|31|4", "1970"),
        ("1970-1-2|1970-1-13|1970-2-1|1970-1-5", "1|12|31|4", "1970"),
        ("Jan 2, 1970|Jan 13, 1970|Feb 1, 1970|Jan 5, 1970", "1|12|31|4", "1970"),
    ] {
        let got = fit(table(dressed), "y ~ x");
        assert_same(&got, &fit(table(plain), "y ~ x"), dressed);
        assert!(got["notes"].to_string().contains(note), "{dressed}: {got}");
    }
    assert_refused(run(&["fit", "-", "y ~ x"], table("12%|7%|0.3|9%").as_bytes()), 1, "line 4");
    assert_refused(run(&["fit", "-", "y ~ x"], table("1/13/1970|1/2/1970|14/1/1970").as_bytes()), 1, "line");
}

#[test]
fn times_that_are_microseconds_apart_keep_their_digits() {
    let times = [1, 2, 3, 4].map(|micros| format!("2031-05-06 00:00:00.00000{micros}")).join("|");
    assert_close(&fit(table(&times), "y ~ x")["terms"][1]["estimate"], 2.2 * 86_400e6, "a slope by the day");
}

#[test]
fn codes_that_are_equal_as_numbers_stay_apart() {
    let late = format!("x,y\n{}2.10,5\n2.10,7\n", "2.1,1\n3,2\n".repeat(20_000));
    for data in [table("2.1|2.10|3|2.1|2.10|3"), late] {
        let names = of_terms(&fit(data, "y ~ C(x)"), "name");
        assert_eq!(json!(names), json!(["Intercept", "C(x)[T.2.10]", "C(x)[T.3]"]));
    }
}

#[test]
fn a_late_comma_is_as_doubtful_as_an_early_one() {
    let data = format!("x,y\n{}\"2,375\",1\n", "7,1\n8,3\n".repeat(20_000));
    assert_refused(run(&["fit", "-", "y ~ x"], &gzip(data.as_bytes())), 1, "line 40002");
}

#[test]
fn dropped_rows_are_counted_by_column() {
    let got = fit("y,x,zone\n1,1,EU\n2,,EU\n4,3,NA\n3,4,AS\n7,5,NA\n8,6,AS\n2,9,EU\n", "y ~ x + zone");
    assert_eq!(got["missing"], json!({"x": 1, "zone": 2}));
    assert!(got["notes"].to_string().contains("--no-default-na"));
}

#[test]
fn row_names_and_absent_headers_and_products_called_total() {
    let clean = fit("x,y\n1,3\n2,4\n3,8\n4,9\n", "y ~ x");
    for data in [
        "\"x\"\t\"y\"\n\"1\"\t1\t3\n\"2\"\t2\t4\n\"3\"\t3\t8\n\"4\"\t4\t9\n",
        "\"x\" \"y\"\n\"a\" 1 3\n\"b\" 2 4\n\"c\" 3 8\n\"d\" 4 9\n",
        "name,x,y\nOats,1,3\nBran,2,4\nRice,3,8\nTotal Raisin Bran,4,9\n",
    ] {
        assert_same(&fit(data, "y ~ x"), &clean, data);
    }
    let bare = "1,3\n2,4\n3,8\n4,9\n";
    assert_close(&fit_with(&["-", "V2 ~ V1", "--no-header"], bare)["terms"][1]["estimate"], 2.2, bare);
    assert_refused(run(&["fit", "-", "V2 ~ V1"], bare.as_bytes()), 2, "--no-header");
}

#[test]
fn a_model_reads_new_cells_as_its_fit_did() {
    let folder = tempfile::tempdir().unwrap();
    let model = folder.path().join("model.json").to_str().unwrap().to_owned();
    // Each fit is y = 0.5 + 2.2 x, with dates one day apart.
    for (cells, flags, new, want) in [
        ("1,000|2,000|3,000|4,000", &["--decimal", ","][..], "\"2,500\"", Some(6.0)),
        ("1|2|3|4|-77", &["--na=-77"], "-77", None),
        ("02/01/1970|03/01/1970|04/01/1970|05/01/1970", &["--date-format", "%d/%m/%Y"], "11/01/1970", Some(22.5)),
    ] {
        printed(run(&[&["fit", "-", "y ~ x", "--save", &model], flags].concat(), table(cells).as_bytes()));
        let lines = printed(run(&["predict", &model, "-"], format!("x,z\n{new},0\n").as_bytes()));
        let got = lines.lines().nth(1).unwrap().split(',').next().unwrap().parse::<f64>().ok();
        assert_eq!(got.map(|value| (1e9 * value).round() / 1e9), want, "{cells}");
    }
}

/// The fit was of y = 2 + x², exactly, less an offset z and with 3 more in group b.
#[test]
fn a_model_of_version_2_predicts() {
    let lines = printed(run(&["predict", &fixture("model-2.json"), "-"], b"x;z;g\n2,500;1;b\n-9;0;a\n"));
    let first = |line: &str| line.split(',').next().unwrap().to_owned();
    let cells: Vec<String> = lines.lines().map(first).collect();
    assert_close(&json!(cells[1].parse::<f64>().unwrap()), 12.25, "a decimal comma");
    assert_eq!(cells[2], "");
}
