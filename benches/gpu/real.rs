//! Data as people have it: correlated, skewed, 0/1 and trending columns, a square, and half the slopes zero.

use olsgpu::Fit;
use rayon::prelude::*;

pub fn normal(random: &mut fastrand::Rng) -> f64 {
    // Twelve uniform bytes, which is near enough and ten times as fast.
    let sum: u32 = random.u128(..).to_ne_bytes()[..12].iter().map(|&byte| u32::from(byte)).sum();
    (f64::from(sum) + random.f64() - 1530.5) / 256.0
}

/// X by rows, and y. The errors grow with the second column.
pub fn table(rows: usize, columns: usize) -> (Vec<f32>, Vec<f32>) {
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
                    (3, _) => 1990.0 + 30.0 * index as f64 / rows as f64,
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

/// The correct digits of the worst coefficient and of the worst standard error. It panics if the fit overstates either.
pub fn digits(reference: &Fit, fit: &Fit) -> [f64; 2] {
    let pairs = || fit.std_errors().iter().zip(reference.std_errors());
    let worst = pairs().map(|(got, want)| (got.unwrap() / want.unwrap() - 1.0).abs()).fold(1e-15, f64::max);
    let claimed = fit.std_error_digits().unwrap().min(reference.std_error_digits().unwrap());
    assert!(-worst.log10() >= claimed - 0.3, "the standard errors are off by {worst:e}");
    [crate::problem::agreement(reference, fit), -worst.log10()]
}
