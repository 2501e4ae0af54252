//! A fit for each window.

use serde_json::json;

use super::{assert_close, assert_refused, fit, fit_with, printed, run};

const SERIES: &str = "y,x,id\n1,1,=a\n5,2,b\n3,2,=a\n,3,=a\n4,4,=a\n6,1,b\n9,5,=a\n8,3,b\n";

#[test]
fn each_row_has_the_fit_that_ends_at_it() {
    let flags = ["-", "y ~ x", "--window", "3", "--by", "id"];
    let output = run(&[&["fit"], &flags[..]].concat(), SERIES.as_bytes());
    assert!(String::from_utf8_lossy(&output.stderr).contains("1 of the rows lack \"y\""));
    let text = printed(output);
    let lines: Vec<&str> = text.lines().collect();
    assert_eq!(lines[0], "row,id,Intercept,x,se(Intercept),se(x),sigma,r_squared,digits");
    assert_eq!((lines.len(), lines[1], lines[4]), (9, "1,'=a,,,,,,,", "4,,,,,,,,"));
    let (found, want) = (fit_with(&flags, SERIES), fit("y,x\n3,2\n4,4\n9,5\n", "y ~ x"));
    assert_eq!([&found[1]["row"], &found[1]["by"], &found[3]], [&json!(7), &json!({"id": "=a"}), &json!(null)]);
    for (field, cell) in [("estimate", 3), ("std_error", 5)] {
        assert_close(&found[1]["terms"][1][field], want["terms"][1][field].as_f64().unwrap(), field);
        assert_close(&found[1]["terms"][1][field], lines[7].split(',').nth(cell).unwrap().parse().unwrap(), field);
    }
    let expanding = fit_with(&["-", "y ~ x", "--window", "7", "--expanding"], SERIES);
    assert_close(&expanding[0]["r_squared"], fit(SERIES, "y ~ x")["r_squared"].as_f64().unwrap(), "R²");
}

#[test]
fn a_refusal_names_its_cause() {
    let cases: [(&[&str], _, _); 5] = [
        (&["y ~ x", "--window", "1"], 1, "1 rows cannot determine 2"),
        (&["y ~ x | id", "--window", "4"], 1, "a window is not available for a fit with absorbed effects"),
        (&["y ~ x", "--window", "4", "--cluster", "id"], 1, "clustered errors"),
        (&["y ~ x", "--window", "4", "--save", "model"], 2, "cannot be used with"),
        (&["y ~ x", "--expanding"], 2, "--window"),
    ];
    for (flags, code, cause) in cases {
        assert_refused(run(&[&["fit", "-"], flags].concat(), SERIES.as_bytes()), code, cause);
    }
    assert_eq!(fit_with(&["-", "y ~ x", "--window", "40"], SERIES), json!([]));
}
