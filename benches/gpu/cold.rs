//! The cold case, at k = 32: opening the device, a process's first fit, and a fit after a second of idleness.

use std::time::Duration;

use olsgpu::{Device, Engine, Options};

use crate::milliseconds;
use crate::problem::{Pool, Shape};

pub fn run() {
    let (open, engine) = milliseconds(|| Engine::new(Device::Gpu).unwrap());
    let pool = Pool::new(&engine);
    let problem = pool.problem(Shape { columns: 32, ..Shape::default() });
    let (x, y) = problem.resident(false);
    let fit = || {
        std::thread::sleep(Duration::from_secs(1));
        let (ms, fit) = milliseconds(|| engine.fit(&x, &y, &Options::default()).unwrap());
        crate::problem::agreement(&problem.reference, &fit);
        ms
    };
    println!("open\tfirst\tidle\n{open:.1}\t{:.1}\t{:.2}", fit(), fit());
}
