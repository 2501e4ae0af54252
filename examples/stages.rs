//! The four stages one by one. C is made once, and then gives the coefficients for any y.

use olsgpu::{Device, Engine, Matrix, Options};

fn main() -> olsgpu::Result<()> {
    let x = Matrix::vector(&[1.0, 2.0, 3.0, 4.0]);
    let a = Engine::new(Device::Auto)?.gram(&x, &Options::default())?;
    println!("A = XᵀX: {:?}", a.to_vec()?);
    let b = a.invert()?;
    println!("B = A⁻¹: {:?}, to {} digits", b.to_vec()?, b.digits());
    let c = b.project(&x)?;
    println!("C = BXᵀ: {:?}", c.to_vec()?);
    for y in [[3.0, 4.0, 8.0, 9.0], [4.0, 3.0, 2.0, 1.0]] {
        println!("D = Cy:  {:?}", c.apply(&Matrix::vector(&y))?.values);
    }
    Ok(())
}
