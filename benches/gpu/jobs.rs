//! Weights and each robust covariance at k = 32: from a dataset on the device, from host memory, and on the CPU.

use olsgpu::{Covariance, Dataset, Device, Engine, Matrix, Options, Precision, Rows, Source};

use crate::{dump, median, milliseconds, real, report, time, wanted};

const COLUMNS: usize = 32;

/// A name, a covariance, whether there are weights, and the dimensions of clusters.
const JOBS: [(&str, Covariance, bool, usize); 7] = [
    ("plain", Covariance::Classical, false, 0),
    ("weights", Covariance::Classical, true, 0),
    ("hc1", Covariance::Hc1, false, 0),
    ("hc3", Covariance::Hc3, false, 0),
    ("newey-west", Covariance::Hac { lags: Some(8) }, false, 0),
    ("clusters", Covariance::Cluster, false, 1),
    ("two-way", Covariance::Cluster, false, 2),
];

pub fn run() {
    let rows = crate::values() / COLUMNS;
    let (x, y) = real::table(rows, COLUMNS, rows);
    let mut random = fastrand::Rng::with_seed(1);
    let weights: Vec<f32> = (0..rows).map(|_| (0.5 * real::normal(&mut random)).exp() as f32).collect();
    let labels = [rows as u64 / 100, 30].map(|levels| (0..rows).map(|_| random.u64(..levels)).collect::<Vec<_>>());
    [("x", &x), ("y", &y), ("weights", &weights)].into_iter().for_each(|(name, values)| dump("jobs", name, values));
    ["firm", "year"].into_iter().zip(&labels).for_each(|(name, labels)| dump("jobs", name, labels));
    let (x, y, weights) = (Matrix::row_major(x, rows, COLUMNS).unwrap(), Matrix::vector(y), Matrix::vector(weights));

    let names: Vec<String> = (0..COLUMNS).map(|column| format!("x{column}")).collect();
    let dataset = |engine: &Engine| -> Dataset {
        let mut data = engine.dataset();
        data.add_columns(&names, &x).and(data.add_columns(["y"], &y)).and(data.add_weights("w", &weights)).unwrap();
        data.add_factor("firm", labels[0].clone()).and(data.add_factor("year", labels[1].clone())).unwrap();
        data
    };
    let (gpu, cpu) = (crate::hardware(), Engine::new(Device::Cpu).unwrap());
    let on_device = gpu.as_ref().map(dataset);
    let ordering = median(|| {
        let (mut data, labels) = (cpu.dataset(), labels[0].clone());
        milliseconds(|| data.add_factor("firm", labels).unwrap()).0
    });
    report("ordering", "cpu", ordering, &[], &[]);

    for (job, covariance, weighted, dimensions) in JOBS {
        let from_host = || -> Source {
            let rows = if weighted { Rows::new(&x, &y).weights(&weights) } else { Rows::new(&x, &y) };
            labels[..dimensions].iter().fold(rows, |rows, labels| rows.cluster(labels)).into()
        };
        let resident = || -> Source {
            let selection = on_device.as_ref().unwrap().select("y", &names);
            let selection = if weighted { selection.weights("w") } else { selection };
            ["firm", "year"][..dimensions].iter().fold(selection, |selection, &name| selection.cluster(name)).into()
        };
        let places = [("gpu", gpu.as_ref()), ("host", gpu.as_ref()), ("cpu", Some(&cpu))];
        let places: Vec<_> = places.into_iter().filter(|(place, _)| wanted(&format!("{place}-{job}"))).collect();
        if places.is_empty() {
            continue;
        }
        let options = Options::default().covariance(covariance);
        let reference = cpu.fit_rows(from_host(), &options.clone().precision(Precision::Double)).unwrap();
        dump(job, "answer", &real::answer(&reference));
        for (place, engine) in places.into_iter().filter_map(|(place, engine)| Some((place, engine?))) {
            let source = || if place == "gpu" { resident() } else { from_host() };
            let ms = time(|| engine.fit_rows(source(), &options).unwrap());
            let fit = engine.fit_rows(source(), &options.clone().profile(true)).unwrap();
            report(job, place, ms, &real::digits(&reference, &fit), fit.kernels());
        }
    }
}
