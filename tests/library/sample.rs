//! Test data, and the ways to lay it out.

use fastrand::Rng;

use super::engines::{CPU, GPU, PORTABLE, store};
use crate::backend::{Backend, Place};
use crate::estimate::ols::fit;
use crate::solve::input::Input;
use crate::{Engine, Fit, Matrix, Options, Rows};

#[derive(Clone, Copy, Debug)]
pub enum Order {
    Rows,
    Columns,
    /// With an offset, and NaN in gaps between both rows and columns.
    Gaps,
    /// For X alone.
    Csr,
    Csc,
}

pub const ORDERS: [Order; 3] = [Order::Rows, Order::Columns, Order::Gaps];

#[derive(Clone)]
pub struct Sample {
    /// By rows.
    pub x: Vec<f64>,
    pub y: Vec<f64>,
    pub columns: usize,
    pub as_f32: bool,
}

pub fn normal(random: &mut Rng) -> f64 {
    (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos()
}

/// CSR or CSC from entries of (row, column, value), which keep their order within a line.
pub fn compress(
    shape: (usize, usize),
    entries: &[(usize, usize, f64)],
    by_rows: bool,
    as_f32: bool,
) -> Matrix<'static> {
    let mut entries: Vec<_> =
        entries.iter().map(|&(i, j, value)| if by_rows { (i, j, value) } else { (j, i, value) }).collect();
    entries.sort_by_key(|entry| entry.0);
    let lines = if by_rows { shape.0 } else { shape.1 };
    let pointers: Vec<usize> = (0..=lines).map(|line| entries.partition_point(|entry| entry.0 < line)).collect();
    let indices: Vec<i64> = entries.iter().map(|entry| entry.1 as i64).collect();
    let values = store(entries.iter().map(|entry| entry.2).collect(), as_f32, None);
    if by_rows { Matrix::csr(shape, pointers, indices, values) } else { Matrix::csc(shape, pointers, indices, values) }
        .unwrap()
}

impl Sample {
    /// `fill` writes a row of X and returns its y. With `as_f32` every value is then rounded to f32.
    pub fn new(
        rows: usize,
        columns: usize,
        as_f32: bool,
        seed: u64,
        mut fill: impl FnMut(usize, &mut [f64], &mut Rng) -> f64,
    ) -> Self {
        let mut random = Rng::with_seed(seed);
        let mut x = vec![0.0; rows * columns];
        let mut y: Vec<f64> =
            x.chunks_mut(columns).enumerate().map(|(index, row)| fill(index, row, &mut random)).collect();
        if as_f32 {
            x.iter_mut().chain(&mut y).for_each(|value| *value = f64::from(*value as f32));
        }
        Self { x, y, columns, as_f32 }
    }

    /// Independent N(1, 1) columns, each |β| between 1 and 2, and R² near a half.
    pub fn easy(rows: usize, columns: usize, as_f32: bool) -> Self {
        Self::new(rows, columns, as_f32, (rows + columns) as u64, |_, row, random| {
            row.fill_with(|| 1.0 + normal(random));
            let slope =
                |column: usize| (1.1 + 0.2 * (column % 5) as f64) * if column.is_multiple_of(2) { 1.0 } else { -1.0 };
            1.5 + row.iter().enumerate().map(|(column, value)| slope(column) * value).sum::<f64>()
                + 1.5 * (columns as f64).sqrt() * normal(random)
        })
    }

    pub fn rows(&self) -> usize {
        self.y.len()
    }

    pub fn row(&self, index: usize) -> &[f64] {
        &self.x[index * self.columns..][..self.columns]
    }

    pub fn take(&self, rows: impl Iterator<Item = usize> + Clone) -> Self {
        let x = rows.clone().flat_map(|row| self.row(row)).copied().collect();
        Self { x, y: rows.map(|row| self.y[row]).collect(), columns: self.columns, as_f32: self.as_f32 }
    }

    /// The same without these columns.
    pub fn without(&self, left_out: &[usize]) -> Self {
        let x = self
            .x
            .iter()
            .enumerate()
            .filter(|(index, _)| !left_out.contains(&(index % self.columns)))
            .map(|(_, &value)| value)
            .collect();
        Self { x, y: self.y.clone(), columns: self.columns - left_out.len(), as_f32: self.as_f32 }
    }

    pub fn laid_out(&self, order: Order, on: Option<&Engine>) -> (Matrix<'static>, Matrix<'static>) {
        let lay = |values: &[f64], columns: usize| {
            let rows = self.rows();
            let (strides, offset) = match order {
                Order::Rows | Order::Csr | Order::Csc => ((columns, 1), 0),
                Order::Columns => ((1, rows), 0),
                Order::Gaps => ((2 * columns + 1, 2), 3),
            };
            let mut laid = vec![f64::NAN; offset + (rows - 1) * strides.0 + (columns - 1) * strides.1 + 1];
            for (index, &value) in values.iter().enumerate() {
                laid[offset + index / columns * strides.0 + index % columns * strides.1] = value;
            }
            Matrix::strided(store(laid, self.as_f32, on), (rows, columns), strides, offset).unwrap()
        };
        let x = match order {
            Order::Csr | Order::Csc => {
                let at = |(index, &value): (usize, &f64)| (index / self.columns, index % self.columns, value);
                let entries: Vec<_> = self.x.iter().enumerate().map(at).filter(|entry| entry.2 != 0.0).collect();
                let x = compress((self.rows(), self.columns), &entries, matches!(order, Order::Csr), self.as_f32);
                on.map_or(x.clone(), |engine| engine.upload(&x).unwrap())
            }
            _ => lay(&self.x, self.columns),
        };
        (x, lay(&self.y, 1))
    }

    pub fn fit(&self, engine: &Engine, options: &Options) -> Fit {
        let (x, y) = self.laid_out(Order::Rows, None);
        engine.fit(&x, &y, options).unwrap()
    }

    /// The default fit in a place that no public engine would choose.
    pub fn fit_at(&self, place: &Place) -> Fit {
        let ((x, y), options) = (self.laid_out(Order::Rows, None), Options::default());
        futures_lite::future::block_on(async {
            let mut input = Input::new(Rows::new(&x, &y).into(), &options).await.unwrap();
            fit(&mut Backend::new(place, &options), &mut input, &options).await.unwrap()
        })
    }

    /// The fit by each engine from host memory, and by the GPU from its own.
    pub fn fit_everywhere(&self, options: &Options) -> Vec<(&'static str, Fit)> {
        let (host, resident) = (self.laid_out(Order::Rows, None), self.laid_out(Order::Rows, Some(&GPU)));
        let ways: [(_, &Engine, _); 4] =
            [("cpu", &CPU, &host), ("gpu", &GPU, &host), ("portable", &PORTABLE, &host), ("resident", &GPU, &resident)];
        ways.map(|(name, engine, (x, y))| {
            (name, engine.fit(x, y, options).unwrap_or_else(|error| panic!("{name}: {error}")))
        })
        .into()
    }
}
