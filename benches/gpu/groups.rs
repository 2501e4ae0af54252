//! 100,000 fits of 256 × 8 in f32: on the CPU engine, and resident on a hardware GPU if there is one.

use olsgpu::{Device, Engine, Groups, Matrix, Options, Rows};

use crate::{dump, hardware, kernel_times, median, milliseconds};

const GROUPS: usize = 100_000;
const ROWS: usize = 256;
const COLUMNS: usize = 8;

pub fn run() {
    let (gpu, cpu, options) = (hardware(), Engine::new(Device::Cpu).unwrap(), Options::default());
    let mut random = fastrand::Rng::with_seed(0);
    let x: Vec<f32> = (0..GROUPS * ROWS * COLUMNS).map(|_| 2.0 * random.f32() - 1.0).collect();
    let response = |row: &[f32]| 1.5 * row.iter().sum::<f32>() + 8.0 * random.f32() - 4.0;
    let y: Vec<f32> = x.chunks(COLUMNS).map(response).collect();
    dump("groups", "x", &x);
    dump("groups", "y", &y);
    let (x, y) = (Matrix::row_major(&x, GROUPS * ROWS, COLUMNS).unwrap(), Matrix::vector(&y));
    let groups = Groups::from_sizes(vec![ROWS; GROUPS]);
    let table =
        |engine: &Engine, rows: &Rows, options: &Options| engine.tabulate_groups(rows, &groups, options).unwrap();

    let on_host = Rows::new(&x, &y);
    let want =
        table(&cpu, &on_host, &options.clone().precision(olsgpu::Precision::Double)).coefficients.to_vec().unwrap();
    dump("groups", "answer", &want);
    let time = |name: &str, engine: &Engine, rows: &Rows, repeats: usize| {
        let ms = median(repeats, || milliseconds(|| table(engine, rows, &options)).0);
        let found = table(engine, rows, &options.clone().profile(true));
        let got = engine.download(&found.coefficients).unwrap().to_vec().unwrap();
        assert!(found.errors.is_empty() && got.iter().zip(&want).all(|(got, want)| (got - want).abs() < 1e-4));
        println!("groups\t{name}\t{ms:.3}\t{}", kernel_times(&found.kernels));
    };
    time("cpu", &cpu, &on_host, 3);
    if let Some(gpu) = &gpu {
        time("gpu", gpu, &Rows::new(&gpu.upload(&x).unwrap(), &gpu.upload(&y).unwrap()), 21);
    }
}
