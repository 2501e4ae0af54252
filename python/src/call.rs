//! One call into the library: its options, its run without the GIL, and its errors as exceptions.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use olsgpu::{Covariance, Device, Engine, Error, Options, Precision};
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

fn exception(failure: Failure) -> PyErr {
    let Failure::Library(error) = failure else {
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

/// Set by Ctrl-C, for the library to see.
pub type Flag = Arc<AtomicBool>;

/// Runs `work` on the pool, while this thread watches for signals.
pub fn run<T: Send>(py: Python, flag: &Flag, work: impl FnOnce(&Process) -> Result<T, Failure> + Send) -> PyResult<T> {
    let process = Process::current(py)?;
    py.detach(|| {
        let (sender, receiver) = mpsc::channel();
        process.pool.in_place_scope(|scope| {
            scope.spawn(move |_| drop(sender.send(catch_unwind(AssertUnwindSafe(|| work(process))))));
            loop {
                if let Ok(result) = receiver.recv_timeout(Duration::from_millis(20)) {
                    return result.unwrap_or_else(|panic| resume_unwind(panic)).map_err(exception);
                }
                if let Err(signal) = Python::attach(|py| py.check_signals()) {
                    // The work borrows the caller's arrays, so it must end first.
                    flag.store(true, Ordering::Relaxed);
                    drop(receiver.recv());
                    flag.store(false, Ordering::Relaxed);
                    return Err(signal);
                }
            }
        })
    })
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
}

fn one_of<T: Copy, const N: usize>(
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

    pub fn run<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(Engine, Options) -> olsgpu::Result<T> + Send,
    ) -> PyResult<T> {
        self.run_with(py, &Flag::default(), work)
    }

    /// For a result whose later stages keep these options, and so this flag.
    pub fn run_with<T: Send>(
        &self,
        py: Python,
        flag: &Flag,
        work: impl FnOnce(Engine, Options) -> olsgpu::Result<T> + Send,
    ) -> PyResult<T> {
        let precisions = [Precision::Auto, Precision::Single, Precision::Double, Precision::Extended];
        let (precision, device) = (one_of("precision", &self.precision, precisions, Precision::name)?, self.device()?);
        let options = Options::default().intercept(self.intercept).precision(precision).covariance(self.covariance()?);
        let options = self.names.iter().fold(options, Options::names).ridge(self.ridge).interrupt(flag.clone());
        run(py, flag, |process| Ok(work(process.engine(device)?, options)?))
    }
}
