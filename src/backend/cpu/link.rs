//! From each row's linear predictor to its working response and weight, as templates/glm/link.wgsl.tera.

use rayon::prelude::*;

use crate::data::memory::untouched;
use crate::data::{HostView, Weights};
use crate::moments::{Link, LinkSums};

const SHARE: usize = 1 << 12;
/// No weight is less than this share of its row's score, so a wild row's working response stays within reach.
const LEAST_SHARE: f64 = 1e-10;

/// The responses, the weights in the prior ones' own units, and the totals in those of the scaled ones.
pub fn link(y: HostView, prior: Option<&Weights>, link: Link<&[f64]>) -> (Vec<f64>, Vec<f64>, LinkSums) {
    let (rows, family, scale) = (y.layout.rows, link.family, prior.map_or(1.0, |prior| prior.scale));
    let (mut responses, mut weights, prior) = (untouched(rows), untouched(rows), prior.map(Weights::view));
    let share = |(share, (responses, weights)): (usize, (&mut [f64], &mut [f64]))| {
        let (mut totals, mut deviance) = (LinkSums::default(), 0.0);
        for (row, (response, weight)) in (share * SHARE..).zip(responses.iter_mut().zip(weights)) {
            let (y, given) = (y.get(row, 0), prior.map_or(1.0, |prior| prior.unscaled(row)));
            if given == 0.0 || !family.takes(y) {
                totals.bad_row = totals.bad_row.or((given != 0.0).then_some(row));
                continue;
            }
            let eta = link.eta.map_or_else(|| family.start(y, link.floor), |eta| eta[row]);
            let own = family.row(y, eta, link.expected);
            let floored = own.weight.max(LEAST_SHARE * own.score.abs()).max(1e-30);
            let (step, scaled) = (own.score / floored, given * scale);
            *response = eta - link.base.map_or(0.0, |base| base[row]) + step;
            *weight = (given * floored).max(f64::MIN_POSITIVE);

            deviance += scaled * if link.eta.is_some() { own.deviance } else { y };
            if link.eta.is_none() {
                totals.saturated = totals.saturated + (scale * family.saturated(y, given)).into();
            }
            totals.sizes += scaled * floored * (2.0 + eta.abs() + step.abs().min(100.0)).powi(2);
            totals.overflows |= floored > LinkSums::HEAVIEST || !weight.is_finite();
            totals.has_fractions |= family.is_binary() && y != 0.0 && y != 1.0;
            if let Some(moved) = link.before.map(|before| eta - before[row]) {
                let is_outward = y == if moved < 0.0 { 0.0 } else { family.highest() };
                totals.most = totals.most.max(moved.abs() / (1.0 + eta.abs() / 32.0));
                totals.wrong = totals.wrong.max(if is_outward { 0.0 } else { moved.abs() });
            }
        }
        LinkSums { deviance: deviance.into(), ..totals }
    };
    let shares = responses.par_chunks_mut(SHARE).zip(weights.par_chunks_mut(SHARE));
    let partials: Vec<LinkSums> = shares.enumerate().map(share).collect();
    (responses, weights, partials.into_iter().fold(LinkSums::default(), LinkSums::merge))
}
