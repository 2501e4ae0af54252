//! The command as a user runs it.

use std::io::Write;
use std::process::{Command, Output, Stdio};

use serde_json::{Value, json};

const FLATS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/flats.csv");
const MODEL: &str = "price ~ area + age + km_to_centre";

fn command(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_olsgpu"));
    command
        .args(arguments)
        .env("OLSGPU_CACHE_DIR", "")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command
}

fn run(arguments: &[&str], input: &[u8]) -> Output {
    let mut child = command(arguments).spawn().unwrap();
    // The command may refuse before it reads.
    drop(child.stdin.take().unwrap().write_all(input));
    child.wait_with_output().unwrap()
}

fn printed(output: Output) -> String {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn fit(data: &str, formula: &str) -> Value {
    serde_json::from_str(&printed(run(&["fit", "-", formula, "--json"], data.as_bytes()))).unwrap()
}

fn assert_refused(output: Output, code: i32, cause: &str) {
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(code) && message.contains(cause) && output.stdout.is_empty(),
        "{cause}: {output:?}"
    );
}

/// The expected figures are statsmodels' for the same file.
#[test]
fn the_example_agrees_with_statsmodels_on_every_device() {
    let expected = [
        ("/terms/0/estimate", 98.8358518010508),
        ("/terms/3/estimate", -5.5285562162305455),
        ("/terms/1/std_error", 0.0711872256925669),
        ("/terms/2/p_value", 0.005340080171227902),
        ("/terms/2/ci_low", -0.583655905793313),
        ("/r_squared", 0.9649042654494772),
        ("/adj_r_squared", 0.9629545024188926),
        ("/f_statistic", 494.8828397675415),
        ("/f_p_value", 3.079543708323806e-39),
        ("/sigma", 21.360660312278494),
    ];
    let modes: [(&[&str], _, _); 4] = [
        (&[], "cpu", "extended"),
        (&["--device", "gpu"], "gpu", "extended"),
        (&["--device", "0", "--portable"], "gpu", "double"),
        (&["--device", "cpu", "--precision", "double"], "cpu", "double"),
    ];
    for (flags, kind, precision) in modes {
        let fit: Value =
            serde_json::from_str(&printed(run(&[&["fit", FLATS, MODEL, "--json"], flags].concat(), b""))).unwrap();
        for (place, want) in expected {
            assert!(
                (fit.pointer(place).unwrap().as_f64().unwrap() / want - 1.0).abs() < 1e-9,
                "{flags:?}: {place} in {fit}"
            );
        }
        let facts = ["/device/kind", "/precision", "/n_obs", "/n_dropped", "/df_resid", "/warnings"]
            .map(|place| fit.pointer(place).unwrap());
        assert_eq!(json!(facts), json!([kind, precision, 58, 2, 54, []]));
        assert_eq!(fit["kernels"].as_array().unwrap().is_empty(), kind == "cpu");
    }
}

#[test]
fn the_readme_shows_what_its_first_command_prints_with_no_adapter() {
    let without_adapter = |arguments: &[&str]| command(arguments).env("WGPU_BACKEND", "noop").output().unwrap();
    let readme = include_str!("../../README.md");
    assert!(readme.contains(&format!("fit examples/flats.csv \"{MODEL}\"")));
    assert!(readme.contains(&printed(without_adapter(&["fit", FLATS, MODEL]))));
    assert!(printed(without_adapter(&["devices"])).starts_with("no GPU adapter"));
    assert_refused(without_adapter(&["fit", FLATS, MODEL, "--device", "gpu"]), 1, "mesa-vulkan-drivers");
}

#[test]
fn files_saved_in_other_ways_give_the_same_fit() {
    let clean = fit("x,y\n1,3\n2,4\n3,8\n4,9\n", "y ~ x");
    for (data, dropped) in [
        ("\u{feff}x,y\r\n1,3\r\n2,4\r\n3,8\r\n4,9", 0),
        ("x,y\r1,3\r2,4\r3,8\r4,9\r", 0),
        ("x,\"y\"\r\n1,\"3\"\r\n\r\n2,4\r\n3,8\r\n4,9\r\n", 0),
        ("x\ty\n1\t3\n2\t4\n\n3\t8\n4\t9\n  \n", 0),
        ("\"x\", y ,note\n\"1\", 3 ,\"a, \"\"b\"\"\nc\"\n2e0,+4,\n3.,8,NA\n4,9,5\" pipe\n", 0),
        ("x,y\n1,3\n,5\n2,4\n7,NA\n3,8\nnan,#N/A\n4,9\n", 3),
    ] {
        let fit = fit(data, "y ~ x");
        assert_eq!((&fit["terms"], &fit["n_dropped"]), (&clean["terms"], &json!(dropped)), "{data:?}");
    }
}

