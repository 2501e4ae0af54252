//! Terms, their names and their coding.

use serde_json::json;

use crate::{assert_close, assert_refused, assert_same, fit, fit_with, of_terms, printed, run};

/// Every pair of levels comes six times.
fn data() -> String {
    let mut random = fastrand::Rng::with_seed(3);
    let row = |row: usize| {
        let (g, n, t) = (["b", "a", "B c"][row % 3], ["10", "9.0", "-1"][row / 3 % 3], row.is_multiple_of(2));
        format!("{},{},{},{g},{n},{t}\n", 1.0 + random.f64(), 1.0 + random.f64(), random.f64())
    };
    "y,a,b b,g,n,t\n".to_owned() + &(0..54).map(row).collect::<String>()
}

#[test]
fn terms_are_named_as_written_and_coded_with_full_rank() {
    for (right, names) in [
        ("0 + a", "a"),
        ("-1+a+a", "a"),
        ("1", "Intercept"),
        ("a * `b b` + t", "Intercept|a|b b|a:b b|t[T.true]"),
        (". - g - n", "Intercept|a|b b|t[T.true]"),
        ("log(a) + I(a ^ 2) + I(a^2) + exp(-`b b`)", "Intercept|log(a)|I(a ^ 2)|exp(-b b)"),
        ("g", "Intercept|g[T.a]|g[T.b]"),
        ("C(n)", "Intercept|C(n)[T.9]|C(n)[T.10]"),
        ("C(n, ref=9.0)", "Intercept|C(n, ref=9.0)[T.-1]|C(n, ref=9.0)[T.10]"),
        ("C(g, ref=\"b\")", "Intercept|C(g, ref=\"b\")[T.B c]|C(g, ref=\"b\")[T.a]"),
        ("0 + a + t + g", "a|t[false]|t[true]|g[T.a]|g[T.b]"),
        ("a:t", "Intercept|a:t[false]|a:t[true]"),
        ("a:t + a", "Intercept|a:t[T.true]|a"),
        ("a:`b b` + a:t", "Intercept|a:b b|a:t[false]|a:t[true]"),
        ("t + g:t", "Intercept|t[T.true]|g[T.a]:t[false]|g[T.b]:t[false]|g[T.a]:t[true]|g[T.b]:t[true]"),
        ("t/a", "Intercept|t[T.true]|t[false]:a|t[true]:a"),
        ("I(a > 1.5) + poly(a, 2)", "Intercept|I(a > 1.5)[T.True]|poly(a, 2)[1]|poly(a, 2)[2]"),
        ("i(n, a, ref=9)", "Intercept|n::-1:a|n::10:a"),
        ("0 + i(g, ref='a')", "g::B c|g::b"),
        ("(a + t + n)^2 - n:a", "Intercept|a|t[T.true]|n|a:t[T.true]|t[T.true]:n"),
    ] {
        let fit = fit(data(), &format!("y ~ {right}"));
        assert_eq!(
            (json!(of_terms(&fit, "name")), &fit["aliased"]),
            (json!(names.split('|').collect::<Vec<_>>()), &json!([]))
        );
    }
    assert!(printed(run(&["fit", "-", "y ~ 0 + a"], data().as_bytes())).contains("Uncentred R²"));
}

#[test]
fn a_cell_of_two_factors_gets_its_own_mean() {
    let (data, fit) = (data(), fit(data(), "y ~ 0 + g:t"));
    for term in fit["terms"].as_array().unwrap() {
        let rows = data.lines().map(|line| line.split(',').collect::<Vec<_>>());
        let cell = rows.filter(|row| term["name"] == format!("g[{}]:t[{}]", row[3], row[5]));
        assert_close(&term["estimate"], cell.map(|row| row[0].parse::<f64>().unwrap()).sum::<f64>() / 9.0, "cell");
    }
}

#[test]
fn transforms_equal_columns_made_beforehand() {
    let made = |line: &str| {
        let [y, a, b] = [0, 1, 2].map(|column| line.split(',').nth(column).unwrap().parse::<f64>().unwrap());
        format!("{},{},{}\n", y.ln(), (a + 1.0).sqrt() * b, 2.0 - a / b / 3.0)
    };
    let columns = "y,sqrt(a+1):b b,I(2-a/b b/3)\n".to_owned() + &data().lines().skip(1).map(made).collect::<String>();
    assert_same(&fit(data(), "log(y) ~ sqrt(a+1):`b b` + I(2-a/`b b`/3)"), &fit(columns, "y ~ ."), "transforms");
}

