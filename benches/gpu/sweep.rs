//! Every workgroup size of every stage and k bucket, by timestamp queries. The `full-grid` feature adds sizes.

use olsgpu::{Device, Engine};

pub fn run() {
    let engine = Engine::new(Device::Gpu).unwrap();
    println!("family\tk\tworkgroup\tms\tchosen");
    for timing in engine.time_variants(crate::values(), |variant| crate::wanted(variant.name())).unwrap() {
        let (family, size) = timing.variant.name().rsplit_once("_w").unwrap();
        let time = timing.time.unwrap_or_else(|error| panic!("{}: {error}", timing.variant.name()));
        println!("{family}\t{}\t{size}\t{:.4}\t{}", timing.columns, time.as_secs_f64() * 1e3, timing.chosen);
    }
}
