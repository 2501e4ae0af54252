//! Several responses from one pass. Those in host memory are summed as if they were columns of X, and those on the device
//! by a kernel of their own.

use futures_lite::future::block_on;
use rayon::prelude::*;

use super::{effects, ols};
use crate::backend::{Backend, Place, Router, is_cured_by_cpu};
use crate::data::{Design, Origin, Source};
use crate::device::kernel::MAX_COLUMNS;
use crate::inference::{Fit, Inverse, Record};
use crate::moments::{Crossed, MergedMoments, X, Y};
use crate::number::{Arithmetic, Number};
use crate::options::{Covariance, Options, Precision};
use crate::solve::gather::{pool, swept};
use crate::solve::input::Input;
use crate::solve::policy::Standard;
use crate::solve::{policy, rank, resolution};
use crate::{Error, Result};

/// The most values that are copied side by side at once.
const PIECE: usize = 1 << 23;
/// The most columns for which a sweep on the host costs less than a round trip.
const MOST_SWEPT: usize = 256;

/// The moments of each so many responses with X. The products between responses are wasted, so their number is bounded.
struct Shared {
    totals: Vec<Option<MergedMoments>>,
    /// By response: see [`resolution`].
    resolutions: Vec<f64>,
    together: usize,
    arithmetic: Arithmetic,
}

impl Shared {
    async fn new(
        backend: &mut Backend<'_>,
        input: &mut Input<'_>,
        options: &Options,
        arithmetic: Arithmetic,
    ) -> Result<Self> {
        let (shape, columns) = (input.shape, input.shape.columns);
        let together = if shape.resident { 1 } else { columns.max(32).min(MAX_COLUMNS - columns + 1) };
        let mut totals = vec![None; shape.responses.div_ceil(together)];
        let width = shape.row_entries.map_or(columns, |entries| entries as usize) + together.min(shape.responses);
        let (mut zero_weights, mut resolutions) = (0, vec![f64::INFINITY; shape.responses]);
        let visit = async |chunk: &Design<'_>| {
            zero_weights += chunk.row_counts().zero_weights;
            for piece in chunk.pieces(PIECE / width) {
                let piece = piece?;
                if piece.row_counts().rows == 0 {
                    continue;
                }
                for (response, least) in resolutions.iter_mut().enumerate() {
                    let own = piece.with_responses(response..response + 1);
                    let step = async |backend: &mut Backend<'_>| resolution::of(backend, &own, arithmetic.wide).await;
                    *least = least.min(backend.or_on_cpu(step).await?);
                }
                for (first, total) in (0..).step_by(together).zip(&mut totals) {
                    let responses = first..shape.responses.min(first + together);
                    let (design, names) =
                        (piece.with_responses(responses.clone()), options.names.with_responses(columns, responses));
                    backend.or_on_cpu(async |backend| pool(total, backend, &design, &names, arithmetic).await).await?;
                }
            }
            Ok(())
        };
        let weightless = input.each(visit).await?;
        for total in totals.iter_mut().flatten() {
            total.row_counts.zero_weights = zero_weights + weightless;
            total.row_counts.stored = shape.stored;
        }
        Ok(Self { totals, resolutions, together, arithmetic })
    }

    fn of(&self, response: usize, columns: usize) -> MergedMoments {
        let total = self.totals[response / self.together].as_ref().expect("some row has a weight");
        let slot = (response % self.together).checked_sub(1).map_or(Y, |further| X + columns + further);
        MergedMoments { resolution: Some(self.resolutions[response]), ..total.select(slot, X..X + columns) }
    }
}

/// The sums of the first attempt at each response.
enum Sums {
    Shared(Shared),
    Crossed(Box<Crossed>),
}

impl Sums {
    /// None if each response is better summed by itself.
    async fn new(
        backend: &mut Backend<'_>,
        input: &mut Input<'_>,
        options: &Options,
        arithmetic: Arithmetic,
    ) -> Result<Option<Self>> {
        let shape = input.shape;
        if options.has_instruments() || !options.family.is_gaussian() {
            return Ok(None);
        }
        if !(shape.resident && input.can_replay()) {
            return Ok(Some(Self::Shared(Shared::new(backend, input, options, arithmetic).await?)));
        }
        // Products in f32 would leave most responses a second pass each.
        let is_wide = options.precision != Precision::Single && arithmetic.wide != Number::F64x2;
        let suits = is_wide && shape.columns <= MOST_SWEPT && shape.responses <= MAX_COLUMNS;
        let Some(design) = input.whole().filter(|_| suits) else { return Ok(None) };
        match backend.stages().cross(design, arithmetic.wide).await {
            Err(error) if is_cured_by_cpu(&error) && !matches!(error, Error::Device { .. }) => {
                backend.stages().release();
                Ok(None)
            }
            found => Ok(Some(found?).filter(Crossed::suits_x).map(|found| Self::Crossed(found.into()))),
        }
    }

