//! Runs a pass's tasks on every core, ahead of whoever takes their results.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, sync_channel};
use std::thread;

use super::{Batch, Tasks};
use crate::error::{Error, Result};

/// The most batches that wait to be taken, which is what bounds the memory.
const MOST_AHEAD: usize = 24;

/// `then` of each batch, in the file's order. Dropping the iterator ends the reading.
pub fn in_order<T: Send + 'static>(
    tasks: Result<Tasks>,
    then: impl Fn(Batch) -> Result<T> + Send + Sync + 'static,
) -> impl Iterator<Item = Result<T>> + Send {
    let (queue, waiting) = sync_channel::<Receiver<Result<T>>>((rayon::current_num_threads() + 2).min(MOST_AHEAD));
    let then = Arc::new(then);
    let mut reader = Some(thread::spawn(move || {
        for task in tasks.unwrap_or_else(|error| Box::new([Err(error)].into_iter())) {
            let ((sender, result), then, failed) = (sync_channel(1), then.clone(), task.is_err());
            rayon::spawn_fifo(move || drop(sender.send(task.and_then(|task| then(task()?)))));
            if queue.send(result).is_err() || failed {
                return;
            }
        }
    }));
    let stopped = || Error::Reading("the reader stopped before the end of the data".to_owned());
    std::iter::from_fn(move || match waiting.recv() {
        Ok(result) => Some(result.recv().unwrap_or_else(|_| Err(stopped()))),
        // A reader that died must not pass for the end of the file.
        Err(_) => reader.take()?.join().err().map(|_| Err(stopped())),
    })
}
