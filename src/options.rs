//! What a caller can choose about a fit.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Poll;

use futures_lite::future;

use crate::data::{Names, Shape, Source};
use crate::device::kernel::Variant;
use crate::number::{Family, Number};
use crate::{Error, Result};

/// The arithmetic to work in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Precision {
    /// Whatever it takes to reach 10 correct digits for f64 input, or 4 for f32. A small problem gets the widest at once.
    #[default]
    Auto,
    /// f32 products in short runs, with wider sums above them.
    Single,
    /// f64, or two f32 on a device without it.
    Double,
    /// Two f64.
    Extended,
}

impl Precision {
    /// `auto`, `single`, `double` or `extended`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Single => "single",
            Self::Double => "double",
            Self::Extended => "extended",
        }
    }

    pub(crate) fn of(product: Number) -> Self {
        match product {
            Number::F32 => Self::Single,
            Number::F32x2 | Number::F64 => Self::Double,
            Number::F64x2 => Self::Extended,
        }
    }
}

/// How the covariance of the estimates is computed. With B = (XᵀWX)⁻¹ and the scores s = w·e·x, all but the
/// classical one are B(Σssᵀ)B with some correction, and take a second pass over the rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Covariance {
    /// B·Σwe²/(n − k).
    #[default]
    Classical,
    /// White's, with no correction.
    Hc0,
    /// That times n/(n − k).
    Hc1,
    /// Each ssᵀ over 1 − h, where h is the row's leverage.
    Hc2,
    /// Each ssᵀ over (1 − h)².
    Hc3,
    /// Scores summed within the [clusters](crate::Rows::cluster), times G/(G − 1)·(n − 1)/(n − k).
    Cluster,
    /// Newey and West's, with Bartlett's weights and no correction. The rows must be in order of time.
    Hac {
        /// None for ⌊4(n/100)^(2/9)⌋.
        lags: Option<u64>,
    },
}

impl Covariance {
    /// `classical`, `hc0` to `hc3`, `cluster` or `hac`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Classical => "classical",
            Self::Hc0 => "hc0",
            Self::Hc1 => "hc1",
            Self::Hc2 => "hc2",
            Self::Hc3 => "hc3",
            Self::Cluster => "cluster",
            Self::Hac { .. } => "hac",
        }
    }

    /// The power of 1 − h that a squared score is divided by.
    pub(crate) fn power(self) -> u32 {
        u32::from(self == Self::Hc2) + 2 * u32::from(self == Self::Hc3)
    }

    pub(crate) fn in_one_pass(self) -> Result<()> {
        if self == Self::Classical { Ok(()) } else { Err(Error::OnePass { what: "a robust covariance" }) }
    }
}

pub(crate) const GAUSSIAN_OFFSET: Error = Error::Family { reason: "gaussian takes no offset: subtract it from y" };

/// The choices for a fit or a stage. The default has an intercept, [`Precision::Auto`] and the classical covariance.
#[derive(Clone, Debug)]
pub struct Options {
    pub(crate) intercept: bool,
    pub(crate) precision: Precision,
    pub(crate) covariance: Covariance,
    pub(crate) ridge: f64,
    pub(crate) family: Family,
    pub(crate) link_scale: bool,
    /// Columns that one group is known to have only zeros in, and so needs no rows for.
    pub(crate) absent: usize,
    /// The first so many columns of X, and the last.
    pub(crate) endogenous: usize,
    pub(crate) instruments: usize,
    /// Of the solver for absorbed effects, after which it gives up.
    pub(crate) most_steps: usize,
    /// The same for the iterations of a family.
    pub(crate) most_iterations: u64,
    pub(crate) names: Names,
    pub(crate) pins: Vec<&'static Variant>,
    pub(crate) chunk_rows: usize,
    pub(crate) profile: bool,
    pub(crate) interrupt: Option<Arc<AtomicBool>>,
    #[cfg(feature = "tables")]
    pub(crate) watcher: Watcher,
}

#[cfg(feature = "tables")]
#[derive(Clone, Default)]
pub(crate) struct Watcher(pub Option<olsgpu_tables::Watcher>);

#[cfg(feature = "tables")]
impl std::fmt::Debug for Watcher {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.is_some().fmt(f)
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            intercept: true,
            precision: Precision::Auto,
            covariance: Covariance::Classical,
            ridge: 0.0,
            family: Family::Gaussian,
            link_scale: false,
            absent: 0,
            endogenous: 0,
            instruments: 0,
            most_steps: 20_000,
            most_iterations: 100,
            names: Names::default(),
            pins: Vec::new(),
            chunk_rows: usize::MAX,
            profile: false,
            interrupt: None,
            #[cfg(feature = "tables")]
            watcher: Watcher::default(),
        }
    }
}

