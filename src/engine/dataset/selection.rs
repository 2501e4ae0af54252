//! The rows of one model, put together from a dataset.

use std::collections::HashMap;
use std::convert::Infallible;
use std::ops::Range;
use std::sync::Arc;

use futures_lite::future::block_on;

use super::block::{Block, matrix, piece_rows};
use super::{Dataset, find};
use crate::data::effects::Effects;
use crate::data::{Design, Factor, MOST_FACTOR_ROWS, Matrix, Names, Origin, Rows, Source, Weights};
use crate::device::kernel::MAX_COLUMNS;
use crate::device::{Copies, lock};
use crate::{Error, Result};

/// A response, columns, weights, clusters and effects by name, from [`Dataset::select`]. It turns `into()` a [`Source`].
#[derive(Clone, Debug)]
pub struct Selection {
    pub(super) data: Dataset,
    pub(super) response: String,
    pub(super) columns: Vec<String>,
    pub(super) weights: Option<String>,
    pub(super) offset: Option<String>,
    pub(super) clusters: Vec<String>,
    /// Each factor, with the columns that have a slope for each of its levels.
    pub(super) effects: Vec<(String, Vec<String>)>,
    /// Further responses, which share the work on the effects.
    pub(crate) more_responses: Vec<String>,
    /// What to call some responses, effects and slopes in results and errors, in place of their names.
    pub(crate) titles: HashMap<String, String>,
    /// Columns that were once rounded to f32, and so may lie inside the effects only to that precision.
    pub(crate) singles: Vec<String>,
}

/// Which names a value is of, and which rows.
pub type Key = (Vec<String>, Range<usize>);

