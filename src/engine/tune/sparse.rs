//! A generated sparse problem, on which one kernel's variants are timed and their answers checked.

use std::time::Duration;

use super::clock::Clock;
use super::trial::scattered;
use crate::data::{Builder, Parts, Values};
use crate::device::kernel::Kernel;
use crate::{Device, Engine, KernelRun, MAX_COLUMNS, Matrix, Number, Options, Precision, Result, Variant};

/// What a variant is timed at: X's columns, a dense matrix's rows, or the products in a row.
pub fn size(variant: &Variant) -> usize {
    match (variant.kernel, variant.k_bucket()) {
        (Kernel::SparseGram, _) => 1024,
        (Kernel::SparseDsmm, MAX_COLUMNS) => 256,
        (Kernel::SparseSort, MAX_COLUMNS) => 1024,
        (Kernel::SparseMerge, _) => 4096,
        (_, bucket) => bucket,
    }
}

/// Each row has one entry in each of `each` equal bands of the columns.
fn random(rows: usize, columns: usize, each: usize, stored: Number) -> Matrix<'static> {
    let (mut built, band) = (Builder::default(), columns / each);
    for row in 0..rows {
        built.push_line((0..each).map(|part| {
            let [place, value] = [0, 1].map(|draw| f64::from(scattered(2 * (row * each + part) + draw)));
            ((part * band + (0.5 * place * band as f64) as usize) as u32, 0.5 + value)
        }));
    }
    built.into_rows(columns, stored)
}

pub struct Trial<'e> {
    engine: &'e Engine,
    a: Matrix<'static>,
    /// None for the gram of A.
    b: Option<Matrix<'static>>,
    /// From the CPU engine.
    reference: Vec<f64>,
    clock: Clock,
}

/// The indices, if there are any, and then the values.
fn contents(matrix: &Matrix) -> Vec<f64> {
    let (Parts::Csr { indices, .. }, Some(lines)) = (matrix.parts(), matrix.lines()) else {
        return matrix.to_vec().unwrap_or_default();
    };
    let indices = indices.to_vec().into_iter().flatten().map(|index| index as f64);
    indices.chain((0..lines.entries()).map(|entry| lines.value(entry))).collect()
}

impl<'e> Trial<'e> {
    /// With about as much work as a dense trial on so many `values`.
    pub fn new(engine: &'e Engine, variant: &Variant, values: usize) -> Result<Self> {
        let (size, stored, cpu) = (size(variant), variant.input(), Engine::new(Device::Cpu)?);
        let (options, clock) = (Options::default().precision(Precision::Double), Clock::new(engine.gpu()?));
        if variant.kernel == Kernel::SparseGram {
            let a = random(values / 128, size, 10, stored);
            return Ok(Self { engine, reference: cpu.gram(&a, &options)?.to_vec()?, a, b: None, clock });
        }
        let (a, b) = if variant.kernel == Kernel::SparseDsmm {
            let order = values / 8 / size.max(32);
            let dense = Values::rounded((0..size * order).map(|index| scattered(index).into()).collect(), stored);
            (Matrix::column_major(dense, size, order)?, random(order, order, 16, stored).transposed())
        } else {
            let order = (values / 8 / size).max(size.isqrt());
            (random(order, order, size.isqrt(), stored), random(order, 16 * size, size.isqrt(), stored))
        };
        let reference = contents(&cpu.multiply(&a, &b, &options)?.matrix);
        Ok(Self { engine, a: engine.upload(&a)?, b: Some(engine.upload(&b)?), reference, clock })
    }

    /// The variant's median time in work that it is pinned to, if the answer is right.
    pub fn time(&self, variant: &'static Variant) -> Result<Duration> {
        let options = Options::default().precision(Precision::of(variant.number())).pin(variant).profile(true);
        let answer = match &self.b {
            None => self.engine.gram(&self.a, &options)?.to_vec()?,
            Some(b) => contents(&self.engine.download(&self.engine.multiply(&self.a, b, &options)?.matrix)?),
        };
        let tolerance = if variant.number() == Number::F32 { 1e-5 } else { 1e-12 };
        let is_right = answer.len() == self.reference.len()
            && answer.iter().zip(&self.reference).all(|(got, want)| (got - want).abs() <= tolerance * want.abs());
        self.clock.time(variant, is_right, || -> Result<Vec<KernelRun>> {
            Ok(match &self.b {
                None => self.engine.gram(&self.a, &options)?.kernels().to_vec(),
                Some(b) => self.engine.multiply(&self.a, b, &options)?.kernels,
            })
        })
    }
}
