//! One lot of groups, from its rows to a `Fit` for each.

use futures_lite::future::block_on;
use rayon::iter::Either;
use rayon::prelude::*;

use super::Job;
use crate::Result;
use crate::fit::backend::Summed;
use crate::fit::policy::Standard;
use crate::fit::{Backend, Fit, Input, Inverse, Place, Record, enough_rows, policy, rank, resolution};
use crate::matrix::{Design, Matrix, Rows};
use crate::moments::{Arithmetic, Frame, Moments, Outline, X, Y, probe};
use crate::stage::{GroupSweep, Held, Lot, Member, Sweep};

pub enum Outcome {
    Done(Result<Box<Fit>>),
    /// Wider arithmetic may do.
    Short,
    /// It needs an ordinary fit, for a better frame or to say what is wrong.
    Unsuited,
}

/// A member's own rows, and its frame unless the device is to find that.
struct Part<'a> {
    member: Member,
    design: Design<'a>,
    frame: Option<Frame>,
}

impl<'a> Job<'_, 'a> {
    fn part(&self, member: &Member) -> Option<Part<'a>> {
        let design = Design::of(&self.groups.rows(&self.rows, member.group), self.options.intercept, 0).ok()?;
        enough_rows(design.tally().rows, self.terms()).ok()?;
        let ranges = probe::exact_ranges(&design);
        if ranges.iter().flatten().any(|range| range.bad_row.is_some()) {
            return None;
        }
        let frame = ranges.map(|ranges| Frame::from_ranges(&ranges, design.intercept, design.number()));
        Some(Part { member: member.clone(), design, frame })
    }

    /// The parts' rows as one design, and where each is in that. Rows in host memory are copied together.
    fn joined(&self, parts: &[Part], is_framed: bool) -> Result<(Design<'a>, Vec<Member>)> {
        let (first, width, mut end) = (parts[0].member.rows.start, self.shape.columns + 1, 0);
        let place = |Part { member, .. }: &Part| {
            let start = if self.shape.resident { member.rows.start - first } else { end };
            end = start + member.rows.len();
            Member { group: member.group, rows: start..end }
        };
        let members: Vec<Member> = parts.iter().map(place).collect();
        let mut rows = if self.shape.resident {
            Rows::new(&self.all.x.part(first..first + end), &self.all.y.part(first..first + end))
        } else {
            let (mut values, unframed) = (vec![0.0; end * width], Frame::identity(self.shape.columns));
            let mut rest = &mut values[..];
            let cut = |part: &Part| rest.split_off_mut(..part.design.rows() * width).expect("they have room");
            parts.iter().map(cut).collect::<Vec<_>>().into_par_iter().zip(parts).for_each(|(out, part)| {
                let (x, y) = part.design.host().expect("they are in host memory");
                let frame = part.frame.as_ref().filter(|_| is_framed).unwrap_or(&unframed);
                y.load(frame.axes(Y), out, width, false, |value, centre| value - centre);
                x.load(frame.axes(X), &mut out[1..], width, false, |value, centre| value - centre);
            });
            let both = Matrix::row_major(values, end, width)?;
            Rows::new(&both.some_columns(1..width), &both.some_columns(0..1))
        };
        if self.shape.weighted {
            // Each group's largest is then between 1 and 2, so they are not scaled again.
            let mut weights = vec![0.0; end];
            for (member, view) in members.iter().zip(parts.iter().filter_map(|part| part.design.weights.as_ref())) {
                let view = view.view();
                weights[member.rows.clone()].iter_mut().enumerate().for_each(|(row, weight)| *weight = view.get(row));
            }
            rows = rows.weights(&Matrix::vector(weights));
        }
        Ok((Design::of(&rows, self.options.intercept, 0)?, members))
    }

    pub(super) async fn together(
        &self,
        backend: &mut Backend<'_>,
        members: Vec<Member>,
        arithmetic: Arithmetic,
        standard: Standard,
    ) -> Result<Vec<(usize, Outcome)>> {
        // The lot's own weights must need no scaling, which subnormal ones would.
        let is_scaled = |part: &Part| part.design.mass() >= 1.0;
        let (mut outcomes, parts): (Vec<_>, Vec<Part>) = members.par_iter().partition_map(|member| {
            self.part(member).filter(is_scaled).map_or(Either::Left((member.group, Outcome::Unsuited)), Either::Right)
        });
        if parts.is_empty() {
            return Ok(outcomes);
        }
        let (design, members) = self.joined(&parts, !arithmetic.product.uses_f64())?;
        let frames: Option<Vec<Frame>> = parts.iter().map(|part| part.frame.clone()).collect();
        let lot = Lot { design: &design, members: &members, stored: self.shape.stored, frames: frames.as_deref() };
        let solve = |index: usize, GroupSweep { frame, rounding, sums, swept, step }: GroupSweep| {
            let mut moments =
                Moments::new(parts[index].design.tally(), frame, arithmetic, rounding, Outline::of(&sums));
            if !(Y..moments.slots()).all(|slot| moments.in_range(slot) || moments.diagonal(slot) == 0.0) {
                return Err(Outcome::Unsuited);
            }
            let (host, own, swept) = (Place::default(), &parts[index].design, Sweep::from(swept));
            let mut backend = Backend::new(&host, self.options);
            // Only a close fit asks for it.
            if swept.outline.diagonal[Y].hi <= 1e-4 * moments.diagonal(Y) {
                let of_host = || block_on(resolution::of(&mut backend, own, arithmetic.wide)).ok();
                moments.resolution = step.map(|step| step * own.least_weight().sqrt()).or_else(of_host);
            }
            if rank::hides_dependence(&moments, &swept) {
                return Err(Outcome::Short);
            }
            // What is left is O(k²) on values that are in host memory.
            let mut input = Input::summed(Summed { moments, sums: Held::Host(sums), swept: Some(swept) });
            let (system, solution, _) =
                block_on(policy::solve(&mut backend, &mut input, self.options)).map_err(|_| Outcome::Unsuited)?;
            if policy::meets(&system, &solution, standard) { Ok((system, solution)) } else { Err(Outcome::Short) }
        };
        let solved = backend.stages().sweep_groups(&lot, arithmetic, solve).await?;
        let record = Record::new(backend, self.options);
        outcomes.par_extend(solved.into_par_iter().zip(&members).map(|(solved, member)| {
            let done = |(system, solution)| {
                let fit = Inverse::new(system, record.clone()).and_then(|inverse| Fit::new(inverse, solution, None));
                Outcome::Done(fit.map(Box::new))
            };
            (member.group, solved.map_or_else(|outcome| outcome, done))
        }));
        Ok(outcomes)
    }
}
