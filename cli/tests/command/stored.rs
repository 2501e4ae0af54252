//! Parquet and npy, as tests/fixtures/make.py had other programs write them.

use serde_json::json;

use crate::{assert_refused, assert_same, fit_with, fixture, run};

#[test]
fn parquet_from_every_writer_gives_the_fit_of_the_csv() {
    for call in [
        &["y ~ half + count + big + price + day + at + flag + town"][..],
        &["flag ~ C(id) + C(year) + C(count) + y", "--weights", "big"],
        &["y ~ half", "--cluster", "id,day"],
    ] {
        let want = fit_with(&[&[fixture("table.csv").as_str()], call].concat(), "");
        for name in ["pandas", "spark_style", "polars", "duckdb"] {
            let path = fixture(&format!("{name}.parquet"));
            assert_same(&fit_with(&[&[path.as_str()], call].concat(), ""), &want, name);
            assert_same(&fit_with(&[&["-"], call].concat(), std::fs::read(path).unwrap()), &want, name);
        }
    }
    let of_parts = fit_with(&[&fixture("parts"), "y ~ ."], "");
    assert_same(&of_parts, &fit_with(&[&fixture("table.csv"), "y ~ half + year + town"], ""), "parts");
    let of_pandas = fit_with(&[&fixture("pandas.parquet"), "y ~ ."], "");
    assert_same(&of_pandas, &fit_with(&[&fixture("table.csv"), "y ~ ."], ""), "without the index");
}

#[test]
fn npy_in_either_order_and_byte_order() {
    let (table, y, year) = (fixture("table.csv"), fixture("y.npy"), fixture("year_i16.npy"));
    let renamed = std::fs::read_to_string(table).unwrap().replacen("half", "x1", 1).replacen("year", "x2", 1);
    for x in ["x_f32.npy", "x_fortran_big_endian.npy"].map(fixture) {
        let arrays = |flags: &[&str]| fit_with(&[&["--x", &x, "--y", &y], flags].concat(), "");
        assert_same(&arrays(&[]), &fit_with(&["-", "y ~ x1 + x2"], &renamed), &x);
        let of_columns = fit_with(&["-", "y ~ 0 + x1 + x2", "--weights", "x2", "--cluster", "x2"], &renamed);
        assert_same(&arrays(&["--no-intercept", "--weights", &year, "--cluster", &year]), &of_columns, &x);
        assert_eq!(arrays(&[])["n_obs"], json!(48));
    }
}

#[test]
fn what_cannot_be_read_is_named() {
    let (polars, x, y) = (fixture("polars.parquet"), fixture("x_f32.npy"), fixture("y.npy"));
    assert_refused(run(&["fit", &polars, "y ~ nested"], b""), 1, "\"nested\" is nested");
    assert_refused(run(&["fit", &polars, "y ~ log(town)"], b""), 1, "type text");
    let bytes = std::fs::read(&polars).unwrap();
    assert_refused(run(&["fit", "-", "y ~ half"], &bytes[..bytes.len() - 9]), 1, "cut short");
    let bytes = std::fs::read(&x).unwrap();
    assert_refused(run(&["fit", "--x", "-", "--y", &y], &bytes[..bytes.len() - 4]), 1, "calls for 384 bytes");
    assert_refused(run(&["fit", "--x", &y, "--y", &x], b""), 1, "must be one column");
    assert_refused(run(&["fit", "--x", &polars, "--y", &y], b""), 1, "not a .npy file");
    let empty = tempfile::tempdir().unwrap();
    assert_refused(run(&["fit", empty.path().to_str().unwrap(), "y ~ x"], b""), 1, "no Parquet files");
}

#[test]
fn a_folder_is_read_by_contents_and_its_keys_may_be_dates() {
    let folder = tempfile::tempdir().unwrap();
    for (day, name) in [("02", "a.parquet.gzip"), ("03", "000000_0"), ("05", "c.bin")] {
        let part = folder.path().join(format!("when=1970-01-{day}"));
        std::fs::create_dir(&part).unwrap();
        std::fs::copy(fixture("duckdb.parquet"), part.join(name)).unwrap();
    }
    std::fs::write(folder.path().join("README"), "notes").unwrap();
    let fit = fit_with(&[folder.path().to_str().unwrap(), "y ~ when"], "");
    assert_eq!(fit["n_obs"], json!(3 * 48));
    assert_eq!(fit["notes"], json!(["Skipped as not Parquet: README", "Dates are days since 1970-01-01: when"]));
    assert_refused(run(&["fit", &fixture("duckdb.parquet"), "y ~ half", "--na", "0"], b""), 2, "do not apply");
}
