//! Listings of adapters, of kernel variants, and of their times.

use std::time::Duration;

use olsgpu::{Adapter, KernelRun, Timing, Variant};

pub fn devices(adapters: &[Adapter]) -> String {
    let adapter = |(index, adapter): (usize, &Adapter)| {
        let verdict = |&(number, passed): &(olsgpu::Number, bool)| {
            format!("{} {}", number.name(), if passed { "passes" } else { "FAILS and is not used" })
        };
        let arithmetic = match &adapter.numbers {
            Ok(numbers) => numbers.iter().map(verdict).collect::<Vec<_>>().join(", "),
            Err(error) => format!("not tested: {error}"),
        };
        format!(
            "{index}: {} ({}, {})\n   driver: {}\n   limits: {} MiB a binding, {} KiB and {} invocations a workgroup\n   arithmetic: {arithmetic}\n",
            adapter.device.name,
            adapter.device.backend,
            if adapter.software { "software" } else { "hardware" },
            adapter.driver,
            adapter.binding_bytes >> 20,
            adapter.workgroup_bytes >> 10,
            adapter.workgroup_size,
        )
    };
    let listed: String = adapters.iter().enumerate().map(adapter).collect();
    let gpus = if adapters.is_empty() { "no GPU adapter was found\n" } else { &listed };
    format!("{gpus}cpu: the CPU engine, with single, double and extended precision\n")
}

pub fn kernels() -> String {
    let mut rows = heading(["variant", "reads", "computes in", "k up to", "invocations", "workgroup bytes"]);
    rows.extend(Variant::all().iter().map(|variant| {
        let names = [variant.name(), variant.input().name(), variant.number().name()].map(str::to_owned);
        let sizes = [
            variant.k_bucket().to_string(),
            variant.workgroup_size().to_string(),
            variant.workgroup_bytes().to_string(),
        ];
        [names, sizes].concat()
    }));
    aligned(&rows)
}

pub fn profile(kernels: &[KernelRun]) -> String {
    if kernels.is_empty() {
        return "no kernel ran: the CPU engine did the work".to_owned();
    }
    let mut rows = heading(["variant", "dispatches", "ms"]);
    rows.extend(
        kernels.iter().map(|run| {
            vec![run.name.to_owned(), run.dispatches.to_string(), milliseconds(run.time.unwrap_or_default())]
        }),
    );
    aligned(&rows).trim_end().to_owned()
}

pub fn timings(timings: &[Timing]) -> String {
    let mut rows = heading(["variant", "k", "ms", "chosen"]);
    let mut failures = String::new();
    for timing in timings {
        match &timing.time {
            Ok(time) => rows.push(vec![
                timing.variant.name().to_owned(),
                timing.columns.to_string(),
                milliseconds(*time),
                if timing.chosen { "yes" } else { "no" }.to_owned(),
            ]),
            Err(error) => failures += &format!("{} is not used: {error}\n", timing.variant.name()),
        }
    }
    aligned(&rows) + &failures
}

fn milliseconds(time: Duration) -> String {
    format!("{:.3}", time.as_secs_f64() * 1e3)
}

/// Rows in columns, the first aligned left and the others right.
fn aligned(rows: &[Vec<String>]) -> String {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let line = |row: &Vec<String>| {
        let rest: String = row.iter().zip(&widths).skip(1).map(|(cell, &width)| format!("  {cell:>width$}")).collect();
        format!("{:width$}{rest}\n", row[0], width = widths[0])
    };
    rows.iter().map(line).collect()
}

fn heading<const N: usize>(titles: [&str; N]) -> Vec<Vec<String>> {
    vec![titles.map(str::to_owned).into()]
}
