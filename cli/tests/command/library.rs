//! The command is the library's model layer, and adds nothing to its numbers. Python's tests compare that too.

use olsgpu::{Device, Engine, Error, Options, Reading, Regression, SavedModel, Table};
use serde_json::Value;

use crate::{assert_close, assert_refused, fit_with, fixture, run};

const FORMULA: &str = "log(y) ~ poly(half, 2) + town + I(count > 3)";

fn table() -> Table {
    Table::open(fixture("table.csv"), &Reading::default()).unwrap()
}

fn model() -> Regression {
    Regression::new(FORMULA).weights("big").cluster("id").filter("price > 0")
}

#[test]
fn one_model_gives_the_same_summary_from_the_command_and_from_rust() {
    let (engine, options) = (Engine::new(Device::Cpu).unwrap(), Options::default());
    let flags = ["--weights", "big", "--cluster", "id", "--where", "price > 0", "--device", "cpu"];
    let want = fit_with(&[&[fixture("table.csv").as_str(), FORMULA], &flags[..]].concat(), "");
    let pending = engine.spawn_fit_table(&table(), &model(), &options).wait(std::time::Duration::from_secs(60));
    for fit in [engine.fit_table(&table(), &model(), &options).unwrap(), pending.unwrap().unwrap()] {
        assert_eq!(serde_json::to_value(fit.summary(0.95).unwrap()).unwrap(), want);
        let saved = SavedModel::from_json(&fit.saved_model().unwrap().to_json()).unwrap();
        assert_eq!(saved.summary(), Some(&fit.summary(0.95).unwrap()));
    }

    let error = engine.fit_table(&table(), &Regression::new("y ~ halve"), &options).unwrap_err();
    assert!(matches!(error, Error::Formula { .. }));
    assert_refused(run(&["fit", &fixture("table.csv"), "y ~ halve"], b""), 2, &error.to_string());
}

#[test]
fn a_resident_table_gives_the_same_fits_and_sends_its_columns_once() {
    let (engine, options, resident) = (Engine::new(Device::Gpu).unwrap(), Options::default(), table().resident());
    let others = ["y ~ half + town", "y ~ half", "price ~ half * year + offset(y)"].map(Regression::new);
    for model in others.into_iter().chain([model()]) {
        let terms = |table: &Table| engine.fit_table(table, &model, &options).unwrap().fit().terms();
        for (got, want) in terms(&resident).into_iter().zip(terms(&table())) {
            assert_eq!(got.name, want.name);
            assert_close(&Value::from(got.estimate), want.estimate, &got.name);
            assert_close(&Value::from(got.std_error), want.std_error.unwrap(), &got.name);
        }
    }

    let sent_again = |rows: usize| {
        let (file, mut random) = (tempfile::NamedTempFile::new().unwrap(), fastrand::Rng::with_seed(1));
        let lines = (0..rows).map(|row| format!("{},{},{}\n", random.f64(), random.f64(), row % 50));
        std::fs::write(&file, "y,x,g\n".to_owned() + &lines.collect::<String>()).unwrap();
        let table = Table::open(&file, &Reading::default()).unwrap().resident();
        let fit = || engine.fit_table(&table, &Regression::new("y ~ x").cluster("g"), &options).unwrap();
        fit();
        let before = engine.traffic().bytes_up;
        fit();
        engine.traffic().bytes_up - before
    };
    assert_eq!(sent_again(2_000), sent_again(8_000));
}
