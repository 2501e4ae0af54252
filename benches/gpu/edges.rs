//! Sizes just past each limit of a dispatch, a float's integers, a binding and a 32-bit index, with an outlier in the last row.

use olsgpu::{Device, Engine, Matrix, Options};

use crate::{milliseconds, wanted};

/// The columns are shifted copies of one series, so that a huge X takes little host memory. y is 2·x₁, but for its last value.
fn check(case: &str, engine: &Engine, rows: usize, columns: usize, resident: bool) {
    let mut random = fastrand::Rng::with_seed(1);
    let series: Vec<f32> = (0..rows + columns).map(|_| f32::from(random.i8(-100..=100)) / 64.0).collect();
    let mut y: Vec<f32> = series[..rows].iter().map(|x| 2.0 * x).collect();
    y[rows - 1] += rows as f32;
    let mean = |values: &[f32]| values[..rows].iter().map(|&value| f64::from(value)).sum::<f64>() / rows as f64;
    let (mean_y, means): (f64, Vec<f64>) = (mean(&y), (0..columns).map(|column| mean(&series[column..])).collect());
    let (mut x, mut y) = (Matrix::strided(&series, (rows, columns), (1, 1), 0).unwrap(), Matrix::vector(&y));
    if resident {
        (x, y) = (engine.upload(&x).unwrap(), engine.upload(&y).unwrap());
    }
    let (ms, fit) = milliseconds(|| engine.fit(&x, &y, &Options::default()).unwrap());
    // The fitted line goes through the means, which it would miss by 1 without the last row.
    let at_means = fit.coefficients()[0]
        + fit.coefficients()[1..].iter().zip(means).map(|(slope, mean)| slope * mean).sum::<f64>();
    let sigma = fit.sigma().unwrap() / (rows as f64).sqrt();
    assert!(
        (at_means - mean_y).abs() < 1e-3 && (sigma - 1.0).abs() < 1e-2 && fit.n_obs() == rows as u64,
        "{case}\n{fit}"
    );
    println!("{case}\t{rows}\t{columns}\t{resident}\t{ms:.0}");
}

pub fn run() {
    let engine = Engine::new(Device::Gpu).unwrap();
    let limits = engine.wgpu().unwrap().0.limits();
    let binding = limits.max_storage_buffer_binding_size.min(1 << 31) as usize;
    println!("case\trows\tcolumns\tresident\tms");
    let cases = [32, 64, 128, 256, 1024].map(|size| ("workgroups", 65_535 * size + 1, 1));
    for (case, rows, columns) in cases.into_iter().chain([
        ("integers", (1 << 24) + 1, 2),
        ("binding", binding / 16 + 1, 4),
        ("index", (1 << 28) + 1, 16),
    ]) {
        for resident in [false, true].into_iter().filter(|_| wanted(case)) {
            if resident && 4 * rows as u64 * columns as u64 > limits.max_buffer_size {
                println!("{case}\t{rows}\t{columns}\ttrue\tlarger than this device's largest buffer");
            } else {
                check(case, &engine, rows, columns, resident);
            }
        }
    }
}
