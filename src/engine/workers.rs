//! The threads that drive non-blocking work, and the handle to it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::{Arc, Mutex, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, JoinHandle, Thread};
use std::time::{Duration, Instant};

use futures_channel::oneshot;
use futures_lite::future;

use crate::device::lock;
use crate::{Error, Result};

/// Enough to keep a device busy. Further work queues, which bounds scratch memory.
const THREADS: usize = 4;

type Job = Box<dyn FnOnce() + Send>;

pub struct Workers {
    queue: Option<mpsc::Sender<Job>>,
    threads: Vec<JoinHandle<()>>,
}

impl Workers {
    pub fn start() -> Arc<Self> {
        let (queue, jobs) = mpsc::channel::<Job>();
        let jobs = Arc::new(Mutex::new(jobs));
        let serve = |_| {
            let jobs = jobs.clone();
            let next = move || lock(&jobs).recv();
            thread::Builder::new()
                .name("olsgpu".to_owned())
                .spawn(move || std::iter::from_fn(|| next().ok()).for_each(|job| job()))
                .ok()
        };
        Arc::new(Self { queue: Some(queue), threads: (0..THREADS).filter_map(serve).collect() })
    }

    /// Runs `work` on a worker until it ends or its handle is dropped.
    pub fn spawn<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl AsyncFnOnce() -> Result<T> + Send + 'static,
    ) -> Pending<T> {
        let (mut sender, receiver) = oneshot::channel();
        let job = move || {
            let abandoned = async {
                sender.cancellation().await;
                Err(Error::Taken)
            };
            let result = catch_unwind(AssertUnwindSafe(|| future::block_on(future::or(abandoned, work()))));
            if let Ok(result) = result {
                drop(sender.send(result));
            }
        };
        // If no thread could start, the job is dropped here and the handle reports it.
        drop(self.queue.as_ref().map(|queue| queue.send(Box::new(job))));
        Pending { receiver: Some(receiver), _workers: self.clone() }
    }
}

impl Drop for Workers {
    /// Every handle is gone, so what is left stops at its next step. Joining keeps
    /// the process from exiting while a thread is inside the driver.
    fn drop(&mut self) {
        self.queue = None;
        for worker in self.threads.drain(..).filter(|worker| worker.thread().id() != thread::current().id()) {
            drop(worker.join());
        }
    }
}

/// Work in flight. Await it on any executor, call [`try_take`](Self::try_take)
/// once a frame, or [`wait`](Self::wait) with a timeout.
///
/// It makes progress whether or not it is polled. Dropping it abandons the work.
#[must_use = "dropping the handle abandons the work"]
pub struct Pending<T> {
    // Declared first: it must be dropped before the workers are joined.
    receiver: Option<oneshot::Receiver<Result<T>>>,
    _workers: Arc<Workers>,
}

impl<T> Pending<T> {
    /// The result if it is ready. Never blocks.
    pub fn try_take(&mut self) -> Option<Result<T>> {
        self.wait(Duration::ZERO)
    }

    /// The result, or `None` if it is not ready within `timeout`. The work then goes on.
    pub fn wait(&mut self, timeout: Duration) -> Option<Result<T>> {
        struct Unpark(Thread);
        impl Wake for Unpark {
            fn wake(self: Arc<Self>) {
                self.0.unpark();
            }
        }
        let waker = Waker::from(Arc::new(Unpark(thread::current())));
        let start = Instant::now();
        loop {
            if let Poll::Ready(result) = Pin::new(&mut *self).poll(&mut Context::from_waker(&waker)) {
                return Some(result);
            }
            thread::park_timeout(timeout.checked_sub(start.elapsed()).filter(|left| !left.is_zero())?);
        }
    }
}

impl<T> Future for Pending<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        let Some(receiver) = &mut self.receiver else {
            return Poll::Ready(Err(Error::Taken));
        };
        let sent = std::task::ready!(Pin::new(receiver).poll(context));
        self.receiver = None;
        Poll::Ready(sent.unwrap_or_else(|_| {
            Err(Error::Device { message: "the worker thread stopped without a result".to_owned() })
        }))
    }
}

impl<T> std::fmt::Debug for Pending<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Pending").finish_non_exhaustive()
    }
}
