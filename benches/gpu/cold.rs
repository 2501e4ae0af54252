//! The cold case, at k = 32: opening the device, a process's first fit, and a fit after a second of idleness.

use std::time::Duration;

use olsgpu::{Device, Engine, Matrix, Options, Precision};

use crate::{milliseconds, real, report};

pub fn run() {
    let (open, engine) = milliseconds(|| Engine::new(Device::Gpu).unwrap());
    report("open", "gpu", open, &[], &[]);
    let rows = crate::values() / 32;
    let (x, y) = real::table(rows, 32, rows);
    let (x, y) = (Matrix::row_major(x, rows, 32).unwrap(), Matrix::vector(y));
    let exact = Options::default().precision(Precision::Double);
    let reference = Engine::new(Device::Cpu).unwrap().fit(&x, &y, &exact).unwrap();
    let (x, y) = (engine.upload(&x).unwrap(), engine.upload(&y).unwrap());
    for case in ["first", "idle"] {
        std::thread::sleep(Duration::from_secs(1));
        let (ms, fit) = milliseconds(|| engine.fit(&x, &y, &Options::default()).unwrap());
        report(case, "gpu", ms, &real::digits(&reference, &fit), &[]);
    }
}
