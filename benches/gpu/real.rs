//! Data as people have it: correlated, skewed, 0/1 and trending columns, a square, and half the slopes zero.

use olsgpu::{Engine, Fit, Matrix};
use rayon::prelude::*;

pub fn normal(random: &mut fastrand::Rng) -> f64 {
    // Twelve uniform bytes, which is near enough and ten times as fast.
    let sum: u32 = random.u128(..).to_ne_bytes()[..12].iter().map(|&byte| u32::from(byte)).sum();
    (f64::from(sum) + random.f64() - 1530.5) / 256.0
}

/// X by rows, and y. The errors grow with the second column, and the trend starts again after each `period` rows.
pub fn table(rows: usize, columns: usize, period: usize) -> (Vec<f32>, Vec<f32>) {
    const BLOCK: usize = 1 << 10;
    let (mut x, mut y) = (vec![0.0f32; rows * columns], vec![0.0f32; rows]);
    let slope = |column: usize| [0.5, 0.0, 0.0, -0.2, 0.0, 1.5, -2.0, 0.0][column % 8];
    x.par_chunks_mut(BLOCK * columns).zip(y.par_chunks_mut(BLOCK)).enumerate().for_each(|(block, (x, y))| {
        let mut random = fastrand::Rng::with_seed(fastrand::Rng::with_seed(block as u64).u64(..));
        for ((index, row), y) in (block * BLOCK..).zip(x.chunks_mut(columns)).zip(y) {
            let common = normal(&mut random);
            for column in 0..columns {
                let own = 0.7 * common + 0.7 * normal(&mut random);
                row[column] = match (column, column % 4) {
                    (3, _) => 1990.0 + 30.0 * (index % period) as f64 / period as f64,
                    (7, _) => f64::from(row[4]).powi(2),
                    (_, 0) => 40.0 + 10.0 * own,
                    (_, 1) => own.exp(),
                    (_, 2) => f64::from(own > 0.5),
                    _ => own,
                } as f32;
            }
            let mean: f64 = row.iter().enumerate().map(|(column, &value)| slope(column) * f64::from(value)).sum();
            *y = (400.0 + mean + (4.0 + f64::from(row[1])) * normal(&mut random)) as f32;
        }
    });
    (x, y)
}

pub fn widened(values: &[f32]) -> Vec<f64> {
    values.par_iter().map(|&value| value.into()).collect()
}

/// A matrix's values by rows, wherever it is.
pub fn fetched(engine: &Engine, matrix: &Matrix) -> Vec<f64> {
    engine.download(matrix).unwrap().to_vec().unwrap()
}

/// The coefficients and then their standard errors, as the peers read them.
pub fn answer(fit: &Fit) -> Vec<f64> {
    fit.coefficients().iter().chain(fit.std_errors().iter().flatten()).copied().collect()
}

/// The correct digits of the worst coefficient and of the worst standard error, given the right ones.
pub fn agreement(got: [&[f64]; 2], want: [&[f64]; 2]) -> [f64; 2] {
    [0, 1].map(|kind| {
        let error = |at: usize| (got[kind][at] - want[kind][at]).abs() / want[kind][at].abs().max(want[1][at]);
        -(0..want[kind].len()).map(|at| error(at).abs()).chain([1e-15]).max_by(f64::total_cmp).unwrap().log10()
    })
}

/// The agreement of a fit with the reference. It panics if the fit warns, or overstates its digits.
pub fn digits(reference: &Fit, fit: &Fit) -> [f64; 2] {
    let (got, want, terms) = (answer(fit), answer(reference), fit.coefficients().len());
    let found = agreement(got.split_at(terms).into(), want.split_at(terms).into());
    let of_errors = fit.std_error_digits().unwrap().min(reference.std_error_digits().unwrap());
    assert_eq!(fit.warnings(), []);
    assert!(found[0] >= fit.digits().min(reference.digits()) - 1.0 && found[1] >= of_errors - 0.3, "{found:?} digits");
    found
}

/// The worst agreement over tables of many fits, each as coefficients and standard errors. It panics if a row overstates
/// its digits, or has no fit where the reference has one.
pub fn table_digits(got: &[Vec<f64>; 2], want: &[Vec<f64>; 2], claimed: &[f64]) -> [f64; 2] {
    let terms = want[0].len() / claimed.len();
    let of_row = |row: usize| {
        let [got, want] = [got, want].map(|tables| tables.each_ref().map(|table| &table[row * terms..][..terms]));
        let found = (!want[0][0].is_nan()).then(|| agreement(got, want))?;
        assert!(found[0] >= claimed[row].min(10.0) - 1.0 && found[1] >= 3.0, "row {row} has {found:?} digits");
        Some(found)
    };
    let rows = (0..claimed.len()).into_par_iter().filter_map(of_row);
    rows.reduce_with(|a, b| [a[0].min(b[0]), a[1].min(b[1])]).expect("some row has a fit")
}
