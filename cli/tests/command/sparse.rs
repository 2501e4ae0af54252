//! Matrix Market files, and designs that factors make sparse.

use std::fmt::Write as _;
use std::io::Write as _;

use serde_json::Value;

use super::{assert_close, assert_refused, assert_same, fit, fit_with, of_terms, printed, run};

const HEAD: &str = "%%MatrixMarket matrix";

struct Files(tempfile::TempDir);

impl Files {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn put(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        let path = self.0.path().join(name);
        std::fs::write(&path, contents).unwrap();
        path.display().to_string()
    }

    fn column(&self, name: &str, values: &[f64]) -> String {
        let lines: Vec<String> = values.iter().map(|value| format!("{value:e}\n")).collect();
        self.put(name, format!("{HEAD} array real general\n{} 1\n{}", values.len(), lines.concat()))
    }
}

/// The solution of X·β = y for an X of three rows, and y = (5, 7, 11).
fn solve(x: impl AsRef<[u8]>) -> Vec<Value> {
    let files = Files::new();
    of_terms(
        &fit_with(&["--x", "-", "--y", &files.column("y.mtx", &[5.0, 7.0, 11.0]), "--no-intercept"], x),
        "estimate",
    )
}

#[test]
fn every_kind_of_file_gives_the_same_matrix() {
    // [[2, 1, 0], [1, 0, 3], [0, 3, 4]].
    let lower = "1 1 2\n2 1 1\n3 2 3\n3 3 4\n";
    let general =
        format!("{HEAD} coordinate real general\n% A comment.\n\n3 3 8\n1 2 0.25\n{lower}2 3 3\n2 2 0\n1 2 .75\n");
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(general.as_bytes()).unwrap();
    for file in [
        general.clone().into_bytes(),
        gzip.finish().unwrap(),
        format!("\u{feff}{}", general.to_uppercase().replace('\n', " \r\n").replace("1 1", "\t1\t1")).into(),
        format!("{HEAD} coordinate integer symmetric\n3 3 4\n{lower}").into(),
        format!("{HEAD} coordinate real symmetric\n3 3 4\n1 1 0.2D+01\n1 2 1.0e 00\n2 3 .3q1\n3 3 0.4+001\n").into(),
        format!("{HEAD} array integer general\n3 3\n2\n1\n0\n1\n0\n3\n0\n3\n4\n").into(),
        format!("{HEAD} array real symmetric\n3 3\n 2.\n1\n0\n0\n3E0\n+4\n").into(),
    ] {
        let label = String::from_utf8_lossy(&file).into_owned();
        solve(file).iter().zip([40.0, 30.0, 38.0]).for_each(|(got, want)| assert_close(got, want / 22.0, &label));
    }
    assert_eq!(solve(format!("{HEAD} coordinate pattern symmetric\n3 3 3\n1 1\n2 1\n3 3\n")), [7.0, -2.0, 11.0]);
    // [[0, −1, 0], [1, 0, 0], [0, 0, 0]], whose last column is left out.
    assert_eq!(solve(format!("{HEAD} array real skew-symmetric\n3 3\n1\n0\n0\n")), [7.0, -5.0]);
}

#[test]
fn a_bad_file_is_refused_with_its_line() {
    let files = Files::new();
    let y = files.column("y.mtx", &[5.0, 7.0, 11.0]);
    for (text, cause) in [
        ("coordinate complex general\n3 3 0\n", "line 1: it says \"complex\""),
        ("array pattern general\n3 3\n", "line 1: it says \"pattern\""),
        ("coordinate real\n3 3 0\n", "line 1: it must start like"),
        ("coordinate real general\n", "cut short before its size"),
        ("coordinate real general\n3 3\n", "line 2: \"3 3\" is not the numbers of rows, columns and entries"),
        ("coordinate real general\n3 9000 0\n", "1 to 8192 columns"),
        ("coordinate real general\n3 1 99999999999999\n1 1 1\n", "ends after 1 of its 99999999999999 entries"),
        ("array real general\n4000000000 8000\n1\n", "ends after 1 of its 32000000000000 entries"),
        ("coordinate real general\n3 1 1\n1 1 1\n2 1 1\n", "line 4: it goes on after the 1 entries"),
        ("coordinate real general\n3 1 1\n0 1 1\n", "line 3: row 0, column 1 is outside 3 × 1, counted from 1"),
        ("coordinate real general\n3 1 1\n1.0 1 1\n", "does not start with a row and a column"),
        ("coordinate real general\n3 1 1\n1 1\n", "must be one number"),
        ("coordinate real general\n3 1 1\n1 1 1,5\n", "its value is \"1,5\""),
        ("coordinate real general\n3 1 1\n1 1 2020-001\n", "must be one number"),
        ("coordinate real general\n3 1 1\n2 1 1e999\n", "row 2: \"x1\" is not a finite number"),
        ("array real general\n3 2\n1 2\n3 4\n5 6\n", "line 3: its value is \"1 2\""),
        ("coordinate pattern general\n3 1 1\n1 1 4\n", "a pattern has none"),
        ("coordinate integer general\n3 1 1\n1 1 9007199254740993\n", "too large to be held exactly"),
        ("coordinate real symmetric\n3 2 0\n", "a symmetric matrix is square"),
        (
            "coordinate real symmetric\n3 3 2\n2 1 1\n1 2 1\n",
            "line 4: a symmetric matrix must be stored as one triangle",
        ),
        ("coordinate real general\n4 1 0\n", "must be one column with the 4 rows"),
    ] {
        assert_refused(run(&["fit", "--x", "-", "--y", &y], format!("{HEAD} {text}").as_bytes()), 1, cause);
    }
    let unended = run(&["fit", "--x", "-", "--y", &y], format!("{HEAD} array real general\n3 1\n1\n2\n4").as_bytes());
    assert!(String::from_utf8_lossy(&unended.stderr).contains("may be cut short"));
}

