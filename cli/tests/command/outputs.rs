//! Saved models, predictions, residuals and plots. The expected figures are statsmodels'.

use std::fs;

use serde_json::json;

use crate::{assert_close, assert_refused, fixture, printed, run};

struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().to_owned()
    }
}

/// The fixture, with a column w of weights.
fn weighted() -> String {
    let table = fs::read_to_string(fixture("table.csv")).unwrap();
    let weight = |line: &str| {
        line.rsplit(',').next().unwrap().parse().map_or("w".to_owned(), |year: i32| (year - 2000).to_string())
    };
    table.lines().map(|line| format!("{line},{}\n", weight(line))).collect()
}

fn assert_row(line: &str, expected: &[f64]) {
    assert_eq!(line.split(',').count(), expected.len());
    line.split(',')
        .zip(expected)
        .for_each(|(cell, &want)| assert_close(&json!(cell.parse::<f64>().unwrap()), want, line));
}

#[test]
fn a_saved_model_predicts_one_row_for_each_row() {
    let folder = Folder::new();
    let (model, residuals) = (folder.path("model.json"), folder.path("rows.csv"));
    printed(run(
        &["fit", "-", "y ~ half + town", "--weights", "w", "--save", &model, "--residuals", &residuals],
        weighted().as_bytes(),
    ));
    let residuals = fs::read_to_string(residuals).unwrap();
    let lines: Vec<&str> = residuals.lines().collect();
    assert_eq!((lines.len(), lines[0], lines[3]), (49, "fitted,residual,leverage", ",,"));
    assert_row(lines[4], &[9.872037985602228, 1.3889620143977712, 0.13806246536025135]);

    for device in ["cpu", "gpu"] {
        let new = "w;town;half\n1;;2\n;;\n4;Ås;9,5\n;Ås;9,5\n";
        let predicted = printed(run(&["predict", &model, "-", "--level", "0.9", "--device", device], new.as_bytes()));
        let lines: Vec<&str> = predicted.lines().collect();
        assert_eq!(
            (lines.len(), &lines[..3]),
            (5, &["prediction,std_error,ci_low,ci_high,pi_low,pi_high", ",,,,,", ",,,,,"][..])
        );
        assert_row(
            lines[3],
            &[
                7.831897154860377,
                1.5027530831497258,
                5.283951076851309,
                10.379843232869444,
                0.4026357192566872,
                15.261158590464067,
            ],
        );
        assert!(lines[4].ends_with(",,") && lines[3].starts_with(lines[4].trim_end_matches(',')));
    }
    let from_parquet = run(&["predict", &model, &fixture("polars.parquet")], b"");
    assert!(String::from_utf8_lossy(&from_parquet.stderr).contains("weight of 1"));
    assert_eq!(printed(from_parquet).lines().nth(4).unwrap().split(',').next(), lines[4].split(',').next());

    let predict = |data: &str| run(&["predict", &model, "-"], data.as_bytes());
    assert_refused(
        predict("half,town\n1,Bath\n2,Bathe\n"),
        1,
        "line 3: town has the level \"Bathe\", which the fit did not see",
    );
    assert_refused(predict("half,city\n1,Bath\n"), 1, "no column \"town\"");
    let saved = fs::read_to_string(&model).unwrap();
    for (damaged, cause) in [
        (saved[..saved.len() / 2].to_owned(), "cut short"),
        (saved.replacen("\"version\": 1", "\"version\": 7", 1), "version 7"),
        (saved.replacen("half + town", "town + half", 1), "damaged"),
    ] {
        fs::write(&model, damaged).unwrap();
        assert_refused(predict("half,town\n1,Bath\n"), 1, cause);
    }
}

#[test]
fn a_model_remembers_what_the_dot_and_the_dates_were() {
    let folder = Folder::new();
    let model = folder.path("model.json");
    printed(run(
        &["fit", "-", "y ~ . - z", "--save", &model],
        b"y,z,t\n1,5,1970-01-02\n3,0,1970-01-03\n5,1,1970-01-04\n",
    ));
    let predicted = printed(run(&["predict", &model, "-"], b"other,t\n0,1970-01-11\n"));
    assert!(predicted.lines().nth(1).unwrap().starts_with("19.0,"), "{predicted}");
    assert_eq!(printed(run(&["predict", &model, "-"], b"t\n\n1970-01-11\n\"\"\n\n")).lines().count(), 5);
    assert_refused(run(&["predict", &model, "-"], b"t\n45000\n"), 1, "not a date");
}

#[test]
fn an_array_must_have_the_columns_of_the_fit() {
    let (folder, x, y) = (Folder::new(), fixture("x_f32.npy"), fixture("y.npy"));
    printed(run(&["fit", "--x", &fixture("year_i16.npy"), "--y", &y, "--save", &folder.path("model")], b""));
    assert_eq!(printed(run(&["predict", &folder.path("model"), &y], b"")).lines().count(), 49);
    assert_refused(run(&["predict", &folder.path("model"), &x], b""), 1, "it has 2 columns");
}

#[test]
fn nothing_is_overwritten_by_a_failure_or_by_mistake() {
    let folder = Folder::new();
    let (data, out) = (folder.path("data.csv"), folder.path("out"));
    fs::write(&data, "y,x\n1,2\n2,oops\n").unwrap();
    fs::write(&out, "earlier").unwrap();
    let attempt = |flags: &[&str]| run(&[&["fit", &data, "y ~ x"], flags].concat(), b"");
    assert_refused(attempt(&["--save", &out, "--plot", &folder.path("new.svg")]), 1, "oops");
    assert_refused(attempt(&["--residuals", &folder.path("./data.csv")]), 2, "overwritten");
    assert_refused(attempt(&["--residuals", &out, "--plot", &out]), 2, "overwritten");
    assert_refused(attempt(&["--save", &folder.path("absent/model.json")]), 1, "cannot be written");
    assert_eq!((fs::read_to_string(&out).unwrap().as_str(), fs::read_dir(&folder.0).unwrap().count()), ("earlier", 2));
}

#[test]
fn a_plot_keeps_text_as_text_and_its_size_whatever_the_rows() {
    let (folder, mut random) = (Folder::new(), fastrand::Rng::with_seed(2));
    let mut plot = |rows: usize, unit: f64, noise: f64| {
        let row = |row: usize| format!("{:e},{row}\n", unit * (row as f64 + noise * random.f64()));
        let data = "y,<script>&\u{7}\n".to_owned() + &(0..rows).map(row).collect::<String>();
        printed(run(&["fit", "-", "y ~ `<script>&\u{7}`", "--plot", &folder.path("plot.svg")], data.as_bytes()));
        fs::read_to_string(folder.path("plot.svg")).unwrap()
    };
    let few = plot(30, 1e-200, 9.0);
    assert!(few.contains("&lt;script&gt;&amp;") && !few.contains("<script") && !few.contains('\u{7}'));
    assert_eq!(few.matches("<circle").count(), 3 * 30);
    let many = plot(200_000, 1e200, 1e4);
    assert!(many.len() < 2_000_000 && many.contains("200000 rows") && many.matches("<rect").count() > 1000);
    assert!(plot(5000, 1.0, 0.0).contains("undefined for an exact fit"));
}
