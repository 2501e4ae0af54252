//! The command as a user runs it.

mod cells;
mod comparison;
mod effects;
mod families;
mod faults;
mod formulas;
mod hypotheses;
mod inference;
mod library;
mod many;
mod outputs;
mod plots;
mod released;
mod sparse;
mod stored;
#[cfg(unix)]
mod streams;
mod text;
mod windows;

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
    let mut pipe = child.stdin.take().unwrap();
    std::thread::scope(|scope| {
        // The command may refuse before it reads.
        scope.spawn(move || drop(pipe.write_all(input)));
        child.wait_with_output().unwrap()
    })
}

fn printed(output: Output) -> String {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn fit_with(arguments: &[&str], input: impl AsRef<[u8]>) -> Value {
    serde_json::from_str(&printed(run(&[&["fit", "--json"], arguments].concat(), input.as_ref()))).unwrap()
}

fn fit(data: impl AsRef<[u8]>, formula: &str) -> Value {
    fit_with(&["-", formula], data)
}

fn fixture(name: &str) -> String {
    format!("{}/tests/fixtures/{name}", env!("CARGO_MANIFEST_DIR"))
}

fn of_terms(fit: &Value, field: &str) -> Vec<Value> {
    fit["terms"].as_array().unwrap().iter().map(|term| term[field].clone()).collect()
}

fn assert_close(got: &Value, want: f64, label: &str) {
    assert!((got.as_f64().unwrap() - want).abs() <= 1e-9 * want.abs(), "{label}: {got} for {want}");
}

/// The same terms and counts, and the same figures but for rounding.
fn assert_same(got: &Value, want: &Value, label: &str) {
    let counts = |fit: &Value| (of_terms(fit, "name"), fit["n_obs"].clone(), fit["n_dropped"].clone());
    assert_eq!(counts(got), counts(want), "{label}");
    for field in ["estimate", "std_error"] {
        of_terms(got, field)
            .iter()
            .zip(of_terms(want, field))
            .for_each(|(got, want)| assert_close(got, want.as_f64().unwrap(), label));
    }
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
    let readme = include_str!("../../../README.md");
    assert!(readme.contains(&format!("fit examples/flats.csv \"{MODEL}\"")));
    assert!(readme.contains(&printed(without_adapter(&["fit", FLATS, MODEL]))));
    assert!(printed(without_adapter(&["devices"])).starts_with("no GPU adapter"));
    assert_refused(without_adapter(&["fit", FLATS, MODEL, "--device", "gpu"]), 1, "mesa-vulkan-drivers");
}

#[cfg(unix)]
#[test]
fn the_manuals_commands_run() {
    let (folder, root) = (tempfile::tempdir().unwrap(), std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(".."));
    std::os::unix::fs::symlink(root.join("examples"), folder.path().join("examples")).unwrap();
    let pages = std::fs::read_dir(root.join("docs")).unwrap();
    let text: String = pages.map(|page| std::fs::read_to_string(page.unwrap().path()).unwrap()).collect();
    let scripts: Vec<&str> = text.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0).collect();
    assert!(scripts.len() >= 5);
    for script in scripts {
        let script = format!("olsgpu() {{ \"$0\" \"$@\"; }}\n{script}");
        let mut shell = std::process::Command::new("sh");
        let output = shell.args(["-ec", &script, env!("CARGO_BIN_EXE_olsgpu")]).current_dir(&folder).output().unwrap();
        assert!(output.status.success(), "{script}{}", String::from_utf8_lossy(&output.stderr));
    }
}

#[test]
fn listings() {
    assert!(printed(run(&["devices"], b"")).contains("f32 passes, f32x2 passes"));
    let listed = printed(run(&["kernels"], b""));
    assert_eq!(listed.lines().count(), 1 + olsgpu::Variant::all().len());
    let first = listed.lines().nth(1).unwrap().split(' ').next().unwrap();
    assert!(printed(run(&["kernels", first], b"")).contains("@compute"));
    assert!(printed(run(&["completions", "zsh"], b"")).contains("--cluster"));
    assert_refused(run(&["kernels", "gram"], b""), 2, "no kernel variant is named gram");
    assert_refused(run(&["tune", "--device", "cpu"], b""), 1, "no GPU adapter");
    let profiled = run(&["fit", FLATS, MODEL, "--device", "gpu", "--profile"], b"");
    assert!(String::from_utf8(profiled.stderr).unwrap().contains("invert_whole"));
}
