//! Many separate fits, one for each group of the rows.
//!
//! A GPU takes the groups together, and those that fall short again in wider arithmetic.
//! Whichever are left then, and all of them on the CPU, get an ordinary fit each.

mod table;
mod together;

pub use table::GroupTable;

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use futures_lite::future::yield_now;
use rayon::prelude::*;

use super::ols;
use crate::backend::gpu::MOST_GROUP_COLUMNS;
use crate::backend::{Backend, Place, Router};
use crate::data::{Design, Groups, Member, Rows, Shape, Share};
use crate::device::Copies;
use crate::device::kernel::KernelRun;
use crate::error::{ON_DEVICE, check_count};
use crate::inference::Fit;
use crate::moments::probe;
use crate::number::{Arithmetic, Number};
use crate::options::{Covariance, Options, Precision};
use crate::solve::input::Input;
use crate::solve::policy;
use crate::solve::policy::{Ladder, Standard};
use crate::{Error, Result};

/// From this many values of X, a group's fit uses every core by itself.
const LARGE: usize = 1 << 20;
/// Up to this many columns, products in f64 take no longer than the rows take to load, and spare most data a second round.
const NARROW: usize = 8;

pub struct Job<'j, 'a> {
    router: &'j Router,
    groups: &'j Groups,
    options: &'j Options,
    rows: Rows<'a>,
    /// All the rows without their weights, of which a bad one concerns only its own group.
    all: Design<'a>,
    /// The variants that put scattered rows in order on the device, if any did.
    ordering: Vec<KernelRun>,
    shape: Shape,
    place: Place,
    /// The GPU's failure, once the CPU has taken over the groups that are left.
    failure: OnceLock<Error>,
}

impl<'j, 'a> Job<'j, 'a> {
    pub async fn new(router: &'j Router, rows: &Rows<'a>, groups: &'j Groups, options: &'j Options) -> Result<Self> {
        let (mut all, shape) = Design::checked(rows, options.intercept)?;
        shape.check_one_response()?;
        options.check(shape)?;
        check_count("the number of rows in the groups", all.rows(), groups.total())?;
        let place = router.place(shape, options);
        if shape.resident && place.gpu.is_none() {
            return Err(ON_DEVICE);
        }
        let (mut rows, mut ordering) = (rows.with(&all.x, &all.y), Vec::new());
        if let Some(order) = groups.order().filter(|_| shape.resident) {
            let mut backend = Backend::new(&place, options);
            let stages = backend.stages();
            match stages.gather(&all, order).await {
                Ok([x, y]) => (rows, ordering) = (rows.ordered(order, &x, &y), stages.log().to_vec()),
                // There is no room for a second copy.
                Err(Error::OutOfMemory | Error::TooLarge { .. }) => {
                    stages.release();
                    rows = rows.with(&stages.download(&all.x).await?, &stages.download(&all.y).await?);
                }
                Err(error) => return Err(error),
            }
            all = Design::new(&rows.x, &rows.y, options.intercept)?;
        }
        let shape = Shape { resident: shape.resident && all.x.is_resident(), ..shape };
        Ok(Self { router, groups, options, rows, all, ordering, shape, place, failure: OnceLock::new() })
    }

