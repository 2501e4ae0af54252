//! The columns and effects of one model, put together from a dataset.

use std::sync::Arc;

use futures_lite::future::block_on;
use rayon::prelude::*;

use super::{Selection, find};
use crate::data::effects::{Asked, Effects, Inside};
use crate::data::{Absorbing, Dropping, MOST_FACTOR_ROWS, Matrix, Weights};
use crate::device::kernel::fingerprint;
use crate::device::lock;
use crate::number::{Family, Number};
use crate::{Error, Result};

/// The sets of effects that a dataset keeps ready. Each takes 4 bytes a row for each effect, and 12 with slopes.
const MOST_KEPT: usize = 2;

impl Selection {
    fn title(&self, name: &String) -> String {
        self.titles.get(name).unwrap_or(name).clone()
    }

    fn stored(&self, name: &String, column: &Matrix) -> Number {
        if self.singles.contains(name) { Number::F32 } else { column.number() }
    }

    /// One piece, which is on the host if it must be or if `on_host`.
    fn column(&self, name: &str, on_host: bool) -> Result<Matrix<'static>> {
        let (block, place) = find(&self.data.columns, "column", name)?;
        let gpu = self.data.home.as_ref().and_then(|(_, place)| place.gpu.as_deref());
        block_on(block.column(gpu, *place, on_host))
    }

    /// Where each response lies in the family's range, which all that have any weight must be within.
    fn inside(&self, family: Family, weights: Option<&Weights>) -> Result<Vec<Inside>> {
        let y = self.column(&self.response, true)?;
        let (view, weights) = (y.host().expect("it was asked for there"), weights.map(Weights::view));
        let rows = || (0..y.rows()).into_par_iter().with_min_len(1 << 14);
        let is_bad =
            |&row: &usize| !family.takes(view.get(row, 0)) && !weights.is_some_and(|weights| weights.is_zero(row));
        rows()
            .find_first(is_bad)
            .map_or(Ok(()), |row| family.check(view.get(row, 0), row as u64, || self.title(&self.response)))?;
        Ok(rows().map(|row| [view.get(row, 0) > 0.0, view.get(row, 0) < family.highest()]).collect())
    }

    /// `key` stands for the rows that are dropped.
    fn prepared_effects(&self, Dropping { family, rows }: Dropping, key: &str) -> Result<Arc<Effects>> {
        let given = self.weights.as_ref().map(|name| find(&self.data.weights, "weights", name)).transpose()?;
        let fewer =
            (!rows.is_empty()).then(|| Weights::without(given, self.data.rows(), rows.iter().map(|&row| row as usize)));
        let fewer = fewer.transpose()?.map(|weights| weights.kept_in(self.copies()));
        let weights = fewer.as_ref().map(|fewer| (fewer, key)).or(given.zip(self.weights.as_deref()));
        let inside = (!family.is_gaussian()).then(|| self.inside(family, given)).transpose()?;
        let slope = |name: &String| {
            let column = self.column(name, true)?;
            Ok((self.title(name), column.to_vec()?, self.stored(name, &column)))
        };
        let asked = |(name, slopes): &(String, Vec<String>)| {
            let factor = self.factor_of(std::slice::from_ref(name), weights, 0..self.data.rows())?;
            let labels = find(&self.data.factors, "factor", name)?.values.clone();
            Ok(Asked {
                name: self.title(name),
                labels,
                factor,
                slopes: slopes.iter().map(slope).collect::<Result<_>>()?,
            })
        };
        let asked = self.effects.iter().map(asked).collect::<Result<_>>()?;
        Effects::new(
            asked,
            weights.map(|weights| weights.0.clone()),
            inside.as_deref().zip(Some(family)),
            &self.copies(),
        )
        .map(Arc::new)
    }

    pub(super) fn absorbing(&self, dropping: Dropping) -> Result<Absorbing> {
        let (data, rows) = (&self.data, 0..self.data.rows());
        self.check_counts()?;
        if rows.len() > MOST_FACTOR_ROWS {
            return Err(Error::Effects {
                reason: format!("there are {} rows, and the limit is {MOST_FACTOR_ROWS}", rows.len()),
            });
        }
        let responses = [std::slice::from_ref(&self.response), &self.more_responses].concat();
        let column =
            |name: &String| self.column(name, false).map(|column| (column.clone(), self.stored(name, &column)));
        let (columns, stored) = self.columns.iter().chain(&responses).map(column).collect::<Result<_>>()?;
        let levels = (!dropping.family.is_gaussian()).then(|| (&self.response, dropping.family.is_binary()));
        let key =
            format!("{:?}", (&self.effects, &self.weights, levels, fingerprint(bytemuck::cast_slice(dropping.rows))));
        let effects = self.derived(
            |derived| &mut derived.effects,
            (vec![key.clone()], rows.clone()),
            || self.prepared_effects(dropping, &key),
        )?;
        {
            let kept = &mut lock(&data.derived).effects;
            kept.drain(..kept.len().saturating_sub(MOST_KEPT));
        }
        let given = self.weights.as_ref().map(|name| find(&data.weights, "weights", name)).transpose()?;
        let used = |weights: Option<&Weights>| weights.map(|weights| weights.positive);
        let zeros = if used(effects.weights.as_ref()) != used(given) { Some(&key) } else { self.weights.as_ref() };
        let weights = effects.weights.as_ref().zip(zeros.map(String::as_str));
        let grouping =
            |names: &[String]| match self.effects.iter().position(|effect| std::slice::from_ref(&effect.0) == names) {
                Some(effect) => Ok(effects.asked[effect].factor.clone()),
                None => self.factor_of(names, weights, rows.clone()),
            };
        let clusters = self.groupings().map(grouping).collect::<Result<_>>()?;
        let labels = |name: &String| Ok((find(&data.factors, "factor", name)?.values.clone(), 0));
        let (labels, place) =
            (self.clusters.iter().map(labels).collect::<Result<_>>()?, data.home.clone().unwrap_or_default().1);
        let responses = responses.iter().map(|name| self.title(name)).collect();
        Ok(Absorbing {
            effects,
            columns,
            stored,
            responses,
            offset: self.offset.as_ref().map(|name| self.column(name, false)).transpose()?,
            labels,
            clusters,
            spares: data.spares.clone(),
            gpu: place.gpu,
            may_leave: place.may_leave,
        })
    }
}
