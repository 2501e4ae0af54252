//! `--by`, several responses and `--ridge`.

use super::*;

/// Columns g, x, y, z and w. Group 10 has one row, and group 7 only rows that lack y.
fn table(keep: impl Fn(u32) -> bool) -> String {
    let mut random = fastrand::Rng::with_seed(1);
    let mut text = "g,x,y,z,w\n".to_owned();
    for row in 0..90 {
        let g = if row == 5 { 10 } else { [2, 9, 2, 30, 7][row % 5] };
        let [x, y, z, w] = [(); 4].map(|()| random.f64());
        let y = if g == 7 || row == 11 { "NA".to_owned() } else { (f64::from(g) * x + y).to_string() };
        text.extend(keep(g).then(|| format!("{g},{x},{y},{z},{w}\n")));
    }
    text
}

#[test]
fn each_group_is_the_fit_of_its_own_rows() {
    let choices: [&[&str]; 4] =
        [&[], &["--device", "gpu", "--weights", "w"], &["--device", "gpu", "--portable"], &["--cov", "hc1"]];
    for flags in choices {
        let fits = fit_with(&[&["-", "y ~ . - w", "--by", "g"], flags].concat(), table(|_| true) + ",1,2,3,4\n");
        let names: Vec<&str> = fits.as_array().unwrap().iter().map(|fit| fit["group"].as_str().unwrap()).collect();
        assert_eq!(names, ["2", "7", "9", "10", "30"]);
        for (position, g) in [(0, 2), (2, 9), (4, 30)] {
            assert_same(
                &fits[position],
                &fit_with(&[&["-", "y ~ x + z"], flags].concat(), table(|other| other == g)),
                "a group",
            );
            assert_eq!(fits[position]["device"]["kind"] == "gpu", flags.contains(&"gpu"));
        }
        assert_eq!((&fits[1]["n_obs"], &fits[1]["n_dropped"], &fits[1]["terms"]), (&json!(0), &json!(18), &json!([])));
        assert!(fits[3]["error"].as_str().unwrap().contains("1 rows cannot determine 3"));
    }
    let output = run(&["fit", "-", "y ~ x", "--by", "g"], (table(|_| true) + ",1,2,3,4\n").as_bytes());
    let warnings = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(
        warnings.contains("1 of the rows have no")
            && warnings.contains("10")
            && printed(output).matches("Group").count() == 5
    );
}

#[test]
fn a_factor_may_be_nested_in_the_groups() {
    let row = |row: usize| format!("{},{},f{},{}\n", row * row % 17, row % 7, row / 3, row / 9);
    let rows = |range: std::ops::Range<usize>| "y,x,firm,g\n".to_owned() + &range.map(row).collect::<String>();
    let (fits, want) = (fit_with(&["-", "y ~ x + firm", "--by", "g"], rows(0..180)), fit(rows(9..18), "y ~ x + firm"));
    assert_close(&fits[1]["terms"][1]["std_error"], want["terms"][1]["std_error"].as_f64().unwrap(), "the slope");
}

#[test]
fn several_responses_share_their_rows() {
    let data = table(|_| true);
    let complete: String = data.lines().filter(|line| !line.contains("NA")).flat_map(|line| [line, "\n"]).collect();
    let fits = fit(&data, "y + log(z) ~ .");
    for (position, response) in ["y", "log(z)"].into_iter().enumerate() {
        let mut want = fit(&complete, &format!("{response} ~ g + x + w"));
        want["n_dropped"] = json!(19);
        assert_same(&fits[position], &want, response);
        assert_eq!(fits[position]["response"], response);
    }
    let both = fit_with(&["-", "y + z ~ x", "--by", "g"], &complete);
    assert_eq!((&both[1]["group"], &both[1]["response"]), (&json!("2"), &json!("z")));
    assert_same(&both[1], &fit(table(|g| g == 2), "z ~ x"), "the second response of the first group");
}

#[test]
fn a_ridge_has_its_closed_form_and_no_tests() {
    // About their means, Σxy is 11 and Σx² is 5.
    let fit = fit_with(&["-", "y ~ x", "--ridge", "6"], "x,y\n1,3\n2,4\n3,8\n4,9\n");
    assert_eq!(of_terms(&fit, "estimate"), [json!(3.5), json!(1.0)]);
    assert!(of_terms(&fit, "p_value").iter().all(Value::is_null) && fit["ridge"] == 6.0);
    assert_close(&fit["df_effective"], 1.0 + 5.0 / 11.0, "the trace of the hat matrix");
    assert_eq!(of_terms(&fit_with(&["-", "y ~ 1", "--ridge", "6"], "y\n3\n5\n"), "estimate"), [json!(4.0)]);
}

#[test]
fn what_cannot_go_together_is_refused() {
    let cases: [(&[&str], _, _); 7] = [
        (&["y ~ x", "--ridge", "-1"], 2, "not negative"),
        (&["y ~ x", "--ridge", "1", "--cov", "hc1"], 2, "no standard errors"),
        (&["y ~ x", "--by", "h"], 2, "no column"),
        (&["y ~ x", "--by", "g", "--save", "model.json"], 2, "--save"),
        (&["y + z ~ x", "--residuals", "rows.csv"], 2, "one response"),
        (&["y + y ~ x"], 2, "twice"),
        (&["y ~ x", "--by", "w"], 1, "can be fitted"),
    ];
    for (arguments, code, cause) in cases {
        assert_refused(run(&[&["fit", "-"], arguments].concat(), table(|_| true).as_bytes()), code, cause);
    }
}