#[test]
fn formulas() {
    let data = "a,b b,y\n1,2,3\n2,4,4\n3,6,8\n4,8,9\n";
    let names =
        |fit: &Value| json!(fit["terms"].as_array().unwrap().iter().map(|term| &term["name"]).collect::<Vec<_>>());
    for formula in ["y ~ 0 + a", "y~a-1", "y ~ -1 + a + a"] {
        let fit = fit(data, formula);
        assert_eq!((names(&fit), &fit["r_squared_centred"]), (json!(["a"]), &json!(false)));
        assert_eq!(fit["terms"][0]["estimate"], json!(71.0 / 30.0));
    }
    let collinear = fit(data, "y ~ `b b` + a");
    assert_eq!((names(&collinear), &collinear["aliased"]), (json!(["Intercept", "b b"]), &json!(["a"])));
    let mean = fit(data, "y ~ 1");
    assert_eq!(
        (names(&mean), &mean["terms"][0]["estimate"], &mean["r_squared"]),
        (json!(["Intercept"]), &json!(6.0), &json!(0.0))
    );
    assert!(printed(run(&["fit", "-", "y ~ 0 + a"], data.as_bytes())).contains("Uncentred R²"));
    for (formula, cause) in [
        ("y a", "  y a\n    ^"),
        ("y ~ a +", "name"),
        ("y ~ a * b", "expected +"),
        ("y ~ `a", "never closed"),
        ("y ~ 0", "no terms"),
        ("y ~ y", "response"),
        ("", "starts with"),
    ] {
        assert_refused(run(&["fit", "-", formula], data.as_bytes()), 2, cause);
    }
}

#[test]
fn bad_files_are_refused_with_the_place_and_the_cause() {
    let cases: [(&[u8], &str); 13] = [
        (b"", "empty"),
        (b"value,y\n", "no rows"),
        (b"value,y\n,1\n2,\n", "value in 1"),
        (b"vlaue,y\n1,2\n", "did you mean vlaue?"),
        (b"value,value,y\n1,2,3\n", "columns 1 and 2"),
        (b"value,y\n1,2\n\n2,two\n", "line 4, column y: \"two\""),
        (b"value,y\r\n1,2\r\n2,two\r\n", "line 3, column y"),
        (b"value,y\n1,2\n1e999,3\n", "not a finite number"),
        (b"value,y\n1,2\n3,4,5\n", "line 3 has 3 fields"),
        (b"value,y,note\n1,2,a\n2,3,b\n4,4,\"open\n5,7,c\n", "line 4 is never closed"),
        (b"value;y\n1,5;2\n", "semicolons"),
        (b"\xff\xfev\0a\0", "UTF-16"),
        (b"value,y\n1,2\n", "1 rows cannot determine 2"),
    ];
    for (data, cause) in cases {
        assert_refused(run(&["fit", "-", "y ~ value"], data), 1, cause);
    }
    assert_refused(run(&["fit", "absent.csv", "y ~ x"], b""), 1, "absent.csv");
    assert_refused(run(&["fit", FLATS, MODEL, "--device", "tpu"], b""), 2, "auto, cpu, gpu");
}

#[test]
fn listings() {
    assert!(printed(run(&["devices"], b"")).contains("f32 passes, f32x2 passes"));
    let listed = printed(run(&["kernels"], b""));
    assert_eq!(listed.lines().count(), 1 + olsgpu::Variant::all().len());
    let first = listed.lines().nth(1).unwrap().split(' ').next().unwrap();
    assert!(printed(run(&["kernels", first], b"")).contains("@compute"));
    assert_refused(run(&["kernels", "gram"], b""), 2, "no kernel variant is named gram");
    assert_refused(run(&["tune", "--device", "cpu"], b""), 1, "no GPU adapter");
    let profiled = run(&["fit", FLATS, MODEL, "--device", "gpu", "--profile"], b"");
    assert!(String::from_utf8(profiled.stderr).unwrap().contains("invert_whole"));
}
