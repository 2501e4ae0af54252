//! Decides where each piece of work runs.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, OnceLock};

use futures_lite::future::block_on;

use crate::data::Shape;
use crate::device::{Gpu, adapter};
use crate::options::Options;

/// Where a piece of work is to run.
#[derive(Clone, Default)]
pub struct Place {
    /// None for the CPU engine.
    pub gpu: Option<Arc<Gpu>>,
    /// Whether it may move to the CPU, for a precision that the GPU lacks or after the GPU has failed.
    pub may_leave: bool,
}

/// What a piece of work would cost, for the choice of engine.
#[derive(Clone, Copy)]
pub struct Work {
    /// What a GPU would have to be sent. Its kernels are hidden behind that.
    pub bytes: f64,
    /// What the CPU engine would take on one core.
    pub core_seconds: f64,
    pub resident: bool,
}

impl Work {
    /// The rates are round figures from docs/benchmarks.md, on the cautious side for the GPU.
    pub fn of_fit(shape: Shape) -> Self {
        let (rows, columns, resident) = (shape.rows as f64, shape.columns as f64, shape.resident);
        let Some(entries) = shape.row_entries.map(|entries| entries + 2.0) else {
            return Self::of_dense(rows * columns * shape.number().bytes() as f64, shape.columns, resident);
        };
        Self {
            bytes: 12.0 * rows * entries,
            core_seconds: 2e-9 * rows * entries * entries + 1e-10 * columns.powi(3),
            resident,
        }
    }

    pub fn of_dense(bytes: f64, columns: usize, resident: bool) -> Self {
        Self { bytes, core_seconds: bytes * (columns as f64 + 64.0) / 2e11, resident }
    }

    pub fn gpu_is_faster(self, threads: usize, is_open: bool) -> bool {
        // Opening includes compiling the first kernels.
        let start = if is_open { 5e-4 } else { 1.0 };
        start + self.bytes / 2e10 < self.core_seconds / threads as f64
    }
}

/// An engine's device, and its rule for what runs there.
pub struct Router {
    /// Empty until `Auto` has looked for a GPU.
    gpu: OnceLock<Option<Arc<Gpu>>>,
    pub auto: bool,
    portable: bool,
    budget: AtomicU64,
}

impl Router {
    /// `gpu` is None to look for one when it is first wanted, and then to use it only where that pays.
    pub fn new(gpu: Option<Option<Arc<Gpu>>>, portable: bool) -> Self {
        Self {
            auto: gpu.is_none(),
            gpu: gpu.map_or_else(OnceLock::new, OnceLock::from),
            portable,
            budget: u64::MAX.into(),
        }
    }

    /// The GPU, if it has been opened.
    pub fn opened(&self) -> Option<&Arc<Gpu>> {
        self.gpu.get()?.as_ref()
    }

    pub fn set_budget(&self, bytes: u64) {
        self.budget.store(bytes, Ordering::Relaxed);
        self.opened().inspect(|gpu| gpu.set_budget(bytes));
    }

    pub fn gpu(&self) -> Option<&Arc<Gpu>> {
        let hardware = async {
            let best = adapter::adapters()
                .await
                .into_iter()
                .find(|adapter| adapter.get_info().device_type != wgpu::DeviceType::Cpu)?;
            adapter::open(&best, self.portable).await.ok().map(Arc::new)
        };
        self.gpu
            .get_or_init(|| block_on(hardware))
            .as_ref()
            .inspect(|gpu| gpu.set_budget(self.budget.load(Ordering::Relaxed)))
    }

    pub fn place(&self, shape: Shape, options: &Options) -> Place {
        self.place_work(Work::of_fit(shape), options)
    }

    pub fn place_work(&self, work: Work, options: &Options) -> Place {
        let may_leave = self.auto && !work.resident && options.pins.is_empty();
        // Asking rayon would start its threads, which a small fit never needs.
        static THREADS: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
        let stays = may_leave && !work.gpu_is_faster(*THREADS, self.gpu.get().is_some());
        Place { gpu: if stays { None } else { self.gpu().cloned() }, may_leave }
    }
}
