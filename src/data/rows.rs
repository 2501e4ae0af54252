//! Observations: X and y, with their weights and clusters.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use super::{Design, Matrix};

/// Some or all of the rows of a problem. Cloning it copies no values.
///
/// The shapes are checked when it is used.
#[derive(Clone, Debug)]
pub struct Rows<'a> {
    pub(crate) x: Matrix<'a>,
    pub(crate) y: Matrix<'a>,
    pub(crate) weights: Option<Matrix<'a>>,
    pub(crate) offset: Option<Matrix<'a>>,
    pub(crate) clusters: Vec<Arc<Cow<'a, [u64]>>>,
    /// From a dataset: these rows with their weights and clusters, already checked.
    pub(crate) prepared: Option<Arc<Design<'a>>>,
}

impl<'a> Rows<'a> {
    /// The rows of X, and the response for each.
    pub fn new(x: &Matrix<'a>, y: &Matrix<'a>) -> Self {
        Self { x: x.clone(), y: y.clone(), weights: None, offset: None, clusters: Vec::new(), prepared: None }
    }

    /// An analytic weight for each row, in host memory: the fit minimises Σwe².
    ///
    /// A row whose weight is zero is dropped and counted, but its values must still be finite, and not so far
    /// beyond the other rows' that scaling overflows. A negative weight is an error.
    #[must_use]
    pub fn weights(mut self, weights: &Matrix<'a>) -> Self {
        self.weights = Some(weights.clone());
        self
    }

    /// A value for each row, in host memory, that a [family](crate::Options::family) adds to its linear predictor. For
    /// counts it is the logarithm of the exposure.
    #[must_use]
    pub fn offset(mut self, offset: &Matrix<'a>) -> Self {
        self.offset = Some(offset.clone());
        self
    }

    /// A label for each row, for [`Covariance::Cluster`](crate::Covariance::Cluster). Call it twice for two-way clusters.
    ///
    /// Rows with equal labels are one cluster, in whatever order and chunks they come.
    #[must_use]
    pub fn cluster(mut self, labels: impl Into<Cow<'a, [u64]>>) -> Self {
        self.clusters.push(Arc::new(labels.into()));
        self
    }

    pub(crate) fn prepared(design: Design<'a>) -> Self {
        let rows = Self::new(&design.x, &design.y);
        Self { prepared: Some(design.into()), ..rows }
    }

    /// The same weights and clusters, with another form of the same X and y.
    pub(crate) fn with(&self, x: &Matrix<'a>, y: &Matrix<'a>) -> Self {
        Self { x: x.clone(), y: y.clone(), ..self.clone() }
    }

    fn mapped(&self, matrix: impl Fn(&Matrix<'a>) -> Matrix<'a>, labels: impl Fn(&[u64]) -> Vec<u64>) -> Self {
        let clusters = self.clusters.iter().map(|all| Arc::new(labels(all).into())).collect();
        let [weights, offset] = [&self.weights, &self.offset].map(|values| values.as_ref().map(&matrix));
        Self { x: matrix(&self.x), y: matrix(&self.y), weights, offset, clusters, prepared: None }
    }

    pub(crate) fn part(&self, rows: Range<usize>) -> Self {
        self.mapped(|matrix| matrix.part(rows.clone()), |labels| labels[rows.clone()].to_vec())
    }

    pub(crate) fn take(&self, rows: &[usize]) -> Self {
        self.mapped(|matrix| matrix.take(rows), |labels| rows.iter().map(|&row| labels[row]).collect())
    }

    /// The weights, the offset and the clusters in this order, with X and y that already are.
    pub(crate) fn ordered(&self, order: &[usize], x: &Matrix<'a>, y: &Matrix<'a>) -> Self {
        let nothing = Matrix::vector(Vec::<f64>::new());
        let extras = self.with(&nothing, &nothing);
        let taken = |matrix: &Matrix<'a>| if matrix.rows() == 0 { matrix.clone() } else { matrix.take_many(order) };
        extras.mapped(taken, |labels| order.iter().map(|&row| labels[row]).collect()).with(x, y)
    }

    pub(crate) fn is_on_device(&self) -> bool {
        self.x.buffer().is_some()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.x.rows() == 0 && self.y.rows() == 0
    }
}
