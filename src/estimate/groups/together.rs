//! One batch of groups, from its rows to a `Fit` for each.

use futures_lite::future::block_on;
use rayon::iter::Either;
use rayon::prelude::*;

use super::Job;
use crate::Result;
use crate::backend::gpu::{GroupBatch, GroupSweep, share_of};
use crate::backend::{Backend, GramPass, Place, PlacedSymmetric, Sweep};
use crate::data::{Design, Matrix, Member, Rows};
use crate::device::Copies;
use crate::inference::robust::{Equation, Sandwich};
use crate::inference::{Fit, Inverse, Record};
use crate::moments::{Margins, Moments, Scaling, X, Y, probe};
use crate::number::Arithmetic;
use crate::solve::policy::Standard;
use crate::solve::{enough_rows, policy, rank, resolution};

pub enum Outcome {
    Done(Result<Box<Fit>>),
    /// Wider arithmetic may do.
    Short,
    /// It needs an ordinary fit, for a better scaling or to say what is wrong.
    Unsuited,
}

/// A member's own rows, and its scaling unless the device is to find that.
struct Part<'a> {
    member: Member,
    design: Design<'a>,
    scaling: Option<Scaling>,
}

impl<'a> Job<'_, 'a> {
    fn part(&self, member: &Member) -> Option<Part<'a>> {
        let design = Design::of(&self.rows_of(member.group), self.options.intercept, 0).ok()?;
        enough_rows(design.row_counts().rows, self.terms()).ok()?;
        let ranges = probe::exact_ranges(&design);
        if ranges.iter().flatten().any(|range| range.bad_row.is_some()) {
            return None;
        }
        let scaling = ranges.map(|ranges| Scaling::from_ranges(&ranges, design.intercept, design.number()));
        Some(Part { member: member.clone(), design, scaling })
    }

    /// The parts' rows as one design, and where each is in that. Rows in host memory are copied together.
    fn joined(&self, parts: &[Part], is_standardised: bool) -> Result<(Design<'a>, Vec<Member>)> {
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
            let (mut values, unscaled) = (vec![0.0; end * width], Scaling::identity(self.shape.columns));
            let mut rest = &mut values[..];
            let cut = |part: &Part| rest.split_off_mut(..part.design.rows() * width).expect("they have room");
            parts.iter().map(cut).collect::<Vec<_>>().into_par_iter().zip(parts).for_each(|(out, part)| {
                let (x, y) = part.design.host().expect("they are in host memory");
                let scaling = part.scaling.as_ref().filter(|_| is_standardised).unwrap_or(&unscaled);
                y.load(scaling.axes(Y), out, width, false, |value, centre| value - centre);
                x.load(scaling.axes(X), &mut out[1..], width, false, |value, centre| value - centre);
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

    pub(crate) async fn together(
        &self,
        backend: &mut Backend<'_>,
        members: &[Member],
        arithmetic: Arithmetic,
        standard: Standard,
    ) -> Result<Vec<(usize, Outcome)>> {
        // The batch's own weights must need no scaling, which subnormal ones would.
        let is_scaled = |part: &Part| part.design.mass() >= 1.0;
        let (mut outcomes, parts): (Vec<_>, Vec<Part>) = members.par_iter().partition_map(|member| {
            self.part(member).filter(is_scaled).map_or(Either::Left((member.group, Outcome::Unsuited)), Either::Right)
        });
        if parts.is_empty() {
            return Ok(outcomes);
        }
        let (design, members) = self.joined(&parts, !arithmetic.product.uses_f64())?;
        let scalings: Option<Vec<Scaling>> = parts.iter().map(|part| part.scaling.clone()).collect();
        let (share, covariance) = (&share_of(members, Copies::default()), self.options.covariance);
        let batch =
            GroupBatch { design: &design, share, stored: self.shape.stored, scalings: scalings.as_deref(), covariance };
        let solve = |index: usize, GroupSweep { scaling, rounding, sums, swept, step, scores }: GroupSweep| {
            let mut moments =
                Moments::of_rows(parts[index].design.row_counts(), scaling, arithmetic, rounding, Margins::of(&sums));
            if !(Y..moments.slots()).all(|slot| moments.in_range(slot) || moments.diagonal(slot) == 0.0) {
                return Err(Outcome::Unsuited);
            }
            let (host, own, swept) = (Place::default(), &parts[index].design, Sweep::from(swept));
            let mut backend = Backend::new(&host, self.options);
            // Only a close fit asks for it.
            if swept.margins.diagonal[Y].hi <= 1e-4 * moments.diagonal(Y) {
                let of_host = || block_on(resolution::of(&mut backend, own, arithmetic.wide)).ok();
                moments.resolution = step.map(|step| step * own.least_weight().sqrt()).or_else(of_host);
            }
            if rank::hides_dependence(&moments, &swept) {
                return Err(Outcome::Short);
            }
            // What is left is O(k²) on values that are in host memory.
            let summed = GramPass { moments, sums: PlacedSymmetric::Host(sums), swept: Some(swept) };
            let (system, solution) =
                block_on(policy::solve_sums(&mut backend, summed, self.options)).map_err(|_| Outcome::Unsuited)?;
            if !policy::meets(&system, &solution, standard) {
                return Err(Outcome::Short);
            }
            let equation = Equation { system: system.into(), solution, widening: None };
            let of_scores = |scores| block_on(Sandwich::of_scores(&mut backend, &equation, covariance, scores));
            match scores.map(of_scores) {
                Some(None) => Err(Outcome::Unsuited),
                Some(Some(found)) if found.falls_short(&equation, standard.aim) => Err(Outcome::Short),
                sandwich => Ok((equation, sandwich.flatten())),
            }
        };
        let solved = backend.stages().sweep_groups(&batch, arithmetic, solve).await?;
        let record = Record::new(backend, self.options);
        outcomes.par_extend(solved.into_par_iter().zip(&share.members).map(|(solved, member)| {
            let done = |(Equation { system, solution, .. }, sandwich)| {
                let fit =
                    Inverse::new(system, record.clone()).and_then(|inverse| Fit::new(inverse, solution, sandwich));
                Outcome::Done(fit.map(Box::new))
            };
            (member.group, solved.map_or_else(|outcome| outcome, done))
        }));
        Ok(outcomes)
    }
}
