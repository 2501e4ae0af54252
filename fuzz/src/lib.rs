//! A check for each kind of input. None may panic or hang.

use olsgpu::{Covariance, Device, Engine, Matrix, Model, Options, Reading, Regression, Rows, SavedModel, Table};
use olsgpu_tables::Context;
use olsgpu_tables::table::{Dialect, Kind, Source, Wanted};

fn written(bytes: &[u8]) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    file
}

/// As a formula and as a condition, on a column of each kind.
pub fn formula(text: &str) {
    let file = written(b"y,a,b,c d\n1,2,u,2024-01-02\n3,,v,2024-01-03\n4,-1,u,2024-02-01\n2,5,v,2024-03-01\n");
    let (engine, table) = (Engine::new(Device::Cpu).unwrap(), Table::open(&file, &Reading::default()).unwrap());
    for regression in [Regression::new(text), Regression::new("y ~ a").filter(text)] {
        let fits = engine.fit_table_many(&table, &regression, &Options::default());
        assert!(fits.err().is_none_or(|error| !error.to_string().is_empty()));
    }
}

/// CSV, gzip, npy, Matrix Market and Stata. The parsers of Parquet, Feather and workbooks are not ours.
pub fn table(bytes: &[u8]) {
    let others: [&[u8]; 5] = [b"PAR1", b"ARROW1", b"\xff\xff\xff\xff", b"PK", b"\xd0\xcf"];
    let file = written(if others.iter().any(|magic| bytes.starts_with(magic)) { b"" } else { bytes });
    let read = || -> olsgpu_tables::Result<()> {
        let source = Source::of_path(file.path(), &Reading::default())?;
        let table = source.open(&["y".to_owned()], &Dialect::default(), &Context::default())?;
        let want = |column: usize| {
            let kind = table.kind(column).ok()?;
            let as_labels = kind == Kind::Text || column % 3 == 2;
            let (as_keys, as_sparse) = (column == 2, !as_labels && table.is_sparse(column));
            Some(Wanted { as_keys, as_sparse, may_be_codes: true, ..Wanted::new(column, kind, as_labels) })
        };
        let wanted: Vec<Wanted> = (0..table.columns().len().min(8)).filter_map(want).collect();
        for task in table.tasks(&wanted)?.take(2) {
            let batch = task?()?;
            assert_eq!(batch.columns.len(), wanted.len());
            batch.rows().checked_sub(1).map(|last| batch.place(last));
        }
        table.notes(&wanted);
        Ok(())
    };
    assert!(read().err().is_none_or(|error| !error.to_string().is_empty()));
}

/// A model, or moments or scores without their checksum, which is added here so that the rest is reached.
pub fn stored(bytes: &[u8]) {
    let (engine, options) = (Engine::new(Device::Cpu).unwrap(), Options::default());
    if let Some(saved) = str::from_utf8(bytes).ok().and_then(|json| SavedModel::from_json(json).ok()) {
        let file = written(b"x,g\n1,a\n2,b\n");
        drop((saved.coefficients(), saved.covariance_matrix()));
        drop(
            engine
                .predict_table(&saved, &Table::open(&file, &Reading::default()).unwrap(), 0.9, &options)
                .map(Iterator::count),
        );
    }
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
