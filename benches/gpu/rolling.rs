//! Windows of 250 rows in 5,000 series of 2,500, with five realistic columns in f64.

use olsgpu::{Device, Engine, Groups, Matrix, Options, RollingFits, Rows, Window};

use crate::{dump, real, report, time};

const ROWS: usize = 2500;
const COLUMNS: usize = 5;
/// One window in so many is checked.
const STEP: usize = 997;
const WINDOW: usize = 250;

pub fn run() {
    let (gpu, cpu, series) = (crate::hardware(), Engine::new(Device::Cpu).unwrap(), crate::scaled(5000));
    let (x, y) = real::table(series * ROWS, COLUMNS, ROWS);
    let (x, y) = (real::widened(&x), real::widened(&y));
    dump("rolling", "x", &x);
    dump("rolling", "y", &y);

    // The reference is a separate fit of each window's rows.
    let ends: Vec<usize> = (0..y.len()).step_by(STEP).filter(|end| end % ROWS >= WINDOW - 1).collect();
    let alone = |&end: &usize| {
        let rows = Matrix::row_major(&x[(end + 1 - WINDOW) * COLUMNS..][..WINDOW * COLUMNS], WINDOW, COLUMNS).unwrap();
        real::answer(&cpu.fit(&rows, &Matrix::vector(&y[end + 1 - WINDOW..=end]), &Options::default()).unwrap())
    };
    let answers: Vec<_> = ends.iter().map(alone).collect();
    let want: [Vec<f64>; 2] =
        [0, COLUMNS + 1].map(|at| answers.iter().flat_map(|own| &own[at..=at + COLUMNS]).copied().collect());
    dump("rolling", "ends", &ends);
    dump("rolling", "answer", &want.concat());
    let check = |engine: &Engine, fits: &RollingFits| {
        let sampled = |table: &Matrix| {
            let (values, width) = (real::fetched(engine, table), table.columns());
            ends.iter().flat_map(|end| &values[end * width..][..width]).copied().collect::<Vec<_>>()
        };
        real::table_digits(&[&fits.coefficients, &fits.std_errors].map(sampled), &want, &sampled(&fits.digits))
    };

    let (x, y) = (Matrix::row_major(&x, y.len(), COLUMNS).unwrap(), Matrix::vector(&y));
    let (groups, options) = (Groups::from_sizes(vec![ROWS; series]), Options::default());
    let measure = |place: &str, engine: &Engine, rows: Rows| {
        let fit =
            |options: &Options| engine.fit_rolling(&rows, Some(&groups), Window::Rolling(WINDOW), options).unwrap();
        let (ms, fits) = (time(|| fit(&options)), fit(&options.clone().profile(true)));
        report("rolling", place, ms, &check(engine, &fits), &fits.kernels);
    };
    measure("cpu", &cpu, Rows::new(&x, &y));
    if let Some(gpu) = &gpu {
        measure("host", gpu, Rows::new(&x, &y));
        measure("gpu", gpu, Rows::new(&gpu.upload(&x).unwrap(), &gpu.upload(&y).unwrap()));
    }
}
