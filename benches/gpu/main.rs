//! The benchmarks on the best adapter. Each checks its answers, and prints a tab-separated line for each time.
//!
//! `cargo bench --bench gpu -- PART [--only TEXT,TEXT] [--log-values 28] [--dump DIR] [--software yes]`
//!
//! benches/compare runs them beside the peers.

mod ceilings;
mod cold;
mod dense;
mod edges;
mod groups;
mod jobs;
mod logit;
mod real;
mod responses;
mod rolling;
mod sparse;
mod sweep;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use olsgpu::{Device, Engine, KernelRun};

const PARTS: [(&str, fn()); 11] = [
    ("sweep", sweep::run),
    ("dense", dense::run),
    ("jobs", jobs::run),
    ("groups", groups::run),
    ("responses", responses::run),
    ("rolling", rolling::run),
    ("logit", logit::run),
    ("sparse", sparse::run),
    ("edges", edges::run),
    ("ceilings", ceilings::run),
    ("cold", cold::run),
];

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

/// A count at the full size, cut down as `--log-values` cuts X down.
fn scaled(count: usize) -> usize {
    (count * values()) >> 28
}

/// Writes an array for the peers, if `--dump` asks for that.
fn dump<T: bytemuck::Pod>(case: &str, name: &str, values: &[T]) {
    if let Some(folder) = argument("dump").map(PathBuf::from) {
        std::fs::write(folder.join(format!("{case}.{name}")), bytemuck::cast_slice(values)).unwrap();
    }
}

/// An engine on a hardware GPU. `--software yes` takes any adapter, to try a benchmark out.
fn hardware() -> Option<Engine> {
    let best = olsgpu::adapters().into_iter().next();
    best.filter(|adapter| !adapter.software || argument("software").is_some())
        .map(|_| Engine::new(Device::Gpu).unwrap())
}

fn milliseconds<T>(run: impl FnOnce() -> T) -> (f64, T) {
    let start = Instant::now();
    let result = run();
    (start.elapsed().as_secs_f64() * 1e3, result)
}

/// The median of what `run` returns, over as many runs as 200 ms hold, up to 21, after 250 ms to warm the clocks.
fn median(mut run: impl FnMut() -> f64) -> f64 {
    run();
    let start = Instant::now();
    let mut figures = vec![run()];
    while start.elapsed() < Duration::from_millis(250) {
        figures = vec![run()];
    }
    let start = Instant::now();
    while figures.len() < 21 && start.elapsed() < Duration::from_millis(200) {
        figures.push(run());
    }
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

/// The median milliseconds that `run` takes. Freeing its result does not count.
fn time<T>(mut run: impl FnMut() -> T) -> f64 {
    median(|| milliseconds(&mut run).0)
}

/// `engine` is `gpu` for data on the device, `host` for the GPU from host memory, or `cpu`.
fn report(case: &str, engine: &str, ms: f64, digits: &[f64], kernels: &[KernelRun]) {
    let digits: Vec<String> = digits.iter().map(|digits| format!("{digits:.1}")).collect();
    let timed = |run: &KernelRun| format!("{}={:.4}", run.name, run.time.unwrap().as_secs_f64() * 1e3);
    let kernels: Vec<String> = kernels.iter().map(timed).collect();
    println!("{case}\t{engine}\t{ms:.4}\t{}\t{}", digits.join("; "), kernels.join(" "));
}

fn main() {
    let asked = std::env::args().skip(1).find(|argument| argument != "--bench").unwrap_or("sweep".into());
    match PARTS.iter().find(|(name, _)| *name == asked) {
        Some((_, run)) => run(),
        None => panic!("expected one of {:?}, not {asked}", PARTS.map(|(name, _)| name)),
    }
}
