//! A plain fit, with its table and its warnings.

use olsgpu::{Device, Engine, Matrix, Options};

fn main() -> olsgpu::Result<()> {
    let x = Matrix::row_major(&[1.0, 0.0, 2.0, 1.0, 3.0, 1.0, 4.0, 0.0, 5.0, 1.0, 6.0, 0.0], 6, 2)?;
    let y = Matrix::vector(&[3.1, 5.9, 8.2, 8.8, 12.1, 13.0]);
    let fit = Engine::new(Device::Auto)?.fit(&x, &y, &Options::default().names(["dose", "treated"]))?;
    println!("{fit}");
    Ok(())
}
