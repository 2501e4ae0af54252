//! A slope and a dummy for each of 200 shops, without the zeros.

use olsgpu::{Device, Engine, Matrix, Options};

fn main() -> olsgpu::Result<()> {
    let (rows, shops) = (20_000, 200);
    let (mut pointers, mut columns, mut values, mut y) = (vec![0], Vec::new(), Vec::new(), Vec::new());
    for row in 0..rows {
        let (shop, price) = (row % shops, (row as f64).sin());
        columns.extend([0, 1 + shop]);
        values.extend([price, 1.0]);
        pointers.push(columns.len());
        y.push(shop as f64 - 3.0 * price + (7.0 * row as f64).cos());
    }
    let x = Matrix::csr((rows, 1 + shops), pointers, columns, values)?;
    let fit = Engine::new(Device::Auto)?.fit(&x, &Matrix::vector(y), &Options::default().intercept(false))?;
    println!("{:?}", fit.terms()[0]);
    Ok(())
}
