//! A variant's median time, once the card is warm.

use std::cell::Cell;
use std::time::{Duration, Instant};

use crate::device::Gpu;
use crate::{Error, KernelRun, Result, Variant};

/// Long enough for a card to leave the idle clocks that it fell to while the reference was made, and then to keep it there.
const FIRST_WARM_UP: Duration = Duration::from_millis(600);
const WARM_UP: Duration = Duration::from_millis(40);
const REPEATS: usize = 7;

pub struct Clock {
    warm_up: Cell<Duration>,
}

impl Clock {
    pub fn new(gpu: &Gpu) -> Self {
        Self { warm_up: Cell::new(if gpu.caps.software { WARM_UP } else { FIRST_WARM_UP }) }
    }

    /// The variant's share of the profiled `work`. One whose answer was wrong is not timed.
    pub fn time(
        &self,
        variant: &Variant,
        is_right: bool,
        work: impl Fn() -> Result<Vec<KernelRun>>,
    ) -> Result<Duration> {
        let refuse = |reason: &str| Error::Pinned { name: variant.name(), reason: reason.to_owned() };
        if !is_right {
            return Err(refuse("its answer differs from the CPU's"));
        }
        let run = || {
            let time = work()?.iter().find(|run| run.name == variant.name()).and_then(|run| run.time);
            time.ok_or_else(|| refuse("the trial did not need it"))
        };
        let (start, warm_up) = (Instant::now(), self.warm_up.replace(WARM_UP));
        while start.elapsed() < warm_up {
            run()?;
        }
        let mut times = (0..REPEATS).map(|_| run()).collect::<Result<Vec<_>>>()?;
        times.sort();
        Ok(times[REPEATS / 2])
    }
}
