//! Times the variants on the user's device, and keeps the winners.

mod clock;
mod groups;
mod sparse;
mod trial;

use std::collections::BTreeMap;
use std::time::Duration;

use futures_lite::future::block_on;
use rayon::prelude::*;

use crate::device::Gpu;
use crate::device::kernel::{Kernel, KernelQuery, Tuning, select};
use crate::{Engine, Error, MAX_COLUMNS, Number, Result, Variant};
use trial::Pool;

/// Several times any card's cache. A software adapter gets the fewest that give the widest k enough rows.
const VALUES: usize = 1 << 27;
const FEWEST_VALUES: usize = 1 << 21;

/// One variant's time on generated data.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Timing {
    /// The variant.
    pub variant: &'static Variant,
    /// The k that it was timed at. For a sparse product, the dense rows or the products in a row.
    pub columns: usize,
    /// Its median time on the device, or why it cannot be used.
    pub time: Result<Duration>,
    /// Whether the engine now picks it among the workgroup sizes of its bucket.
    pub chosen: bool,
}

/// The k that a variant is timed at: its bucket, or for a blocked one a k that would choose it.
fn columns(variant: &Variant) -> usize {
    match (variant.k_bucket(), variant.kernel) {
        (MAX_COLUMNS, Kernel::ProjectApply) => 32,
        (MAX_COLUMNS, Kernel::ProjectExplicit) => 128,
        (MAX_COLUMNS, Kernel::Reduce) => 256,
        (MAX_COLUMNS, Kernel::ProjectFused) => 1280,
        (MAX_COLUMNS, _) => 1024,
        (bucket, _) => bucket,
    }
}

fn need(variant: &Variant) -> KernelQuery {
    KernelQuery {
        link: variant.link,
        ..KernelQuery::new(variant.kernel, variant.input(), variant.number(), variant.k_bucket())
    }
}

fn are_rivals(a: &Variant, b: &Variant) -> bool {
    need(a).matches(b) && a.k_bucket() == b.k_bucket()
}

fn is_chosen(gpu: &Gpu, variant: &Variant) -> bool {
    select(&gpu.caps, need(variant), &[], &gpu.tuning()).is_ok_and(|choice| choice.name() == variant.name())
}

/// The fastest of each bucket whose answer was right. Within noise of that, the earliest in the catalog.
pub(crate) fn winners(timings: &[Timing]) -> Vec<&'static Variant> {
    let timed = || timings.iter().filter_map(|timing| Some((timing.variant, timing.time.as_ref().ok()?.as_secs_f64())));
    let winner = |of: &Variant| {
        let rivals = || timed().filter(|(variant, _)| are_rivals(variant, of));
        let best = rivals().map(|(_, time)| time).fold(f64::INFINITY, f64::min);
        rivals().find(|(_, time)| *time <= 1.02 * best).map(|(variant, _)| variant.name())
    };
    timed().map(|(variant, _)| variant).filter(|variant| winner(variant) == Some(variant.name())).collect()
}

impl Engine {
    /// Times the wanted variants among those that have other workgroup sizes to compete
    /// with, on about `values` values of X. Each answer is checked against the CPU engine's.
    #[doc(hidden)]
    pub fn time_variants(&self, values: usize, wanted: impl Fn(&Variant) -> bool) -> Result<Vec<Timing>> {
        let gpu = self.gpu()?;
        let runnable = || Variant::all().iter().filter(|variant| gpu.caps.obstacle(variant).is_none());
        let variants: Vec<_> = runnable()
            .filter(|variant| wanted(variant) && runnable().filter(|other| are_rivals(variant, other)).count() > 1)
            .collect();
        // Compiling takes longer than timing, so it is done first on every core. A failure shows again in its turn.
        variants.par_iter().for_each(|variant| drop(block_on(gpu.pipeline(variant, Vec::new()))));

        let values = values.max(FEWEST_VALUES).min(gpu.device.limits().max_buffer_size as usize / 8);
        let timing = |variant, columns, time| Timing { variant, columns, time, chosen: is_chosen(gpu, variant) };
        let (sparse, variants): (Vec<_>, Vec<_>) =
            variants.into_iter().partition(|variant| variant.name().starts_with("sparse"));
        let (of_groups, variants): (Vec<_>, Vec<_>) =
            variants.into_iter().partition(|variant| variant.kernel == Kernel::GroupSums);
        let mut timings = Vec::new();
        for stored in [Number::F32, Number::F64] {
            let mut by_columns: BTreeMap<usize, Vec<&'static Variant>> = BTreeMap::new();
            for variant in variants.iter().filter(|variant| variant.input() == stored) {
                by_columns.entry(columns(variant)).or_default().push(variant);
            }
            if by_columns.is_empty() {
                continue;
            }
            let pool = Pool::new(self, stored, values)?;
            for (columns, variants) in by_columns {
                let trial = pool.trial(columns)?;
                timings.extend(variants.into_iter().map(|variant| timing(variant, columns, trial.time(variant))));
            }
        }
        for rivals in sparse.chunk_by(|a, b| are_rivals(a, b)) {
            let trial = sparse::Trial::new(self, rivals[0], values)?;
            timings.extend(rivals.iter().map(|&variant| timing(variant, sparse::size(variant), trial.time(variant))));
        }
        timings.extend(
            of_groups
                .into_iter()
                .map(|variant| timing(variant, groups::COLUMNS, groups::time(self, variant, values / 4))),
        );
        Ok(timings)
    }

    /// Times the variants on this device, and uses the fastest from now on. It also
    /// finds whether two f32 beat the device's f64, as on most consumer cards.
    ///
    /// The choice is kept for later engines on the same adapter and driver, in
    /// `OLSGPU_CACHE_DIR` or else the platform's folder for caches. It takes about a minute.
    pub fn tune(&self) -> Result<Vec<Timing>> {
        self.tune_among(|_| true)
    }

    pub(crate) fn tune_among(&self, wanted: impl Fn(&Variant) -> bool) -> Result<Vec<Timing>> {
        let gpu = self.gpu()?;
        let values = if gpu.caps.software { FEWEST_VALUES } else { VALUES };
        let mut timings = self.time_variants(values, wanted)?;
        let paired = gpu.caps.f64 && {
            let trial = Pool::new(self, Number::F32, values / 8)?.trial(32)?;
            let time = |number| {
                trial.time(select(
                    &gpu.caps,
                    KernelQuery::new(Kernel::Gram, Number::F32, number, 32),
                    &[],
                    &Tuning::default(),
                )?)
            };
            // Two f32 have two digits fewer, so they must win clearly.
            matches!((time(Number::F32x2), time(Number::F64)), (Ok(paired), Ok(plain)) if paired.mul_f64(1.5) < plain)
        };
        let saved = gpu.set_tuning(Tuning { winners: winners(&timings), paired });
        saved.map_err(|(path, error)| Error::Cache { path, reason: error.to_string() })?;
        timings.iter_mut().for_each(|timing| timing.chosen = is_chosen(gpu, timing.variant));
        Ok(timings)
    }
}
