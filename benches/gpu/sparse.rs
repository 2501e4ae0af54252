//! The sparse products and a sparse fit, on the CPU engine and on a hardware GPU if there is one.

use olsgpu::{Device, Engine, Matrix, Options, Parts};
use rayon::prelude::*;

use crate::{dump, hardware, real, report, scaled, time, wanted};

/// CSR of f32 from [1, 2), in columns drawn evenly without repeats. `length` makes a row's from a draw on (0, 1].
fn random(case: &str, shape: (usize, usize), length: impl Fn(f64) -> f64 + Sync) -> Matrix<'static> {
    let row = |row: usize| {
        let mut random = fastrand::Rng::with_seed((row as u64 + 1).wrapping_mul(0xd134_2543_de82_ef95));
        let (length, mut columns) = ((length(1.0 - random.f64()).round() as usize).min(shape.1 / 2), Vec::new());
        while columns.len() < length {
            columns.extend((columns.len()..length).map(|_| random.u32(..shape.1 as u32)));
            columns.sort_unstable();
            columns.dedup();
        }
        columns.into_iter().map(move |column| (column, 1.0 + random.f32())).collect::<Vec<_>>()
    };
    let rows: Vec<_> = (0..shape.0).into_par_iter().map(row).collect();
    let mut pointers = vec![0];
    rows.iter().for_each(|row| pointers.push(pointers[pointers.len() - 1] + row.len() as u32));
    let (indices, values): (Vec<u32>, Vec<f32>) = rows.into_iter().flatten().unzip();
    dump(case, "shape", &[shape.0 as u64, shape.1 as u64]);
    dump(case, "pointers", &pointers);
    dump(case, "indices", &indices);
    dump(case, "values", &values);
    Matrix::csr(shape, pointers, indices, values).unwrap()
}

/// The indices, if it has any, and the values of a product in host memory.
fn contents<'m>(product: &'m Matrix) -> (Option<Vec<usize>>, &'m [f32]) {
    match product.parts() {
        Parts::Csr { indices, values, .. } => (indices.to_vec(), values.as_f32().unwrap()),
        Parts::Dense { values, .. } => (None, values.as_f32().unwrap()),
        other => panic!("{other:?}"),
    }
}

fn time_product(case: &str, gpu: Option<&Engine>, a: &Matrix, b: &Matrix) {
    let (cpu, options) = (Engine::new(Device::Cpu).unwrap(), Options::default());
    let reference = cpu.multiply(a, b, &options).unwrap().matrix;
    let want = contents(&reference);
    dump(case, "answer", want.1);
    report(case, "cpu", time(|| cpu.multiply(a, b, &options).unwrap()), &[], &[]);
    let Some(gpu) = gpu else { return };
    let (a, b) = (gpu.upload(a).unwrap(), gpu.upload(b).unwrap());
    let ms = time(|| gpu.multiply(&a, &b, &options).unwrap());
    let product = gpu.multiply(&a, &b, &options.clone().profile(true)).unwrap();
    let on_host = gpu.download(&product.matrix).unwrap();
    let got = contents(&on_host);
    assert!(got.0 == want.0 && got.1.iter().zip(want.1).all(|(got, want)| (got - want).abs() <= 1e-5 * want), "{case}");
    report(case, "gpu", ms, &[], &product.kernels);
}

fn time_fit(case: &str, gpu: Option<&Engine>) {
    let (rows, cpu, options) = (scaled(1_000_000).max(20_000), Engine::new(Device::Cpu).unwrap(), Options::default());
    let x = random(case, (rows, 2000), |_| 10.0);
    let slopes: Vec<f32> = (0..2000).map(|column| [1.25, -1.75][column % 2]).collect();
    let means = cpu.multiply(&x, &Matrix::vector(&slopes), &options).unwrap().matrix.to_vec().unwrap();
    let mut random = fastrand::Rng::with_seed(0);
    let y: Vec<f32> = means.iter().map(|mean| (mean + 25.0 * random.f64()) as f32).collect();
    dump(case, "y", &y);
    let y = Matrix::vector(y);
    let reference = cpu.fit(&x, &y, &options).unwrap();
    dump(case, "answer", &real::answer(&reference));
    for (name, engine) in [("cpu", &cpu)].into_iter().chain(gpu.map(|gpu| ("host", gpu))) {
        let ms = time(|| engine.fit(&x, &y, &options).unwrap());
        let fit = engine.fit(&x, &y, &options.clone().profile(true)).unwrap();
        report(case, name, ms, &real::digits(&reference, &fit), fit.kernels());
    }
}

pub fn run() {
    let gpu = hardware();
    for (rows, mean) in [(100_000, 16.0), (1_000_000, 8.0)] {
        for (kind, skew) in [("even", 0.0), ("power-law", 2.0 / 3.0)] {
            let case = format!("{kind}-{rows}");
            if wanted(&case) {
                // Pareto's distribution, with that mean.
                let a = random(&case, (scaled(rows), scaled(rows)), |draw| mean * (1.0 - skew) * draw.powf(-skew));
                time_product(&case, gpu.as_ref(), &a, &a);
            }
        }
    }
    if wanted("dsmm") {
        let (mut draws, order) = (fastrand::Rng::with_seed(1), scaled(100_000));
        let dense: Vec<f32> = (0..256 * order).map(|_| draws.f32()).collect();
        dump("dsmm", "dense", &dense);
        let columns = random("dsmm", (order, order), |_| 16.0).transposed();
        time_product("dsmm", gpu.as_ref(), &Matrix::row_major(&dense, 256, order).unwrap(), &columns);
    }
    if wanted("fit") {
        time_fit("fit", gpu.as_ref());
    }
}