impl Options {
    /// Whether the model has an intercept, which is then its first term. X needs no column of ones.
    #[must_use]
    pub fn intercept(mut self, intercept: bool) -> Self {
        self.intercept = intercept;
        self
    }

    /// The arithmetic to work in.
    #[must_use]
    pub fn precision(mut self, precision: Precision) -> Self {
        self.precision = precision;
        self
    }

    /// The covariance behind the standard errors, intervals and tests.
    #[must_use]
    pub fn covariance(mut self, covariance: Covariance) -> Self {
        self.covariance = covariance;
        self
    }

    /// Minimises RSS + λ‖β‖², in the data's own units and with the intercept unpenalised. Zero is least squares.
    ///
    /// X may then have collinear columns, and more columns than rows. The estimates are biased, so they get no
    /// standard errors or tests, and a robust covariance is refused.
    #[must_use]
    pub fn ridge(mut self, lambda: f64) -> Self {
        self.ridge = lambda;
        self
    }

    /// A Poisson, logit or probit model, by maximum likelihood. The rows are read several times. A ridge and instruments
    /// are refused.
    ///
    /// ```
    /// # use olsgpu::{Device, Engine, Family, Matrix, Options};
    /// let (treated, visits) = (Matrix::vector(&[0.0, 0.0, 1.0, 1.0]), Matrix::vector(&[1.0, 3.0, 5.0, 7.0]));
    /// let fit = Engine::new(Device::Auto)?.fit(&treated, &visits, &Options::default().family(Family::Poisson))?;
    /// assert!((fit.coefficients()[1].exp() - 3.0).abs() < 1e-12);
    /// # Ok::<(), olsgpu::Error>(())
    /// ```
    #[must_use]
    pub fn family(mut self, family: Family) -> Self {
        self.family = family;
        self
    }

    /// Whether predictions are of the linear predictor. By default they are of the response's mean.
    #[must_use]
    pub fn link_scale(mut self, link_scale: bool) -> Self {
        self.link_scale = link_scale;
        self
    }

    /// Two-stage least squares. The first `endogenous` columns of X are instrumented by the last `instruments`, which
    /// are not terms, and by the exogenous columns between. X must be dense. HC2, HC3 and a ridge are refused.
    ///
    /// The [summary](crate::Summary) has the first stages and the tests. Later stages take X without the instruments.
    ///
    /// ```
    /// # use olsgpu::{Device, Engine, Matrix, Options};
    /// let price_and_tax = Matrix::row_major(&[1.0, 0.0, 2.0, 0.0, 3.0, 1.0, 4.0, 1.0], 4, 2)?;
    /// let options = Options::default().instruments(1, 1);
    /// let fit = Engine::new(Device::Auto)?.fit(&price_and_tax, &Matrix::vector(&[9.0, 9.0, 4.0, 6.0]), &options)?;
    /// assert_eq!(fit.coefficients(), [12.0, -2.0]);
    /// # Ok::<(), olsgpu::Error>(())
    /// ```
    #[must_use]
    pub fn instruments(mut self, endogenous: usize, instruments: usize) -> Self {
        (self.endogenous, self.instruments) = (endogenous, instruments);
        self
    }

    /// A name for each column of X, used in terms, warnings and errors. The default is `x1`, `x2`, ….
    #[must_use]
    pub fn names(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.names = Names::new(names.into_iter().map(Into::into));
        self
    }

    /// Uses this variant wherever its kernel runs in its number types.
    ///
    /// It is an error if the variant cannot run there, and a warning if it is never needed.
    /// Pinning any `f32x2` variant makes two f32 stand in for f64 throughout,
    /// which is faster on cards whose f64 is slow.
    #[must_use]
    pub fn pin(mut self, variant: &'static Variant) -> Self {
        self.pins.push(variant);
        self
    }

    /// The most rows in one GPU dispatch. By default the device's limits decide.
    #[must_use]
    pub fn chunk_rows(mut self, rows: usize) -> Self {
        self.chunk_rows = rows.max(1);
        self
    }

    /// Whether to time each kernel on the device. See [`KernelRun::time`](crate::KernelRun::time).
    #[must_use]
    pub fn profile(mut self, profile: bool) -> Self {
        self.profile = profile;
        self
    }

