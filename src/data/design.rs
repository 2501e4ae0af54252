//! X and y with their weights and clusters, checked against each other.

use std::borrow::Cow;
use std::fmt;
use std::sync::{Arc, OnceLock};

use super::factor::built;
use super::{ClusterKey, CompressedRows, Factor, HostView, Matrix, RowCounts, Rows, Shape, Weights, groupings};
use crate::device::Copies;
use crate::device::kernel::MAX_COLUMNS;
use crate::error::check_count;
use crate::number::Number;
use crate::{Error, Result};

#[derive(Clone)]
pub struct Design<'a> {
    pub x: Matrix<'a>,
    /// One column of `responses`.
    pub y: Matrix<'a>,
    responses: Matrix<'a>,
    pub intercept: bool,
    pub weights: Option<Weights<'a>>,
    pub offset: Option<Matrix<'a>>,
    /// Each dimension's labels, and where these rows start in them.
    clusters: Vec<(Arc<Cow<'a, [u64]>>, usize)>,
    /// By grouping, once they have been wanted.
    factors: Arc<OnceLock<Vec<Arc<Factor>>>>,
    /// If more passes are to come: stands for these values of X and y, so that a GPU can keep what it was sent of them.
    pub staged: Option<Arc<Copies>>,
    /// The number of the first row in its source, for errors.
    pub first_row: u64,
}

impl<'a> Design<'a> {
    pub fn new(x: &Matrix<'a>, y: &Matrix<'a>, intercept: bool) -> Result<Self> {
        check_count("the number of columns of y", 1, y.columns())?;
        Self::of_responses(x, y, intercept)
    }

    fn of_responses(x: &Matrix<'a>, y: &Matrix<'a>, intercept: bool) -> Result<Self> {
        let (rows, columns) = (x.rows() as u64, x.columns());
        if rows == 0 || columns == 0 {
            return Err(Error::Empty { rows, columns });
        }
        if columns > MAX_COLUMNS {
            return Err(Error::TooManyColumns { columns, limit: MAX_COLUMNS });
        }
        check_count("the number of columns of y", y.columns().max(1), y.columns())?;
        check_count("the number of rows of y", x.rows(), y.rows())?;
        if y.is_sparse() {
            return Err(Error::Sparse { reason: "only X may be one, and y is".to_owned() });
        }
        // Sparse rows are standardised on the host, wherever they are summed.
        let home = x.home().filter(|_| y.is_resident());
        let y = &home.map_or_else(|| Ok(y.clone()), |home| home.fetch(y))?;
        let x = &if x.is_sparse() { x.sorted_rows()? } else { x.clone() };
        if x.buffer().is_some() != y.buffer().is_some() {
            return Err(Error::Buffer { reason: "X and y must both be on the device or both on the host" });
        }
        if x.buffer().is_some() && x.number() != y.number() {
            return Err(Error::Buffer { reason: "on the device, X and y must both be f32 or both f64" });
        }
        if [x, y]
            .iter()
            .filter_map(|matrix| matrix.buffer())
            .any(|buffer| !buffer.usage().contains(wgpu::BufferUsages::STORAGE))
        {
            return Err(Error::Buffer { reason: "it lacks STORAGE usage" });
        }
        let (x, y, responses) = (x.clone(), y.some_columns(0..1), y.clone());
        let (clusters, factors) = Default::default();
        Ok(Self {
            x,
            y,
            responses,
            intercept,
            weights: None,
            offset: None,
            clusters,
            factors,
            staged: None,
            first_row: 0,
        })
    }

    /// Checks every shape and no value. The design is of X and y alone, and the shape of all that there is.
    pub fn checked(rows: &Rows<'a>, intercept: bool) -> Result<(Self, Shape)> {
        let design = Self::of_responses(&rows.x, &rows.y, intercept)?;
        if let Some(weights) = &rows.weights {
            weights.host().ok_or(Error::Buffer { reason: "weights must be dense and in host memory" })?;
            check_count("the number of columns of the weights", 1, weights.columns())?;
            check_count("the number of weights", design.rows(), weights.rows())?;
        }
        if let Some(offset) = &rows.offset {
            offset.host().ok_or(Error::Buffer { reason: "an offset must be dense and in host memory" })?;
            check_count("the number of columns of the offset", 1, offset.columns())?;
            check_count("the number of rows of the offset", design.rows(), offset.rows())?;
        }
        if rows.clusters.len() > 2 {
            return Err(Error::Clusters { reason: "there can be at most two dimensions" });
        }
        rows.clusters
            .iter()
            .try_for_each(|labels| check_count("the number of cluster labels", design.rows(), labels.len()))?;
        let (weighted, has_offset) = (rows.weights.is_some(), rows.offset.is_some());
        let shape = Shape { weighted, has_offset, clusters: rows.clusters.len(), ..design.shape() };
        Ok((design, shape))
    }

