//! The benchmarks on the best adapter. Each prints tab-separated lines, and checks its answers.
//!
//! `cargo bench --bench gpu -- sweep|fits|jobs|sparse|groups|edges|ceilings|cold [--only TEXT,TEXT] [--log-values 28] [--dump DIR]`
//!
//! benches/compare runs them beside the peers.

mod ceilings;
mod cold;
mod edges;
mod fits;
mod groups;
mod jobs;
mod problem;
mod real;
mod sparse;
mod sweep;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use olsgpu::{Device, Engine, KernelRun};

/// The value after `--name` on the command line.
fn argument(name: &str) -> Option<String> {
    std::env::args().skip_while(|argument| argument.strip_prefix("--") != Some(name)).nth(1)
}

/// Whether `--only` lets this name through.
fn wanted(name: &str) -> bool {
    argument("only").is_none_or(|only| only.split(',').any(|text| name.contains(text)))
}

/// The number of values in X: 1 GiB of f32 unless `--log-values` says otherwise.
fn values() -> usize {
    1 << argument("log-values").map_or(28, |text| text.parse().expect("--log-values takes a number"))
}

/// Writes an array for the peers, if `--dump` asks for that.
fn dump<T: bytemuck::Pod>(case: &str, name: &str, values: &[T]) {
    if let Some(folder) = argument("dump").map(PathBuf::from) {
        std::fs::write(folder.join(format!("{case}.{name}")), bytemuck::cast_slice(values)).unwrap();
    }
}

/// An engine on a hardware GPU, if there is one. It prints the heading, and a line for the machine.
fn hardware() -> Option<Engine> {
    let hardware = olsgpu::adapters().into_iter().next().filter(|adapter| !adapter.software);
    let gpu = hardware.as_ref().map(|_| Engine::new(Device::Gpu).unwrap());
    println!("case\tengine\tms\tkernels");
    println!(
        "machine\t{}\t{}\t",
        hardware.map_or(String::new(), |adapter| adapter.device.name),
        rayon::current_num_threads()
    );
    gpu
}

/// An engine on a hardware GPU. `--software yes` takes any adapter, to try a benchmark out.
fn hardware_or_asked() -> Option<Engine> {
    let best = olsgpu::adapters().into_iter().next();
    best.filter(|adapter| !adapter.software || argument("software").is_some())
        .map(|_| Engine::new(Device::Gpu).unwrap())
}

fn milliseconds<T>(run: impl FnOnce() -> T) -> (f64, T) {
    let start = Instant::now();
    let result = run();
    (start.elapsed().as_secs_f64() * 1e3, result)
}

/// The median of what `run` returns, after it has run long enough to warm the clocks.
fn median(repeats: usize, mut run: impl FnMut() -> f64) -> f64 {
    run();
    let start = Instant::now();
    while start.elapsed() < Duration::from_millis(600) {
        run();
    }
    let mut figures: Vec<f64> = (0..repeats).map(|_| run()).collect();
    figures.sort_by(f64::total_cmp);
    figures[repeats / 2]
}

/// The median of as many runs as 300 ms hold, from 3 to 21, after 250 ms to warm the clocks.
fn median_of(mut run: impl FnMut() -> f64) -> f64 {
    run();
    let start = Instant::now();
    let mut figures = vec![run()];
    while start.elapsed() < Duration::from_millis(250) {
        figures = vec![run()];
    }
    let start = Instant::now();
    while figures.len() < 3 || (figures.len() < 21 && start.elapsed() < Duration::from_millis(300)) {
        figures.push(run());
    }
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

fn kernel_times(kernels: &[KernelRun]) -> String {
    let times: Vec<String> =
        kernels.iter().map(|run| format!("{}={:.4}", run.name, run.time.unwrap().as_secs_f64() * 1e3)).collect();
    times.join(" ")
}

fn main() {
    match std::env::args().skip(1).find(|argument| argument != "--bench").as_deref() {
        Some("sweep") | None => sweep::run(),
        Some("fits") => fits::run(),
        Some("jobs") => jobs::run(),
        Some("sparse") => sparse::run(),
        Some("groups") => groups::run(),
        Some("edges") => edges::run(),
        Some("ceilings") => ceilings::run(),
        Some("cold") => cold::run(),
        Some(other) => panic!("expected sweep, fits, jobs, sparse, groups, edges, ceilings or cold, not {other}"),
    }
}
