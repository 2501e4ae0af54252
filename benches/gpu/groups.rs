//! 100,000 fits of 256 × 8 in f32: on independent uniform columns, and on realistic ones.

use olsgpu::{Covariance, Device, Engine, GroupTable, Groups, Matrix, Options, Precision, Rows};

use crate::{dump, real, report, time};

const ROWS: usize = 256;
const COLUMNS: usize = 8;

fn friendly(rows: usize) -> (Vec<f32>, Vec<f32>) {
    let mut random = fastrand::Rng::with_seed(0);
    let x: Vec<f32> = (0..rows * COLUMNS).map(|_| 2.0 * random.f32() - 1.0).collect();
    let y = x.chunks(COLUMNS).map(|row| 1.5 * row.iter().sum::<f32>() + 8.0 * random.f32() - 4.0).collect();
    (x, y)
}

fn figures(engine: &Engine, table: &GroupTable) -> [Vec<f64>; 2] {
    assert!(
        table.errors.is_empty() && table.warnings.is_empty(),
        "{:?}",
        (table.errors.first(), table.warnings.first())
    );
    [&table.coefficients, &table.std_errors].map(|matrix| real::fetched(engine, matrix))
}

pub fn run() {
    let (gpu, cpu, count) = (crate::hardware(), Engine::new(Device::Cpu).unwrap(), crate::scaled(100_000));
    let groups = Groups::from_sizes(vec![ROWS; count]);
    for (data, (x, y)) in [("friendly", friendly(count * ROWS)), ("real", real::table(count * ROWS, COLUMNS, ROWS))] {
        dump(data, "x", &x);
        dump(data, "y", &y);
        let (x, y) = (Matrix::row_major(&x, count * ROWS, COLUMNS).unwrap(), Matrix::vector(&y));
        let on_host = Rows::new(&x, &y);
        let resident = gpu.as_ref().map(|gpu| (gpu, Rows::new(&gpu.upload(&x).unwrap(), &gpu.upload(&y).unwrap())));
        let measure = |case: &str, options: Options| {
            let exact = cpu.tabulate_groups(&on_host, &groups, &options.clone().precision(Precision::Double));
            let want = figures(&cpu, &exact.unwrap());
            dump(case, "answer", &want.concat());
            let on_device = resident.as_ref().map(|(gpu, rows)| ("gpu", *gpu, rows));
            for (place, engine, rows) in
                on_device.into_iter().chain((case == "real").then_some(("cpu", &cpu, &on_host)))
            {
                let ms = time(|| engine.tabulate_groups(rows, &groups, &options).unwrap());
                let found = engine.tabulate_groups(rows, &groups, &options.clone().profile(true)).unwrap();
                let digits = real::table_digits(&figures(engine, &found), &want, &real::fetched(engine, &found.digits));
                report(case, place, ms, &digits, &found.kernels);
            }
        };
        measure(data, Options::default());
        if data == "real" {
            measure("real-hc1", Options::default().covariance(Covariance::Hc1));
            // The same call as Python makes: labels to order, and rows in host memory.
            let (labels, engine): (Vec<_>, _) = ((0..x.rows()).map(|row| (row / ROWS) as u64).collect(), gpu.as_ref());
            let fit =
                || engine.unwrap_or(&cpu).fit_groups(&on_host, &Groups::from_labels(&labels), &Options::default());
            report(data, "library", time(|| assert!(fit().unwrap().iter().all(Result::is_ok))), &[], &[]);
        }
    }
}
