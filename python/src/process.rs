//! The threads and engines of this process. A forked child has neither its parent's threads nor its driver, and starts afresh.

use std::collections::HashMap;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use olsgpu::wgpu::wgt::PollType;
use olsgpu::{Device, Engine};
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::call::{Failure, Link, TICK, exception, held};

pub struct Process {
    id: u32,
    /// In place of rayon's global pool, which a child could not replace.
    pub pool: ThreadPool,
    engines: Mutex<HashMap<Device, Engine>>,
    /// Whether this process may have loaded a GPU driver, and whether one that it was forked from may have.
    has_driver: AtomicBool,
    inherited_driver: bool,
    /// The flags of the calls that Ctrl-C has left, each of which is set until its work has ended.
    abandoned: Mutex<Vec<Arc<AtomicBool>>>,
}

/// Abandoned work may be waiting for rows that never come.
const LONGEST_WAIT: Duration = Duration::from_secs(10);

/// Locked only with the GIL held, so never during a fork. It is never dropped, since a child must not join its parent's threads.
static CURRENT: Mutex<Option<&'static Process>> = Mutex::new(None);

impl Process {
    pub fn current(_: Python) -> PyResult<&'static Self> {
        let (mut current, id) = (held(&CURRENT), std::process::id());
        if let Some(process) = current.filter(|process| process.id == id) {
            return Ok(process);
        }
        let inherited_driver = current.is_some_and(|parent| parent.has_driver.load(Ordering::Relaxed));
        // As much stack as a main thread has, for the drivers' shader compilers.
        let pool = ThreadPoolBuilder::new().thread_name(|_| "olsgpu".to_owned()).stack_size(8 << 20).build();
        let (pool, has_driver) = (pool.map_err(std::io::Error::other)?, inherited_driver.into());
        Ok(current.insert(Box::leak(Box::new(Self {
            id,
            pool,
            engines: Mutex::default(),
            has_driver,
            inherited_driver,
            abandoned: Mutex::default(),
        }))))
    }

    pub fn engine(&self, device: Device) -> Result<Engine, Failure> {
        let device = match device {
            Device::Auto | Device::Cpu if self.inherited_driver => Device::Cpu,
            _ if self.inherited_driver => return Err(Failure::Forked),
            device => device,
        };
        self.has_driver.fetch_or(device != Device::Cpu, Ordering::Relaxed);
        let mut engines = held(&self.engines);
        let engine = engines.get(&device).cloned().map_or_else(|| Engine::new(device), Ok)?;
        Ok(engines.entry(device).or_insert(engine).clone())
    }

    pub fn abandon(&self, flag: Arc<AtomicBool>) {
        held(&self.abandoned).push(flag);
    }
}

/// Waits for abandoned work, and for what it has sent to a device. A driver that is at work when the process exits can crash it.
#[pyfunction]
pub fn settle(py: Python) -> PyResult<()> {
    let current = held(&CURRENT).filter(|process| process.id == std::process::id());
    let Some(process) = current.filter(|process| process.has_driver.load(Ordering::Relaxed)) else { return Ok(()) };
    let (flags, start) = (std::mem::take(&mut *held(&process.abandoned)), Instant::now());
    if flags.is_empty() {
        return Ok(());
    }
    while flags.iter().any(|flag| flag.load(Ordering::Relaxed)) && start.elapsed() < LONGEST_WAIT {
        py.detach(|| std::thread::sleep(TICK));
        py.check_signals()?;
    }
    // Asking an engine for its device would open one.
    for engine in held(&process.engines).values().filter(|engine| engine.traffic().submits > 0) {
        let device = engine.wgpu().and_then(|(device, _)| device.as_core());
        // Unlike wgpu's own, this `poll` does not panic on a lost device.
        drop(device.map(|device| device.poll(PollType::Wait { submission_index: None, timeout: Some(LONGEST_WAIT) })));
    }
    Ok(())
}

/// A result that may hold a device, which only the process that made it may use or drop.
pub struct Local<T> {
    value: Option<Arc<T>>,
    /// None if it holds no device.
    owner: Option<u32>,
}

impl<T> Local<T> {
    pub fn new(value: T, on_gpu: bool) -> Self {
        Self { value: Some(value.into()), owner: on_gpu.then(std::process::id) }
    }

    pub fn get(&self) -> Result<&Arc<T>, Failure> {
        self.value
            .as_ref()
            .filter(|_| self.owner.is_none_or(|owner| owner == std::process::id()))
            .ok_or(Failure::Forked)
    }

    pub fn run<U: Send + 'static>(
        &self,
        py: Python,
        link: &Link,
        work: impl FnOnce(&T) -> olsgpu::Result<U> + Send + 'static,
    ) -> PyResult<U>
    where
        T: Send + Sync + 'static,
    {
        let value = self.get().map_err(exception)?.clone();
        link.run(py, move |_| Ok(work(&value)?))
    }

    /// For a later stage, which is wherever this one is.
    pub fn beside<U>(&self, value: U) -> Local<U> {
        Local { value: Some(value.into()), owner: self.owner }
    }
}

impl<T> Drop for Local<T> {
    fn drop(&mut self) {
        if self.get().is_err() {
            let _never_dropped = ManuallyDrop::new(self.value.take());
        }
    }
}
