//! The first stage on its own: A = XᵀX.

use std::fmt;

use crate::backend::{Backend, GramPass, Place, PlacedSymmetric};
use crate::data::Design;
use crate::device::kernel::KernelRun;
use crate::inference::{Inverse, Record};
use crate::moments::{Moments, ONES};
use crate::number::DoubleDouble;
use crate::options::{Options, Precision};
use crate::solve::system::{System, term_slots};
use crate::solve::{enough_rows, gather, policy, rank};
use crate::{Error, Result};

/// A = XᵀX, from [`Engine::gram`](crate::Engine::gram).
///
/// It holds the sums about a shift, so [`invert`](Self::invert) keeps digits that
/// inverting [`to_vec`](Self::to_vec) would lose. Later stages run on the same device with the same options.
#[derive(Clone)]
pub struct Gram {
    moments: Moments,
    sums: PlacedSymmetric,
    record: Record,
}

impl Gram {
    pub(crate) async fn new(place: &Place, design: &Design<'_>, options: &Options) -> Result<Self> {
        options.names.check(design.columns())?;
        options.check_is_gaussian("a stage on its own")?;
        if options.ridge != 0.0 {
            return Err(Error::Ridge { reason: "the stages take none, but a ridge fit has its own inverse" });
        }
        let attempt = async |backend: &mut Backend<'_>| {
            // No later stage can come back for wider sums, so `auto` does not gamble on single.
            let arithmetic = policy::start(backend, design.shape(), options.precision, Precision::Double).await?;
            let GramPass { moments, sums, .. } = gather::centred(backend, design, &options.names, arithmetic).await?;
            // From host memory, the CPU can take over the inversion too.
            let sums = if backend.may_leave() { PlacedSymmetric::Host(backend.read_sums(sums).await?) } else { sums };
            Ok(Self { moments, sums, record: Record::new(backend, options) })
        };
        Backend::new(place, options).or_on_cpu(attempt).await
    }

    /// The number of rows and of columns: k, and one more in front for an intercept.
    pub fn order(&self) -> usize {
        term_slots(&self.moments).count()
    }

    /// Copies the entries to the host, by rows and in the data's units. One beyond the range of f64 is infinite or zero.
    pub fn to_vec(&self) -> Result<Vec<f64>> {
        let sums = self.record.options.block_on(self.record.backend().read_sums(self.sums.clone()))?;
        let scaling = &self.moments.scaling;
        let entry = |i: usize, j: usize| {
            let (a, b) = (DoubleDouble::from(scaling.centres[i]), DoubleDouble::from(scaling.centres[j]));
            let unshifted =
                sums.get(i, j) + a * sums.get(ONES, j) + b * sums.get(ONES, i) + a * b * sums.get(ONES, ONES);
            unshifted.hi / scaling.scales[i] / scaling.scales[j]
        };
        let slots = term_slots(&self.moments);
        Ok(slots.clone().flat_map(|i| slots.clone().map(move |j| entry(i.min(j), i.max(j)))).collect())
    }

    /// The second stage: B = A⁻¹ by Gauss-Jordan elimination, leaving out collinear columns.
    pub fn invert(&self) -> Result<Inverse> {
        enough_rows(self.moments.row_counts.rows, self.order())?;
        self.record.run(async |backend| {
            let sums = backend.sweepable(self.sums.clone(), self.moments.arithmetic.wide).await?;
            let swept = backend.sweep(&sums, &self.moments.pivots()).await?;
            let swept = rank::resolve(backend, &self.moments, &sums, swept).await?;
            let system = System::new(backend, self.moments.clone(), swept).await?;
            Inverse::new(system, Record::new(backend, &self.record.options))
        })
    }

    /// The variants that made it.
    pub fn kernels(&self) -> &[KernelRun] {
        &self.record.kernels
    }
}

impl fmt::Debug for Gram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gram").field("order", &self.order()).field("record", &self.record).finish_non_exhaustive()
    }
}