#[test]
fn levels_come_from_the_rows_that_are_used() {
    let fit = fit("y,g\n,a\n1,b\n2,b\n4,c\n7,c\n3,C\n", "y ~ g");
    assert_eq!(json!(of_terms(&fit, "name")), json!(["Intercept", "g[T.b]", "g[T.c]"]));
    assert!(fit["warnings"][0].as_str().unwrap().contains("\"C\" and \"c\""));
}

#[test]
fn errors_point_at_the_place() {
    let deep = format!("y ~ {}a", "(".repeat(999));
    for (formula, cause) in [
        ("y a", "  y a\n    ^"),
        ("y ~ g + log(bb)", "did you mean \"b b\"?\n  y ~ g + log(bb)\n              ^"),
        ("y ~ . - zzz", "no column \"zzz\""),
        ("y ~ a +", "name"),
        ("y ~ a > 1", "expected +"),
        ("y ~ I(a = 1)", "equality is written =="),
        ("y ~ I(1 < a < 2)", "do not chain"),
        ("y ~ I(g > 1)", "only by =="),
        ("y ~ a:offset(n)", "a term of its own"),
        ("y ~ a^2", "I(x^2)"),
        ("y ~ 2a", "backticks"),
        ("y ~ bs(a)", "no function bs"),
        ("y ~ poly(a, 0)", "a degree from 1"),
        ("y ~ C(g, ref='B')", "no row that is used has the level \"B\""),
        ("y ~ `a", "never closed"),
        ("y ~ 0", "no terms"),
        ("y ~ y", "response"),
        ("", "starts with"),
        (&deep, "nested"),
        ("y ~ C(a):C(y):g:C(n)", "more than 8192"),
    ] {
        assert_refused(run(&["fit", "-", formula], data().as_bytes()), 2, cause);
    }
    for (formula, cause) in
        [("y ~ log(n)", "line 8: log(n) is not a finite number, where n is -1"), ("g ~ a", "line 2, column \"g\"")]
    {
        assert_refused(run(&["fit", "-", formula], data().as_bytes()), 1, cause);
    }
    assert_refused(run(&["fit", "-", "y ~ g"], b"y,g\n1,a\n2,a\n"), 1, "only the level \"a\"");
}

#[test]
fn a_level_is_one_value_however_it_is_spelt() {
    for (cells, levels, dropped) in [
        ("1|1.0|01|2|None|2", "2", 1),
        ("1.1|1.10|1.1|A.1|1.2|1.2", "1.10|1.2|A.1", 0),
        ("2024-01-02|2024-01-01 00:00:00|2024/01/01|NaT|2024-01-02|.", "2024-01-02", 2),
        ("TRUE|true|False|FALSE|True|false", "TRUE", 0),
    ] {
        let rows: String = cells.split('|').zip(0..).map(|(cell, row)| format!("{row},{cell}\n")).collect();
        let (fit, names) =
            (fit(format!("y,g\n{rows}"), "y ~ C(g)"), levels.split('|').map(|level| json!(format!("C(g)[T.{level}]"))));
        assert_eq!(
            (&of_terms(&fit, "name")[1..], &fit["n_dropped"]),
            (&names.collect::<Vec<_>>()[..], &json!(dropped))
        );
    }
}

#[test]
fn a_reference_that_no_column_stands_against_is_warned_of() {
    let warnings = |formula| fit(data(), formula)["warnings"].to_string();
    assert!(warnings("y ~ a:C(g, ref='b')").contains("never used"));
    assert_eq!(warnings("y ~ a * C(g, ref='b')"), "[]");
}

#[test]
fn a_condition_picks_the_rows_before_levels_and_counts() {
    let is_picked = |line: &&str| line.ends_with(",t") || (!line.contains(",B c,") && !line.contains(",-1,"));
    let picked: String = data().lines().filter(is_picked).map(|line| format!("{line}\n")).collect();
    let with = |condition| run(&["fit", "--json", "-", "y ~ a + g + log(n)", "--where", condition], data().as_bytes());
    for condition in ["g != 'B c' & n > 0", "g %in% c('a', 'b') and !(n == -1)"] {
        let got = serde_json::from_str(&printed(with(condition))).unwrap();
        assert_same(&got, &fit(&picked, "y ~ a + g + log(n)"), condition);
    }
    assert_refused(with("n > 99"), 1, "no row meets the condition n > 99");
    assert_refused(with("n"), 1, "must be true or false");
    assert_refused(with("m > 1"), 2, "no column \"m\"");
}

#[test]
fn groups_may_go_by_several_columns() {
    let groups = fit_with(&["-", "y ~ a", "--by", "t,n"], data());
    assert_eq!((groups.as_array().unwrap().len(), &groups[1]["by"]), (6, &json!({"t": "false", "n": "9"})));
    assert_same(&groups[1], &fit_with(&["-", "y ~ a", "--where", "!t & n == 9"], data()), "a group");
}
