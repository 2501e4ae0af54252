//! Runs a pass's tasks on every core, ahead of whoever takes their results.

use std::sync::mpsc::{Receiver, sync_channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::{Batch, Tasks};
use crate::error::{Error, Result};

/// The most batches that wait to be taken, which is what bounds the memory.
const MOST_AHEAD: usize = 20;

/// The readers' own threads. Whoever waits for a batch may be holding up its own pool, and a forked process has lost its parent's.
pub fn pool() -> Result<&'static ThreadPool> {
    static POOL: Mutex<Option<(u32, &'static ThreadPool)>> = Mutex::new(None);
    let (mut known, process) = (POOL.lock().unwrap_or_else(PoisonError::into_inner), std::process::id());
    if let Some((_, pool)) = known.filter(|known| known.0 == process) {
        return Ok(pool);
    }
    // A task that panics drops its sender, which its taker reports.
    let pool = ThreadPoolBuilder::new().thread_name(|_| "olsgpu reader".to_owned()).panic_handler(drop).build();
    let pool = pool.map_err(|error| Error::Reading(format!("no thread could be started to read the rows: {error}")))?;
    Ok(known.insert((process, Box::leak(pool.into()))).1)
}

/// `then` of each batch, in the file's order. Dropping the iterator ends the reading.
pub fn in_order<T: Send + 'static>(
    tasks: Tasks,
    then: impl Fn(Batch) -> Result<T> + Send + Sync + 'static,
) -> Result<impl Iterator<Item = Result<T>> + Send> {
    let (pool, then) = (pool()?, Arc::new(then));
    let (queue, waiting) = sync_channel::<Receiver<Result<T>>>((pool.current_num_threads() + 2).min(MOST_AHEAD));
    let mut reader = Some(thread::spawn(move || {
        for task in tasks {
            let ((sender, result), then, failed) = (sync_channel(1), then.clone(), task.is_err());
            pool.spawn_fifo(move || drop(sender.send(task.and_then(|task| then(task()?)))));
            if queue.send(result).is_err() || failed {
                return;
            }
        }
    }));
    let stopped = || Error::Reading("the reader stopped before the end of the data, which may be damaged".to_owned());
    Ok(std::iter::from_fn(move || match waiting.recv() {
        Ok(result) => Some(result.recv().unwrap_or_else(|_| Err(stopped()))),
        // A reader that died must not pass for the end of the file.
        Err(_) => reader.take()?.join().err().map(|_| Err(stopped())),
    }))
}
