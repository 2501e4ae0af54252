//! Products with a sparse matrix.

use super::Pending;
use crate::backend::{self, Router};
use crate::data::Matrix;
use crate::device::DeviceInfo;
use crate::device::kernel::KernelRun;
use crate::{Engine, Options, Result};

/// The result of [`Engine::multiply`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Product {
    /// On the device if either operand was, and otherwise in host memory.
    pub matrix: Matrix<'static>,
    /// Where it was computed.
    pub device: DeviceInfo,
    /// The variants that ran.
    pub kernels: Vec<KernelRun>,
}

impl Engine {
    /// A·B, where at least one is sparse. It blocks until it is done.
    ///
    /// | A | B | the product | fastest with |
    /// |---|---|---|---|
    /// | dense | sparse | dense, by rows (DSMM) | B as CSC |
    /// | sparse | dense | dense, by columns | A as CSR |
    /// | sparse | sparse | CSR with sorted columns (SpGEMM) | both as CSR |
    ///
    /// An operand in the other format is converted on the host. The product is f32 if both are, and otherwise f64,
    /// which a GPU must then have. An entry whose terms cancel stays, as an explicit zero. The same call gives the
    /// same bits on every run. Of the options, only pins, profiling and the interrupt apply.
    ///
    /// ```
    /// use olsgpu::{Device, Engine, Matrix, Options};
    ///
    /// let a = Matrix::csr((2, 2), &[0, 1, 3], &[1, 0, 1], &[2.0, 3.0, 4.0])?;
    /// let squared = Engine::new(Device::Auto)?.multiply(&a, &a, &Options::default())?;
    /// assert_eq!(squared.matrix.to_vec()?, [6.0, 8.0, 12.0, 22.0]);
    /// # Ok::<(), olsgpu::Error>(())
    /// ```
    pub fn multiply(&self, a: &Matrix, b: &Matrix, options: &Options) -> Result<Product> {
        options.block_on(multiply(self.router(), a, b, options))
    }

    /// Starts the same product of owned or device data, and returns at once.
    pub fn spawn_multiply(&self, a: &Matrix<'static>, b: &Matrix<'static>, options: &Options) -> Pending<Product> {
        let (a, b) = (a.clone(), b.clone());
        self.spawn(options, async move |router, options| multiply(router, &a, &b, options).await)
    }
}

async fn multiply(router: &Router, a: &Matrix<'_>, b: &Matrix<'_>, options: &Options) -> Result<Product> {
    let (matrix, device, kernels) = backend::multiply(router, a, b, options).await?;
    Ok(Product { matrix, device, kernels })
}
