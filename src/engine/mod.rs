//! The public calls: an engine, and the stages and sums that it hands out.

mod accumulator;
mod adapters;
mod dataset;
mod gram;
mod many;
mod product;
mod projection;
mod residuals;
mod second_pass;
mod transfer;
pub mod tune;
pub mod workers;

pub use accumulator::Accumulator;
pub use adapters::{Adapter, adapters};
pub use dataset::{Dataset, Selection};
pub use gram::Gram;
pub use product::Product;
pub use projection::{Coefficients, Projection};
pub use residuals::{Leverage, Residuals};
pub use second_pass::SecondPass;
pub use workers::Pending;

use std::fmt;
use std::sync::{Arc, OnceLock};

use futures_lite::future::block_on;

use crate::backend::{Place, Router};
use crate::data::{Design, Matrix, Rows, Shape, Source};
use crate::device::{Gpu, Traffic, adapter};
use crate::estimate::ols;
use crate::inference::Fit;
use crate::options::Options;
use crate::{Error, Result};
use workers::Workers;

/// Where an [`Engine`] runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Device {
    /// A hardware GPU where that is faster, counting the time to open it. The CPU otherwise,
    /// where there is no such GPU, for a precision or a size that is beyond it, and when it fails.
    /// A fit's [notes](crate::Summary::notes) then name the failure.
    #[default]
    Auto,
    /// The CPU engine.
    Cpu,
    /// The best adapter, a software one included. A failure of the device is an error, and never moves the work to the CPU.
    Gpu,
    /// The same on the adapter at this position in [`adapters`](crate::adapters).
    Index(usize),
}

/// Runs fits. Make one and share it: it keeps its compiled kernels and buffers,
/// is cheap to clone, and takes work from any number of threads.
#[derive(Clone)]
pub struct Engine {
    router: Arc<Router>,
    workers: Arc<OnceLock<Arc<Workers>>>,
}

impl Engine {
    /// An engine on that device. `Auto` and `Cpu` cannot fail, and open nothing yet.
    pub fn new(device: Device) -> Result<Self> {
        Self::open(device, false)
    }

    /// The same, asking the adapter only for what WebGPU guarantees: the default limits and no f64.
    pub fn portable(device: Device) -> Result<Self> {
        Self::open(device, true)
    }

    /// An engine on the caller's own device, whose buffers it can then fit in place.
    ///
    /// It uses `SHADER_F64`, `SHADER_INT64`, `TIMESTAMP_QUERY` and `PIPELINE_CACHE` if the device has them, and on
    /// NVIDIA cards `SHADER_F16` with `EXPERIMENTAL_COOPERATIVE_MATRIX`. It leaves the device's error handlers alone.
    pub fn from_wgpu(device: &wgpu::Device, queue: &wgpu::Queue) -> Self {
        Self::on(Gpu::new(device.clone(), queue.clone()))
    }

    pub(crate) fn on(gpu: Gpu) -> Self {
        Self::with(Router::new(Some(Some(Arc::new(gpu))), false))
    }

    fn open(device: Device, portable: bool) -> Result<Self> {
        let index = match device {
            Device::Auto => return Ok(Self::with(Router::new(None, portable))),
            Device::Cpu => return Ok(Self::with(Router::new(Some(None), portable))),
            Device::Gpu => 0,
            Device::Index(index) => index,
        };
        let adapters = block_on(adapter::adapters());
        let missing =
            if adapters.is_empty() { Error::NoAdapter } else { Error::NoSuchAdapter { index, count: adapters.len() } };
        block_on(adapter::open(adapters.get(index).ok_or(missing)?, portable)).map(Self::on)
    }

    fn with(router: Router) -> Self {
        Self { router: Arc::new(router), workers: Arc::default() }
    }

    /// The most device memory that this engine and its clones hold at once, besides the matrices and datasets that they return.
    ///
    /// Work that would exceed it, or the device's own memory, is done again in smaller chunks. If even XᵀX and its
    /// inverse do not fit, the result is [`Error::OutOfMemory`]. By default there is no budget.
    pub fn set_memory_budget(&self, bytes: u64) {
        self.router.set_budget(bytes);
    }

    /// The device and queue with which to make buffers for this engine, or `None` if it has only the CPU.
    pub fn wgpu(&self) -> Option<(&wgpu::Device, &wgpu::Queue)> {
        self.router.gpu().map(|gpu| (&gpu.device, &gpu.queue))
    }

    /// What has crossed between the host and this engine's device. It is for tests and benchmarks, and may change.
    #[doc(hidden)]
    pub fn traffic(&self) -> Traffic {
        self.router.opened().map(|gpu| gpu.traffic()).unwrap_or_default()
    }

