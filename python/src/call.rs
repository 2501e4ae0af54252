//! One call into the library: its options, its run without the GIL, and its errors as exceptions.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};

use olsgpu::{Covariance, Device, Engine, Error, Family, Options, Precision, Progress};
use pyo3::exceptions::{PyMemoryError, PyValueError};
use pyo3::prelude::*;

use crate::process::Process;

pyo3::import_exception!(olsgpu._errors, DataError);
pyo3::import_exception!(olsgpu._errors, DeviceError);

/// Why a call has no result.
pub enum Failure {
    Library(Error),
    Forked,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Library(error)
    }
}

pub fn exception(failure: impl Into<Failure>) -> PyErr {
    let Failure::Library(error) = failure.into() else {
        return DeviceError::new_err(
            "this process was forked from one that may have opened a GPU, whose driver cannot be used across a fork: \
             start workers with the \"spawn\" method, or use device=\"cpu\"",
        );
    };
    let message = error.to_string();
    match error {
        Error::HostMemory { .. } | Error::OutOfMemory => PyMemoryError::new_err(message),
        _ if error.is_of_device() => DeviceError::new_err(message),
        _ => DataError::new_err(message),
    }
}

/// How often a waiting thread looks for a signal.
pub const TICK: Duration = Duration::from_millis(20);

pub fn held<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A pass over a table or a solver: its stage, how much it has done and about how much there is, and of what.
type Pass = (&'static str, u64, Option<u64>, &'static str);

/// What a call shares with its work.
#[derive(Clone, Default)]
pub struct Link {
    /// Set by Ctrl-C, until the work has seen it and ended.
    flag: Arc<AtomicBool>,
    pass: Arc<Mutex<Option<Pass>>>,
    /// Whether to show that, or None to decide by where standard error goes.
    shows: Option<bool>,
}

impl Link {
    pub fn options(&self) -> Options {
        let pass = self.pass.clone();
        Options::default().interrupt(self.flag.clone()).progress(move |progress| {
            *held(&pass) = match progress {
                Progress::Rows { stage, done, about, .. } => Some((stage, done, about, "rows")),
                Progress::Steps { stage, done, .. } => Some((stage, done, None, "steps")),
                _ => None,
            };
        })
    }

    /// Runs `work` on the pool, while this thread watches for signals and shows the progress.
    ///
    /// After a signal it returns at once. The work owns all that it reads, and goes on alone until it next looks at the flag.
    pub fn run<T: Send + 'static>(
        &self,
        py: Python,
        work: impl FnOnce(&Process) -> Result<T, Failure> + Send + 'static,
    ) -> PyResult<T> {
        while self.flag.load(Ordering::Relaxed) {
            py.detach(|| std::thread::sleep(TICK));
            py.check_signals()?;
        }
        let (process, (sender, receiver), flag) = (Process::current(py)?, mpsc::channel(), self.flag.clone());
        let (receiver, is_running) = (Mutex::new(receiver), Arc::new(Mutex::new(true)));
        let running = is_running.clone();
        process.pool.spawn(move || {
            let result = catch_unwind(AssertUnwindSafe(|| work(process)));
            let mut running = held(&running);
            *running = false;
            flag.store(false, Ordering::Relaxed);
            drop((running, sender.send(result)));
        });
        let (start, mut meter) = (Instant::now(), None);
        let outcome = loop {
            if let Some(result) = py.detach(|| held(&receiver).recv_timeout(TICK).ok()) {
                break result.unwrap_or_else(|panic| resume_unwind(panic)).map_err(exception);
            }
            if let Err(signal) = py.check_signals().and_then(|()| self.show(py, &mut meter, start.elapsed())) {
                // Under the lock, so that work which has just ended does not leave it set.
                let running = held(&is_running);
                self.flag.store(*running, Ordering::Relaxed);
                process.abandon(self.flag.clone());
                break Err(signal);
            }
        };
        meter.map(|meter| meter.call_method0("close")).transpose()?;
        outcome
    }

    fn show<'py>(&self, py: Python<'py>, meter: &mut Option<Bound<'py, PyAny>>, elapsed: Duration) -> PyResult<()> {
        if meter.is_none() {
            *meter = Some(py.import("olsgpu._progress")?.call_method1("Meter", (self.shows,))?);
        }
        let pass = *held(&self.pass);
        meter.iter().try_for_each(|meter| meter.call_method1("update", (elapsed.as_secs_f64(), pass)).map(drop))
    }
}

/// `olsgpu._choices.Choices`.
#[derive(FromPyObject)]
pub struct Choices {
    intercept: bool,
    precision: String,
    cov: String,
    lags: Option<u64>,
    pub ridge: f64,
    names: Option<Vec<String>>,
    adapter: String,
    progress: Option<bool>,
    instruments: (usize, usize),
    family: String,
    link_scale: bool,
}

pub fn one_of<T: Copy, const N: usize>(
    what: &str,
    given: &str,
    choices: [T; N],
    name: fn(T) -> &'static str,
) -> PyResult<T> {
    let refusal =
        || PyValueError::new_err(format!("{what} is {given:?}, but must be one of {}", choices.map(name).join(", ")));
    choices.into_iter().find(|&choice| name(choice).eq_ignore_ascii_case(given)).ok_or_else(refusal)
}

impl Choices {
    pub fn covariance(&self) -> PyResult<Covariance> {
        use Covariance::{Classical, Cluster, Hac, Hc0, Hc1, Hc2, Hc3};
        one_of("cov", &self.cov, [Classical, Hc0, Hc1, Hc2, Hc3, Cluster, Hac { lags: self.lags }], Covariance::name)
    }

    fn device(&self) -> PyResult<Device> {
        let refusal = |_| {
            PyValueError::new_err(format!(
                "device is {:?}, but must be auto, cpu, gpu or an adapter's index",
                self.adapter
            ))
        };
        match self.adapter.as_str() {
            "auto" => Ok(Device::Auto),
            "cpu" => Ok(Device::Cpu),
            "gpu" => Ok(Device::Gpu),
            index => index.parse().map(Device::Index).map_err(refusal),
        }
    }

    pub fn link(&self) -> Link {
        Link { shows: self.progress, ..Link::default() }
    }

    pub fn run<T: Send + 'static>(
        &self,
        py: Python,
        work: impl FnOnce(Engine, Options) -> olsgpu::Result<T> + Send + 'static,
    ) -> PyResult<T> {
        self.run_with(py, &self.link(), work)
    }

    /// For a result whose later stages keep these options, and so this link.
    pub fn run_with<T: Send + 'static>(
        &self,
        py: Python,
        link: &Link,
        work: impl FnOnce(Engine, Options) -> olsgpu::Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let precisions = [Precision::Auto, Precision::Single, Precision::Double, Precision::Extended];
        let (precision, device) = (one_of("precision", &self.precision, precisions, Precision::name)?, self.device()?);
        let options = link.options().intercept(self.intercept).precision(precision).covariance(self.covariance()?);
        let families = [Family::Gaussian, Family::Poisson, Family::Logit, Family::Probit];
        let options =
            options.family(one_of("family", &self.family, families, Family::name)?).link_scale(self.link_scale);
        let options = self
            .names
            .iter()
            .fold(options, Options::names)
            .ridge(self.ridge)
            .instruments(self.instruments.0, self.instruments.1);
        link.run(py, move |process| Ok(work(process.engine(device)?, options)?))
    }
}
