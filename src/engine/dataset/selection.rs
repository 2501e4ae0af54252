//! The rows of one model, put together from a dataset.

use std::convert::Infallible;
use std::ops::Range;
use std::sync::Arc;

use futures_lite::future::block_on;

use super::block::{Block, matrix, piece_rows};
use super::{Dataset, find};
use crate::data::{Design, Factor, MOST_FACTOR_ROWS, Matrix, Names, Origin, Rows, Source, Weights};
use crate::device::kernel::MAX_COLUMNS;
use crate::device::{Copies, lock};
use crate::{Error, Result};

/// A response, columns, weights and clusters by name, from [`Dataset::select`]. It turns `into()` a [`Source`].
#[derive(Clone, Debug)]
pub struct Selection {
    data: Dataset,
    response: String,
    columns: Vec<String>,
    weights: Option<String>,
    clusters: Vec<String>,
}

/// Which names a value is of, and which rows.
type Key = (Vec<String>, Range<usize>);

/// What selections have made of a dataset, for the next.
#[derive(Clone, Default)]
pub struct Derived {
    /// X and y. Only the last selection's are kept.
    matrices: Vec<(Key, Design<'static>)>,
    weights: Vec<(Key, Weights<'static>)>,
    /// The first name stands for the weights whose zeros are left out.
    factors: Vec<(Key, Arc<Factor>)>,
}

impl Selection {
    pub(super) fn new(data: Dataset, response: &str, columns: Vec<String>) -> Self {
        Self { data, response: response.to_owned(), columns, weights: None, clusters: Vec::new() }
    }

    /// With the weights of that name.
    #[must_use]
    pub fn weights(mut self, name: impl Into<String>) -> Self {
        self.weights = Some(name.into());
        self
    }

    /// With the factor of that name as [clusters](crate::Rows::cluster). Call it twice for two-way clusters.
    #[must_use]
    pub fn cluster(mut self, name: impl Into<String>) -> Self {
        self.clusters.push(name.into());
        self
    }

    /// A value that an earlier selection made, or else a new one. The lock is not held while that is made.
    fn derived<T: Clone>(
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

    fn copies(&self) -> Copies {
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

    /// The factor of one name, or two crossed, without the rows of no weight.
    fn factor_of(&self, names: &[String], weights: Option<&Weights>, rows: Range<usize>) -> Result<Arc<Factor>> {
        let (labels, weights) = (find(&self.data.factors, "factor", &names[0])?, weights.filter(|w| w.has_zeros()));
        let is_plain = names.len() == 1 && weights.is_none() && rows.len() == self.data.rows();
        if let Some(factor) = labels.factor.as_ref().filter(|_| is_plain) {
            return Ok(factor.clone());
        }
        let zeros = format!("{:?}", weights.and(self.weights.as_ref()));
        let make = || match names {
            [_] => Ok(Arc::new(Factor::of_labels(&labels.values[rows.clone()], weights, self.copies()))),
            _ => {
                let [a, b] = [0..1, 1..2].map(|one| self.factor_of(&names[one], weights, rows.clone()));
                Ok(Arc::new(a?.crossed(&*b?)))
            }
        };
        self.derived(|derived| &mut derived.factors, ([&[zeros], names].concat(), rows.clone()), make)
    }

    /// In as few parts as the device can bind.
    fn parts(&self) -> Result<Vec<Rows<'static>>> {
        let (data, count) = (&self.data, self.data.rows());
        let names = [std::slice::from_ref(&self.response), &self.columns].concat();
        let found = |name: &String| find(&data.columns, "column", name).map(|(block, place)| (&**block, *place));
        let columns: Vec<(&Block, usize)> = names.iter().map(found).collect::<Result<_>>()?;
        match (self.columns.len(), self.clusters.len()) {
            (0, _) => return Err(Error::Empty { rows: count as u64, columns: 0 }),
            (columns, _) if columns > MAX_COLUMNS => return Err(Error::TooManyColumns { columns, limit: MAX_COLUMNS }),
            (_, 3..) => return Err(Error::Clusters { reason: "there can be at most two dimensions" }),
            _ => {}
        }
        let blocks = || columns.iter().map(|(block, _)| block.first());
        let (number, resident) =
            (blocks().map(Matrix::number).max().expect("there is y"), blocks().all(Matrix::is_resident));
        let gpu = data.home.as_ref().and_then(|(_, place)| place.gpu.as_deref());
        // A row's weight or score may take 16 bytes, and rows from the host are staged with their y.
        let row_bytes = ((self.columns.len() + usize::from(!resident)) * number.bytes()).max(16);
        let most = gpu.map_or(MOST_FACTOR_ROWS, |gpu| piece_rows(gpu, count, row_bytes));
        let size = blocks().map(Matrix::rows).fold(most, usize::min);

        lock(&data.derived).matrices.retain(|((known, _), _)| *known == names);
        let part = |start: usize| {
            let rows = start..count.min(start + size);
            let joined = |columns| block_on(matrix(gpu, (columns, rows.clone()), (number, resident)));
            let make = || {
                let mut design = Design::new(&joined(&columns[1..])?, &joined(&columns[..1])?, true)?;
                design.staged = Some(self.copies().into());
                Ok(design)
            };
            let mut design = self.derived(|derived| &mut derived.matrices, (names.clone(), rows.clone()), make)?;
            design.weights = self.weights.as_ref().map(|name| self.weights_of(name, rows.clone())).transpose()?;
            let groupings = self.clusters.chunks(1).chain(self.clusters.chunks_exact(2));
            let factors = groupings.map(|names| self.factor_of(names, design.weights.as_ref(), rows.clone()));
            let factors = factors.collect::<Result<_>>()?;
            let labels = |name: &String| Ok((find(&data.factors, "factor", name)?.values.clone(), start));
            Ok(Rows::prepared(design.clustered(self.clusters.iter().map(labels).collect::<Result<_>>()?, factors)))
        };
        (0..count).step_by(size).map(part).collect()
    }
}

impl<'a> From<Selection> for Source<'a> {
    fn from(selection: Selection) -> Self {
        let names = Some(Names::new(selection.columns.clone()).with_response(&selection.response));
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
