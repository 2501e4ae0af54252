//! No output replaces an input, or a stream that the shell redirected.

use std::fs;
use std::process::{Command, Output};

use crate::{assert_refused, fixture, printed};

const DATA: &str = "y,x\n3,1\n4,2\n8,3\n9,4\n";
const EARLIER: &str = "an earlier line\n";
const HEADER: &str = "fitted,residual,leverage\n";

/// A folder with data.csv and log, where `olsgpu` is the command and `fit` fits data.csv.
struct Shell(tempfile::TempDir);

impl Shell {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("data.csv"), DATA).unwrap();
        fs::write(folder.path().join("log"), EARLIER).unwrap();
        Self(folder)
    }

    fn run(&self, line: &str) -> Output {
        let script = format!(r#"olsgpu() {{ "$OLSGPU" "$@"; }}; fit() {{ olsgpu fit data.csv y~x "$@"; }}; {line}"#);
        let mut shell = Command::new("sh");
        shell.args(["-c", &script]).env("OLSGPU", env!("CARGO_BIN_EXE_olsgpu")).env("OLSGPU_CACHE_DIR", "");
        shell.current_dir(&self.0).output().unwrap()
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }
}

#[test]
fn an_input_is_refused_as_an_output_by_any_name() {
    for line in [
        "olsgpu fit - y~x --residuals data.csv < data.csv",
        "olsgpu fit - y~x --save /dev/stdin < data.csv",
        "olsgpu fit - y~x --save /dev/stdin 0<> data.csv",
        "cat data.csv | olsgpu fit - y~x --save /dev/stdin",
        "olsgpu fit /dev/fd/3 y~x --plot data.csv 3< data.csv",
        "ln data.csv other && fit --residuals other",
        "ln -s data.csv other && olsgpu fit - y~x --residuals other < data.csv",
        "fit --residuals log < log",
        "fit --residuals /dev/fd/5 5>> data.csv",
        "fit >> data.csv",
        "fit --json 1<> data.csv",
        "olsgpu fit - y~x < data.csv >> data.csv",
        "ln log other && fit --save log --residuals other",
        "ln -s new other && fit --save new --residuals other",
    ] {
        let shell = Shell::new();
        let output = shell.run(line);
        assert_eq!((shell.text("data.csv"), shell.text("log")), (DATA.into(), EARLIER.into()), "{line}");
        assert_refused(output, 2, "overwritten");
    }
}

#[test]
fn a_prediction_goes_into_neither_its_data_nor_its_model() {
    let shell = Shell::new();
    printed(shell.run("fit --save model"));
    let model = shell.read("model");
    for redirection in ["data.csv >> data.csv", "data.csv >> model", "- < data.csv 1<> data.csv"] {
        assert_refused(shell.run(&format!("olsgpu predict model {redirection}")), 2, "overwritten");
        assert_eq!((shell.text("data.csv").as_str(), &shell.read("model")), (DATA, &model));
    }
}

#[test]
fn arrays_and_the_parts_of_a_folder_are_inputs() {
    let (shell, [part, x, y]) = (Shell::new(), ["duckdb.parquet", "x_f32.npy", "y.npy"].map(fixture));
    printed(shell.run(&format!("cp '{part}' kept; cp '{y}' y.npy; mkdir parts; ln -s ../kept parts/0.parquet")));
    for line in [
        "olsgpu fit parts y~half --save kept",
        "olsgpu fit parts y~half --save parts/0.parquet",
        "olsgpu fit parts y~half >> parts/0.parquet",
        &format!("olsgpu fit --x '{x}' --y - --save y.npy < y.npy"),
    ] {
        assert_refused(shell.run(line), 2, "overwritten");
        assert_eq!([shell.read("kept"), shell.read("y.npy")], [&part, &y].map(|path| fs::read(path).unwrap()));
    }
}

#[test]
fn a_redirected_stream_is_added_to() {
    let mut lines = vec![
        "fit --residuals /dev/stdout >> log",
        "fit --residuals /dev/stderr 2>> log",
        "fit --residuals /dev/fd/7 7>> log",
        "fit --residuals log >> log",
        "fit --residuals log 2>> log",
        "ln log other && fit --residuals other >> log",
        "ln -s /dev/stdout other && fit --residuals other >> log",
        "fit --residuals /dev/stdout | cat >> log",
    ];
    lines.extend(cfg!(target_os = "linux").then_some("fit --residuals /proc/self/fd/4 4>> log"));
    for line in lines {
        let shell = Shell::new();
        printed(shell.run(line));
        let log = shell.text("log");
        assert!(log.starts_with(EARLIER), "{line}: {log}");
        assert_eq!(log.split_once(HEADER).unwrap().1.lines().count(), 4, "{line}");
    }
}

#[test]
fn a_stream_that_does_not_append_keeps_its_place() {
    let shell = Shell::new();
    let table = printed(shell.run("fit --residuals rows --save model"));
    printed(shell.run("{ echo first; fit --save /dev/stdout --residuals /dev/stdout; echo last; } > log"));
    assert_eq!(shell.text("log"), format!("first\n{table}{}{}last\n", shell.text("model"), shell.text("rows")));
}

#[test]
fn devices_and_links_to_new_files_are_ordinary_outputs() {
    let shell = Shell::new();
    printed(shell.run("ln -s new link && fit --save /dev/null --plot /dev/null --residuals link < /dev/null"));
    assert!(shell.text("new").starts_with(HEADER) && shell.0.path().join("link").is_symlink());
}
