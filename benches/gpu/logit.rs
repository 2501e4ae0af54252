//! A logit model of 1 GiB of realistic f32 with 32 columns.

use olsgpu::{Device, Engine, Family, Matrix, Options, Precision};

use crate::{dump, real, report, time};

const COLUMNS: usize = 32;

pub fn run() {
    let Some(gpu) = crate::hardware() else { return };
    let rows = crate::values() / COLUMNS;
    let (x, latent) = real::table(rows, COLUMNS, rows);
    let (mean, mut random) = (real::widened(&latent).iter().sum::<f64>() / rows as f64, fastrand::Rng::with_seed(1));
    let draw = |&latent: &f32| f32::from(random.f64() < 1.0 / (1.0 + ((mean - f64::from(latent)) / 15.0).exp()));
    let y: Vec<f32> = latent.iter().map(draw).collect();
    dump("logit", "x", &x);
    dump("logit", "y", &y);
    let (x, y) = (Matrix::row_major(x, rows, COLUMNS).unwrap(), Matrix::vector(y));
    let (cpu, options) = (Engine::new(Device::Cpu).unwrap(), Options::default().family(Family::Logit));
    let reference = cpu.fit(&x, &y, &options.clone().precision(Precision::Double)).unwrap();
    dump("logit", "answer", &real::answer(&reference));

    let (x, y) = (gpu.upload(&x).unwrap(), gpu.upload(&y).unwrap());
    let ms = time(|| gpu.fit(&x, &y, &options).unwrap());
    let fit = gpu.fit(&x, &y, &options.profile(true)).unwrap();
    report("logit", "gpu", ms, &real::digits(&reference, &fit), fit.kernels());
}
