//! Whole default fits, timed as a user calls them, and the inverse.

use std::time::{Duration, Instant};

use olsgpu::{Device, Engine, Fit, Matrix, Options, Precision};
use rayon::prelude::*;

use crate::{dump, real, report, time, wanted};

fn time_inverse(case: &str, engine: &Engine, x: &Matrix, reference: &Fit) {
    let gram = |profile| engine.gram(x, &Options::default().precision(Precision::Double).profile(profile)).unwrap();
    let (plain, inverse) = (gram(false), gram(true).invert().unwrap());
    let ms = time(|| plain.invert().unwrap());
    let (got, want, order) = (inverse.to_vec().unwrap(), reference.inverse().to_vec().unwrap(), inverse.order());
    let scale = |at: usize| (want[at / order * (order + 1)] * want[at % order * (order + 1)]).sqrt();
    let errors = (0..want.len()).map(|at| (got[at] - want[at]).abs() / scale(at));
    let digits = -errors.chain([1e-15]).max_by(f64::total_cmp).unwrap().log10();
    assert!(digits > 9.0, "the inverse agrees with the CPU's to {digits:.1} digits");
    report(case, "gpu", ms, &[digits], inverse.kernels());
}

/// Fits the data for a while. A card that has idled for seconds can take longer to reach its clocks than `time` allows.
fn awake(gpu: &Engine, (x, y): (Matrix<'static>, Matrix<'static>)) -> (Matrix<'static>, Matrix<'static>) {
    let fit = || drop(gpu.fit(&x, &y, &Options::default()).unwrap());
    fit();
    let start = Instant::now();
    while start.elapsed() < Duration::from_millis(750) {
        fit();
    }
    (x, y)
}

fn time_width(gpu: Option<&Engine>, columns: usize) {
    let (cpu, rows) = (Engine::new(Device::Cpu).unwrap(), crate::values() / columns);
    let (x, y) = real::table(rows, columns, rows);
    let narrow = (Matrix::row_major(&x, rows, columns).unwrap(), Matrix::vector(&y));
    let wide = (Matrix::row_major(real::widened(&x), rows, columns).unwrap(), Matrix::vector(real::widened(&y)));
    let reference = cpu.fit(&narrow.0, &narrow.1, &Options::default().precision(Precision::Double)).unwrap();
    let name = format!("dense-{columns}");
    dump(&name, "x", &x);
    dump(&name, "y", &y);
    dump(&name, "answer", &real::answer(&reference));

    let measure = |kind: &str, place: &str, engine: &Engine, (x, y): &(Matrix, Matrix)| {
        let ms = time(|| engine.fit(x, y, &Options::default()).unwrap());
        let fit = engine.fit(x, y, &Options::default().profile(true)).unwrap();
        report(&format!("{kind}-{columns}"), place, ms, &real::digits(&reference, &fit), fit.kernels());
    };
    let is_in_full = [32, 256].contains(&columns);
    if is_in_full {
        measure("f32", "cpu", &cpu, &narrow);
        measure("f64", "cpu", &cpu, &wide);
    }
    let Some(gpu) = gpu else { return };
    let resident = |(x, y): &(Matrix, Matrix)| (gpu.upload(x).unwrap(), gpu.upload(y).unwrap());
    measure("f32", "gpu", gpu, &awake(gpu, resident(&narrow)));
    let on_device = resident(&wide);
    measure("f64", "gpu", gpu, &on_device);
    if [64, 1024].contains(&columns) {
        time_inverse(&format!("inverse-{columns}"), gpu, &on_device.0, &reference);
    }
    if is_in_full {
        measure("f32", "host", gpu, &narrow);
        let turned: Vec<f32> = (0..x.len()).into_par_iter().map(|at| x[at % rows * columns + at / rows]).collect();
        let by_columns = Matrix::strided(turned, (rows, columns), (1, rows), 0).unwrap();
        measure("columns", "gpu", gpu, &awake(gpu, resident(&(by_columns, narrow.1))));
    }
}

pub fn run() {
    let gpu = crate::hardware();
    let widths = [8, 32, 64, 128, 256, 1024].into_iter().filter(|columns| wanted(&format!("k{columns}.")));
    widths.for_each(|columns| time_width(gpu.as_ref(), columns));
}
