//! Absorbed effects and instruments.

use serde_json::json;

use super::{assert_close, assert_refused, assert_same, fit, fit_with, fixture, of_terms, printed, run};

const PANEL: &str =
    "y,x,z,g,h\n3,1,0,=1+1,-1\n4,2,1,=1+1,-1\n8,3,0,\"a,b\",2\n11,4,2,\"a,b\",2\n9,5,1,c,2\n9,9,3,c,2\n5,1,1,alone,2\n";

#[test]
fn the_figures_are_those_of_dummies_without_the_singleton() {
    let (got, want) = (fit(PANEL, "y ~ x | g"), fit(PANEL.replace("5,1,1,alone,2\n", ""), "y ~ g + x"));
    assert_eq!(got["absorbed"], json!([{"name": "g", "levels": 3, "slopes": []}]));
    assert_eq!(
        ["n_obs", "n_dropped", "n_singletons", "df_absorbed", "df_resid"].map(|field| got[field].clone()),
        [6, 0, 1, 3, 2].map(|count| json!(count))
    );
    for field in ["r_squared", "adj_r_squared", "log_likelihood"] {
        assert_close(&got[field], want[field].as_f64().unwrap(), field);
    }
    assert_close(&got["terms"][0]["std_error"], want["terms"][3]["std_error"].as_f64().unwrap(), "the error");
    assert_close(&got["within_r_squared"], 4.0 / 45.0, "within");
    assert!(fit(PANEL.replace("alone", "C"), "y ~ x | g")["warnings"][0].as_str().unwrap().contains("only in case"));
    assert!(printed(run(&["fit", "-", "y ~ x | g"], PANEL.as_bytes())).contains("Absorbed: g (3), of rank 3"));
}

#[test]
fn parts_may_be_written_in_several_ways() {
    let want = fit(PANEL, "y ~ 1 | g | x ~ z");
    assert_eq!(of_terms(&want, "name"), ["x"]);
    for formula in [
        "y ~ 0 | x ~ z | g",
        "y ~ 1 | C(g) + g | x ~ I(z | z) + z - I(z | z)",
        "y ~ . | h^g | x ~ z",
        "y ~ 1 | g:h | x ~ z",
    ] {
        assert_same(&fit(PANEL, formula), &want, formula);
    }
    assert_same(&fit(PANEL, "y ~ h | 0 | x ~ z"), &fit(PANEL, "y ~ h | x ~ z"), "no effects");
    assert_eq!(of_terms(&fit(PANEL, "y ~ h | x ~ z"), "name"), ["Intercept", "x", "h"]);
}

#[test]
fn the_files_hold_the_effects_as_text_and_predict() {
    let folder = tempfile::tempdir().unwrap();
    let [model, effects, residuals] =
        ["model", "effects", "residuals"].map(|name| folder.path().join(name).display().to_string());
    fit_with(&["-", "y ~ 1 | g + h", "--save", &model, "--effects", &effects, "--residuals", &residuals], PANEL);
    let read = |path: &str| std::fs::read_to_string(path).unwrap();
    assert_eq!(
        read(&effects),
        "effect,level,slope,estimate\ng,'=1+1,,3.5\ng,\"a,b\",,9.5\ng,c,,9.0\nh,-1,,0.0\nh,2,,0.0\n"
    );
    assert!(read(&residuals).ends_with("9.5,1.5,\n9.0,0.0,\n9.0,0.0,\n,,\n"));
    let output = run(&["predict", &model, "-"], b"g,h\nc,2\nalone,2\n");
    let warnings = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(
        warnings.contains("2 connected components") && warnings.contains("1 of the rows have a level"),
        "{warnings}"
    );
    assert!(printed(output).ends_with("\n9.0,,,,,\n,,,,,\n"));
    std::fs::write(&model, read(&model).replacen("3.5,", "", 1)).unwrap();
    assert_refused(run(&["predict", &model, "-"], b"g,h\nc,2\n"), 1, "damaged");
}

#[test]
fn a_model_of_version_2_with_effects_predicts() {
    let lines = printed(run(&["predict", &fixture("model-2-effects.json"), "-"], b"x,g,h,t\n10,a,2,100\n"));
    assert_close(
        &json!(lines.lines().nth(1).unwrap().trim_end_matches(',').parse::<f64>().unwrap()),
        122.0,
        "the mean",
    );
}

#[test]
fn what_cannot_be_meant_is_refused() {
    let cases: [(&str, &[&str], i32, &str); 11] = [
        ("y ~ x | gg", &[], 2, "did you mean \"g\""),
        ("y ~ x |", &[], 2, "expected a column"),
        ("y ~ x | log(h)", &[], 2, "an effect is a column"),
        ("y ~ x | g * h", &[], 2, "expected + between effects"),
        ("y ~ x | g[[z]]", &[], 2, "come with their effect"),
        ("y ~ x | x ~ z", &[], 2, "x is endogenous"),
        ("y ~ 1 | x ~ z | h ~ z", &[], 2, "in one part"),
        ("y ~ 1 | x + h ~ z", &[], 1, "too few"),
        ("y ~ 1 | g | x ~ h", &[], 1, "do not identify x"),
        ("y ~ x | g^z", &[], 1, "all 7 rows are singletons"),
        ("y ~ x | g", &["--cov", "hc3"], 1, "HC2 and HC3"),
    ];
    for (formula, flags, code, cause) in cases {
        assert_refused(run(&[&["fit", "-", formula], flags].concat(), PANEL.as_bytes()), code, cause);
    }
}
