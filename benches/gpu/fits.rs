//! Whole default fits, timed as a user calls them.

use std::path::PathBuf;

use olsgpu::{Device, Engine, Fit, Matrix, Options, Precision};

use crate::problem::{Pool, Problem, Shape, agreement};
use crate::{argument, kernel_times, median, milliseconds, wanted};

const WIDTHS: [usize; 8] = [4, 8, 16, 32, 64, 128, 256, 1024];

/// A name, whether it applies at this k, and how to run it.
type Case<'a> = (&'a str, bool, &'a dyn Fn(&str));

fn time(case: &str, engine: &Engine, (x, y): &(Matrix, Matrix), options: Options, reference: &Fit) {
    let repeats = if ["host", "cpu", "widest"].iter().any(|slow| case.starts_with(slow)) { 5 } else { 21 };
    let ms = median(repeats, || milliseconds(|| engine.fit(x, y, &options).unwrap()).0);
    let fit = engine.fit(x, y, &options.profile(true)).unwrap();
    let agreed = agreement(reference, &fit);
    println!(
        "{case}\t{}\t{ms:.3}\t{}\t{:.1}\t{agreed:.1}\t{}",
        x.columns(),
        fit.precision().name(),
        fit.digits(),
        kernel_times(fit.kernels())
    );
}

fn time_inverse(engine: &Engine, problem: &Problem) {
    let gram = |profile| {
        engine
            .gram(&problem.resident(true).0, &Options::default().precision(Precision::Double).profile(profile))
            .unwrap()
    };
    let (plain, inverse) = (gram(false), gram(true).invert().unwrap());
    let ms = median(21, || milliseconds(|| plain.invert().unwrap()).0);
    let (got, want) = (inverse.to_vec().unwrap(), problem.reference.inverse().to_vec().unwrap());
    let error = got.iter().zip(&want).map(|(got, want)| (got - want).abs()).max_by(f64::total_cmp).unwrap();
    let agreed = (want[0] / error).log10().min(15.0);
    assert!(agreed > 10.0, "the inverse differs from the CPU's");
    println!(
        "inverse\t{}\t{ms:.3}\tdouble\t{:.1}\t{agreed:.1}\t{}",
        inverse.order() - 1,
        inverse.digits(),
        kernel_times(inverse.kernels())
    );
}

/// Eight copies of the rows have the same coefficients. A new engine, so that its memory is this fit's alone.
fn time_eightfold(problem: &Problem) {
    let engine = Engine::new(Device::Gpu).unwrap();
    time("host-8x", &engine, &problem.repeated(8), Options::default(), &problem.reference);
    let report =
        engine.wgpu().unwrap().0.generate_allocator_report().expect("this back end does not report its memory");
    println!("host-8x-MiB\t{}\t{}\t\t\t\t", problem.shape.columns, report.total_reserved_bytes >> 20);
}

pub fn run() {
    let (gpu, cpu) = (Engine::new(Device::Gpu).unwrap(), Engine::new(Device::Cpu).unwrap());
    let pool = Pool::new(&gpu);
    let dump = argument("dump").map(PathBuf::from);
    let auto = Options::default;
    println!("case\tk\tms\tprecision\tclaimed\tagreed\tkernels");
    for columns in WIDTHS {
        let problem = pool.problem(Shape { columns, ..Shape::default() });
        dump.iter().for_each(|folder| problem.dump(folder));
        let cases: [Case; 8] = [
            ("resident-f32", true, &|case| time(case, &gpu, &problem.resident(false), auto(), &problem.reference)),
            ("resident-f64", true, &|case| time(case, &gpu, &problem.resident(true), auto(), &problem.reference)),
            ("extended", [8, 32].contains(&columns), &|case| {
                let (data, reference) = problem.nearly_collinear();
                time(case, &gpu, &data, auto(), &reference)
            }),
            ("inverse", [64, 1024].contains(&columns), &|_| time_inverse(&gpu, &problem)),
            ("host-f32", true, &|case| time(case, &gpu, &problem.host(false), auto(), &problem.reference)),
            ("host-8x", columns == 32, &|_| time_eightfold(&problem)),
            ("cpu-f32", (8..=256).contains(&columns), &|case| {
                time(case, &cpu, &problem.host(false), auto(), &problem.reference)
            }),
            ("cpu-f64", (8..=256).contains(&columns), &|case| {
                time(case, &cpu, &problem.host(true), auto(), &problem.reference)
            }),
        ];
        cases.iter().filter(|(case, applies, _)| *applies && wanted(case)).for_each(|(case, _, run)| run(case));
    }
    let others = [
        ("unaligned", &[5, 13, 21, 50, 100][..], Shape::default()),
        ("column-major", &WIDTHS, Shape { by_columns: true, ..Shape::default() }),
        ("widest", &[olsgpu::MAX_COLUMNS], Shape::default()),
        ("close-fit", &[8, 64], Shape { close: true, ..Shape::default() }),
    ];
    for (case, widths, shape) in others.into_iter().filter(|other| wanted(other.0)) {
        for &columns in widths {
            let problem = pool.problem(Shape { columns, ..shape });
            time(case, &gpu, &problem.resident(false), auto(), &problem.reference);
        }
    }
}
