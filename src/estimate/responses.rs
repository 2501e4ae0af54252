//! Several responses from one pass: the further ones are summed as if they were columns of X.

use super::{effects, ols};
use crate::backend::{Backend, Router};
use crate::data::{Design, Origin, Source};
use crate::device::kernel::MAX_COLUMNS;
use crate::inference::Fit;
use crate::moments::{MergedMoments, X, Y};
use crate::number::Arithmetic;
use crate::options::Options;
use crate::solve::gather::{pool, swept};
use crate::solve::input::Input;
use crate::solve::{policy, resolution};
use crate::{Error, Result};

/// The most values that are copied side by side at once.
const PIECE: usize = 1 << 23;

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
    let (mut fits, mut shared) = (Vec::new(), None::<Shared>);
    for response in 0..shape.responses {
        // What one response needed wider arithmetic for is most likely X, which the others share.
        if !(shape.resident && can_replay || options.has_instruments() || !options.family.is_gaussian())
            && shared.as_ref().is_none_or(|shared| shared.arithmetic.product < arithmetic.product && can_replay)
        {
            shared = Some(Shared::new(&mut backend, &mut input, options, arithmetic).await?);
        }
        let own =
            &Options { names: options.names.with_responses(shape.columns, response..response + 1), ..options.clone() };
        let mut is_repeat = false;
        let attempt = async |backend: &mut Backend<'_>| {
            // A pass that was given up is forgotten along with the clusters, which a new first pass must count.
            let restarts = (std::mem::replace(&mut is_repeat, true) && can_replay)
                || (response > 0 && !options.family.is_gaussian());
            if restarts {
                input.restart();
            }
            let summed = match shared.as_ref().filter(|_| !restarts) {
                Some(shared) => Some(swept(backend, &shared.of(response, shape.columns), options, arithmetic).await?),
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