    /// y may have several columns, of which the first is the response.
    pub fn of(rows: &Rows<'a>, intercept: bool, first_row: u64) -> Result<Self> {
        if let Some(prepared) = &rows.prepared {
            return Ok(Self { intercept, first_row, ..Self::clone(prepared) });
        }
        let (design, _) = Self::checked(rows, intercept)?;
        let weights = rows.weights.as_ref().map(|weights| Weights::new(weights, first_row)).transpose()?;
        let clusters = rows.clusters.iter().map(|labels| (labels.clone(), 0)).collect();
        if let Some((row, _)) = rows.offset.as_ref().and_then(|offset| offset.host()?.first_not_finite()) {
            return Err(Error::NotFinite { row: first_row + row as u64, column: "the offset".to_owned() });
        }
        Ok(Self { weights, offset: rows.offset.clone(), clusters, first_row, ..design })
    }

    /// With these dimensions of clusters, whose groupings are already ordered.
    pub fn clustered(self, clusters: Vec<(Arc<Cow<'a, [u64]>>, usize)>, factors: Vec<Arc<Factor>>) -> Self {
        Self { clusters, factors: Arc::new(factors.into()), ..self }
    }

    /// For rows that several passes will read.
    pub fn reread(self) -> Self {
        Self { staged: Some(self.staged.unwrap_or_default()), ..self }
    }

    /// With the first of these columns of y as the response, and the others copied in after X's.
    pub fn with_responses(&self, columns: std::ops::Range<usize>) -> Self {
        if self.responses.columns() == 1 {
            return self.clone();
        }
        let further = columns.start + 1..columns.end;
        let x = if further.is_empty() { self.x.clone() } else { self.x.beside(&self.responses.some_columns(further)) };
        Self { x, y: self.responses.some_columns(columns.start..columns.start + 1), staged: None, ..self.clone() }
    }

    /// With all the columns of y in X's place.
    pub fn of_responses_alone(&self) -> Result<Self> {
        Ok(Self { weights: self.weights.clone(), ..Self::without_response(&self.responses, self.intercept)? })
    }

    /// With one of the columns of a dense X as the response.
    pub fn explaining(&self, column: usize) -> Self {
        let y = self.x.some_columns(column..column + 1);
        Self { responses: y.clone(), y, staged: None, ..self.clone() }
    }

    /// The same rows and clusters, with other values in their place. The weights must have the same zeros.
    pub fn with_values(&self, x: Matrix<'a>, y: Matrix<'a>, weights: Option<Weights<'a>>) -> Self {
        Self { x, responses: y.clone(), y, weights, offset: None, staged: None, ..self.clone() }
    }

    /// With no weight for those of these rows of the source that it has. They must be in order.
    pub fn without(&self, rows: &[u64]) -> Result<Self> {
        let from = |row: u64| rows.partition_point(|&other| other < row);
        let own = &rows[from(self.first_row)..from(self.first_row + self.rows() as u64)];
        if rows.is_empty() || (own.is_empty() && self.weights.is_some()) {
            return Ok(self.clone());
        }
        let own = own.iter().map(|row| (row - self.first_row) as usize);
        let weights = Some(Weights::without(self.weights.as_ref(), self.rows(), own)?);
        Ok(Self { weights, factors: Arc::default(), ..self.clone() })
    }

    pub fn unweighted(&self) -> Self {
        Self { weights: None, ..self.clone() }
    }

    pub fn part(&self, rows: std::ops::Range<usize>) -> Result<Self> {
        if rows.len() == self.rows() {
            return Ok(self.clone());
        }
        Ok(Self {
            x: self.x.part(rows.clone()),
            y: self.y.part(rows.clone()),
            responses: self.responses.part(rows.clone()),
            intercept: self.intercept,
            weights: self.weights.as_ref().map(|weights| weights.part(rows.clone())).transpose()?,
            offset: self.offset.as_ref().map(|offset| offset.part(rows.clone())),
            clusters: self.clusters.iter().map(|(labels, first)| (labels.clone(), first + rows.start)).collect(),
            factors: Arc::default(),
            staged: None,
            first_row: self.first_row + rows.start as u64,
        })
    }

    /// The rows in consecutive parts of at most `most`.
    pub fn pieces(&self, most: usize) -> impl Iterator<Item = Result<Self>> {
        (0..self.rows()).step_by(most).map(move |start| self.part(start..self.rows().min(start.saturating_add(most))))
    }

    fn labels(&self, dimension: usize) -> &[u64] {
        let (labels, first) = &self.clusters[dimension];
        &labels[*first..]
    }

    /// The clusters of each of the [`groupings`], without the rows of no weight.
    pub fn factors(&self) -> &[Arc<Factor>] {
        built::<Vec<_>>(&self.factors, || {
            let of_dimension = |dimension| {
                Factor::of_labels(&self.labels(dimension)[..self.rows()], self.weights.as_ref(), Copies::default())
            };
            let mut factors: Vec<Factor> = (0..self.clusters.len()).map(of_dimension).collect();
            if let [a, b] = &factors[..] {
                factors.push(a.crossed(b));
            }
            factors.into_iter().map(Arc::new).collect()
        })
    }

    /// The key of each level of one of those, and its rows.
    pub fn cluster_sizes(&self, grouping: usize) -> impl Iterator<Item = (ClusterKey, u64)> {
        let (factor, dimensions) = (&self.factors()[grouping], groupings(2)[grouping]);
        let labels = [0, 1].map(|dimension| dimensions[dimension].then(|| self.labels(dimension)));
        (0..factor.levels()).map(|level| factor.span(level)).map(move |span| {
            (labels.map(|labels| labels.map_or(0, |labels| labels[factor.row(span.start)])), span.len() as u64)
        })
    }

    pub fn is_used(&self, row: usize) -> bool {
        self.weights.as_ref().is_none_or(|weights| !weights.view().is_zero(row))
    }

    /// The rows whose weight is not zero.
    pub fn used_rows(&self) -> impl Iterator<Item = usize> {
        (0..self.rows()).filter(|&row| self.is_used(row))
    }

    /// The sum of the scaled weights.
    pub fn mass(&self) -> f64 {
        self.weights.as_ref().map_or(self.rows() as f64, |weights| weights.total)
    }

    /// The least weight that is not zero, unscaled.
    pub fn least_weight(&self) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights.least)
    }

    pub fn row_counts(&self) -> RowCounts {
        let all = self.rows() as u64;
        let (rows, weight_scale, log_weights) =
            self.weights.as_ref().map_or((all, 1.0, 0.0), |weights| (weights.positive, weights.scale, weights.log_sum));
        let (intercept, weighted) = (self.intercept, self.weights.is_some());
        let (stored, y_stored) = (self.x.number(), self.y.number());
        let (zero_weights, sparse) = (all - rows, self.x.is_sparse());
        RowCounts { rows, zero_weights, intercept, weighted, sparse, stored, y_stored, weight_scale, log_weights }
    }

    pub fn shape(&self) -> Shape {
        let (resident, clusters) = (self.x.buffer().is_some(), self.clusters.len());
        let row_entries = self.x.sparsity().map(|sparsity| sparsity.entries as f64 / self.rows() as f64);
        let (responses, has_offset) = (self.responses.columns(), self.offset.is_some());
        Shape {
            resident,
            has_offset,
            clusters,
            row_entries,
            responses,
            ..Shape::of_sums(self.row_counts(), self.columns())
        }
    }

    /// For a stage that has no response. The first column stands in, or zeros if X is sparse, so that the same kernels serve.
    pub fn without_response(x: &Matrix<'a>, intercept: bool) -> Result<Self> {
        let y = match x.is_sparse() {
            true => Matrix::strided(&[0.0f32], (x.rows(), 1), (0, 1), 0)?,
            false => x.some_columns(0..x.columns().min(1)),
        };
        Self::new(x, &y, intercept)
    }

    pub fn rows(&self) -> usize {
        self.x.rows()
    }

    pub fn columns(&self) -> usize {
        self.x.columns()
    }

    /// The type that holds both X and y exactly.
    pub fn number(&self) -> Number {
        self.x.number().max(self.y.number())
    }

    /// X's rows and y, if X is sparse.
    pub fn sparse(&self) -> Option<(CompressedRows<'_>, HostView<'_>)> {
        self.x.lines().zip(self.y.host())
    }

    /// X and y, if they are dense and in host memory.
    pub fn host(&self) -> Option<(HostView<'_>, HostView<'_>)> {
        self.x.host().zip(self.y.host())
    }
}

impl fmt::Debug for Design<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.shape().fmt(f)
    }
}