    fn rows_of(&self, group: usize) -> Rows<'a> {
        if self.shape.resident { self.rows.part(self.groups.span(group)) } else { self.groups.rows(&self.rows, group) }
    }

    fn backend(&self) -> Backend<'_> {
        let mut backend = Backend::new(&self.place, self.options);
        backend.earlier.clone_from(&self.ordering);
        backend
    }

    fn count(&self) -> usize {
        self.groups.labels().len()
    }

    fn terms(&self) -> usize {
        self.shape.columns + usize::from(self.options.intercept)
    }

    /// Whether the kernels for groups can do what is asked.
    fn suits_kernels(&self) -> bool {
        !matches!(self.options.covariance, Covariance::Cluster | Covariance::Hac { .. })
            && self.options.ridge == 0.0
            && !self.options.has_instruments()
            && self.options.family.is_gaussian()
            && self.place.gpu.is_some()
            && self.shape.row_entries.is_none()
            && self.shape.columns <= MOST_GROUP_COLUMNS
    }

    /// Gives `attempt` the batches in ever wider arithmetic, each time with the groups that it last returned.
    /// Returns the groups that are left.
    async fn in_rounds(
        &self,
        backend: &mut Backend<'_>,
        mut attempt: impl AsyncFnMut(&mut Backend<'_>, &[Share], Arithmetic, Standard) -> Result<Vec<usize>>,
    ) -> Result<Vec<usize>> {
        if !self.suits_kernels() {
            return Ok((0..self.count()).collect());
        }
        // None stands for all of them.
        let (mut waiting, mut left) = (None::<Vec<usize>>, Vec::new());
        let (asked, aim) = (self.options.precision, policy::aim_of(self.options.precision, self.shape));
        let is_robust = self.options.covariance != Covariance::Classical;
        let mut ladder = Ladder::new(backend, self.shape, asked, true).await?;
        let wide = ladder.arithmetic.wide;
        if is_robust || (asked == Precision::Auto && wide == Number::F64 && self.shape.columns <= NARROW) {
            ladder.arithmetic = Arithmetic::uniform(wide);
        }
        while let Some(stages) = backend.gpu() {
            let arithmetic = ladder.arithmetic;
            let mut room = stages.room(self.shape.columns, arithmetic, is_robust);
            if self.shape.resident {
                let bound = stages.rows_in_place(&self.all).await?;
                room.rows = if self.shape.weighted { room.rows.min(bound) } else { room.paced.min(bound) };
            }
            let has_extended = self.place.may_leave || stages.gpu().caps.has(Number::F64x2);
            let can_judge = match Precision::of(arithmetic.product) {
                _ if asked != Precision::Auto => true,
                Precision::Double => self.shape.stored == Number::F32 || !has_extended,
                precision => precision == Precision::Extended,
            };
            let member = |group: usize| Member { group, rows: self.groups.span(group) };
            let (rule, gpu) = ((self.terms(), self.shape.resident), self.place.gpu.as_ref());
            let shares = match &waiting {
                Some(some) => room.share_out(some.iter().copied().map(member), rule, &Copies::default()).into(),
                None => {
                    let key =
                        [gpu.map_or(0, |gpu| Arc::as_ptr(gpu).addr()), room.rows, room.runs, rule.0, rule.1.into()];
                    self.groups.shares(key, || room.share_out((0..self.count()).map(member), rule, &Copies::on(gpu)))
                }
            };
            let short = match attempt(backend, &shares.batches, arithmetic, Standard { aim, can_judge }).await {
                Err(Error::OutOfMemory) if backend.stages().shrink(self.all.rows()) => continue,
                short => waiting.insert(short?),
            };
            left.extend(&shares.left);
            if short.is_empty() || !ladder.climb(backend).await? {
                break;
            }
        }
        left.extend(waiting.unwrap_or_else(|| (0..self.count()).collect()));
        Ok(left)
    }

    async fn fit_alone(&self, group: usize, place: &Place) -> Result<Fit> {
        let fit = async {
            let rows = self.rows_of(group);
            let mut options = Cow::Borrowed(self.options);
            let mut input = match Input::new(rows.clone().into(), &options).await {
                // A factor's levels may be spread over the groups, each of which has few of them.
                Err(Error::TooFewRows { .. }) => {
                    let ranges = probe::exact_ranges(&Design::of(&rows, options.intercept, 0)?).unwrap_or_default();
                    options.to_mut().absent =
                        ranges.iter().skip(1).filter(|range| range.low == 0.0 && range.high == 0.0).count();
                    Input::new(rows.into(), &options).await?
                }
                input => input?,
            };
            // The widest arithmetic is free for one small group, and not for thousands.
            input.shape.rows = self.shape.rows;
            let mut backend = Backend::new(place, &options);
            backend.failure = backend.failure.take().or(self.failure.get().cloned());
            let fit = ols::fit(&mut backend, &mut input, &options).await;
            // A lack of memory may concern only this group.
            if let Some(failure @ Error::Device { .. }) = &backend.failure {
                self.failure.get_or_init(|| failure.clone());
            }
            fit
        };
        fit.await.map_err(|error| self.groups.located(group, error))
    }

    /// An ordinary fit for each of these groups, in any order.
    async fn one_by_one(&self, groups: Vec<usize>) -> Result<Vec<(usize, Result<Fit>)>> {
        let size = |group: usize| self.groups.span(group).len();
        let place = |group: usize| match self.failure.get() {
            None => self.router.place(Shape { rows: size(group) as u64, ..self.shape }, self.options),
            Some(_) => Place::default(),
        };
        let (small, large): (Vec<usize>, Vec<usize>) =
            groups.into_iter().partition(|&group| size(group) * self.terms() < LARGE && place(group).gpu.is_none());
        let mut fits = Vec::new();
        for some in small.chunks(1024) {
            let each = |&group: &usize| (group, self.options.block_on(self.fit_alone(group, &Place::default())));
            fits.par_extend(some.par_iter().map(each));
            yield_now().await;
        }
        for group in large {
            match self.fit_alone(group, &place(group)).await {
                Err(error) if error.is_of_device() => {
                    return Err(error);
                }
                fit => fits.push((group, fit)),
            }
        }
        Ok(fits)
    }

    pub async fn fits(&self) -> Result<Vec<Result<Fit>>> {
        let mut fits: Vec<Option<Result<Fit>>> = (0..self.count()).map(|_| None).collect();
        let mut attempt = async |backend: &mut Backend<'_>, batches: &[Share], arithmetic, standard| {
            let mut short = Vec::new();
            for share in batches {
                for (group, outcome) in self.together(backend, &share.members, arithmetic, standard).await? {
                    match outcome {
                        together::Outcome::Done(fit) => fits[group] = Some(fit.map(|fit| *fit)),
                        together::Outcome::Short => short.push(group),
                        together::Outcome::Unsuited => {}
                    }
                }
            }
            Ok(short)
        };
        // On the CPU there are no rounds.
        let mut backend = self.backend();
        backend.or_on_cpu(async |backend| self.in_rounds(backend, &mut attempt).await).await?;
        if let Some(failure) = backend.failure.take() {
            self.failure.get_or_init(|| failure);
        }
        self.one_by_one((0..self.count()).filter(|&group| fits[group].is_none()).collect())
            .await?
            .into_iter()
            .for_each(|(group, fit)| fits[group] = Some(fit));
        Ok(fits.into_iter().map(|fit| fit.expect("every group is fitted in one way or the other")).collect())
    }
}
