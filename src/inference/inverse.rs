//! The second stage's result: B = A⁻¹.

use std::fmt;
use std::sync::Arc;

use futures_lite::future::block_on;

use super::Record;
use super::fit::tenths;
use crate::data::{Design, Matrix};
use crate::device::kernel::KernelRun;
use crate::error::check_count;
use crate::moments::{ONES, X};
use crate::options::Precision;
use crate::solve::policy::LEAST_DIGITS;
use crate::solve::rank;
use crate::solve::system::{Entries, System};
use crate::{Error, Result, Warning};

/// B = (XᵀWX)⁻¹, from [`Gram::invert`](crate::Gram::invert) or [`Fit::inverse`](crate::Fit::inverse).
///
/// A large one stays on the device, and is copied to the host when its entries are first needed.
#[derive(Clone)]
pub struct Inverse {
    pub(crate) system: Arc<System>,
    pub(crate) record: Record,
}

impl Inverse {
    pub(crate) fn new(system: impl Into<Arc<System>>, record: Record) -> Result<Self> {
        let system: Arc<System> = system.into();
        if system.kept().next().is_none() && system.moments.absorbed.is_none() {
            return Err(Error::NothingToEstimate);
        }
        Ok(Self { system, record })
    }

    /// The number of rows and of columns: k, and one more in front for an intercept.
    pub fn order(&self) -> usize {
        self.system.terms().count()
    }

    /// The entries by rows, in the data's units, with zeros for aliased columns.
    /// One beyond the range of f64 is infinite or zero.
    pub fn to_vec(&self) -> Result<Vec<f64>> {
        let (system, b) = (&*self.system, self.entries()?);
        let scales = &system.moments.scaling.scales;
        let entry = |i: usize, j: usize| {
            let standardised = if j == ONES { system.variances[ONES] } else { b.weight(j, i).hi };
            standardised * scales[i] * scales[j] * system.moments.row_counts.weight_scale
        };
        Ok(system.terms().flat_map(|i| system.terms().map(move |j| entry(i.min(j), i.max(j)))).collect())
    }

    pub(crate) fn entries(&self) -> Result<Entries<'_>> {
        block_on(self.system.entries(&mut self.record.backend()))
    }

    /// The columns of X that were left out as collinear, counted from zero.
    pub fn aliased(&self) -> Vec<usize> {
        (X..).zip(&self.system.swept.kept[X..]).filter(|(_, kept)| !**kept).map(|(slot, _)| slot - X).collect()
    }

    /// A cautious estimate of the correct significant digits of the diagonal's square roots.
    /// It also bounds those of the leverage and of C, which are not refined as a fit is.
    pub fn digits(&self) -> f64 {
        tenths(self.system.digits())
    }

    /// Aliased columns, and fewer than four digits.
    pub fn warnings(&self) -> Vec<Warning> {
        let few = Warning::FewDigits { digits: self.digits(), aim: LEAST_DIGITS, precision: self.precision().name() };
        self.caveats().into_iter().chain((self.digits() < LEAST_DIGITS).then_some(few)).collect()
    }

    /// The precision of the sums: never `Auto`.
    pub fn precision(&self) -> Precision {
        Precision::of(self.system.moments.arithmetic.product)
    }

    /// The variants that made it.
    pub fn kernels(&self) -> &[KernelRun] {
        &self.record.kernels
    }

    pub(crate) fn caveats(&self) -> Vec<Warning> {
        let (System { moments, swept, .. }, names) = (&*self.system, &self.record.options.names);
        let mut warnings = Vec::new();
        if self.record.options.precision == Precision::Extended && self.precision() != Precision::Extended {
            warnings.push(Warning::NoExtended);
        }
        let (inside, aliased): (Vec<_>, Vec<_>) =
            self.aliased().into_iter().partition(|column| moments.is_inside(X + column));
        let [inside, aliased] =
            [inside, aliased].map(|columns| columns.iter().map(|column| names.of(X + column)).collect::<Vec<_>>());
        if !inside.is_empty() {
            warnings.push(Warning::Absorbed { names: inside });
        }
        if !aliased.is_empty() {
            warnings.push(Warning::Aliased { names: aliased });
        }
        let judged: Vec<String> = rank::judged(moments, swept).map(|slot| names.of(slot)).collect();
        if !judged.is_empty() && rank::too_coarse_to_judge(moments) {
            warnings.push(Warning::MaybeNotAliased { names: judged, precision: self.precision().name() });
        }
        warnings
    }

    /// An error for what would be of other columns than the caller's, or would leave the effects out.
    pub(crate) fn check_is_plain(&self, what: &'static str) -> Result<()> {
        match (self.system.moments.absorbed.is_some(), self.record.options.has_instruments()) {
            (true, _) => Err(Error::Unavailable { what, with: "absorbed effects" }),
            (_, true) => Err(Error::Unavailable { what, with: "instruments" }),
            _ => self.record.options.check_is_gaussian(what),
        }
    }

    /// Rows for a later stage, which must have the columns that B was made from.
    pub(crate) fn design<'a>(&self, x: &Matrix<'a>, y: Option<&Matrix<'a>>) -> Result<Design<'a>> {
        let moments = &self.system.moments;
        check_count("the number of columns of X", moments.slots() - X, x.columns())?;
        y.map_or_else(
            || Design::without_response(x, moments.row_counts.intercept),
            |y| Design::new(x, y, moments.row_counts.intercept),
        )
    }
}

impl fmt::Debug for Inverse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Inverse").field("order", &self.order()).field("record", &self.record).finish_non_exhaustive()
    }
}