/// A factor of 40 levels and a slope, as a formula on a CSV, as columns of dummies, and as Matrix Market.
#[test]
fn the_sparse_routes_give_the_dense_result() {
    let (files, mut random, rows) = (Files::new(), fastrand::Rng::with_seed(1), 400);
    let dummies: Vec<String> = (1..40).map(|level| format!("d{level}")).collect();
    let (mut csv, mut entries) = (format!("y,x,g,w,c,{}\n", dummies.join(",")), Vec::new());
    let mut columns = [Vec::new(), Vec::new(), Vec::new()];
    for row in 0..rows {
        let (level, x) = (row % 40, if row == 77 { f64::NAN } else { 1990.0 + 20.0 * random.f64() });
        let [y, w, c] = [0.1 * level as f64 + random.f64(), (row % 7) as f64, (row % 53) as f64];
        let indicators: Vec<&str> = (1..40).map(|own| if own == level { "1" } else { "0" }).collect();
        writeln!(csv, "{y},{x},{level},{w},{c},{}", indicators.join(",")).unwrap();
        entries.push(format!("{} 1 {x}\n", row + 1));
        entries.extend((level > 0).then(|| format!("{} {} 1\n", row + 1, level + 1)));
        columns.iter_mut().zip([y, w, c]).for_each(|(column, value)| column.push(value));
    }
    let x = files
        .put("x.mtx", format!("{HEAD} coordinate real general\n{rows} 40 {}\n{}", entries.len(), entries.concat()));
    let [y, w, c] = [("y", 0), ("w", 1), ("c", 2)].map(|(name, column)| files.column(name, &columns[column]));
    let (data, [model, by_row]) = (files.put("data.csv", &csv), ["model", "rows"].map(|name| files.put(name, "")));
    let dense = format!("y ~ x + {}", dummies.join(" + "));
    let routes = [
        vec![&data, &dense, "--weights", "w", "--cluster", "c"],
        vec![&data, "y ~ x + C(g)", "--weights", "w", "--cluster", "c"],
        vec!["--x", &x, "--y", &y, "--weights", &w, "--cluster", &c],
    ];
    let outputs = routes.map(|route| {
        let mut fit = fit_with(
            &[&route[..], &["--device", "gpu", "--precision", "double", "--save", &model, "--residuals", &by_row]]
                .concat(),
            "",
        );
        fit["terms"].as_array_mut().unwrap().iter_mut().for_each(|term| term["name"] = Value::Null);
        let predicted = printed(run(&["predict", &model, if route[0] == "--x" { &x } else { &data }], b""));
        let cells = |text: &str, count: usize| -> Vec<Option<f64>> {
            text.lines().flat_map(|line| line.split(',').take(count)).map(|cell| cell.parse().ok()).collect()
        };
        (fit, [cells(&std::fs::read_to_string(&by_row).unwrap(), 3), cells(&predicted, 4)].concat())
    });
    for (route, (fit, cells)) in outputs.iter().enumerate() {
        assert_same(fit, &outputs[0].0, "a sparse route");
        assert_eq!(fit["kernels"].to_string().contains("sparse_gram"), route > 0);
        assert_eq!(cells.len(), 7 * (rows + 1));
        let agree =
            |(got, want): (&Option<f64>, &Option<f64>)| got == want || (got.unwrap() - want.unwrap()).abs() < 1e-9;
        assert!(cells.iter().zip(&outputs[0].1).all(agree), "route {route}");
    }
}

#[test]
fn sparse_rows_are_gathered_into_several_chunks() {
    let mut csv = "y,g\n".to_owned();
    (0..600_000).for_each(|row| writeln!(csv, "{},L{:02}", row / 10_000 * 3 + row % 2, row / 10_000).unwrap());
    let estimates = of_terms(&fit(csv, "y ~ g"), "estimate");
    assert_eq!(estimates.len(), 60);
    (0..).zip(&estimates).for_each(|(level, got)| assert_close(got, f64::from(3 * level).max(0.5), "a level"));
}
