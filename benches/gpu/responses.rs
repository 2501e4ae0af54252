//! 100 responses on 256 MiB of realistic f32 with 32 columns.

use olsgpu::{Device, Engine, Matrix, Options, Precision, Rows};
use rayon::prelude::*;

use crate::{dump, real, report, time};

const COLUMNS: usize = 32;
const RESPONSES: usize = 100;

pub fn run() {
    let Some(gpu) = crate::hardware() else { return };
    let rows = crate::values() / 4 / COLUMNS;
    let (x, first) = real::table(rows, COLUMNS, rows);
    let mut y = vec![0.0f32; rows * RESPONSES];
    y.par_chunks_mut(RESPONSES).enumerate().for_each(|(row, y)| {
        let mut random = fastrand::Rng::with_seed(fastrand::Rng::with_seed(!(row as u64)).u64(..));
        for (response, y) in y.iter_mut().enumerate() {
            *y = first[row] + 0.1 * x[row * COLUMNS + response % COLUMNS] + real::normal(&mut random) as f32;
        }
    });
    dump("responses", "x", &x);
    dump("responses", "y", &y);
    let (x, y) = (Matrix::row_major(x, rows, COLUMNS).unwrap(), Matrix::row_major(y, rows, RESPONSES).unwrap());
    let (cpu, options) = (Engine::new(Device::Cpu).unwrap(), Options::default());
    let references = cpu.fit_responses(Rows::new(&x, &y), &options.clone().precision(Precision::Double)).unwrap();
    dump("responses", "answer", &references.iter().flat_map(real::answer).collect::<Vec<_>>());

    let resident = Rows::new(&gpu.upload(&x).unwrap(), &gpu.upload(&y).unwrap());
    let ms = time(|| gpu.fit_responses(resident.clone(), &options).unwrap());
    let fits = gpu.fit_responses(resident, &options.profile(true)).unwrap();
    let each = references.iter().zip(&fits).map(|(reference, fit)| real::digits(reference, fit));
    let digits = each.reduce(|a, b| [a[0].min(b[0]), a[1].min(b[1])]).unwrap();
    report("responses", "gpu", ms, &digits, fits[0].kernels());
}