    /// A flag that another thread or a signal handler can set, to end the work at its next step with [`Error::Interrupted`].
    ///
    /// A result keeps it, so that its later stages also fail while it is set.
    #[must_use]
    pub fn interrupt(mut self, flag: Arc<AtomicBool>) -> Self {
        self.interrupt = Some(flag);
        self
    }

    /// A function that hears how far the reading of a table or the absorbing of effects has come. It may be called on any thread.
    #[cfg(feature = "tables")]
    #[must_use]
    pub fn progress(mut self, watcher: impl Fn(olsgpu_tables::Progress) + Send + Sync + 'static) -> Self {
        self.watcher = Watcher(Some(Arc::new(watcher)));
        self
    }

    /// The steps of a solver so far, or None once it has ended.
    pub(crate) fn tell_steps(&self, _done: Option<usize>) {
        #[cfg(feature = "tables")]
        if let Some(watcher) = &self.watcher.0 {
            use olsgpu_tables::Progress;
            watcher(_done.map_or(Progress::End, |done| Progress::steps("absorbing effects", done as u64)));
        }
    }

    pub(crate) fn has_instruments(&self) -> bool {
        (self.endogenous, self.instruments) != (0, 0)
    }

    /// An error for what only least squares has.
    pub(crate) fn check_is_gaussian(&self, what: &'static str) -> Result<()> {
        if self.family.is_gaussian() {
            Ok(())
        } else {
            Err(Error::Unavailable { what, with: "a family other than gaussian" })
        }
    }

    /// What can be refused of them without any rows.
    pub(crate) fn check_alone(&self) -> Result<()> {
        if !self.family.is_gaussian() && (self.has_instruments() || self.ridge != 0.0) {
            return Err(Error::Family { reason: "only gaussian takes instruments or a ridge" });
        }
        let reason = match (self.endogenous, self.instruments, self.covariance) {
            (0, 0, _) => return Ok(()),
            (0, ..) => "no term is endogenous".to_owned(),
            (terms, given, _) if given < terms => {
                format!("there are too few: {terms} endogenous columns need at least {terms}, and have {given}")
            }
            (.., Covariance::Hc2 | Covariance::Hc3) => "HC2 and HC3 are not defined with them: use HC1".to_owned(),
            _ if self.ridge != 0.0 => "they go with no ridge".to_owned(),
            _ => return Ok(()),
        };
        Err(Error::Instruments { reason })
    }

    pub(crate) async fn unless_interrupted<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let (mut work, is_set) = (pin!(work), |flag: &Arc<AtomicBool>| flag.load(Ordering::Relaxed));
        future::poll_fn(|context| match self.interrupt.as_ref().is_some_and(is_set) {
            true => Poll::Ready(Err(Error::Interrupted)),
            false => work.as_mut().poll(context),
        })
        .await
    }

    pub(crate) fn block_on<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        future::block_on(self.unless_interrupted(work))
    }

    /// With the source's names, where these have none.
    pub(crate) fn named_by(&self, source: &Source) -> Self {
        Self { names: self.names.or(source.names.clone().unwrap_or_default()), ..self.clone() }
    }

    /// Whether they go with one another, and with rows of this shape.
    pub(crate) fn check(&self, shape: Shape) -> Result<()> {
        self.names.check(shape.columns)?;
        if (self.covariance == Covariance::Cluster) != (shape.clusters > 0) {
            return Err(Error::Clusters { reason: "`Covariance::Cluster` and `Rows::cluster` must be used together" });
        }
        self.check_alone()?;
        if shape.has_offset && self.family.is_gaussian() {
            return Err(GAUSSIAN_OFFSET);
        }
        let parts = self.endogenous.saturating_add(self.instruments);
        if parts > shape.columns {
            let reason = format!("with the endogenous columns they are {parts}, and X has only {}", shape.columns);
            return Err(Error::Instruments { reason });
        }
        if self.has_instruments() && shape.row_entries.is_some() {
            return Err(Error::Instruments { reason: "X must be dense".to_owned() });
        }
        match self.ridge {
            0.0 => Ok(()),
            lambda if !(lambda > 0.0 && lambda.is_finite()) => {
                Err(Error::Ridge { reason: "λ must be finite and not negative" })
            }
            _ if self.covariance != Covariance::Classical => {
                Err(Error::Ridge { reason: "it has no standard errors to make robust" })
            }
            _ => Ok(()),
        }
    }

    /// The fewest rows that determine a fit on so many columns.
    pub(crate) fn least_rows(&self, columns: usize) -> usize {
        if self.ridge > 0.0 {
            1
        } else {
            (columns - self.absent).saturating_sub(self.endogenous) + usize::from(self.intercept)
        }
    }
}
