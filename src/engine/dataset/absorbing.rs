//! The columns and effects of one model, put together from a dataset.

use std::sync::Arc;

use futures_lite::future::block_on;

use super::{Selection, find};
use crate::data::effects::{Asked, Effects};
use crate::data::{Absorbing, MOST_FACTOR_ROWS, Matrix};
use crate::device::lock;
use crate::number::Number;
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

    fn prepared_effects(&self) -> Result<Arc<Effects>> {
        let weights = self.weights.as_ref().map(|name| find(&self.data.weights, "weights", name)).transpose()?;
        let slope = |name: &String| {
            let column = self.column(name, true)?;
            Ok((self.title(name), column.to_vec()?, self.stored(name, &column)))
        };
        let asked = |(name, slopes): &(String, Vec<String>)| {
            let factor =
                self.factor_of(std::slice::from_ref(name), weights.zip(self.weights.as_deref()), 0..self.data.rows())?;
            let labels = find(&self.data.factors, "factor", name)?.values.clone();
            Ok(Asked {
                name: self.title(name),
                labels,
                factor,
                slopes: slopes.iter().map(slope).collect::<Result<_>>()?,
            })
        };
        let asked = self.effects.iter().map(asked).collect::<Result<_>>()?;
        Effects::new(asked, weights.cloned(), &self.copies()).map(Arc::new)
    }

    pub(super) fn absorbing(&self) -> Result<Absorbing> {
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
        let key = format!("{:?}", (&self.effects, &self.weights));
        let effects = self.derived(
            |derived| &mut derived.effects,
            (vec![key.clone()], rows.clone()),
            || self.prepared_effects(),
        )?;
        {
            let kept = &mut lock(&data.derived).effects;
            kept.drain(..kept.len().saturating_sub(MOST_KEPT));
        }
        let zeros = if effects.catalogue.singletons > 0 { Some(&key) } else { self.weights.as_ref() };
        let weights = effects.weights.as_ref().zip(zeros.map(String::as_str));
        let grouping =
            |names: &[String]| match self.effects.iter().position(|effect| std::slice::from_ref(&effect.0) == names) {
                Some(effect) => Ok(effects.factors[effect].clone()),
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
            labels,
            clusters,
            spares: data.spares.clone(),
            gpu: place.gpu,
            may_leave: place.may_leave,
        })
    }
}
