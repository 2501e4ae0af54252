//! The command's parsers, mounted where they expect to be, and a check for each kind of input. None may panic or hang.

#![allow(dead_code, unused_imports, reason = "only the parsers are used")]

#[path = "../../cli/src/error.rs"]
mod error;
#[path = "../../cli/src/formula/mod.rs"]
mod formula;
#[path = "../../cli/src/table/mod.rs"]
mod table;
mod output {
    pub fn note(_: impl std::fmt::Display) {}
}

use clap::Parser;
use olsgpu::{Covariance, Device, Engine, Matrix, Model, Options, Rows};
use table::{Kind, Wanted};

pub fn formula(text: &str) {
    match formula::Formula::parse(text, &["y", "a", "b", "c d"].map(String::from)) {
        Ok(parsed) => {
            assert!(parsed.terms.iter().flatten().all(|&variable| variable < parsed.variables.len()));
            for variable in parsed.variables.iter().chain(&parsed.responses) {
                if let formula::Form::Computed(program) = &variable.form {
                    assert_eq!(program.evaluate(2, |_| &[0.5, -1.0]).len(), 2);
                }
            }
        }
        Err(error) => assert!(!error.to_string().is_empty()),
    }
}

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    format: table::Format,
}

/// CSV, gzip, npy and Matrix Market. Parquet's parser is not ours.
pub fn table(bytes: &[u8]) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes.strip_prefix(b"PAR1").map_or(bytes, |_| b"")).unwrap();
    let read = || -> error::Result<()> {
        let table = table::open(file.path(), &Flags::parse_from(["fuzz"]).format, &["y".to_owned()])?;
        let want = |column: usize| {
            let kind = table.kind(column).ok()?;
            let as_labels = kind == Kind::Text || column % 3 == 2;
            Some(Wanted {
                column,
                kind,
                as_labels,
                as_keys: column == 2,
                as_sparse: !as_labels && table.is_sparse(column),
            })
        };
        let wanted: Vec<Wanted> = (0..table.columns().len().min(8)).filter_map(want).collect();
        table.notes(&wanted);
        for task in table.tasks(&wanted)?.take(2) {
            let batch = task?()?;
            assert_eq!(batch.columns.len(), wanted.len());
            batch.rows().checked_sub(1).map(|last| batch.place(last));
        }
        Ok(())
    };
    assert!(read().err().is_none_or(|error| !error.to_string().is_empty()));
}

/// A model, or moments or scores without their checksum, which is added here so that the rest is reached.
pub fn stored(bytes: &[u8]) {
    let (engine, options) = (Engine::new(Device::Cpu).unwrap(), Options::default());
    if let Ok(model) = serde_json::from_slice::<Model>(bytes) {
        let row = vec![1.5; model.names().len()];
        drop(
            engine
                .predict(&model, &Matrix::row_major(&row, 1, row.len()).unwrap(), &options)
                .map(|found| found.prediction_intervals(0.9, None)),
        );
    }
    let hash = |bytes: &[u8]| {
        bytes
            .iter()
            .fold(0xcbf2_9ce4_8422_2325u64, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
    };
    let sealed = |bytes: &[u8]| [bytes, &hash(bytes).to_le_bytes()].concat();
    if let Ok(mut sums) = engine.restore(&sealed(bytes), &options) {
        drop(sums.merge(&sums.clone()));
        drop(sums.solve().map(|fit| fit.to_string()));
    }
    let (x, y) = (Matrix::vector(&[1.0, 2.0, 3.0, 5.0]), Matrix::vector(&[3.0, 4.0, 8.0, 9.0]));
    let mut sums = engine.accumulator(&options).unwrap();
    sums.push(&Rows::new(&x, &y)).unwrap();
    let mut pass = sums.second_pass(Covariance::Cluster).unwrap();
    drop(pass.merge_bytes(&sealed(&[&pass.to_bytes()[..32], bytes].concat())).and_then(|()| pass.solve()));
}
