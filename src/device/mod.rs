//! The device: adapters, the choice of variant, pipelines, buffers, submission, upload, readback and timing.

pub mod adapter;
mod batch;
mod cache;
mod copies;
mod info;
mod instance;
pub mod kernel;
mod loss;
mod memory;
mod pipeline;
mod pool;
mod readback;
mod receipts;
mod spares;
mod timing;
mod traffic;
mod upload;

pub use batch::{Batch, Grid};
pub use copies::Copies;
pub use info::{DeviceInfo, DeviceKind};
pub use pool::Region;
pub use spares::Spares;
pub use traffic::Traffic;
pub use upload::Ring;

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use futures_channel::oneshot;
use futures_lite::future;
use wgpu::ErrorFilter;

use crate::number::Number;
use crate::{Error, Result};
use cache::Cache;
use kernel::{DeviceCaps, Tuning};

const TUNING: &str = "tuning";

/// One open device and everything that is kept for it.
pub struct Gpu {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub caps: DeviceCaps,
    pub info: wgpu::AdapterInfo,
    /// Whether wgpu keeps its run-time checks in every shader. Tests set it.
    pub always_check: bool,
    cache: Option<Cache>,
    tuning: Mutex<Arc<Tuning>>,
    pipelines: pipeline::Pipelines,
    pub memory: Arc<memory::Memory>,
    pool: Arc<pool::Pool>,
    staging: Mutex<Vec<upload::Slot>>,
    /// Keeps one block of mappable memory partly free. Staging buffers fill theirs exactly and an empty one is freed, so each
    /// submission's few constants would otherwise make and free a block of 64 MiB, which takes longer than a small fit.
    anchor: OnceLock<wgpu::Buffer>,
    /// The same for the device's own blocks that held the last large product, each with the size of what it held.
    product_anchors: Mutex<[Option<(u64, wgpu::Buffer)>; 2]>,
    /// The number types that have been self-tested, and whether they passed.
    pub verdicts: Mutex<HashMap<Number, bool>>,
    /// The same for the cooperative variants, by name.
    pub variant_verdicts: Mutex<HashMap<&'static str, bool>>,
    /// Held from writing a submission's constants until it is submitted. Otherwise another thread's submission could
    /// carry them, and if the device dropped that one, this one's kernels would run on stale bounds.
    submitting: Mutex<()>,
    /// What we were doing when the device was lost, where that is known to be the cause.
    cause_of_loss: OnceLock<String>,
    traffic: Mutex<Traffic>,
}

/// Nothing behind these locks can be left half-changed, so a panic elsewhere does not matter.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn failure(error: impl ToString) -> Error {
    Error::Device { message: error.to_string() }
}

/// A mapping that has been asked for.
type Mapping = oneshot::Receiver<Result<(), wgpu::BufferAsyncError>>;

fn map(buffer: &wgpu::Buffer, mode: wgpu::MapMode) -> Mapping {
    let (sender, receiver) = oneshot::channel();
    buffer.map_async(mode, .., move |result| drop(sender.send(result)));
    receiver
}

impl Gpu {
    pub fn new(device: wgpu::Device, queue: wgpu::Queue) -> Self {
        Self::with_cache(device, queue, cache::default_folder())
    }

    pub fn with_cache(device: wgpu::Device, queue: wgpu::Queue, folder: Option<PathBuf>) -> Self {
        let info = device.adapter_info();
        let cache = folder.map(|folder| Cache::new(folder, &device));
        let tuning = cache
            .as_ref()
            .and_then(|cache| cache.read(TUNING))
            .map(|text| Tuning::from_text(&String::from_utf8_lossy(&text)));
        Self {
            always_check: false,
            tuning: Mutex::new(tuning.unwrap_or_default().into()),
            cache,
            caps: DeviceCaps::of(&device),
            queue,
            device,
            info,
            pipelines: Default::default(),
            memory: Default::default(),
            pool: Default::default(),
            staging: Default::default(),
            anchor: Default::default(),
            product_anchors: Default::default(),
            verdicts: Default::default(),
            variant_verdicts: Default::default(),
            submitting: Default::default(),
            cause_of_loss: Default::default(),
            traffic: Default::default(),
        }
    }

    pub fn tuning(&self) -> Arc<Tuning> {
        lock(&self.tuning).clone()
    }

    /// It takes effect even if it cannot be saved.
    pub fn set_tuning(&self, tuning: Tuning) -> Result<(), (PathBuf, io::Error)> {
        let text = tuning.to_text();
        *lock(&self.tuning) = tuning.into();
        self.cache
            .as_ref()
            .map_or(Ok(()), |cache| cache.write(TUNING, text.as_bytes()).map_err(|error| (cache.path(TUNING), error)))
    }

    /// Runs wgpu calls so that their errors come back here, and never reach the
    /// handlers of a device that belongs to the caller.
    pub async fn checked<T>(&self, calls: impl FnOnce() -> T) -> Result<T> {
        let [internal, validation, memory] = [ErrorFilter::Internal, ErrorFilter::Validation, ErrorFilter::OutOfMemory]
            .map(|filter| self.device.push_error_scope(filter));
        let value = calls();
        let (memory, validation, internal) = (memory.pop(), validation.pop(), internal.pop());
        if let Some(loss) = self.loss() {
            return Err(loss);
        }
        if memory.await.is_some() {
            return Err(Error::OutOfMemory);
        }
        validation.await.or(internal.await).map_or(Ok(value), |error| Err(failure(error)))
    }

    /// Polls the device until a mapping is done. Natively nothing else would finish it.
    ///
    /// It spins at first: a blocking wait adds about as much time as a small kernel
    /// takes, and holds locks that other users of the device need.
    async fn mapped(&self, mut mapping: Mapping) -> Result<()> {
        let start = Instant::now();
        let spin = if self.caps.software { Duration::ZERO } else { Duration::from_millis(20) };
        loop {
            self.poll(false)?;
            if let Some(result) = mapping.try_recv().map_err(|error| self.blame(error))? {
                return result.map_err(|error| self.blame(error));
            }
            if start.elapsed() < spin {
                thread::yield_now();
            } else {
                thread::sleep(Duration::from_micros(100));
            }
            // Lets a worker abandon the fit if its handle was dropped.
            future::yield_now().await;
        }
    }
}