    fn arithmetic(&self) -> Arithmetic {
        match self {
            Self::Shared(shared) => shared.arithmetic,
            Self::Crossed(crossed) => crossed.moments.arithmetic,
        }
    }

    fn of(&self, response: usize, columns: usize) -> Option<MergedMoments> {
        match self {
            Self::Shared(shared) => Some(shared.of(response, columns)),
            Self::Crossed(crossed) => crossed.of(response),
        }
    }

    /// A response's classical fit on one core, if the sums alone give it the digits that are aimed at.
    fn fit(&self, pooled: &MergedMoments, record: Record, aim: f64) -> Option<Fit> {
        let (host, options) = (Place::default(), &record.options);
        let mut backend = Backend::new(&host, options);
        let (system, solution) = block_on(async {
            let summed = swept(&mut backend, pooled, options, self.arithmetic()).await.ok()?;
            policy::solve_sums(&mut backend, summed, options).await.ok()
        })?;
        let standard = Standard { aim, can_judge: !rank::too_coarse_to_judge(&system.moments) };
        let meets = policy::meets(&system, &solution, standard) && !solution.within_input_rounding;
        meets.then(|| Fit::new(Inverse::new(system, record).ok()?, solution, None).ok())?
    }
}

pub async fn fit(router: &Router, source: Source<'_>, options: &Options) -> Result<Vec<Fit>> {
    let options = &options.named_by(&source);
    if let Origin::Absorbed(prepare) = source.origin {
        return Box::pin(effects::fit(prepare, options)).await;
    }
    let mut input = Input::of_responses(source, options).await?;
    let (shape, place) = (input.shape, router.place(input.shape, options));
    let mut backend = Backend::new(&place, options);
    if shape.responses == 1 {
        return Ok(vec![ols::fit(&mut backend, &mut input, options).await?]);
    }
    let can_replay = input.can_replay();
    if options.has_instruments() && !can_replay {
        return Err(Error::OnePass { what: "a second response with instruments" });
    }
    let first = async |backend: &mut Backend<'_>| policy::first(backend, shape, options.precision, can_replay).await;
    let mut arithmetic = backend.or_on_cpu(&first).await?;
    let mut sums = Sums::new(&mut backend, &mut input, options, arithmetic).await?;
    let own = |response: usize| Options {
        names: options.names.clone().with_response(&format!("y{}", response + 1)),
        ..options.clone()
    };

    let is_plain = options.covariance == Covariance::Classical && options.ridge == 0.0 && shape.columns <= MOST_SWEPT;
    // An extended fit is always refined.
    let quick = sums.as_ref().filter(|sums| is_plain && sums.arithmetic().product != Number::F64x2);
    let (record, aim) = (Record::new(&backend, options), policy::aim_of(options.precision, shape));
    let of_sums = |response: usize| {
        quick?.fit(&quick?.of(response, shape.columns)?, Record { options: own(response), ..record.clone() }, aim)
    };
    let found: Vec<Option<Fit>> = (0..shape.responses).into_par_iter().map(of_sums).collect();

    let mut fits = Vec::with_capacity(found.len());
    for (response, found) in found.into_iter().enumerate() {
        if let Some(fit) = found {
            fits.push(fit);
            continue;
        }
        // What one response needed wider arithmetic for is most likely X, which the others share.
        if can_replay && sums.as_ref().is_some_and(|sums| sums.arithmetic().product < arithmetic.product) {
            sums = Sums::new(&mut backend, &mut input, options, arithmetic).await?;
        }
        let in_use = if let Some(Sums::Crossed(found)) = &sums { found.moments.arithmetic } else { arithmetic };
        let (own, mut is_repeat) = (&own(response), false);
        let attempt = async |backend: &mut Backend<'_>| {
            // A pass that was given up is forgotten along with the clusters, which a new first pass must count.
            let restarts = (std::mem::replace(&mut is_repeat, true) && can_replay)
                || (response > 0 && !options.family.is_gaussian());
            if restarts {
                input.restart();
            }
            let summed = match sums.as_ref().filter(|_| !restarts).and_then(|sums| sums.of(response, shape.columns)) {
                Some(pooled) => Some(swept(backend, &pooled, options, in_use).await?),
                None => None,
            };
            input.respond(response, summed);
            ols::solve(backend, &mut input, own).await
        };
        let fit = backend.or_on_cpu(attempt).await?;
        arithmetic = fit.system().moments.arithmetic;
        fits.push(fit);
    }
    Ok(fits)
}
