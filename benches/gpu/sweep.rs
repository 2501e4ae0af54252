//! Every workgroup size of every stage and k bucket, by timestamp queries. The `full-grid` feature adds sizes.

use olsgpu::{Device, Engine};

pub fn run() {
    let engine = Engine::new(Device::Gpu).unwrap();
    for timing in engine.time_variants(crate::values(), |variant| crate::wanted(variant.name())).unwrap() {
        let (name, role) = (timing.variant.name(), if timing.chosen { "chosen" } else { "rival" });
        let time = timing.time.unwrap_or_else(|error| panic!("{name}: {error}"));
        crate::report(name, role, time.as_secs_f64() * 1e3, &[], &[]);
    }
}
