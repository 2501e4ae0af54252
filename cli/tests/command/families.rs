//! Poisson, logit and probit models.

use serde_json::json;

use super::{assert_close, assert_refused, assert_same, fit_with, fixture, printed, run};

const VISITS: &str = "visits,treated,days,clinic\n1,0,1,a\n3,0,3,b\n,0,1,a\n5,1,2,a\n7,1,2,b\n0,0,1,c\n0,1,1,c\n";
const RATES: &str = "visits ~ treated + offset(log(days))";

fn first_cells(text: &str) -> Vec<Option<f64>> {
    text.lines().skip(1).map(|line| line.split(',').next().unwrap().parse().ok()).collect()
}

#[test]
fn a_rate_is_fitted_saved_and_predicted_on_both_scales() {
    let folder = tempfile::tempdir().unwrap();
    let [model, residuals] = ["model", "residuals"].map(|name| folder.path().join(name).display().to_string());
    let fit = fit_with(&["-", RATES, "--family", "poisson", "--save", &model, "--residuals", &residuals], VISITS);
    assert_eq!([&fit["family"], &fit["r_squared"], &fit["n_dropped"]], [&json!("poisson"), &json!(null), &json!(1)]);
    assert_close(&fit["terms"][1]["estimate"], 3f64.ln(), "the ratio");
    assert_close(&fit["terms"][1]["std_error"], (1.0f64 / 4.0 + 1.0 / 12.0).sqrt(), "its error");
    assert_close(&fit["aic"], 4.0 - 2.0 * fit["log_likelihood"].as_f64().unwrap(), "AIC");
    let fitted = first_cells(&std::fs::read_to_string(residuals).unwrap());
    assert!(fitted[2].is_none() && (fitted[3].unwrap() - 4.8).abs() < 1e-12);
    // The fixture is this model, as version 2 first wrote it.
    for model in [model, fixture("model-2-family.json")] {
        for (scale, want) in [("response", 24.0), ("link", 24f64.ln())] {
            let text = printed(run(&["predict", &model, "-", "--scale", scale], b"treated,days\n1,10\n"));
            assert_close(&json!(first_cells(&text)[0]), want, scale);
            assert!(text.ends_with(",,\n"), "{text}");
        }
    }
}

#[test]
fn a_level_of_zeros_is_dropped_whether_it_is_absorbed_or_a_term() {
    let fit = |formula: &str, data: &str| fit_with(&["-", formula, "--family", "poisson"], data);
    let (absorbed, dummies) = (fit(&format!("{RATES} | clinic"), VISITS), fit(&format!("{RATES} + clinic"), VISITS));
    assert_same(&dummies, &fit(&format!("{RATES} + clinic"), &VISITS[..VISITS.len() - 16]), "the other rows");
    assert_close(&absorbed["terms"][0]["estimate"], dummies["terms"][1]["estimate"].as_f64().unwrap(), "absorbed");
    assert_eq!([&absorbed["n_separated"], &dummies["n_separated"]], [2, 2]);
    assert!(dummies["warnings"][0].as_str().unwrap().contains("separated by clinic[T.c]"), "{dummies}");
    let table = printed(run(&["fit", "-", "visits ~ treated | clinic", "--family", "poisson"], VISITS.as_bytes()));
    assert!(
        ["  z  ", "Separated: 2", "Deviance: ", "1 of the levels of clinic"].iter().all(|part| table.contains(part)),
        "{table}"
    );
}

#[test]
fn a_refusal_names_its_cause() {
    let cases = [
        ("visits ~ treated", "logit", "line 3: visits is 3, but a logit or probit response must be from 0 to 1"),
        (
            "I(4 - visits) ~ treated | clinic",
            "poisson",
            "line 5: I(4 - visits) is -1, but a Poisson response cannot be negative",
        ),
        ("I(visits > 0) ~ treated + clinic", "probit", "separated by clinic[T.c]"),
        ("I(visits > 0) ~ treated | clinic", "logit", "separated by the levels of clinic"),
        ("visits ~ 1 | treated ~ days", "poisson", "only gaussian takes instruments"),
    ];
    for (formula, family, cause) in cases {
        assert_refused(run(&["fit", "-", formula, "--family", family], VISITS.as_bytes()), 1, cause);
    }
}
