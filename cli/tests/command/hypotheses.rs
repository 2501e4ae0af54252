//! Joint tests and diagnostics. python/tests compares more of them with statsmodels.

use serde_json::json;

use super::{FLATS, MODEL, assert_close, assert_refused, fit_with, printed, run};

#[test]
fn a_test_of_one_term_is_its_t_squared_and_a_test_of_all_is_f() {
    let flags = ["--cov", "hc1", "--test", "age", "--test", "area = age = km_* = 0", "--test-terms", "--diagnostics"];
    let fit = fit_with(&[&[FLATS, MODEL], &flags[..]].concat(), "");
    let (tests, number) = (&fit["tests"], |value: &serde_json::Value| value.as_f64().unwrap());
    assert_close(&tests[0]["f_statistic"], number(&fit["terms"][2]["t_value"]).powi(2), "t²");
    assert_close(&tests[1]["p_value"], number(&fit["f_p_value"]), "F");
    assert_eq!(
        [&tests[0]["hypothesis"], &tests[1]["df"], &fit["term_tests"][1]],
        [&json!("age"), &json!([3, 54]), &tests[0]]
    );
    let text = printed(run(&[&["fit", FLATS, MODEL], &flags[..]].concat(), b""));
    for part in [
        "Test of age: F(1, 54): ",
        "Term area: F",
        "Variance inflation of age: 1.0",
        "Breusch-Pagan χ²(3)",
        "Durbin-Watson: ",
    ] {
        assert!(text.contains(part), "{text}");
    }
}

#[test]
fn a_hypothesis_that_fails_costs_neither_the_table_nor_the_files() {
    let folder = tempfile::tempdir().unwrap();
    let model = folder.path().join("model");
    let output = run(&["fit", FLATS, MODEL, "--test", "aera = 0", "--save", model.to_str().unwrap()], b"");
    assert!(String::from_utf8_lossy(&output.stderr).contains("\"aera\" names no term"));
    assert!(output.status.code() == Some(2) && output.stdout.starts_with(b"price") && model.exists());
}

#[test]
fn each_group_has_its_own_test_if_it_can() {
    let data = "y,x,z,g\n1,1,0,a\n3,2,0,a\n4,3,0,a\n8,5,0,a\n1,1,1,b\n2,3,0,b\n5,4,1,b\n5,6,0,b\n9,7,1,b\n";
    let fits = fit_with(&["-", "y ~ x + z", "--by", "g", "--test", "z"], data);
    assert_eq!([&fits[0]["tests"], &fits[1]["tests"][0]["df"]], [&json!([]), &json!([1, 2])]);
    assert!(fits[0]["warnings"].to_string().contains("left out of the fit as collinear"));
    assert_refused(run(&["fit", "-", "y ~ x", "--by", "g", "--test", "z"], data.as_bytes()), 2, "names no term");
    let few = run(&["fit", "-", "y ~ x + z", "--cluster", "g", "--test", "x, z"], data.as_bytes());
    assert!(String::from_utf8_lossy(&few.stderr).contains("too few clusters") && !few.status.success());
}
