//! Generated groups, on which the variants that sum them are timed and their answers checked.

use std::time::Duration;

use super::clock::Clock;
use super::trial::scattered;
use crate::data::Values;
use crate::{Device, Engine, Groups, Matrix, Options, Precision, Result, Rows, Variant};

pub const COLUMNS: usize = 8;
const ROWS: usize = 256;

/// The variant's median time on about so many values of X.
pub fn time(engine: &Engine, variant: &'static Variant, values: usize) -> Result<Duration> {
    let (count, width) = (values / COLUMNS / ROWS, COLUMNS + 1);
    let values =
        Values::rounded((0..count * ROWS * width).map(|index| scattered(index).into()).collect(), variant.input());
    let both = Matrix::row_major(values, count * ROWS, width)?;
    let (x, y, groups) = (both.some_columns(1..width), both.some_columns(0..1), Groups::from_sizes(vec![ROWS; count]));
    let last = (count - 1) * ROWS..count * ROWS;
    let reference = Engine::new(Device::Cpu)?.fit(&x.part(last.clone()), &y.part(last), &Options::default())?;

    let rows = Rows::new(&engine.upload(&x)?, &engine.upload(&y)?);
    let options = Options::default().precision(Precision::of(variant.number())).pin(variant).profile(true);
    let table = || engine.tabulate_groups(&rows, &groups, &options);
    let answer = engine.download(&table()?.coefficients.part(count - 1..count))?.to_vec()?;
    let is_right = answer.iter().zip(reference.coefficients()).all(|(got, want)| (got - want).abs() < 1e-4);
    Clock::new(engine.gpu()?).time(variant, is_right, || Ok(table()?.kernels))
}
