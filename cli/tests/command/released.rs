//! What scripts written against a release rely on. A release adds to these lists, and nothing leaves them.

use serde_json::Value;

use crate::{FLATS, MODEL, fit_with, printed, run};

const ENGINE: &str = "--device --portable --device-memory";
const FORMAT: &str =
    "--delimiter --decimal --skip --footer --keep-totals --na --no-default-na --date-format --encoding";
const FIT: &str = "--x --y --no-intercept --weights --cov --lags --cluster --by --ridge --level --save --residuals --plot \
    --precision --json --profile auto single double extended classical hc0 hc1 hc2 hc3 hac";

#[test]
fn every_command_keeps_its_flags() {
    for (command, flags) in [
        ("fit", &[FIT, ENGINE, FORMAT][..]),
        ("predict", &["--level", ENGINE, FORMAT]),
        ("tune", &[ENGINE]),
        ("help", &["fit predict devices kernels tune completions --version"]),
    ] {
        let help = printed(if command == "help" { run(&["--help"], b"") } else { run(&[command, "--help"], b"") });
        let words: Vec<&str> = help.split([' ', '\n', ',', ']']).collect();
        for flag in flags.iter().flat_map(|flags| flags.split_whitespace()) {
            assert!(words.contains(&flag), "{command} has lost {flag}");
        }
    }
}

fn assert_fields(object: &Value, is_kind: fn(&Value) -> bool, fields: &str) {
    for field in fields.split_whitespace() {
        assert!(object.get(field).is_some_and(is_kind), "{field} in {object}");
    }
}

#[test]
fn the_json_keeps_its_fields_and_their_types() {
    let fit = fit_with(&[FLATS, MODEL, "--cov", "hac"], "");
    assert_fields(&fit, Value::is_string, "response covariance precision");
    assert_fields(&fit, Value::is_array, "terms aliased n_clusters warnings notes kernels");
    assert_fields(&fit, Value::is_u64, "n_obs n_dropped df_model df_resid df_inference lags");
    assert_fields(&fit, Value::is_boolean, "r_squared_centred weighted");
    assert_fields(&fit, Value::is_f64, "level df_effective ridge r_squared adj_r_squared sigma f_statistic f_p_value");
    assert_fields(&fit, Value::is_f64, "log_likelihood aic bic digits");
    assert_fields(&fit["device"], Value::is_string, "kind name backend");
    assert_fields(&fit["terms"][0], Value::is_string, "name");
    assert_fields(&fit["terms"][0], Value::is_f64, "estimate std_error t_value p_value ci_low ci_high");

    let groups = fit_with(&["-", "y ~ x", "--by", "g"], "y,x,g\n3,1,a\n4,2,a\n8,3,a\n9,4,b\n");
    assert_fields(&groups[0], Value::is_string, "group response");
    assert_fields(&groups[1], Value::is_string, "group response error");
    assert_fields(&groups[1], Value::is_array, "terms warnings");
    assert_fields(&groups[1], Value::is_u64, "n_obs n_dropped");
}