/// What selections have made of a dataset, for the next.
#[derive(Clone, Default)]
pub struct Derived {
    /// X and y. Only the last selection's are kept.
    matrices: Vec<(Key, Design<'static>)>,
    weights: Vec<(Key, Weights<'static>)>,
    /// The first name stands for the weights whose zeros are left out.
    factors: Vec<(Key, Arc<Factor>)>,
    /// Only the last few are kept.
    pub(super) effects: Vec<(Key, Arc<Effects>)>,
}

impl Selection {
    pub(super) fn new(data: Dataset, response: &str, columns: Vec<String>) -> Self {
        let (clusters, effects, more_responses, titles, singles) = Default::default();
        Self {
            data,
            response: response.to_owned(),
            columns,
            weights: None,
            offset: None,
            clusters,
            effects,
            more_responses,
            titles,
            singles,
        }
    }

    /// With the weights of that name.
    #[must_use]
    pub fn weights(mut self, name: impl Into<String>) -> Self {
        self.weights = Some(name.into());
        self
    }

    /// With the column of that name as an [offset](crate::Rows::offset).
    #[must_use]
    pub fn offset(mut self, name: impl Into<String>) -> Self {
        self.offset = Some(name.into());
        self
    }

    /// With the factor of that name as [clusters](crate::Rows::cluster). Call it twice for two-way clusters.
    #[must_use]
    pub fn cluster(mut self, name: impl Into<String>) -> Self {
        self.clusters.push(name.into());
        self
    }

    /// With a fixed effect for each level of that factor, which is absorbed and is not a term. Call it for each factor.
    ///
    /// There is then no intercept. Rows that are alone in a level are dropped, again and again. HC2, HC3 and a ridge are refused.
    ///
    /// ```
    /// # use olsgpu::{Device, Engine, Matrix, Options};
    /// let engine = Engine::new(Device::Auto)?;
    /// let mut data = engine.dataset();
    /// data.add_columns(["dose", "growth"], &Matrix::row_major(&[1.0, 3.0, 2.0, 4.0, 3.0, 8.0, 4.0, 11.0], 4, 2)?)?;
    /// data.add_factor("plot", vec![7, 7, 8, 8])?;
    /// let fit = engine.fit_rows(data.select("growth", ["dose"]).absorb("plot"), &Options::default())?;
    /// assert_eq!((fit.coefficients(), &fit.effects()[0].estimates[..]), (&[2.0][..], &[0.5, 2.5][..]));
    /// # Ok::<(), olsgpu::Error>(())
    /// ```
    #[must_use]
    pub fn absorb(mut self, factor: impl Into<String>) -> Self {
        self.effect(factor.into());
        self
    }

    /// The same, and with a slope on that column for each level.
    #[must_use]
    pub fn absorb_slope(mut self, factor: impl Into<String>, column: impl Into<String>) -> Self {
        let (slopes, column) = (self.effect(factor.into()), column.into());
        slopes.extend((!slopes.contains(&column)).then_some(column));
        self
    }

    fn effect(&mut self, factor: String) -> &mut Vec<String> {
        let place = self.effects.iter().position(|effect| effect.0 == factor).unwrap_or(self.effects.len());
        self.effects.extend((place == self.effects.len()).then(|| (factor, Vec::new())));
        &mut self.effects[place].1
    }

    /// A value that an earlier selection made, or else a new one. The lock is not held while that is made.
    pub(super) fn derived<T: Clone>(
        &self,
        shelf: fn(&mut Derived) -> &mut Vec<(Key, T)>,
        key: Key,
        make: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        if let Some((_, known)) = shelf(&mut lock(&self.data.derived)).iter().find(|(known, _)| *known == key) {
            return Ok(known.clone());
        }
        let made = make()?;
        shelf(&mut lock(&self.data.derived)).push((key, made.clone()));
        Ok(made)
    }

    pub(super) fn copies(&self) -> Copies {
        Copies::on(self.data.home.as_ref().and_then(|(_, place)| place.gpu.as_ref()))
    }

    fn weights_of(&self, name: &str, rows: Range<usize>) -> Result<Weights<'static>> {
        let all = find(&self.data.weights, "weights", name)?;
        if rows.len() == self.data.rows() {
            return Ok(all.clone());
        }
        let key = (vec![name.to_owned()], rows.clone());
        self.derived(|derived| &mut derived.weights, key, || Ok(all.part(rows)?.kept_in(self.copies())))
    }

    /// The factor of one name, or two crossed, without the rows of no weight. Those weights come with what stands for them.
    pub(super) fn factor_of(
        &self,
        names: &[String],
        weights: Option<(&Weights, &str)>,
        rows: Range<usize>,
    ) -> Result<Arc<Factor>> {
        let (labels, weights) = (find(&self.data.factors, "factor", &names[0])?, weights.filter(|w| w.0.has_zeros()));
        let is_plain = names.len() == 1 && weights.is_none() && rows.len() == self.data.rows();
        if let Some(factor) = labels.factor.as_ref().filter(|_| is_plain) {
            return Ok(factor.clone());
        }
        let zeros = format!("{:?}", weights.map(|weights| weights.1));
        let make = || match names {
            [_] => Ok(Arc::new(Factor::of_labels(&labels.values[rows.clone()], weights.map(|w| w.0), self.copies()))),
            _ => {
                let [a, b] = [0..1, 1..2].map(|one| self.factor_of(&names[one], weights, rows.clone()));
                Ok(Arc::new(a?.crossed(&*b?)))
            }
        };
        self.derived(|derived| &mut derived.factors, ([&[zeros], names].concat(), rows.clone()), make)
    }

    /// The names of each of the clusters' groupings.
    pub(super) fn groupings(&self) -> impl Iterator<Item = &[String]> {
        self.clusters.chunks(1).chain(self.clusters.chunks_exact(2))
    }

    pub(super) fn check_counts(&self) -> Result<()> {
        match (self.columns.len(), self.clusters.len()) {
            (0, _) => Err(Error::Empty { rows: self.data.rows() as u64, columns: 0 }),
            (columns, _) if columns > MAX_COLUMNS => Err(Error::TooManyColumns { columns, limit: MAX_COLUMNS }),
            (_, 3..) => Err(Error::Clusters { reason: "there can be at most two dimensions" }),
            _ => Ok(()),
        }
    }

    /// Forgets the X and y of other columns. Buffers that were made for them and that no fit is reading become spares.
    fn retire_all_but(&self, names: &[String]) {
        let matrices = &mut lock(&self.data.derived).matrices;
        let retired = matrices.extract_if(.., |((known, _), _)| known != names).map(|(_, design)| design);
        let is_idle = |design: &Design| design.staged.as_ref().is_some_and(|token| Arc::strong_count(token) == 1);
        let is_joined = |buffer: &wgpu::Buffer| self.data.columns.iter().all(|(_, (block, _))| !block.has(buffer));
        let buffers =
            retired.filter(is_idle).flat_map(|design| [design.x.buffer().cloned(), design.y.buffer().cloned()]);
        self.data.spares.add(buffers.flatten().filter(is_joined));
    }

    /// In as few parts as the device can bind.
    fn parts(&self) -> Result<Vec<Rows<'static>>> {
        let (data, count) = (&self.data, self.data.rows());
        let names = [std::slice::from_ref(&self.response), &self.columns].concat();
        let found = |name: &String| find(&data.columns, "column", name).map(|(block, place)| (&**block, *place));
        let columns: Vec<(&Block, usize)> = names.iter().map(found).collect::<Result<_>>()?;
        self.check_counts()?;
        let blocks = || columns.iter().map(|(block, _)| block.first());
        let (number, resident) =
            (blocks().map(Matrix::number).max().expect("there is y"), blocks().all(Matrix::is_resident));
        let gpu = data.home.as_ref().and_then(|(_, place)| place.gpu.as_deref());
        // A row's weight or score may take 16 bytes, and rows from the host are staged with their y.
        let row_bytes = ((self.columns.len() + usize::from(!resident)) * number.bytes()).max(16);
        let most = gpu.map_or(MOST_FACTOR_ROWS, |gpu| piece_rows(gpu, count, row_bytes));
        let offset = self.offset.as_ref().map(found).transpose()?;
        let size = blocks().chain(offset.map(|(block, _)| block.first())).map(Matrix::rows).fold(most, usize::min);

        self.retire_all_but(&names);
        let part = |start: usize| {
            let rows = start..count.min(start + size);
            let joined = |columns| block_on(matrix((gpu, &data.spares), (columns, rows.clone()), (number, resident)));
            let make = || {
                let mut design = Design::new(&joined(&columns[1..])?, &joined(&columns[..1])?, true)?;
                design.staged = Some(self.copies().into());
                Ok(design)
            };
            let mut design = self.derived(|derived| &mut derived.matrices, (names.clone(), rows.clone()), make)?;
            design.weights = self.weights.as_ref().map(|name| self.weights_of(name, rows.clone())).transpose()?;
            design.offset = offset.map(|(block, place)| block.rows(rows.clone()).some_columns(place..place + 1));
            let weights = design.weights.as_ref().zip(self.weights.as_deref());
            let factors =
                self.groupings().map(|names| self.factor_of(names, weights, rows.clone())).collect::<Result<_>>()?;
            let labels = |name: &String| Ok((find(&data.factors, "factor", name)?.values.clone(), start));
            Ok(Rows::prepared(design.clustered(self.clusters.iter().map(labels).collect::<Result<_>>()?, factors)))
        };
        let parts = (0..count).step_by(size).map(part).collect();
        data.spares.replace(Vec::new());
        parts
    }
}

impl<'a> From<Selection> for Source<'a> {
    fn from(selection: Selection) -> Self {
        let names = Some(Names::new(selection.columns.clone()).with_response(&selection.response));
        if !selection.effects.is_empty() {
            return Self {
                origin: Origin::Absorbed(Box::new(move |dropping| selection.absorbing(dropping))),
                about_rows: None,
                names,
            };
        }
        let prepare = move || {
            let mut parts: Vec<Rows<'a>> = selection.parts()?;
            Ok(match parts.len() {
                1 => parts.remove(0).into(),
                _ => Source::replay(move || parts.clone().into_iter().map(Ok::<_, Infallible>))
                    .about_rows(selection.data.rows() as u64),
            })
        };
        Self { origin: Origin::Deferred(Box::new(prepare)), about_rows: None, names }
    }
}