    pub(crate) fn gpu(&self) -> Result<&Arc<Gpu>> {
        self.router.gpu().ok_or(Error::NoAdapter)
    }

    pub(crate) fn router(&self) -> &Router {
        &self.router
    }

    /// Whether the two are clones.
    #[cfg(feature = "tables")]
    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.router, &other.router)
    }

    /// Runs `work` on a worker thread.
    pub(crate) fn spawn<T: Send + 'static>(
        &self,
        options: &Options,
        work: impl AsyncFnOnce(&Router, &Options) -> Result<T> + Send + 'static,
    ) -> Pending<T> {
        let (router, options) = (self.router.clone(), options.clone());
        let workers = self.workers.get_or_init(Workers::start);
        workers.spawn(async move || options.unless_interrupted(work(&router, &options)).await)
    }

    pub(crate) fn place(&self, shape: Shape, options: &Options) -> Place {
        self.router.place(shape, options)
    }

    /// Fits y on the columns of X, and blocks until it is done.
    pub fn fit(&self, x: &Matrix, y: &Matrix, options: &Options) -> Result<Fit> {
        self.fit_rows(Rows::new(x, y), options)
    }

    /// Starts the same fit on owned or device data, and returns at once.
    ///
    /// ```
    /// # use olsgpu::{Device, Engine, Matrix, Options};
    /// let (x, y) = (Matrix::vector(vec![1.0, 2.0, 3.0, 4.0]), Matrix::vector(vec![3.0, 4.0, 8.0, 9.0]));
    /// let mut pending = Engine::new(Device::Auto)?.spawn_fit(&x, &y, &Options::default());
    /// let fit = loop {
    ///     if let Some(fit) = pending.try_take() {
    ///         break fit?;
    ///     }
    /// };
    /// assert_eq!(fit.n_obs(), 4);
    /// # Ok::<(), olsgpu::Error>(())
    /// ```
    pub fn spawn_fit(&self, x: &Matrix<'static>, y: &Matrix<'static>, options: &Options) -> Pending<Fit> {
        self.spawn_fit_rows(Rows::new(x, y), options)
    }

    /// Fits [`Rows`], which may have weights and clusters, or a [`Source`] of them in chunks. It blocks until it is done.
    ///
    /// ```
    /// # use olsgpu::{Covariance, Device, Engine, Matrix, Options, Rows, Source};
    /// let (x, y) = (Matrix::vector(&[1.0, 2.0, 3.0, 4.0]), Matrix::vector(&[3.0, 4.0, 8.0, 9.0]));
    /// let chunk = Rows::new(&x, &y).weights(&Matrix::vector(&[1.0, 2.0, 2.0, 1.0]));
    /// let source = Source::replay(|| (0..5).map(|_| Ok::<_, std::io::Error>(chunk.clone())));
    /// let fit = Engine::new(Device::Auto)?.fit_rows(source, &Options::default().covariance(Covariance::Hc1))?;
    /// assert_eq!(fit.n_obs(), 20);
    /// # Ok::<(), olsgpu::Error>(())
    /// ```
    pub fn fit_rows<'a>(&self, rows: impl Into<Source<'a>>, options: &Options) -> Result<Fit> {
        options.block_on(ols::routed(&self.router, rows.into(), options))
    }

    /// Starts the same fit on rows that borrow nothing, and returns at once.
    pub fn spawn_fit_rows(&self, rows: impl Into<Source<'static>>, options: &Options) -> Pending<Fit> {
        let source = rows.into();
        self.spawn(options, async move |router, options| ols::routed(router, source, options).await)
    }

    /// The first stage on its own: A = XᵀX, with a column of ones in front for an intercept.
    ///
    /// `Precision::Auto` means `Double` here, or `Extended` for a small X.
    ///
    /// ```
    /// # use olsgpu::{Device, Engine, Matrix, Options};
    /// let x = Matrix::vector(&[1.0, 2.0, 3.0, 4.0]);
    /// let c = Engine::new(Device::Auto)?.gram(&x, &Options::default())?.invert()?.project(&x)?;
    /// assert!((c.apply(&Matrix::vector(&[3.0, 4.0, 8.0, 9.0]))?.values[1] - 2.2).abs() < 1e-12);
    /// # Ok::<(), olsgpu::Error>(())
    /// ```
    pub fn gram(&self, x: &Matrix, options: &Options) -> Result<Gram> {
        let design = Design::without_response(x, options.intercept)?;
        options.block_on(Gram::new(&self.place(design.shape(), options), &design, options))
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let adapter = self.router.opened().map(|gpu| &gpu.info.name);
        f.debug_struct("Engine").field("adapter", &adapter).field("auto", &self.router.auto).finish_non_exhaustive()
    }
}
