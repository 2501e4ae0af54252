//! Rows that are never all in memory: pushed as they come, or from a source that can be read again.

use std::convert::Infallible;

use olsgpu::{Covariance, Device, Engine, Matrix, Options, Rows, Source};

fn chunk(number: u32) -> Rows<'static> {
    let x: Vec<f64> = (10_000 * number..10_000 * (number + 1)).map(f64::from).collect();
    let y: Vec<f64> = x.iter().map(|x| 5.0 + 2.0 * x + 100.0 * x.sin()).collect();
    Rows::new(&Matrix::vector(x), &Matrix::vector(y))
}

fn main() -> olsgpu::Result<()> {
    let engine = Engine::new(Device::Auto)?;
    let mut sums = engine.accumulator(&Options::default())?;
    for number in 0..3 {
        sums.push(&chunk(number))?;
        println!("After {} rows: {:?}", sums.n_obs(), sums.solve()?.coefficients());
    }

    let source = Source::replay(|| (0..20).map(|number| Ok::<_, Infallible>(chunk(number))));
    println!("{}", engine.fit_rows(source, &Options::default().covariance(Covariance::Hc1))?);
    Ok(())
}
